"""Decides which of an agent's tasks run, and sees them through."""

from collections import defaultdict

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from godotz.swarm import payloads
from godotz.swarm.payloads import Failure, Node, Selection, Task, TurnResult, WorkflowPlan, from_ranges
from godotz.swarm.workflow.backlog import Backlog
from godotz.swarm.workflow.checkpoint import FAILED, Checkpointer, batch_of
from godotz.swarm.workflow.concurrency import gather_or_cancel, run_activity
from godotz.swarm.workflow.expressions import Expressions
from godotz.swarm.workflow.outcomes import Outcomes, continues_on_error, is_tolerable
from godotz.swarm.workflow.progress import ProgressTracker
from godotz.swarm.workflow.task_runner import TaskRunner
from godotz.swarm.workflow.work_items import WorkItems, name_of

Feedback = dict[int | None, list[Task]]
"""Reviews by the work item that they concern. None stands for the work as a whole."""


class Scheduler:
    def __init__(self, plan: WorkflowPlan, checkpointer: Checkpointer, tracker: ProgressTracker) -> None:
        self.nodes = {node.id: node for node in plan.nodes}
        self.outcomes = Outcomes(plan, tracker)
        self.runner = TaskRunner(plan, checkpointer, tracker)
        self._checkpointer = checkpointer
        self._tracker = tracker
        self._expressions = Expressions(checkpointer, tracker)
        self._items = WorkItems(self.nodes, tracker)
        self._subjects = {member: group.subjects for group in plan.panels for member in group.members}
        self._idle: set[str] = set()
        """Those of the skipped agents that lack work only because the plan gave none to them or their deps."""
        self._backlogs: dict[str, Backlog] = {}
        self._done: set[str] = set()
        self._lost: dict[str, Failure] = {}
        """The tasks that no other may build on, each with the failure that is to blame."""
        self._selected: dict[str, list[Task]] = {}
        self._failures: dict[str, dict[int | None, Failure]] = defaultdict(dict)
        """Of each agent, by item."""

    async def work(self, node: Node, since: int = 0) -> None:
        """All that an agent has to do for a plan. Its deps have ended."""
        self._failures.pop(node.id, None)
        self.outcomes.skipped.discard(node.id)
        self._idle.discard(node.id)
        candidates = self._items.tasks_of(node, since, since)
        if cause := self.outcomes.cause_among(node.deps):
            self.outcomes.block(node.id, cause)
            self._release(candidates, cause)
            return
        if self._items.is_by_name(node):
            if not candidates:
                await self._pass_over(node, since)
                return
            if node.flow:  # an older worker must be able to read a checkpoint of version 1
                reviewers = [id_ for id_, subjects in self._subjects.items() if subjects == [node.id]]
                self._checkpointer.expect([node.id, *reviewers], candidates)
        tasks = await self.select(node, candidates, since, since)
        self._selected[node.id] = tasks or []
        if tasks is not None:
            await self.perform(node, tasks)
            return
        if self.failure_of(node.id):
            self.conclude(node)
        self._release(candidates, self.outcomes.cause_among([node.id]))

    async def _pass_over(self, node: Node, since: int) -> None:
        """An agent that the plan has no items for."""
        whole = Task(node.id, round=since, since=since)
        selections = self._checkpointer.checkpoint.selections
        if since and batch_of(whole) not in selections:  # or what it made for the earlier plan would still count
            async with self._checkpointer.step():
                withdrawal = Failure(whole, "NoWorkItems", "The new plan gave it no work.")
                await run_activity(payloads.RECORD_FAILURE, withdrawal, type(None), whole)
                selections[batch_of(whole)] = Selection(is_skipped=True)
        self._selected[node.id] = []
        state = self._tracker.states[node.id]
        state.done = state.total = 0
        state.failed = state.skipped = None
        self._tracker.mark(node.id, "Skipped", "NoWorkItems", "The plan has no work items for it.")
        # Whoever comes after it may also test or use the work before it, and no plan may switch that off.
        if node.flow and set(node.flow.deps) <= set(node.item_sources) and not node.ancestors:
            self.outcomes.skipped.add(node.id)
            self._idle.add(node.id)

    def live_tasks(self, node: Node, round_: int, since: int) -> list[Task]:
        """Those that were selected and have not failed, for another round."""
        if node.flow is None:
            return self._items.tasks_of(node, round_, since)
        failures = self._failures[node.id]
        selected = (task for task in self._selected[node.id] if task.item not in failures)
        return [Task(node.id, task.source, task.item, round_, since) for task in selected]

    def has_tasks(self, node: Node, since: int) -> bool:
        is_own_choice = bool(node.flow and node.flow.has_for_each)
        return is_own_choice or bool(self._items.tasks_of(node, since, since))

    def failure_of(self, agent: str) -> Failure | None:
        return next(iter(self._failures[agent].values()), None)

    async def select(self, node: Node, candidates: list[Task], round_: int, since: int) -> list[Task] | None:
        """The tasks that `when` and `forEach` give it. None if it is skipped, or if an expression has failed."""
        flow = node.flow
        if flow is None:
            return candidates
        if node.id in self._subjects and self._idle.issuperset(self._subjects[node.id]):
            self.outcomes.skip(node.id, "DependenciesSkipped", "The plan has no work for it to review.")
            return None
        if not flow.has_when and self.skip_after_deps(node):
            return None
        if not (flow.has_when or flow.has_for_each):
            return candidates
        selection = await self._selection(node, candidates, round_, since)
        if selection is None:
            return None
        if selection.items is not None:
            self._items.set_list(node.id, selection)
            candidates = self._items.tasks_of(node, round_, since)
        left_out = set(from_ranges(selection.skipped))
        self._tracker.states[node.id].skipped = len(left_out) or None
        self._release([task for task in candidates if task.item in left_out])
        tasks = [task for task in candidates if task.item not in left_out]
        if selection.is_skipped or (left_out and not tasks):
            self.outcomes.skip(node.id, "WhenFalse", f"Its when is false{' for every item' if left_out else ''}.")
            return None
        return tasks

    def skip_after_deps(self, node: Node) -> bool:
        """Skips the agent if all its deps were skipped."""
        flow = node.flow
        if not (flow and flow.deps and self.outcomes.skipped.issuperset(flow.deps)):
            return False
        if flow.guards_delivery and self._checkpointer.checkpoint.changes:
            return False
        if self._idle.intersection(flow.deps):
            if self._items.is_by_name(node):  # it has items of its own
                return False
            self._idle.add(node.id)
        self.outcomes.skip(node.id, "DependenciesSkipped", "All its deps were skipped.")
        return True

    async def _selection(self, node: Node, candidates: list[Task], round_: int, since: int) -> Selection | None:
        whole = Task(node.id, candidates[0].source if candidates else None, None, round_, since)
        result = self._checkpointer.recall(whole)
        if result is None or batch_of(whole) in self._checkpointer.checkpoint.selections:
            try:
                return await self._expressions.select(node, whole, candidates)
            except ApplicationError as error:
                self._tracker.mark(node.id, "Failed", error.type, error.message)
                if not is_tolerable(error.type):
                    raise
                result = await self.runner.fail(node, Failure(whole, error.type or "", error.message))
        self._note(whole, result)
        return None

    async def perform(
        self, node: Node, tasks: list[Task], feedback: Feedback | None = None, *, is_last: bool = True
    ) -> dict[Task, float]:
        """Returns each task's score, if they are reviews. Without `is_last` the agent stays Running."""
        if not tasks and not is_last:
            return {}
        state = self._tracker.states[node.id]
        scores = {}
        reviews = feedback or {}
        for task in tasks:
            if recalled := self._checkpointer.recall(task):
                scores[task] = self._finish(task, recalled)
        turns = self._items.list_of(tasks[0] if tasks else Task(node.id)).turns
        if feedback and turns.is_overtaken:
            await workflow.wait_condition(lambda: not turns.is_overtaken)
        blockers = {task: self._items.needed_by(node, task) - self._done for task in tasks if task not in scores}
        backlog = self._backlogs[node.id] = Backlog(blockers, self._items.rank_of)

        async def drain() -> None:
            while not backlog.is_empty:
                if backlog.is_stuck:
                    await workflow.wait_condition(lambda: not backlog.is_stuck)
                    continue
                task = backlog.take()
                needed = self._items.needed_by(node, task)
                if lost := needed & self._lost.keys():
                    self._release([task], self._lost[min(lost)])
                    continue
                if not turns.is_due(task):
                    backlog.add(task, {_turn_of(task.item)})
                    continue
                turns.running.add(task)
                about_it = [review for item in dict.fromkeys([None, task.item]) for review in reviews.get(item, ())]
                builds_on_items = bool(needed) or turns.builds_on_others(task)
                doer = self._items.among_peers(node, task) if builds_on_items else node
                scores[task] = self._finish(task, await self.runner.run(doer, task, about_it, builds_on_items))
                self._tracker.count_done(node.id, has_succeeded=scores[task] != FAILED)

        state.done = sum(score != FAILED for score in scores.values())
        state.total = len(tasks)
        self._tracker.mark(node.id, "Running")
        try:
            await gather_or_cancel(drain() for _ in range(min(node.max_concurrency, len(blockers))))
        except ApplicationError as error:
            self._tracker.note_fatal(node.id, error)
            raise
        if is_last:
            self.conclude(node)
        return {task: scores[task] for task in tasks if task in scores}

    def conclude(self, node: Node) -> None:
        """Gives the agent its phase, by all its tasks."""
        selected = self._selected.get(node.id, [])
        lost = [self._lost[name_of(task)] for task in selected if name_of(task) in self._lost]
        if node.flow and selected:  # a revision counts only the items that it does again
            state = self._tracker.states[node.id]
            state.total = len(selected)
            state.done = state.total - max(len(lost), len(self._failures[node.id]))
        if failure := self.failure_of(node.id):
            self.outcomes.fail(node.id, failure, continues_on_error(node) and not lost)
        elif lost:
            self.outcomes.block(node.id, lost[0])
        else:
            self._tracker.mark(node.id, "Succeeded")

    async def give_up(self, node: Node, failure: Failure) -> None:
        """On a task that had succeeded."""
        result = self._checkpointer.recall(failure.task) or await self.runner.fail(node, failure)
        self._take_in(failure.task, result)

    def reopen(self, tasks: list[Task]) -> None:
        """Before they are revised, so that those among them that depend on others wait for the new results."""
        self._done -= set(map(name_of, tasks))
        for turns in dict.fromkeys(self._items.list_of(task).turns for task in tasks):
            turns.reopen(tasks)

    def _finish(self, task: Task, result: TurnResult) -> float:
        failure = self._take_in(task, result)
        self._release([task], None if continues_on_error(self.nodes[task.agent]) else failure)
        return result.score

    def _take_in(self, task: Task, result: TurnResult) -> Failure | None:
        """An orchestrator that has failed leaves no work items, even if it had made some before."""
        flow = self.nodes[task.agent].flow
        if not (flow and flow.has_for_each):
            self._items.set_list(task.agent, result)
        return self._note(task, result)

    def _note(self, task: Task, result: TurnResult) -> Failure | None:
        failures = self._failures[task.agent]
        if result.score == FAILED:
            failures[task.item] = self._checkpointer.checkpoint.failures[batch_of(task)]
        else:
            failures.pop(task.item, None)
            failures.pop(None, None)
        self._tracker.states[task.agent].failed = len(failures) or None
        return failures.get(task.item)

    def _release(self, tasks: list[Task], cause: Failure | None = None) -> None:
        """Lets go the tasks that wait for these. With a `cause`, they are lost as well."""
        for task in tasks:
            name = name_of(task)
            self._done.add(name)
            if cause:
                self._lost[name] = cause
            released = [(agent, name) for agent in self._items.may_wait_for(task)]
            released += [(agent, _turn_of(item)) for agent, item in self._items.list_of(task).turns.end(task)]
            for agent, awaited in released:
                if backlog := self._backlogs.get(agent):
                    backlog.release(awaited)


def _turn_of(item: int | None) -> str:
    return f"the turn of {item}"
