"""An agent's model calls. Each activity may run twice, and finds what its first run left in the store."""

import asyncio
import json
from datetime import UTC, datetime

import aiohttp
from temporalio import activity

from godotz.api.values import Json
from godotz.errors import Refusal
from godotz.swarm import prompts, protocol
from godotz.swarm.model_client import ModelCall
from godotz.swarm.outputs import Unusable, to_output
from godotz.swarm.protocol import Outline, Start, Task, Turn, TurnResult
from godotz.swarm.run_context import Run, Runs
from godotz.swarm.run_files import Call

_TRIES = 3


class ModelActivities:
    def __init__(self, runs: Runs, session: aiohttp.ClientSession) -> None:
        self._runs = runs
        self._session = session

    @activity.defn(name=protocol.READ_OUTLINE)
    async def read_outline(self, start: Start) -> Outline:
        async with self._runs.current() as run:
            return run.grant.outline

    @activity.defn(name=protocol.CALL_MODEL)
    async def call_model(self, turn: Turn) -> TurnResult:
        async with self._runs.current(turn.task) as run:
            step = run.grant.steps[turn.task.agent]
            earlier = [call for number in range(turn.number) if (call := await run.files.call(turn.task, number))]
            call = await run.files.call(turn.task, turn.number) or await self._ask(turn, earlier, run)
            if call.complaint and sum(bool(each.complaint) for each in earlier) + 1 >= _TRIES:
                cut = " It ran into the route's maxOutputTokens; raise that." if call.was_cut else ""
                raise Refusal("InvalidOutput", f"no usable {step.outputs[0]} in {_TRIES} tries. {call.complaint}{cut}")
            if call.complaint or call.tool_calls:
                return TurnResult(is_final=False, seconds=call.seconds, tool_calls=len(call.tool_calls))
            output = to_output(await run.files.text(call.reply), step.outputs[0], step.output_schema)
            finished = await run.finish(turn.task, {step.outputs[0]: output.encode()})
            return TurnResult(is_final=True, seconds=call.seconds, items=finished.items)

    async def _ask(self, turn: Turn, earlier: list[Call], run: Run) -> Call:
        step, files, started_at = run.grant.steps[turn.task.agent], run.files, datetime.now(UTC)
        added = await (_follow_up(earlier[-1], run) if earlier else _opening(turn.task, run))
        messages = [message for call in earlier for message in json.loads(await files.file(call.request))]
        request: Json = {"model": step.alias, "messages": messages + added}
        if functions := run.grant.functions(step):
            request["tools"] = [
                {"type": "function", "function": function.model_dump() | {"name": name}}
                for name, (_, function) in functions.items()
            ]

        model = ModelCall(self._session, run.gateway_url, run.grant.token)
        try:
            async with asyncio.timeout(turn.seconds_left):
                completion = await model.complete(request, f"{turn.task}/{turn.number}")
        except TimeoutError:
            advice = model.last_obstacle or "Raise its timeoutSeconds."
            raise Refusal("TimedOut", f"no reply within {step.node.timeout_seconds:g} s. {advice}") from None

        complaint, tool_calls = None, completion.tool_calls if functions else []
        try:
            if not tool_calls:
                to_output(completion.text, step.outputs[0], step.output_schema)
        except Unusable as error:
            complaint = str(error)
        call = Call(
            task=turn.task,
            turn=turn.number,
            started_at=started_at,
            finished_at=datetime.now(UTC),
            request=await files.put_file(json.dumps(added)),
            reply=await files.put_file(completion.text),
            model=completion.model,
            input_tokens=completion.input_tokens,
            output_tokens=completion.output_tokens,
            cost_usd=completion.cost_usd,
            was_cut=completion.was_cut,
            complaint=complaint,
            tool_calls=tool_calls,
        )
        await files.put_call(call)
        return call


async def _opening(task: Task, run: Run) -> list[Json]:
    inputs, item = await run.inputs(task)
    sections = [(f"{each.name} from {each.task}", each.content.decode(errors="replace")) for each in inputs]
    sections += [] if task.item is None else [("Your work item", prompts.as_text(item))]
    return prompts.opening(run.grant.steps[task.agent], run.grant.input, sections)


async def _follow_up(call: Call, run: Run) -> list[Json]:
    reply = await run.files.text(call.reply)
    if call.complaint:
        return prompts.correction(reply, call.complaint)
    answered = []
    for index, tool_call in enumerate(call.tool_calls):
        use = await run.files.use(call.task, call.turn, index)
        assert use
        answered.append((tool_call, ("Error: " if use.is_error else "") + await run.files.text(use.result)))
    return prompts.tool_results(reply, answered)
