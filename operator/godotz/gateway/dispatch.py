"""Takes a request through a route's deployments and fallbacks, with a reservation for each attempt."""

import asyncio
import json
import logging
import random
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

from redis import RedisError

from godotz.errors import suggest
from godotz.gateway.chat import ChatRequest, event, reported_usage
from godotz.gateway.ledger import Hold, Ledger, NoRoom, Usage
from godotz.gateway.prices import to_usd
from godotz.gateway.proxy import PROVIDER_TIMEOUT_SECONDS, Exchange, Proxy
from godotz.gateway.registry import Bearer, Caller, Registry
from godotz.gateway.replies import Declined, Reply, over_budget
from godotz.gateway.routes import Route, Upstream

log = logging.getLogger(__name__)

_WAIT_SECONDS = 120
_HOLD_LIFETIME = timedelta(seconds=PROVIDER_TIMEOUT_SECONDS + 60)
# Another deployment would find the same fault in the request.
_CALLERS_FAULT = (400, 413, 422)


@dataclass
class _Attempt:
    upstream: Upstream
    exchange: Exchange
    used: Usage
    """The whole bound, until the provider has said otherwise."""


class Dispatcher:
    def __init__(self, registry: Registry, ledger: Ledger, proxy: Proxy) -> None:
        self._registry = registry
        self._ledger = ledger
        self._proxy = proxy

    async def authenticate(self, bearer: Bearer) -> Caller:
        caller = await self._registry.caller(bearer)
        if caller is None:
            raise Declined(401, "invalid_api_key", "Unknown key. Send the OPENAI_API_KEY of a VirtualKey's Secret.")
        if caller.key.suspended:
            raise Declined(403, "key_suspended", f"VirtualKey '{caller.key.id}' is suspended. Clear its spec.suspend.")
        return caller

    async def complete(self, caller: Caller, request: ChatRequest) -> Reply:
        async with self._answering(caller, request) as attempt:
            completion = json.loads(await attempt.exchange.read())
            attempt.used = reported_usage(completion, attempt.upstream) or attempt.used
        headers = {"x-godotz-cost-usd": f"{to_usd(attempt.used.nano_usd):.9f}"}
        return Reply(status=200, headers=headers, body=json.dumps(completion | {"model": attempt.upstream.model}))

    async def stream(self, caller: Caller, request: ChatRequest) -> AsyncGenerator[str, None]:
        """Yields an empty string once a provider has accepted. A stream that is cut keeps its reservation."""
        async with self._answering(caller, request) as attempt:
            yield ""
            reported = None
            async for data in attempt.exchange.events():
                if data == "[DONE]":
                    if reported and attempt.exchange.stream_was_counted:
                        attempt.used = reported
                    break
                chunk = json.loads(data)
                if "error" in chunk:
                    yield event(json.loads(_provider_error(502, data, attempt.upstream).reply.body))
                    return
                reported = reported_usage(chunk, attempt.upstream) or reported
                if not request.wants_usage:
                    chunk.pop("usage", None)
                yield event(chunk | {"model": attempt.upstream.model})
            else:
                return
        yield "data: [DONE]\n\n"

    @asynccontextmanager
    async def _answering(self, caller: Caller, request: ChatRequest) -> AsyncIterator[_Attempt]:
        """The first attempt that a provider accepts. It is settled on leaving."""
        failure: Declined | None = None
        no_room: NoRoom | None = None
        for route in await self._routes(caller, request.model):
            for upstream in random.sample(route.upstreams, len(route.upstreams)):
                if failure:  # that attempt took time, in which the key may have been revoked
                    caller = await self.authenticate(caller.bearer)
                hold = await self._reserve(caller, request.bound(upstream))
                if isinstance(hold, NoRoom):
                    no_room = hold
                    continue
                async with self._attempt(caller, hold, upstream, request) as attempt:
                    if attempt.exchange.status == 200:
                        yield attempt
                        return
                    failure = _provider_error(attempt.exchange.status, await attempt.exchange.read(), upstream)
                    if attempt.exchange.was_free:
                        attempt.used = Usage(0, 0)
                log.warning("%s: %s", route.alias, failure.message)
                if failure.status in _CALLERS_FAULT:
                    raise failure
            if failure is None:
                break  # fallbacks stand in for a provider that is down, not for a budget that is spent
        if no_room and failure:
            message = f"{failure.message} No other deployment fits the budget: {over_budget(no_room).message}"
            raise Declined(429, "fallback_over_budget", message, retry=failure.retry or no_room.only_holds)
        if no_room:
            raise over_budget(no_room)
        assert failure
        raise failure

    async def _routes(self, caller: Caller, model: str) -> list[Route]:
        catalog = await self._registry.catalog()
        route = catalog.resolve(model)
        if route is None:
            permitted = list(filter(caller.may_use, catalog.by_alias))
            hint = suggest(model, permitted) if permitted else "apply a ModelRoute."
            raise Declined(404, "model_not_found", f"No route serves '{model}'; {hint}")
        if not caller.may_use(route.alias):
            holder = "This run's key" if caller.run else f"VirtualKey '{caller.key.id}'"
            raise Declined(
                403, "model_not_allowed", f"{holder} may not use '{route.alias}'. Add it to the key's models."
            )
        return catalog.with_fallbacks(route)

    async def _reserve(self, caller: Caller, bound: Usage) -> Hold | NoRoom:
        deadline, pause = asyncio.get_running_loop().time() + _WAIT_SECONDS, 0.02
        while True:
            result = await self._ledger.reserve(caller.accounts, bound, _HOLD_LIFETIME)
            if isinstance(result, Hold) or not result.only_holds or asyncio.get_running_loop().time() > deadline:
                return result
            await asyncio.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, 0.5)
            caller = await self.authenticate(caller.bearer)  # the key may have changed meanwhile

    @asynccontextmanager
    async def _attempt(
        self, caller: Caller, hold: Hold, upstream: Upstream, request: ChatRequest
    ) -> AsyncIterator[_Attempt]:
        attempt = None
        try:
            async with self._proxy.post(upstream, request.body_for(upstream)) as exchange:
                attempt = _Attempt(upstream, exchange, hold.bound)
                yield attempt
        finally:
            await asyncio.shield(self._settle(caller, hold, attempt.used if attempt else hold.bound, upstream))

    async def _settle(self, caller: Caller, hold: Hold, used: Usage, upstream: Upstream) -> None:
        if used.nano_usd > hold.bound.nano_usd:
            log.error("%s counted %d tokens, above the bound of %d", upstream.model, used.tokens, hold.bound.tokens)
        try:
            await self._ledger.settle(hold, used, caller.lines)
        except RedisError as error:
            # The reply is paid for, so the caller still gets it.
            log.error("Could not settle a call to %s, which stays charged at its bound: %s", upstream.model, error)


def _provider_error(status: int, body: bytes | str, upstream: Upstream) -> Declined:
    try:
        detail = str(json.loads(body)["error"]["message"])
    except (ValueError, KeyError, TypeError):
        detail = "no explanation"
    # LiteLLM appends notes on its own routing, which is not in use here.
    detail = detail.partition(". Received Model Group=")[0].partition("\n\nLiteLLM: ")[0]
    detail = detail.replace(upstream.id, upstream.model)
    if upstream.api_key:
        detail = detail.replace(upstream.api_key, "[the provider's key]")
    if status in (401, 403):
        # Not the caller's key, and not for the caller to see: providers quote parts of a key that they refuse.
        message = f"The provider of {upstream.model} refused the route's key ({status}). Check its apiKeySecretRef."
        return Declined(502, "provider_refused_key", message)
    message = f"The provider of {upstream.model} failed with {status}: {detail[:1000].rstrip('.')}."
    is_too_long = status == 413 or "ContextWindowExceededError" in detail
    return Declined(
        status,
        "context_length_exceeded" if is_too_long else "provider_error",
        message,
        retry=status in (408, 409, 429) or status >= 500,
    )
