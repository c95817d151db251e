"""What the operator remembers of each GitSource between reconciles. All of it can be fetched again."""

import asyncio
import tempfile
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from godotz.api.gitsource import GitSourceSpec
from godotz.api.values import Json, seconds
from godotz.errors import GodotzError
from godotz.files.loader import Loaded, load
from godotz.git.mirror import Mirror

_SHORTEST_INTERVAL_SECONDS = 1
_RETRY_SECONDS = 10


@dataclass(frozen=True)
class Revision:
    commit: str
    loaded: Loaded


@dataclass
class Checkout:
    mirror: Mirror
    newest: Revision | None = None
    applied: tuple[str, list[Json]] | None = None
    """The last commit that was valid, and its objects. Drift is undone from it while a later one is broken."""
    failure: GodotzError | None = None
    _fetched_with: object = field(default=None, repr=False)
    _due: float = 0
    _last_push: datetime | None = None

    @property
    def seconds_to_next_fetch(self) -> float:
        return max(self._due - time.monotonic(), 0.01)

    async def refresh(self, spec: GitSourceSpec, secret: Mapping[str, bytes], pushed_at: datetime | None) -> None:
        """Fetches if the interval has passed, a push is news, or the spec or the credentials have changed."""
        if self._fetched_with == (spec, secret) and time.monotonic() < self._due and pushed_at == self._last_push:
            return
        self._last_push = pushed_at
        if self._fetched_with != (spec, secret):
            self._fetched_with, self.newest = (spec, secret), None
        interval = max(seconds(spec.interval), _SHORTEST_INTERVAL_SECONDS)
        try:
            commit = await asyncio.to_thread(self.mirror.fetch, spec.url, spec.branch, secret)
            if not (self.newest and self.newest.commit == commit):
                self.newest = Revision(commit, await asyncio.to_thread(self._read, commit, spec.path))
            self.failure = None
        except GodotzError as error:
            self.failure, interval = error, min(interval, _RETRY_SECONDS)
        self._due = time.monotonic() + interval

    def _read(self, commit: str, path: str) -> Loaded:
        with self.mirror.tree(commit) as tree:
            return load(tree, [path])


class Checkouts(AbstractContextManager["Checkouts"]):
    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="godotz-git-")
        self._by_uid: dict[str, Checkout] = {}

    def __exit__(self, *_: object) -> None:
        self._directory.cleanup()

    def of(self, uid: str) -> Checkout:
        return self._by_uid.setdefault(uid, Checkout(Mirror(Path(self._directory.name, uid))))

    def keep_only(self, uids: set[str]) -> None:
        for uid in self._by_uid.keys() - uids:
            self._by_uid.pop(uid).mirror.delete()
