"""`omc serve` acts with each caller's own rights, on every route that it has."""

import asyncio
import base64

import httpx
import pytest

from godotz.api import SwarmRun
from godotz.audit.entries import Filter
from godotz.audit.spend import SpendQuery
from godotz.clients.http import HttpClient
from godotz.clients.kube import KubeApiError
from godotz.common.settings import Setting
from godotz.teams.data import BearerData
from tests.support.cluster import manifest
from tests.support.waiting import eventually
from tests.support.web.routes import filled, guarded_routes
from tests.support.web.server import RBAC, account_token, callers, server, serving  # noqa: F401

OUTPUT, SWARM, RUN = "the secret recipe", "dinner", "dinner-1"
CALL = {"jsonrpc": "2.0", "id": 1}
MESSAGE = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "go"}]}
# By the start or the end of a path: what would write, for a caller who may.
BODIES = {
    "/mcp/": CALL | {"method": "tools/call", "params": {"name": SWARM, "arguments": {}}},
    "/a2a/": CALL | {"method": "SendMessage", "params": {"message": MESSAGE}},
    "/ag-ui/": {"threadId": "1", "runId": "1", "messages": [{"id": "1", "role": "user", "content": "go"}]},
    "/runs": {"input": {}},
}
HEADERS = {"Accept": "application/json, text/event-stream", "A2A-Version": "1.0"}


@pytest.fixture
def run(team, route):
    route.script = lambda request: OUTPUT
    team.start(route, [{"id": "cook"}], name=SWARM, expose=True, description=OUTPUT)
    return team.ended(name=RUN)


def ask_every_route(http, namespace):
    """The status and the text of each answer. Of a stream that follows something, only the status."""
    answers = {}
    for method, path in guarded_routes():
        names = {"namespace": namespace, "ns": namespace, "agent": "cook", "kind": "Swarm", "swarm": SWARM, "run": RUN}
        address = filled(path, name=RUN if "/runs/{" in path else SWARM, **names)
        body = next((body for part, body in BODIES.items() if path.startswith(part) or path.endswith(part)), {})
        options = {"params": {"namespace": namespace}} if method == "GET" else {"json": body}
        with http.stream(method, address, headers=HEADERS, **options) as response:
            is_endless = method == "GET" and "text/event-stream" in response.headers.get("content-type", "")
            answers[method, path] = response.status_code, "" if is_endless else response.read().decode()
    return answers


def test_no_route_answers_without_a_token_that_the_cluster_accepts(server):  # noqa: F811
    routes = [*guarded_routes(), ("GET", "/not/a/route"), ("GET", "/assets/../api/overview")]

    for token in (None, "made-up"):
        with server.client(token) as http:
            answers = {(method, path): http.request(method, filled(path)) for method, path in routes}

        assert {route: it.status_code for route, it in answers.items()} == dict.fromkeys(routes, 401)
        assert all(it.headers["www-authenticate"].startswith("Bearer ") for it in answers.values())


def test_no_route_shows_another_team_anything_or_lets_a_viewer_write(server, callers, team, run):  # noqa: F811
    as_admin = {"Impersonate-User": "admin", "Impersonate-Group": "system:masters"}

    def state():
        objects = [each for kind in ("Swarm", "SwarmRun", "ConfigMap") for each in team.cluster.list(kind)]
        return [(it["metadata"]["name"], it["metadata"].get("annotations"), it.get("spec")) for it in objects]

    eventually(lambda: team.cluster.get("ConfigMap", "godotz-report"))
    before = state()
    with server.client(callers.viewer) as viewer, server.client(callers.stranger) as stranger:
        viewer.headers.update(as_admin), stranger.headers.update(as_admin)
        # The viewer goes first, to fill whatever caches there are.
        seen, hidden = ask_every_route(viewer, team.namespace), ask_every_route(stranger, team.namespace)

    assert len([route for route, (_, text) in seen.items() if OUTPUT in text]) >= 3
    assert [route for route, (_, text) in hidden.items() if OUTPUT in text or run["metadata"]["uid"] in text] == []
    of_the_namespace = {route: status for route, (status, _) in hidden.items() if "/namespaces/{" in route[1]}
    assert {route: status for route, status in of_the_namespace.items() if not 400 <= status < 500} == {}
    writes = {route: status for route, (status, _) in seen.items() if route[0] != "GET" and "/api/" in route[1]}
    assert {route: status for route, status in writes.items() if not 400 <= status < 500} == {}
    assert writes["POST", "/api/v1/namespaces/{namespace}/swarms/{name}/runs"] == 403
    assert state() == before


