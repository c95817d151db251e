"""The tour. It types the commands that a user would, in a scratch home and repository, and fakes nothing."""

import asyncio
import base64
import json
import os
import shlex
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from godotz.api.names import API_VERSION, SYSTEM_NAMESPACE
from godotz.clients.http import HttpClient, Response
from godotz.common.binaries import ssh_keygen
from godotz.local import small_model, stack
from godotz.local.home import Home
from godotz.starter.providers import SMALL_MODEL, Provider
from godotz.starter.pull_request_tour import show_pull_request
from godotz.starter.terminal import Pause, Terminal

INCIDENT_SWARM = f"""\
apiVersion: {API_VERSION}
kind: Swarm
metadata: {{name: incident}}
spec:
  budget: {{usd: 1}}
  input:
    report: The nightly backup failed on the host db-3, because its disk was full.
  agents:
    - id: extractor
      prompt: Extract the facts from the report. Reply with a JSON object whose only keys are "host" and "cause".
      outputs: [answer.json]
    - id: verifier    # it sends a wrong answer back, and needs no model
      deps: [extractor]
      schema:
        type: object
        required: [host, cause]
        properties: {{host: {{const: db-3}}, cause: {{type: string, pattern: "[Dd]isk"}}}}
    - id: writer
      prompt: Write a short title for the report. Reply with a JSON object whose only key is "title".
      outputs: [title.json]
    - id: title-verifier
      role: verifier
      deps: [writer]
      schema: {{type: object, required: [title], properties: {{title: {{type: string, pattern: "[Bb]ackup"}}}}}}
"""
_RUN = "incident-1"

_SMALL_KEY = f"""\
apiVersion: {API_VERSION}
kind: VirtualKey
metadata: {{name: intern}}
spec:
  budget: {{usd: 0.0001}}
"""
_SANDBOXED_SWARM = f"""\
apiVersion: {API_VERSION}
kind: Swarm
metadata: {{name: sandboxed}}
spec:
  sandbox: default
  agents: [{{id: worker}}]
"""
_FAREWELL = """\
The scratch stack, its Gitea and the repository are gone. To keep going with a repository of your own:

  export PATH={bin}:"$PATH"
  omc up --detach{up}
  eval "$(omc env)"
  omc init ~/agents{init}      # it prints the remaining steps
"""


def take_tour(providers: list[Provider], say: Callable[[str], None], pause: Pause | None) -> None:
    started = time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the scratch stack is stopped, too
    with tempfile.TemporaryDirectory(prefix="godotz-demo-") as scratch:
        tour = _Tour(Path(scratch), providers, say, pause)
        chapters = (tour.start, tour.push, tour.crash, tour.results, tour.budget, tour.gate, tour.pull_request)
        try:
            for number, chapter in enumerate(chapters, 1):
                say(f"\n== {number}. {chapter.__doc__}")
                chapter()
        finally:
            stack.stop(tour.home)
    up, init = ("", "") if providers else (" --small-model", f" --provider {SMALL_MODEL}")
    say(f"\n== That took {time.monotonic() - started:.0f} s.")
    say(_FAREWELL.format(bin=shlex.quote(str(Path(sys.executable).parent)), up=up, init=init))
    if not providers:
        say("For real work, leave out the small-model options and export a key, such as ANTHROPIC_API_KEY.")


