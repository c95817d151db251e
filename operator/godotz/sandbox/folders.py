"""Folders in the worker's cache that sandboxes mount: each is built once, whole, under the name of its content."""

import asyncio
import os
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from godotz.common.settings import cache_directory
from godotz.sandbox.disk import owner
from godotz.sandbox.trees import remove_tree

_building: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)


async def cached(kind: str, name: str, build: Callable[[Path], Awaitable[None]], keep_days: int) -> Path:
    """`build` fills an empty folder. Those of the kind that have lain unused for so many days are removed."""
    shelf = cache_directory() / kind
    holder = shelf / name
    async with _building[holder]:
        if not holder.exists():
            shelf.mkdir(parents=True, exist_ok=True, mode=0o700)
            await asyncio.to_thread(_remove_unused, shelf, keep_days)
            partial = tempfile.mkdtemp(dir=shelf, prefix=".partial-")
            try:
                content = Path(partial, "holder", "content")
                content.mkdir(parents=True)
                os.chown(content, *owner())
                await build(content)
                await asyncio.to_thread(give_to_sandbox, content)
                with suppress(OSError):  # another worker on this machine was faster
                    content.parent.rename(holder)
            finally:
                with suppress(OSError):
                    await asyncio.to_thread(remove_tree, partial)
    with suppress(OSError):  # a cache that was filled ahead of time may be read-only
        os.utime(holder)
    return holder / "content"


def keep(folder: Path) -> None:
    """However long it lies unused."""
    (folder.parent / "keep").touch()


def give_to_sandbox(folder: Path) -> None:
    """An overlay lets a program change only the files that are its own."""
    if os.geteuid() == 0:
        for parent, folders, files in os.walk(folder):
            for name in (*folders, *files):
                os.chown(Path(parent, name), *owner(), follow_symlinks=False)


def remove(holder: Path) -> None:
    """It loses its name first, so a kill leaves no half of it to be used."""
    remove_tree(holder.rename(holder.with_name(f".removed-{uuid.uuid4().hex}")))


def _remove_unused(shelf: Path, keep_days: int) -> None:
    for holder in shelf.iterdir():
        with suppress(OSError):
            if time.time() - holder.stat().st_mtime > keep_days * 86400 and not (holder / "keep").exists():
                remove(holder)
