"""One turn's request to a model, with its inputs as files or condensed if it is too long."""

import asyncio
import json
from datetime import UTC, datetime

from godotz.api.values import Json, short_hash
from godotz.common.parallel import in_parallel
from godotz.errors import StalledError
from godotz.swarm.client.backoff import Backoff
from godotz.swarm.client.model_client import ModelClient
from godotz.swarm.payloads import Turn
from godotz.swarm.prompting import prompts
from godotz.swarm.prompting.context_window import BYTES_PER_TOKEN, Section, fit, size_of
from godotz.swarm.prompting.input_files import FILE_TOOLS, as_files
from godotz.swarm.prompting.messages import Messages
from godotz.swarm.run.records import Call, ToolCall
from godotz.worker.agent.agents_md import AgentsMd
from godotz.worker.agent.builtin_tools import offered_functions
from godotz.worker.agent.conversations import Conversation
from godotz.worker.agent.sections import sections_for
from godotz.worker.run_context import Run

_HALVINGS = 6
_OUTAGE_SHARE = 0.25
_BYTES_PER_WORD = 8
_CONDENSING_BYTES = 800
_SHORTEST_RESULT = 1000


class ModelRequest:
    def __init__(self, turn: Turn, earlier: Conversation, run: Run, model: ModelClient) -> None:
        self._turn = turn
        self._earlier = earlier
        self._run = run
        self._model = model
        self._step = step = run.grant.step_for(turn.task)
        functions = offered_functions(step, run.grant)
        self._tools = [{"type": "function", "function": f.model_dump() | {"name": n}} for n, f in functions.items()]
        self.has_progressed = False
        """Whether this try has got notes on a part of the input."""
        self._room = step.prompt_tokens * BYTES_PER_TOKEN - size_of(json.dumps(self._tools))
        self._input_files = dict(earlier.input_files)
        self._last_size = 0
        self._deadline: float | None = None

    async def ask(self, backoff: Backoff) -> Call:
        """One try, after those that `backoff` tells of. The caller stores it."""
        if backoff.is_gateway_down:
            await self._model.check_gateway()
        try:
            async with asyncio.timeout(self._turn.seconds_left - backoff.seconds) as timeout:
                self._deadline = timeout.when()
                call = await self._ask_within_context()
        except TimeoutError:
            raise self._timed_out(backoff) from None
        return call.model_copy(update={"seconds_waited": backoff.seconds})

    def _timed_out(self, backoff: Backoff) -> StalledError:
        """An agent that has lost much of its time to an outage is not to blame."""
        seconds = self._step.node.timeout_seconds
        waited = self._earlier.seconds_waited + backoff.seconds
        if waited < seconds * _OUTAGE_SHARE:
            advice = backoff.last_answer or "Raise its timeoutSeconds."
            return StalledError("TimedOut", f"no reply within {seconds:g} s. {advice}")
        message = f"no reply within {seconds:g} s, of which failed calls took {waited:.0f} s. {backoff.last_answer}"
        return StalledError(backoff.reason or "ProviderError", message.strip())

    async def _ask_within_context(self) -> Call:
        history, last = self._earlier.messages, self._earlier.last_call
        added = await self._follow_up(last) if last else prompts.opening(self._step, await self._sections())
        messages = history + Messages.of(added)
        room = self._room
        for _ in range(_HALVINGS):
            try:
                if messages.size <= room:
                    return await self._call(history, added, self._tools)
                return await self._call(Messages(), await self._shortened(messages, room), self._tools)
            except StalledError as error:
                if error.reason != "ContextExceeded":
                    raise
                refusal = error.message
                room = min(room, self._last_size) // 2
        raise StalledError("InputTooLarge", f"{refusal} Set contextTokens on the route's deployment.")

    async def _sections(self) -> list[Section]:
        return await sections_for(self._turn, self._run, self._model)

    async def _follow_up(self, call: Call) -> list[Json]:
        files = self._run.files
        answered = []
        reply = await files.text(call.reply)
        reasoning = json.loads(await files.file(call.reasoning)) if call.reasoning else None
        if call.complaint:
            return prompts.correction(reply, reasoning, call.complaint)
        agents_md = AgentsMd(self._step, self._run)
        for index, tool_call in enumerate(call.tool_calls):
            record = await files.tool_call_record(call.task, call.turn, index)
            assert record
            result = ("Error: " if record.is_error else "") + await files.text(record.result)
            shown = prompts.abridged(result, self._longest_result(result, tool_call, len(call.tool_calls)))
            nested = await agents_md.for_call(tool_call.arguments, self._earlier.messages)
            answered.append((tool_call, "\n\n".join([shown, *map(prompts.titled, nested)])))
        return prompts.tool_results(reply, reasoning, answered)

    def _longest_result(self, result: str, tool_call: ToolCall, calls: int) -> int:
        """In characters. A file that is read whole would bring back the very input that did not fit."""
        if not (self._input_files and "/inputs" in tool_call.arguments):
            return prompts.LONGEST_TOOL_RESULT
        share = self._room // (4 * calls) * len(result) // max(size_of(result), 1)
        return min(max(share, _SHORTEST_RESULT), prompts.LONGEST_TOOL_RESULT)

    async def _shortened(self, messages: Messages, room: int) -> list[Json]:
        """The messages that take the place of all so far."""
        step = self._step
        sections = await self._sections()
        free = room - prompts.size(prompts.opening(step, [])) - _CONDENSING_BYTES
        if not set(FILE_TOOLS) & set(step.built_in_tools):
            brief = [each for each in sections if each.is_image or (each.is_brief and each.size < free // 8)]
            return await self._condensed(brief if self._earlier.turns else sections, messages, free)
        opening = prompts.opening(step, sections)
        if messages.encoded.startswith(Messages.of(opening).encoded):  # it has no notes so far, which would be lost
            shorter = prompts.opening(step, await self._filed(sections, free // 4)) + messages.decoded()[len(opening) :]
            messages = Messages.of(shorter)
            if messages.size <= room:
                return shorter
        # `fit` keeps so much whole, and so no file's name is lost.
        kept = [each._replace(is_brief=True) for each in await self._filed(sections, free // 8)]
        return await self._condensed(kept, messages, free)

    async def _filed(self, sections: list[Section], room: int) -> list[Section]:
        filed = as_files(sections, room)
        self._input_files |= {path: await self._run.files.put_file(content) for path, content in filed.files.items()}
        return filed.sections

    async def _condensed(self, sections: list[Section], messages: Messages, room: int) -> list[Json]:
        """A new opening. Of a conversation that has outgrown the context, notes take the place of its turns."""
        if self._earlier.turns:
            sections.append(Section("Your work on this so far", prompts.transcript(messages.decoded()[1:])))
        # Tool calls need room to grow.
        return prompts.opening(self._step, await fit(sections, room // 2 if self._tools else room, self._condense))

    async def _condense(self, brief: list[Section], batches: list[list[Section]], size: int) -> list[str]:
        words = min(size // _BYTES_PER_WORD, self._step.reply_tokens // 2)
        files = self._run.files
        task = self._turn.task
        number = self._turn.number

        async def notes_on(index: int, batch: list[Section]) -> str:
            messages = prompts.condensing(self._step, brief, batch, words)
            part = f"{index}-{short_hash(json.dumps(messages), 16)}"
            call = await files.call(task, number, part)
            if call is None:
                call = await self._call(Messages(), messages, [], part)
                await files.put_call(call)
                self.has_progressed = True
            notes = await files.text(call.reply)
            if not notes.strip():
                raise StalledError(
                    "InputTooLarge", "its input must be condensed, and the model's notes on a part are empty."
                )
            return notes

        return await in_parallel([notes_on(*each) for each in enumerate(batches)], self._step.node.max_concurrency)

    async def _call(self, history: Messages, added: list[Json], tools: list[Json], part: str = "") -> Call:
        turn = self._turn
        files = self._run.files
        started_at = datetime.now(UTC)
        messages = history + Messages.of(added)
        self._last_size = size = messages.size
        idempotency_key = f"{turn.task.path}/{turn.number}/{part or size}"
        completion = await self._model.complete(
            messages.request(self._step.alias, tools), idempotency_key, self._deadline
        )
        reasoning = None if part else completion.reasoning
        return Call(
            task=turn.task,
            turn=turn.number,
            part=part,
            starts_afresh=not history.encoded,
            started_at=started_at,
            finished_at=datetime.now(UTC),
            request=await files.put_file(json.dumps(added)),
            reply=await files.put_file(completion.text),
            model=completion.model,
            input_tokens=completion.input_tokens,
            output_tokens=completion.output_tokens,
            cost_usd=completion.cost_usd,
            deployment=completion.deployment,
            was_cut=completion.was_cut,
            complaint=None,
            input_files=self._input_files,
            tool_calls=completion.tool_calls if tools else [],
            reasoning=await files.put_file(json.dumps(reasoning)) if reasoning else None,
        )
