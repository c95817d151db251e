"""`/ag-ui/<namespace>/<name>`: an exposed Swarm as an AG-UI agent. Each user message starts one run."""

import base64
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing

from ag_ui import core
from ag_ui.encoder import EventEncoder
from fastapi import APIRouter, Response
from sse_starlette import EventSourceResponse

from godotz.api import Swarm
from godotz.api.names import THREAD
from godotz.api.values import Json
from godotz.errors import GodotzError, StalledError
from godotz.swarm.spec.input_schema import InvalidInputError
from godotz.web.protocols import inputs
from godotz.web.protocols.exposed import CurrentExposed, Exposed
from godotz.web.protocols.outputs import Results
from godotz.web.protocols.questions import decision_in, schema_for, wording
from godotz.web.protocols.state import RunState, question_as_json

_INLINE_BYTES = 200_000

router = APIRouter(include_in_schema=False)


@router.post("/ag-ui/{namespace}/{name}")
async def run_agent(exposed: CurrentExposed, name: str, body: core.RunAgentInput) -> Response:
    """What is refused before the run is known gets an HTTP status, and all that follows is an event."""
    run = await _take(exposed, await exposed.swarm(name), body)
    encoder = EventEncoder()
    return EventSourceResponse((encoder.encode(each).encode() async for each in _events(exposed, run, body)), sep="\n")


async def _take(exposed: Exposed, swarm: Swarm, body: core.RunAgentInput) -> str:
    """Starts, answers or cancels a run, and returns its name."""
    props = body.forwarded_props if isinstance(body.forwarded_props, dict) else {}
    thread = exposed.label_for(swarm.name, body.thread_id)
    if props.get("cancel") is True:
        runs = await exposed.labelled(THREAD, thread)
        if not runs:
            raise StalledError("NotFound", f"You have no run of {swarm.name} in this thread.")
        cancelled = [run for run in runs if not run.is_finished] or runs
        for run in cancelled:
            await exposed.cancel(run)
        return cancelled[-1].name
    if body.resume:
        return await _resume(exposed, swarm, body.resume)
    message = next((each for each in reversed(body.messages) if isinstance(each, core.UserMessage)), None)
    key = [body.thread_id, message.id if message else body.run_id]
    return await exposed.start(swarm, input_in(message, props.get("input", {}), swarm), key, {THREAD: thread})


def input_in(message: core.UserMessage | None, given: object, swarm: Swarm) -> Json:
    if not isinstance(given, dict):
        raise InvalidInputError("forwardedProps.input must be a JSON object.")
    content = message.content if message else ""
    if isinstance(content, str):
        return inputs.from_message(swarm, content, given)
    files: Json = {}
    for part in (each for each in content if not isinstance(each, core.TextPart)):
        key = f"file{len(files) + 1}" if files else "file"
        if not isinstance(part.source, core.DataSource):
            raise InvalidInputError("godotz fetches no file by its URL or id. Send its bytes, or the URL as text.")
        try:
            files[key] = inputs.from_file(key, base64.b64decode(part.source.value))
        except ValueError:
            raise InvalidInputError(f"The value of the message's {key} is not base64.") from None
    text = "\n".join(part.text for part in content if isinstance(part, core.TextPart))
    return inputs.from_message(swarm, text, files | given)


async def _resume(exposed: Exposed, swarm: Swarm, entries: list[core.ResumeEntry]) -> str:
    runs = {entry.interrupt_id.partition("/")[0] for entry in entries}
    if len(runs) > 1:
        raise InvalidInputError("resume names the interrupts of several runs. Send one request for each run.")
    state = await exposed.state(runs.pop(), swarm)
    if any(entry.status == "cancelled" for entry in entries):
        await exposed.cancel(state.run)
    else:
        # A client must resolve every interrupt, also one that was answered elsewhere. That one has no payload.
        answered = [entry for entry in entries if entry.payload is not None]
        await exposed.answer(state, {it.interrupt_id.partition("/")[2]: decision_in(it.payload) for it in answered})
    return state.run.name


async def _events(exposed: Exposed, run: str, body: core.RunAgentInput) -> AsyncIterator[core.BaseEvent]:
    yield core.RunStartedEvent(thread_id=body.thread_id, run_id=body.run_id)
    own_state = body.state if isinstance(body.state, dict) else {}
    shown: Json = {}
    running: list[str] = []
    try:
        async with aclosing(exposed.follow(run)) as states:
            async for state in states:
                if state.as_json() != shown:
                    shown = state.as_json()
                    yield core.StateSnapshotEvent(snapshot=own_state | {"godotz": shown})
                before, running = running, _running(state)
                for agent in (each for each in before if each not in running):
                    yield core.StepFinishedEvent(step_name=agent)
                for agent in (each for each in running if each not in before):
                    yield core.StepStartedEvent(step_name=agent)
                if state.is_at_rest:
                    break
        for event in await _ending(exposed, state, body):
            yield event
    except GodotzError as error:
        yield core.RunErrorEvent(message=error.message, code=error.reason)


def _running(state: RunState) -> list[str]:
    """None at rest, since a client refuses an end while a step is open."""
    agents = () if state.is_at_rest else state.run.status.agents or ()
    return [agent.id for agent in agents if agent.phase == "Running"]


async def _ending(exposed: Exposed, state: RunState, body: core.RunAgentInput) -> list[core.BaseEvent]:
    finished = core.RunFinishedEvent(thread_id=body.thread_id, run_id=body.run_id)
    if state.pending:
        interrupts = [
            core.Interrupt(
                id=f"{state.run.name}/{each.approval.id}",
                reason="input_required" if each.approval.question else "confirmation",
                message=await wording(each, exposed.caller.data),
                response_schema=None if each.approval.signed else schema_for(each.approval),
                expires_at=each.approval.expires_at,
                metadata=question_as_json(each),
            )
            for each in state.pending
        ]
        finished.outcome = core.RunFinishedInterruptOutcome(interrupts=interrupts)
    elif state.phase == "Cancelled":
        finished.outcome = core.RunFinishedCancelledOutcome()
    elif state.phase == "Failed":
        return [core.RunErrorEvent(message=state.headline, code=state.reason)]
    else:
        results = await exposed.results(state, _INLINE_BYTES)
        outputs = [each.listing for each in results.final] + [{"path": path} for path in results.others]
        finished.result = state.as_json() | {"outputs": [it | {"url": results.url_of(it["path"])} for it in outputs]}
        seen = {message.id for message in body.messages}
        return [*_messages(state, results, seen), finished]
    return [finished]


def _messages(state: RunState, results: Results, seen: set[str]) -> Iterator[core.BaseEvent]:
    texts = {}
    for each in results.final:
        link = f"{each.path} has {each.size:,} bytes: {results.url_of(each.path)}"
        texts[each.path] = link if not each.is_text else each.text if each.is_whole else f"{each.text}\n\n{link}"
    for path, text in ({path: text for path, text in texts.items() if text} or {"": state.headline}).items():
        if (id_ := f"{state.run.name}/{path}") not in seen:  # a client would append the text to itself
            yield core.TextMessageStartEvent(message_id=id_, role="assistant")
            yield core.TextMessageContentEvent(message_id=id_, delta=text)
            yield core.TextMessageEndEvent(message_id=id_)
