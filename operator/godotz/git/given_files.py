"""Packs the files that an evaluation's case brings, as a clone of a repository is packed."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from godotz.errors import StalledError
from godotz.git import cache
from godotz.git.agents_md import agents_md_in
from godotz.git.archives import write_archive
from godotz.git.remote import Remote
from godotz.git.workspace import Packed

# The same files then give the same commit, whose set-up a worker keeps.
_AUTHORSHIP = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in {"NAME": "godotz", "EMAIL": "godotz@localhost", "DATE": "2000-01-01T00:00:00Z"}.items()
}


class GivenFiles(NamedTuple):
    files: Mapping[str, str]
    """By paths that the Swarm's validation has passed."""
    changes: Mapping[str, str] | None
    base: str | None
    """The branch that has `files` without `changes`. None packs the files alone, with no repository."""


def pack_files(given: GivenFiles, file: Path) -> Packed:
    with cache.scratch() as directory, Remote.open(directory, str(directory), {}, _AUTHORSHIP) as remote:
        _write(given.files, directory)
        packed = Packed("", []) if given.base is None else _commit_all(given, given.base, directory, remote)
        write_archive(directory, file)
    return packed


def _commit_all(given: GivenFiles, base: str, directory: Path, remote: Remote) -> Packed:
    remote.git("init", "--quiet", "--template=", "--initial-branch=main")
    first = _commit("Add the files", remote)
    agents_md = agents_md_in(first, remote)
    if given.changes is None:
        return Packed(first, [], agents_md=agents_md)
    if not remote.is_branch_name(base):
        raise StalledError("InvalidSpec", f"The case's input.event.base, {base!r}, is no branch's name. Correct it.")
    remote.git("update-ref", f"refs/remotes/origin/{base}", first)
    _write(given.changes, directory)
    return Packed(_commit("Change the files", remote), [], first, agents_md=agents_md)


def _commit(message: str, remote: Remote) -> str:
    remote.git("add", "--all", "--force")
    remote.git("commit", "--quiet", "--allow-empty", "--message", message)
    return remote.git("rev-parse", "HEAD")


def _write(texts: Mapping[str, str], directory: Path) -> None:
    for path, text in texts.items():
        target = directory / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(text.encode(errors="replace"))
        target.chmod(0o755 if text.startswith("#!") else 0o644)
