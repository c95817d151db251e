"""A task that is a coding agent's session. One activity runs it, until it ends or must wait for something."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError

from godotz.swarm import payloads
from godotz.swarm.payloads import Merge, Merged, Node, SessionTurn, Turn, TurnResult, WorkflowPlan
from godotz.swarm.workflow.concurrency import run_activity
from godotz.swarm.workflow.progress import ProgressTracker
from godotz.swarm.workflow.state import Checkpoint, Position
from godotz.swarm.workflow.tool_call_shares import ToolCallShares, no_tool_calls_left

# A failed run is not kept open for long by workers that are gone or busy.
_KEEP_EDITS_TIMEOUT = timedelta(minutes=2)


class Sessions:
    def __init__(self, checkpoint: Checkpoint, tracker: ProgressTracker, shares: ToolCallShares) -> None:
        self._checkpoint = checkpoint
        self._tracker = tracker
        self._shares = shares

    async def run(
        self,
        node: Node,
        first: Turn,
        step: Callable[[], AbstractAsyncContextManager[None]],
        start: Callable[[SessionTurn], Awaitable[TurnResult]],
        may_wait: bool,
    ) -> TurnResult:
        """Without `may_wait` it holds up all merges, and so the very tasks that could give tool calls back."""
        task, shares = first.task, self._shares
        positions = self._checkpoint.positions
        at = positions.setdefault(task.path, Position(first))
        while at.result is None:
            await workflow.wait_condition(lambda: shares.free > 0 or not shares.set_aside or not may_wait)
            async with step():
                if at.needs_tool_calls and not shares.free:
                    if shares.set_aside and may_wait:
                        continue
                    raise no_tool_calls_left(task)
                result = await self._take(node, at, start)
                at = positions[task.path] = replace(
                    at,
                    tool_calls=result.tool_calls,
                    needs_tool_calls=not (result.is_final or result.approvals),
                    result=result if result.is_final else None,
                )
            await self._tracker.until_decided(
                [each for each in result.approvals if each.id not in self._tracker.decided]
            )
            self._tracker.decided -= {each.id for each in result.approvals}
        return at.result

    async def _take(
        self, node: Node, at: Position, start: Callable[[SessionTurn], Awaitable[TurnResult]]
    ) -> TurnResult:
        task = at.turn.task
        share = self._shares.of_sessions[task] = self._shares.share_for(node)
        made = allowed = at.tool_calls + share
        self._checkpoint.tool_calls += share
        self._tracker.sessions.add(task)
        try:
            result = await start(SessionTurn(at.turn, allowed))
            made = result.tool_calls
        except ApplicationError as error:
            made = error.details[0] if error.details else at.tool_calls
            raise
        finally:
            self._checkpoint.tool_calls -= allowed - made
            del self._shares.of_sessions[task]
            self._tracker.note_session_waits(task, [])
            self._tracker.sessions.discard(task)
        return result


async def keep_unfinished_edits(plan: WorkflowPlan, checkpoint: Checkpoint, tracker: ProgressTracker) -> None:
    """For a run that has failed, and so delivers nothing: adds what its sessions had done to the run's patch."""
    nodes = {node.id: node for node in plan.nodes if node.is_session and node.edits}
    unfinished = [at.turn.task for at in checkpoint.positions.values() if at.turn.task.agent in nodes and not at.result]
    unfinished = [task for task in unfinished if task.candidate <= 1]  # attempts are alternatives, never mixed
    for task in [*unfinished, *(each for each in checkpoint.stopped_sessions if each.agent in nodes)]:
        request = Merge(task, "", tracker.progress.changes)
        queue = nodes[task.agent].sandbox_queue
        with suppress(ApplicationError, ActivityError):
            merged: Merged = await run_activity(payloads.KEEP_EDITS, request, Merged, task, queue, _KEEP_EDITS_TIMEOUT)
            if not merged.has_conflict:
                tracker.progress.changes = merged.changes
