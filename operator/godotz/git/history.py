"""The history for a workspace. It comes through a mirror that outlasts the run, so only what is new is fetched."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from godotz.api.values import short_hash
from godotz.errors import GodotzError, StalledError, UnavailableError
from godotz.git import cache
from godotz.git.agents_md import agents_md_in
from godotz.git.remote import Remote

_ALL_COMMITS = 2**31 - 1
_DEEPEN_BY = 8
_OUTAGES = re.compile(r"unable to access|Could not read from remote|RPC failed|timed out|redirects")


class Fetched(NamedTuple):
    commit: str
    base: str = ""
    """The commit of a pull request's base branch."""


@contextmanager
def mirror_of(url: str, secret: Mapping[str, bytes], owner: str, depth: int) -> Iterator["History"]:
    """Only the same `owner` ever gets the same mirror."""
    with (
        cache.held("mirror", owner, url, depth) as folder,
        Remote.open(folder, url, secret, {"GIT_DIR": "."}, {"fetch.unpackLimit": "1"}) as remote,
    ):
        yield History(folder, remote, depth)


class History:
    def __init__(self, folder: Path, remote: Remote, depth: int) -> None:
        self._folder = folder
        self._remote = remote
        self._depth = depth
        self._is_new = not any(folder.iterdir())

    def fetch(self, ref: str, scope: str, base: str | None = None, base_commit: str | None = None) -> Fetched:
        """With `base_commit`, or else the branch `base` if the remote has it, back to where the two have parted.

        The mirror holds on to the last commit of each `scope`.
        """
        try:
            return self._fetch(ref, f"refs/godotz/{short_hash(scope, 16)}", base, base_commit)
        except GodotzError as error:
            is_of_remote = error.reason not in ("FetchFailed", "GitFailed") or _OUTAGES.search(error.message)
            if self._is_new or is_of_remote:
                raise
        self._discard()
        return self.fetch(ref, scope, base, base_commit)

    def _fetch(self, ref: str, local: str, base: str | None, base_commit: str | None) -> Fetched:
        remote, depth = self._remote, self._depth
        for pattern in ("*.lock", "refs/**/*.lock", "objects/info/**/*.lock", "objects/pack/tmp_*", "shallow_*"):
            for leftover in self._folder.glob(pattern):  # of a git that was killed
                leftover.unlink(missing_ok=True)
        remote.git("init", "--quiet", "--bare", "--template=")
        if not depth:  # the fetch brings back those that are still there
            tags = remote.git("for-each-ref", "--format=delete %(refname)", "refs/tags")
            remote.git("update-ref", "--stdin", given=tags and f"{tags}\n")
        refs = {f"{local}/head": ref}
        if base_commit:
            refs[f"{local}/base"] = base_commit
        elif base and remote.has_branch(base):
            refs[f"{local}/base"] = f"refs/heads/{base}"
        fetched = Fetched(*remote.fetch_all(refs, depth))
        while fetched.base and 0 < depth < _ALL_COMMITS and self._cuts_in(f"{fetched.base}...{fetched.commit}"):
            depth = min(depth * _DEEPEN_BY, _ALL_COMMITS)
            fetched = Fetched(*remote.fetch_all(refs, depth))
        return fetched

    def agents_md(self, commit: str) -> dict[str, str]:
        return agents_md_in(commit, self._remote)

    def _cuts_in(self, *revisions: str) -> list[str]:
        """Those of the commits whose parents have not been fetched."""
        shallow = self._folder / "shallow"
        if not shallow.exists():
            return []
        return sorted(set(shallow.read_text().split()) & set(self._remote.git("rev-list", *revisions, "--").split()))

    def export(self, fetched: Fetched, directory: Path, into: Remote, base: str | None = None) -> None:
        """Makes a repository with that history, and nothing else of the mirror. No file is checked out."""
        refs = {"refs/heads/main": fetched.commit}
        if fetched.base:
            refs[f"refs/remotes/origin/{base}"] = fetched.base
        into.git("init", "--quiet", "--template=", "--initial-branch=main")
        try:
            if not self._depth:
                listing = (f"--merged={fetched.commit}", "--format=%(refname) %(objectname)")
                tags = self._remote.git("for-each-ref", *listing, "refs/tags")
                refs |= dict(tag.split(" ") for tag in tags.split("\n") if tag)
            packs = str(directory / ".git" / "objects" / "pack" / "pack")
            options = ("--revs", "--quiet", "--delta-base-offset", "--window=0")
            self._remote.git("pack-objects", *options, packs, given="".join(f"{id_}\n" for id_ in refs.values()))
        except StalledError as error:
            self._discard()
            message = f"The operator's mirror was damaged, or its disk is full. {error.message}"
            raise UnavailableError("FetchFailed", message) from None
        if cuts := self._cuts_in(*filter(None, fetched)):
            (directory / ".git" / "shallow").write_text("".join(f"{commit}\n" for commit in cuts))
        into.git("update-ref", "-z", "--stdin", given="".join(f"create {ref}\0{id_}\0" for ref, id_ in refs.items()))

    def _discard(self) -> None:
        shutil.rmtree(self._folder)
        self._folder.mkdir()
        self._is_new = True
