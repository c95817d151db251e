"""A worker's calls to the gateway, under the run's key."""

import asyncio
import json
import random
from dataclasses import dataclass

import aiohttp

from godotz.api.values import Json
from godotz.errors import Refusal
from godotz.swarm.records import ToolCall

_PROVIDER_ATTEMPTS = 6
_LONGEST_PAUSE_SECONDS = 30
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
# Nothing reached a provider, so waiting costs nothing.
_FREE_TO_RETRY = ("budget_contended", "ledger_unavailable")


@dataclass(frozen=True)
class Completion:
    text: str
    model: str
    input_tokens: int
    output_tokens: int
    cost_usd: float
    was_cut: bool
    tool_calls: list[ToolCall]


class ModelClient:
    """Each call is retried as long as that makes sense. The caller bounds the time."""

    def __init__(self, session: aiohttp.ClientSession, gateway_url: str, token: str) -> None:
        self._session = session
        self._url = f"{gateway_url.rstrip('/')}/v1/chat/completions"
        self._token = token
        self.last_obstacle = ""

    async def complete(self, request: Json, idempotency_key: str) -> Completion:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "Idempotency-Key": idempotency_key,
        }
        body = json.dumps(request, ensure_ascii=False).encode(errors="replace")
        failures = 0
        while True:
            try:
                async with self._session.post(self._url, data=body, headers=headers) as response:
                    answer = await response.json()
            except (aiohttp.ClientError, ValueError) as error:
                self.last_obstacle = f"The gateway did not answer: {error}."
                await asyncio.sleep(random.uniform(0.25, 0.75))
                continue
            if response.status == 200:
                return _completion(answer, float(response.headers["x-godotz-cost-usd"]))
            code, self.last_obstacle = answer["error"]["code"], answer["error"]["message"]
            failures += code not in _FREE_TO_RETRY
            if response.headers.get("x-should-retry") != "true" or failures >= _PROVIDER_ATTEMPTS:
                raise Refusal(_REASONS.get(code, "ProviderError"), self.last_obstacle)
            await asyncio.sleep(random.uniform(0.5, 1) * min(3**failures / 3, _LONGEST_PAUSE_SECONDS))


def _completion(answer: Json, cost_usd: float) -> Completion:
    choice, usage = (answer.get("choices") or [{}])[0], answer.get("usage") or {}
    return Completion(
        text=choice.get("message", {}).get("content") or "",
        model=answer["model"],
        input_tokens=usage.get("prompt_tokens") or 0,
        output_tokens=usage.get("completion_tokens") or 0,
        cost_usd=cost_usd,
        was_cut=choice.get("finish_reason") == "length",
        tool_calls=[
            ToolCall(
                id=call["id"],
                name=call["function"].get("name") or "",
                arguments=call["function"].get("arguments") or "{}",
            )
            for call in choice.get("message", {}).get("tool_calls") or ()
        ],
    )
