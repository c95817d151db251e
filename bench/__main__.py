"""`make bench`: each target beside a baseline from the same run. `make bench ARGS=recovery` runs one."""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import httpx

from godotz.cli.output import table
from godotz.programs import BUBBLEWRAP
from godotz.sandbox.cage import Cage
from godotz.sandbox.machine import Machine
from godotz.settings import Setting
from tests.support.cluster import Cluster, unique
from tests.support.lab import BETTER, Lab
from tests.support.nodes import NIX_CONFIG, Machines, release
from tests.support.provider import Provider
from tests.support.repository import Repository
from tests.support.scripts import PLANNER, asked, scripted
from tests.support.signers import Person, set_trust
from tests.support.stack import Shell, Stack, clean_environment
from tests.support.team import Team
from tests.support.waiting import eventually

REPEATS = 3


def timed(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def median(measure, repeats=REPEATS):
    return statistics.median(measure() for _ in range(repeats))


@contextmanager
def running(stack):
    stack.up()
    try:
        yield stack
    finally:
        stack.down()


def start(scratch):
    stack = Stack(scratch / "home")

    def once():
        seconds = timed(stack.up)
        stack.down()
        return seconds

    once()  # fills the cache and the state
    shell = Shell(clean_environment(scratch) | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}, scratch)
    floor = median(lambda: timed(lambda: shell.run(sys.executable, "-c", "import litellm.proxy.proxy_server")))
    yield "warm `omc up`", median(once), 30, "importing LiteLLM's proxy", floor


def recovery(scratch):
    """From the fault to the end of a three-agent chain whose second call was in flight."""
    stack = Stack(scratch / "home")
    stack.up()
    try:
        team = Team(Cluster(stack.settings[Setting.KUBECONFIG]), Provider(), stack)
        team.key()

        def once(victim):
            route, name = team.route(), unique("chain")
            with route.holding(lambda request: request.system == "b"):
                team.start(route, [{"id": "a"}, {"id": "b", "deps": ["a"]}, {"id": "c", "deps": ["b"]}], name=name)
                route.wait_for(2)
                began = time.monotonic()
                if victim:
                    stack.kill(victim)
            team.ended(name=f"{name}-1")
            assert len(route.requests) == 3
            return time.monotonic() - began

        undisturbed = median(lambda: once(None))
        for victim in ("worker", "operator"):
            yield f"kill -9 of the {victim} to Succeeded", median(lambda v=victim: once(v)), 15, "no kill", undisturbed
    finally:
        stack.down()


def items(scratch):
    """5,000 work items, once, with an editor whose input must be condensed."""
    with running(Stack(scratch / "home")) as stack:
        team = Team(Cluster(stack.settings[Setting.KUBECONFIG]), Provider(), stack)
        token, route = team.key(usd=100), team.route(contextTokens=32_000)
        scripted(route, planner=[json.dumps(list(range(5000)))])
        with ThreadPoolExecutor(32) as pool, httpx.Client(headers={"Authorization": f"Bearer {token}"}) as client:
            body = {"model": route.alias, "messages": [{"role": "user", "content": "hello"}]}
            url = f"{stack.gateway_url}/v1/chat/completions"
            floor = timed(lambda: list(pool.map(lambda _: client.post(url, json=body, timeout=60), range(5000))))
        agents = [PLANNER, {"id": "worker", "deps": ["planner"], "maxConcurrency": 32}]
        team.start(route, [*agents, {"id": "editor", "role": "orchestrator", "deps": ["worker"]}])
        cluster = team.cluster
        eventually(lambda: cluster.get("SwarmRun", "job-1"))
        seconds = timed(lambda: eventually(lambda: "finishedAt" in cluster.get("SwarmRun", "job-1")["status"], 1800, 1))
        team.ended()
        assert len(asked(route, "worker")) == 5000
        yield "a run of 5,000 work items", seconds, 600, "5,000 bare calls to the gateway", floor


