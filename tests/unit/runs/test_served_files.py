"""What a team can read of its runs through the operator."""

import base64
from types import SimpleNamespace
from unittest import mock

from aiohttp.test_utils import TestServer

from godotz.clients.http import HttpClient
from godotz.controllers.services.outputs_server import OutputServer
from godotz.swarm.run.run_files import RunFiles
from godotz.teams.stores import Served
from godotz.worker.workspace import workspace_log


async def test_the_log_of_the_workspace_is_served(start, runs):
    run = await start("[{id: only}]")
    await workspace_log.warn(run, "prompt", "It has no value.")
    kube = mock.Mock(get=mock.AsyncMock(return_value={"data": {"token": base64.b64encode(b"team")}}))
    server = OutputServer(mock.Mock(), SimpleNamespace(kube=kube, store=runs.store), trail=None)

    async with (
        TestServer(server.app()) as site,
        HttpClient(f"http://127.0.0.1:{site.port}", timeout=60, headers={"Authorization": "Bearer team"}) as client,
    ):
        files = RunFiles(Served(client), run.files.id)
        (record,) = await files.tool_call_records()

        assert await files.text(record.result) == "Warning: It has no value."
