"""What becomes of each tool call of a session: it is counted, may wait for a person, and is recorded."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager

from aiohttp import web

from godotz.api.agent import ASK_USER, HARNESS_APPROVALS
from godotz.api.values import Json
from godotz.common.json_fields import object_of
from godotz.errors import StalledError
from godotz.harnesses.catalog import PRESETS
from godotz.harnesses.tool_calls import HarnessToolCall
from godotz.swarm.payloads import SessionTurn
from godotz.swarm.run.records import ApprovalDecision, ToolCall
from godotz.tools.model import Answer
from godotz.worker.agent.builtin_tools import offered_functions
from godotz.worker.run_context import Run
from godotz.worker.session import prompts
from godotz.worker.session.approvals import Approvals, AwaitingApproval
from godotz.worker.session.progress import ProgressWatch
from godotz.worker.session.saved import SessionSaver
from godotz.worker.session.server import json_of
from godotz.worker.session.tool_server import ToolServer
from godotz.worker.session.transcript import Transcript
from godotz.worker.session.updates import Updates

# The protocol's kinds of calls that neither run a command nor write a file.
_HARMLESS = ("read", "search", "think", "fetch")


class ShareSpent(Exception):
    """Of the run's tool calls. The workflow knows whether there are more."""


class ToolCalls:
    def __init__(
        self,
        asked: SessionTurn,
        run: Run,
        saver: SessionSaver,
        transcript: Transcript,
        approvals: Approvals,
        progress: ProgressWatch,
        off_the_clock: Callable[[], AbstractContextManager[None]],
        carry_out: Callable[[ToolCall], Awaitable[Answer]],
    ) -> None:
        self._step = step = run.grant.steps[asked.turn.task.agent]
        assert step.harness
        hidden = PRESETS[step.harness.name].excluded_tools if step.harness.name in PRESETS else ()
        self.server = ToolServer(offered_functions(step, run.grant), self._serve, hidden)
        self.updates = Updates(transcript, self.server.serves, self._count, self._check_ended)
        self.notes: list[str] = []
        """Why calls were refused. The protocol has no field for that, so it takes a prompt."""
        self._forbidden = step.harness.forbidden
        self.asks_before = frozenset(
            each for each in HARNESS_APPROVALS if each in (*step.needs_approval, *self._forbidden)
        )
        self._allowed = asked.tool_calls
        self._run = run
        self._saver = saver
        self._transcript = transcript
        self._approvals = approvals
        self._progress = progress
        self._off_the_clock = off_the_clock
        self._carry_out = carry_out
        self._asked_about: set[object] = set()
        self._one_at_a_time = asyncio.Lock()

    async def permits(self, described: Json) -> bool:
        """Answers a harness that asks before a call of its own."""
        call = self.updates.take_tool_call(described, is_new=True)
        assert call
        self._asked_about.add(described.get("toolCallId"))
        if not self.asks_before or call.kind in _HARMLESS or self.server.serves(call):
            return True
        if call.name in self._forbidden:
            return False
        # A call of an unknown kind could be either.
        is_known = call.name in HARNESS_APPROVALS
        if is_known and call.name not in self.asks_before:
            return True
        if not set(self._step.needs_approval) & set(HARNESS_APPROVALS):
            return False
        asked = ToolCall(id="", name=call.name, arguments=call.arguments)
        decision = await self._decision_on(asked)
        if not decision.approve and decision.reason:
            self.notes.append(prompts.verdict(asked, decision))
        return decision.approve

    async def answer_plugin(self, request: web.BaseRequest) -> web.Response:
        """A harness's plugin posts each call before it runs, and again with its result."""
        described = object_of(json_of(await request.read()))
        if described.get("status") == "pending":
            return web.json_response({"allowed": await self.permits(described)})
        self.updates.take_tool_call(described, is_new=False)
        return web.json_response({})

    async def _decision_on(self, call: ToolCall) -> ApprovalDecision:
        self.updates.flush()
        with self._off_the_clock():
            return await self._approvals.decision_on(call)

    def _count(self) -> None:
        if self._saver.state.tool_calls >= self._allowed:
            raise ShareSpent
        self._saver.note(tool_calls=self._saver.state.tool_calls + 1)

    def _check_ended(self, id_: str, call: HarnessToolCall, seconds: float) -> None:
        if call.name in self.asks_before and id_ not in self._asked_about and not call.is_error:
            arguments = self._run.grant.redact(call.arguments)[:200]
            message = f"its harness made a call of the kind {call.name} without asking first: {arguments}"
            raise StalledError("ApprovalSkipped", message)
        self._asked_about.discard(id_)
        self._note_ended(call.name, call.arguments, call.result, seconds)

    def _note_ended(self, name: str, arguments: str, result: str, seconds: float) -> None:
        redact = self._run.grant.redact
        self._progress.note_tool_call(redact(name), redact(arguments), result, seconds)
        self._saver.save_soon()

    async def _serve(self, call: ToolCall) -> Answer:
        self._count()
        self.updates.flush()
        fields = {"name": call.name[:200], "call_id": uuid.uuid4().hex}
        self._transcript.add("tool_call", call.arguments, **fields)
        began = time.monotonic()
        answer = Answer("It was interrupted.", is_error=True)
        try:
            answer = await self._answer(call)
        except AwaitingApproval:
            answer = Answer("It waits for a person. The session is stopped until then.")
            raise
        finally:
            seconds = time.monotonic() - began
            self._transcript.add("tool_result", answer.text, is_error=answer.is_error, seconds=seconds, **fields)
        self._note_ended(call.name, call.arguments, answer.text, seconds)
        return answer

    async def _answer(self, call: ToolCall) -> Answer:
        if self._run.grant.needs_approval(self._step, call.name):
            decision = await self._decision_on(call)
            if not decision.approve:
                return Answer(f"A person has not approved this call. {decision.reason}".strip(), is_error=True)
        if call.name == ASK_USER:
            with self._off_the_clock():
                await self._approvals.until_answered(call)
        async with self._one_at_a_time:  # a task has one connection to each server
            return await self._carry_out(call)
