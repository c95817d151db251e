"""Each model call as an event, in a Redis stream, until the operator has put it in the audit trail."""

import time
from typing import Any

from redis import RedisError

from godotz.audit.events import Event
from godotz.ledger.client import RedisClient
from godotz.ledger.ledger import CALLS, Ledger

_BATCH = 1000
# Longer than a gateway takes to renew its leases, once it can reach Redis again.
_SWEEP_SECONDS = 5


class CallLog:
    def __init__(self, redis: RedisClient) -> None:
        self._redis = redis
        self._ledger = Ledger(redis)
        self._overdue: list[str] = []
        self._sweep_at = 0.0

    async def waiting(self) -> dict[bytes, Event]:
        """It waits a few seconds for the first."""
        try:
            if time.monotonic() >= self._sweep_at:
                await self.sweep()
            found: Any = await self._redis.xread({CALLS: "0"}, count=_BATCH, block=5000)
        except RedisError:
            self._overdue = []  # the gateways could not reach it either
            raise
        return {id_: Event.load(fields[b"event"]) for _, entries in found for id_, fields in entries}

    async def oldest(self) -> Event | None:
        """Of those that the audit trail may not have yet."""
        entries: Any = await self._redis.xrange(CALLS, count=1)
        return Event.load(entries[0][1][b"event"]) if entries else None

    async def sweep(self) -> None:
        """Logs the calls whose gateway has gone: those that were overdue at the last sweep, and still are."""
        self._overdue = await self._ledger.log_abandoned(self._overdue)
        self._sweep_at = time.monotonic() + _SWEEP_SECONDS

    async def remove(self, ids: list[bytes]) -> None:
        await self._redis.xdel(CALLS, *ids)
