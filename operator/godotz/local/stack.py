"""`omc up` and `omc down`: prepares the home, and runs the supervisor here or in the background."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from godotz.common import binaries
from godotz.common.settings import cache_directory
from godotz.errors import GodotzError, StalledError
from godotz.local import cached_extras, credentials, small_model
from godotz.local.components import components
from godotz.local.home import Home
from godotz.local.supervisor import Supervisor

_POLL_SECONDS = 0.05


def prepare(
    home: Home, kubeconfig: Path | None, with_small_model: bool, store: str | None = None, database: str | None = None
) -> None:
    """Fetches the programs and the extras, and records the options, where the user can watch."""
    if sys.platform != "linux" and not kubeconfig:
        raise StalledError(
            "Unsupported", "The embedded API server runs on Linux only. Name a cluster with --kubeconfig."
        )
    stack = home.load()
    stack.kubeconfig = str(kubeconfig.absolute()) if kubeconfig else None
    stack.store = store or stack.store  # it holds the runs that the cluster remembers
    stack.database = database or stack.database
    stack.small_model = with_small_model
    stack.programs = str((binaries.BACKENDS if kubeconfig else binaries.STACK).install())
    for extras in cached_extras.by_process(stack).values():
        for extra in extras:
            cached_extras.fetch(extra)
    if with_small_model:
        small_model.MODEL.install()
    if sys.platform == "linux":
        binaries.BUBBLEWRAP.install()
    if not shutil.which("ssh"):
        binaries.OPENSSH.install()
    stack.claim_ports()
    home.save(stack)
    credentials.prepare(home, stack)
    _link_programs(home, Path(stack.programs))


def _link_programs(home: Home, installed: Path) -> None:
    """For `omc env`. The whole of conda's folder would shadow the user's own openssl and the like."""
    wanted = [installed / name for name in ("kubectl", "temporal", "redis-cli")]
    wanted += [Path(sys.executable).with_name("omc")]
    wanted += [binaries.OPENSSH.bin / "ssh-keygen"] if not shutil.which("ssh") else []
    for program in filter(Path.exists, wanted):
        link = home.directory("bin") / program.name
        link.unlink(missing_ok=True)
        link.symlink_to(program)


def run(home: Home, report: Callable[[str], None], on_ready: Callable[[], None]) -> None:
    home.ready_file.unlink(missing_ok=True)
    lock = home.lock()
    if lock is None:
        raise StalledError("AlreadyRunning", f"A stack is already running in {home.root}. Stop it with `omc down`.")
    if binaries.OPENSSH.is_installed:
        os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), str(binaries.OPENSSH.bin)])

    def announce() -> None:
        home.ready_file.touch()
        on_ready()

    with lock:
        home.pid_file("supervisor").write_text(f"{os.getpid()}\n")
        try:
            Supervisor(home, components(home, home.load()), report).run(announce)
        finally:
            home.ready_file.unlink(missing_ok=True)
            home.pid_file("supervisor").unlink(missing_ok=True)


def detach(home: Home, report: Callable[[str], None]) -> None:
    """Returns once the stack is ready, passing on what the supervisor says until then."""
    home.ready_file.unlink(missing_ok=True)
    path = home.directory("logs") / "supervisor.log"
    with path.open("w") as log, path.open() as progress:
        supervisor = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=home.directory("run"),
            env=os.environ | {"OMC_HOME": str(home.root), "GODOTZ_CACHE": str(cache_directory())},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            while True:
                is_ready, has_ended = home.ready_file.exists(), supervisor.poll() is not None
                for line in progress:
                    report(line.rstrip())
                if is_ready:
                    return
                if has_ended:
                    raise StalledError("StartFailed", f"The stack did not start. Its logs are in {path.parent}.")
                time.sleep(_POLL_SECONDS)
        except KeyboardInterrupt:
            supervisor.terminate()
            supervisor.wait()
            raise


def wait_until_ready(home: Home) -> None:
    while not home.is_ready():
        if not home.is_running():
            raise StalledError("StartFailed", f"The stack stopped. Its logs are in {home.directory('logs')}.")
        time.sleep(_POLL_SECONDS)


def stop(home: Home) -> bool:
    """Whether a stack was running."""
    if not home.is_running():
        return False
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        os.kill(int(home.pid_file("supervisor").read_text()), signal.SIGTERM)
    while home.is_running():
        time.sleep(_POLL_SECONDS)
    return True


if __name__ == "__main__":
    try:
        run(Home.from_environment(), lambda line: print(line, flush=True), lambda: None)
    except GodotzError as error:
        sys.exit(error.message)
