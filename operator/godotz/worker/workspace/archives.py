"""Unpacks the operator's archive of a commit. For a layer, the unchanged files are links to the lower archive's."""

import asyncio
import os
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from godotz.api.values import short_hash
from godotz.swarm.run.grant import GrantedWorkspace
from godotz.worker.run_context import Run
from godotz.worker.workspace import cache
from godotz.worker.workspace.setup_key import link_file

_REPLACED = ".git/godotz-replaced"


async def check_out(run: Run, workspace: GrantedWorkspace, target: Path) -> None:
    if run.grant.version == 1 and not workspace.lower_archive:  # no layer will go on top of it
        await _unpack(run, workspace.archive, target)
        return
    whole = workspace.lower_archive or workspace.archive
    name = short_hash([run.namespace, whole], 40)
    lower = await cache.held("checkouts", name, partial(_unpack, run, whole))
    left_out = set()
    if workspace.lower_archive:
        await _unpack(run, workspace.archive, target)
        left_out = {".git", *os.fsdecode((target / _REPLACED).read_bytes()).split("\0")}
        (target / _REPLACED).unlink()
    await asyncio.to_thread(_link_files, lower, target, left_out)


async def _unpack(run: Run, digest: str, target: Path) -> None:
    with tempfile.TemporaryFile(dir=target) as file:  # /tmp may be in memory
        await run.files.download(digest, file)
        with tarfile.open(fileobj=file) as archive:
            await asyncio.to_thread(archive.extractall, target, filter="tar")


def _link_files(lower: Path, target: Path, left_out: set[str], folder: str = "") -> None:
    """As in git, a folder goes with its last file. One that was empty is a submodule's, and stays."""
    with os.scandir(lower / folder) as listing:
        entries = list(listing)
    kept = [entry for entry in entries if folder + entry.name not in left_out]
    files = [entry for entry in kept if not entry.is_dir(follow_symlinks=False)]
    if files or not entries:
        (target / folder).mkdir(parents=True, exist_ok=True)
    for entry in files:
        link_file(entry.path, f"{target}/{folder}{entry.name}")
    for entry in kept:
        if entry.is_dir(follow_symlinks=False):
            _link_files(lower, target, left_out, f"{folder}{entry.name}/")
