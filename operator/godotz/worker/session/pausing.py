"""A session in a pause. Its harness is frozen, but its timers run on, so a long pause stops it where nothing is lost.

That is between two tool calls, with a harness that can load its session again. A reply that it has not acted on is
saved, and answers the first call of the resumed session, so that it is not paid for twice.
"""

import asyncio
import time
from typing import NamedTuple

from godotz.swarm.client.model_client import Reply
from godotz.swarm.run.session_files import KeptReply, SessionFiles
from godotz.worker import pause_watch
from godotz.worker.pause_watch import PausedError, RunPause
from godotz.worker.session.saved import SessionSaver
from godotz.worker.session.updates import Updates

_LOOK_SECONDS = 0.1


class Request(NamedTuple):
    shape: str
    """Tells a call of the conversation from one for a title or a summary."""
    size: int


class _Answered(NamedTuple):
    request: Request
    reply: Reply
    tool_calls: int
    """That the session had made by then."""


class SessionPauses:
    def __init__(self, pause: RunPause, files: SessionFiles, saver: SessionSaver, updates: Updates) -> None:
        self.calls_in_flight = 0
        self.can_be_loaded = True
        self.has_met_long_pause = False
        self._pause = pause
        self._files = files
        self._saver = saver
        self._updates = updates
        self._last: _Answered | None = None

    async def kept_reply_to(self, request: Request) -> Reply | None:
        """Each call of the conversation shows that the reply before it has been used, or is not wanted."""
        if self._last and request.size >= self._last.request.size // 2:
            self._last = None
        kept = self._saver.state.kept_reply
        if kept is None or request.size < kept.request_size // 2:
            return None
        self.drop_kept_reply()
        if request.shape != kept.request_shape:
            return None
        return Reply(200, await self._files.file(kept.body), kept.headers)

    def drop_kept_reply(self) -> None:
        self._saver.note(kept_reply=None)

    def note_reply(self, request: Request, reply: Reply) -> None:
        is_on_the_side = self._updates.is_within_tool_call or (self._last and request.size < self._last.request.size)
        if not is_on_the_side:
            self._last = _Answered(request, reply, self._saver.state.tool_calls)

    def note_turn_ended(self) -> None:
        self._last = None

    async def keep_watching(self) -> None:
        """Raises `PausedError` when the harness is to be stopped."""
        while True:
            await self._pause.until_begun()
            await self._wait_out()

    async def _wait_out(self) -> None:
        began = time.monotonic()
        kept = None
        while await self._pause.holds():
            is_long = time.monotonic() - began > pause_watch.SHORT_PAUSE_SECONDS
            self.has_met_long_pause |= is_long
            if kept is not self._unused:
                kept = self._unused
                await self._keep(kept)  # at once, since the worker may be stopped
            elif is_long and self.can_be_loaded and not (self.calls_in_flight or self._updates.is_within_tool_call):
                raise PausedError
            await asyncio.sleep(_LOOK_SECONDS)
        if kept:  # the harness has the reply too
            await self._keep(None)

    @property
    def _unused(self) -> _Answered | None:
        has_acted = self._last and self._last.tool_calls != self._saver.state.tool_calls
        return None if has_acted or self._updates.is_within_tool_call else self._last

    async def _keep(self, answered: _Answered | None) -> None:
        self.drop_kept_reply()
        if answered:
            request, reply, _ = answered
            headers = {name.lower(): value for name, value in reply.headers.items()}
            body = await self._files.put_file(reply.body)
            kept = KeptReply(request_shape=request.shape, request_size=request.size, headers=headers, body=body)
            self._saver.note(kept_reply=kept)
        await self._saver.save()
