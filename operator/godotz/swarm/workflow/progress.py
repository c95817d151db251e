"""Where a run stands: each agent's phase, the approvals that it waits for, and its clock."""

import asyncio
from contextlib import suppress
from itertools import islice

from temporalio import workflow
from temporalio.exceptions import ApplicationError, FailureError

from godotz.swarm import payloads
from godotz.swarm.payloads import AgentState, Approval, Node, Progress, Task, WorkflowPlan
from godotz.swarm.workflow.clock import Clock
from godotz.swarm.workflow.state import Checkpoint

_APPROVALS_SHOWN = 50
_LONGEST_AGENT_MESSAGE = 400


class ProgressTracker:
    def __init__(self, plan: WorkflowPlan, checkpoint: Checkpoint) -> None:
        self._seconds = plan.seconds
        self._checkpoint = checkpoint
        self.clock = Clock(checkpoint)
        agents = [
            AgentState(node.id, rounds=checkpoint.rounds.get(node.id), retries=checkpoint.retries.get(node.id))
            for node in plan.nodes
        ]
        self.progress = Progress(agents, changes=checkpoint.changes)
        self.progress.seconds_waited = checkpoint.seconds_waited
        self.states = {state.id: state for state in self.progress.agents}
        self._approvals: dict[str, Approval] = {}
        self.decided: set[str] = set()
        """The approvals that have been signalled, whether or not they were being waited for just then."""
        self.sessions: set[Task] = set()
        """Those that are running."""
        self._signals: list[asyncio.Task[None]] = []
        self._has_news = False
        self._opened_at = workflow.time()
        self._since = self.clock.now()

    def mark(self, agent: str, phase: str, reason: str | None = None, message: str | None = None) -> None:
        state = self.states[agent]
        state.reason = reason
        state.message = message and message[:_LONGEST_AGENT_MESSAGE]
        now = workflow.time()
        began, ended = self._checkpoint.times.get(agent) or (now if phase == "Running" else None, None)
        state.phase = phase
        state.began = began
        # A history that has continued as new walks through what is finished once more, with nothing to wait for.
        is_replay = now == self._opened_at and ended
        state.ended = None if phase == "Running" or not began else ended if is_replay else now
        if began:
            self._checkpoint.times[agent] = [began, state.ended or ended]
        self._has_news = True

    def count_done(self, agent: str, has_succeeded: bool) -> None:
        state = self.states[agent]
        state.done += has_succeeded
        ended = state.done + (state.failed or 0)
        if ended % max(state.total // 100, 1) == 0 or ended == state.total:
            self._has_news = True

    def count_round(self, node: Node, task: Task) -> None:
        state = self.states[node.id]
        if node.flow and node.flow.max_iterations and task.iteration >= (state.rounds or 0):
            state.rounds = self._checkpoint.rounds[node.id] = task.iteration + 1
            self._has_news = True

    def count_retry(self, agent: str) -> None:
        state = self.states[agent]
        state.retries = self._checkpoint.retries[agent] = (state.retries or 0) + 1
        self._has_news = True

    def note_fatal(self, agent: str, error: ApplicationError) -> None:
        """It is published with the run's failure."""
        state = self.states[agent]
        state.phase = "Failed"
        state.reason = error.type
        state.message = error.message[:_LONGEST_AGENT_MESSAGE]

    def failure(self, agent: str, reason: str, message: str) -> ApplicationError:
        self.mark(agent, "Failed", reason, message)
        return ApplicationError(message, type=reason)

    def report_failure(self, error: ApplicationError) -> None:
        self.progress.reason = error.type or "Failed"
        self.progress.message = error.message
        self.publish()

    async def until_decided(self, approvals: list[Approval], deadline: float | None = None) -> None:
        """Or until the deadline has passed, by the run's clock."""
        timeout = None if deadline is None else deadline - self.clock.now()
        if not approvals or (timeout is not None and timeout <= 0):
            return
        self._approvals |= {each.id: each for each in approvals}
        self._has_news = True
        try:
            await self.clock.wait_condition(lambda: not any(each.id in self._approvals for each in approvals), timeout)
        except TimeoutError:
            for each in approvals:
                self.note_decision(each.id)

    def note_decision(self, approval_id: str) -> None:
        self.decided.add(approval_id)
        self._has_news |= self._approvals.pop(approval_id, None) is not None

    def note_session_waits(self, task: Task, approvals: list[Approval]) -> None:
        """All that a running session waits for, in place of what it has named before."""
        if task in self.sessions:
            others = {id_: each for id_, each in self._approvals.items() if each.task != task}
            waiting = others | {each.id: each for each in approvals}
            self._has_news |= waiting != self._approvals
            self._approvals = waiting

    async def keep_time(self) -> None:
        """Fails the run when its time is up. The clock stands still while a person is being waited for."""

        def is_waiting() -> bool:
            is_paused_child = self.clock.is_paused and workflow.info().parent  # whose parent may not be paused
            return bool(self._approvals or self._checkpoint.waiting_children or is_paused_child)

        if workflow.info().continued_run_id:
            self._set_waiting(False)
        while True:
            try:
                await self.clock.wait_condition(is_waiting, max(self._seconds - self._checkpoint.seconds, 0.001))
            except TimeoutError:
                message = f"The run took more than {self._seconds:g} s. Raise budget.seconds."
                raise ApplicationError(message, type="TimedOut") from None
            self._set_waiting(True)
            await workflow.wait_condition(lambda: not is_waiting())
            self._set_waiting(False)

    def update_clock(self) -> None:
        elapsed = self.clock.now() - self._since
        self._since = self.clock.now()
        if self.progress.is_waiting:
            self.progress.seconds_waited = self._checkpoint.seconds_waited = self._checkpoint.seconds_waited + elapsed
        else:
            self._checkpoint.seconds += elapsed

    def _set_waiting(self, is_waiting: bool) -> None:
        self.update_clock()
        self.progress.is_waiting = is_waiting
        self._has_news = True
        if parent := workflow.info().parent:
            # Not awaited, since the SDK would turn a cancellation into a failure of the signal.
            self._signals = [*self._signals[-1:], asyncio.create_task(_tell(parent.workflow_id, is_waiting))]

    async def keep_publishing(self) -> None:
        """Once for each round of changes, when all that it sets off has happened."""
        is_throttled = workflow.patched("throttled-progress")
        due = 0.0
        while True:
            await workflow.wait_condition(lambda: self._has_news)
            if is_throttled and due > workflow.time():
                await workflow.sleep(due - workflow.time())
            while self._has_news:
                self._has_news = False
                await workflow.wait_condition(lambda: True)
            self.publish()
            due = workflow.time() + payloads.progress_seconds(len(self.states))

    def publish(self) -> None:
        """In the memo, which the operator can read with no worker alive and after the run has ended."""
        self.progress.approvals = list(islice(self._approvals.values(), _APPROVALS_SHOWN))
        self.progress.denied = self._checkpoint.denied
        workflow.upsert_memo({payloads.PROGRESS_MEMO: self.progress})


async def _tell(parent: str, is_waiting: bool) -> None:
    with suppress(FailureError):  # it has ended, and so will this one
        handle = workflow.get_external_workflow_handle(parent)
        await handle.signal(payloads.CHILD_WAITS, args=[workflow.info().workflow_id, is_waiting])
