"""A session's calls that wait for a person. The answer reaches a worker only under the operator's seal."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from itertools import count

from temporalio import activity
from temporalio.service import RPCError

from godotz.api.values import short_hash
from godotz.swarm import payloads
from godotz.swarm.payloads import Approval, Task
from godotz.swarm.run.records import ApprovalDecision, ToolCall
from godotz.swarm.run.session_files import SessionFiles
from godotz.worker.agent.questions import Questions
from godotz.worker.run_context import Run
from godotz.worker.session.saved import SessionSaver

# After this the session gives up its worker. It then costs a turn, since the model must make the call again.
_HOLD_SECONDS = 300
# A question costs no further turn, since the answer comes as a prompt. This lets the turn's other calls begin and end.
_QUESTION_HOLD_SECONDS = 5
_LOOK_SECONDS = 0.5
_SIGNAL_TIMEOUT = timedelta(seconds=10)


class AwaitingApproval(Exception):
    def __init__(self, approvals: list[Approval]) -> None:
        self.approvals = approvals


class Approvals:
    def __init__(self, task: Task, run: Run, files: SessionFiles, saver: SessionSaver) -> None:
        self._task = task
        self._run = run
        self._files = files
        self._saver = saver
        self._waiting: set[str] = set()
        self._has_news = asyncio.Event()
        self._putting = asyncio.Lock()  # or calls side by side would pass the limit together

    async def decision_on(self, call: ToolCall) -> ApprovalDecision:
        """An answer is good for one call. Its id covers the run and the arguments, so it serves for no other."""
        for number in count():
            identity = [self._files.id, self._task.path, call.name, call.arguments, number]
            approval = Approval(short_hash(identity, 16), self._task, 0, number)
            decision = await self._files.decision(approval.id, self._run.seal)
            if approval.id in self._waiting:
                continue
            self._waiting.add(approval.id)
            try:
                decision = decision or await self._ask(approval, call)
                if await self._files.use_up(approval.id):
                    return decision
            finally:
                self._waiting.remove(approval.id)
        raise AssertionError("the count has no end")

    async def until_answered(self, call: ToolCall) -> None:
        """Returns at once unless the call is a question that needs a person."""
        async with self._putting:
            id_ = await Questions(self._task, self._run).put(call)
        if id_:
            await self._wait(Approval(id_, self._task, 0, 0), _QUESTION_HOLD_SECONDS)

    async def keep_telling(self) -> None:
        """Tells the workflow, from which the operator learns whom to ask."""
        if activity.info().attempt > 1:  # an earlier attempt may have left a question open
            self._has_news.set()
        while await self._has_news.wait():
            self._has_news.clear()
            if not await self._tell(self._saver.state.asked):
                self._has_news.set()
                await asyncio.sleep(_LOOK_SECONDS)

    async def _tell(self, approvals: list[Approval]) -> bool:
        with suppress(RPCError):
            workflow = activity.client().get_workflow_handle(self._files.id)
            await workflow.signal(payloads.SESSION_WAITS, args=[self._task, approvals], rpc_timeout=_SIGNAL_TIMEOUT)
            return True
        return False

    async def _ask(self, approval: Approval, call: ToolCall) -> ApprovalDecision:
        redact = self._run.grant.redact
        shown = call.model_copy(update={"name": redact(call.name), "arguments": redact(call.arguments)})
        await self._files.put_asked_call(approval, shown, self._run.seal)
        return await self._wait(approval, _HOLD_SECONDS)

    async def _wait(self, approval: Approval, hold_seconds: float) -> ApprovalDecision:
        self._saver.note(asked=[*self._saver.state.asked, approval])
        try:
            await self._saver.save()
            self._has_news.set()
            for looks in count():
                # With its worker it would give up the edits that are not saved.
                if looks * _LOOK_SECONDS >= hold_seconds and not self._saver.unsaved:
                    break
                await asyncio.sleep(_LOOK_SECONDS)
                if decision := await self._files.decision(approval.id, self._run.seal):
                    return decision
            raise AwaitingApproval(self._saver.state.asked)
        finally:
            self._saver.note(asked=[each for each in self._saver.state.asked if each != approval])
            self._has_news.set()
