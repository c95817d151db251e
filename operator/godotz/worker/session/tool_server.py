"""Offers an agent's Tools to its harness, as one MCP server that keeps no session."""

import json
from collections.abc import Awaitable, Callable

from aiohttp import web
from mcp import types

from godotz.api.values import Json
from godotz.common.json_fields import object_of, text_of
from godotz.harnesses.preset import MCP_SERVER
from godotz.harnesses.tool_calls import HarnessToolCall
from godotz.swarm.run.records import ToolCall
from godotz.tools.model import Answer, Function
from godotz.worker.session.server import json_of

PATH = "/mcp"
# Those that begin with `initialize`. The SDK's own server needs an ASGI server, which a worker does not have.
_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26")


class ToolServer:
    def __init__(
        self,
        functions: dict[str, Function],
        call: Callable[[ToolCall], Awaitable[Answer]],
        hidden: tuple[str, ...] = (),
    ) -> None:
        """`hidden` are names under which the harness would not show a function."""
        self._own_names = {f"{MCP_SERVER}_{name}" if name in hidden else name: name for name in functions}
        self.functions = {offered: functions[name] for offered, name in self._own_names.items()}
        self._call = call

    def serves(self, call: HarnessToolCall) -> bool:
        """Each harness spells such a call's title in its own way, and all name the server and the function."""
        is_own = call.name in ("shell", "edit", "read", "search")
        return not is_own and MCP_SERVER in call.title and any(name in call.title for name in self.functions)

    async def answer(self, request: web.BaseRequest) -> web.Response:
        if request.method != "POST":
            raise web.HTTPMethodNotAllowed(request.method, ["POST"])
        message = object_of(json_of(await request.read()))
        if "id" not in message or "method" not in message:
            return web.Response(status=202)
        result = await self._result(text_of(message["method"]), object_of(message.get("params")))
        error = {"code": types.METHOD_NOT_FOUND, "message": "Method not found"}
        outcome = {"error": error} if result is None else {"result": result}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"]} | outcome)

    async def _result(self, method: str, parameters: Json) -> Json | None:
        match method:
            case "initialize":
                wanted = parameters.get("protocolVersion")
                return {
                    "protocolVersion": wanted if wanted in _REVISIONS else _REVISIONS[0],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": MCP_SERVER, "version": "1"},
                }
            case "ping":
                return {}
            case "tools/list":
                return {
                    "tools": [
                        {"name": name, "description": function.description, "inputSchema": function.parameters}
                        for name, function in self.functions.items()
                    ]
                }
            case "tools/call":
                arguments = text_of(json.dumps(parameters.get("arguments") or {}, ensure_ascii=False))
                name = text_of(parameters.get("name"))
                answer = await self._call(ToolCall(id="", name=self._own_names.get(name, name), arguments=arguments))
                return {"content": [{"type": "text", "text": answer.text}], "isError": answer.is_error}
        return None
