"""Many objects: of each 100, 1 route, 33 keys and 66 swarms of three agents, in a namespace of their own."""

import asyncio
import json
import os
import re
import socket
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp
import httpx
import yaml

from bench.measuring import REPEATS, Figure, median, p99, running, timed
from godotz.common.settings import Setting
from tests.support.cluster import Cluster, condition, manifest, unique
from tests.support.repository import Repository
from tests.support.stack import Shell, Stack, clean_environment
from tests.support.team import PRICE
from tests.support.waiting import eventually

KINDS = ("ModelRoute", "VirtualKey", "Swarm")
SWARM = {"agents": [{"id": "a", "prompt": "Plan."}, {"id": "b", "deps": ["a"]}, {"id": "c", "deps": ["b"]}]}


def mixed(number):
    objects = []
    for team in map(unique, ["team"] * (number // 100)):
        deployment = {
            "model": "openai/glm-5.1",
            "apiBase": "http://127.0.0.1:9/v1",
            "price": PRICE,
            "maxOutputTokens": 99,
        }
        objects.append(manifest("ModelRoute", team, {"deployments": [deployment]}))
        objects += [manifest("VirtualKey", f"key-{n}", {"budget": {"usd": 1}}, team) for n in range(33)]
        specs = (SWARM | {"virtualKey": f"key-{n % 33}", "defaults": {"model": f"omp/{team}"}} for n in range(66))
        objects += [manifest("Swarm", f"swarm-{n}", spec, team) for n, spec in enumerate(specs)]
    return objects


def files_of(objects):
    """Ten to a file."""
    return {
        f"{n}.yaml": "---\n".join(yaml.safe_dump(each) for each in objects[n : n + 10])
        for n in range(0, len(objects), 10)
    }


def with_namespaces(cluster, objects):
    cluster.apply(
        *(manifest("Namespace", each["metadata"]["name"]) for each in objects if each["kind"] == "ModelRoute")
    )
    return objects


def bare(stack, cluster, objects):
    """Each applied and given a status, over 32 connections."""
    ready = {
        "type": "Ready",
        "status": "True",
        "reason": "Done",
        "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    status, queue = json.dumps({"status": {"observedGeneration": 1, "conditions": [ready]}}), iter(objects)

    async def write(session):
        for each in queue:
            path = cluster.path(each["kind"], each["metadata"]["name"], each["metadata"].get("namespace"))
            for suffix, body, kind in (
                ("?fieldManager=bare", json.dumps(each), "apply-patch+yaml"),
                ("/status", status, "merge-patch+json"),
            ):
                async with session.patch(
                    path + suffix, data=body, headers={"Content-Type": f"application/{kind}"}
                ) as answer:
                    await answer.read()

    async def all_of_them():
        connector = aiohttp.TCPConnector(
            ssl=ssl.create_default_context(cafile=stack.home.root / "credentials/apiserver.crt")
        )
        options = {"connector": connector, "headers": {"Authorization": cluster.http.headers["Authorization"]}}
        async with aiohttp.ClientSession(str(cluster.http.base_url), raise_for_status=True, **options) as session:
            await asyncio.gather(*(write(session) for _ in range(32)))

    return timed(lambda: asyncio.run(all_of_them()))


class Readiness:
    """Which objects are Ready, by watches of its own."""

    def __init__(self, cluster):
        self.generations, self._news = {}, threading.Condition()
        for kind in KINDS:
            threading.Thread(target=self._watch, args=[cluster, kind], daemon=True).start()

    def wait_for(self, objects, generation=1):
        for each in objects:
            with self._news:
                assert self._news.wait_for(lambda each=each: self.generations.get(_key(each), 0) >= generation, 900)

    def _watch(self, cluster, kind):
        """The server ends a watch that falls behind, so it goes on from where it was."""
        path, version = f"/apis/godotz.ai/v1alpha1/{kind.lower()}s?watch=true", ""
        with suppress(httpx.HTTPError):
            while True:
                with cluster.http.stream("GET", f"{path}&resourceVersion={version}", timeout=None) as events:
                    # It shares two cores with what it measures, so it parses no object that has no status yet.
                    lines = (line for line in events.raise_for_status().iter_lines() if '"status":' in line)
                    for each in (json.loads(line)["object"] for line in lines):
                        version = each["metadata"].get("resourceVersion", "")  # none if it is too old
                        self._note(each)

    def _note(self, each):
        if each["kind"] in KINDS and condition(each).get("status") == "True":
            with self._news:
                self.generations[_key(each)] = each["status"]["observedGeneration"]
                self._news.notify_all()


def _key(each):
    return each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]


def pushed(stack, cluster, readiness, scratch, objects):
    """From the source's creation, which fetches at once as a webhook would make it."""
    (repository := Repository(stack.shell(scratch), cluster)).push(files_of(with_namespaces(cluster, objects)))
    return timed(lambda: (repository.follow(interval="1m"), readiness.wait_for(objects)))


@contextmanager
def stalls(stack):
    """Yields the seconds that each request to the operator's health port takes, which its event loop answers.

    An answer takes two turns of the loop, and includes the wait for a core.
    """
    host, _, port = stack.home.load().address("operator").rpartition(":")
    seconds, has_ended = [], threading.Event()

    def ask():
        with socket.create_connection((host, int(port))) as connection:
            time.sleep(0.02)  # accepting it takes several more
            request = b"GET /health/liveness HTTP/1.1\r\n\r\n"
            return timed(lambda: (connection.sendall(request), connection.recv(1)))

    def keep_asking():
        while not has_ended.wait(0.005):
            with suppress(ConnectionError):  # it is being restarted
                seconds.append(ask())

    (asking := threading.Thread(target=keep_asking)).start()
    try:
        yield seconds
    finally:
        has_ended.set()
        asking.join()


def floors(scratch, number, repeats):
    with running(Stack(scratch / "bare")) as stack, stack.without("operator"):
        cluster = Cluster(stack.settings[Setting.KUBECONFIG])
        return median(lambda: bare(stack, cluster, with_namespaces(cluster, mixed(number))), repeats)


def push(scratch):
    floor = floors(scratch, 1000, REPEATS)
    with running(Stack(scratch / "home")) as stack:
        readiness = Readiness(cluster := Cluster(stack.settings[Setting.KUBECONFIG]))
        objects = with_namespaces(cluster, mixed(1000))
        for each in objects:
            cluster.apply(each)
        readiness.wait_for(objects)

        def edit(swarm):
            patch = ("Swarm", swarm["metadata"]["name"], {"spec": {"maxRounds": 3}}, swarm["metadata"]["namespace"])
            return timed(lambda: (cluster.patch(*patch), readiness.wait_for([swarm], 2)))

        seconds = p99([edit(each) for each in objects if each["kind"] == "Swarm"])
        yield Figure("one edit to Ready among 1,000, p99 of 660", f"{1000 * seconds:.0f} ms", "250 ms", seconds < 0.25)

        with stack.operator(), stack.without("operator"):
            began, last = time.monotonic(), objects[-1]
            cluster.patch("Swarm", last["metadata"]["name"], {"spec": {"maxRounds": 4}}, last["metadata"]["namespace"])
            readiness.wait_for([last], 3)
            seconds = time.monotonic() - began
        yield Figure(
            "fail-over at 1,000 objects, to the last one's edit being Ready, once",
            f"{seconds:.3g} s",
            "20 s",
            seconds < 20,
        )
        stack.wait_until_ready("operator")
        settled(stack)
        seconds = median(lambda: pushed(stack, cluster, readiness, scratch, mixed(1000)))
    yield Figure.times("1,000 objects, push to all Ready", seconds, 1.7, "bare applies and status patches", floor)


def processor_seconds(stack):
    fields = Path(f"/proc/{stack.pid('operator')}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def share_of_a_core(stack, seconds):
    before = processor_seconds(stack)
    time.sleep(seconds)
    return (processor_seconds(stack) - before) / seconds


def settled(stack):
    eventually(lambda: share_of_a_core(stack, 1) < 0.1, 600)


def at_rest(scratch, number=10_000, seconds_at_rest=60):
    """Once."""
    floor = floors(scratch, number, 1)
    with running(Stack(scratch / "home")) as stack:
        readiness, objects = Readiness(cluster := Cluster(stack.settings[Setting.KUBECONFIG])), mixed(number)
        with stalls(stack) as in_the_push:
            push_seconds = pushed(stack, cluster, readiness, scratch, objects)
            settled(stack)
        work = f"{number:,} objects, push to all Ready, once"
        yield Figure.times(work, push_seconds, 1.7, "bare applies and status patches", floor)

        def writes():
            lines = cluster.http.get("/metrics").text.splitlines()
            counted = [
                line for line in lines if line.startswith("apiserver_request_total") and 'resource="leases"' not in line
            ]
            return sum(
                float(line.split()[-1]) for line in counted if re.search('verb="(POST|PUT|PATCH|APPLY|DELETE)"', line)
            )

        share_of_a_core(stack, seconds_at_rest / 6)
        before, share = writes(), share_of_a_core(stack, seconds_at_rest)
        made = writes() - before
        yield Figure(
            f"{number:,} at rest: writes in {seconds_at_rest} s, but for the lease", f"{made:.0f}", "0", not made
        )
        yield Figure(f"{number:,} at rest: the operator's share of a core", f"{share:.1%}", "5%", share < 0.05)
        memory = int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{stack.pid('operator')}/status").read_text())[1]) / 1000
        yield Figure(f"{number:,} at rest: the operator's resident memory", f"{memory:.0f} MB", "400 MB", memory < 400)

        began, last = time.monotonic(), max(objects, key=lambda each: (each["kind"] == "Swarm", _key(each)))
        with stalls(stack) as in_the_restart:
            stack.kill("operator")
            cluster.patch("Swarm", last["metadata"]["name"], {"spec": {"maxRounds": 4}}, last["metadata"]["namespace"])
            readiness.wait_for([last], 2)
            to_the_edit = time.monotonic() - began
            settled(stack)
        seconds = time.monotonic() - began - 1
        work = f"{number:,} objects: `kill -9`, to an edit being Ready"
        yield Figure(work, f"{to_the_edit:.3g} s", "30 s", to_the_edit < 30)
        yield Figure(
            f"a restart with {number:,} objects, until each has been checked again",
            f"{seconds:.3g} s, {seconds / push_seconds:.2f} times",
            "a third of the push's time",
            seconds <= push_seconds / 3,
            f"{push_seconds:.3g} s, the push",
        )
        for during, answers in (("the push", in_the_push), ("the restart", in_the_restart)):
            work = f"the longest stall of the event loop at {number:,}, in {during}"
            yield Figure(work, f"{1000 * max(answers):.0f} ms", "200 ms", max(answers) <= 0.2)


def validate(scratch):
    shell = Shell(clean_environment(scratch), scratch)
    floor = median(lambda: timed(lambda: shell.omc("--help")))
    for number, target in ((100, 1), (1000, 10)):
        (folder := scratch / str(number)).mkdir()
        for index, each in enumerate(mixed(number)):
            (folder / f"{index}.yaml").write_text(yaml.safe_dump(each))
        seconds = median(lambda folder=folder: timed(lambda: shell.omc("validate", folder)))
        yield Figure.within(f"`omc validate`, {number:,} files", seconds, target, "`omc --help`", floor)
