"""Starts a Tool in its sandbox, or reaches it through the proxy, and speaks MCP to it."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import SessionMessage

from godotz.api.values import Json
from godotz.common.binaries import PYTHON, TOOL_RUNTIME
from godotz.errors import GodotzError, StalledError
from godotz.sandbox.allowlist import Allowlist
from godotz.sandbox.config import SandboxConfig
from godotz.sandbox.disk import Disk, SharedDisk
from godotz.sandbox.egress import Egress
from godotz.sandbox.permissions import installed
from godotz.sandbox.process import Process
from godotz.sandbox.runner import SandboxRunner
from godotz.tools import contents
from godotz.tools.analysis import is_python
from godotz.tools.checks import SECRET_PLACEHOLDER
from godotz.tools.installer import TOOL, Installer, runtime_for
from godotz.tools.model import Answer, Description, Function, Launch
from godotz.tools.results import answer_of, answer_of_error

T = TypeVar("T")

_START_SECONDS = 60
_MAX_FUNCTIONS = 512
# The workspace is the agent's to write, so nothing is imported from it.
_TOOL_ENVIRONMENT = {"PYTHONSAFEPATH": "1", "PYTHONUNBUFFERED": "1", "PYTHONNOUSERSITE": "1"}


@dataclass(frozen=True)
class Surroundings:
    """What a run adds to a Tool's own permissions."""

    gateway: tuple[str, str] | None = None
    base: Path | None = None
    populate: Callable[[Disk], None] = field(default=lambda _: None)
    shared: SharedDisk | None = None


class SessionLost(StalledError):
    """A remote server has lost the session, and has certainly not carried out the call."""

    def __init__(self, message: str) -> None:
        super().__init__("ToolFailed", message)


class Connection:
    def __init__(self, launch: Launch, egress: Egress, process: Process | None) -> None:
        self.process = process
        self.client: Client
        self._launch = launch
        self._egress = egress

    def clock(self) -> float:
        """Seconds, which stand still while the server is paused."""
        return self.process.watchdog.seconds if self.process else time.monotonic()

    async def describe(self) -> Description:
        listed = []
        cursor = None
        while True:
            with self.failing():
                page = await self.bounded(self.client.list_tools(cursor=cursor), _START_SECONDS)
            listed += page.tools
            if len(listed) > _MAX_FUNCTIONS:
                raise StalledError("ToolFailed", f"it offers more than {_MAX_FUNCTIONS} functions.")
            if not (page.tools and (cursor := page.next_cursor)):
                break
        functions = [Function(name=t.name, description=t.description or "", parameters=t.input_schema) for t in listed]
        return Description(functions=functions, denials=self._egress.denials)

    async def call(self, name: str, arguments: Json, seconds: float) -> Answer:
        with self.failing():
            try:
                return answer_of(await self.bounded(self.client.call_tool(name, arguments), seconds))
            except SessionNotFoundError:
                raise SessionLost(f"Tool '{self._launch.name}' keeps losing its session (HTTP 404).") from None
            except MCPError as error:
                if error.code == types.CONNECTION_CLOSED:
                    raise
                return answer_of_error(error)

    async def bounded(self, work: Awaitable[T], seconds: float) -> T:
        if self.process:
            return await self.process.within_limits(work, seconds)
        return await asyncio.wait_for(work, min(seconds, self._launch.permissions.limits.seconds))

    @contextmanager
    def failing(self) -> Iterator[None]:
        """Whatever goes wrong with a stranger's server, in words and without its secrets."""
        try:
            yield
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            if isinstance(cause, GodotzError):
                raise cause from None
            if self.process:
                self.process.check()
            notes = self.process.explain() if self.process else "\n".join(self._egress.denials.values())
            message = f"Tool '{self._launch.name}' did not answer ({str(cause)[:200] or type(cause).__name__}). {notes}"
            raise StalledError("ToolFailed", self._launch.permissions.redact(message.strip())) from None


