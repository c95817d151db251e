"""The console's list and run page with 10,000 runs and with 100, and what 200 open pages cost the API server.

Two teams have a namespace each, so that both sizes are measured in turns. The runs are copies of a real one. The
operator is stopped while they are stored, since it would carry each of them out.
"""

import asyncio
import ssl
import time
from collections import Counter
from contextlib import AsyncExitStack

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from bench.measuring import REPEATS, Figure, in_turns, timed
from bench.runs import in_a_chain, team_on_a_stack
from tests.support.cluster import manifest
from tests.support.web.server import account_token, serving

SIZES = {"many": 10_000, "few": 100}
SWARMS = 20
PAGES = 200
CHANGES = 10
LIST = "/api/v1/console/objects/SwarmRun?namespace={}&offset=0&limit=25"
RUN_PAGE = "/api/v1/console/namespaces/{}/runs/run-7"
READS = {
    "the console's list of runs": LIST,
    "the same, searched": LIST + "&q=job-3",
    "the console's page of a run": RUN_PAGE,
    "the HTTP API's list of runs": "/api/v1/namespaces/{}/runs",
}


def serve(scratch):
    with team_on_a_stack(scratch) as (team, stack, _):
        cluster = team.cluster
        team.start(team.route(), in_a_chain(3))
        team.cluster.wait("Swarm", "job")
        status = team.ended()["status"]
        cluster.apply(*(manifest("Namespace", each) for each in SIZES))
        tokens = {each: account_token(cluster, "team", "godotz-team", each) for each in SIZES}
        with serving(stack) as server, stack.without("operator"):
            asyncio.run(_store(stack, cluster, status))
            clients = {namespace: server.client(token) for namespace, token in tokens.items()}

            def read(namespace, path):
                return timed(lambda: clients[namespace].get(path.format(namespace)).raise_for_status())

            for namespace in SIZES:  # so that the first figures are not of the sign-in
                read(namespace, "/api/v1/namespaces/{}/swarms")
            for work, path in (("a caller's first page of a run", RUN_PAGE), ("the first list, after that", LIST)):
                few, many = read("few", path), read("many", path)
                yield Figure(f"with 10,000 runs, {work}", f"{many:.3g} s", baseline=f"{few:.3g} s, with 100")
            for work, path in READS.items():
                many, few = in_turns(lambda at=path: read("many", at), lambda at=path: read("few", at), 20 * REPEATS)
                yield Figure.times(f"with 10,000 runs, {work}", many, 3, "with 100", few)

            floor, load = (asyncio.run(_load(server, tokens, cluster, pages)) for pages in (len(tokens), PAGES))
    work = f"{PAGES} pages of {len(tokens)} callers, opened and then read again after each of {CHANGES} changes"
    is_met = load["watches"] <= len(tokens) and not load["reads"]
    yield Figure(work, _in_words(load), "a watch for each caller", is_met, f"{_in_words(floor)}, with a page each")


async def _store(stack, cluster, status):
    runs = iter([(namespace, number) for namespace, size in SIZES.items() for number in range(size)])

    async def write(session):
        for namespace, number in runs:
            path = cluster.path("SwarmRun", "", namespace)
            spec = {"swarm": f"job-{number % SWARMS}", "input": {"goal": "win"}}
            async with session.post(path, json=manifest("SwarmRun", f"run-{number}", spec)) as answer:
                created = await answer.json()
            ended = status | {"phase": "Succeeded" if number % 11 else "Failed"}
            async with session.put(f"{path}/run-{number}/status", json=created | {"status": ended}) as answer:
                await answer.read()

    context = ssl.create_default_context(cafile=stack.home.root / "credentials/apiserver.crt")
    options = {"connector": aiohttp.TCPConnector(ssl=context), "headers": dict(cluster.http.headers)}
    async with aiohttp.ClientSession(str(cluster.http.base_url), raise_for_status=True, **options) as session:
        await asyncio.gather(*(write(session) for _ in range(32)))


async def _load(server, tokens, cluster, pages):
    """Half of the pages show the list, and half a run. Each reads again when its stream tells of a change."""
    before, began = _requests(cluster), time.monotonic()
    async with AsyncExitStack() as held:
        connector = aiohttp.TCPConnector(limit=0)
        session = await held.enter_async_context(aiohttp.ClientSession(server.url, connector=connector))

        def get(namespace, path):
            headers = {"Authorization": f"Bearer {tokens[namespace]}"}
            return session.get(path.format(namespace), headers=headers, raise_for_status=True)

        async def after(event, namespace, path, stream):
            await stream.content.readuntil(f"event: {event}\n".encode())
            async with get(namespace, path) as answer:
                await answer.read()

        shown = [(namespace, (LIST, RUN_PAGE)[n % 2]) for namespace in tokens for n in range(pages // len(tokens))]
        streams = [await held.enter_async_context(get(each, "/api/v1/changes?namespace={}")) for each, _ in shown]
        for change in range(CHANGES + 1):
            for namespace in tokens if change else ():
                cluster.patch("SwarmRun", "run-7", {"status": {"tokens": pages * 100 + change}}, namespace)
            event = "runs" if change else "reset"
            await asyncio.gather(*(after(event, *page, stream) for page, stream in zip(shown, streams, strict=True)))
        now = _requests(cluster)
    made = {name: now[name] - before[name] for name in ("reads", "reviews")}
    return made | {"watches": now["watches"], "seconds": time.monotonic() - began}


def _requests(cluster):
    """By the API server's own count. Its garbage collector watches across the cluster, and the teams do not."""
    names = ("apiserver_request_total", "apiserver_longrunning_requests")
    lines = [line for line in cluster.http.get("/metrics").text.splitlines() if line.startswith(names)]
    found = Counter()
    for sample in (each for family in text_string_to_metric_families("\n".join(lines)) for each in family.samples):
        group, verb = sample.labels["group"], sample.labels["verb"]
        if sample.name == names[1]:
            found["watches"] += sample.value * (group == "godotz.ai" and sample.labels["scope"] == "namespace")
        elif group == "godotz.ai" and verb in ("GET", "LIST"):
            found["reads"] += sample.value
        elif group in ("authentication.k8s.io", "authorization.k8s.io"):
            found["reviews"] += sample.value
    return found


def _in_words(load):
    figures = f"{load['watches']:.0f} watches, {load['reads']:.0f} reads and {load['reviews']:.0f} checks of a token"
    return f"{figures} in {load['seconds']:.0f} s"
