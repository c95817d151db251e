"""An MCP server for one caller and namespace, on any transport.

No tool answers a run's question. It goes out as an elicitation, which a client shows to its user and not to its model.
"""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from godotz.api.findings import explain, spell
from godotz.api.names import CALL, REQUEST
from godotz.api.values import Json
from godotz.errors import GodotzError
from godotz.runs.answers import Waiting
from godotz.web.protocols import mcp_tools, outputs
from godotz.web.protocols.exposed import Exposed
from godotz.web.protocols.mcp_tools import CANCEL, RESULT, STATUS, ResultArguments, RunArguments
from godotz.web.protocols.questions import decision_in, schema_for, wording
from godotz.web.protocols.state import RunState

IDEMPOTENCY_KEY = "godotz.ai/idempotency-key"

Context = ServerRequestContext[Any, Any]
Ids = frozenset[str]
Result = types.CallToolResult | types.InputRequiredResult
Elicit = Callable[[Context, str, str, types.ElicitRequest], Awaitable[None]]
"""Sends a request about a run's approval to a client of a revision before 2026. It does not wait for the answer."""


def shows_forms(capabilities: types.ClientCapabilities | None) -> bool:
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


@dataclass
class SwarmTools:
    exposed: Exposed
    wait_seconds: float
    session: str | None
    """Within which the ids of requests are unique."""
    elicit: Elicit | None

    def server(self) -> Server[Any]:
        return Server(
            "godotz",
            version=version("godotz"),
            instructions=mcp_tools.INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
            get_tool_input_schema=lambda _: None,  # or each call would list the Swarms
        )

    async def take_answer(self, run: str, approval: str, result: object) -> None:
        """A form that is declined or closed answers nothing, since clients without a user do that by themselves."""
        if isinstance(result, types.ElicitResult) and result.action == "accept":
            await self.exposed.answer(await self.exposed.state(run), {approval: decision_in(result.content)})

    async def cancel_request(self, request_id: object) -> None:
        """Cancels the run that the request has started. Its caller would never learn the run's name."""
        if self.session and isinstance(request_id, str | int):
            for run in await self.exposed.labelled(REQUEST, self._request_label(request_id)):
                await self.exposed.cancel(run)

    def _request_label(self, request_id: str | int | None) -> str:
        return self.exposed.label_for(self.session, str(request_id))

    async def _list(self, _: Context, __: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        try:
            return types.ListToolsResult(tools=mcp_tools.listed(await self.exposed.swarms()))
        except GodotzError as error:
            raise MCPError(types.INTERNAL_ERROR, error.message) from None

    async def _call(self, context: Context, params: types.CallToolRequestParams) -> Result:
        arguments = params.arguments or {}
        try:
            if params.request_state:
                return await self._resume(context, params.request_state, params.input_responses or {})
            if params.name == RESULT:
                return await self._result(context, ResultArguments.parse(arguments))
            if params.name not in (STATUS, CANCEL):
                return await self._wait(context, await self._start(context, params.name, arguments))
            state = await self.exposed.state(RunArguments.parse(arguments).run)
            return mcp_tools.status(await self.exposed.stop(state) if params.name == CANCEL else state)
        except ValidationError as error:
            faults = (f"{spell(each.path)}: {each.message}" for each in explain(ResultArguments, error))
            return mcp_tools.error("InvalidInput", "\n".join(faults))
        except GodotzError as error:
            return mcp_tools.error(error.reason, error.message)

    async def _start(self, context: Context, name: str, run_input: Json) -> str:
        """A model that has lost a result calls again under a new id, so a call joins its twin that is under way."""
        swarm = await self.exposed.swarm(name)
        call = self.exposed.label_for(name, run_input)
        labels = {CALL: call} | ({REQUEST: self._request_label(context.request_id)} if self.session else {})
        given_key = dict(context.meta or {}).get(IDEMPOTENCY_KEY)
        if given_key is not None:
            return await self.exposed.start(swarm, run_input, given_key, labels)
        earlier = await self.exposed.labelled(CALL, call)
        for run in earlier:
            is_same_request = self.session and run.metadata.labels.get(REQUEST) == labels[REQUEST]
            if is_same_request or not (run.is_finished or run.spec.cancel):
                return run.name
        # Two replicas that get the call at once arrive at the same key.
        return await self.exposed.start(swarm, run_input, sorted(run.id for run in earlier), labels)

    async def _resume(self, context: Context, run: str, responses: types.InputResponses) -> Result:
        await self.exposed.state(run)  # the client may have written any name
        for approval, response in responses.items():
            await self.take_answer(run, approval, response)
        return await self._wait(context, run, asked=frozenset(responses))

    async def _result(self, context: Context, arguments: ResultArguments) -> Result:
        state = await self.exposed.state(arguments.run)
        if arguments.output is None:
            return await self._wait(context, arguments.run, known=frozenset(each.approval.id for each in state.pending))
        async with self.exposed.files(state) as files:
            limits = mcp_tools.TEXT_BYTES, mcp_tools.BINARY_BYTES
            return mcp_tools.piece(state, await outputs.read(files, arguments.output, arguments.offset, *limits))

    async def _wait(self, context: Context, run: str, *, asked: Ids = frozenset(), known: Ids = frozenset()) -> Result:
        """The user has had a form for those in `asked`. It goes on waiting through those in `known`."""
        is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        capabilities = context.session.client_capabilities
        # Without a session, the SDK has forgotten the handshake. Then the transport knows whether to ask.
        can_ask = shows_forms(capabilities) if is_modern or capabilities else True
        steps = count(1)
        async with aclosing(self.exposed.follow(run, self.wait_seconds)) as states:
            async for state in states:
                await context.session.report_progress(next(steps), message=state.headline)
                answerable = [each for each in state.pending if can_ask and not each.approval.signed]
                new = {each.approval.id: await self._form(each) for each in answerable if each.approval.id not in asked}
                if is_modern and new:
                    return types.InputRequiredResult(input_requests=dict(new), request_state=run)
                if answerable and self.elicit and not is_modern:
                    for approval, request in new.items():
                        await self.elicit(context, run, approval, request)
                    asked |= new.keys()
                elif {each.approval.id for each in state.pending} - known:
                    break  # so that the model can tell its user
        return await self._outcome(state)

    async def _form(self, pending: Waiting) -> types.ElicitRequest:
        message = await wording(pending, self.exposed.caller.data)
        return types.ElicitRequest(
            params=types.ElicitRequestFormParams(message=message, requested_schema=schema_for(pending.approval))
        )

    async def _outcome(self, state: RunState) -> types.CallToolResult:
        if not state.run.is_finished:
            return mcp_tools.status(state)
        return mcp_tools.ending(state, await self.exposed.results(state, mcp_tools.TEXT_BYTES))
