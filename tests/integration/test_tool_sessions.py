"""A worker's sessions with a remote MCP server that restarts, and with that of a task that fails."""

import asyncio
import json
import threading
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest

from godotz.api.swarm import SwarmSpec
from godotz.api.tool import ToolSpec
from godotz.clients.object_store import Folder
from godotz.errors import StalledError
from godotz.sandbox.permissions import Permissions
from godotz.swarm.payloads import Task, ToolUse, Turn
from godotz.swarm.run.compile import freeze
from godotz.swarm.run.grant import Grant, GrantedTool
from godotz.swarm.run.pauses import PausedScopes
from godotz.swarm.run.records import Call, Finished, PolicyLease
from godotz.swarm.run.run_files import RunFiles
from godotz.tools.model import Description, Function, Launch
from godotz.trust.seal import Seal
from godotz.worker.agent import tool_sessions
from godotz.worker.agent.sandboxed_tools import SandboxedTools
from godotz.worker.agent.tool_sessions import Sessions
from godotz.worker.pause_watch import PauseWatch, RunPause
from godotz.worker.run_context import Run
from godotz.worker.workspace.workspace import Workspaces
from tests.support.waiting import eventually

TASK = Task("only")
SCHEMA = {"type": "object"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, session = request["method"], self.headers["Mcp-Session-Id"]
        if method in server.restarts_before:
            server.restarts_before.remove(method)
            server.sessions.clear()
        if method == "initialize":
            session = uuid.uuid4().hex
            server.sessions.add(session)
            info = {"name": "shop", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        elif session not in server.sessions:
            return self.reply(server.unknown_session if session else 400)
        elif method == "tools/list":
            function = {"name": "order", "description": server.description, "inputSchema": SCHEMA}
            result = {"tools": [function | {"outputSchema": SCHEMA}]}
        elif method == "tools/call":
            server.orders += 1
            if server.dies_in_call:
                return self.reply(200, ": working\n\n")
            result = {"content": [{"type": "text", "text": f"order {server.orders}{server.padding}"}]}
        else:
            return self.reply(202)
        message = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})
        return self.reply(200, f"data: {message}\n\n", session)

    def do_GET(self):
        self.reply(405)

    def do_DELETE(self):
        self.server.sessions.discard(self.headers["Mcp-Session-Id"])
        self.reply(200)

    def reply(self, status, events="", session=None):
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream")
        if session:
            self.send_header("Mcp-Session-Id", session)
        self.end_headers()
        self.wfile.write(events.encode())

    def log_message(self, *_):
        pass


class Shop(ThreadingHTTPServer):
    """It has sessions, which the SDK's own server and client no longer agree on. Its results lack their schema."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.sessions, self.restarts_before = set(), []
        self.orders, self.description, self.padding = 0, "Orders.", ""
        self.unknown_session, self.dies_in_call = 404, False
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


@pytest.fixture
def shop():
    with Shop() as shop:
        yield shop
        shop.shutdown()


@pytest.fixture
async def run(tmp_path):
    spec = SwarmSpec.parse({"agents": [{"id": "only", "retries": 1}]})
    steps = freeze(spec, [], {}, None, {"only": None}, {}, 2)
    grant = Grant.model_construct(steps=steps, input={}, workspace=None, token="the-key")
    store, seal = Folder(tmp_path.as_uri()), Seal(b"k" * 32)
    files = RunFiles(store, "team/job/uid")
    await files.put_policy_lease(PolicyLease(issued_at=datetime.now(UTC)), seal)
    return Run(grant, files, seal, "", store, RunPause(PauseWatch(store), files.id, grant))


@pytest.fixture
async def order(shop, run):
    address = f"127.0.0.1:{shop.server_port}"
    spec, permissions = ToolSpec.parse({"url": f"http://{address}/mcp"}), Permissions(network=[address])
    tool = GrantedTool(
        digest="",
        launch=Launch(name="shop", spec=spec, lock=None, permissions=permissions, registry_network=[]),
        description=Description(
            functions=[Function(name="order", description="Orders.", parameters=SCHEMA)], denials={}
        ),
        described_by="job",
    )
    workspaces = Workspaces(None, None)  # a remote server needs no sandbox
    sessions = Sessions(None, run.store, workspaces)
    tools = SandboxedTools(None, sessions, workspaces)

    async def call(task=TASK):
        return (await tools.call(tool, "order", {}, ToolUse(Turn(task, 0, 60), 0, None), run)).answer.text

    yield call
    await sessions.close()


@pytest.mark.parametrize(("method", "status"), [("tools/list", 404), ("tools/list", 400), ("tools/call", 404)])
async def test_call_goes_through_once_after_a_restart(shop, order, method, status):
    await order()
    shop.restarts_before, shop.unknown_session = [method], status

    assert [await order(), await order()] == ["order 2", "order 3"]
    assert len(shop.sessions) == 1


@pytest.mark.parametrize(("scopes", "has_ended"), [([], True), (["team"], False)])
async def test_idle_session_ends_but_not_in_a_pause(run, scopes, has_ended):
    await PausedScopes(scopes=scopes).write(run.store)
    session = tool_sessions.Session(None, is_remote=True)
    session.idle_since = time.monotonic() - 3600

    assert await tool_sessions._has_ended(session, mock.Mock(process=None), run, TASK) == has_ended


async def test_restarted_server_must_still_have_its_descriptions(shop, order):
    await order()
    shop.restarts_before, shop.description = ["tools/list"], "Orders, and more."

    with pytest.raises(StalledError, match="describes itself differently"):
        await order()
    assert shop.orders == 1


async def test_server_that_loses_every_session_fails_the_call(shop, order):
    shop.restarts_before = ["tools/call"] * 9

    with pytest.raises(StalledError, match="keeps losing its session") as failure:
        await order()
    assert (failure.value.reason, len(shop.restarts_before)) == ("ToolFailed", 7)


async def test_call_that_may_have_run_is_not_repeated(shop, order):
    shop.dies_in_call = True

    with pytest.raises(StalledError, match="did not answer"):
        await order()
    assert shop.orders == 1


async def test_result_may_be_as_large_as_the_sandboxes_output_limit(shop, order):
    shop.padding = "." * 2**21
    assert len(await order()) > 2**21

    shop.padding = "." * 2**24
    with pytest.raises(StalledError, match="did not answer"):
        await order()


async def test_next_try_has_a_new_session_and_ends_the_old_one(shop, order):
    await order(replace(TASK, item=1))
    (other_items,) = shop.sessions
    await order()
    (first_tries,) = shop.sessions - {other_items}

    await order(replace(TASK, retry=1))

    assert (len(shop.sessions), other_items in shop.sessions, first_tries in shop.sessions) == (2, True, False)


async def test_session_ends_when_the_next_try_has_begun_elsewhere(shop, order, run):
    await order()
    now = datetime.now(UTC)
    texts = dict.fromkeys(["request", "reply", "model", "complaint"], "")
    numbers = dict.fromkeys(["turn", "input_tokens", "output_tokens", "cost_usd", "was_cut"], 0)

    await run.files.put_call(
        Call(task=replace(TASK, retry=1), started_at=now, finished_at=now, tool_calls=[], **texts | numbers)
    )

    await asyncio.to_thread(eventually, lambda: not shop.sessions)


async def test_session_ends_when_the_run_outlives_its_failed_task(shop, order, run):
    await order()

    await run.files.put_finished(Finished(task=TASK, outputs={}, failure="It timed out."))

    await asyncio.to_thread(eventually, lambda: not shop.sessions)
