"""A sandboxed command that waits until the test lets it go on, however slow the machine is."""

import os
import random
import signal
from contextlib import suppress
from pathlib import Path

from godotz.sandbox.process_tree import descendants
from tests.support.waiting import eventually


class Sleeper:
    def __init__(self):
        self.cmd = f"sleep {random.randrange(10**6, 10**9)}"

    def wait_until_started(self):
        return eventually(self._pid)

    def wait_until_frozen(self):
        stat = Path(f"/proc/{self.wait_until_started()}/stat")
        eventually(lambda: stat.read_text().rpartition(")")[2].split()[0] == "T")

    def wake(self):
        os.kill(self.wait_until_started(), signal.SIGTERM)

    def _pid(self):
        for pid in descendants(os.getpid()):
            with suppress(OSError):
                if Path(f"/proc/{pid}/cmdline").read_text().split("\0")[:-1] == self.cmd.split():
                    return pid
        return None
