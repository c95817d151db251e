"""One list and watch of SwarmRuns, with one caller's token.

The API server ends each watch after `WATCH_SECONDS`, and checks the token and the rights again for the next. So what
is kept here never outlasts the right to read it by more than `UNCONFIRMED_SECONDS`.
"""

import asyncio
import json
import time
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from functools import cached_property
from http import HTTPStatus
from weakref import WeakValueDictionary

from cachetools import LRUCache

from godotz.api import SwarmRun
from godotz.api.values import Json
from godotz.clients.kube import Kube, KubeApiError, Selection
from godotz.errors import GodotzError, UnavailableError
from godotz.runs.commands import whole_run
from godotz.web.live.index import RunIndex
from godotz.web.live.listener import Listener
from godotz.web.live.rows import RunRow

UNCONFIRMED_SECONDS = 30
IDLE_SECONDS = 120
RETRY_SECONDS = 1


class WholeRun:
    """Parsed only if it is read before it changes again."""

    def __init__(self, raw: Json) -> None:
        self._json = json.dumps(raw | {"metadata": raw["metadata"] | {"managedFields": None}})
        self.version = int(raw["metadata"]["resourceVersion"])
        self.size = len(self._json)

    @cached_property
    def run(self) -> SwarmRun:
        return whole_run(json.loads(self._json))


WholeRuns = LRUCache[tuple["Watch", str, str], WholeRun]
"""One bound for all watches. Each reads only its own entries."""


class Watch:
    def __init__(self, kube: Kube, namespace: str, whole: WholeRuns, make_room: Callable[["Watch"], None]) -> None:
        """An empty namespace means all. `make_room` is called as it grows, and may raise."""
        self.index = RunIndex()
        self.is_listed = False
        self.error: GodotzError | None = None
        """Why it has ended."""
        self.used_at = time.monotonic()
        self._kube = kube
        self._selection = Selection("SwarmRun", namespace)
        self._whole = whole
        self._make_room = make_room
        self._version = 0
        self._listeners: set[Listener] = set()
        self._first_reads: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._has_first_page = asyncio.Event()
        self._has_list = asyncio.Event()
        self.task = asyncio.create_task(self._run())

    @property
    def has_listeners(self) -> bool:
        return bool(self._listeners)

    async def listed(self, *, only_first_page: bool = False) -> RunIndex:
        with self.listening(Listener()):  # so that it does not count as idle
            await (self._has_first_page if only_first_page else self._has_list).wait()
        if self.error:
            raise self.error.with_traceback(None)
        return self.index

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        self._listeners.add(listener)
        if self.error:
            listener.fail(self.error)
        try:
            yield
        finally:
            self._listeners.discard(listener)
            self.used_at = time.monotonic()

    def run(self, namespace: str, name: str) -> SwarmRun | None:
        """None unless it has been read whole, and is known to be current."""
        row = self.index.get(namespace, name)
        kept = self._whole.get((self, namespace, name))
        return kept.run if self.is_listed and row and kept and kept.version >= row.version else None

    def first_read(self, namespace: str, name: str) -> asyncio.Lock:
        """Held while a run is fetched, so that pages that open together ask for it once."""
        return self._first_reads.setdefault((namespace, name), asyncio.Lock())

    def keep(self, raw: Json) -> None:
        """Takes a run that was read or written beside the watch, and keeps it whole from now on."""
        row = RunRow.of(raw)
        if self.error is None:
            self._keep_whole(row, raw)
            if row.version > self._version:  # or the watch is past it, and may have seen its deletion
                self._put(row)

    def end(self, error: GodotzError) -> None:
        if self.error:
            return
        self.error = error
        self.is_listed = False
        self.index = RunIndex()
        for key in [each for each in self._whole if each[0] is self]:
            del self._whole[key]
        for listener in self._listeners:
            listener.fail(error)
        self._has_first_page.set()
        self._has_list.set()
        self.task.cancel()

    async def _run(self) -> None:
        try:
            async with asyncio.timeout(UNCONFIRMED_SECONDS) as lease:
                while self.has_listeners or time.monotonic() - self.used_at < IDLE_SECONDS:
                    await self._step(lease)
        except GodotzError as error:
            self.end(error)
        except TimeoutError:
            message = f"The API server has not answered for {UNCONFIRMED_SECONDS} s. `omc doctor` says what is down."
            self.end(UnavailableError("ClusterUnavailable", message))
        finally:
            self.end(WatchStopped())

    async def _step(self, lease: asyncio.Timeout) -> None:
        began = asyncio.get_running_loop().time()
        try:
            if not self.is_listed:
                await self._list(lease)
            await self._follow(lease)
        except KubeApiError as error:
            if error.status != HTTPStatus.GONE:
                raise
            self.is_listed = False
            self._has_list.clear()
        except UnavailableError:
            if not self.is_listed:  # a reader is waiting
                raise
        await asyncio.sleep(began + RETRY_SECONDS - asyncio.get_running_loop().time())

    async def _list(self, lease: asyncio.Timeout) -> None:
        seen = set()
        version = 0
        async for items, version in self._kube.pages(self._selection):  # noqa: B007
            lease.reschedule(asyncio.get_running_loop().time() + UNCONFIRMED_SECONDS)
            for row in map(RunRow.of, items):
                seen.add((row.namespace, row.name))
                self.index.put(row)
            self._make_room(self)
            self._has_first_page.set()
        for row in [each for each in self.index if (each.namespace, each.name) not in seen and each.version <= version]:
            self._remove(row)
        self._version = version
        self.is_listed = True
        self._has_list.set()
        for listener in self._listeners:
            listener.reset()

    async def _follow(self, lease: asyncio.Timeout) -> None:
        """The rights were checked when the watch was opened, and that is known once it has given something or ended."""
        until = asyncio.get_running_loop().time() + UNCONFIRMED_SECONDS
        async with aclosing(self._kube.events(self._selection, self._version)) as events:
            async for type_, raw in events:
                lease.reschedule(until)
                self._version = int(raw["metadata"]["resourceVersion"])
                if type_ != "BOOKMARK":
                    self._observe(type_, raw)
        lease.reschedule(until)

    def _observe(self, type_: str, raw: Json) -> None:
        row = RunRow.of(raw)
        if type_ == "DELETED":
            stored = self.index.get(row.namespace, row.name)
            if stored and stored.version <= row.version:
                self._remove(stored)
            return
        if (self, row.namespace, row.name) in self._whole:
            self._keep_whole(row, raw)
        self._put(row)
        if type_ == "ADDED":
            self._make_room(self)

    def _keep_whole(self, row: RunRow, raw: Json) -> None:
        kept = self._whole.get((self, row.namespace, row.name))
        if kept is None or kept.version < row.version:
            self._whole[self, row.namespace, row.name] = WholeRun(raw)

    def _put(self, row: RunRow) -> None:
        if self.index.put(row):
            for listener in self._listeners:
                listener.tell(row)

    def _remove(self, row: RunRow) -> None:
        self.index.remove(row)
        self._whole.pop((self, row.namespace, row.name), None)
        for listener in self._listeners:
            listener.tell(row, is_deleted=True)


class WatchStopped(UnavailableError):
    """Through no fault of the caller or the cluster, so a new one may start at once."""

    def __init__(self) -> None:
        super().__init__("WatchStopped", "The server has stopped watching runs for you. Try again.")