def fleet(scratch):
    """Fifty nodes, once. They share this machine's cores with the operator."""
    with running(Stack(scratch / "home", NIX_CONFIG=NIX_CONFIG, GODOTZ_NIX_STORE=str(scratch / "nix"))) as stack:
        cluster, signer = Cluster(stack.settings[Setting.KUBECONFIG]), Person(scratch, "signer")
        set_trust(cluster, signer.line)
        with closing(Machines(cluster, signer, Repository(stack.shell(scratch), cluster), scratch)) as machines:
            canary, *_ = [machines.add() for _ in range(50)]

            def deploy(files):
                machines.flake = {"url": machines.flake["url"], "rev": (revision := machines.push(files))}
                machines.start(interval="30s", maxUnavailable=10)
                return revision

            def roll_out(name):
                wanted = {"revision": deploy(release(name)), "upToDate": 50}.items()
                eventually(lambda: wanted <= cluster.get("Fleet", machines.name)["status"].items(), 600, 0.5)

            def roll_back(files):
                done = len(canary.activations)
                deploy(files)
                eventually(lambda: len(canary.activations) > done)
                seconds = timed(lambda: eventually(lambda: canary.activations[done:] == ["bad", "two"], 120))
                machines.halted()
                return seconds

            roll_out("one")
            floor = timed(lambda: [machines.log_in(node) for node in machines.nodes])
            yield "a rollout to 50 nodes", timed(lambda: roll_out("two")), 300, "one bare ssh login on each", floor
            floor = roll_back(release("bad", on_activation="exit 1"))
            seconds = roll_back(release("bad", on_activation="touch ~/unplugged"))
            yield "rollback of a canary that is cut off", seconds, 60, "when its activation fails", floor


def rollback(scratch):
    """From `spec.rollback` to the old prompt in force, after a merge and with git gone."""
    with running(Stack(scratch / "home")) as stack:
        cluster = Cluster(stack.settings[Setting.KUBECONFIG])
        (team := Team(cluster, Provider(), stack)).key()
        lab, samples = Lab(team, team.route()), []
        for name in map(unique, ["job"] * REPEATS):
            (repository := Repository(stack.shell(scratch), cluster)).push({"job.yaml": [lab.swarm(5, name=name)]})
            repository.follow()
            lab.outcome(mutation := lab.propose(BETTER, target=name), "Merged")
            repository.origin.rename(repository.origin.with_suffix(".away"))
            began = time.monotonic()
            cluster.patch("Mutation", mutation, {"spec": {"rollback": True}})
            floor = time.monotonic() - began
            eventually(lambda name=name: "promoted" in cluster.get("Swarm", name)["status"], interval=0.005)
            samples.append((time.monotonic() - began, floor))
        seconds, floor = map(statistics.median, zip(*samples, strict=True))
        yield "rollback of a merged Mutation", seconds, 5, "the bare patch", floor


def demo(scratch):
    stack = Stack(scratch / "home", "--small-model")
    stack.up()  # fills the cache
    stack.down()
    floor = timed(stack.up)
    stack.down()
    shell = Shell(clean_environment(scratch), scratch)
    yield "`omc demo`", median(lambda: timed(lambda: shell.omc("demo"))), 180, "starting its stack", floor


def sandbox(scratch):
    """From asking for a sandbox to the first line of the program in it."""

    async def measure():
        machine, samples = await Machine.probe(), []
        for _ in range(51):
            began = time.monotonic()
            async with machine.start(Cage(), ["echo"]) as process:
                await process.stdout.readline()
                samples.append(time.monotonic() - began)
        return statistics.median(samples), machine.enforcement

    seconds, enforcement = asyncio.run(measure())
    bare = [BUBBLEWRAP.bin / "bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
    floor = median(lambda: timed(lambda: subprocess.run(bare, check=True)), 51)
    yield f"sandbox start ({enforcement})", seconds, 0.05, "bare bubblewrap", floor


BENCHES = {bench.__name__: bench for bench in (start, recovery, items, fleet, rollback, demo, sandbox)}


def main():
    rows = []
    for name in sys.argv[1:] or BENCHES:
        print(f"Measuring {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="godotz-bench-") as scratch:
            rows += BENCHES[name](Path(scratch))
    shown = [
        (what, f"{seconds:.3g} s", f"{target} s", "met" if seconds < target else "MISSED", f"{floor:.3g} s, {baseline}")
        for what, seconds, target, baseline, floor in rows
    ]
    print(table([("WORK", "MEDIAN", "TARGET", "", "BASELINE"), *shown]))
    sys.exit(any(seconds >= target for _, seconds, target, _, _ in rows))


main()
