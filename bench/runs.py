"""Runs, from the creation of the SwarmRun to its status saying Succeeded."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from bench.baselines import Caller, bare_chain, bare_items, langgraph_items
from bench.measuring import REPEATS, Figure, in_turns, running, timed
from godotz.common.settings import Setting
from tests.support.cluster import Cluster, manifest, unique
from tests.support.scripts import PLANNER, asked, scripted
from tests.support.signers import Person, set_trust
from tests.support.stack import Stack
from tests.support.stand_ins.provider import Provider
from tests.support.team import Team


@contextmanager
def team_on_a_stack(scratch):
    with running(Stack(scratch / "home")) as stack:
        team = Team(Cluster(stack.settings[Setting.KUBECONFIG]), Provider(), stack)
        yield team, stack, team.key(usd=1000)


def sign_sandbox(cluster, scratch, **spec):
    signer = Person(scratch, "alice")
    set_trust(cluster, signer.line)
    cluster.apply(signer.sign(manifest("Sandbox", "default", {"serial": 1} | spec)))


def run(team, swarm, name=None):
    cluster, name = team.cluster, name or unique(swarm)
    query = {"watch": "true", "fieldSelector": f"metadata.name={name}"}
    cluster.wait("Swarm", swarm)
    with cluster.http.stream("GET", cluster.path("SwarmRun"), params=query, timeout=None) as events:
        began = time.monotonic()
        cluster.apply(manifest("SwarmRun", name, {"swarm": swarm, "input": {"goal": "win"}}))
        phases = (json.loads(line)["object"]["status"].get("phase") for line in events.iter_lines())
        ending = next(phase for phase in phases if phase in ("Succeeded", "Failed"))
        assert ending == "Succeeded", team.failure(name)
        return time.monotonic() - began


def in_a_chain(length, **fields):
    """All but the first have the fields."""
    return [{"id": "a0"}, *({"id": f"a{n}", "deps": [f"a{n - 1}"]} | fields for n in range(1, length))]


def chain(scratch, length=20, target=1.25):
    with team_on_a_stack(scratch) as (team, stack, token):
        caller = Caller(stack.gateway_url, token, (route := team.route()).alias)
        team.start(route, in_a_chain(length), input=None)
        address = stack.settings[Setting.TEMPORAL_ADDRESS]
        seconds, floor = in_turns(lambda: run(team, "job"), lambda: asyncio.run(bare_chain(address, caller, length)))
        work = f"a chain of {length} agents, instant provider"
        yield Figure.times(work, seconds, target, "bare Temporal activities", floor)


def long_chain(scratch):
    return chain(scratch, 200, 1.3)


def skipped(scratch):
    """What each of 50 agents adds to a run of one. Each `when` reads the first agent's output."""
    more = 50
    swarms = {
        "one": in_a_chain(1),
        "running": in_a_chain(1 + more),
        "skipping": in_a_chain(1 + more, when="outputs.a0.contains('bug')"),
    }
    with team_on_a_stack(scratch) as (team, _, _):
        route = team.route()
        for name, agents in swarms.items():
            team.start(route, agents, name=name, input=None)

        def added_by_each(swarm):
            return (run(team, swarm) - run(team, "one")) / more

        seconds, floor = in_turns(lambda: added_by_each("skipping"), lambda: added_by_each("running"))
        assert len(asked(route, "a1")) == REPEATS
        yield Figure.times("an agent that its when skips", seconds, 0.2, "one that runs, instant provider", floor)


def items(scratch, number=360, target=1.03, repeats=REPEATS):
    with team_on_a_stack(scratch) as (team, stack, token):
        caller = Caller(stack.gateway_url, token, (route := team.route()).alias)
        team.start(route, [PLANNER, {"id": "worker", "deps": ["planner"], "maxConcurrency": 18}], input=None)
        scripted(route, planner=[json.dumps(list(range(number)))], worker=lambda _: time.sleep(1) or "done")
        seconds, floor = in_turns(
            lambda: run(team, "job"), lambda: asyncio.run(langgraph_items(scratch / "graph.db", caller, 18)), repeats
        )
        work = f"{number:,} work items, 18 slots, 1 s provider{', once' * (repeats == 1)}"
        yield Figure.times(work, seconds, target, "LangGraph with SQLite checkpoints", floor)


def temporal_items(scratch):
    """How much of the time of `items` is Temporal's own."""
    with team_on_a_stack(scratch) as (team, stack, token):
        caller = Caller(stack.gateway_url, token, (route := team.route()).alias)
        scripted(route, planner=[json.dumps(list(range(360)))], worker=lambda _: time.sleep(1) or "done")
        seconds = asyncio.run(bare_items(stack.settings[Setting.TEMPORAL_ADDRESS], caller, 18))
        floor = asyncio.run(langgraph_items(scratch / "graph.db", caller, 18))
        measured, baseline = f"{seconds:.3g} s, {seconds / floor:.2f} times", f"{floor:.3g} s, LangGraph"
        yield Figure("360 work items as bare Temporal activities, once", measured, baseline=baseline)


def more_items(scratch):
    return items(scratch, 3600, 1.05, repeats=1)


def many_items(scratch):
    """With an editor whose input must be condensed."""
    with team_on_a_stack(scratch) as (team, stack, token):
        scripted(route := team.route(contextTokens=32_000), planner=[json.dumps(list(range(5000)))])
        with ThreadPoolExecutor(32) as pool, httpx.Client(headers={"Authorization": f"Bearer {token}"}) as client:
            body = {"model": route.alias, "messages": [{"role": "user", "content": "hello"}]}
            url = f"{stack.gateway_url}/v1/chat/completions"
            floor = timed(lambda: list(pool.map(lambda _: client.post(url, json=body, timeout=60), range(5000))))
        agents = [PLANNER, {"id": "worker", "deps": ["planner"], "maxConcurrency": 32}]
        team.start(route, [*agents, {"id": "editor", "role": "orchestrator", "deps": ["worker"]}], input=None)
        seconds = run(team, "job")
        assert len(asked(route, "worker")) == 5000
        yield Figure.within(
            "5,000 work items, instant provider, once", seconds, 600, "bare calls to the gateway", floor
        )
