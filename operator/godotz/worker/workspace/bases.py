"""A run's base: its commit with what `workspace.setup` made of it, in the worker's cache, under every workspace."""

import asyncio
import json
import os
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from cachetools import LRUCache

from godotz.api.values import short_hash, timestamp
from godotz.errors import StalledError
from godotz.sandbox import folders
from godotz.sandbox.disk import HOME, WORKSPACE, Disk
from godotz.sandbox.runner import SandboxRunner
from godotz.swarm.run.grant import GrantedWorkspace
from godotz.worker.run_context import Run
from godotz.worker.workspace import cache, setup_key, workspace_log
from godotz.worker.workspace.archives import check_out

# Beside the folders that a sandbox sees.
_ORIGIN, _HASHES, _UNMATCHED = "origin.txt", "hashes.json", "unmatched.json"


class Bases:
    def __init__(self, runner: SandboxRunner) -> None:
        self._runner = runner
        self._logged: LRUCache[str, bool] = LRUCache(10_000)

    async def of(self, run: Run) -> Path | None:
        workspace = run.grant.workspace
        if workspace is None:
            return None
        name = _name(run, workspace, [workspace.commit, workspace.setup_key, *filter(None, [workspace.base_commit])])
        base = await cache.held("workspaces", name, partial(self._build, run, workspace))
        if run.files.id not in self._logged:
            await _log(run, workspace, base)
            self._logged[run.files.id] = True
        return base

    async def _build(self, run: Run, workspace: GrantedWorkspace, target: Path) -> None:
        (target / WORKSPACE).mkdir()
        if workspace.archive:
            await check_out(run, workspace, target / WORKSPACE)
        (target / WORKSPACE).chmod(0o755)
        if workspace.setup_key:
            await self._set_up_by_key(run, workspace, target)
        elif workspace.setup:
            await self._set_up(run, workspace, target)

    async def _set_up_by_key(self, run: Run, workspace: GrantedWorkspace, target: Path) -> None:
        checkout = target / WORKSPACE
        hashes = await asyncio.to_thread(setup_key.hashes_of, checkout)
        key = {
            each: await asyncio.to_thread(setup_key.matched, each, hashes, checkout)
            for each in workspace.setup_key or ()
        }
        if not any(key.values()):
            message = f"workspace.setupKey matches no file of the commit {workspace.commit[:12]}: {', '.join(key)}."
            raise StalledError("SetupFailed", f"{message} Name committed files, from the repository's root.")
        (target / _UNMATCHED).write_text(json.dumps([pattern for pattern, files in key.items() if not files]))

        async def build(folder: Path) -> None:
            await asyncio.to_thread(setup_key.link_copy, checkout, folder / WORKSPACE)
            (folder / _HASHES).write_text(json.dumps(hashes))
            await self._set_up(run, workspace, folder)

        name = _name(run, workspace, json.dumps(key, sort_keys=True))
        prepared = await cache.held("setups", name, build)

        def transfer() -> None:
            earlier = json.loads((prepared / _HASHES).read_text())
            setup_key.Transfer(earlier, hashes).into(checkout, prepared / WORKSPACE)
            for each in (HOME, _ORIGIN):
                setup_key.link_copy(prepared / each, target / each)

        await asyncio.to_thread(transfer)

    async def _set_up(self, run: Run, workspace: GrantedWorkspace, target: Path) -> None:
        assert workspace.setup
        await asyncio.to_thread(folders.give_to_sandbox, target)
        config = await workspace.permissions.sandbox_config(base=target / WORKSPACE)
        await run.pause.giving_way(run.until_permitted())
        started_at = datetime.now(UTC)
        # One stream keeps the lines in order, and the sandbox keeps this one's end even if it stops the command.
        command = ["sh", "-c", 'exec sh -c "$1" >&2', "sh", workspace.setup]
        async with self._runner.start(config, command) as process, run.guarding(process):
            try:
                result = await run.pause.giving_way(process.finish())
            except StalledError as error:
                await workspace_log.log_setup(run, bytes(process.stderr), started_at, is_error=True)
                raise StalledError(error.reason, f"workspace.setup: {error.message}") from None
            await workspace_log.log_setup(run, result.stderr, started_at, is_error=result.status != 0)
            if result.status != 0:
                message = f"workspace.setup exited with {result.status}. {process.explain()}"
                raise StalledError("SetupFailed", workspace.permissions.redact(message))
            made = await asyncio.to_thread(process.disk.snapshot, WORKSPACE, HOME)
        with closing(Disk(os.open(target, os.O_RDONLY))) as folder:
            await asyncio.to_thread(folder.restore, made, flatten=True)
        commit = f" on the commit {workspace.commit[:12]}" if workspace.commit else ""
        (target / _ORIGIN).write_text(f"{run.files.id.split('/')[1]} made{commit} at {timestamp(started_at)}")


def _name(run: Run, workspace: GrantedWorkspace, files: object) -> str:
    """Never shared between namespaces or branches, since a set-up runs their code with the namespace's secrets."""
    setup = [workspace.setup_scope, workspace.setup, workspace.permissions.model_dump_json()]
    return short_hash([run.namespace, workspace.contents, *setup, files], 40)


async def _log(run: Run, workspace: GrantedWorkspace, base: Path) -> None:
    for warning in workspace.warnings:
        await workspace_log.warn(run, "git", warning)
    for pattern in json.loads((base / _UNMATCHED).read_text()) if workspace.setup_key else ():
        await workspace_log.warn(run, "setup", f"'{pattern}' in setupKey matches no file of the commit.")
    if workspace.setup:
        await workspace_log.log_reuse(run, f"Reused the set-up that the run {(base / _ORIGIN).read_text()}.")
