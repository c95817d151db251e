"""Each key shows its namespace's quota, so spend on one key must reach the status of the others."""

import asyncio

from godotz.controllers.runtime.cache import Cache, in_namespace
from godotz.controllers.runtime.context import Wake

_ROUND_SECONDS = 1
_KEY_SECONDS = 0.2


class QuotaUpdates:
    """Goes through a namespace's keys in turn, so its writes a second do not grow with their number."""

    def __init__(self, cache: Cache, wake: Wake) -> None:
        self._cache = cache
        self._wake = wake
        self._outdated: set[str] = set()
        self._rounds: dict[str, asyncio.Task[None]] = {}

    def note_spend(self, namespace: str) -> None:
        self._outdated.add(namespace)
        if namespace not in self._rounds:
            self._rounds[namespace] = asyncio.create_task(self._go_round(namespace))

    async def _go_round(self, namespace: str) -> None:
        while namespace in self._outdated:
            await asyncio.sleep(_ROUND_SECONDS)
            self._outdated.remove(namespace)
            for ref in self._cache.refs("VirtualKey", in_namespace(namespace)):
                entry = self._cache.entry(ref)
                if entry and "quota" in entry.raw.get("status", {}):
                    self._wake(ref)
                    await asyncio.sleep(_KEY_SECONDS)
        del self._rounds[namespace]