def test_dots_for_a_name_are_not_found(server, callers, cluster):  # noqa: F811
    here = cluster.namespace
    paths = [f"/api/v1/console/namespaces/{here}/runs/{dots}" for dots in ("%2E", "%2E%2E")]
    paths += [f"/api/v1/console/objects/SwarmRun/%2E?namespace={here}", "/a2a/%2E%2E/job"]

    with server.client(callers.team) as http:
        answers = [http.get(path) for path in paths]

    assert [(each.status_code, "There is no" in each.text or "no Swarm" in each.text) for each in answers] == [
        (404, True)
    ] * len(paths)


def test_operator_gives_outputs_to_whoever_may_get_them_and_nothing_else(stack, callers, team, run):  # noqa: F811
    cluster, url = team.cluster, stack.settings[Setting.OUTPUTS_URL]
    rule = {"apiGroups": ["godotz.ai"], "resources": ["swarms", "swarmruns"], "verbs": ["get", "list"]}
    role = {"metadata": {"name": cluster.namespace}, "rules": [rule]}
    cluster.http.post(f"/apis/{RBAC}/v1/clusterroles", json=role).raise_for_status()
    without_outputs = account_token(cluster, "auditor", cluster.namespace)
    eventually(lambda: team.audited("model"))

    async def read(token):
        async with HttpClient(url, timeout=60) as operator:
            data = BearerData(operator, token)
            async with data.files(SwarmRun.parse(run)) as files:
                return await asyncio.gather(
                    files.calls("cook"),
                    data.audit(Filter(namespace=team.namespace, kinds=["model"])),
                    data.spend(SpendQuery(by=["namespace"], namespace=team.namespace)),
                    return_exceptions=True,
                )

    for token in (callers.team, callers.viewer):
        assert [len(each) for each in asyncio.run(read(token))] == [1, 1, 1]
    for token in (callers.stranger, without_outputs, "made-up", "long" * 7000):
        assert [(type(each), each.status) for each in asyncio.run(read(token))] == [(KubeApiError, 403)] * 3
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {callers.admin}"}, verify=False) as http:
        note = {"path": f"memory/{team.namespace}/note"}
        assert {http.request(it, "/v1/files", params=note).status_code for it in ("GET", "PUT", "DELETE")} == {403}
        assert http.post("/v1/audit", json={}).status_code == 403


def test_callers_token_never_goes_to_the_address_in_a_teams_secret(stack, callers, team, run, site):  # noqa: F811
    address = base64.b64encode(f"http://127.0.0.1:{site.server_port}".encode()).decode()
    team.cluster.apply(manifest("Secret", "godotz-outputs", data={"url": address}))

    with serving(stack, GODOTZ_OUTPUTS_URL="", OMC_HOME=str(stack.home.root / "none")) as replica:
        http = replica.client(callers.admin)
        answer = http.get(f"/api/v1/namespaces/{team.namespace}/runs/{RUN}")

        assert ("GODOTZ_OUTPUTS_URL" in answer.text, site.hits) == (True, [])


def test_sigterm_ends_an_open_stream_and_the_process(stack, callers, team, route):  # noqa: F811
    with route.holding(), serving(stack) as replica:
        team.start(route, [{"id": "cook"}], name=SWARM)
        team.cluster.wait("SwarmRun", RUN, "Running")
        path = f"/api/v1/namespaces/{team.namespace}/runs/{RUN}/events"
        with replica.client(callers.viewer).stream("GET", path) as stream:
            lines = stream.raise_for_status().iter_lines()
            next(lines)

            replica.process.terminate()

            assert "Succeeded" not in "".join(lines)  # it raises if the connection was cut
        assert replica.process.wait() == 0
