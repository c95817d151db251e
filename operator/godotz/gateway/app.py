"""`omc gateway`: the HTTP routes. Whatever is not listed here cannot be metered, and is refused."""

import asyncio
import gc
import logging
import os
import time
from collections.abc import AsyncIterator
from functools import partial

import uvloop
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import Field
from redis import RedisError

from godotz.api.values import Json
from godotz.common.process import Address, configure_logging, serve_metrics
from godotz.gateway import metrics
from godotz.gateway.account_defaults import AccountDefaults
from godotz.gateway.adaptive import TrackRecords
from godotz.gateway.answer import Answer
from godotz.gateway.cache import Cache
from godotz.gateway.calls.failures import ProviderFailure
from godotz.gateway.calls.providers import Providers
from godotz.gateway.client_request import MAX_BODY_BYTES, ClientRequest, parse_body, too_deep
from godotz.gateway.clouds.client import Clouds
from godotz.gateway.dispatch import Dispatcher
from godotz.gateway.downstream import response_of
from godotz.gateway.outgoing import Action
from godotz.gateway.protocols.chat import Chat
from godotz.gateway.protocols.embeddings import Embeddings
from godotz.gateway.protocols.gemini import Gemini
from godotz.gateway.protocols.messages import Messages
from godotz.gateway.protocols.protocol import Protocol
from godotz.gateway.protocols.responses import Responses
from godotz.gateway.rate_limits import Slots
from godotz.gateway.request_context import RequestContext
from godotz.gateway.translate import litellm_client
from godotz.gateway.translate.parsing import Body
from godotz.ledger.callers import Bearer
from godotz.ledger.ledger import Ledger, LedgerClosed
from godotz.ledger.redis_layout import connect
from godotz.ledger.registry import Lookup, Registry
from godotz.ledger.responses import GatewayError

log = logging.getLogger(__name__)

_ENDPOINTS: dict[str, tuple[Protocol, Action]] = {
    "/chat/completions": (Chat(), "generate"),
    "/responses": (Responses(), "generate"),
    "/responses/input_tokens": (Responses(), "count"),
    "/messages": (Messages(), "generate"),
    "/messages/count_tokens": (Messages(), "count"),
    "/embeddings": (Embeddings(), "generate"),
    "/models/{model:.+}:generateContent": (Gemini(), "generate"),
    "/models/{model:.+}:streamGenerateContent": (Gemini(), "generate"),
    "/models/{model:.+}:countTokens": (Gemini(), "count"),
}
# On SIGTERM, calls in flight get this long to finish and be stored. A retry pays again for one that does not.
_DRAIN_SECONDS = 120
_CACHE_TIMEOUT_SECONDS = 0.5
_STALE_SECONDS = 1
# Codex sends its turn's metadata in a header.
SERVER_OPTIONS: Json = {"handler_cancellation": True, "access_log": None, "max_field_size": 64 * 1024}


class _Score(Body):
    deployment: str
    score: float = Field(ge=0, le=1)


