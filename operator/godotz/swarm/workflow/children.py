"""A task that is a child workflow. The child outlasts its parent's history, so no step is open while it runs."""

import asyncio
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import ApplicationError, ChildWorkflowError

from godotz.swarm import payloads
from godotz.swarm.payloads import ChildEnding, Node, Task, Turn, TurnResult
from godotz.swarm.workflow.checkpoint import Checkpointer
from godotz.swarm.workflow.concurrency import run_activity
from godotz.swarm.workflow.state import RunningChild, Start
from godotz.swarm.workflow.tool_call_shares import ToolCallShares

# A child may wait for a person for weeks, and each beat is a write on Temporal.
_AWAIT_HEARTBEAT = timedelta(seconds=60)

_Handle = workflow.ChildWorkflowHandle[object, int]


def ending_of(child: ChildEnding, outcome: int | BaseException | None) -> ChildEnding:
    """A child ends as its workflow does: `outcome` is what that returned, or the cause of its failure."""
    if isinstance(outcome, int):
        return replace(child, tool_calls=outcome)
    cause = outcome if isinstance(outcome, ApplicationError) else ApplicationError("It was stopped.")
    tool_calls = cause.details[0] if cause.details else None
    return replace(child, reason=cause.type or "ChildStopped", message=cause.message, tool_calls=tool_calls)


class Children:
    def __init__(self, checkpointer: Checkpointer, shares: ToolCallShares) -> None:
        self._checkpointer = checkpointer
        self._shares = shares
        self._checkpoint = checkpointer.checkpoint

    async def run(self, node: Node, turn: Turn) -> TurnResult:
        task = turn.task
        checkpoint = self._checkpoint
        if child := checkpoint.children.get(task.path):
            # A handle does not survive continue-as-new, so an activity waits for the same result.
            asked = ChildEnding(task, child.run_id)
            ending = await run_activity(
                payloads.AWAIT_CHILD, asked, ChildEnding, task, payloads.CONTROL_QUEUE, heartbeat=_AWAIT_HEARTBEAT
            )
        else:
            async with self._checkpointer.step():
                prepared: TurnResult = await run_activity(payloads.BRIEF_CHILD, turn, TurnResult, task)
                if prepared.is_final:
                    return prepared
                child, handle = await self._start(node, task)
            ending = await self._wait_for(ChildEnding(task, child.run_id), handle)
        checkpoint.waiting_children = [each for each in checkpoint.waiting_children if each != child.run_id]
        async with self._checkpointer.step():
            try:
                collected: TurnResult = await run_activity(payloads.COLLECT_CHILD, ending, TurnResult, task)
            finally:
                if ending.tool_calls is not None:
                    checkpoint.tool_calls -= child.tool_calls - ending.tool_calls
                del checkpoint.children[task.path]
            return collected

    async def _start(self, node: Node, task: Task) -> tuple[RunningChild, _Handle]:
        run_id: str = await run_activity(payloads.CREATE_CHILD, task, str, task, payloads.CONTROL_QUEUE)
        child = self._checkpoint.children[task.path] = RunningChild(run_id, self._shares.share_for(node))
        self._checkpoint.tool_calls += child.tool_calls
        return child, await workflow.start_child_workflow(
            payloads.WORKFLOW,
            Start(node.version, tool_calls=child.tool_calls),
            id=run_id,
            task_timeout=payloads.TASK_TIMEOUT,
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
        )

    async def _wait_for(self, child: ChildEnding, handle: _Handle) -> ChildEnding:
        handle.add_done_callback(lambda done: done.cancelled() or done.exception())  # it may never be looked at
        try:
            await workflow.wait([handle])  # awaiting it would turn our own cancellation into its failure
            return ending_of(child, handle.result())
        except ChildWorkflowError as error:
            return ending_of(child, error.cause)
        except asyncio.CancelledError:
            if not self._checkpointer.is_closing:  # otherwise the operator does, if the parent has ended
                handle.cancel()
            raise
