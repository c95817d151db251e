"""A remote A2A agent that shares no code with godotz's client."""

import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx

from godotz.common.binaries import NODE
from tests.support.coding_agents.programs import npm_packages
from tests.support.web.clients import HERE as PACKAGES


class RemoteAgent:
    def __init__(self, address):
        self.address = address
        self.url = f"http://{address}/{uuid.uuid4().hex}"

    def configure(self, **settings):
        """`card` replaces fields of its card, `binding` is what that offers, and `redirect` is where calls are sent."""
        self._ask("POST", "settings", json=settings)

    def release(self):
        """Lets the tasks that began with "hold" end."""
        self._ask("POST", "release")

    def seen(self, what):
        return self._ask("GET", "seen").json()[what]

    def _ask(self, method, path, **options):
        return httpx.request(method, f"{self.url}/{path}", verify=False, trust_env=False, **options).raise_for_status()


@contextmanager
def serving_agents():
    """Yields the address for `RemoteAgent`. The server ends when its standard input does."""
    command = [NODE.install() / "node", "--input-type=module", "-e", Path(__file__).with_suffix(".js").read_text()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=npm_packages("protocol-clients", PACKAGES), env={}, text=True, **pipes) as node:
        yield f"127.0.0.1:{int(node.stdout.readline())}"
