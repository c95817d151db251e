"""Runs the commands of docs/operations.md as they are written, from an empty stack."""

import json
import re
import sys
import threading
from pathlib import Path

import pytest
import yaml

from godotz.common.settings import Setting
from tests.support.cluster import Cluster, condition, manifest
from tests.support.paths import ROOT
from tests.support.signers import Person
from tests.support.stack import Shell, Stack
from tests.support.stand_ins.site import Site
from tests.support.team import Team
from tests.support.tools import calling
from tests.support.waiting import PATIENCE, eventually

PAGE = (ROOT / "docs/operations.md").read_text()
# The provider's answer of 20 tokens then costs $2.
PRICE = {"inputPerMTok": 0, "outputPerMTok": 100_000}


class Reader:
    """Has a terminal, and types the page's blocks in turn."""

    def __init__(self, stack, home, chat):
        (home / ".ssh").mkdir()
        for name in ("alice", "bob", "carol"):
            person = Person(home, name)
            person.key.rename(home / ".ssh" / name)
            person.public_file.rename(home / ".ssh" / f"{name}.pub")
        environment = stack.shell(home).environment
        environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
        environment |= {"OPENAI_API_KEY": "unused", "CHAT_URL": f"{chat.url}/hook", "CHAT_HOST": "127.0.0.1"}
        self.shell = Shell(environment, home)
        self.blocks = re.findall(r"```sh\n(.*?)```", PAGE.partition("## Scaling")[0], re.DOTALL)
        self._home = home

    def types(self, first_words):
        block = self.blocks.pop(0)
        assert block.startswith(first_words)
        printed = self.shell.run("bash", "-e", "-c", block.replace("~/", f"{self._home}/")).stdout
        self.shell.directory = self._home / "platform"
        return printed


@pytest.fixture
def empty_stack(tmp_path):
    stack = Stack(tmp_path / "stack")
    stack.up()
    yield stack
    stack.down()
    for component in ("operator", "gateway", "worker"):
        assert "Traceback" not in stack.log(component), stack.log(component)[-5000:]


@pytest.fixture
def chat():
    with Site() as site:
        site.messages = []
        site.pages["/hook"] = lambda _, body: site.messages.append(body) or b"ok"
        yield site
        site.shutdown()


@pytest.mark.embedded
def test_two_teams_a_warning_a_pause_and_a_departure(empty_stack, provider, chat, tmp_path):
    reader, route = Reader(empty_stack, tmp_path, chat), provider.endpoint()
    route.alias = "omp/worker"
    kubeconfig = empty_stack.settings[Setting.KUBECONFIG]
    a, b = (Team(Cluster(kubeconfig, name), provider, empty_stack) for name in ("team-a", "team-b"))

    reader.types("omc init")
    # The one departure from the page: the route leads to the stand-in, and not to OpenAI.
    worker = manifest("ModelRoute", "worker", {"deployments": [a.deployment(route, price=PRICE, maxOutputTokens=20)]})
    (tmp_path / "platform/routes.yaml").write_text(yaml.safe_dump(worker))
    reader.types("echo")
    reader.types("omc team add")
    for team, usd in ((a, 50), (b, 20)):
        eventually(lambda: team.cluster.wait("VirtualKey", "default")["status"].get("quota", {}).get("usd") == usd)  # noqa: B023

    reader.types("kubectl -n godotz-system create secret generic chat")
    token = a.cluster.secret("default")["OPENAI_API_KEY"]
    assert {a.chat(token, route.alias).status_code for _ in range(20)} == {200}
    warning = eventually(lambda: next((each for each in chat.messages if each["event"] == "QuotaLow"), None))
    assert all(words in warning["text"] for words in ("team-a", "80%", "$40.00 of $50.00")), warning
    assert re.search(r"team-a.*\$40\.00", reader.types("omc spend --quotas"))

    # A sandboxed run of two model calls: the first is in flight at the pause, and the second at the departure.
    script, may_answer, calls_before = calling(("shell", {"command": "echo done"})), threading.Semaphore(0), 20
    route.script = lambda request: may_answer.acquire(timeout=4 * PATIENCE) and script(request)
    b.start(route, [{"id": "only", "tools": ["shell"]}], sandbox="default", budget={"usd": 10})
    eventually(lambda: len(route.requests) == calls_before + 1)
    assert "job-1" in reader.types("omc pause -A")
    may_answer.release()
    eventually(lambda: b.spent() == 2)
    assert condition(b.cluster.get("SwarmRun", "job-1"))["reason"] == "Paused"
    refusal = a.chat(token, route.alias)
    assert (refusal.status_code, "bill looks wrong" in refusal.text) == (503, True)
    assert len(route.requests) == calls_before + 1
    reader.types("omc resume -A")
    eventually(lambda: len(route.requests) == calls_before + 2)

    assert "SwarmRun 'team-b/job-1'" in reader.types("omc trust add carol")
    dry_run = ("trust", "remove", "bob", "--dry-run", "-o", "json")
    eventually(lambda: not json.loads(reader.shell.omc(*dry_run).stdout)["lapses"])
    reader.types("omc trust remove bob")
    eventually(lambda: b.cluster.wait("Sandbox", "default")["status"]["signers"] == ["alice", "carol"])
    may_answer.release()
    b.ended()
    assert len(route.requests) == calls_before + 2

    eventually(lambda: any(each["outcome"] == "SignerRemoved" for each in a.audited("trust", "")))
    admin = json.loads(reader.shell.kubectl("auth", "whoami", "-o", "json").stdout)["status"]["userInfo"]["username"]
    printed = reader.types("omc audit")
    for outcome in ("Paused", "Resumed", "SignerRemoved"):
        assert re.search(rf"\s{re.escape(admin)}\s.*\s{outcome}", printed), printed
    events = [each["event"] for each in chat.messages]
    assert (events.count("QuotaLow"), events.count("Paused"), "Failed" in events) == (1, 1, False)
    assert not reader.blocks
