"""A worker polls several queues, and has one number of slots for them all."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from temporalio import activity
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor


class Slots(Interceptor):
    """Also keeps up each activity's heartbeat, while it waits and while it runs."""

    def __init__(self, number: int) -> None:
        self.free = asyncio.Semaphore(number)
        self.taken: set[asyncio.Task[Any]] = set()

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _InSlot(next, self)

    def give_up(self) -> None:
        """Ends what is under way, which Temporal then retries elsewhere."""
        for task in self.taken:
            task.cancel()


class _InSlot(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, slots: Slots) -> None:
        super().__init__(next)
        self._slots = slots

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        task = asyncio.current_task()
        assert task
        self._slots.taken.add(task)
        try:
            async with heartbeat(), self._slots.free:
                return await super().execute_activity(input)
        finally:
            self._slots.taken.remove(task)


@asynccontextmanager
async def heartbeat() -> AsyncIterator[None]:
    async def beat() -> None:
        while True:
            await asyncio.sleep(1)
            activity.heartbeat()

    beating = asyncio.create_task(beat())
    try:
        yield
    finally:
        beating.cancel()
