"""All watches of one process, within a bound on their number and their memory."""

import asyncio
import time

from cachetools import LRUCache, TTLCache

from godotz.clients.kube import Kube, KubeApiError
from godotz.errors import GodotzError, StalledError, UnavailableError
from godotz.web.live.watch import Watch, WatchStopped, WholeRuns

MOST_WATCHES = 500
MOST_ROWS = 200_000
_WHOLE_BYTES = 2**24
_FAILURE_SECONDS = 5
_NOT_CLUSTER_WIDE_SECONDS = 60

_Key = tuple[str, str]
"""The caller's key, and a namespace. An empty one means all."""


def is_forbidden(error: GodotzError | None) -> bool:
    return isinstance(error, KubeApiError) and error.status == 403


class Watches:
    def __init__(self, most_watches: int = MOST_WATCHES, most_rows: int = MOST_ROWS) -> None:
        self._most_watches = most_watches
        self._most_rows = most_rows
        self._watches: dict[_Key, Watch] = {}
        self._whole: WholeRuns = LRUCache(_WHOLE_BYTES, getsizeof=lambda each: each.size)
        self._failures: TTLCache[_Key, GodotzError] = TTLCache(10 * most_watches, _FAILURE_SECONDS)
        self._not_cluster_wide: TTLCache[str, GodotzError] = TTLCache(10 * most_watches, _NOT_CLUSTER_WIDE_SECONDS)

    def running(self, caller: str, namespace: str) -> Watch | None:
        """One of that caller's that has the namespace."""
        for key in ((caller, namespace), (caller, "")):
            if watch := self._alive(key):
                watch.used_at = time.monotonic()
                return watch
        return None

    def started(self, caller: str, kube: Kube, namespace: str) -> Watch:
        """Across the cluster, unless that has just been refused. A recent failure is raised without asking again."""
        if watch := self.running(caller, namespace):
            return watch
        refusal = self._not_cluster_wide.get(caller)
        key = caller, namespace if refusal else ""
        if failure := self._failures.get(key) or (None if namespace else refusal):
            raise failure.with_traceback(None)
        while len(self._watches) >= self._most_watches:
            self._drop_an_idle_one(None)
        watch = self._watches[key] = Watch(kube, key[1], self._whole, self._make_room)
        watch.task.add_done_callback(lambda _: self._alive(key))
        return watch

    def is_cluster_wide(self, caller: str) -> bool:
        """As far as is known."""
        self._alive((caller, ""))
        return caller not in self._not_cluster_wide

    async def close(self) -> None:
        watches = list(self._watches.values())
        for watch in watches:
            watch.end(WatchStopped())
        await asyncio.gather(*(each.task for each in watches), return_exceptions=True)

    def _alive(self, key: _Key) -> Watch | None:
        """One that has ended is replaced by a note of why."""
        watch = self._watches.get(key)
        if watch is None or watch.error is None:
            return watch
        del self._watches[key]
        if not key[1] and (is_forbidden(watch.error) or watch.error.reason == "TooManyRuns"):
            self._not_cluster_wide[key[0]] = watch.error
        elif not isinstance(watch.error, WatchStopped):
            self._failures[key] = watch.error
        return None

    def _make_room(self, grown: Watch) -> None:
        if len(grown.index) > self._most_rows:
            message = f"There are over {self._most_rows:,} runs. Look at one namespace, or delete old runs with a TTL."
            raise StalledError("TooManyRuns", message)
        while sum(len(each.index) for each in self._watches.values()) > self._most_rows:
            self._drop_an_idle_one(grown)

    def _drop_an_idle_one(self, but: Watch | None) -> None:
        idle = [key for key, each in self._watches.items() if each is not but and not each.has_listeners]
        if not idle:
            message = "This server watches all the runs that it can hold. Try again later, or add a replica."
            raise UnavailableError("TooManyWatches", message)
        self._watches.pop(min(idle, key=lambda key: self._watches[key].used_at)).end(WatchStopped())
