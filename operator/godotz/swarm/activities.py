"""An agent's model calls. Each activity may run twice, and finds what its first run left in the store."""

import asyncio
import json
from datetime import UTC, datetime

import aiohttp
from temporalio import activity

from godotz.api.values import Json
from godotz.errors import Refusal, count
from godotz.swarm import prompts, protocol
from godotz.swarm.builtin_tools import FUNCTIONS
from godotz.swarm.grant import Step
from godotz.swarm.graph import CHANGES
from godotz.swarm.model_client import ModelCall
from godotz.swarm.outputs import Unusable, to_output, to_review
from godotz.swarm.protocol import Outline, Start, Task, Turn, TurnResult
from godotz.swarm.run_context import Run, Runs
from godotz.swarm.run_files import Call, Finished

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
            if step.checks_schema_only:
                return (await _check_schema(turn.task, run)).result
            earlier = [call for number in range(turn.number) if (call := await run.files.call(turn.task, number))]
            call = await run.files.call(turn.task, turn.number) or await self._ask(turn, earlier, run)
            if call.complaint and sum(bool(each.complaint) for each in earlier) + 1 >= _TRIES:
                cut = " It ran into the route's maxOutputTokens; raise that." if call.was_cut else ""
                raise Refusal("InvalidOutput", f"no usable {step.outputs[0]} in {_TRIES} tries. {call.complaint}{cut}")
            if call.complaint or call.tool_calls:
                return TurnResult(is_final=False, seconds=call.seconds, tool_calls=len(call.tool_calls))
            output, review = _usable(await run.files.text(call.reply), step)
            return (await run.finish(turn.task, {step.outputs[0]: output.encode()}, **review)).result

    @activity.defn(name=protocol.REJECT)
    async def reject(self, review: Task) -> None:
        """Fails the run in the reviewer's words, which the workflow does not have."""
        async with self._runs.current() as run:
            found = await run.files.finished_task(review)
            assert found
            work = ", ".join(run.grant.steps[review.agent].judges)
            message = f"'{review}' still rejects the work of {work} after {count(review.round, 'revision')}"
            raise Refusal("Rejected", f"{message}: {(found.feedback or '')[-1000:]}")

    async def _ask(self, turn: Turn, earlier: list[Call], run: Run) -> Call:
        step, files, started_at = run.grant.steps[turn.task.agent], run.files, datetime.now(UTC)
        added = await (_follow_up(earlier[-1], run) if earlier else _opening(turn, run))
        messages = [message for call in earlier for message in json.loads(await files.file(call.request))]
        request: Json = {"model": step.alias, "messages": messages + added}
        functions = {name: FUNCTIONS[name] for name in step.built_in_tools}
        functions |= {name: function for name, (_, function) in run.grant.functions(step).items()}
        if functions:
            request["tools"] = [
                {"type": "function", "function": f.model_dump() | {"name": name}} for name, f in functions.items()
            ]

        model = ModelCall(self._session, run.gateway_url, run.grant.token)
        try:
            async with asyncio.timeout(turn.seconds_left):
                completion = await model.complete(request, f"{turn.task.path}/{turn.number}")
        except TimeoutError:
            advice = model.last_obstacle or "Raise its timeoutSeconds."
            raise Refusal("TimedOut", f"no reply within {step.node.timeout_seconds:g} s. {advice}") from None

        complaint, tool_calls = None, completion.tool_calls if functions else []
        try:
            if not tool_calls:
                _usable(completion.text, step)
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


def _usable(reply: str, step: Step) -> tuple[str, Json]:
    """The output and, of a reviewer, its score and feedback."""
    review = dict(zip(("score", "feedback"), to_review(reply), strict=True)) if step.judges else {}
    return to_output(reply, step.outputs[0], step.output_schema), review


async def _check_schema(task: Task, run: Run) -> Finished:
    step, faults = run.grant.steps[task.agent], []
    for each in (await run.inputs(task))[0]:
        try:
            if each.task.agent in step.judges and each.name != CHANGES:
                to_output(each.content.decode(errors="replace"), "work.json", step.output_schema)
        except Unusable as error:
            faults.append(f"{each.name} from {each.task}: {error}")
    review = {"score": 0 if faults else 1, "feedback": "\n".join(faults)}
    return await run.finish(task, {step.outputs[0]: json.dumps(review).encode()}, **review)


async def _opening(turn: Turn, run: Run) -> list[Json]:
    task = turn.task
    inputs, item = await run.inputs(task)
    sections = [(f"{each.name} from {each.task}", each.content.decode(errors="replace")) for each in inputs]
    sections += [] if task.item is None else [("Your work item", prompts.as_text(item))]
    return prompts.opening(run.grant.steps[task.agent], run.grant.input, sections + await run.revision_notes(turn))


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
