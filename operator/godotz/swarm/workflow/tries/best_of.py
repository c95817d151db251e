"""A task with several `attempts`: each is made and reviewed apart, and the best becomes the task's result.

The review loop then judges that result as it does any other. It finds the verdicts that still hold in the store.
"""

import asyncio
from dataclasses import replace

from temporalio.exceptions import ApplicationError

from godotz.swarm import payloads
from godotz.swarm.payloads import Adoption, Choice, EarlierChoice, Failure, Node, Task, Turn, TurnResult, WorkflowPlan
from godotz.swarm.workflow.checkpoint import Checkpointer
from godotz.swarm.workflow.concurrency import gather_or_cancel, run_activity
from godotz.swarm.workflow.merge_queue import MergeQueue
from godotz.swarm.workflow.outcomes import is_tolerable
from godotz.swarm.workflow.progress import ProgressTracker
from godotz.swarm.workflow.state import BestOf, Candidate
from godotz.swarm.workflow.tries import ranking
from godotz.swarm.workflow.tries.conflicts import Conflicts
from godotz.swarm.workflow.tries.escalation import Escalations, may_escalate
from godotz.swarm.workflow.tries.try_loop import TryLoop


class Attempts:
    def __init__(
        self,
        plan: WorkflowPlan,
        checkpointer: Checkpointer,
        tracker: ProgressTracker,
        merges: MergeQueue,
        conflicts: Conflicts,
        escalations: Escalations,
        try_loop: TryLoop,
    ) -> None:
        self._checkpointer = checkpointer
        self._checkpoint = checkpointer.checkpoint
        self._tracker = tracker
        self._merges = merges
        self._conflicts = conflicts
        self._escalations = escalations
        self._try_loop = try_loop
        self._nodes = {node.id: node for node in plan.nodes}
        self._groups = {subject: group for group in plan.panels for subject in group.subjects}
        self.room = {node.id: asyncio.Semaphore(node.max_concurrency) for node in plan.nodes}
        """maxConcurrency counts the attempts of all of an agent's items together."""
        for node in plan.nodes:
            if node.flow and node.flow.attempts > 1:
                tracker.states[node.id].attempts = node.flow.attempts
                tracker.states[node.id].chosen_attempt = self._checkpoint.chosen.get(node.id)

    async def run(self, node: Node, task: Task, builds_on_items: bool) -> TurnResult | Failure | Task:
        """Returns a task if a single try of that must follow: after a conflict, or to escalate."""
        assert node.flow
        try:
            if task.path not in self._checkpoint.best_of:
                seen = await self._merges.visible_to(node, task, builds_on_items)
                self._checkpoint.best_of[task.path] = BestOf(seen, [Candidate() for _ in range(node.flow.attempts)])
            state = self._checkpoint.best_of[task.path]
            outcome = None if state.is_over else await self._decide(node, task, state)
        except ApplicationError as error:
            if not is_tolerable(error.type):
                raise
            return Failure(task, error.type or "", error.message.replace("The run failed", f"Agent '{task}' failed", 1))
        return outcome or (self._escalations.escalate(task) if state.is_escalated else task)

    def session_of(self, failed: Task) -> Task:
        """Whose unfinished edits stand for those of a task that has failed."""
        state = self._checkpoint.best_of.get(failed.path)
        first = state.candidates[0].failure if state and not state.is_over else None
        return first.task if first else failed

    async def _decide(self, node: Node, task: Task, state: BestOf) -> TurnResult | Failure | None:
        if state.earlier is None:
            async with self._checkpointer.step():
                state.earlier = await run_activity(payloads.RECALL_CHOICE, task, EarlierChoice, task)
        assert state.earlier
        if state.earlier.choice:
            return await self._adopt(node, task, state, state.earlier.choice, [])
        if not state.earlier.is_finished:
            numbers = range(1, len(state.candidates) + 1)
            await gather_or_cancel(self._attempt(node, replace(task, candidate=number), state) for number in numbers)
            failures = [each.failure for each in state.candidates if each.failure]
            if len(failures) < len(numbers):
                return await self._adopt(node, task, state, *await self._choose(node, task, state))
            if not any(each.reason == "InvalidOutput" and may_escalate(node, each.task) for each in failures):
                message = f"{failures[0].message.rstrip('. ')}. All of its {len(numbers)} attempts have failed."
                return Failure(task, failures[0].reason, message)
        state.is_over = state.is_escalated = True
        return None

    async def _attempt(self, node: Node, task: Task, state: BestOf) -> None:
        candidate = state.candidates[task.candidate - 1]
        if candidate.is_done:
            return
        outcome = await self._see_through(node, task, state.seen, candidate.patches)
        candidate.is_done = True
        candidate.is_escalated = self._checkpoint.tries.pop(task.path).is_escalated
        if isinstance(outcome, Failure):
            candidate.failure = outcome
        else:
            candidate.outputs_hash = outcome.outputs_hash

    async def _choose(self, node: Node, task: Task, state: BestOf) -> tuple[Choice, list[Task]]:
        """With the chosen attempt's reviews that need not be made again."""
        group = self._groups[node.id]
        distinct = sorted(set(ranking.originals(state.candidates).values()))
        attempts = {replace(task, candidate=number): state.candidates[number - 1] for number in distinct}

        async def verify(attempt: Task) -> None:
            for verifier in group.verifiers:
                await self._review(verifier, attempt, state)

        def is_out(candidate: Candidate) -> bool:
            return any(self._verdict_holds(id_, task) for id_ in ranking.failed_verifiers(candidate, group))

        await gather_or_cancel(map(verify, attempts if len(attempts) > 1 else ()))
        passed = [attempt for attempt, each in attempts.items() if not ranking.failed_verifiers(each, group)]
        # A test suite may fail them all for want of the other items' work.
        left = passed or [attempt for attempt, each in attempts.items() if not is_out(each)]
        if len(left) > 1:
            await gather_or_cancel(self._review(critic, attempt, state) for attempt in left for critic in group.critics)

        choice = ranking.choose(state.candidates, group)
        best = replace(task, candidate=choice.candidate)
        holding = [
            id_
            for id_, score in attempts[best].scores.items()
            if score is not None and self._verdict_holds(id_, task) and (passed or id_ in group.verifiers)
        ]
        return choice, [_review_of(best, id_) for id_ in holding]

    def _verdict_holds(self, reviewer: str, task: Task) -> bool:
        """Whether the reviewer sees of an attempt all that it would see of the task's result."""
        node = self._nodes[reviewer]
        assert node.flow
        sees_other_items = node.reviews_whole or (node.flow.is_sandboxed and self._nodes[task.agent].edits)
        return len(self._groups[task.agent].subjects) == 1 and (task.item is None or not sees_other_items)

    async def _review(self, reviewer: str, attempt: Task, state: BestOf) -> None:
        node = self._nodes[reviewer]
        candidate = state.candidates[attempt.candidate - 1]
        if reviewer in candidate.scores or not (node.flow and node.flow.chooses):
            return
        if self._tracker.states[reviewer].phase != "Running":
            self._tracker.mark(reviewer, "Running")
        review = self._escalations.at_start(node, _review_of(attempt, reviewer))
        outcome = await self._see_through(node, review, [*state.seen, *candidate.patches], [])
        del self._checkpoint.tries[review.path]
        candidate.scores[reviewer] = None if isinstance(outcome, Failure) else outcome.score

    async def _see_through(self, node: Node, task: Task, seen: list[str], own: list[str]) -> TurnResult | Failure:
        """Adds the patches that it makes to `own`."""

        async def try_once(current: Task) -> TurnResult:
            first = Turn(current, 0, node.timeout_seconds, patches=[*seen, *own])
            result, patch = await self._conflicts.run_unmerged(node, first)
            own.extend(filter(None, [patch]))
            return result

        async with self.room[node.id]:
            outcome = await self._try_loop.run(node, task, try_once)
        if isinstance(outcome, Failure):
            async with self._checkpointer.step():
                await run_activity(payloads.RECORD_FAILURE, outcome, type(None), task)
        return outcome

    async def _adopt(
        self, node: Node, task: Task, state: BestOf, choice: Choice, reviews: list[Task]
    ) -> TurnResult | None:
        """None if its edits conflict."""
        async with self._checkpointer.step():
            is_merged = await self._merges.merge_patches(node, task, choice.patches, state.seen)
            adoption = Adoption(task, choice, reviews if is_merged else [], has_conflict=not is_merged)
            result: TurnResult = await run_activity(payloads.ADOPT_ATTEMPT, adoption, TurnResult, task)
            if task.item is None:
                self._tracker.states[node.id].chosen_attempt = self._checkpoint.chosen[node.id] = choice.candidate
            if is_merged:
                return result
            self._conflicts.note(task)
            state.is_over = True
            state.is_escalated = choice.standings[choice.candidate - 1].is_escalated
            return None


def _review_of(attempt: Task, reviewer: str) -> Task:
    return replace(attempt, agent=reviewer, subject=attempt.agent, is_escalated=False)
