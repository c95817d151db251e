import asyncio
import re
import shlex
from datetime import timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from godotz.cli.application import commands_of
from godotz.cli.index import COMMANDS
from godotz.controllers.alert import alert as controller
from godotz.controllers.alert import survey
from godotz.ledger.ledger import NoRoom, Usage
from tests.support.cluster import manifest
from tests.support.in_process.reconciling import NAMESPACE
from tests.unit.controllers.conftest import _redis_url, operator, people  # noqa: F401
from tests.unit.controllers.manifests import secret


class Chat:
    """An incoming webhook, and the Alerts that post to it."""

    def __init__(self, operator):  # noqa: F811
        self.operator = operator
        self.answer = {"status": 200}
        self.tries, self.messages = [], []
        self.is_awake = asyncio.Event()
        self.is_awake.set()
        self.server = operator.run(self._started())

    def connect(self, namespace=NAMESPACE, hosts="127.0.0.1", **spec):
        url = f"http://127.0.0.1:{self.server.port}/hush"
        alert = manifest("Alert", "chat", {"webhookSecretRef": {"name": "chat"}} | spec, namespace)
        self.operator.apply(secret("chat", hosts, namespace, url=url), alert)

    def told(self, *fields):
        return [tuple(message.get(field) for field in fields or ("event", "name")) for message in self.messages]

    async def _started(self):
        server = RawTestServer(self._take)
        await server.start_server()
        return server

    async def _take(self, request):
        self.tries.append(body := await request.json())
        await self.is_awake.wait()
        if self.answer["status"] == 200:
            self.messages.append(body)
        return web.Response(**self.answer)


@pytest.fixture
def chat(operator, monkeypatch):  # noqa: F811
    monkeypatch.setattr(survey, "_LEAST_GAP_SECONDS", 0)
    monkeypatch.setattr(controller, "_FIRST_RETRY_SECONDS", 60)
    chat = Chat(operator)
    yield chat
    chat.is_awake.set()
    operator.run(chat.server.close())
    suggested = (re.findall(r"(?:Run|runs): omc (.*)", message["text"]) for message in chat.messages)
    for line in {line for lines in suggested for line in lines}:
        parse(line)


def parse(line):
    """Raises unless `omc` has that command with those options. It runs nothing."""
    words = shlex.split(line)
    command = commands_of(COMMANDS[words[0]].module)
    while words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    _, unknown, _ = command.make_parser(command.context_class(command)).parse_args(words)
    assert not unknown, line


def spend(operator, usd, name="default"):  # noqa: F811
    """As a gateway would. The operator hears of spend outside the loop, so a restart stands in for that."""
    ledger = operator.backends.ledger
    accounts = operator.caller(operator.secret(name)["OPENAI_API_KEY"]).accounts
    usage = Usage(round(usd * 10**9), tokens=1)
    reservation = operator.run(ledger.reserve(accounts, usage, timedelta(minutes=1)))
    if not isinstance(reservation, NoRoom):
        operator.run(ledger.settle(reservation, usage))
    operator.restart()
