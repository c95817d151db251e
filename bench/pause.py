"""From the write of a pause until the gateway refuses and the worker has frozen a command."""

import statistics
import time
from datetime import UTC, datetime
from pathlib import Path

from bench.measuring import REPEATS, Figure, timed
from bench.runs import sign_sandbox, team_on_a_stack
from godotz.pausing.records import Pause, scope_of
from godotz.sandbox.process_tree import descendants
from tests.support.cluster import manifest
from tests.support.waiting import eventually
from tests.unit.controllers.manifests import stored_as

RUNS = 20


def pause(scratch):
    with team_on_a_stack(scratch) as (team, stack, token):
        cluster, route, shell = team.cluster, team.route(), stack.shell(scratch)
        sign_sandbox(cluster, scratch)
        team.start(route, [{"id": "long", "cmd": "sleep 1000"}], sandbox="default")
        team.start(route, [{"id": "ship", "prompt": None, "approval": {}}], name="waits", input=None)
        for number in range(RUNS - 1):
            cluster.apply(manifest("SwarmRun", f"waits-{number}", {"swarm": "waits"}))
        cluster.wait("SwarmRun", f"waits-{RUNS - 2}", "AwaitingApproval")
        command = eventually(lambda: _sleeping_below(stack.pid("worker")))

        def is_frozen():
            return Path(f"/proc/{command}/stat").read_text().rpartition(")")[2].split()[0] == "T"

        def is_refused():
            return not team.chat(token, route.alias).is_success

        def once():
            began = time.monotonic()
            cluster.apply(stored_as(Pause(about=scope_of(None), at=datetime.now(UTC))))
            seconds = [eventually(each, interval=0.02) and time.monotonic() - began for each in (is_frozen, is_refused)]
            resume()
            whole = timed(lambda: shell.omc("pause", "-A"))
            resume()
            return (*seconds, whole, suspension())

        def resume():
            shell.omc("resume", "-A")
            eventually(lambda: not is_frozen())

        def suspension():
            began = time.monotonic()
            cluster.patch("VirtualKey", "default", {"spec": {"suspend": True}})
            seconds = eventually(is_refused, interval=0.02) and time.monotonic() - began
            cluster.patch("VirtualKey", "default", {"spec": {"suspend": False}})
            eventually(lambda: not is_refused())
            return seconds

        frozen, refused, whole, floor = zip(*(once() for _ in range(REPEATS)), strict=True)
    baseline = "a key's spec.suspend", statistics.median(floor)
    yield Figure.within(f"a pause of {RUNS} runs, to a frozen command, the slowest", max(frozen), 2, *baseline)
    yield Figure.within("the same, to the gateway's refusal, the slowest", max(refused), 2, *baseline)
    yield Figure("`omc pause -A`, from its start until every clock has stopped", f"{statistics.median(whole):.3g} s")


def _sleeping_below(pid):
    names = {each: Path(f"/proc/{each}/comm") for each in descendants(pid)}
    return next((each for each, name in names.items() if name.exists() and name.read_text() == "sleep\n"), None)
