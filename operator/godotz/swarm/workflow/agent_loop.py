"""One task from its first turn to its last: model calls and tool calls, a command, a session or a child swarm."""

import asyncio
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import exceptions
from temporalio.exceptions import ActivityError

from godotz.swarm import payloads
from godotz.swarm.payloads import Node, Task, ToolResult, ToolUse, Turn, TurnResult, WorkflowPlan
from godotz.swarm.workflow.checkpoint import Checkpointer
from godotz.swarm.workflow.children import Children
from godotz.swarm.workflow.concurrency import run_activity
from godotz.swarm.workflow.progress import ProgressTracker
from godotz.swarm.workflow.sessions import Sessions
from godotz.swarm.workflow.state import Position
from godotz.swarm.workflow.tool_call_shares import ToolCallShares, no_tool_calls_left

# A living worker takes from its own queue at once, however busy it is.
_HOST_TIMEOUT = timedelta(seconds=8)
# A session is resumed where it was, so little is lost if its worker only seemed dead.
_SESSION_HEARTBEAT = timedelta(seconds=10)


class AgentLoop:
    def __init__(self, plan: WorkflowPlan, checkpointer: Checkpointer, tracker: ProgressTracker) -> None:
        self._plan = plan
        self._checkpointer = checkpointer
        self._tracker = tracker
        self._checkpoint = checkpointer.checkpoint
        shares = ToolCallShares(plan, self._checkpoint, tracker)
        self._children = Children(checkpointer, shares)
        self._sessions = Sessions(self._checkpoint, tracker, shares)
        self._host: str | None = None
        self._finding_host = asyncio.Lock()

    async def run(self, node: Node, first: Turn, is_within_step: bool = False) -> TurnResult:
        """Only time spent at work counts, so that a queue, a pause or an outage times no agent out."""
        task = first.task
        positions = self._checkpoint.positions
        if node.is_child:
            return await self._children.run(node, first)
        step = nullcontext if is_within_step else self._checkpointer.step
        if node.is_session:
            start = partial(self._in_sandbox, payloads.RUN_SESSION, result=TurnResult, node=node, task=task)
            return await self._sessions.run(node, first, step, start, may_wait=not is_within_step)
        at = positions.get(task.path) or Position(first)
        while at.result is None:
            async with step():
                result = await self._take(node, at.turn)
            if result.is_final:
                at = positions[task.path] = replace(
                    at, result=replace(result, workspace=result.workspace or at.workspace)
                )
                continue
            await self._tracker.until_decided(result.approvals)
            turn = replace(at.turn, seconds_left=at.turn.seconds_left - result.seconds)
            workspace = at.workspace
            async with step():
                for index in range(result.tool_calls):
                    used = await self._use_tool(node, ToolUse(turn, index, workspace), index not in result.uncaged)
                    turn = replace(turn, seconds_left=turn.seconds_left - used.seconds)
                    workspace = used.workspace
                at = positions[task.path] = Position(replace(turn, number=turn.number + 1), workspace)
        return at.result

    async def _take(self, node: Node, turn: Turn) -> TurnResult:
        result: TurnResult = await (
            self._in_sandbox(payloads.RUN_COMMAND, turn, TurnResult, node, turn.task)
            if node.is_command
            else run_activity(payloads.CALL_MODEL, turn, TurnResult, turn.task, node.model_queue)
        )
        return result

    async def _use_tool(self, node: Node, use: ToolUse, is_sandboxed: bool) -> ToolResult:
        self._checkpoint.tool_calls += 1
        if self._checkpoint.tool_calls > self._plan.tool_calls:
            raise no_tool_calls_left(use.turn.task)
        used: ToolResult = await (
            self._in_sandbox(payloads.USE_TOOL, use, ToolResult, node, use.turn.task)
            if is_sandboxed
            else run_activity(payloads.USE_TOOL, use, ToolResult, use.turn.task, node.model_queue)
        )
        return used

    async def _in_sandbox(self, name: str, argument: object, result: type, node: Node, task: Task) -> Any:
        """Agents that share the workspace all go to one worker, for as long as that answers."""
        heartbeat = _SESSION_HEARTBEAT if node.is_session else _heartbeat_timeout(node)
        if not node.is_shared:
            return await run_activity(name, argument, result, task, node.sandbox_queue, heartbeat=heartbeat)
        while True:
            async with self._finding_host:
                host = self._host or await run_activity(payloads.FIND_HOST, task, str, task, node.sandbox_queue)
                self._host = host
            try:
                return await run_activity(name, argument, result, task, host, _HOST_TIMEOUT, heartbeat)
            except ActivityError as error:
                if not isinstance(error.cause, exceptions.TimeoutError):
                    raise
                self._host = None if self._host == host else self._host


def _heartbeat_timeout(node: Node) -> timedelta:
    """A program starts again from nothing when its worker seems dead, so a short silence must not count as that."""
    return timedelta(seconds=min(max(node.timeout_seconds / 10, 30), 60))
