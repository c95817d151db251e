"""One try of a task, and the merge of its edits. Work that conflicts is done again, on top of all that is merged."""

import asyncio
from dataclasses import replace

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from godotz.swarm.payloads import Node, Task, Turn, TurnResult
from godotz.swarm.workflow.agent_loop import AgentLoop
from godotz.swarm.workflow.checkpoint import Checkpointer
from godotz.swarm.workflow.merge_queue import MergeQueue

# This one holds up all merges, so that it cannot conflict. The others hold up only work that has conflicted too.
_LAST_REDO = 3


class Conflicts:
    def __init__(self, agent_loop: AgentLoop, merges: MergeQueue, checkpointer: Checkpointer) -> None:
        self._agent_loop = agent_loop
        self._merges = merges
        self._checkpointer = checkpointer
        self._checkpoint = checkpointer.checkpoint
        self._redoing = asyncio.Lock()

    async def run(self, node: Node, task: Task, feedback: list[Task], builds_on_items: bool) -> TurnResult:
        conflicts = self._checkpoint.conflicts
        result = None
        if task.path not in conflicts:
            patches = await self._merges.visible_to(node, task, builds_on_items)
            withdrawn = list(self._checkpoint.withdrawn) if node.is_shared else []
            result = await self._try(node, Turn(task, 0, node.timeout_seconds, feedback, patches, withdrawn))
        while result is None:
            async with self._redoing:
                result = await self._try(node, await self._redo(node, task, conflicts[task.path], feedback))
        if not (node.flow and node.flow.max_iterations):  # or `until` still needs `latest`
            self.forget(task)
        return result

    async def run_unmerged(self, node: Node, first: Turn) -> tuple[TurnResult, str | None]:
        """For one of several attempts. Returns its edits as a patch, which waits for the choice among them."""
        result = await self._agent_loop.run(node, first)
        patch = None
        if result.workspace and node.edits:
            async with self._checkpointer.step():
                patch = await self._merges.collect(node, first.task, result.workspace)
        self.forget(first.task)
        return result, patch

    def note(self, task: Task) -> int:
        """That its edits have conflicted. Returns which redo is due."""
        self._checkpoint.conflicts[replace(task, attempt=0).path] = task.attempt + 1
        return task.attempt + 1

    def latest(self, task: Task) -> Task:
        return replace(task, attempt=self._checkpoint.conflicts.get(task.path, 0))

    def forget(self, task: Task) -> None:
        """Keeps the checkpoint small."""
        self._checkpoint.conflicts.pop(task.path, None)
        for redo in range(_LAST_REDO + 1):
            self._checkpoint.positions.pop(replace(task, attempt=redo).path, None)

    async def _try(self, node: Node, first: Turn) -> TurnResult | None:
        """None if it must be done again."""
        task = first.task
        result = await self._agent_loop.run(node, first)
        if not (result.workspace and node.edits):
            return result
        async with self._checkpointer.step(), self._merges.turn:
            seen = self._checkpoint.positions[task.path].turn.patches
            if await self._merges.merge(node, task, result.workspace, seen):
                return result
            if node.is_shared:
                message = f"The shared workspace conflicts with another agent's edits. Make '{node.id}' depend on it."
                raise ApplicationError(message, type="Conflict")
            redo = self.note(task)
            if redo < _LAST_REDO and workflow.patched("redo-beside-merges"):
                return None
            return await self._last_redo(node, await self._redo(node, task, redo, first.feedback))

    async def _last_redo(self, node: Node, first: Turn) -> TurnResult:
        result = await self._agent_loop.run(node, first, is_within_step=True)
        if result.workspace and not await self._merges.merge(node, first.task, result.workspace, first.patches):
            raise ApplicationError(f"The edits of agent '{first.task}' cannot be merged.", type="Conflict")
        return result

    async def _redo(self, node: Node, task: Task, redo: int, feedback: list[Task]) -> Turn:
        return Turn(replace(task, attempt=redo), 0, node.timeout_seconds, feedback, await self._merges.all_edits())
