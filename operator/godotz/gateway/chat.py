"""A chat completion request, cut down to what has a provable upper bound of cost.

LiteLLM takes addresses, keys, prices and fallbacks from a request's body, so the body is rebuilt from
known fields and never passed on.
"""

import json
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from godotz.api.values import Json
from godotz.gateway.images import image_tokens
from godotz.gateway.ledger import Usage
from godotz.gateway.replies import Declined
from godotz.gateway.routes import Upstream

# Tokens that a provider adds by itself: its chat template, and its instructions for tools and formats.
_TEMPLATE_TOKENS = 128
_TOOL_INSTRUCTION_TOKENS = 1024


class _Part(BaseModel):
    """Clients send a reply's extra fields back. They are dropped, as is cache_control, which costs more."""

    model_config = ConfigDict(strict=True, extra="ignore")


class _Text(_Part):
    type: Literal["text"]
    text: str


class _ImageSource(_Part):
    url: str
    detail: Literal["auto", "low", "high"] | None = None


class _Image(_Part):
    type: Literal["image_url"]
    image_url: _ImageSource


class _Message(_Part):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Text | _Image] | None = None
    name: str | None = None
    tool_calls: list[Json] | None = None
    tool_call_id: str | None = None
    reasoning_content: str | None = None


class _Function(_Part):
    name: str
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class _Tool(_Part):
    type: Literal["function"]  # a provider's own tools, such as web search, have prices of their own
    function: _Function


class _StreamOptions(_Part):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    model: str
    messages: list[_Message] = Field(min_length=1)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    n: int | None = Field(None, ge=1, le=128)
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    tools: list[_Tool] | None = None
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    response_format: Json | None = None
    reasoning_effort: str | None = None
    temperature: float | None = None
    top_p: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    logit_bias: dict[str, float] | None = None
    logprobs: bool | None = None
    top_logprobs: int | None = None
    seed: int | None = None
    stop: str | list[str] | None = None
    user: str | None = None

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            problem = max(error.errors(), key=lambda problem: len(problem["loc"]))
            where = ".".join(map(str, problem["loc"])) or "body"
            if problem["type"] == "extra_forbidden":
                raise Declined(
                    400, "unsupported_parameter", f"The gateway does not accept '{where}'. Remove it."
                ) from None
            if problem["loc"][:1] == ("messages",) and "content" in problem["loc"]:
                message = f"messages.{problem['loc'][1]}.content: the gateway can meter only text and images."
                raise Declined(400, "unsupported_content", message) from None
            raise Declined(400, "invalid_request", f"{where}: {problem['msg']}.") from None

    @property
    def wants_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)

    def body_for(self, upstream: Upstream) -> Json:
        body = self.model_dump(exclude_none=True, exclude={"max_tokens", "max_completion_tokens", "stream_options"})
        body |= {"model": upstream.id, "max_tokens": self._output_limit(upstream)}
        return body | ({"stream_options": {"include_usage": True}} if self.stream else {})

    def bound(self, upstream: Upstream) -> Usage:
        """No tokenizer makes more than one token of a byte, and the JSON around a message outweighs its markers."""
        prompt = self.model_dump_json(
            exclude_none=True, include={"messages", "tools", "tool_choice", "response_format"}
        )
        parts = (part for message in self.messages if isinstance(message.content, list) for part in message.content)
        urls = [part.image_url.url for part in parts if isinstance(part, _Image)]
        input_tokens = len(prompt.encode()) + _TEMPLATE_TOKENS
        input_tokens += sum(image_tokens(url, upstream.model) - len(url) for url in urls)
        input_tokens += _TOOL_INSTRUCTION_TOKENS if self.tools or self.response_format else 0
        output_tokens = self._output_limit(upstream) * (self.n or 1)
        return Usage(upstream.tariff.cost(input_tokens, output_tokens), input_tokens + output_tokens, output_tokens)

    def _output_limit(self, upstream: Upstream) -> int:
        return min(filter(None, (self.max_tokens, self.max_completion_tokens, upstream.max_output_tokens)))


def reported_usage(completion: Any, upstream: Upstream) -> Usage | None:
    """What the provider says that it counted. LiteLLM fills in zeros when it says nothing."""
    usage = completion.get("usage") or {}
    input_tokens, output_tokens = usage.get("prompt_tokens"), usage.get("completion_tokens")
    if not (isinstance(input_tokens, int) and isinstance(output_tokens, int)) or input_tokens <= 0 or output_tokens < 0:
        return None
    # Some providers count reasoning only in the total.
    output_tokens = max(output_tokens, (usage.get("total_tokens") or 0) - input_tokens)
    return Usage(upstream.tariff.cost(input_tokens, output_tokens), input_tokens + output_tokens, output_tokens)


def event(data: Json) -> str:
    return f"data: {json.dumps(data)}\n\n"
