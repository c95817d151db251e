"""Where a run stands: each agent's phase, the approvals that it waits for, and its clock."""

from contextlib import suppress

from temporalio import workflow
from temporalio.exceptions import ApplicationError, FailureError

from godotz.swarm import protocol
from godotz.swarm.protocol import AgentState, Approval, Checkpoint, Outline, Progress


class Board:
    def __init__(self, outline: Outline, checkpoint: Checkpoint) -> None:
        self._seconds, self._checkpoint = outline.seconds, checkpoint
        self.progress = Progress([AgentState(node.id) for node in outline.nodes], changes=checkpoint.changes)
        self.progress.seconds_waited = checkpoint.seconds_waited
        self.states = {state.id: state for state in self.progress.agents}
        self.waiting_children: set[str] = set()
        self._since = workflow.time()

    async def wait_for(self, agents: list[str]) -> None:
        await workflow.wait_condition(lambda: all(self.states[id_].phase in ("Succeeded", "Skipped") for id_ in agents))

    def mark(self, agent: str, phase: str) -> None:
        self.states[agent].phase = phase
        self.publish()

    def count_done(self, agent: str) -> None:
        state = self.states[agent]
        state.done += 1
        if state.done % max(state.total // 100, 1) == 0 or state.done == state.total:
            self.publish()

    def failure(self, agent: str, reason: str, message: str) -> ApplicationError:
        self.mark(agent, "Failed")
        return ApplicationError(message, type=reason)

    def conclude(self, reviewers: list[str]) -> None:
        for id_ in reviewers:
            self.mark(id_, "Skipped" if self.states[id_].phase == "Pending" else "Succeeded")

    def report_failure(self, error: ApplicationError) -> None:
        self.progress.reason, self.progress.message = error.type or "Failed", error.message
        self.publish()

    async def until_decided(self, approvals: list[Approval]) -> None:
        if approvals:
            self.progress.approvals += approvals
            self.publish()
            await workflow.wait_condition(lambda: not set(approvals) & set(self.progress.approvals))

    def note_decision(self, approval_id: str) -> None:
        self.progress.approvals = [each for each in self.progress.approvals if each.id != approval_id]
        self.publish()

    async def keep_time(self) -> None:
        """Fails the run when its time is up. The clock stands still while a person is being waited for."""

        def is_waiting() -> bool:
            return bool(self.progress.approvals or self.waiting_children)

        while True:
            try:
                await workflow.wait_condition(is_waiting, timeout=max(self._seconds - self._checkpoint.seconds, 0.001))
            except TimeoutError:
                message = f"The run took more than {self._seconds:g} s. Raise budget.seconds."
                raise ApplicationError(message, type="TimedOut") from None
            await self._set_waiting(True)
            await workflow.wait_condition(lambda: not is_waiting())
            await self._set_waiting(False)

    def book_time(self) -> None:
        elapsed, self._since = workflow.time() - self._since, workflow.time()
        if self.progress.is_waiting:
            self.progress.seconds_waited = self._checkpoint.seconds_waited = self._checkpoint.seconds_waited + elapsed
        else:
            self._checkpoint.seconds += elapsed

    async def _set_waiting(self, is_waiting: bool) -> None:
        self.book_time()
        self.progress.is_waiting = is_waiting
        self.publish()
        if parent := workflow.info().parent:
            with suppress(FailureError):  # it has ended, and so will this one
                handle = workflow.get_external_workflow_handle(parent.workflow_id)
                await handle.signal(protocol.CHILD_WAITS, args=[workflow.info().workflow_id, is_waiting])

    def publish(self) -> None:
        """In the memo, which the operator can read with no worker alive and after the run has ended."""
        workflow.upsert_memo({protocol.PROGRESS_MEMO: self.progress})