class _Tour:
    def __init__(
        self, scratch: Path, providers: list[Provider], say: Callable[[str], None], pause: Pause | None
    ) -> None:
        self.home = Home(scratch / "home")
        self._scratch = scratch
        self._repository = scratch / "agents"
        self._providers = providers
        self._say = say
        self._terminal = Terminal(self.home, self._repository, say, pause)

    def start(self) -> None:
        """Start Kubernetes, Temporal, Redis, LiteLLM and the operator on loopback"""
        self._repository.mkdir()
        if not self._providers:
            self._say(f"No provider is in use, so llama.cpp serves {small_model.MODEL.name}.")
        self._terminal.run("omc", "up", "--detach", *([] if self._providers else ["--small-model"]))
        settings = self.home.settings(self.home.load())
        self._terminal.environment |= {name.value: value for name, value in settings.items()}
        for provider in self._providers:
            values = {provider.variable: os.environ[provider.variable]}
            self._terminal.create_secret(SYSTEM_NAMESPACE, provider.name, provider.host, values)

    def push(self) -> None:
        """Push YAML: routes, a key with a budget, and a swarm"""
        names = [provider.name for provider in self._providers] or [SMALL_MODEL]
        self._terminal.quietly("omc", "init", ".", *(f"--provider={name}" for name in names))
        self._terminal.quietly("git", "init", "--bare", "--initial-branch=main", "../origin.git")
        self._terminal.quietly("git", "remote", "add", "origin", "../origin.git")
        # The starter's own Swarm gives advice, which no verifier could check.
        shutil.rmtree(self._repository / "swarms")
        (self._repository / "swarms").mkdir()
        self._terminal.write("swarms/incident.yaml", INCIDENT_SWARM)
        self._terminal.push("Start with godotz")
        self._terminal.run("omc", "source", "add", "agents", "../origin.git", "--interval=1s")

    def crash(self) -> None:
        """The push started a run. Kill its worker in mid-call; it goes on, and no call is paid for twice"""
        self._terminal.wait(f"swarmrun/{_RUN}", ".status.agents[0].phase", "Running", "Succeeded", "Failed")
        pid = int(self.home.pid_file("worker").read_text())
        self._say(f"$ kill -9 {pid}")
        os.kill(pid, signal.SIGKILL)
        self._terminal.run("omc", "swarm", "status", _RUN, "--watch")

    def results(self) -> None:
        """Its outputs, the verifier's verdict and its cost"""
        self._terminal.run("omc", "swarm", "outputs", _RUN)
        for path in ("extractor/answer.json", "verifier/output.md", "writer/title.json"):
            text = (self._repository / ".omc/swarm-outputs" / _RUN / path).read_text()
            self._terminal.quote(path, text)
        if not self._providers:
            self._say("\nThese answers are a small model's, and its price is made up.\n")
        self._terminal.run("kubectl", "get", "swarms")

    def budget(self) -> None:
        """A budget is a ceiling: a request that might not fit never reaches the provider"""
        self._terminal.write("intern.yaml", _SMALL_KEY)
        self._terminal.push("Add a key with a tiny budget")
        self._terminal.wait("virtualkey/intern", '.status.conditions[?(@.type=="Ready")].status', "True")
        data = json.loads(self._terminal.quietly("kubectl", "get", "secret/intern", "-o=json"))["data"]
        url, token = (base64.b64decode(data[name]).decode() for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"))
        self._say(f"$ POST {url}/chat/completions   # with the key in Secret 'intern'")
        request = {"model": "omp/worker", "messages": [{"role": "user", "content": "Write a novel."}]}
        headers = {"Authorization": f"Bearer {token}"}
        response = asyncio.run(_post(f"{url}/chat/completions", request, headers))
        self._say(f"{response.status} {response.json().get('error', {}).get('message', '')}")
        self._terminal.run("kubectl", "get", "virtualkeys")

    def gate(self) -> None:
        """Only a human loosens the sandbox: a Swarm that names an unsigned Sandbox is Blocked"""
        reason = '.status.conditions[?(@.type=="Ready")].reason'
        self._terminal.write("swarms/sandboxed.yaml", _SANDBOXED_SWARM)
        self._terminal.push("Add a swarm that needs the Sandbox")
        self._terminal.wait("swarm/sandboxed", reason, "Blocked")
        self._terminal.run("kubectl", "get", "sandbox/default", "swarm/sandboxed")
        self._terminal.quietly(ssh_keygen(), "-q", "-t", "ed25519", "-N", "", "-f", "../key")
        self._terminal.run("omc", "trust", "add", "you", "../key.pub")
        self._terminal.run("omc", "sign", "policies/sandbox.yaml", "--key", "../key")
        self._terminal.push("Sign the Sandbox")
        self._terminal.wait("swarm/sandboxed", reason, "Template")
        self._terminal.run("kubectl", "get", "sandbox/default", "swarm/sandboxed")

    def pull_request(self) -> None:
        """From a labelled issue to a merged pull request, on a real Gitea"""
        obstacle = self._terminal.field("sandbox/default", '.status.conditions[?(@.type=="NoSandbox")].message')
        if obstacle:
            self._say(f"This stop is left out, because it runs commands in the Sandbox. {obstacle}")
            return
        show_pull_request(self._terminal, self._scratch / "gitea", has_small_model=not self._providers)


async def _post(url: str, request: object, headers: dict[str, str]) -> Response:
    async with HttpClient(headers=headers, timeout=60, trust_env=False) as client:
        return await client.post(url, json=request)
