"""`/mcp/<namespace>`: MCP over streamable HTTP, with nothing kept between requests.

Revisions before 2026 expect a server to remember the handshake, and the requests that it has sent. Here the session's
id says whether the client shows forms, and an elicitation's id names its run, so any replica can take the answer.
"""

import asyncio
import logging
import secrets
from contextlib import suppress
from typing import Annotated

import mcp_types as types
from fastapi import APIRouter, Query, Request, Response
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import ValidationError
from sse_starlette import ServerSentEvent
from starlette.datastructures import MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from godotz.web.protocols.exposed import LONGEST_WAIT_SECONDS, WAIT_SECONDS, CurrentExposed, Exposed
from godotz.web.protocols.mcp_server import Context, SwarmTools, shows_forms

_WITH_FORMS = "forms-"

router = APIRouter(include_in_schema=False)
# It would announce its start and its end for each request.
logging.getLogger(StreamableHTTPSessionManager.__module__).setLevel(logging.WARNING)


@router.post("/mcp/{namespace}")
async def post(
    request: Request,
    exposed: CurrentExposed,
    wait: Annotated[float, Query(ge=0, le=LONGEST_WAIT_SECONDS)] = WAIT_SECONDS,
) -> Response:
    exchange = _Exchange(exposed, wait, request.headers.get(MCP_SESSION_ID_HEADER), await request.body())
    with suppress(ValidationError):  # the SDK says what is wrong with the message
        await exchange.look_at_message()
    return exchange


@router.api_route("/mcp/{namespace}", methods=["GET", "DELETE"])
async def no_standing_stream() -> Response:
    return Response(status_code=405, headers={"Allow": "POST"})


class _Exchange(Response):
    """Hands one request to the SDK."""

    def __init__(self, exposed: Exposed, wait_seconds: float, session: str | None, message: bytes) -> None:
        super().__init__()
        elicit = self._elicit if session and session.startswith(_WITH_FORMS) else None
        self._tools = SwarmTools(exposed, wait_seconds, session, elicit)
        self._message = message
        self._new_session: str | None = None
        self._has_begun = asyncio.Event()

    async def look_at_message(self) -> None:
        match types.jsonrpc_message_adapter.validate_json(self._message, by_name=False):
            case types.JSONRPCRequest(method="initialize", params={"capabilities": capabilities}):
                await self._tools.exposed.swarms()  # so that a caller without rights gets 403 on connecting
                has_forms = shows_forms(types.ClientCapabilities.model_validate(capabilities))
                self._new_session = _WITH_FORMS * has_forms + secrets.token_hex(16)
            case types.JSONRPCNotification(method="notifications/cancelled", params={"requestId": request_id}):
                await self._tools.cancel_request(request_id)
            case types.JSONRPCResponse(id=str(id_), result=result) if id_.count("/") == 2:
                run, approval, _ = id_.split("/")
                await self._tools.take_answer(run, approval, types.ElicitResult.model_validate(result))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = [{"type": "http.request", "body": self._message}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_with_session(message: Message) -> None:
            if message["type"] == "http.response.start" and self._new_session:
                MutableHeaders(scope=message)[MCP_SESSION_ID_HEADER] = self._new_session
            await send(message)
            self._has_begun.set()

        self._send = send
        manager = StreamableHTTPSessionManager(self._tools.server(), stateless=True)
        async with manager.run():
            await manager.handle_request(scope, replay, send_with_session)

    async def _elicit(self, _: Context, run: str, approval: str, request: types.ElicitRequest) -> None:
        """Straight into the call's stream, since the SDK sends no request whose answer it cannot wait for."""
        params = request.params.model_dump(by_alias=True, exclude_none=True)
        id_ = f"{run}/{approval}/{secrets.token_hex(4)}"
        message = types.JSONRPCRequest(jsonrpc="2.0", id=id_, method=request.method, params=params)
        event = ServerSentEvent(message.model_dump_json(by_alias=True), event="message")
        await self._has_begun.wait()
        await self._send({"type": "http.response.body", "body": event.encode(), "more_body": True})
