"""The operator's own events, on their way to the trail.

A reconcile reports what it finds, each time. So nothing waits for the database, and what a crash loses here is
reported again after it.
"""

import asyncio
from typing import TYPE_CHECKING

from cachetools import LRUCache

from godotz.audit.events import Event

if TYPE_CHECKING:
    from godotz.audit.trail import Trail


class Recorder:
    def __init__(self) -> None:
        self.pending: dict[str, Event] = {}
        self.has_news = asyncio.Event()
        self.trail: Trail | None = None
        """For reading, once its schema is up to date."""
        self._seen: LRUCache[str, None] = LRUCache(100_000)

    def has(self, id_: str) -> bool:
        return id_ in self._seen

    def has_written(self, id_: str) -> bool:
        return id_ in self._seen and id_ not in self.pending

    def record(self, event: Event) -> None:
        if event.id not in self._seen:
            self._seen[event.id] = None
            self.pending[event.id] = event
            self.has_news.set()
