"""Server-sent events: those of one run, and the changes of all."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response
from pydantic import BaseModel, StringConstraints
from sse_starlette import EventSourceResponse, ServerSentEvent

from godotz.api import SwarmRun
from godotz.errors import GodotzError, StalledError
from godotz.runs.transcript import Transcript
from godotz.web.caller import Caller, CurrentCaller
from godotz.web.errors import status_of
from godotz.web.live.access import CallersRuns
from godotz.web.live.runs import LiveRuns, RunState
from godotz.web.rest.event_ids import END, Progress
from godotz.web.rest.outputs import is_lasting, with_outputs
from godotz.web.rest.parameters import NAMESPACE_PATTERN, RUN, Name, Namespace
from godotz.web.rest.responses import RunChanges, RunName, RunProgress, RunSummary

router = APIRouter(tags=["events"])
KEEP_ALIVE_SECONDS = 15
_TRANSCRIPT_SECONDS = 1
_BETWEEN_CHANGES_SECONDS = 0.25
_MOST_NAMESPACES = 50
_EVENTS: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}}

_Namespaces = list[Annotated[str, StringConstraints(pattern=NAMESPACE_PATTERN, max_length=63)]]
_Events = AsyncGenerator[ServerSentEvent, None]


@router.get(
    RUN + "/events",
    response_class=Response,
    responses=_EVENTS | {204: {"description": "Last-Event-ID is that of the event `end`."}},
)
async def follow_run(
    namespace: Namespace,
    name: Name,
    caller: CurrentCaller,
    runs: CallersRuns,
    transcript: Annotated[bool, Query(description="False leaves the transcript out.")] = True,
    prompts: Annotated[bool, Query(description="Adds what each model was told.")] = False,
    last_event_id: Annotated[str, Header(alias="Last-Event-ID", description="Resumes after that event.")] = "",
) -> Response:
    """Sends `state` (a RunProgress) at once and after each change, and `transcript` for each entry.

    It ends with `end` (a RunDetail), or else with `refused` (an error and its `status`). `notice` says why there is no
    transcript.
    """
    states = runs.follow(namespace, name)
    first = await anext(states)
    if last_event_id == END and first.run.is_finished:
        return Response(status_code=204)  # which tells a browser not to connect again
    progress = Progress.of(last_event_id)
    entries = _Entries(Transcript(with_prompts=prompts) if transcript else None, progress, caller)
    return _stream(_run_events(first, states, entries, caller))


@router.get("/changes", response_class=Response, responses=_EVENTS)
async def follow_changes(
    caller: CurrentCaller,
    runs: CallersRuns,
    namespace: Annotated[_Namespaces, Query(max_length=_MOST_NAMESPACES, description="Default: all.")] = [],  # noqa: B006
) -> Response:
    """Sends `runs` with the runs that have `changed` and those that were `deleted`, up to four times a second.

    `reset` comes first, and whenever anything may have changed. It ends with `refused` (an error and its `status`).
    """
    if caller.namespace and set(namespace) - {caller.namespace}:
        raise StalledError("NotFound", f"This console shows only the namespace '{caller.namespace}'.")
    namespaces = [caller.namespace] if caller.namespace else namespace
    for each in namespaces or [""]:  # so that a refusal has its own status
        await runs.index(each, only_first_page=True)
    return _stream(_change_events(runs, namespaces))


class _Entries:
    """The part of a transcript that one stream has yet to send."""

    def __init__(self, transcript: Transcript | None, progress: Progress, caller: Caller) -> None:
        self.progress = progress
        self._transcript = transcript
        self._caller = caller
        self._has_resumed = False

    async def news(self, run: SwarmRun) -> AsyncIterator[ServerSentEvent]:
        if not (self._transcript and run.status.started_at):
            return
        try:
            async with self._caller.data.files(run) as files:
                items = sorted(await self._transcript.news(run, files), key=lambda each: (not each.has_time, each.id))
                if not self._has_resumed:
                    items, self._has_resumed = self.progress.resume(items), True
                for item in items:
                    entry = {"id": item.id} | await self._transcript.as_json(item, files)
                    self.progress.add(item)
                    yield _event("transcript", entry, str(self.progress))
        except GodotzError as error:
            if not is_lasting(error):
                raise
            self._transcript = None
            yield _event("notice", {"reason": error.reason, "message": error.message})


async def _run_events(
    state: RunState, states: AsyncGenerator[RunState, None], entries: _Entries, caller: Caller
) -> _Events:
    while True:
        yield _event("state", RunProgress.of(state), str(entries.progress))
        async for event in entries.news(state.run):
            yield event
        if state.run.is_finished:
            yield _event("end", await with_outputs(state, caller), END)
            return
        upcoming = asyncio.ensure_future(anext(states))
        upcoming.add_done_callback(lambda task: task.cancelled() or task.exception())  # the client may have left
        try:
            while not (await asyncio.wait([upcoming], timeout=_TRANSCRIPT_SECONDS))[0]:
                async for event in entries.news(state.run):
                    yield event
        finally:
            upcoming.cancel()
        state = upcoming.result()


async def _change_events(runs: LiveRuns, namespaces: list[str]) -> _Events:
    async with aclosing(runs.changes(namespaces)) as feed:
        async for changes in feed:
            if changes.is_reset:
                yield _event("reset", {})
            else:
                deleted = [RunName(namespace=row.namespace, name=row.name) for row in changes.deleted]
                yield _event("runs", RunChanges(changed=list(map(RunSummary.of_row, changes.changed)), deleted=deleted))
            await asyncio.sleep(_BETWEEN_CHANGES_SECONDS)


def _stream(events: _Events) -> Response:
    async def until_refused() -> _Events:
        try:
            async with aclosing(events):
                async for event in events:
                    yield event
        except GodotzError as error:
            yield _event("refused", {"status": status_of(error), "reason": error.reason, "message": error.message})

    return EventSourceResponse(until_refused(), ping=KEEP_ALIVE_SECONDS, sep="\n")


def _event(name: str, data: BaseModel | dict[str, Any], id_: str | None = None) -> ServerSentEvent:
    """In ASCII, since some clients end a line at U+2028 or U+0085."""
    text = json.dumps(data.model_dump(mode="json") if isinstance(data, BaseModel) else data)
    return ServerSentEvent(text, event=name, id=id_, sep="\n")
