"""Gives each task its workspace, private or shared, and takes its edits out again."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from temporalio import activity

from godotz.common.spool import Spool
from godotz.sandbox.disk import HOME, WORKSPACE
from godotz.sandbox.process import Process
from godotz.sandbox.runner import SandboxRunner
from godotz.swarm import payloads
from godotz.swarm.payloads import Merge, Merged, Task, Turn
from godotz.swarm.run.records import SharedState
from godotz.tools.connection import Surroundings
from godotz.worker.inputs import given_to, revision_notes
from godotz.worker.run_context import Run, Runs
from godotz.worker.workspace.bases import Bases
from godotz.worker.workspace.initial_files import InitialFiles
from godotz.worker.workspace.patches import Patches
from godotz.worker.workspace.services import Services
from godotz.worker.workspace.shared_workspace import LiveWorkspace, LiveWorkspaces


@dataclass(frozen=True)
class TaskWorkspace:
    initial_files: InitialFiles
    run: Run
    live: LiveWorkspace | None = None
    is_held: bool = False
    """By a session, which saves it in its own way."""

    @property
    def services(self) -> Services:
        workspace = self.run.grant.workspace
        return Services(self.run, workspace.services if workspace else [], is_shared=self.live is not None)

    def for_tool(self, task: Task) -> Surroundings:
        initial_files = self.initial_files
        return Surroundings(
            self.run.gateway(task), initial_files.repository, initial_files, initial_files.shared_workspace
        )

    async def save(self, process: Process) -> str:
        return "" if self.is_held else await self.snapshot(process)

    async def snapshot(self, process: Process) -> str:
        if self.live:
            async with self.live.lock:
                return await self.live.save()
        return await self.run.files.put_spool(await asyncio.to_thread(process.disk.snapshot))


class Workspaces:
    def __init__(self, runs: Runs, runner: SandboxRunner) -> None:
        self._runs = runs
        self._runner = runner
        self._bases = Bases(runner)
        self._live = LiveWorkspaces(runner)
        self._held: dict[tuple[str, Task], TaskWorkspace] = {}

    @asynccontextmanager
    async def entered(self, turn: Turn, run: Run, changes: str | None = None) -> AsyncIterator[TaskWorkspace]:
        """`changes` is what `TaskWorkspace.save` gave after the task's last tool call."""
        if held := self._held.get((run.files.id, turn.task)):
            yield held
            return
        step = run.grant.steps[turn.task.agent]
        base = await self._bases.of(run)
        patches = Patches(self._runner, run)
        initial_files = await _initial_files(turn, run, base)
        if step.node.is_shared:
            async with self._live.entered(run, base) as live:
                if run.grant.repository:
                    await _catch_up(live, turn, InitialFiles(base, shared=live.disk), patches)
                shares_home = step.isolation == "none" and not step.harness  # whose session is in its home
                shared = live.disk._replace(folders=(WORKSPACE, HOME) if shares_home else (WORKSPACE,))
                yield TaskWorkspace(replace(initial_files, shared=shared), run, live)
        elif changes:
            yield TaskWorkspace(replace(initial_files, changes=await run.files.spooled(changes)), run)
        elif run.grant.repository:
            yield TaskWorkspace(
                replace(initial_files, changes=await patches.begin(InitialFiles(base), turn.patches)), run
            )
        else:
            yield TaskWorkspace(initial_files, run)

    @asynccontextmanager
    async def held(
        self, turn: Turn, run: Run, saved: Spool | None, is_seen_by_tools: bool
    ) -> AsyncIterator[TaskWorkspace]:
        """For a whole session. Its Tools, in sandboxes of their own, can then enter the very same workspace."""
        async with AsyncExitStack() as resources:
            if saved:
                initial_files = await _initial_files(turn, run, await self._bases.of(run))
                task_workspace = TaskWorkspace(replace(initial_files, changes=saved), run)
            else:
                task_workspace = await resources.enter_async_context(self.entered(turn, run))
            if is_seen_by_tools and not task_workspace.live:
                initial_files = task_workspace.initial_files
                sharing = self._runner.share(run.grant.limits, {WORKSPACE: initial_files.repository}, initial_files)
                initial_files = replace(
                    initial_files, changes=None, shared=await resources.enter_async_context(sharing)
                )
                task_workspace = TaskWorkspace(initial_files, run)
            if is_seen_by_tools:
                self._held[run.files.id, turn.task] = replace(task_workspace, is_held=True)
                resources.callback(self._held.pop, (run.files.id, turn.task), None)
            yield task_workspace

    async def on_top_of(self, changes: str | None, snapshot: Spool, run: Run) -> Merged:
        """A private workspace's edits as a patch, and as one with the run's `changes`."""
        patches = Patches(self._runner, run)
        clean = InitialFiles(await self._bases.of(run))
        patch = await patches.collect(replace(clean, changes=snapshot), [], [])
        if not patch:
            return Merged(None, changes)
        digest = await run.files.put_file(patch)
        return replace(await patches.combine(clean, [*filter(None, [changes]), digest]), patch=digest)

    @activity.defn(name=payloads.MERGE)
    async def merge(self, request: Merge) -> Merged:
        """Turns a task's workspace into a patch, and tries that on top of all that the run has changed so far."""
        async with self._runs.current(request.task) as run:
            step = run.grant.steps[request.task.agent]
            patches = Patches(self._runner, run)
            snapshot = request.workspace
            known = []
            writers = [step]
            if step.node.is_shared and (state := await run.files.shared_state()):
                snapshot = state.snapshot
                known = [each for each in request.merged if each in (*request.own, *state.applied)]
                known += state.holds(request.withdrawn)
                writers = [each for each in run.grant.steps.values() if each.node.is_shared]
            clean = InitialFiles(await self._bases.of(run))
            outputs = [name for w in writers if w.node.is_command for name in w.outputs]
            edited = replace(clean, changes=await run.files.spooled(snapshot))
            patch = await patches.collect(edited, known, outputs)
            if not patch:
                return Merged(None, request.changes)
            digest = await run.files.put_file(patch)
            if request.task.candidate:  # it is merged only if it is chosen
                combined = Merged(None, None)
            else:
                combined = await patches.combine(clean, [*filter(None, [request.changes]), digest])
            if not combined.has_conflict:
                await run.add_patch(request.task, patch)
            return replace(combined, patch=digest, built_on=known)

    @activity.defn(name=payloads.COMBINE)
    async def combine(self, patches: list[str]) -> Merged:
        async with self._runs.current() as run:
            return await Patches(self._runner, run).combine(InitialFiles(await self._bases.of(run)), patches)


