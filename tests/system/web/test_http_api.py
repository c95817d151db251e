"""The HTTP API, as a program uses it, on two replicas."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from godotz.common.binaries import ssh_keygen
from tests.support.tools import calling
from tests.support.waiting import at_once, eventually
from tests.support.web.server import RBAC, callers, server, serving  # noqa: F401

PAGE = "<script>alert(1)</script>\u2028second line"
SCHEMA = {"type": "object", "required": ["goal"], "properties": {"goal": {"type": "string"}}}
SHIP = {"id": "ship", "prompt": None, "approval": {"message": "Ship?"}, "deps": ["write"]}


class Api:
    """One caller in one namespace, on one replica."""

    def __init__(self, replica, token, namespace):
        self.http = replica.client(token)
        self.http.base_url = f"{replica.url}/api/v1/namespaces/{namespace}"
        self.root = f"{replica.url}/api/v1"

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, status=200, key=None, **body):
        answer = self.http.post(path, json=body or None, headers={"Idempotency-Key": key} if key else {})
        assert answer.status_code == status, answer.text
        return answer.json()

    def start(self, swarm="job", **run_input):
        return "runs/" + self.post(f"swarms/{swarm}/runs", 201, input=run_input)["name"]

    def run_when(self, run, state):
        return eventually(lambda: (found := self.get(run))["state"] == state and found)

    @contextmanager
    def events(self, path, after=None):
        with self.http.stream("GET", path, headers={"Last-Event-ID": after} if after else {}) as answer:
            assert answer.headers["Content-Type"].startswith("text/event-stream"), answer.read()
            yield parsed(answer.iter_lines())


def parsed(lines):
    fields = {}
    for line in lines:
        if not line and "data" in fields:
            yield fields["event"], json.loads(fields["data"]), fields.get("id")
        name, _, value = line.partition(": ")
        fields = fields | {name: value} if line else {}


def until(events, holds):
    seen = [next(events)]
    while not holds(*seen[-1][:2]):
        seen.append(next(events))
    return seen


@pytest.fixture(scope="module")
def second_replica(stack):
    with serving(stack) as replica:
        yield replica


@pytest.fixture
def api(server, callers, cluster):  # noqa: F811
    return Api(server, callers.team, cluster.namespace)


@pytest.fixture
def other(second_replica, callers, cluster):  # noqa: F811
    """The same caller, on the other replica."""
    return Api(second_replica, callers.team, cluster.namespace)


def test_run_starts_once_is_followed_across_replicas_and_is_answered_in_the_callers_name(team, route, api, other):
    route.script = lambda _: PAGE
    agents = [{"id": "write", "outputs": ["page.html"]}, SHIP, {"id": "tell", "deps": ["ship"]}]
    team.start(route, agents, input=None, inputSchema=SCHEMA)
    team.cluster.wait("Swarm", "job")
    me = f"system:serviceaccount:{team.namespace}:team"

    refusal = api.post("swarms/job/runs", 422, input={"goal": 7})
    assert [each["field"] for each in refusal["fields"]] == ["input.goal"]
    assert api.get("runs")["total"] == 0

    request = {"content": '{"input": {"goal": "win"}}', "headers": {"Idempotency-Key": "order-1"}}
    answers = at_once(6, lambda n: (api, other)[n % 2].http.post("swarms/job/runs", **request))
    assert sorted(each.status_code for each in answers) == [200] * 5 + [201]
    (name,) = {each.json()["name"] for each in answers}
    assert [each["name"] for each in api.get("runs")["items"]] == team.cluster.names("SwarmRun") == [name]
    assert other.post("swarms/job/runs", 422, "order-1", input={"goal": "lose"})["reason"] == "IdempotencyKeyReused"

    with api.events(f"runs/{name}/events") as events:
        before = until(events, lambda kind, _: kind == "transcript")
    (approval,) = other.run_when(f"runs/{name}", "AwaitingApproval")["approvals"]
    path = f"runs/{name}/approvals/{approval['id']}"
    assert [each["text"] for each in api.get(path)["inputs"]][-1] == PAGE
    with other.events(f"runs/{name}/events", after=before[-1][2]) as events:
        assert api.post(path, approve=True, reason="Fine.")["outcome"] == "Counted"
        after = list(events)

    assert other.post(path, 409, approve=False)["reason"] == "AlreadyAnswered"
    entries = sorted((data["agent"], data["kind"]) for kind, data, _ in before + after if kind == "transcript")
    assert entries == [("ship", "approval"), ("tell", "model_call"), ("write", "model_call")]
    kind, ended, last_id = after[-1]
    outputs = {each["path"]: each["text"] for each in ended["outputs"]}
    assert (kind, ended["phase"], ended["costUSD"]) == ("end", "Succeeded", route.billed_usd())
    assert json.loads(outputs["ship/approval.json"]) == {"approved": True, "by": me, "reason": "Fine."}
    assert api.get(f"runs/{name}")["outputs"] == ended["outputs"]
    assert api.http.get(f"runs/{name}/events", headers={"Last-Event-ID": last_id}).status_code == 204

    download = api.http.get(f"runs/{name}/outputs/write/page.html")
    assert (download.text, download.headers["Content-Type"]) == (PAGE, "application/octet-stream")
    assert download.headers["Content-Disposition"].startswith("attachment")
    assert api.http.get(f"runs/{name}/outputs/write/absent.md").status_code == 404

    eventually(lambda: [each["actor"] for each in team.audited("approval")] == [me])
    eventually(lambda: me in [each["actor"] for each in team.audited("run")])
    eventually(lambda: api.get("spend")["spentUSD"] == api.get("spend/history")["spentUSD"] == ended["costUSD"])
    assert [(each["usd"], each["spentUSD"]) for each in api.get("spend")["budgets"]] == [(10, ended["costUSD"])]
    assert [each["swarm"] for each in api.get("spend/history", by="swarm")["rows"]] == [f"{team.namespace}/job"]


def test_run_is_paused_cancelled_and_retried_and_the_changes_are_streamed(team, route, api, server, callers):  # noqa: F811
    viewer, admin, stranger = (
        Api(server, it, team.namespace) for it in (callers.viewer, callers.admin, callers.stranger)
    )
    team.start(route, [{"id": "write"}, SHIP], input=None, description="Ships things")
    team.cluster.wait("Swarm", "job")
    with viewer.events(f"{api.root}/changes?namespace={team.namespace}") as changes:
        assert next(changes)[0] == "reset"
        run = api.start()
        until(changes, lambda _, data: "AwaitingApproval" in [each["state"] for each in data.get("changed", ())])

    for action in ("cancel", "pause", "resume"):
        viewer.post(f"{run}/{action}", 403)
    for path in ("runs", run, f"{run}/events", f"{run}/outputs", "swarms", "spend", "spend/history"):
        assert stranger.http.get(path).status_code == 403, path
    assert api.http.get(f"{api.root}/runs").status_code == 403

    paused = api.post(f"{run}/pause", reason="Lunch.")
    assert (paused["state"], "Lunch" in paused["message"]) == ("Paused", True)
    assert api.get("runs", state="Paused")["total"] == 1
    assert not api.post(f"{run}/resume")["pauseRequested"]
    api.post("pause", 403)
    assert admin.post("pause", reason="Audit.")["changed"]
    api.run_when(run, "Paused")
    assert admin.post("resume")["changed"]

    assert api.post(f"{run}/retry", 409)["reason"] == "CannotRetry"
    assert api.post(f"{run}/instructions", 404, text="Hurry.")["message"].count("no agent with a harness")
    assert api.post(f"{run}/cancel")["cancelRequested"]
    api.run_when(run, "Cancelled")
    retry = api.post(f"{run}/retry", 201, "again", budget={"usd": 2})
    assert api.post(f"{run}/retry", 200, "again", budget={"usd": 2})["name"] == retry["name"]
    api.run_when(f"runs/{retry['name']}", "AwaitingApproval")

    first = api.get("runs", limit=1)
    second = api.get("runs", limit=1, cursor=first["next"])
    assert {each["name"] for each in first["items"] + second["items"]} == {retry["name"], retry["retryOf"]}
    assert (second["next"], len(route.requests)) == (None, 1)
    assert [each["name"] for each in api.get("swarms", search="SHIPS")["items"]] == ["job"]


def test_signature_made_elsewhere_answers_a_child_runs_sign_off(team, route, api, alice):
    team.start(route, [{"id": "write"}, SHIP | {"approval": {"signed": True}}], name="child", input=None)
    team.start(route, [{"id": "caller", "swarm": "child"}], input=None)
    team.cluster.wait("Swarm", "job")
    run = api.start()
    with api.events(f"{run}/events") as events:
        (approval,) = until(events, lambda _, data: data.get("approvals"))[-1][1]["approvals"]
    path = f"{run}/approvals/{approval['id']}"

    covered = {"approval": approval["id"], "approve": True, "reason": ""}
    covered |= {"request": approval["request"], "run": approval["runId"]}
    command = [ssh_keygen(), "-q", "-Y", "sign", "-f", alice.key, "-n", "sign-off.godotz.ai"]
    signature = subprocess.check_output(command, input=json.dumps(covered, separators=(",", ":")), text=True)

    assert api.post(path, 422, approve=True)["reason"] == "Unsigned"
    assert api.post(path, 422, approve=False, signature=signature)["fields"][0]["field"] == "signature"
    assert api.post(path, approve=True, signature=signature)["outcome"] == "Counted"
    api.run_when(run, "Succeeded")


def test_tool_call_is_denied_and_a_caller_who_loses_their_rights_loses_their_streams(team, route, api, sandbox):
    route.script = calling(("shell", {"command": "echo " + "long " * 500}))
    agents = [{"id": "write", "tools": ["shell"], "needsApproval": ["shell"]}, SHIP]
    team.start(route, agents, input=None, sandbox=sandbox())
    team.cluster.wait("Swarm", "job")
    run = api.start()
    (approval,) = api.run_when(run, "AwaitingApproval")["approvals"]
    path = f"{run}/approvals/{approval['id']}"
    assert json.loads(api.get(path)["arguments"])["command"].count("long") == 500

    with (
        api.events(f"{run}/events?transcript=false") as events,
        api.events(f"{api.root}/changes?namespace={team.namespace}") as changes,
    ):
        api.post(path, approve=False, reason="Too long.")
        until(events, lambda _, data: [each["kind"] for each in data["approvals"]] == ["SignOff"])
        assert "Too long." in api.get(run)["outputs"][0]["text"]
        binding = f"/apis/{RBAC}/v1/namespaces/{team.namespace}/rolebindings/{team.namespace}-team"
        team.cluster.http.delete(binding).raise_for_status()
        last = [list(each)[-1] for each in (events, changes)]

    assert [(kind, data["status"]) for kind, data, _ in last] == [("refused", 403)] * 2
    assert api.http.get("runs").status_code == 403
