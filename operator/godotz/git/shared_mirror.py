"""One copy of a branch, tag or commit for all the objects that read from it, so that they share each fetch."""

import asyncio
import math
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

import git

from godotz.errors import GodotzError, UnavailableError
from godotz.git.mirror import CommitTree, Mirror
from godotz.git.process import in_own_thread

T = TypeVar("T")

RETRY_SECONDS = 10


class SharedMirror:
    """Its folder lasts for as long as someone holds it."""

    def __init__(self, url: str, ref: str) -> None:
        self._url = url
        self._ref = ref
        directory = tempfile.mkdtemp(prefix="godotz-git-")
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        self._mirror = Mirror(Path(directory, "mirror"))
        self._lock = asyncio.Lock()
        self._outcome: str | GodotzError = ""
        self._secret: Mapping[str, bytes] | None = None
        self._fetched_at = -math.inf

    @property
    def age(self) -> float:
        """In seconds, since the last fetch ended."""
        return time.monotonic() - self._fetched_at

    async def commit(self, secret: Mapping[str, bytes], max_age: float) -> str:
        """A failure is shared too, so that a dead server is not asked once for each reader."""
        async with self._lock:
            has_failed = isinstance(self._outcome, GodotzError)
            if secret != self._secret or self.age >= (min(max_age, RETRY_SECONDS) if has_failed else max_age):
                try:
                    self._outcome = await self._in_thread(partial(self._mirror.fetch, self._url, self._ref, secret))
                except GodotzError as error:
                    self._outcome = error
                self._secret = secret
                self._fetched_at = time.monotonic()
            if isinstance(self._outcome, GodotzError):
                raise type(self._outcome)(self._outcome.reason, self._outcome.message)
            return self._outcome

    async def read(self, commit: str, reader: Callable[[CommitTree], T]) -> T:
        def work() -> T:
            with self._mirror.tree(commit) as tree:
                return reader(tree)

        async with self._lock:
            return await self._in_thread(work)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        try:
            return await in_own_thread(work)
        except (OSError, git.GitError) as error:
            self._fetched_at = -math.inf
            detail = " ".join(str(error).split())[-300:]
            message = f"The operator cannot keep a copy. Is its disk full? {detail}"
            raise UnavailableError("FetchFailed", message) from None
