"""A coding agent in a run, beside its own headless command in a bare sandbox. `HARNESSES=codex` measures fewer."""

import asyncio
import os
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from bench.measuring import Figure, in_turns
from bench.runs import run, sign_sandbox, team_on_a_stack
from godotz.harnesses.catalog import PRESETS
from godotz.harnesses.installer import mounts_for
from godotz.harnesses.preset import Settings
from godotz.sandbox import folders
from godotz.sandbox.config import SandboxConfig
from godotz.sandbox.disk import owner
from godotz.sandbox.egress import GATEWAY_PORT
from godotz.sandbox.runner import SandboxRunner
from godotz.worker.session.launching import write_home
from tests.support.coding_agents.programs import fetch_harness
from tests.support.coding_agents.scripted_model import TASK_OF_AGENT, ScriptedModel, harness_named
from tests.support.coding_agents.scripts import told
from tests.support.stand_ins.provider import Endpoint
from tests.support.team import Team

FEW_FILES, FILES, TURNS = 100, 10_000, 50
# For each reply. A real model takes longer, which would flatter the ratio.
LATENCY_SECONDS = 2


def harness(scratch):
    names = os.environ.get("HARNESSES", "").split() or [name for name in PRESETS if harness_named(name).headless]
    with team_on_a_stack(scratch) as (team, stack, _):
        repositories = [_repository(stack.shell(scratch), scratch / str(files), files) for files in (FEW_FILES, FILES)]
        sign_sandbox(team.cluster, scratch)
        for name in names:
            yield from _figures(*(_prepared(name, team, each) for each in repositories))


def _figures(small, both):
    for each, files in ((small, FEW_FILES), (both, FILES)):
        ours, bare = each.warm_starts()
        work = f"{each.name}: a warm start in {files:,} files, to the first model call"
        measured = f"{ours:.3g} s, {ours - bare:.2f} s more"
        yield Figure(work, measured, "2 s more", ours - bare <= 2, f"{bare:.3g} s, bare")

    work = f"{both.name}: {TURNS} turns in {FILES:,} files"
    ours, bare = both.ours(TURNS, LATENCY_SECONDS).to_end, both.bare(TURNS, LATENCY_SECONDS).to_end
    yield Figure.times(f"{work}, {LATENCY_SECONDS} s for each reply", ours, 1.15, "bare", bare)
    ours, bare = in_turns(lambda: both.ours(TURNS, 0).to_end, lambda: both.bare(TURNS, 0).to_end)
    yield Figure(f"{work}, instant provider", f"{ours:.3g} s, {ours / bare:.2f} times", baseline=f"{bare:.3g} s, bare")


@dataclass(frozen=True)
class Seconds:
    to_first_call: float
    to_end: float


@dataclass(frozen=True)
class Both:
    name: str
    swarm: str
    team: Team
    route: Endpoint
    repository: Path

    def warm_starts(self):
        """The bare one finds a checkout. A run fetches its own."""
        self.ours(1, 0)
        self.bare(1, 0)
        return in_turns(lambda: self.ours(1, 0).to_first_call, lambda: self.bare(1, 0).to_first_call)

    def ours(self, turns, latency):
        """From the creation of the SwarmRun to its status saying Succeeded, with the patch made."""
        return self._timed(turns, latency, lambda: (time.monotonic(), run(self.team, self.swarm)))

    def bare(self, turns, latency):
        return self._timed(turns, latency, lambda: asyncio.run(self._run_bare()))

    def _timed(self, turns, latency, action):
        harness, arrivals = harness_named(self.name), []
        edits = (harness.shell(f"printf turn-%d {turn} | tee -a src/{turn}/0.txt") for turn in range(1, turns))
        model = ScriptedModel(harness, *edits, "Done.")

        def script(request):
            arrivals.append(time.monotonic())
            self.route.requests.clear()  # scanning them for garbage would slow the provider down
            time.sleep(latency)
            return model(request)

        self.route.script = script
        began, seconds = action()
        assert len(model.requests) == turns
        assert turns == 1 or f"turn-{turns - 1}" in told(model.requests[-1])
        return Seconds(arrivals[0] - began, seconds)

    async def _run_bare(self):
        harness = harness_named(self.name)
        url = f"http://localhost:{GATEWAY_PORT}{urlsplit(self.route.root).path}"
        settings = Settings(url, "key", harness.model.partition("/")[2], harness.protocol, 200_000, 8192)
        launch = PRESETS[self.name].launch(settings)
        runner = await SandboxRunner.probe()
        config = SandboxConfig(
            gateway_url=self.route.root,
            environment=launch.environment,
            mounts=await mounts_for(runner, self.name, None),
            base=self.repository,
            files={path: text.encode() for path, text in launch.system_files.items()},
        )
        began = time.monotonic()
        command = harness.headless(TASK_OF_AGENT)
        async with runner.start(config, command, lambda disk: write_home(disk, launch, None, {})) as process:
            assert (await process.finish()).status == 0, process.explain()
            return began, time.monotonic() - began


def _prepared(name, team, repository):
    fetch_harness(name)
    harness, route = harness_named(name), team.route()
    relayed = {"apiBase": route.root} if harness.protocol == "messages" else {"protocols": [harness.protocol]}
    team.redeploy(route, team.deployment(route, model=harness.model, maxOutputTokens=8192, **relayed))
    agent = {"id": "coder", "harness": name, "prompt": TASK_OF_AGENT}
    workspace = {"git": {"url": str(repository.with_suffix(".git"))}}
    swarm = f"{name}-{repository.name}"
    team.start(route, [agent], name=swarm, input=None, sandbox="default", workspace=workspace)
    return Both(name, swarm, team, route, repository)


def _repository(shell, tree, files):
    """A checkout for the bare sandbox, with its origin beside it."""
    for number in range(files):
        path = tree / "src" / str(number // 100) / f"{number % 100}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"line of file {number}\n" * 50)
    git = ("git", "-C", tree, "-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "gc.auto=0")
    for arguments in (("init", "-qb", "main"), ("add", "."), ("commit", "-qm", "One"), ("repack", "-adq")):
        shell.run(*git, *arguments)
    shell.run(*git, "clone", "-q", "--bare", "--no-hardlinks", ".", tree.with_suffix(".git"))
    os.chown(tree, *owner())
    folders.give_to_sandbox(tree)
    return tree
