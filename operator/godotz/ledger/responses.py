"""What the gateway answers, and its refusals in an error format that OpenAI's and Anthropic's clients both read."""

import base64
import json
import zlib
from datetime import UTC, datetime
from typing import Self

from godotz.api.values import Json, dollars, timestamp
from godotz.common.versioned import Versioned
from godotz.ledger.ledger import NoRoom
from godotz.ledger.periods import period_end
from godotz.routing.prices import to_usd

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HOLDERS = {
    "key": ("VirtualKey '{owner}'", "Raise its spec.budget.usd"),
    "namespace": ("The quota of namespace '{owner}'", "Raise it in the SecurityGate"),
    "run": ("The run {run}", "Raise the Swarm's budget.usd"),
    "run-tokens": ("The run {run}", "Raise the Swarm's budget.tokens"),
}


class Reply(Versioned):
    status: int
    headers: dict[str, str]
    body: str
    is_compressed: bool = False
    """With zlib, in base64. A stream repeats itself in every frame."""

    @classmethod
    def of(cls, status: int, headers: dict[str, str], content: bytes) -> Self:
        if not headers.get("content-type", "").startswith("text/event-stream"):
            return cls(status=status, headers=headers, body=content.decode(errors="replace"))
        body = base64.b64encode(zlib.compress(content, level=1)).decode()
        return cls(status=status, headers=headers, body=body, is_compressed=True)

    @property
    def content(self) -> bytes:
        return zlib.decompress(base64.b64decode(self.body)) if self.is_compressed else self.body.encode()


class GatewayError(Exception):
    """A request that gets no completion. `retry` tells clients whether the same request could succeed."""

    def __init__(self, status: int, code: str, message: str, *, retry: bool = False, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.retry = retry
        self.retry_after = retry_after
        self.type = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")

    @property
    def body(self) -> Json:
        error = {"message": self.message, "type": self.type, "param": None, "code": self.code}
        return {"type": "error", "error": error}

    @property
    def reply(self) -> Reply:
        headers = {"x-should-retry": str(self.retry).lower(), "x-godotz-error": self.code}
        if self.retry_after:
            headers["retry-after"] = str(self.retry_after)
        return Reply(status=self.status, headers=headers, body=json.dumps(self.body))


def names_a_shared_budget(message: str) -> bool:
    """Whether it quotes `over_budget` on a key or a quota. A run's reason is the same whichever budget is spent."""
    return any(_HOLDERS[kind][0].partition("{")[0] in message for kind in ("key", "namespace"))


def over_budget(no_room: NoRoom, explanation: str = "") -> GatewayError:
    account = no_room.account
    assert account.limit
    run = account.owner.rpartition("/")[0].partition("/")[2]
    holder, remedy = (text.format(owner=account.owner, run=run) for text in _HOLDERS[account.kind])
    if no_room.is_contended:
        message = f"{holder} has what is left of its budget reserved by requests in flight. Try again."
        return GatewayError(429, "budget_contended", message, retry=True)

    def shown(amount: int) -> str:
        return f"{amount:,} tokens" if account.kind == "run-tokens" else dollars(to_usd(amount))

    period = account.limit.period
    wait = f", or wait until {timestamp(period_end(period, datetime.now(UTC)))}" if period else ""
    return GatewayError(
        429,
        "budget_exceeded",
        f"{holder} has {shown(max(account.limit.ceiling - no_room.settled, 0))} left of "
        f"{shown(account.limit.ceiling)}, and this request may take up to {shown(account.share(no_room.bound))}. "
        f"{remedy}, or lower max_tokens or the route's maxOutputTokens{wait}.{explanation}",
    )
