"""A run's repository, fetched by the operator so that no worker or agent holds its credentials."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from godotz.api.workspace import Workspace
from godotz.errors import GodotzError, StalledError
from godotz.git import cache, lfs, submodules
from godotz.git.access import Access
from godotz.git.archives import Facts, LastArchive, write_archive
from godotz.git.history import Fetched, mirror_of
from godotz.git.remote import Remote

_MAX_BYTES = 2**30
_MAX_SUBMODULES = 200


@dataclass(frozen=True)
class Wanted:
    workspace: Workspace
    owner: str = ""
    """Stands for the namespace and the credential. Nothing that one owner has fetched goes to another."""
    scope: str = ""
    """Stands for the branch or the pull request. No archive of one goes to another."""
    base: str | None = None
    """The base branch of the pull request that the run is on."""
    is_fork: bool = False
    delivery_base: str | None = None
    """The branch that the run will open a pull request for."""
    may_be_layer: bool = False
    base_commit: str | None = None
    """In place of the commit that `base` is at now."""


class Packed(NamedTuple):
    commit: str
    warnings: list[str]
    base_commit: str = ""
    lower: Path | None = None
    """If the archive is a layer, the one that it goes on top of."""
    agents_md: Mapping[str, str] = MappingProxyType({})
    """Their texts, by their paths."""


def pack(wanted: Wanted, access: Access, file: Path) -> Packed:
    """Packs a work tree with its history, and with no trace of where it came from."""
    workspace = wanted.workspace
    settings = [workspace.depth, workspace.submodules, workspace.lfs, wanted.base, wanted.is_fork]
    with (
        cache.scratch() as directory,
        cache.held("archive", wanted.owner, access.url, wanted.scope, settings) as folder,
        Remote.open(directory, access.url, access.secret) as remote,
    ):
        return _Clone(wanted, access).pack(directory, remote, LastArchive(folder), file)


class _Clone:
    def __init__(self, wanted: Wanted, access: Access) -> None:
        self._wanted = wanted
        self._workspace = wanted.workspace
        self._access = access
        self._bytes = 0
        self._submodules = 0
        self._warnings: list[str] = []

    def pack(self, directory: Path, remote: Remote, last: LastArchive, file: Path) -> Packed:
        wanted, workspace, url = self._wanted, self._workspace, self._access.url
        assert workspace.git_at_ref
        with mirror_of(url, self._access.secret, wanted.owner, workspace.depth) as history:
            fetched = history.fetch(workspace.git_at_ref.ref, wanted.scope, wanted.base, wanted.base_commit)
            self._require_delivery_base(remote)
            # A pull request must not give orders to those who work on it or review it.
            trusted = fetched.base if wanted.base else fetched.commit
            agents_md = history.agents_md(trusted) if trusted else {}
            # A whole history has tags, which change apart from the branch.
            if last.facts and last.facts.fetched == fetched and workspace.depth:
                last.copy_to(file)
                return Packed(fetched.commit, [], fetched.base, agents_md=agents_md)
            history.export(fetched, directory, remote, wanted.base)
        if wanted.base and not fetched.base:
            self._warnings.append(f"The pull request's base branch is gone, so there is no origin/{wanted.base}.")
        if wanted.is_fork:
            self._refuse_huge_tree(remote)
        remote.git("read-tree", "HEAD")
        is_plain = not (
            (workspace.lfs is not False and lfs.is_used(remote)) or (workspace.submodules and submodules.links(remote))
        )
        may_be_layer = wanted.may_be_layer and is_plain and last.facts and last.facts.is_plain
        if may_be_layer and last.check_out_changes(directory, remote, _MAX_BYTES):
            write_archive(directory, file, compresslevel=0)  # nearly all of it is git's pack, which is compressed
            lower = file.with_name(f"lower-{file.name}")
            last.copy_to(lower)
            return Packed(fetched.commit, self._warnings, fetched.base, lower, agents_md)
        self._check_out(directory, remote, fetched if wanted.is_fork else None)
        write_archive(directory, file)
        if not self._warnings:  # what has failed may work next time
            last.replace(file, directory, Facts(fetched=fetched, size=self._bytes, is_plain=is_plain))
        return Packed(fetched.commit, self._warnings, fetched.base, agents_md=agents_md)

    def _require_delivery_base(self, remote: Remote) -> None:
        base = self._wanted.delivery_base
        if base and not remote.has_branch(base.removeprefix("refs/heads/")):
            message = f"deliver.base: a pull request must be for a branch, and {remote.url} has no branch '{base}'."
            raise StalledError("BranchNotFound", f"{message} Set deliver.base to one.")

    def _refuse_huge_tree(self, remote: Remote) -> None:
        """A few objects can stand for more files than a disk holds."""
        sizes = (entry.split(maxsplit=4)[3] for entry in remote.git("ls-tree", "-rtlz", "HEAD").split("\0") if entry)
        self._require_room(sum(int(size) for size in sizes if size.isdigit()), "Make the pull request smaller")

    def _check_out(self, directory: Path, remote: Remote, fork: Fetched | None = None) -> None:
        """What a `fork` says of other servers is a stranger's word, so its base branch decides."""
        remote.git("reset", "--quiet", "--hard")
        self._count(cache.size_of(directory), "Lower workspace.depth")
        if self._workspace.lfs is not False and (pointers := lfs.pointers_in(directory, remote)):
            self._fetch_lfs(directory, remote, pointers, fork)
        if not self._workspace.submodules:
            return
        declared, left_out = submodules.of_fork(remote, fork.base) if fork else (submodules.declared_in(remote), [])
        for path in left_out[:_MAX_SUBMODULES]:
            self._warnings.append(f"The submodule {path!r} is empty, since a fork has added it or moved its commit.")
        if declared:
            remote.git("config", "submodule.active", ".")
        for submodule in declared:
            self._fetch_submodule(directory / submodule.path, remote.url, submodule)

    def _fetch_lfs(
        self, directory: Path, remote: Remote, pointers: dict[Path, lfs.Pointer], fork: Fetched | None
    ) -> None:
        before = self._bytes
        settings = lfs.settings_in(remote, fork.base if fork else "HEAD")
        if fork and settings != lfs.settings_in(remote, "HEAD"):
            self._warnings.append("The fork's .lfsconfig differs from that of the base branch, which was used instead.")
        try:
            self._count(sum(pointer.size for pointer in pointers.values()), "Set workspace.lfs to false")
            lfs.check_out(directory, remote.url, self._access, pointers, settings, self._wanted.owner)
        except GodotzError as error:
            if self._workspace.lfs:
                raise type(error)(error.reason, f"workspace.lfs: {error.message}") from None
            self._bytes = before
            self._warnings.append(f"The Git LFS files of {remote.url} are only pointers. {error.message}")

    def _fetch_submodule(self, directory: Path, parent: str, submodule: submodules.Submodule) -> None:
        self._submodules += 1
        if self._submodules > _MAX_SUBMODULES:
            raise StalledError("WorkspaceTooLarge", f"There are more than {_MAX_SUBMODULES} submodules. Use fewer.")
        url = None
        try:
            url = self._access.resolve(submodule.url, parent)
            secret = self._access.secret_for(url)
            with Remote.open(directory, url, secret) as remote:
                with mirror_of(url, secret, self._wanted.owner, self._workspace.depth) as history:
                    history.export(history.fetch(submodule.commit, self._wanted.scope), directory, remote)
                self._check_out(directory, remote)
        except GodotzError as error:
            message = f"The submodule '{submodule.path}': {error.message}"
            if url and error.reason == "AuthenticationFailed" and not self._access.secret_for(url):
                message += " It got no credentials. They go only to the hosts in the Secret's godotz.ai/allow-hosts."
            raise type(error)(error.reason, message) from None

    def _count(self, size: int, remedy: str) -> None:
        self._require_room(size, remedy)
        self._bytes += size

    def _require_room(self, size: int, remedy: str) -> None:
        if self._bytes + size > _MAX_BYTES:
            message = f"workspace.git: {self._access.url} is larger than 1 GiB. {remedy}, or use a smaller repository."
            raise StalledError("WorkspaceTooLarge", message)
