"""The one workflow, which interprets every Swarm's graph. Recorded histories must replay on it."""

from dataclasses import replace

from temporalio import workflow
from temporalio.exceptions import ApplicationError

with workflow.unsafe.imports_passed_through():
    from godotz.swarm import payloads
    from godotz.swarm.payloads import Approval, Node, PausedTime, Task, WorkflowPlan
    from godotz.swarm.workflow.checkpoint import Checkpointer
    from godotz.swarm.workflow.clock import CLOCK, Clock
    from godotz.swarm.workflow.concurrency import gather_or_cancel, race, run_activity
    from godotz.swarm.workflow.progress import ProgressTracker
    from godotz.swarm.workflow.review_loop import ReviewLoop
    from godotz.swarm.workflow.scheduler import Scheduler
    from godotz.swarm.workflow.sessions import keep_unfinished_edits
    from godotz.swarm.workflow.state import Checkpoint, Start

# Temporal retries a payload over 2 MiB for ever.
_LARGEST_CHECKPOINT = 1_900_000


@workflow.defn(name=payloads.WORKFLOW)
class SwarmWorkflow:
    _scheduler: Scheduler

    @workflow.init
    def __init__(self, start: Start) -> None:
        self._checkpoint = start.checkpoint or Checkpoint()
        self._tracker = ProgressTracker(WorkflowPlan([], 0), self._checkpoint)
        self._is_done = False

    @workflow.run
    async def run(self, start: Start) -> int:
        """Returns how many tool calls it has made."""
        CLOCK.set(Clock(self._checkpoint))
        checkpointer = Checkpointer(self._checkpoint)
        plan = WorkflowPlan([], 0)
        try:
            if start.version > payloads.VERSION:
                message = f"The run has version {start.version}, and this worker knows up to {payloads.VERSION}."
                raise ApplicationError(f"{message} Upgrade it.", type="NewerFormat")
            plan = await run_activity(payloads.READ_OUTLINE, replace(start, checkpoint=None), WorkflowPlan)
            self._tracker = tracker = ProgressTracker(plan, self._checkpoint)
            self._scheduler = Scheduler(plan, checkpointer, tracker)
            await race(tracker.keep_time(), tracker.keep_publishing(), self._walk(plan), checkpointer.until_due())
            tracker.update_clock()
            tracker.publish()
            if not self._is_done:
                _continue(replace(start, checkpoint=self._checkpoint))
        except ApplicationError as error:
            await keep_unfinished_edits(plan, self._checkpoint, self._tracker)
            self._tracker.report_failure(error)
            # With its tool calls, so that a parent that goes on gets back the rest of the child's share.
            raise ApplicationError(error.message, self._checkpoint.tool_calls, type=error.type) from None
        return self._checkpoint.tool_calls

    @workflow.signal(name=payloads.DECIDED)
    def decided(self, approval_id: str) -> None:
        """Only ends the wait. The activity that follows looks for the operator's sealed word."""
        self._tracker.note_decision(approval_id)

    @workflow.signal(name=payloads.CHILD_WAITS)
    def child_waits(self, child: str, is_waiting: bool) -> None:
        others = [each for each in self._checkpoint.waiting_children if each != child]
        is_running = any(each.run_id == child for each in self._checkpoint.children.values())
        self._checkpoint.waiting_children = others + [child] * (is_waiting and is_running)

    @workflow.signal(name=payloads.SESSION_WAITS)
    def session_waits(self, task: Task, approvals: list[Approval]) -> None:
        self._tracker.note_session_waits(task, approvals)

    @workflow.signal(name=payloads.PAUSED_TIME)
    def paused_time(self, paused: PausedTime) -> None:
        if workflow.patched("pause"):  # an older worker ignores the signal
            self._checkpoint.paused = paused

    @workflow.signal(name=payloads.LEASE_WANTED)
    def lease_wanted(self) -> None:
        """Does nothing here. Its event in the history wakes the operator, which renews the policy lease."""

    async def _walk(self, plan: WorkflowPlan) -> None:
        reviewers = {member for group in plan.panels for member in group.members}
        branches = [self._work(node) for node in plan.nodes if node.id not in reviewers]
        reviews = [ReviewLoop(group, self._scheduler, self._tracker).run() for group in plan.panels]
        await gather_or_cancel([*branches, *reviews])
        self._scheduler.outcomes.raise_first_failure()
        self._is_done = True

    async def _work(self, node: Node) -> None:
        await self._scheduler.outcomes.wait_for(node.deps)
        await self._scheduler.work(node)


def _continue(start: Start) -> None:
    if workflow.payload_converter().to_payloads([start])[0].ByteSize() > _LARGEST_CHECKPOINT:
        message = "The run has more tasks and patches than one workflow can track. Split it into child swarms."
        raise ApplicationError(message, type="TooMuchWork")
    workflow.continue_as_new(start)
