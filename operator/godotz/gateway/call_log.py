"""Each model call as an event, in a Redis stream, until the operator has put it in the audit trail."""

import uuid
from typing import Any

from redis.asyncio import Redis

from godotz.audit.events import Event
from godotz.gateway.embeddings import EmbeddingRequest
from godotz.gateway.ledger import CALLS, Usage
from godotz.gateway.prices import to_usd
from godotz.gateway.routes import Route
from godotz.gateway.visit import Visit

_BATCH = 1000


def event_of(visit: Visit, route: Route, model: str, outcome: str, used: Usage, seconds: float = 0) -> str:
    caller, shares = visit.caller, visit.caller.shares
    details = {
        "operation": "embeddings" if isinstance(visit.request, EmbeddingRequest) else "chat",
        "route": route.alias,
        "key": caller.key.id,
        "inputTokens": used.tokens - used.output_tokens,
        "outputTokens": used.output_tokens,
        "costUSD": to_usd(used.nano_usd),
    }
    return Event(
        id=uuid.uuid4().hex,
        kind="model",
        outcome=outcome,
        seconds=seconds,
        namespace=caller.namespace,
        subject=model,
        actor=shares[0].agent if shares else caller.key.id,
        lineage=[(share.run, share.agent) for share in shares],
        details=details | ({"call": visit.idempotency_key[:200]} if shares and visit.idempotency_key else {}),
    ).dump()


class CallLog:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def waiting(self) -> dict[bytes, Event]:
        """It waits a few seconds for the first."""
        found: Any = await self._redis.xread({CALLS: "0"}, count=_BATCH, block=5000)
        return {id_: Event.load(fields[b"event"]) for _, entries in found for id_, fields in entries}

    async def remove(self, ids: list[bytes]) -> None:
        await self._redis.xdel(CALLS, *ids)
