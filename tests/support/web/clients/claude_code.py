"""The real Claude Code with `omc mcp` as its MCP server.

It runs in godotz's sandbox. `omc mcp` needs the cluster, so it runs outside, and a relay joins their standard streams.
"""

import asyncio
import json
import subprocess
import sys
from contextlib import ExitStack
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from urllib.parse import urlsplit

from godotz.api.sandbox import Limits
from godotz.sandbox.allowlist import Allowlist
from godotz.sandbox.config import SandboxConfig
from godotz.sandbox.egress import GATEWAY_PORT, PROXY_PORT
from godotz.sandbox.runner import SandboxRunner
from tests.support.coding_agents.clients import CLAUDE_CODE

_RELAY = f"""
require("http")
  .request({{port: {PROXY_PORT}, host: "127.0.0.1", method: "CONNECT", path: process.argv[1], agent: false}})
  .on("connect", (_, socket) => process.stdin.pipe(socket).pipe(process.stdout)).end()
"""


def run_with_omc_mcp(provider_url, prompt, arguments, environment):
    """Returns what Claude Code printed."""

    class Relay(BaseRequestHandler):
        def handle(self):
            command = [sys.executable, "-m", "godotz", "mcp", *arguments]
            process = subprocess.Popen(command, stdin=self.request, stdout=self.request, env=environment)
            cleanup.callback(process.kill)
            process.wait()

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay, ExitStack() as cleanup:
        Thread(target=relay.serve_forever, daemon=True).start()
        cleanup.callback(relay.shutdown)
        result = asyncio.run(_in_sandbox(provider_url, prompt, f"127.0.0.1:{relay.server_address[1]}"))
    assert result.status == 0, (result.stdout + result.stderr).decode()[-4000:]
    return result.stdout.decode()


async def _in_sandbox(provider_url, prompt, relay):
    launch = CLAUDE_CODE.launch(
        f"http://localhost:{GATEWAY_PORT}{urlsplit(provider_url).path}", "key", "claude-sonnet-4-6"
    )
    server = {"command": "node", "args": ["-e", _RELAY.strip(), relay], "env": {"NODE_USE_ENV_PROXY": "0"}}
    options = ["--mcp-config", json.dumps({"mcpServers": {"godotz": server}}), "--allowedTools", "mcp__godotz"]
    config = SandboxConfig(
        limits=Limits(cpu=2, memory="4Gi", processes=1024, seconds=240),
        allowlist=Allowlist([relay]),
        gateway_url=provider_url,
        # On a busy machine the server may be slow to start, and the first turn must have its tools.
        environment=launch.environment
        | {
            "ENABLE_TOOL_SEARCH": "false",
            "MCP_TIMEOUT": "120000",
            "MCP_CONNECT_TIMEOUT_MS": "120000",
            "MCP_CONNECTION_NONBLOCKING": "0",
        },
        mounts=launch.mounts,
    )
    runner = await SandboxRunner.probe()
    async with runner.start(config, [launch.command[0], "-p", prompt, *options], lambda _: None) as process:
        return await process.finish(b"")