async def _catch_up(live: LiveWorkspace, turn: Turn, initial_files: InitialFiles, patches: Patches) -> None:
    """Takes the withdrawn patches out of the shared workspace, and puts in those that the task must see."""
    async with live.lock:
        state = live.state or SharedState(snapshot="", applied=[])
        stale = state.holds(turn.withdrawn)
        kept = [each for each in state.applied if each not in stale]
        lacking = [each for each in turn.patches if each not in kept]
        if stale:
            await patches.take_out(initial_files, stale[::-1])
        if lacking or not live.state:
            await patches.take_in(initial_files, lacking)
        if stale or lacking or not live.state or len(turn.withdrawn) > state.withdrawals:
            await live.save(applied=kept + lacking, withdrawals=max(state.withdrawals, len(turn.withdrawn)))


async def _initial_files(turn: Turn, run: Run, base: Path | None) -> InitialFiles:
    given = await given_to(turn.task, run)
    fixed = {"input.json": json.dumps(run.grant.input, ensure_ascii=False).encode(errors="replace")}
    if turn.task.item is not None:
        fixed["item.json"] = json.dumps(given.item).encode()
    if given.specialists:
        fixed["specialists.json"] = json.dumps(given.specialists).encode()
    if prompt := run.grant.steps[turn.task.agent].prompt:
        fixed["prompt.md"] = prompt.encode()
    if notes := await revision_notes(turn, run):
        fixed["feedback.md"] = "\n\n".join(f"{title}:\n{text}" for title, text in notes).encode()
    return InitialFiles(base, given, fixed)
