"""MCP on standard input and output, for `omc mcp`."""

import asyncio
import logging
import secrets

import mcp_types as types
from mcp.server.context import CallNext, HandlerResult
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from godotz.clients.kube import Kube
from godotz.errors import GodotzError
from godotz.web.caller import Caller
from godotz.web.live.runs import LiveRuns
from godotz.web.live.watches import Watches
from godotz.web.protocols.exposed import Exposed
from godotz.web.protocols.mcp_server import Context, SwarmTools

log = logging.getLogger(__name__)


async def serve(kube: Kube, namespace: str, wait_seconds: float) -> None:
    """Until the client closes standard input. Runs go on."""
    open_forms: dict[str, asyncio.Task[None]] = {}

    async def ask(context: Context, run: str, approval: str, request: types.ElicitRequest) -> None:
        try:
            await tools.take_answer(run, approval, await context.session.send_request(request, types.ElicitResult))
        except (GodotzError, MCPError) as error:
            log.warning("The question %s of the run %s stays unanswered: %s", approval, run, error)
        finally:
            del open_forms[approval]

    async def elicit(context: Context, run: str, approval: str, request: types.ElicitRequest) -> None:
        if approval not in open_forms:  # a form outlasts the call, since a person may read for longer than that waits
            open_forms[approval] = asyncio.create_task(ask(context, run, approval, request))

    async def cancel_runs(ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.method == "notifications/cancelled":
            await tools.cancel_request((ctx.params or {}).get("requestId"))
        return await call_next(ctx)

    caller, watches = await Caller.own(kube), Watches()
    exposed = Exposed(caller, LiveRuns(watches, caller.key, kube), namespace)
    tools = SwarmTools(exposed, wait_seconds, secrets.token_hex(16), elicit)
    server = tools.server()
    server.middleware.append(cancel_runs)
    try:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    finally:
        for form in open_forms.values():
            form.cancel()
        await watches.close()
