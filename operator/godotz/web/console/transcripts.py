"""An item's transcript, a piece at a time. The cursor holds all the state, so any replica can go on from it."""

import json
import re
from functools import partial

from godotz.api.swarmrun import AgentProgress
from godotz.api.values import short_hash
from godotz.common.parallel import in_parallel
from godotz.swarm.prompting.prompts import text_of
from godotz.swarm.run import notes
from godotz.swarm.run.records import Call, ToolCallRecord
from godotz.swarm.run.session_files import SessionEvent
from godotz.swarm.run.transcripts import Entry
from godotz.web.console.models import Transcript, TranscriptEntry
from godotz.web.console.stored import Named, Stored, in_order

CURSOR = r"^([0-9]{1,9}\.[0-9a-z]+)?$"
_LONGEST_ENTRY = 20_000


async def transcript_of(stored: Stored, agent: AgentProgress, key: str, after: str, limit: int) -> Transcript:
    """`limit` counts records, of which a model call makes several entries."""
    if agent.harness:
        paths = await stored.events(agent.id, key)
    else:
        named = [*await stored.named(f"calls/{agent.id}/{key}"), *await stored.named(f"uses/{agent.id}/{key}")]
        paths = [each.path for each in sorted(named, key=_place)]
    start = int(after.partition(".")[0] or 0)
    is_reset = bool(after) and after != _cursor(paths[:start])
    start = 0 if is_reset else start
    chosen = paths[start : start + limit]
    events = await in_parallel([_events(stored, path) for path in chosen])
    return Transcript(
        entries=[
            _entry(f"{path}#{number}", event)
            for path, of_record in zip(chosen, events, strict=True)
            for number, event in enumerate(of_record)
        ],
        cursor=_cursor(paths[: start + limit]),
        has_more=len(paths) > start + limit,
        is_reset=is_reset,
    )


def _cursor(read: list[str]) -> str:
    return f"{len(read)}.{short_hash(read, 12)}"


def _place(named: Named) -> tuple[object, ...]:
    """Within a turn: the calls that condense its input, its own call, and its tool calls."""
    turn, _, rest = named.path.rpartition("/")[2].removesuffix(".json").partition("-")
    numbers = [int(each) for each in re.findall(r"\d+", rest)]
    return in_order(named.task), int(turn), named.path.startswith("uses/"), not rest, numbers, rest


async def _events(stored: Stored, path: str) -> list[SessionEvent]:
    """A built-in agent's records are told as a coding agent's events are."""
    if path.startswith("events/"):
        return list((await stored.read(SessionEvent, [path])).values())
    if path.startswith("calls/"):
        return [each for call in (await stored.read(Call, [path])).values() for each in await _of_call(stored, call)]
    records = (await stored.read(ToolCallRecord, [path])).values()
    return [each for record in records for each in await _of_tool_call(stored, record)]


async def _of_call(stored: Stored, call: Call) -> list[SessionEvent]:
    event = partial(SessionEvent, task=call.task, at=call.finished_at)
    figures = call.model_dump(include={"input_tokens", "output_tokens", "cost_usd"})
    charged = event(kind="model_call", name=call.model, seconds=call.seconds, **figures)
    if call.part:
        return [event(kind="notice", text="A part of its input was condensed to fit the model."), charged]
    # Replies and results have entries of their own.
    messages = [it for it in json.loads(await stored.files.file(call.request)) if it["role"] in ("system", "user")]
    reply = await stored.files.text(call.reply)
    return [
        *(event(kind="prompt", at=call.started_at, text=text_of(each)) for each in messages),
        charged,
        *([event(kind="message", text=reply)] if reply else []),
        *([event(kind="notice", text=call.complaint, is_error=True)] if call.complaint else []),
        *(event(kind="tool_call", name=each.name, text=each.arguments) for each in call.tool_calls),
    ]


async def _of_tool_call(stored: Stored, record: ToolCallRecord) -> list[SessionEvent]:
    event = partial(SessionEvent, task=record.task, name=record.name)
    result = await stored.files.text(record.result)
    answer = event(kind="tool_result", at=record.finished_at, text=result, is_error=record.is_error)
    asked = [event(kind="tool_call", at=record.started_at, text=record.arguments)] if record.name == "cmd" else []
    return [*asked, answer.model_copy(update={"seconds": record.seconds})]


def _entry(id_: str, event: SessionEvent) -> TranscriptEntry:
    return TranscriptEntry(
        id=id_,
        at=event.at,
        attempt=notes.title_of(event.task),
        kind=event.kind,
        heading=Entry(event, 0, "").heading,
        text=event.text[:_LONGEST_ENTRY].encode(errors="replace").decode(),
        is_cut=len(event.text) > _LONGEST_ENTRY,
        is_error=event.is_error,
        cost_usd=event.cost_usd,
    )
