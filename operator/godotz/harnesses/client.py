"""The client's side of the Agent Client Protocol, for a program in a sandbox."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from acp.connection import Connection
from acp.exceptions import RequestError

from godotz.api.values import Json
from godotz.common.json_fields import object_of, objects_of, text_of
from godotz.harnesses.preset import MCP_SERVER, Launch, Settings
from godotz.sandbox.process import Process

_PROTOCOL_VERSION = 1
# Without notices, an adapter puts its warnings into the agent's message.
_CAPABILITIES: Json = {"session": {"notices": {}}}


class HarnessError(Exception):
    """The program has answered with an error, or has gone."""


class AcpClient:
    """It offers neither files nor a terminal, so the harness uses its own, inside the sandbox."""

    def __init__(
        self, process: Process, on_update: Callable[[Json], None], permits: Callable[[Json], Awaitable[bool]]
    ) -> None:
        self.session_id = ""
        self._on_update = on_update
        self._permits = permits
        self._is_open = False
        self._capabilities: Json = {}
        self._connection = Connection(self._handle, _Pipes(process))

    @asynccontextmanager
    async def connected(self, launch: Launch) -> AsyncIterator[None]:
        capabilities = _CAPABILITIES | launch.client_capabilities
        async with self._connection:
            answer = await self._request(
                "initialize", {"protocolVersion": _PROTOCOL_VERSION, "clientCapabilities": capabilities}
            )
            if answer.get("protocolVersion") != _PROTOCOL_VERSION:
                raise HarnessError(f"it does not speak version {_PROTOCOL_VERSION} of the Agent Client Protocol")
            self._capabilities = object_of(answer.get("agentCapabilities"))
            yield

    @property
    def can_load_session(self) -> bool:
        return bool(self._capabilities.get("loadSession"))

    async def open_session(self, earlier: str | None, launch: Launch, settings: Settings) -> bool:
        """Whether it has loaded the earlier session. If it cannot, it makes a new one."""
        parameters: Json = {"cwd": "/workspace", "mcpServers": self._mcp_servers(launch, settings)}
        if launch.session_meta:
            parameters["_meta"] = launch.session_meta
        if earlier and self.can_load_session:
            with suppress(HarnessError):
                await self._request("session/load", parameters | {"sessionId": earlier})
                self.session_id = earlier
        is_loaded = bool(self.session_id)
        if not is_loaded:
            self.session_id = text_of((await self._request("session/new", parameters)).get("sessionId"))
        if launch.needs_title and not is_loaded:
            await self._request("session/set_title", {"sessionId": self.session_id, "title": "godotz"})
        if launch.mode:
            await self._request("session/set_mode", {"sessionId": self.session_id, "modeId": launch.mode})
        return is_loaded

    async def prompt(self, text: str) -> str:
        """Returns the stop reason, once the agent has ended its turn."""
        self._is_open = True  # the updates before this replay an earlier session
        parameters = {"sessionId": self.session_id, "prompt": [{"type": "text", "text": text}]}
        return text_of((await self._request("session/prompt", parameters)).get("stopReason"))

    async def cancel(self) -> None:
        with suppress(ConnectionError):
            await self._connection.send_notification("session/cancel", {"sessionId": self.session_id})

    def _mcp_servers(self, launch: Launch, settings: Settings) -> list[Json]:
        if not (settings.mcp_url and launch.takes_mcp_servers):
            return []
        if not object_of(self._capabilities.get("mcpCapabilities")).get("http"):
            raise HarnessError("it takes no MCP servers over HTTP, so it cannot be given tools")
        headers = [{"name": "Authorization", "value": f"Bearer {settings.key}"}]
        return [{"type": "http", "name": MCP_SERVER, "url": settings.mcp_url, "headers": headers}]

    async def _request(self, method: str, parameters: Json) -> Json:
        try:
            return object_of(await self._connection.send_request(method, parameters))
        except RequestError as error:
            details = f" {json.dumps(error.data)}" if error.data else ""
            raise HarnessError(f"it answered {method} with an error: {error}{details}") from None
        except ConnectionError:
            raise HarnessError(f"it ended before it had answered {method}") from None

    async def _handle(self, method: str, parameters: Any, is_notification: bool) -> Json | None:
        parameters = object_of(parameters)
        if method == "session/request_permission":
            return {"outcome": await self._outcome(parameters)}
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update" and self._is_open:
            update = object_of(parameters.get("update"))
            is_own = parameters.get("sessionId", self.session_id) == self.session_id
            # A subagent's last message is not the agent's.
            if is_own or update.get("sessionUpdate") in ("tool_call", "tool_call_update"):
                self._on_update(update)
        return None

    async def _outcome(self, request: Json) -> Json:
        """Never `allow_always`, after which it would not ask again."""
        wanted = "allow_once" if await self._permits(object_of(request.get("toolCall"))) else "reject_once"
        for option in objects_of(request.get("options")):
            if option.get("kind") == wanted:
                return {"outcome": "selected", "optionId": option.get("optionId")}
        return {"outcome": "cancelled"}


class _Pipes:
    """The library's own transport would read a line of any length."""

    def __init__(self, process: Process) -> None:
        self._process = process

    async def send(self, message: Json) -> None:
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        await self._process.stdin.drain()

    async def receive(self) -> Json | None:
        try:
            async for line in self._process.stdout:
                with suppress(ValueError, RecursionError):  # programs print banners
                    if message := object_of(json.loads(line)):
                        return message
        except ValueError:
            self._process.exceed("output")
        return None

    async def close(self) -> None:
        self._process.stdin.close()
