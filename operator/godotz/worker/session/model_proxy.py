"""Passes a harness's model calls to the gateway: each to the agent's own route, and through any outage.

A harness retries as it sees fit, and may report success after a refusal. So it sees no failure that will pass, and
why a session ended is taken from here.
"""

import asyncio
import json
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from aiohttp import web

from godotz.clients.temporal import WAITS_FOR, set_heartbeat_details
from godotz.errors import StalledError
from godotz.swarm.client.backoff import Backoff, TemporaryError
from godotz.swarm.client.model_client import ModelClient, Reply, failure_of
from godotz.swarm.payloads import Task
from godotz.swarm.run.grant import Grant
from godotz.worker.agent.outages import seconds_left_of, waiting_sentence
from godotz.worker.run_context import Run
from godotz.worker.session.pausing import Request, SessionPauses
from godotz.worker.session.server import json_of
from godotz.worker.session.transcript import Transcript

_GENERATES = re.compile(r".*(/chat/completions|/responses|/messages|:(streamG|g)enerateContent)")
_MODEL_IN_PATH = re.compile(r"(?<=/models/).+(?=:\w+$)")
_OWN_HEADERS = re.compile(
    r"host|connection|keep-alive|transfer-encoding|content-(length|type|encoding)|accept-encoding|expect|upgrade|date"
    r"|server|authorization|x-api-key|x-goog-api-key|x-godotz-.*"
)
# Of all four protocols. A short secret could also be a role or a type, and signed reasoning must stay as it is.
_TEXT_FIELDS = ("content", "text", "output", "error")
# No other request would fare better. After any other refusal the harness may, as by shortening its conversation.
_ENDS_SESSION = ("BudgetExceeded", "KeyRevoked", "KeySuspended", "ModelNotAllowed", "RouteNotFound")


class Caller(Protocol):
    def seconds_left(self) -> float: ...

    def off_the_clock(self) -> AbstractContextManager[None]: ...

    async def before_model_call(self) -> bool:
        """False if the call is no longer wanted."""


