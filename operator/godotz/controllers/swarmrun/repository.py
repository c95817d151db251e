"""Clones a run's repository and pushes to it, in such a way that one that hangs holds up no other."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from godotz.api import SwarmRun
from godotz.api.values import COMMIT_ID, Json, short_hash
from godotz.api.workspace import Workspace, WorkspaceRepository
from godotz.controllers.runtime.context import Context
from godotz.controllers.runtime.slow_work import UnderWay
from godotz.controllers.shared.dependencies import released_for_git
from godotz.controllers.swarmrun.checkout import Checkout
from godotz.errors import StalledError, UnavailableError
from godotz.forges.address import ForgeAddress
from godotz.git import cache, credentials
from godotz.git.access import Access
from godotz.git.delivery import Commit, Target, push
from godotz.git.given_files import GivenFiles, pack_files
from godotz.git.process import in_own_thread
from godotz.git.workspace import Packed, Wanted, pack
from godotz.sandbox.permissions import Permissions
from godotz.swarm.run.grant import GrantedWorkspace
from godotz.swarm.run.run_files import RunFiles
from godotz.trust.hosts import allowed_hosts

_AT_ONCE_PER_URL = 4
_room: WeakValueDictionary[tuple[str, str], asyncio.Semaphore] = WeakValueDictionary()


async def grant_workspace(
    checkout: Checkout, permissions: Permissions, run: SwarmRun, context: Context, is_version_2: bool = False
) -> GrantedWorkspace:
    """Raises `UnderWay` while the repository is being cloned."""
    workspace = checkout.workspace
    granted = GrantedWorkspace(
        setup=workspace.setup, setup_key=workspace.setup_key, services=workspace.services, permissions=permissions
    )
    repository = workspace.git_at_ref
    if repository is None:
        return granted
    host = credentials.host_of(repository.url)
    if host is None and not context.policy.is_local:
        raise StalledError(
            "Blocked", "workspace.git.url: a path would read the operator's own machine. Give an HTTPS or SSH URL."
        )
    reference = repository.secret_ref if host else None
    secret = await context.objects.required_secret(run.namespace, reference.name) if reference else None
    wanted = Wanted(
        workspace,
        owner=short_hash([run.namespace, secret and [secret.get("data"), allowed_hosts(secret)]], 40),
        scope=_setup_scope(checkout),
        base=checkout.head.base if checkout.head else None,
        is_fork=bool(checkout.head and checkout.head.is_fork),
        delivery_base=checkout.base,
        may_be_layer=is_version_2,
        base_commit=checkout.base_commit,
    )

    async def clone() -> tuple[Packed, str, str]:
        files = RunFiles(context.store, run.id)
        async with _turn_at(repository.url, files) as file:
            access = await access_to(repository.url, secret, checkout.address, context)
            packed = await in_own_thread(partial(pack, wanted, access, file))
            return packed, await _upload(file, files), await _upload(packed.lower, files) if packed.lower else ""

    packed, archive, lower_archive = await context.slow_work.outcome(
        run.ref, key=(run.id, wanted), work=clone, meanwhile=UnderWay("Fetching", f"It is cloning {repository.url}.")
    )
    fetched = {
        "repository": repository,
        "commit": packed.commit,
        "base_commit": packed.base_commit,
        "archive": archive,
        "lower_archive": lower_archive,
        "contents": short_hash([workspace.depth, workspace.submodules, workspace.lfs, bool(packed.warnings)], 16),
        "warnings": packed.warnings,
        "setup_scope": wanted.scope,
        "agents_md": await _stored(packed.agents_md, RunFiles(context.store, run.id)),
    }
    return granted.model_copy(update=fetched)


async def grant_files(
    given: GivenFiles, workspace: Workspace, permissions: Permissions, run: SwarmRun, context: Context
) -> GrantedWorkspace:
    """Of an evaluation's case, in place of a repository."""
    files = RunFiles(context.store, run.id)
    async with _turn_at("", files) as file:
        packed = await in_own_thread(partial(pack_files, given, file))
        archive = await _upload(file, files)
    contents = short_hash([given.files, given.changes, given.base], 40)
    return GrantedWorkspace(
        # Workers fetch nothing. To them an address only says that edits are patches, and which code index to use.
        repository=WorkspaceRepository(url=f"/cases/{contents}") if packed.commit else None,
        commit=packed.commit,
        base_commit=packed.base_commit,
        archive=archive,
        contents=contents,
        agents_md=await _stored(packed.agents_md, files),
        setup=workspace.setup,
        permissions=permissions,
    )


def _setup_scope(checkout: Checkout) -> str:
    repository = checkout.workspace.git_at_ref
    assert repository
    if checkout.pull_request:
        return f"{repository.url} pull request {checkout.pull_request}"
    is_own_commit = re.fullmatch(COMMIT_ID, repository.ref) and not checkout.head
    return repository.url if is_own_commit else f"{repository.url} {repository.ref}"


async def access_to(url: str, secret: Json | None, address: ForgeAddress | None, context: Context) -> Access:
    if not (secret and credentials.host_of(url)):
        return Access(url)
    return Access(url, await released_for_git(url, secret, context, address), allowed_hosts(secret))


async def _stored(texts: Mapping[str, str], files: RunFiles) -> dict[str, str]:
    return {path: await files.put_file(text) for path, text in texts.items()}


async def _upload(file: Path, files: RunFiles) -> str:
    with file.open("rb") as archive:
        return await files.upload(archive)


async def push_commit(commit: Commit, archive_digest: str, files: RunFiles, access: Access, target: Target) -> str:
    async with _turn_at(access.url, files) as file:
        with file.open("w+b") as archive:
            await files.download(archive_digest, archive)
        return await in_own_thread(partial(push, file, commit, access, target))


@asynccontextmanager
async def _turn_at(url: str, files: RunFiles) -> AsyncIterator[Path]:
    """Gives a place on disk for the archive. A team never waits for another's turn."""
    namespace = files.id.partition("/")[0]
    async with _room.setdefault((namespace, url), asyncio.Semaphore(_AT_ONCE_PER_URL)):
        try:
            with cache.scratch() as directory:
                yield directory / "archive.tar.gz"
        except OSError as error:
            raise UnavailableError("GitFailed", f"The operator cannot keep a copy. Is its disk full? {error}") from None
        finally:
            with suppress(OSError):
                await asyncio.to_thread(cache.sweep)
