"""A worker polls several queues, and has one number of slots for them all."""

import asyncio
from typing import Any

from temporalio import activity
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor


class Slots(Interceptor):
    """Also keeps up each activity's heartbeat, while it waits and while it runs."""

    def __init__(self, number: int) -> None:
        self._free = asyncio.Semaphore(number)

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _InSlot(next, self._free)


class _InSlot(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, free: asyncio.Semaphore) -> None:
        super().__init__(next)
        self._free = free

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        beating = asyncio.create_task(_beat())
        try:
            async with self._free:
                return await super().execute_activity(input)
        finally:
            beating.cancel()


async def _beat() -> None:
    while True:
        await asyncio.sleep(1)
        activity.heartbeat()
