"""Workflow code that carries tasks out: turns, tool calls, progress, and the merging of edits to the workspace."""

import asyncio
import itertools
from collections.abc import Awaitable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from godotz.swarm import protocol
from godotz.swarm.protocol import (
    AgentState,
    Merge,
    Merged,
    Node,
    Outline,
    Progress,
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
# Activities keep their own time, and the run has a deadline.
_LONGEST_ACTIVITY = timedelta(days=31)
_SANDBOXED = (protocol.RUN_COMMAND, protocol.USE_TOOL, protocol.MERGE, protocol.COMBINE)


@dataclass(frozen=True)
class _Patch:
    digest: str
    task: Task
    built_on: list[str]


class Crew:
    def __init__(self, outline: Outline) -> None:
        self.nodes = {node.id: node for node in outline.nodes}
        self._outline = outline
        self._progress = Progress([AgentState(node.id) for node in outline.nodes])
        self._states = {state.id: state for state in self._progress.agents}
        self._item_counts: dict[str, int] = {}
        self._tool_calls = 0
        self._patches: list[_Patch] = []
        self._merging = asyncio.Lock()

    async def wait_for(self, agents: list[str]) -> None:
        await workflow.wait_condition(
            lambda: all(self._states[id_].phase in ("Succeeded", "Skipped") for id_ in agents)
        )

    def tasks_of(self, node: Node, round_: int = 0, since: int = 0) -> list[Task]:
        sources = [source for source in node.item_sources if source in self._item_counts]
        if len(sources) > 1:
            self.mark(node.id, "Failed")
            message = f"Agent '{node.id}' got work items from both '{sources[0]}' and '{sources[1]}'."
            raise ApplicationError(f"{message} Name one in inputs.", type="AmbiguousItems")
        if sources:
            items = range(node.slice_start, self._item_counts[sources[0]], node.slice_step)
            return [Task(node.id, sources[0], item, round_, since) for item in items]
        if node.slice_step > 1:
            self.mark(node.id, "Failed")
            message = f"Agent '{node.id}' has a slice, but the output of '{node.item_sources[0]}' is not a JSON array."
            raise ApplicationError(f"{message} Give that agent schema: {{type: array}}.", type="NoWorkItems")
        return [Task(node.id, round=round_, since=since)]

    async def perform(
        self,
        node: Node,
        tasks: list[Task],
        feedback: dict[int | None, list[Task]] | None = None,
        *,
        is_last: bool = True,
    ) -> dict[Task, float]:
        """Returns each task's score, if they are reviews. Without `is_last` the agent stays Running."""
        state, scores, reviews = self._states[node.id], {}, feedback or {}
        if not tasks and not is_last:
            return {}

        async def drain(queue: Iterator[Task]) -> None:
            for task in queue:
                about_it = [review for item in dict.fromkeys([None, task.item]) for review in reviews.get(item, ())]
                scores[task] = await self._carry_out(node, task, about_it)
                state.done += 1
                self._publish()

        state.done, state.total = 0, len(tasks)
        self.mark(node.id, "Running")
        try:
            await together(map(drain, [iter(tasks)] * min(node.max_concurrency, len(tasks))))
        except ApplicationError:
            state.phase = "Failed"
            raise
        if is_last:
            self.mark(node.id, "Succeeded")
        return scores

    async def discard_edits(self, agents: list[str]) -> None:
        """Of a plan that has been given up, or they would be delivered unreviewed."""
        async with self._merging:
            kept = [patch for patch in self._patches if patch.task.agent not in agents]
            if len(kept) == len(self._patches):
                return
            merged: Merged = await run_activity(protocol.COMBINE, [patch.digest for patch in kept], Merged)
            if merged.has_conflict:
                raise ApplicationError(
                    f"Other edits were built on those of {agents[0]}, whose plan was given up.", type="Conflict"
                )
            self._patches, self._progress.changes = kept, merged.changes

    def conclude(self, reviewers: list[str]) -> None:
        for id_ in reviewers:
            self.mark(id_, "Skipped" if self._states[id_].phase == "Pending" else "Succeeded")

    def mark(self, agent: str, phase: str) -> None:
        self._states[agent].phase = phase
        self._publish()

    def report_failure(self, error: ApplicationError) -> None:
        self._progress.reason, self._progress.message = error.type or "Failed", error.message
        self._publish()

    async def _carry_out(self, node: Node, task: Task, feedback: list[Task]) -> float:
        patches = self._visible_to(node, task)
        result, workspace = await self._converse(node, Turn(task, 0, node.timeout_seconds, feedback, patches))
        if workspace and node.edits:
            # One at a time, like a merge queue. Work that conflicts is done again on top of all that is merged.
            async with self._merging:
                if not await self._merge(task, workspace, patches):
                    task, patches = replace(task, attempt=1), [patch.digest for patch in self._patches]
                    result, workspace = await self._converse(
                        node, Turn(task, 0, node.timeout_seconds, feedback, patches)
                    )
                    if workspace and not await self._merge(task, workspace, patches):
                        raise ApplicationError(f"The edits of agent '{task}' cannot be merged.", type="Conflict")
        if result.items is None:
            self._item_counts.pop(node.id, None)
        else:
            self._item_counts[node.id] = result.items
        return result.score

    def _visible_to(self, node: Node, task: Task) -> list[str]:
        """The edits of the agents before it and its own, with whatever those were made on top of."""

        def concerns(made_by: Task) -> bool:
            # A revision may have to mend how its item fits with the others, so it sees them all.
            return made_by.agent in node.ancestors or (made_by.agent == node.id and task.round > 0)

        needed = {
            digest for patch in self._patches if concerns(patch.task) for digest in (*patch.built_on, patch.digest)
        }
        return [patch.digest for patch in self._patches if patch.digest in needed]

    async def _merge(self, task: Task, workspace: str, built_on: list[str]) -> bool:
        merged: Merged = await run_activity(
            protocol.MERGE, Merge(task, workspace, self._progress.changes), Merged, task
        )
        if merged.patch and not merged.has_conflict:
            self._patches.append(_Patch(merged.patch, task, built_on))
            self._progress.changes = merged.changes
        return not merged.has_conflict

    async def _converse(self, node: Node, turn: Turn) -> tuple[TurnResult, str | None]:
        """Only time spent at work counts, so that a queue, a pause or an outage times no agent out."""
        activity, workspace = protocol.RUN_COMMAND if node.is_command else protocol.CALL_MODEL, None
        for number in itertools.count():
            result: TurnResult = await run_activity(
                activity, turn := replace(turn, number=number), TurnResult, turn.task
            )
            if result.is_final:
                break
            turn = replace(turn, seconds_left=turn.seconds_left - result.seconds)
            for index in range(result.tool_calls):
                self._tool_calls += 1
                if self._tool_calls > self._outline.tool_calls:
                    message = f"Agent '{turn.task}' failed: the run has no tool calls left. Raise budget.toolCalls."
                    raise ApplicationError(message, type="BudgetExceeded")
                used: ToolResult = await run_activity(
                    protocol.USE_TOOL, ToolUse(turn, index, workspace), ToolResult, turn.task
                )
                turn, workspace = replace(turn, seconds_left=turn.seconds_left - used.seconds), used.workspace
        return result, result.workspace or workspace

    def _publish(self) -> None:
        """In the memo, which the operator can read with no worker alive and after the run has ended."""
        workflow.upsert_memo({protocol.PROGRESS_MEMO: self._progress})


async def run_activity(name: str, argument: object, result: type, task: Task | None = None) -> Any:
    try:
        return await workflow.execute_activity(
            name,
            argument,
            result_type=result,
            task_queue=protocol.SANDBOX_QUEUE if name in _SANDBOXED else None,
            start_to_close_timeout=_LONGEST_ACTIVITY,
            heartbeat_timeout=_HEARTBEAT,
            retry_policy=_RETRY,
            summary=str(task) if task else None,
        )
    except ActivityError as error:
        if isinstance(error.cause, ApplicationError):
            raise error.cause from None
        raise


async def together(branches: Iterable[Awaitable[object]], seconds: float | None = None) -> None:
    """Runs the branches at once. The first failure stops the others."""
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
