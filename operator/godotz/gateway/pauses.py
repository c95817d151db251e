"""A pause refuses calls, but a program in a run's sandbox is frozen and may never retry. So its call waits."""

import asyncio
import time
from contextlib import suppress

from redis import RedisError

from godotz.gateway.request_context import RequestContext
from godotz.ledger.ledger import LedgerClosed
from godotz.ledger.responses import GatewayError

_LOOK_SECONDS = 0.5
# A shorter call is not worth a round trip.
_LONG_CALL_SECONDS = 0.25


def is_from_sandbox(context: RequestContext) -> bool:
    """A worker's own calls have an idempotency key, or ask for the reply whole."""
    request = context.request
    return bool(context.caller.run) and not (request.idempotency_key or request.wants_whole_reply)


async def until_resumed(context: RequestContext, closing: asyncio.Event) -> None:
    """Raises the refusal if the caller leaves first, or the gateway shuts down."""
    while context.lookup.pause:
        if closing.is_set() or context.downstream.left.is_set():
            context.refuse_if_paused()
        await asyncio.sleep(_LOOK_SECONDS)
        with suppress(RedisError, LedgerClosed):
            context.lookup = await context.registry.look_up(context.caller.bearer)
    context.began = time.monotonic()


async def has_begun_meanwhile(context: RequestContext) -> bool:
    """Then the client is frozen, and its timer may make it send the call again before it reads the reply."""
    if time.monotonic() - context.began < _LONG_CALL_SECONDS:
        return False
    with suppress(RedisError, LedgerClosed, GatewayError):
        return bool((await context.registry.look_up(context.caller.bearer)).pause)
    return False
