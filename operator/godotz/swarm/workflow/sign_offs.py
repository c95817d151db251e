"""A task that waits for a person. No step is open meanwhile, so it holds neither a worker nor the history."""

from temporalio.exceptions import ApplicationError

from godotz.swarm import payloads
from godotz.swarm.payloads import SignOffRequest, SignOffWait, Task, TurnResult
from godotz.swarm.workflow.checkpoint import Checkpointer
from godotz.swarm.workflow.concurrency import run_activity
from godotz.swarm.workflow.progress import ProgressTracker
from godotz.swarm.workflow.state import OpenSignOff


class SignOffs:
    def __init__(self, checkpointer: Checkpointer, tracker: ProgressTracker) -> None:
        self._checkpointer = checkpointer
        self._checkpoint = checkpointer.checkpoint
        self._tracker = tracker

    async def run(self, task: Task, seconds: float) -> TurnResult:
        result = TurnResult(is_final=False, seconds=0)
        if task.path not in self._checkpoint.sign_offs:
            result = await self._request(task, seconds)
        while not result.is_final:  # anybody can send the signal, so it may wake us with no answer
            result = await self._answer(self._checkpoint.sign_offs[task.path])
        self._checkpoint.sign_offs.pop(task.path, None)
        return result

    async def _request(self, task: Task, seconds: float) -> TurnResult:
        async with self._checkpointer.step():
            request = SignOffRequest(task, self._checkpoint.changes)
            result: TurnResult = await run_activity(payloads.REQUEST_SIGN_OFF, request, TurnResult, task)
            for approval in result.approvals:
                deadline = self._tracker.clock.now() + seconds
                self._checkpoint.sign_offs[task.path] = OpenSignOff(approval, deadline, bool(request.changes))
            return result

    async def _answer(self, sign_off: OpenSignOff) -> TurnResult:
        task = sign_off.approval.task
        if sign_off.approval.id not in self._tracker.decided:  # the signal may have come during the last look
            await self._tracker.until_decided([sign_off.approval], sign_off.deadline)
        self._tracker.decided.discard(sign_off.approval.id)
        async with self._checkpointer.step():
            wait = SignOffWait(sign_off.approval, is_overdue=self._tracker.clock.now() >= sign_off.deadline)
            try:
                result: TurnResult = await run_activity(payloads.COLLECT_SIGN_OFF, wait, TurnResult, task)
            except ApplicationError:
                del self._checkpoint.sign_offs[task.path]
                if sign_off.shows_changes:
                    self._checkpoint.denied = str(task)
                raise
            return result
