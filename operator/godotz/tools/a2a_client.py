"""Speaks A2A to a remote agent, through the Sandbox's proxy and only at the origin of the Tool's own url."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from a2a.client import A2AClientError, Client, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.types import CancelTaskRequest, GetTaskRequest, SendMessageRequest
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import A2AError, InternalError
from google.protobuf.json_format import MessageToDict, ParseDict

from godotz.api.values import Json
from godotz.errors import StalledError
from godotz.sandbox.allowlist import Destination
from godotz.tools.a2a_texts import description_of
from godotz.tools.connection import Connection, through_proxy
from godotz.tools.model import Description, Launch, Refusal, Unanswered

if TYPE_CHECKING:
    import httpx2

_BINDINGS = ["JSONRPC", "HTTP+JSON"]
_CARD_SECONDS = 60
_LARGEST_CARD = 200_000
# The proxy limits the bytes of each connection, which then means of each answer, and as they are unpacked.
_HEADERS = {"Connection": "close", "Accept-Encoding": "identity"}


class RemoteAgent:
    """Tasks and messages are in the specification's JSON."""

    def __init__(self, launch: Launch, connection: Connection, http: "httpx2.AsyncClient") -> None:
        self._launch = launch
        self._url = launch.spec.url or ""
        self._connection = connection
        self._http = http
        self._client: Client
        http.headers.update(_HEADERS)
        http.event_hooks = {"request": [self._check_request], "response": [self._check_response]}

    async def describe(self) -> Description:
        """It comes first, since the card says where to call."""
        parts = urlsplit(self._url)
        path = parts.path if parts.path.endswith(".json") else parts.path.rstrip("/") + AGENT_CARD_WELL_KNOWN_PATH
        with self._connection.failing():
            response = await asyncio.wait_for(self._http.get(parts._replace(path=path).geturl()), _CARD_SECONDS)
            if not response.is_success:
                raise self._failed(
                    f"answers HTTP {response.status_code} for its card at {path}. Check url and headers."
                )
            if len(response.content) > _LARGEST_CARD:
                raise self._failed(f"has a card of more than {_LARGEST_CARD:,} bytes.")
            card = parse_agent_card(response.json())
            description = description_of(self._launch.name, MessageToDict(card))
            offered = [each for each in card.supported_interfaces if each.protocol_binding in _BINDINGS]
            own = [each for each in offered if _origin(each.url) == _origin(self._url)]
            if not offered:
                raise self._failed("has a card that offers neither JSONRPC nor HTTP+JSON.")
            if not own:
                raise self._failed(
                    f"has a card that sends calls to {offered[0].url[:200]!r}, which has not the scheme, host and port "
                    "of its url. Name the agent by that address, or have its card corrected."
                )
            del card.supported_interfaces[:]
            card.supported_interfaces.extend(own)
            config = ClientConfig(
                streaming=False, polling=True, httpx_client=self._http, supported_protocol_bindings=_BINDINGS
            )
            self._client = ClientFactory(config).create(card)
        return description

    async def send(self, message: Json) -> Json:
        """Has either `task` or `message`."""
        with self._errors():
            request = ParseDict({"message": message}, SendMessageRequest())
            (response,) = [each async for each in self._client.send_message(request)]
            return MessageToDict(response)

    async def task(self, id_: str) -> Json:
        with self._errors():
            return MessageToDict(await self._client.get_task(GetTaskRequest(id=id_, history_length=1)))

    async def cancel(self, id_: str) -> None:
        with self._errors():
            await self._client.cancel_task(CancelTaskRequest(id=id_))

    @contextmanager
    def _errors(self) -> Iterator[None]:
        with self._connection.failing():
            try:
                yield
            except (A2AClientError, InternalError) as error:
                message = (
                    f"Tool '{self._launch.name}' did not answer ({self._launch.permissions.redact(str(error))[:200]})."
                )
                raise Unanswered("ToolFailed", message) from None
            except A2AError as error:
                raise Refusal("ToolFailed", f"The agent has refused the request: {error}") from None

    async def _check_request(self, request: "httpx2.Request") -> None:
        """Whatever the SDK makes of a card, the credential goes nowhere else."""
        if _origin(str(request.url)) != _origin(self._url):
            raise self._failed(f"would be called at {request.url.host}, which is not the host of its url.")

    async def _check_response(self, response: "httpx2.Response") -> None:
        limits = self._launch.permissions.limits
        if response.headers.get("Content-Encoding", "identity") != "identity":
            raise self._failed("sent a compressed answer, though it was asked not to.")
        if int(response.headers.get("Content-Length", 0)) > limits.output_bytes:
            message = f"The answer of Tool '{self._launch.name}' is larger than the Sandbox's limits.output"
            raise StalledError("LimitExceeded", f"{message} of {limits.output}.")

    def _failed(self, what: str) -> StalledError:
        return StalledError("ToolFailed", self._launch.permissions.redact(f"Tool '{self._launch.name}' {what}"))


@asynccontextmanager
async def reach(launch: Launch) -> AsyncIterator[RemoteAgent]:
    async with AsyncExitStack() as resources:
        yield RemoteAgent(launch, *await through_proxy(launch, resources))


def _origin(url: str) -> tuple[str, Destination] | None:
    try:
        return urlsplit(url).scheme, Destination.of_url(url)
    except ValueError:
        return None
