"""`omc gateway`: the HTTP routes. Whatever is not listed here cannot be metered, and is refused."""

import asyncio
import gc
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine
from contextlib import aclosing, asynccontextmanager
from typing import Any

import uvicorn
from redis import RedisError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from godotz.gateway.chat import ChatRequest
from godotz.gateway.dispatch import Dispatcher
from godotz.gateway.idempotency import Replays
from godotz.gateway.ledger import Ledger
from godotz.gateway.proxy import Proxy
from godotz.gateway.redis_layout import connect
from godotz.gateway.registry import Bearer, Caller, Registry
from godotz.gateway.replies import Declined, Reply
from godotz.service import configure_logging

_MAX_BODY_BYTES = 32 * 2**20
# On SIGTERM, calls in flight get this long to finish and be stored. A retry pays again for one that does not.
_DRAIN_SECONDS = 120


class Gateway:
    def __init__(self, redis_url: str) -> None:
        self._redis = connect(redis_url)
        self._registry = Registry(self._redis)
        self._replays = Replays(self._redis)
        self._calls: set[asyncio.Task[Reply]] = set()

    def app(self) -> Starlette:
        routes = [
            Route("/health/liveness", lambda _: Response()),
            Route("/health/readiness", self._readiness),
            Route("/godotz/routes/{digest}", self._confirm_route),
        ]
        for prefix in ("/v1", ""):
            routes.append(Route(f"{prefix}/chat/completions", self._chat, methods=["POST"]))
            routes.append(Route(f"{prefix}/models", self._models))
        handlers = dict.fromkeys((Declined, RedisError, HTTPException), _refuse)
        return Starlette(routes=routes, exception_handlers=handlers, lifespan=self._lifespan)

    @asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        async with self._redis, Proxy.start() as self._proxy:
            self._dispatcher = Dispatcher(self._registry, Ledger(self._redis), self._proxy)
            gc.freeze()  # scanning LiteLLM's millions of objects again would stall requests
            yield

    async def _readiness(self, _: Request) -> Response:
        await self._redis.ping()
        return Response()

    async def _confirm_route(self, request: Request) -> Response:
        """For the operator, which alone knows a route's digest: whether LiteLLM can serve the route."""
        routes = (await self._registry.catalog()).by_alias.values()
        self._proxy.keep_only({upstream.id for route in routes for upstream in route.upstreams})
        route = next((route for route in routes if route.digest == request.path_params["digest"]), None)
        if route is None:
            raise Declined(404, "route_not_found", "The gateway has no such route. Does it use the operator's Redis?")
        for upstream in route.upstreams:
            try:
                self._proxy.load(upstream)
            except Exception as error:  # LiteLLM raises plain Exceptions
                detail = str(error).splitlines()[0].replace(upstream.api_key or "\0", "[the provider's key]")
                raise Declined(422, "route_refused", f"LiteLLM cannot serve '{upstream.model}': {detail}") from None
        return Response()

    async def _models(self, request: Request) -> Response:
        caller = await self._caller(request)
        aliases = sorted(filter(caller.may_use, (await self._registry.catalog()).by_alias))
        models = [{"id": alias, "object": "model", "created": 0, "owned_by": "godotz"} for alias in aliases]
        return JSONResponse({"object": "list", "data": models})

    async def _chat(self, request: Request) -> Response:
        caller = await self._caller(request)
        body = await _read_body(request)
        chat, key = ChatRequest.parse(body), request.headers.get("idempotency-key")
        if chat.stream:
            if key:
                raise Declined(
                    400, "unsupported_parameter", "A stream cannot be replayed. Drop stream or Idempotency-Key."
                )
            events = self._dispatcher.stream(caller, chat)
            await anext(events)
            return _EventStream(events)

        def call() -> Coroutine[Any, Any, Reply]:
            return self._dispatcher.complete(caller, chat)

        # Detached from the caller, so that a call that is under way is always settled and stored.
        task = asyncio.create_task(self._replays.once(caller.bearer.token_hash, key, body, call) if key else call())
        self._calls.add(task)
        task.add_done_callback(self._calls.discard)
        return _response(await asyncio.shield(task))

    async def _caller(self, request: Request) -> Caller:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return await self._dispatcher.authenticate(Bearer.of(token.strip() if scheme.lower() == "bearer" else ""))


class _EventStream(StreamingResponse):
    """Closes its source when the caller leaves, which is what settles the call."""

    def __init__(self, events: AsyncGenerator[str, None]) -> None:
        super().__init__(events, media_type="text/event-stream")
        self._events = events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._events):
            await super().__call__(scope, receive, send)


async def _read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_BODY_BYTES:
            raise Declined(413, "request_too_large", f"A request may have {_MAX_BODY_BYTES // 2**20} MiB at most.")
    return bytes(body)


def _response(reply: Reply) -> Response:
    return Response(reply.body, reply.status, reply.headers, media_type="application/json")


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Declined(
            error.status_code,
            "unsupported_endpoint",
            "The gateway serves only what it can meter: POST /v1/chat/completions and GET /v1/models.",
        )
    elif not isinstance(error, Declined):
        error = Declined(503, "ledger_unavailable", "The ledger's Redis is down, so nothing is spent.", retry=True)
    return _response(error.reply)


def serve(redis_url: str, host: str, port: int) -> None:
    configure_logging()
    uvicorn.run(
        Gateway(redis_url).app(),
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
