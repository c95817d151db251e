"""A bare copy of one branch, and its commits as trees to read from. Nothing is ever checked out."""

import posixpath
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import git

from godotz.files.documents import MAX_BYTES, Unreadable
from godotz.files.tree import MANIFEST_SUFFIXES, is_hidden
from godotz.git.remote import Remote

_MAX_LINKS = 16


class Mirror:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def fetch(self, url: str, branch: str, secret: Mapping[str, bytes]) -> str:
        """The branch's commit. Earlier ones stay readable."""
        if not self._directory.exists():
            git.Repo.init(self._directory, bare=True).close()
        for lock in self._directory.glob("*.lock"):  # left by a fetch that was killed
            lock.unlink()
        with Remote.open(self._directory, url, secret) as remote:
            return remote.fetch(f"refs/heads/{branch}", depth=1)

    @contextmanager
    def tree(self, revision: str) -> Iterator["CommitTree"]:
        with git.Repo(self._directory) as repository:
            yield CommitTree(repository.commit(revision).tree)

    def delete(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)


class CommitTree:
    def __init__(self, root: git.Tree) -> None:
        self._root = root

    def manifests(self, under: str) -> list[str]:
        found = self._resolve(under)
        return sorted(self._walk(found, under)) if isinstance(found, git.Tree) else [under]

    def read(self, path: str) -> bytes:
        blob = self._resolve(path)
        if not isinstance(blob, git.Blob):
            raise Unreadable(0, "no such file")
        if blob.size > MAX_BYTES:
            return bytes(MAX_BYTES + 1)
        content: bytes = blob.data_stream.read()
        return content

    def _walk(self, tree: git.Tree, path: str) -> Iterator[str]:
        for entry in (*tree.blobs, *tree.trees):
            child = posixpath.normpath(posixpath.join(path, entry.name))
            if is_hidden(entry.name):
                continue
            if isinstance(entry, git.Tree):
                yield from self._walk(entry, child)
            elif child.endswith(MANIFEST_SUFFIXES):
                yield child

    def _resolve(self, path: str) -> git.Tree | git.Blob:
        """Follows links for as long as they stay inside the commit."""
        trail: list[git.Tree | git.Blob] = [self._root]
        parts, links = path.split("/"), 0
        while parts:
            part, here = parts.pop(0), trail[-1]
            if part in ("", "."):
                continue
            if part == "..":
                trail.pop()
                if not trail:
                    raise Unreadable(0, "leads out of the repository; move it inside")
                continue
            entries = (*here.blobs, *here.trees) if isinstance(here, git.Tree) else ()
            if (entry := next((entry for entry in entries if entry.name == part), None)) is None:
                raise Unreadable(0, "no such file or folder in this commit")
            if not stat.S_ISLNK(entry.mode):
                trail.append(entry)
                continue
            target, links = entry.data_stream.read().decode(errors="replace"), links + 1
            if target.startswith("/") or links > _MAX_LINKS:
                raise Unreadable(0, "is a link that leads out of the repository, or in a circle; move the file inside")
            parts[:0] = target.split("/")
        return trail[-1]
