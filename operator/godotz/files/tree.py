"""The files that manifests are read from."""

import os
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from godotz.files.documents import MAX_BYTES, Unreadable

MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")


class Place(NamedTuple):
    real_path: str
    """With no link in it."""
    names: list[str] | None
    """Of all that is in a folder, in order. None for a file."""


class Tree(Protocol):
    def manifests(self, under: str) -> list[str]:
        """The file itself, or the manifest files below a folder, hidden ones left out. Raises `Unreadable`."""

    def read(self, path: str) -> bytes:
        """At most one byte more than `MAX_BYTES`. Raises `Unreadable`."""

    def look(self, path: str) -> Place:
        """Raises `Unreadable`."""


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "node_modules"


class Disk:
    """Like a GitSource, it follows no path or link out of the repository that it was pointed at."""

    def __init__(self) -> None:
        self._named: set[str] = set()
        self._roots: list[Path] = []

    @classmethod
    def within(cls, *folders: Path) -> Self:
        """Pointed at just those, with no search for manifests."""
        disk = cls()
        disk._roots = [folder.resolve() for folder in folders]
        return disk

    def manifests(self, under: str) -> list[str]:
        path = Path(under).resolve()
        if not Path(under).exists():
            raise Unreadable(0, "no such file or folder")
        self._roots.append(next((p for p in (path, *path.parents) if (p / ".git").exists()), Path(path.anchor)))
        if not path.is_dir():
            self._named.add(under)
            return [under]
        found: list[str] = []
        for folder, subfolders, names in os.walk(under, onerror=_unreadable):
            subfolders[:] = [name for name in subfolders if not is_hidden(name)]
            paths = (Path(folder, name) for name in names if name.endswith(MANIFEST_SUFFIXES) and not is_hidden(name))
            found += map(str, paths)
        return sorted(found)

    def read(self, path: str) -> bytes:
        if path not in self._named:
            self._inside(path)
            if not Path(path).is_file():
                raise Unreadable(0, "no such file")
        try:
            with Path(path).open("rb") as file:
                return file.read(MAX_BYTES + 1)
        except OSError as error:
            raise Unreadable(0, f"cannot be read: {error.strerror}") from None

    def look(self, path: str) -> Place:
        real = self._inside(path)
        try:
            if not (real.is_dir() or real.is_file()):
                raise Unreadable(0, "no such file or folder")
            return Place(str(real), sorted(each.name for each in real.iterdir()) if real.is_dir() else None)
        except OSError as error:
            raise Unreadable(0, f"cannot be read: {error.strerror}") from None

    def _inside(self, path: str) -> Path:
        if "\0" in path:
            raise Unreadable(0, "holds a NUL character; remove it")
        real = Path(os.path.realpath(path))
        if not any(map(real.is_relative_to, self._roots)):
            raise Unreadable(0, "leads out of the repository; move it inside")
        return real


def _unreadable(error: OSError) -> None:
    raise Unreadable(0, f"{error.filename} cannot be read: {error.strerror}")