class Gateway:
    def __init__(self, redis_url: str, cache_url: str | None, clouds: Clouds) -> None:
        self._redis = connect(redis_url)
        self._cache = Cache(connect(cache_url, _CACHE_TIMEOUT_SECONDS) if cache_url else None)
        self._clouds = clouds
        self._registry = Registry(self._redis)
        self._records = TrackRecords(self._redis)
        self._account_defaults = AccountDefaults()
        self._calls: set[asyncio.Task[Answer]] = set()

    def app(self) -> web.Application:
        app = web.Application(middlewares=[_refusing], client_max_size=MAX_BODY_BYTES)
        app.router.add_get("/health/liveness", self._liveness)
        app.router.add_get("/health/readiness", self._readiness)
        app.router.add_get("/godotz/routes/{digest}", self._confirm_route)
        app.router.add_post("/godotz/scores", self._take_score)
        for prefix in ("/v1", "/v1beta", ""):
            for path, (protocol, action) in _ENDPOINTS.items():
                app.router.add_post(prefix + path, partial(self._call, protocol, action))
            app.router.add_get(f"{prefix}/models", self._models)
        app.cleanup_ctx.append(self._running)
        app.on_shutdown.append(self._drain)
        return app

    async def _running(self, _: web.Application) -> AsyncIterator[None]:
        async with self._redis:
            ledger = Ledger(self._redis)
            slots = Slots(self._redis)
            providers = Providers(self._clouds)
            listening = asyncio.create_task(slots.listen())
            self._dispatcher = Dispatcher(self._redis, ledger, slots, self._cache, providers)
            yield
            for call in self._calls:
                call.cancel()
            await asyncio.gather(*self._calls, return_exceptions=True)
            await ledger.flush()
            listening.cancel()
            await providers.close()

    async def _drain(self, _: web.Application) -> None:
        """aiohttp would wait only for calls whose clients are still there."""
        self._dispatcher.closing.set()
        if self._calls:
            await asyncio.wait(self._calls, timeout=_DRAIN_SECONDS)

    async def _liveness(self, _: web.Request) -> web.Response:
        return web.Response()

    async def _readiness(self, _: web.Request) -> web.Response:
        await self._redis.ping()
        return web.Response()

    async def _confirm_route(self, request: web.Request) -> web.Response:
        """For the operator, which alone knows a route's digest: whether the gateway can serve the route."""
        routes = (await self._registry.catalog()).by_alias.values()
        route = next((route for route in routes if route.digest == request.match_info["digest"]), None)
        if route is None:
            message = "The gateway has no such route. Does it use the operator's Redis?"
            raise GatewayError(404, "route_not_found", message)
        for upstream in route.upstreams:
            try:
                if not upstream.protocols:
                    await litellm_client.check(upstream)
            except GatewayError as error:
                raise GatewayError(422, "route_refused", error.message) from None
        return web.json_response({"hasCache": self._cache.is_configured})

    async def _take_score(self, request: web.Request) -> web.Response:
        lookup = await self._look_up(request)
        given = _Score.parse(parse_body(await request.read()))
        for route in lookup.catalog.routes:
            for id_ in {each.id for each in route.upstreams if given.deployment == f"{route.name}/{each.id}"}:
                await self._records.note(route, id_, lookup.caller.namespace, score=given.score)
        return web.Response(status=204)

    async def _models(self, request: web.Request) -> web.Response:
        """With the fields of both OpenAI's list and Anthropic's. Under /v1beta it is Google's."""
        lookup = await self._look_up(request)
        models = [
            {"id": alias, "object": "model", "created": 0, "owned_by": "godotz"}
            | {"type": "model", "display_name": alias, "created_at": route.seniority[0]}
            for alias, route in sorted(lookup.catalog.by_alias.items())
            if lookup.caller.may_use(alias)
        ]
        if request.path.startswith("/v1beta/"):
            methods = {"supportedGenerationMethods": ["generateContent", "countTokens"]}
            return web.json_response({"models": [{"name": f"models/{each['id']}"} | methods for each in models]})
        return web.json_response({"object": "list", "data": models, "has_more": False})

    async def _call(self, protocol: Protocol, action: Action, request: web.Request) -> web.StreamResponse:
        lookup = await self._look_up(request)
        looked_up = time.monotonic()
        asked = await ClientRequest.read(request, protocol, action)
        context = RequestContext(self._registry, self._account_defaults, lookup, asked)
        if context.began - looked_up > _STALE_SECONDS:  # the body came slowly, and the key may have been revoked
            context.lookup = await self._look_up(request)
        # Detached from the client, so that a call that is under way is always read to its end and settled.
        call = asyncio.create_task(self._answer(context))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        return await context.downstream.respond(request, call)

    async def _answer(self, context: RequestContext) -> Answer:
        try:
            return await self._dispatcher.answer(context)
        except Exception as error:
            if context.downstream.has_started:
                raise
            if isinstance(error, GatewayError):
                error.type = context.request.protocol.error_types.get(error.code, error.type)
            return _refusal(error).with_headers({"x-godotz-charged": str(context.is_charged).lower()})

    async def _look_up(self, request: web.Request) -> Lookup:
        headers = request.headers
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            token = headers.get("x-api-key") or headers.get("x-goog-api-key") or request.query.get("key", "")
        return await self._registry.look_up(Bearer.of(token.strip().encode(errors="replace").decode()))


@web.middleware
async def _refusing(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (GatewayError, LedgerClosed, RedisError, RecursionError, web.HTTPError, web.RequestPayloadError) as error:
        return response_of(_refusal(error))


def _refusal(cause: Exception) -> Answer:
    error = _as_gateway_error(cause)
    metrics.REFUSALS.labels(error.code).inc()
    if isinstance(error, ProviderFailure) and error.relayed:
        return error.relayed
    return Answer.of(error.reply)


def _as_gateway_error(error: Exception) -> GatewayError:
    match error:
        case GatewayError():
            return error
        case web.HTTPRequestEntityTooLarge():
            return GatewayError(413, "request_too_large", f"A request may have {MAX_BODY_BYTES // 2**20} MiB at most.")
        case web.HTTPError():
            served = ", ".join(f"/v1{path}".replace(":.+", "") for path in _ENDPOINTS)
            message = f"The gateway serves only what it can meter: POST {served}, and GET /v1/models."
            return GatewayError(error.status, "unsupported_endpoint", message)
        case web.RequestPayloadError():
            return GatewayError(400, "invalid_request", "The body does not match its Content-Encoding or its length.")
        case RecursionError():
            return too_deep()
        case LedgerClosed():
            message = "The ledger has lost its data. Nothing is spent until an administrator runs `omc ledger accept`."
            return GatewayError(503, "ledger_unavailable", message, retry=True)
        case RedisError():
            message = "The ledger's Redis is down, so nothing is spent."
            return GatewayError(503, "ledger_unavailable", message, retry=True)
    log.error("A request failed", exc_info=error)
    return GatewayError(500, "internal_error", "The gateway has failed. Its log has the cause.")


def serve(redis_url: str, cache_url: str | None, address: Address, metrics_at: Address | None) -> None:
    configure_logging()
    serve_metrics(metrics_at)
    clouds = Clouds(os.environ)
    litellm_client.isolate_environment()
    app = Gateway(redis_url, cache_url, clouds).app()
    gc.freeze()  # scanning the modules' objects again and again would stall requests
    web.run_app(
        app,
        host=address[0],
        port=address[1],
        backlog=2048,
        keepalive_timeout=75,
        shutdown_timeout=5,
        print=None,
        loop=uvloop.new_event_loop(),
        **SERVER_OPTIONS,
    )
