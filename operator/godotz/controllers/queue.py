"""A work queue that holds each object once, and never hands one out to two workers at a time."""

import asyncio

from godotz.api.base import Ref


class WorkQueue:
    def __init__(self) -> None:
        self._ready: asyncio.Queue[Ref] = asyncio.Queue()
        self._wanted: set[Ref] = set()
        self._active: set[Ref] = set()
        self._timers: dict[Ref, asyncio.TimerHandle] = {}

    def add(self, ref: Ref) -> None:
        if timer := self._timers.pop(ref, None):
            timer.cancel()
        if ref not in self._wanted:
            self._wanted.add(ref)
            if ref not in self._active:
                self._ready.put_nowait(ref)

    def add_after(self, ref: Ref, seconds: float) -> None:
        """Of several times, the earliest holds."""
        loop, timer = asyncio.get_running_loop(), self._timers.get(ref)
        if timer and timer.when() <= loop.time() + seconds:
            return
        if timer:
            timer.cancel()
        self._timers[ref] = loop.call_later(seconds, self.add, ref)

    async def take(self) -> Ref:
        ref = await self._ready.get()
        self._wanted.remove(ref)
        self._active.add(ref)
        return ref

    def done(self, ref: Ref) -> None:
        self._active.remove(ref)
        if ref in self._wanted:
            self._ready.put_nowait(ref)
