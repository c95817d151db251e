"""The extras that the embedded stack needs and the user's environment lacks. Each gets a folder in the cache."""

import fcntl
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path
from typing import IO

from packaging.requirements import Requirement

from godotz.api.values import short_hash
from godotz.clients import aws_profile
from godotz.common import binaries
from godotz.common.extras import Extra, declared, installer
from godotz.common.settings import cache_directory
from godotz.errors import UnavailableError
from godotz.local.home import StackFile

_SHOWN_LINES = 6


def by_process(stack: StackFile) -> dict[str, list[Extra]]:
    for_store = [Extra.AWS] if stack.store and aws_profile.name() else []
    operator = [*for_store]
    if os.environ.get("NATS_URL"):
        operator.append(Extra.NATS)
    if stack.database and stack.database.startswith("postgres"):
        operator.append(Extra.POSTGRES)
    return {"gateway": [Extra.GATEWAY], "worker": [Extra.CODEGRAPH, Extra.SERVE, *for_store], "operator": operator}


def fetch(extra: Extra) -> None:
    """The folder appears whole or not at all."""
    folder = _folder(extra)
    if extra.is_installed or folder.exists():
        return
    print(f"Fetching the Python packages of the extra '{extra}' into {folder}", file=sys.stderr, flush=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if folder.exists():
            return
        scratch = folder.with_suffix(".partial")
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        _install(extra, scratch, lock).rename(folder)
        shutil.rmtree(scratch)


def environment(extras: list[Extra]) -> dict[str, str]:
    """For a process that needs them. They go first, since they may need newer packages than the user has."""
    folders = [str(_folder(extra)) for extra in extras if not extra.is_installed]
    search_path = os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": search_path} if folders else {}


def adopt(extra: Extra) -> None:
    """Lets this process import it, if it has been fetched."""
    folder = _folder(extra)
    if folder.exists() and not extra.is_installed:
        sys.path.insert(0, str(folder))


def _folder(extra: Extra) -> Path:
    # Named for its requirements, so that an upgrade never changes the packages under a running stack.
    python = [sysconfig.get_config_var("SOABI"), sysconfig.get_platform()]
    identity = short_hash([*python, *map(str, extra.requirements), *_constraints()], 12)
    return cache_directory() / "extras" / f"{extra}-{identity}"


def _constraints() -> list[str]:
    """The folder hides the user's copy of a package that both have, so godotz's own bounds hold in it too.

    So do those of Temporal's SDK, which shares protobuf with the extra `serve` in a worker.
    """
    of_temporal = map(Requirement, metadata.requires("temporalio") or ())
    return [f"{each.name}{each.specifier}" for each in (*declared(), *of_temporal) if not each.marker]


def _install(extra: Extra, scratch: Path, lock: IO[str]) -> Path:
    (scratch / "constraints.txt").write_text("\n".join(_constraints()))
    command = installer()
    if command[0] == "uv":
        command[0] = shutil.which("uv") or str(binaries.PYTHON.install() / "uv")
        command.append("--compile-bytecode")
    else:
        command += ["--no-user", "--no-input", "--disable-pip-version-check"]
    command += ["--quiet", "--target=packages", "--constraint=constraints.txt", *map(str, extra.requirements)]
    # The installer holds the lock too, since it goes on writing if this process is killed.
    ended = subprocess.run(command, cwd=scratch, pass_fds=[lock.fileno()], capture_output=True, text=True)
    if ended.returncode:
        said = "\n".join(ended.stderr.strip().splitlines()[-_SHOWN_LINES:])
        raise UnavailableError(
            "DownloadFailed",
            f"Could not fetch the Python packages of the extra '{extra}':\n{said}\n"
            "Check the network, or name a mirror of PyPI in PIP_INDEX_URL (for uv, in UV_DEFAULT_INDEX). "
            f"To install them yourself, run: {extra.install_command}",
        )
    return scratch / "packages"
