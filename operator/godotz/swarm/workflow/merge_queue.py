"""The run's edits to the workspace: which of them a task sees, and how its own join them."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from temporalio.exceptions import ApplicationError

from godotz.swarm import payloads
from godotz.swarm.payloads import Merge, Merged, Node, Patch, Task, WorkflowPlan
from godotz.swarm.workflow.concurrency import run_activity
from godotz.swarm.workflow.progress import ProgressTracker
from godotz.swarm.workflow.squashes import Squashes
from godotz.swarm.workflow.state import Checkpoint


class MergeQueue:
    def __init__(self, plan: WorkflowPlan, checkpoint: Checkpoint, tracker: ProgressTracker) -> None:
        self._checkpoint = checkpoint
        self._tracker = tracker
        self._squashes = Squashes({node.id: node for node in plan.nodes}, checkpoint.squashes)
        self.turn = asyncio.Lock()
        """Held around `merge` and `discard`."""

    async def all_edits(self) -> list[str]:
        """For a private workspace."""
        return await self._squashes.digests_of(list(self._checkpoint.patches))

    async def visible_to(self, node: Node, task: Task, builds_on_items: bool) -> list[str]:
        """The edits of the agents before it and its own, with whatever those were made on top of."""
        # A revision may have to mend how its item fits with the others, so it sees them all.
        authors = {*node.ancestors, *([node.id] if task.round else []), *(node.sharers if builds_on_items else [])}
        repeated = task.folder if task.iteration else None
        patches = self._checkpoint.patches
        own = [patch for patch in patches if patch.task.agent in authors or patch.task.folder == repeated]
        needed = {patch.number for patch in own} | _within([span for patch in own for span in patch.built_on])
        visible = [patch for patch in patches if patch.number in needed]
        if node.is_shared:  # it goes by their digests to tell which it has already
            return [patch.digest for patch in visible if not patch.is_shared]
        return await self._squashes.digests_of(visible)

    async def merge(self, node: Node, task: Task, workspace: str, seen: list[str]) -> bool:
        checkpoint = self._checkpoint
        request = Merge(task, workspace, self._checkpoint.changes)
        if node.is_shared:
            own = [patch.digest for patch in checkpoint.patches if patch.is_shared]
            every = [patch.digest for patch in checkpoint.patches]
            request = replace(request, merged=every, own=own, withdrawn=checkpoint.withdrawn)
        merged: Merged = await run_activity(payloads.MERGE, request, Merged, task, node.sandbox_queue)
        if merged.patch and not merged.has_conflict:
            self._add(node, task, merged.patch, merged.built_on or seen)
            checkpoint.changes = self._tracker.progress.changes = merged.changes
        return not merged.has_conflict

    async def collect(self, node: Node, attempt: Task, workspace: str) -> str | None:
        """The edits of one of several attempts as a patch, which is not merged."""
        request = Merge(attempt, workspace, None)
        collected: Merged = await run_activity(payloads.MERGE, request, Merged, attempt, node.sandbox_queue)
        return collected.patch

    async def merge_patches(self, node: Node, task: Task, patches: list[str], seen: list[str]) -> bool:
        """Those that `collect` has given, all or none."""
        if not patches:
            return True
        async with self.turn:
            digests = [*filter(None, [self._checkpoint.changes]), *patches]
            merged: Merged = await run_activity(payloads.COMBINE, digests, Merged, task, node.sandbox_queue)
            if not merged.has_conflict:
                for index, patch in enumerate(patches):
                    self._add(node, task, patch, [*seen, *patches[:index]])
                self._checkpoint.changes = self._tracker.progress.changes = merged.changes
            return not merged.has_conflict

    def _add(self, node: Node, task: Task, digest: str, seen: list[str]) -> None:
        patches = self._checkpoint.patches
        below = set(seen)
        squashed = self._squashes.numbers_in(below)
        built_on = payloads.to_ranges(
            [each.number for each in patches if each.digest in below or each.number in squashed]
        )
        patches.append(Patch(digest, task, len(patches) + len(self._checkpoint.withdrawn), built_on, node.is_shared))

    async def discard(self, node: Node, is_given_up: Callable[[Task], bool], why: str) -> None:
        patches = self._checkpoint.patches
        kept = [patch for patch in patches if not is_given_up(patch.task)]
        if len(kept) == len(patches):
            return
        digests = [patch.digest for patch in kept]
        merged: Merged = await run_activity(payloads.COMBINE, digests, Merged, queue=node.sandbox_queue)
        if merged.has_conflict:
            message = f"Other edits were built on those of {node.id}, {why}."
            raise ApplicationError(message, type="Conflict")
        self._checkpoint.withdrawn += [patch for patch in patches if is_given_up(patch.task)]
        self._checkpoint.patches = kept
        self._checkpoint.changes = self._tracker.progress.changes = merged.changes


def _within(ranges: list[list[int]]) -> set[int]:
    """Visits each number once, although most of the ranges overlap."""
    numbers: set[int] = set()
    reached = 0
    for start, stop in sorted(ranges):
        numbers.update(range(max(start, reached), stop))
        reached = max(reached, stop)
    return numbers
