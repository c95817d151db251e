"""A worker's view of the pauses. It reads one file for all its runs, and only while it has work."""

import asyncio
import math
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from godotz.clients.object_store import Store
from godotz.errors import GodotzError
from godotz.swarm.run.grant import Grant
from godotz.swarm.run.pauses import CLUSTER, PausedScopes

T = TypeVar("T")

SHORT_PAUSE_SECONDS = 10
"""Work that can begin again is only frozen for so long, and then stopped."""
_FRESH_SECONDS = 0.4
_LOOK_SECONDS = 0.1
_READ_TIMEOUT_SECONDS = 10


class PausedError(Exception):
    """Ends an activity, which the workflow starts again after the pause. Meanwhile it holds nothing on a worker."""


class PauseWatch:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._scopes: frozenset[str] = frozenset()
        self._read_at = -math.inf
        self._reading: asyncio.Task[None] | None = None

    async def scopes(self, *, is_fresh: bool = False) -> frozenset[str]:
        """The last that were read, if the store fails. The policy lease then stops sandboxed work by itself."""
        if is_fresh:
            await self._read()
        elif time.monotonic() - self._read_at > _FRESH_SECONDS:
            if self._reading is None or self._reading.done():
                self._reading = asyncio.create_task(self._read())
            await asyncio.shield(self._reading)
        return self._scopes

    async def _read(self) -> None:
        began = time.monotonic()
        found = None
        with suppress(GodotzError, TimeoutError):
            async with asyncio.timeout(_READ_TIMEOUT_SECONDS):
                found = frozenset((await PausedScopes.read(self._store)).scopes)
        if began > self._read_at:
            self._scopes = self._scopes if found is None else found
            self._read_at = began


class RunPause:
    def __init__(self, watch: PauseWatch, run_id: str, grant: Grant) -> None:
        self._watch = watch
        self._of_neighbours = {CLUSTER, run_id.partition("/")[0]}
        self._scopes = self._of_neighbours | {id_ for id_, _ in grant.lineage(run_id)}

    async def holds(self) -> bool:
        return not self._scopes.isdisjoint(await self._watch.scopes())

    async def refuse(self) -> None:
        """Raises `PausedError` during a pause. It reads again first, since the workflow hears of a resume at once."""
        if await self.holds() and not self._scopes.isdisjoint(await self._watch.scopes(is_fresh=True)):
            raise PausedError

    async def until_begun(self) -> None:
        while not await self.holds():  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_SECONDS)

    async def until_over(self) -> None:
        while await self.holds():  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_SECONDS)

    async def giving_way(self, work: Coroutine[Any, Any, T]) -> T:
        """For work that other runs of the namespace may wait for. Raises `PausedError` if they would wait long."""
        return await first_of(work, self._raise_when_paused_alone())

    async def _raise_when_paused_alone(self) -> Any:
        last_at_work = time.monotonic()
        while time.monotonic() - last_at_work <= SHORT_PAUSE_SECONDS:
            await asyncio.sleep(_LOOK_SECONDS)
            if not (await self.holds() and self._of_neighbours.isdisjoint(await self._watch.scopes())):
                last_at_work = time.monotonic()
        raise PausedError


async def first_of(*work: Coroutine[Any, Any, T]) -> T:
    """Returns or raises what the first to end does, and cancels the others."""
    tasks = list(map(asyncio.create_task, work))
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
