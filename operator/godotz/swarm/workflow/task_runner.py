"""Sees one task through to a result or to a failure that the run outlives, and records that."""

from dataclasses import replace
from functools import partial

from godotz.swarm import payloads
from godotz.swarm.payloads import Failure, Node, Task, TurnResult, WorkflowPlan
from godotz.swarm.workflow.agent_loop import AgentLoop
from godotz.swarm.workflow.checkpoint import FAILED, Checkpointer, batch_of
from godotz.swarm.workflow.concurrency import run_activity
from godotz.swarm.workflow.merge_queue import MergeQueue
from godotz.swarm.workflow.outcomes import continues_on_error, error_of
from godotz.swarm.workflow.progress import ProgressTracker
from godotz.swarm.workflow.sign_offs import SignOffs
from godotz.swarm.workflow.tries.best_of import Attempts
from godotz.swarm.workflow.tries.conflicts import Conflicts
from godotz.swarm.workflow.tries.escalation import Escalations
from godotz.swarm.workflow.tries.try_loop import TryLoop


class TaskRunner:
    def __init__(self, plan: WorkflowPlan, checkpointer: Checkpointer, tracker: ProgressTracker) -> None:
        self._fail_fast = plan.fail_fast
        self._checkpointer = checkpointer
        self._checkpoint = checkpointer.checkpoint
        self._merges = MergeQueue(plan, self._checkpoint, tracker)
        self._conflicts = Conflicts(AgentLoop(plan, checkpointer, tracker), self._merges, checkpointer)
        self._escalations = Escalations(plan, self._checkpoint, tracker)
        self._try_loop = TryLoop(checkpointer, tracker, self._conflicts, self._escalations)
        self._attempts = Attempts(
            plan, checkpointer, tracker, self._merges, self._conflicts, self._escalations, self._try_loop
        )
        self._sign_offs = SignOffs(checkpointer, tracker)

    async def run(self, node: Node, task: Task, feedback: list[Task], builds_on_items: bool) -> TurnResult:
        """The result is in the checkpoint when this returns. Its score may be `FAILED`."""
        try_once = partial(self._conflicts.run, node, feedback=feedback, builds_on_items=builds_on_items)
        if node.flow is None:
            return self._record(task, await try_once(task))
        if node.flow.sign_off_seconds:
            try_once = partial(self._sign_offs.run, seconds=node.flow.sign_off_seconds)
        task = self._escalations.at_start(node, task)
        is_revision = task.round > task.since or bool(feedback)
        if node.flow.attempts == 1 or is_revision:
            outcome = await self._try_loop.run(node, task, try_once)
        elif isinstance(decided := await self._attempts.run(node, task, builds_on_items), Task):
            async with self._attempts.room[node.id]:
                outcome = await self._try_loop.run(node, decided, try_once)
        else:
            outcome = decided
        return await self.fail(node, outcome) if isinstance(outcome, Failure) else self._record(task, outcome)

    async def fail(self, node: Node, failure: Failure) -> TurnResult:
        """Takes back what the task has made in earlier rounds. Raises the failure if it ends the run at once."""
        task = failure.task
        is_fatal = self._fail_fast and not continues_on_error(node)
        if continues_on_error(node):
            await self.withdraw_edits(node, [task])
        async with self._checkpointer.step():
            if node.is_session and not continues_on_error(node):
                self._checkpoint.stopped_sessions.append(self._attempts.session_of(task))
            await run_activity(payloads.RECORD_FAILURE, failure, type(None), task)
            if is_fatal:
                raise error_of(failure)
            if node.flow and node.flow.sign_off_seconds and failure.reason != "Denied" and self._checkpoint.changes:
                self._checkpoint.denied = str(task)  # nobody could be asked about these edits
            self._checkpoint.failures.setdefault(batch_of(task), failure)
            return self._record(replace(task, iteration=0, retry=0), TurnResult(True, 0, score=FAILED))

    async def withdraw_edits(self, node: Node, tasks: list[Task]) -> None:
        folders = {task.folder for task in tasks}
        if any(patch.task.folder in folders for patch in self._checkpoint.patches):
            async with self._checkpointer.step(), self._merges.turn:
                await self._merges.discard(node, lambda task: task.folder in folders, "which has failed")

    async def discard_plan(self, nodes: list[Node], since: int) -> None:
        """The edits for plans before that round, which would otherwise be delivered unreviewed."""
        agents = [node.id for node in nodes]
        async with self._checkpointer.step(), self._merges.turn:
            await self._merges.discard(
                nodes[0], lambda task: task.agent in agents and task.since < since, "whose plan was given up"
            )

    def _record(self, task: Task, result: TurnResult) -> TurnResult:
        self._checkpoint.tries.pop(task.path, None)
        self._checkpoint.best_of.pop(task.path, None)
        self._checkpointer.record(task, result)
        return result
