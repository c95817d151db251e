"""What a worker keeps on its disk of runs' repositories: checkouts, set-ups and bases. All of it can be made again."""

import asyncio
import fcntl
import os
import shutil
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from godotz.common.settings import cache_directory
from godotz.errors import StalledError
from godotz.sandbox import folders

Kind = Literal["checkouts", "setups", "workspaces"]

_LIMIT = "GODOTZ_WORKSPACE_CACHE_GIB"
_DEFAULT_GIB = 20
_MIN_FREE_BYTES = 2**30
_KEEP_DAYS = 31
# A Tool's server outlives the activity that started it, and keeps its workspace mounted.
GRACE_SECONDS = 900
_SWEEP_SECONDS = 60


async def held(kind: Kind, name: str, build: Callable[[Path], Awaitable[None]]) -> Path:
    """No worker of this machine removes the folder until the calling task has ended."""
    task = asyncio.current_task()
    assert task
    while True:
        content = await folders.cached(kind, name, build, _KEEP_DAYS)
        if (lock := _lock(content.parent, fcntl.LOCK_SH)) is not None:
            break
        await asyncio.sleep(0.05)  # a sweep is removing it

    def release(_: object) -> None:
        with suppress(OSError):  # a cache that was filled ahead of time may be read-only
            os.utime(lock)
        os.close(lock)

    task.add_done_callback(release)
    return content


class Sweeper:
    def __init__(self) -> None:
        written = os.environ.get(_LIMIT) or str(_DEFAULT_GIB)
        if not (written.isascii() and written.isdigit()):
            raise StalledError("NotConfigured", f"{_LIMIT} is '{written}'. Set it to a whole number, such as 20.")
        self.max_bytes = int(written) * 2**30
        self._sizes: dict[Path, int] = {}

    async def keep_swept(self) -> None:
        while True:
            with suppress(OSError):
                await asyncio.to_thread(self.sweep)
            await asyncio.sleep(_SWEEP_SECONDS)

    def sweep(self) -> None:
        """Removes the least recently used, until the rest fits."""
        holders = [holder for kind in get_args(Kind) for holder in cache_directory().glob(f"{kind}/[!.]*")]
        self._sizes = {holder: self._sizes.get(holder) or _size_of(holder) for holder in holders}
        lacking = _MIN_FREE_BYTES - shutil.disk_usage(cache_directory()).free
        excess = max(sum(self._sizes.values()) - self.max_bytes, lacking)
        for holder in sorted(holders, key=lambda each: each.stat().st_mtime):
            if excess > 0 and _remove_if_idle(holder):
                excess -= self._sizes[holder]


def _size_of(folder: Path) -> int:
    """A file counts in each folder that links to it, so the sum is never too low."""
    paths = (f"{parent}/{name}" for parent, inner, files in os.walk(folder) for name in (*inner, *files))
    return sum(os.lstat(path).st_blocks * 512 for path in paths)


def _remove_if_idle(holder: Path) -> bool:
    lock = _lock(holder, fcntl.LOCK_EX)
    if lock is None:
        return False
    try:
        is_idle = time.time() - os.fstat(lock).st_mtime > GRACE_SECONDS
        if is_idle:
            folders.remove(holder)
        return is_idle
    finally:
        os.close(lock)


def _lock(holder: Path, mode: int) -> int | None:
    """None if another has it, or has just removed it."""
    try:
        lock = os.open(holder, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(lock), holder.stat()):
            return lock
    os.close(lock)
    return None
