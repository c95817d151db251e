"""Takes a request through the cache, and a route's deployments and fallbacks, with a reservation for each attempt."""

import asyncio
import logging
import time

from godotz.gateway import metrics, pauses
from godotz.gateway.adaptive import TrackRecords
from godotz.gateway.admission import Admission
from godotz.gateway.answer import Answer
from godotz.gateway.cache import Cache
from godotz.gateway.calls.attempt import Attempt, Patience
from godotz.gateway.calls.call_record import CallRecord
from godotz.gateway.calls.counting import Counter
from godotz.gateway.calls.event_stream import SILENCE_SECONDS
from godotz.gateway.calls.providers import Providers
from godotz.gateway.calls.settlement import Settlement
from godotz.gateway.leases import LEASE, renewing
from godotz.gateway.plan import Plan
from godotz.gateway.rate_limits import Slots, Waiter
from godotz.gateway.request_context import PAUSED, RequestContext
from godotz.gateway.response_ids import ResponseIds
from godotz.gateway.tries import Tries
from godotz.ledger.client import RedisClient
from godotz.ledger.idempotency import Replays
from godotz.ledger.ledger import Ledger, Usage
from godotz.ledger.responses import GatewayError
from godotz.routing.prices import to_usd

log = logging.getLogger(__name__)

# A reply that is not streamed is silent until it is whole.
_REPLY_SECONDS = 600
_PATIENT_SECONDS = 120
_STALE_SECONDS = 1
_REST_AFTER_SILENCE_SECONDS = 30


class Dispatcher:
    def __init__(self, redis: RedisClient, ledger: Ledger, slots: Slots, cache: Cache, providers: Providers) -> None:
        records = TrackRecords(redis)
        self.closing = asyncio.Event()
        self._ledger = ledger
        self._slots = slots
        self._cache = cache
        self._providers = providers
        self._counter = Counter(providers)
        self._replays = Replays(redis)
        self._response_ids = ResponseIds(redis)
        self._admission = Admission(ledger, records, self._counter)
        self._settlement = Settlement(ledger, records, self._response_ids)

    async def answer(self, context: RequestContext) -> Answer:
        """A stream goes to `context.downstream` as it comes. Raises a `GatewayError` if nothing has gone there."""
        while True:
            try:
                return await self._answer(context)
            except GatewayError as error:
                if error.code != PAUSED or not pauses.is_from_sandbox(context):
                    raise
            await pauses.until_resumed(context, self.closing)

    async def _answer(self, context: RequestContext) -> Answer:
        request, caller = context.request, context.caller
        if request.survey.ids:
            context.makers = await self._response_ids.makers(caller.key.id, request.survey.ids)
        if request.action == "count":
            context.refuse_if_paused()
            return await self._counter.answer(context)
        if request.idempotency_key:
            claim = self._replays.claimed(caller.bearer.token_hash, request.idempotency_key, request.identity)
        elif caller.run:
            claim = self._replays.claimed_on_leaving(caller.bearer, request.identity, context.downstream.left)
        else:
            return await self._from_cache_or_provider(context, keeps_stream=False)
        async with claim as replay:
            if replay.stored:
                return Answer.of(replay.stored).with_headers({"idempotent-replayed": "true"})
            answer = await self._from_cache_or_provider(context, keeps_stream=True)
            # A retry of a reply from the cache is free anyway.
            is_paid_for = answer.is_whole and "x-godotz-cache" not in answer.headers
            if is_paid_for and (replay.is_wanted or await pauses.has_begun_meanwhile(context)):
                await replay.store(answer.reply)
            return answer

    async def _from_cache_or_provider(self, context: RequestContext, keeps_stream: bool) -> Answer:
        if time.monotonic() - context.began > _STALE_SECONDS:  # it has waited for an earlier request's claim
            await context.look_again()
        context.refuse_if_paused()
        route = context.route()
        name = self._cache.name_for(context, route)
        if name is None:
            return await self._from_provider(context, keeps_stream)
        cached = await self._cache.get(name)
        metrics.CACHE.labels(route.alias, "hit" if cached else "miss").inc()
        hit = CallRecord(context, route, route.alias).event("Cached", Usage(0, 0)) if cached else None
        await self._ledger.count_lookup(context.caller.key.id, route.name, hit)
        if cached:
            return Answer.of(cached).with_headers(_cost_header(0) | {"x-godotz-cache": "hit"})
        answer = await self._from_provider(context, keeps_stream=True)
        if answer.is_whole:
            await self._cache.put(name, answer.reply, route)
        return answer

    async def _from_provider(self, context: RequestContext, keeps_stream: bool) -> Answer:
        tries = Tries(context)
        async with self._slots.waiter(context.caller.key.id) as key_slot:
            await self._admission.under_key(context, key_slot)
            while True:
                async with self._slots.waiter(context.caller.key.id) as slot:
                    answer = await self._attempt(tries, slot, keeps_stream)
                    key_slot.used = slot.used
                if answer:
                    return answer
                await context.look_again()

    async def _attempt(self, tries: Tries, slot: Waiter, keeps_stream: bool) -> Answer | None:
        """None if the next deployment is to be tried."""
        context = tries.context
        record, plan, reservation = await self._admission.next_attempt(tries, slot)
        attempt = Attempt(context, record.route, plan)
        patience = _patience(tries, plan)
        began = time.monotonic()
        was_charged, context.is_charged = context.is_charged, True
        try:
            with renewing(lambda: self._ledger.extend(reservation, LEASE)):
                answer = await attempt.run(self._providers, patience, keeps_stream)
            # One caller's haste says nothing about the deployment.
            was_patient = patience.longest >= min(patience.silence, _PATIENT_SECONDS)
            if attempt.was_silent and attempt.failure and was_patient and tries.has_alternative:
                attempt.failure.rest_seconds = _REST_AFTER_SILENCE_SECONDS
        finally:
            used = await self._settlement.settle(context, attempt, reservation, record, time.monotonic() - began)
            slot.used = used.tokens
            context.is_charged = was_charged or used.tokens > 0
        if attempt.failure:
            log.warning("%s: %s", record.route.alias, attempt.failure.message)
            tries.note(attempt.failure)
        if answer and context.request.wants_whole_reply:
            counts = {"input": attempt.report.input_tokens, "output": attempt.report.output_tokens}
            answer = answer.with_headers({f"x-godotz-{side}-tokens": str(count or 0) for side, count in counts.items()})
        if answer:
            return answer.with_headers(_cost_header(used.nano_usd))
        if attempt.failure and attempt.failure.is_callers_fault:
            raise attempt.failure
        return None


def _patience(tries: Tries, plan: Plan) -> Patience:
    context, upstream = tries.context, plan.upstream
    silence = upstream.timeout_seconds or (SILENCE_SECONDS if context.request.stream else _REPLY_SECONDS)
    longest = max(silence, _REPLY_SECONDS)
    left = context.seconds_left
    if 0 < left < 2 * longest:  # a client that has given up will be back for the stored reply
        if not upstream.timeout_seconds and tries.has_alternative:
            longest = left / 2
        elif context.registry.throttle_of(upstream).concurrency:  # others are waiting for its slot
            longest = min(longest, left)
    return Patience(silence, longest)


def _cost_header(nano_usd: int) -> dict[str, str]:
    return {"x-godotz-cost-usd": f"{to_usd(nano_usd):.9f}"}