class ModelProxy:
    def __init__(
        self, task: Task, run: Run, model: ModelClient, transcript: Transcript, caller: Caller, pauses: SessionPauses
    ) -> None:
        self.replies = 0
        self.refusal: StalledError | None = None
        """Of the conversation's last call, if that has failed."""
        self.deployment: str | None = None
        self._task = task
        self._run = run
        self._alias = run.grant.step_for(task).alias or ""
        self._model = model
        self._transcript = transcript
        self._caller = caller
        self.pauses = pauses
        self._backoff = Backoff()
        self._last_size = 0

    async def answer(self, request: web.BaseRequest) -> web.Response:
        """Raises `StalledError` if the session cannot go on."""
        body = await request.read()
        url = request.rel_url.without_query_params("key")
        shape = ""
        if request.method == "POST" and not url.path.endswith("/embeddings"):
            body, shape = _for_route(_masked(body, self._run.grant), self._alias)
            url = url.with_path(_MODEL_IN_PATH.sub(self._alias, url.path), keep_query=True)
        headers = {name: value for name, value in request.headers.items() if not _OWN_HEADERS.fullmatch(name.lower())}

        def send() -> Awaitable[Reply]:
            return self._model.send(request.method, str(url), body, headers | {"x-godotz-whole": "true"})

        if request.method == "POST" and _GENERATES.fullmatch(url.path):
            reply = await self._reply_to(Request(f"{url.path} {shape}", len(body)), send)
        else:
            await self._run.pause.until_over()
            try:
                reply = await send()
            except TemporaryError as error:
                raise web.HTTPBadGateway(text=error.message) from None
        passed = {name: value for name, value in reply.headers.items() if not _OWN_HEADERS.fullmatch(name.lower())}
        passed["Content-Type"] = reply.headers.get("content-type", "application/json")
        return web.Response(status=reply.status, body=reply.body, headers=passed)

    async def _reply_to(self, request: Request, send: Callable[[], Awaitable[Reply]]) -> Reply:
        if not await self._caller.before_model_call():
            raise web.HTTPBadRequest(text="This turn was cancelled.")
        if reply := await self.pauses.kept_reply_to(request):
            self._count(reply, request.size)
        else:
            reply = await self._generate(send, request.size)
        if reply.status == 200:
            self.pauses.note_reply(request, reply)
        return reply

    async def _generate(self, send: Callable[[], Awaitable[Reply]], size: int) -> Reply:
        # A call on the side, such as the one for a session's title, is much smaller than the conversation.
        is_main = size >= self._last_size // 2
        while True:
            await self._run.pause.until_over()
            began = time.monotonic()
            try:
                reply = await self._try(send)
                break
            except TemporaryError as error:
                if error.is_pause:  # which this worker is about to hear of
                    with self._caller.off_the_clock():
                        await asyncio.sleep(1)
                    continue
                self.refusal = StalledError(error.reason, error.message) if is_main else self.refusal
                await self._wait(error, time.monotonic() - began)
        if self._backoff.failures:
            self._backoff = Backoff()
            set_heartbeat_details()
        if reply.status == 200:
            self._note_reply(reply, size, time.monotonic() - began)
            return reply
        refusal = failure_of(reply)
        assert isinstance(refusal, StalledError)
        if refusal.reason in _ENDS_SESSION:
            raise refusal
        if refusal.reason == "ContextExceeded":
            refusal = StalledError("InputTooLarge", f"{refusal.message} Set contextTokens on the route's deployment.")
        self._transcript.add("notice", refusal.message, is_error=True)
        self.refusal = refusal if is_main else self.refusal
        return reply

    async def _try(self, send: Callable[[], Awaitable[Reply]]) -> Reply:
        if self._backoff.is_gateway_down:
            await self._model.check_gateway()
        self.pauses.calls_in_flight += 1
        try:
            reply = await send()
        finally:
            self.pauses.calls_in_flight -= 1
        if reply.status != 200 and isinstance(failure := failure_of(reply), TemporaryError):
            raise failure
        return reply

    async def _wait(self, error: TemporaryError, seconds: float) -> None:
        if not self._backoff.failures:
            self._transcript.add("notice", f"It waits for {error.waits_for}. {error.message}")
        left = self._caller.seconds_left()
        self._backoff = self._backoff.after(error, seconds, left, await seconds_left_of(self._run))
        set_heartbeat_details({WAITS_FOR: waiting_sentence(self._task, error, self._backoff)})
        with self._caller.off_the_clock() if error.stops_clock else nullcontext():
            await asyncio.sleep(self._backoff.pause)

    def _count(self, reply: Reply, size: int) -> None:
        self.replies += 1
        self.refusal = None
        self._last_size = size
        self.deployment = reply.headers.get("x-godotz-deployment")

    def _note_reply(self, reply: Reply, size: int, seconds: float) -> None:
        self._count(reply, size)
        self._transcript.add(
            "model_call",
            name=reply.headers.get("x-godotz-model", ""),
            seconds=seconds,
            input_tokens=int(reply.headers.get("x-godotz-input-tokens", 0)),
            output_tokens=int(reply.headers.get("x-godotz-output-tokens", 0)),
            cost_usd=float(reply.headers.get("x-godotz-cost-usd", 0)),
        )


def _masked(content: bytes, grant: Grant) -> bytes:
    """A command such as `env` prints secrets, which the harness would send to the provider with each further call."""

    def mask(value: object, field: str = "") -> object:
        if isinstance(value, dict):
            return {name: mask(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [mask(each, field) for each in value]
        return grant.redact(value) if isinstance(value, str) and field in _TEXT_FIELDS else value

    if not grant.holds_secret(content):
        return content
    try:
        return _encoded(mask(json.loads(content)))
    except (ValueError, RecursionError):
        raise web.HTTPBadRequest(text="The body is not JSON.") from None


def _for_route(content: bytes, alias: str) -> tuple[bytes, str]:
    """With its shape. Any other of the run's routes could be a critic's, and the family rule rests on who works."""
    body = json_of(content)
    if not isinstance(body, dict):
        return content, ""
    tools = body.get("tools")
    shape = f"stream={bool(body.get('stream'))} tools={len(tools) if isinstance(tools, list) else 0}"
    return _encoded(body | {"model": alias}) if "model" in body else content, shape


def _encoded(body: object) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
