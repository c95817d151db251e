"""The prompts of one session, from the first to the reply that becomes the agent's output."""

import asyncio
from contextlib import suppress

from godotz.api.agent import ANY_HARNESS
from godotz.errors import StalledError
from godotz.harnesses.client import AcpClient, HarnessError
from godotz.swarm.payloads import Task
from godotz.swarm.prompting.outputs import InvalidReply
from godotz.swarm.run.session_files import Instruction, SessionFiles
from godotz.worker.agent.replies import TRIES, usable
from godotz.worker.run_context import Run
from godotz.worker.session import prompts
from godotz.worker.session.model_proxy import ModelProxy
from godotz.worker.session.saved import SessionSaver
from godotz.worker.session.tool_calls import ToolCalls
from godotz.worker.session.transcript import Transcript

# For a harness that is told to cancel its turn. One that does not gets the instruction when the turn ends.
_CANCEL_SECONDS = 10
# A harness may tell of a call's end a moment after it has sent the result to the model.
_LAG_SECONDS = 0.5


class Conversation:
    def __init__(
        self,
        task: Task,
        run: Run,
        files: SessionFiles,
        client: AcpClient,
        proxy: ModelProxy,
        tool_calls: ToolCalls,
        saver: SessionSaver,
        transcript: Transcript,
    ) -> None:
        self._task = task
        self._run = run
        self._step = run.grant.steps[task.agent]
        self._is_preset = bool(self._step.harness and self._step.harness.name != ANY_HARNESS)
        self._files = files
        self._client = client
        self._proxy = proxy
        self._tool_calls = tool_calls
        self._updates = tool_calls.updates
        self._saver = saver
        self._transcript = transcript
        self._turn_ended = asyncio.Event()
        self._replies_before = 0
        self._heeds_cancel = True

    async def hold(self, first_prompt: str) -> str:
        """Returns a usable reply."""
        if news := await self._take_news():
            self._proxy.pauses.drop_kept_reply()
        prompt = "\n\n".join([first_prompt, *news])
        tries = 0
        while True:
            tool_calls_before = self._saver.state.tool_calls
            stop_reason = await self._take_turn(prompt)
            if news := await self._take_news():
                prompt = "\n\n".join(news)
                continue
            self._check(stop_reason)
            reply = self._run.grant.redact(self._updates.last_message)
            try:
                if stop_reason != "end_turn":
                    raise InvalidReply(f"Its turn ended with the reason '{stop_reason[:50]}'.")
                usable(reply, self._step)
            except InvalidReply as error:
                is_complete = stop_reason == "end_turn" and reply.strip()
                prompt = prompts.correction(str(error)) if is_complete else prompts.GO_ON
                if stop_reason == "cancelled":  # which is how Codex takes a denial
                    prompt = prompts.DENIED
                tries += bool(is_complete) or self._saver.state.tool_calls == tool_calls_before
                if tries == TRIES:
                    raise StalledError(
                        "InvalidOutput", f"no usable {self._step.outputs[0]} in {TRIES} tries. {error}"
                    ) from None
            else:
                return reply

    async def is_interrupted(self) -> bool:
        """Just before a model call, when nothing is lost: ends the turn if there is something to tell the agent."""
        if not self._proxy.replies and self._is_preset:
            self._updates.begin_turn()  # what it has said so far is its banner
        if self._proxy.replies == self._replies_before:
            return False
        self._saver.note(unanswered=None)
        if not (self._heeds_cancel and (self._tool_calls.notes or await self._instructions())):
            return False
        if self._updates.is_within_tool_call:
            await asyncio.sleep(_LAG_SECONDS)
        if self._updates.is_within_tool_call or self._turn_ended.is_set():
            return False
        turn_ended = self._turn_ended
        await self._client.cancel()
        with suppress(TimeoutError):
            return await asyncio.wait_for(turn_ended.wait(), _CANCEL_SECONDS)
        self._heeds_cancel = False
        return False

    async def _take_turn(self, prompt: str) -> str:
        self._saver.note(unanswered=prompt)
        self._replies_before = self._proxy.replies
        self._turn_ended = asyncio.Event()
        self._updates.begin_turn()
        self._transcript.add("prompt", prompt)
        try:
            stop_reason = await self._client.prompt(prompt)
        except HarnessError:
            if self._proxy.refusal:
                raise self._proxy.refusal from None
            raise
        finally:
            self._turn_ended.set()
        self._updates.end_turn()
        self._proxy.pauses.note_turn_ended()
        return stop_reason

    def _check(self, stop_reason: str) -> None:
        if self._proxy.refusal:
            raise self._proxy.refusal
        if stop_reason == "refusal":
            raise StalledError("ContentFiltered", "its model refused. Change the prompt or the input, or the model.")
        if not self._proxy.replies and self._is_preset:
            raise HarnessError(f"it ended without calling its model. {self._updates.last_message}")

    async def _instructions(self) -> list[Instruction]:
        untold = await self._files.instructions(self._run.seal, self._saver.state.told)
        others = [each.id for each in untold if each.agent != self._task.agent]
        self._saver.note(told=[*self._saver.state.told, *others])  # so that they are read only once
        return [each for each in untold if each.id not in others]

    async def _take_news(self) -> list[str]:
        instructions = await self._instructions()
        self._saver.note(told=[*self._saver.state.told, *(each.id for each in instructions)])
        for each in instructions:
            self._transcript.add("instruction", each.text, name=each.actor)
        notes, self._tool_calls.notes = self._tool_calls.notes, []
        return [*notes, *(prompts.instruction(each.text) for each in instructions)]