@asynccontextmanager
async def connect(runner: SandboxRunner, launch: Launch, surroundings: Surroundings) -> AsyncIterator[Connection]:
    async with AsyncExitStack() as resources:
        if launch.spec.url:
            connection, transport = await _over_http(launch, resources)
        else:
            connection, transport = await _over_stdio(runner, launch, surroundings, resources)
        with connection.failing():
            # The SDK answers a server's requests for sampling, roots and input with a refusal.
            async with AsyncExitStack() as session:
                async with asyncio.timeout(_START_SECONDS):
                    mode = "auto" if launch.spec.url else "legacy"
                    # A model can use a result that departs from its schema. And to check one, the SDK may send
                    # another request, whose 404 would pass for that of a call that has in fact run.
                    client = Client(transport, mode=mode, cache=None, validate_tool_results=False)
                    connection.client = await session.enter_async_context(client)
                yield connection


async def through_proxy(launch: Launch, resources: AsyncExitStack) -> tuple[Connection, httpx2.AsyncClient]:
    """A client with the Tool's headers, which reaches only the Tool's network."""
    permissions = launch.permissions
    listener = socket.create_server(("127.0.0.1", 0))
    egress = Egress(Allowlist(permissions.network), download_limit=permissions.limits.output_bytes)
    await resources.enter_async_context(egress.serving(listener, egress.proxy))
    headers = {
        name: SECRET_PLACEHOLDER.sub(lambda match: permissions.secrets.get(match[1], ""), value)
        for name, value in launch.spec.headers.items()
    }
    proxy = f"http://127.0.0.1:{listener.getsockname()[1]}"
    http = await resources.enter_async_context(httpx2.AsyncClient(headers=headers, proxy=proxy, timeout=None))
    return Connection(launch, egress, None), http


async def _over_http(launch: Launch, resources: AsyncExitStack) -> tuple[Connection, Any]:
    connection, http = await through_proxy(launch, resources)
    largest = launch.permissions.limits.output_bytes
    return connection, streamable_http_client(launch.spec.url or "", http_client=http, max_sse_event_size=largest)


async def _over_stdio(
    runner: SandboxRunner, launch: Launch, surroundings: Surroundings, resources: AsyncExitStack
) -> tuple[Connection, Any]:
    assert launch.lock
    folder = await Installer(runner, launch.registry_network).install(launch.lock)
    command = contents.command(folder, launch.lock.source.package, launch.spec.command)
    config = await _sandbox_config(
        launch, surroundings, {TOOL: folder, TOOL_RUNTIME: await runtime_for(launch.lock.source)}
    )
    process = await resources.enter_async_context(
        runner.start(config, [command, *launch.spec.args], surroundings.populate)
    )
    return Connection(launch, process.egress, process), _pipes(process)


@asynccontextmanager
async def start_script(runner: SandboxRunner, launch: Launch, surroundings: Surroundings) -> AsyncIterator[Process]:
    script = launch.spec.script or ""

    def populate(disk: Disk) -> None:
        surroundings.populate(disk)
        disk.write("inputs/.script", script.encode(), 0o755)

    config = await _sandbox_config(launch, surroundings, {})
    if is_python(script):  # the toolchain's Python comes first, since it has the packages
        config = replace(config, mounts=config.mounts | {TOOL_RUNTIME: await installed(PYTHON)})
    command = [*(["python3"] if is_python(script) else []), "/inputs/.script", *launch.spec.args]
    async with runner.start(config, command, populate) as process:
        yield process


async def _sandbox_config(launch: Launch, surroundings: Surroundings, mounts: dict[str, Path]) -> SandboxConfig:
    config = await launch.permissions.sandbox_config(surroundings.gateway, surroundings.base)
    environment = config.environment | _TOOL_ENVIRONMENT
    return replace(config, mounts=mounts | config.mounts, environment=environment, shared=surroundings.shared)


@asynccontextmanager
async def _pipes(process: Process) -> AsyncIterator[tuple[Any, Any]]:
    """MCP's stdio transport, on a process that the SDK did not start."""
    received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with received, suppress(anyio.BrokenResourceError):
            try:
                async for line in process.stdout:
                    with suppress(ValueError):  # servers print banners
                        await received.send(SessionMessage(types.jsonrpc_message_adapter.validate_json(line)))
            except ValueError:
                process.exceed("output")

    async def write() -> None:
        with to_send, suppress(ConnectionError):
            async for each in to_send:
                process.stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
                await process.stdin.drain()

    pumps = [asyncio.create_task(read()), asyncio.create_task(write())]
    try:
        with incoming, outgoing:
            yield incoming, outgoing
    finally:
        for pump in pumps:
            pump.cancel()
        await asyncio.wait(pumps)
