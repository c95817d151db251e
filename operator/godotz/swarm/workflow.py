"""The one workflow, which interprets every Swarm's graph. Recorded histories must replay on it."""

import asyncio
import itertools
from collections.abc import Awaitable, Iterable, Iterator
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

with workflow.unsafe.imports_passed_through():
    from godotz.swarm import protocol
    from godotz.swarm.protocol import (
        AgentState,
        Node,
        Outline,
        Progress,
        Start,
        Task,
        ToolResult,
        ToolUse,
        Turn,
        TurnResult,
    )

# A killed worker is noticed only when its heartbeat stops.
_HEARTBEAT = timedelta(seconds=5)
# For a lost worker or store. An activity retries the gateway by itself, within the agent's time.
_RETRY = RetryPolicy(initial_interval=timedelta(milliseconds=200), maximum_interval=timedelta(seconds=5))
_GRACE_SECONDS = 60
_SANDBOXED = (protocol.RUN_COMMAND, protocol.USE_TOOL)


@workflow.defn(name=protocol.WORKFLOW)
class SwarmWorkflow:
    def __init__(self) -> None:
        self._outline = Outline([], 0)
        self._tool_calls = 0
        self._progress = Progress()
        self._states: dict[str, AgentState] = {}
        self._item_counts: dict[str, int] = {}

    @workflow.run
    async def run(self, start: Start) -> None:
        try:
            self._outline = outline = await self._activity(protocol.READ_OUTLINE, start, Outline)
            self._progress.agents = [AgentState(node.id) for node in outline.nodes]
            self._states = {state.id: state for state in self._progress.agents}
            await _all([self._run_agent(node) for node in outline.nodes], outline.seconds)
        except ApplicationError as error:
            self._progress.reason, self._progress.message = error.type or "Failed", error.message
            self._publish()
            raise

    async def _run_agent(self, node: Node) -> None:
        state = self._states[node.id]
        await workflow.wait_condition(lambda: all(self._states[dep].phase == "Succeeded" for dep in node.deps))
        try:
            tasks = self._tasks(node)
            state.phase, state.total = "Running", len(tasks)
            self._publish()
            queue = iter(tasks)
            await _all(self._drain(node, queue) for _ in range(min(node.max_concurrency, len(tasks))))
        except ApplicationError:
            state.phase = "Failed"
            raise
        state.phase = "Succeeded"
        self._publish()

    def _tasks(self, node: Node) -> list[Task]:
        sources = [source for source in node.item_sources if source in self._item_counts]
        if len(sources) > 1:
            message = (
                f"Agent '{node.id}' got work items from both '{sources[0]}' and '{sources[1]}'. Name one in inputs."
            )
            raise ApplicationError(message, type="AmbiguousItems")
        if sources:
            items = range(node.slice_start, self._item_counts[sources[0]], node.slice_step)
            return [Task(node.id, sources[0], item) for item in items]
        if node.slice_step > 1:
            message = (
                f"Agent '{node.id}' has a slice, but the output of '{node.item_sources[0]}' is not a JSON array. "
                "Give that agent a .json output with schema: {type: array}."
            )
            raise ApplicationError(message, type="NoWorkItems")
        return [Task(node.id)]

    async def _drain(self, node: Node, queue: Iterator[Task]) -> None:
        state = self._states[node.id]
        for task in queue:
            await self._run_task(node, task)
            state.done += 1
            if state.done < state.total:
                self._publish()

    async def _run_task(self, node: Node, task: Task) -> None:
        """Only time spent at work counts, so that a queue, a pause or an outage times no agent out."""
        activity = protocol.RUN_COMMAND if node.is_command else protocol.CALL_MODEL
        seconds_left, workspace = node.timeout_seconds, None
        for number in itertools.count():
            result: TurnResult = await self._activity(activity, Turn(task, number, seconds_left), TurnResult, task)
            if result.is_final:
                break
            seconds_left -= result.seconds
            for index in range(result.tool_calls):
                self._count_tool_call(task)
                use = ToolUse(Turn(task, number, seconds_left), index, workspace)
                used: ToolResult = await self._activity(protocol.USE_TOOL, use, ToolResult, task)
                seconds_left, workspace = seconds_left - used.seconds, used.workspace
        if result.items is not None:
            self._item_counts[task.agent] = result.items

    def _count_tool_call(self, task: Task) -> None:
        self._tool_calls += 1
        if self._tool_calls > self._outline.tool_calls:
            message = f"Agent '{task}' failed: the run has no tool calls left. Raise budget.toolCalls."
            raise ApplicationError(message, type="BudgetExceeded")

    async def _activity(self, name: str, argument: object, result: type, task: Task | None = None) -> Any:
        try:
            return await workflow.execute_activity(
                name,
                argument,
                result_type=result,
                task_queue=protocol.SANDBOX_QUEUE if name in _SANDBOXED else None,
                start_to_close_timeout=timedelta(seconds=self._outline.seconds + _GRACE_SECONDS),
                heartbeat_timeout=_HEARTBEAT,
                retry_policy=_RETRY,
                summary=str(task) if task else None,
            )
        except ActivityError as error:
            if isinstance(error.cause, ApplicationError):
                raise error.cause from None
            raise

    def _publish(self) -> None:
        """In the memo, which the operator can read with no worker alive and after the run has ended."""
        workflow.upsert_memo({protocol.PROGRESS_MEMO: self._progress})


async def _all(branches: Iterable[Awaitable[None]], seconds: float | None = None) -> None:
    """Runs the branches together. The first failure stops the others."""
    tasks = [asyncio.ensure_future(branch) for branch in branches]
    if not tasks:
        return
    try:
        done, pending = await workflow.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_EXCEPTION)
        for task in done:
            task.result()
        if pending:
            raise ApplicationError(f"The run took more than {seconds:g} s. Raise budget.seconds.", type="TimedOut")
    except (Exception, asyncio.CancelledError):  # not `finally`, which would also run when a worker drops the run
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
