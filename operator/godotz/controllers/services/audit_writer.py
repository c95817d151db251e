"""The trail's only writer. It takes the operator's events, the gateways' and the workers', and anchors the chain."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from godotz.audit.database import migrate
from godotz.audit.entries import TRAIL, Anchor
from godotz.audit.events import Event
from godotz.audit.spool import Spool
from godotz.audit.trail import Trail
from godotz.controllers.runtime.background import persist
from godotz.controllers.runtime.context import Backends
from godotz.controllers.runtime.objects import Objects
from godotz.errors import StalledError

_BATCH = 1000
# Between two writes, so that a busy minute takes few transactions.
_PAUSE_SECONDS = 0.25
_ANCHOR_SECONDS = 5
# Listing an S3 bucket costs money, so at rest it is done seldom.
_BUSY_FOR_SECONDS = 30


class AuditWriter:
    def __init__(self, trail: Trail, objects: Objects, backends: Backends) -> None:
        self.trail = trail
        self.is_open = asyncio.Event()
        self._objects = objects
        self._recorder = backends.audit
        self._calls = backends.calls
        self._spool = Spool(backends.store, backends.seal)
        self._head = (0, "")
        self._grew_at = time.monotonic()
        self._growth = asyncio.Condition()

    @property
    def length(self) -> int:
        return self._head[0]

    async def collect(self) -> None:
        jobs = {"audit-calls": self._of_gateways, "audit-tools": self._of_workers, "audit-anchor": self._anchor}
        await asyncio.gather(*map(persist, jobs, jobs.values()))

    async def write_own(self) -> None:
        try:
            await persist("audit", self._own)
        finally:
            with suppress(Exception):
                self.trail.append(islice(self._recorder.pending.values(), _BATCH))

    async def append(self, events: list[Event]) -> None:
        await self.is_open.wait()
        async with self._growth:
            head = await asyncio.to_thread(self.trail.append, events)
            if head != self._head:
                self._head = head
                self._grew_at = time.monotonic()
                self._growth.notify_all()

    async def grown_past(self, seq: int) -> None:
        async with self._growth:
            await self._growth.wait_for(lambda: self._head[0] > seq)

    async def _own(self, succeeded: Callable[[], None]) -> None:
        await asyncio.to_thread(migrate, self.trail.engine)
        self._recorder.trail = self.trail
        self.is_open.set()
        while True:
            events = list(islice(self._recorder.pending.values(), _BATCH))
            await self.append(events)
            succeeded()
            for event in events:
                del self._recorder.pending[event.id]
            if not self._recorder.pending:
                self._recorder.has_news.clear()
                await self._recorder.has_news.wait()
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _of_gateways(self, succeeded: Callable[[], None]) -> None:
        if calls := await self._calls.waiting():
            await self.append(list(calls.values()))
            await self._calls.remove(list(calls))
            await asyncio.sleep(_PAUSE_SECONDS)
        succeeded()

    async def _of_workers(self, succeeded: Callable[[], None]) -> None:
        events, paths = await self._spool.waiting()
        if paths:
            await self.append(events)
            await self._spool.remove(paths)
        succeeded()
        if time.monotonic() - self._grew_at > _BUSY_FOR_SECONDS:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.grown_past(self._head[0]), _BUSY_FOR_SECONDS)
        await asyncio.sleep(1)

    async def _anchor(self, succeeded: Callable[[], None]) -> None:
        await self.is_open.wait()
        last = self._objects.state(Anchor, TRAIL)
        if last and not await asyncio.to_thread(self.trail.holds, last):
            message = f"The audit trail lacks entry {last.seq}. Restore it, or accept that and delete"
            raise StalledError("BrokenChain", f"{message} {Anchor.location(TRAIL)}.")
        succeeded()
        await self.grown_past(last.seq if last else 0)
        await self._objects.put_state(Anchor(about=TRAIL, seq=self._head[0], hash=self._head[1]))
        await asyncio.sleep(_ANCHOR_SECONDS)
