"""A worker polls several queues, and has one number of slots for them all."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from prometheus_client import Gauge, Histogram
from temporalio import activity
from temporalio.worker import (
    ActivityInboundInterceptor,
    CustomSlotSupplier,
    ExecuteActivityInput,
    Interceptor,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
)

from godotz.clients.temporal import heartbeat
from godotz.worker.pause_watch import RunPause

_ACTIVITIES = Histogram(
    "godotz_worker_activity_seconds", "With the wait for a slot.", ["activity", "result"], buckets=(0.1, 1, 10, 60, 600)
)
_BUSY = Gauge("godotz_worker_busy_slots", "Activities under way.", ["activity"])
_CURRENT = ContextVar["Slots | None"]("slots", default=None)


class Slots(Interceptor):
    """Also keeps up each activity's heartbeat, while it waits and while it runs."""

    def __init__(self, number: int, most_frozen: int = 0) -> None:
        """So many activities of paused runs take no slot. They keep their memory, so there is a limit."""
        self.number = number
        self.most_frozen = most_frozen
        self.frozen = 0
        self.taken: set[asyncio.Task[Any]] = set()
        self.suppliers: WeakSet[QueueSlots] = WeakSet()
        self._free = asyncio.Semaphore(number)
        self._owed = 0

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _InSlot(next, self)

    def give_up(self) -> None:
        """Ends what is under way, which Temporal then retries elsewhere."""
        for task in self.taken:
            task.cancel()

    @asynccontextmanager
    async def one(self) -> AsyncIterator[None]:
        await self._free.acquire()
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)
            self._release()

    async def lend_during(self, pause: RunPause) -> None:
        """Others use the slot during each pause. After it the work goes on at once, since its run's clock does."""
        while True:
            await pause.until_begun()
            if self.frozen >= self.most_frozen:
                await asyncio.sleep(1)
                continue
            self.frozen += 1
            self._release()
            for supplier in self.suppliers:
                supplier.has_room.set()
            try:
                await pause.until_over()
            finally:
                self.frozen -= 1
                if self._free.locked():
                    self._owed += 1
                else:
                    await self._free.acquire()

    def _release(self) -> None:
        if self._owed:
            self._owed -= 1
        else:
            self._free.release()


@asynccontextmanager
async def lent_during(pause: RunPause) -> AsyncIterator[None]:
    """The slot of the current activity."""
    slots = _CURRENT.get()
    lending = asyncio.create_task(slots.lend_during(pause)) if slots and slots.most_frozen else None
    try:
        yield
    finally:
        if lending:
            lending.cancel()


class QueueSlots(CustomSlotSupplier):
    """Has Temporal's worker take as many tasks from one queue as there are slots, beside the frozen ones."""

    def __init__(self, slots: Slots) -> None:
        self.has_room = asyncio.Event()
        self._slots = slots
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()  # the SDK calls from threads of its own
        self._issued = 0
        slots.suppliers.add(self)

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        while (permit := self.try_reserve_slot(ctx)) is None:
            self.has_room.clear()
            await self.has_room.wait()
        return permit

    def try_reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit | None:
        with self._lock:
            if self._issued >= self._slots.number + self._slots.frozen:
                return None
            self._issued += 1
        return SlotPermit()

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        with self._lock:
            self._issued -= 1
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.has_room.set)


class _InSlot(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, slots: Slots) -> None:
        super().__init__(next)
        self._slots = slots

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        if activity.info().is_local:  # its workflow task stays open meanwhile, so it must not wait for a slot
            return await super().execute_activity(input)
        task = asyncio.current_task()
        assert task
        self._slots.taken.add(task)
        name = activity.info().activity_type
        began = time.monotonic()
        result = "failed"
        try:
            async with heartbeat(), self._slots.one():
                with _BUSY.labels(name).track_inprogress():
                    returned = await super().execute_activity(input)
                    result = "succeeded"
                return returned
        finally:
            _ACTIVITIES.labels(name, result).observe(time.monotonic() - began)
            self._slots.taken.remove(task)
