"""What has changed since a reader last looked. A slow reader gets only the last word on each run."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from godotz.errors import GodotzError
from godotz.web.live.rows import RunRow

MOST_CHANGES = 500


class Changes(NamedTuple):
    changed: list[RunRow]
    deleted: list[RunRow]
    is_reset: bool
    """Anything may have changed, so the reader should read again all that it shows."""


class Listener:
    def __init__(self, namespaces: frozenset[str] = frozenset(), name: str = "") -> None:
        """What is empty stands for all."""
        self._namespaces = namespaces
        self._name = name
        self._pending: dict[tuple[str, str], tuple[RunRow, bool]] = {}
        self._is_reset = False
        self._error: GodotzError | None = None
        self._has_news = asyncio.Event()

    def tell(self, row: RunRow, *, is_deleted: bool = False) -> None:
        if self._name in ("", row.name) and (not self._namespaces or row.namespace in self._namespaces):
            self._pending[row.namespace, row.name] = row, is_deleted
            self._has_news.set()
            if len(self._pending) > MOST_CHANGES:
                self.reset()

    def reset(self) -> None:
        self._pending.clear()
        self._is_reset = True
        self._has_news.set()

    def fail(self, error: GodotzError) -> None:
        self._error = error
        self._has_news.set()

    async def wait(self, seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._has_news.wait()

    async def next(self) -> Changes:
        """Raises what has ended the watch."""
        await self.wait()
        if self._error:
            raise self._error.with_traceback(None)
        pending, is_reset = self._pending.values(), self._is_reset
        self._pending, self._is_reset = {}, False
        self._has_news.clear()
        return Changes([row for row, gone in pending if not gone], [row for row, gone in pending if gone], is_reset)
