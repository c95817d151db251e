"""A worker's calls to the gateway, under the run's key."""

import asyncio
import json
import math
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import aiohttp

from godotz.common.retry_after import retry_after
from godotz.errors import StalledError
from godotz.swarm.client.backoff import TemporaryError
from godotz.swarm.client.completion import Completion, read_completion, read_error

_EMBEDDING_SECONDS = 20
# Between the tries of an embedding, which hold a worker's slot.
_EMBEDDING_PAUSES = (0.5, 2)
_PROBE_SECONDS = 5
# A proxy may drop a connection that has been silent for longer. The call goes on, and the next try joins it.
_IDLE_TIMEOUT_SECONDS = 25
_REASONS = {
    "budget_exceeded": "BudgetExceeded",
    "fallback_over_budget": "BudgetExceeded",
    "context_length_exceeded": "ContextExceeded",
    "unsupported_content": "InvalidInput",
    "request_too_large": "InputTooLarge",
    "invalid_api_key": "KeyRevoked",
    "key_suspended": "KeySuspended",
    "model_not_allowed": "ModelNotAllowed",
    "model_not_found": "RouteNotFound",
}
_OWN_LIMITS = ("budget_contended", "rate_limited")
# The gateway passes on a provider's own x-should-retry, which may say otherwise.
_FINAL = ("context_length_exceeded", "provider_account_exhausted")
# What a proxy answers while no gateway is behind it.
_GATEWAY_ABSENT = (502, 503, 504)


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str]


class ModelClient:
    def __init__(self, session: aiohttp.ClientSession, gateway_url: str, token: str) -> None:
        self._session = session
        self._url = gateway_url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    async def complete(self, body: bytes, idempotency_key: str, deadline: float | None = None) -> Completion:
        """One try, which raises `TemporaryError` or `StalledError`. The caller gives up at `deadline`, in loop time."""
        headers = {"Idempotency-Key": idempotency_key, "x-godotz-output-limit": "default", "x-godotz-adapt": "true"}
        if deadline is not None:
            headers["x-godotz-timeout"] = str(max(math.ceil(deadline - asyncio.get_running_loop().time()), 1))
        answer, answer_headers = await self._post("/v1/chat/completions", body, headers)
        return read_completion(answer, answer_headers, idempotency_key)

    async def check_gateway(self) -> None:
        """Raises `TemporaryError` while there is none. Unlike a call, this cannot cost anything."""
        try:
            async with asyncio.timeout(_PROBE_SECONDS), self._session.get(f"{self._url}/health/readiness") as response:
                if response.status in _GATEWAY_ABSENT:
                    raise _no_gateway(f"it is not ready ({response.status})")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _no_gateway(str(error) or "it is silent") from None

    async def embed(self, model: str, text: str) -> list[float] | None:
        """None if that fails for more than a moment, since memory can do with words alone."""
        body = json.dumps({"model": model, "input": text, "encoding_format": "float"}).encode()
        with suppress(StalledError, TimeoutError, ValueError, LookupError, TypeError):
            async with asyncio.timeout(_EMBEDDING_SECONDS):
                for pause in (*_EMBEDDING_PAUSES, None):
                    try:
                        answer, _ = await self._post("/v1/embeddings", body, {})
                        return list(map(float, json.loads(answer)["data"][0]["embedding"]))
                    except TemporaryError as error:
                        if pause is None or error.may_be_paid or error.retry_after > max(_EMBEDDING_PAUSES):
                            break
                        await asyncio.sleep(error.retry_after + random.uniform(0.5, 1) * pause)
        return None

    async def report_score(self, deployment: str, score: float) -> None:
        with suppress(aiohttp.ClientError, TimeoutError):  # it only steers the routing
            body = {"deployment": deployment, "score": score}
            async with (
                asyncio.timeout(5),
                self._session.post(f"{self._url}/godotz/scores", json=body, headers=self._headers),
            ):
                pass

    async def send(self, method: str, path: str, body: bytes, headers: dict[str, str]) -> Reply:
        """Whatever the gateway answers. Raises `TemporaryError` if it does not."""
        began = time.monotonic()
        try:
            request = self._session.request(method, self._url + path, data=body, headers=self._headers | headers)
            async with request as response:
                answer = await response.read()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise _no_gateway(str(error)) from None
        except aiohttp.ClientError as error:
            is_sudden = time.monotonic() - began < _IDLE_TIMEOUT_SECONDS
            raise _no_gateway(str(error), may_be_paid=is_sudden, stops_clock=is_sudden) from None
        if response.status in _GATEWAY_ABSENT and "x-should-retry" not in response.headers:
            is_sudden = time.monotonic() - began < _IDLE_TIMEOUT_SECONDS
            raise _no_gateway(f"a proxy before it sent {response.status}", stops_clock=is_sudden)
        return Reply(response.status, answer, response.headers)

    async def _post(self, path: str, body: bytes, headers: dict[str, str]) -> tuple[bytes, Mapping[str, str]]:
        reply = await self.send("POST", path, body, headers)
        if reply.status != 200:
            raise failure_of(reply)
        return reply.body, reply.headers


def _no_gateway(cause: str, *, may_be_paid: bool = False, stops_clock: bool = True) -> TemporaryError:
    message = f"The gateway did not answer: {cause}."
    return TemporaryError(message, "the gateway", may_be_paid=may_be_paid, stops_clock=stops_clock)


def failure_of(reply: Reply) -> StalledError | TemporaryError:
    status, body, headers = reply
    code, message = read_error(status, body, headers)
    should_retry = headers.get("x-should-retry")
    may_pass = should_retry == "true" if should_retry else status >= 500 or status == 429
    if code in _FINAL or not may_pass:
        return StalledError(_REASONS.get(code, "ProviderError"), message)
    # Without the gateway's word on it, only a refusal of its own is known to be free.
    is_refusal = code in (*_OWN_LIMITS, "ledger_unavailable", "route_busy") or (not code and status == 429)
    may_be_paid = headers.get("x-godotz-charged", "false" if is_refusal else "true") == "true"
    error = TemporaryError(message, retry_after=retry_after(headers), may_be_paid=may_be_paid)
    if code in _OWN_LIMITS:
        return replace(error, waits_for="its key's limits", reason="TimedOut")
    if code == "paused":
        return replace(error, is_pause=True)
    if code == "ledger_unavailable":
        return replace(error, waits_for="the gateway", stops_clock=True)
    return replace(error, is_secondhand=code == "route_busy")
