"""A first run on a repository beside later ones, each from its creation to the start of its agent's command."""

import random
import statistics
import time

from bench.measuring import REPEATS, Figure
from bench.runs import run, sign_sandbox, team_on_a_stack
from tests.support.cluster import unique
from tests.support.in_process.workspaces import Origin

FILES = 10_000
# Only a run of version 2 may get its commit as a layer. `depth` makes it one, as a Repository or a harness would.
WORKSPACES = {"": {"depth": 50}, ", a Swarm of version 1": {}}


def mirror(scratch):
    with team_on_a_stack(scratch) as (team, _, _):
        sign_sandbox(team.cluster, scratch)
        _starts(team, _origin(scratch / "warm-up", 1), {})  # so that no first run pays for the stack's own start
        for index, (which, fields) in enumerate(WORKSPACES.items()):
            samples = [_starts(team, _origin(scratch / f"app-{index}-{n}", FILES), fields) for n in range(REPEATS)]
            first, same, new = map(statistics.median, zip(*samples, strict=True))
            for when, seconds in (("on the same commit", same), ("after a new commit", new)):
                work = f"the start of a second run on {FILES:,} files {when}{which}"
                yield Figure.times(work, seconds, 0.2, "the first run", first)


def _starts(team, origin, fields):
    route, swarm = team.route(), origin.directory.name
    agent = {"id": "clock", "cmd": "date +%s.%N"}
    workspace = {"git": {"url": f"file://{origin.url}"}} | fields
    team.start(route, [agent], name=swarm, input=None, sandbox="default", workspace=workspace)
    team.cluster.wait("Swarm", swarm)

    def start():
        name, began = unique(swarm), time.time()
        run(team, swarm, name)
        return float(team.output("clock", name)) - began

    first, same = start(), start()
    origin.push({"src/0/0.txt": "Edited", "src/1/1.txt": None, "src/new.txt": "New"})
    return first, same, start()


def _origin(directory, files):
    """Files of about 4 kB, which compress about as well as source code does."""
    chance = random.Random(0)
    words = [f"{chance.getrandbits(28):x}" for _ in range(300)]
    origin = Origin(directory)
    origin.shell("git config gc.auto 0")
    texts = {f"src/{n // 100}/{n % 100}.txt": " ".join(chance.choices(words, k=500)) for n in range(files)}
    origin.push(texts | {"src/1/1.txt": "To be deleted"})
    return origin
