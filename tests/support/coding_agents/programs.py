"""Installs the makers' own packages into the cache, at the versions and hashes that the lock files here give."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from godotz.api.values import short_hash
from godotz.common.binaries import NODE, PYTHON
from godotz.common.settings import cache_directory
from godotz.harnesses.installer import mounts_for
from godotz.sandbox.runner import SandboxRunner
from tests.support.servers import skip_unless_in_ci

HERE = Path(__file__).parent


def fetch_harness(name):
    """As a worker would, but before a test begins to wait for it. Returns its mounts."""

    async def fetch():
        return await mounts_for(await SandboxRunner.probe(), name, None)

    return asyncio.run(fetch())


def npm_packages(title="coding-agents", source=HERE):
    """The folder that has `node_modules`, for the lock file in `source`."""

    def install(folder):
        for name in ("package.json", "package-lock.json"):
            shutil.copy(source / name, folder)
        programs = NODE.install()
        command = [programs / "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        _run(command, cwd=folder, env=os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"})

    return _installed(title, source / "package-lock.json", install)


def python_packages():
    """A folder for PYTHONPATH. The SDKs are kept out of godotz's own environment, and need no place in its lock."""
    lock = HERE / "requirements.lock"

    def install(folder):
        pip = [sys.executable, "-m", "pip", "--python", PYTHON.install() / "python3"]
        _run([*pip, "install", "--quiet", "--require-hashes", "--no-deps", "--target", folder, "-r", lock])

    return _installed("agent-sdks", lock, install)


def _installed(name, lock_file, install):
    folder = cache_directory() / "programs" / f"{name}-{short_hash([lock_file.read_text()], 12)}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / ".complete").touch()
    return folder


def _run(command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    if result.returncode:
        skip_unless_in_ci(f"could not install the packages: {result.stderr[:2000]}")
