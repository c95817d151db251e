"""What a caller has read from the API server in the last seconds, which all of that caller's pages share."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from http import HTTPStatus
from typing import Any, TypeVar

from cachetools import TLRUCache

from godotz.api.base import Ref
from godotz.api.values import Json
from godotz.clients.kube import Kube, KubeApiError, Selection
from godotz.teams.access import if_permitted

T = TypeVar("T")
Shared = TLRUCache[tuple[str, Hashable, float], asyncio.Future[Any]]
"""By the caller, what was read, and for how many seconds it serves."""

_SHARED_SECONDS = 3
_MOST_READS = 10_000


def new_shared() -> Shared:
    return TLRUCache(_MOST_READS, lambda key, _, now: now + key[2])


class Reads:
    def __init__(self, kube: Kube, caller_key: str, shared: Shared, *, is_fresh: bool = False) -> None:
        """`is_fresh` reads again, for a page whose user has just changed something."""
        self.kube = kube
        self._caller_key = caller_key
        self._shared = shared
        self._renewed: set[Hashable] | None = set() if is_fresh else None

    async def objects(self, kind: str, namespace: str) -> list[Json] | None:
        """None if the caller may not list them."""
        return await self.once((kind, namespace), lambda: if_permitted(self._list(kind, namespace)))

    async def names(self, kind: str, namespace: str) -> list[str] | None:
        async def read() -> list[str]:
            pages = self.kube.pages(Selection(kind, namespace, metadata_only=True))
            return [raw["metadata"]["name"] async for items, _ in pages for raw in items]

        return await self.once(("names", kind, namespace), lambda: if_permitted(read()))

    async def record(self, ref: Ref) -> Json | None:
        """None also if the caller may not read it."""
        return await self.once(ref, lambda: if_permitted(self.kube.get(ref)))

    async def once(self, what: Hashable, read: Callable[[], Awaitable[T]], seconds: float = _SHARED_SECONDS) -> T:
        def forget_failure(done: asyncio.Future[T]) -> None:
            if done.cancelled() or done.exception():
                self._shared.pop(key, None)

        key = (self._caller_key, what, seconds)
        reading = self._shared.get(key)
        if reading is None or (self._renewed is not None and what not in self._renewed):
            reading = self._shared[key] = asyncio.ensure_future(read())
            reading.add_done_callback(forget_failure)
        if self._renewed is not None:
            self._renewed.add(what)
        found: T = await asyncio.shield(reading)
        return found

    async def _list(self, kind: str, namespace: str) -> list[Json]:
        try:
            return await self.kube.list(kind, namespace)
        except KubeApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:  # a cluster from before there was such a kind
                return []
            raise
