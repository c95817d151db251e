"""Turns what OpenRouter says of a model and its providers into limits and the dearest price. No I/O."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from godotz.api.values import Json
from godotz.common.versioned import FrozenModel
from godotz.routing.openrouter.names import variants_of
from godotz.routing.prices import NANO, Pricing, Rate

# Far above the dearest model, and far below a price per million tokens that is mistaken for one per token.
_DEAREST_TOKEN_USD = Decimal("0.01")
_DEAREST_FEE_USD = 10
_MOST_TOKENS = 100_000_000
_ALWAYS_SEARCHING = re.compile("search|sonar")
_METERED_OUTPUTS = {"text", "embeddings"}
_PRIORITY = "priority"

_PerToken = Annotated[Decimal, Field(ge=0, le=_DEAREST_TOKEN_USD)]
_Fee = Annotated[Decimal, Field(ge=0, le=_DEAREST_FEE_USD)]
_Tokens = Annotated[float, Field(ge=0, le=_MOST_TOKENS), AfterValidator(int)]
_Names = Annotated[list[str], BeforeValidator(lambda names: names or [])]


class Unpriced(Exception):
    """Its text goes on from the model's name."""


class Listing(FrozenModel):
    pricing: Pricing
    providers: int
    context_tokens: int | None = None
    max_output_tokens: int | None = None
    has_vision: bool = False
    has_reasoning: bool = False
    has_tools: bool = False
    reads_files: bool = False
    expires_on: date | None = None

    def pricing_of(self, name: str) -> Pricing:
        """With :nitro, a priority tier may serve any request."""
        return self.pricing.at_most([_PRIORITY], ()) if "nitro" in variants_of(name) else self.pricing

    def as_litellm_entry(self) -> Json:
        return {
            "max_input_tokens": self.context_tokens,
            "max_output_tokens": self.max_output_tokens,
            "supports_vision": self.has_vision,
            "supports_reasoning": self.has_reasoning,
        }


class _Override(FrozenModel):
    """One with any other condition, such as a time of day, is taken to apply always."""

    min_prompt_tokens: _Tokens | None = None
    prompt: _PerToken | None = None
    completion: _PerToken | None = None
    internal_reasoning: _PerToken | None = None
    image_token: _PerToken | None = None
    input_cache_read: _PerToken | None = None
    input_cache_write: _PerToken | None = None
    input_cache_write_1h: _PerToken | None = None
    request: _Fee | None = None
    image: _Fee | None = None


class _Prices(_Override):
    prompt: _PerToken
    completion: _PerToken
    web_search: _Fee | None = None
    discount: float | None = Field(None, ge=0)
    """Not applied, since it may end at any time."""
    overrides: list[_Override] | None = Field(None, max_length=100)


class _Limits(FrozenModel):
    context_length: _Tokens | None = None
    max_completion_tokens: _Tokens | None = None


class _Endpoint(_Limits):
    pricing: _Prices
    tag: str | None = None


class _Architecture(FrozenModel):
    input_modalities: _Names = Field(default_factory=list)
    output_modalities: _Names = Field(default_factory=list)


class _RequestLimits(FrozenModel):
    completion_tokens: _Tokens | None = None


class _Model(_Limits):
    id: str
    pricing: _Prices
    architecture: _Architecture = _Architecture()
    top_provider: _Limits | None = None
    per_request_limits: _RequestLimits | None = None
    supported_parameters: _Names = Field(default_factory=list)
    expiration_date: str | None = None
    endpoints: list[_Endpoint] = Field(max_length=1000)


def listing_of(row: Json, endpoints: list[Json]) -> Listing:
    """From a row of /models and the model's /endpoints. Raises `Unpriced`."""
    try:
        model = _Model.model_validate(row | {"endpoints": endpoints})
    except ValidationError as error:
        raise Unpriced(_fault(error)) from None
    if unmetered := set(model.architecture.output_modalities) - _METERED_OUTPUTS:
        raise Unpriced(f"also puts out {min(unmetered)[:20]}, which the gateway cannot meter")
    all_prices = [model.pricing, *(each.pricing for each in model.endpoints)]
    if _ALWAYS_SEARCHING.search(model.id.partition("/")[2]) and any(each.web_search for each in all_prices):
        raise Unpriced("searches the web for a fee, as often as it likes")
    windows = [each.context_length or 0 for each in (model, *model.endpoints)]
    return Listing(
        pricing=_pricing(model),
        providers=len(model.endpoints),
        context_tokens=max(windows) or None,
        max_output_tokens=_output_tokens(model),
        has_vision="image" in model.architecture.input_modalities,
        has_reasoning="reasoning" in model.supported_parameters,
        has_tools="tools" in model.supported_parameters,
        reads_files="file" in model.architecture.input_modalities,
        expires_on=_day(model.expiration_date),
    )


def _fault(error: ValidationError) -> str:
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"]))
    if first["type"] == "missing" or first["input"] is None:
        return f"has no {field} in OpenRouter's catalogue"
    return f"has {field} {str(first['input'])[:40]!r} in OpenRouter's catalogue"


def _pricing(model: _Model) -> Pricing:
    """Only a request that asks for a provider's priority tier is sent there."""
    priority = [each.pricing for each in model.endpoints if (each.tag or "").endswith(f"/{_PRIORITY}")]
    ordinary = [each.pricing for each in model.endpoints if not (each.tag or "").endswith(f"/{_PRIORITY}")]
    cases = list(_cases([model.pricing, *ordinary, *priority]))
    return Pricing(
        rates=_dearest([model.pricing, *ordinary]),
        tiers={_PRIORITY: _dearest([model.pricing, *ordinary, *priority])} if priority else {},
        request=max(math.ceil((each.request or 0) * NANO) for each in cases),
        image=max(math.ceil((each.image or 0) * NANO) for each in cases),
    )


def _cases(all_prices: Iterable[_Prices]) -> Iterator[_Prices]:
    for prices in all_prices:
        yield prices.model_copy(update={"min_prompt_tokens": None})
        for override in prices.overrides or ():
            yield prices.model_copy(update=override.model_dump(exclude_none=True))


def _dearest(all_prices: Iterable[_Prices]) -> tuple[Rate, ...]:
    """For each length of prompt, the highest of each price, whoever asks it."""
    by_length: dict[int, list[Json]] = defaultdict(list)
    for rate in map(_rate, _cases(all_prices)):
        by_length[rate.above].append(rate.model_dump())
    return tuple(
        Rate(**{name: max(rate[name] for rate in rates) for name in Rate.model_fields})
        for _, rates in sorted(by_length.items())
    )


def _rate(prices: _Prices) -> Rate:
    def per_million(*usd: Decimal | None) -> int:
        return math.ceil(max(each or Decimal(0) for each in usd) * 10**6 * NANO)

    write = prices.input_cache_write or Decimal(0)
    if write < prices.prompt:  # as Google's, which is for the storage, on top of the input
        write += prices.prompt
    return Rate(
        above=-1 if prices.min_prompt_tokens is None else int(prices.min_prompt_tokens),
        input=per_million(prices.prompt, prices.image_token),
        output=per_million(prices.completion, prices.internal_reasoning),
        cache_read=per_million(prices.input_cache_read or prices.prompt),
        cache_write=per_million(write),
        cache_write_1h=per_million(write, prices.input_cache_write_1h),
    )


def _output_tokens(model: _Model) -> int | None:
    """The top provider's, since OpenRouter passes over the providers whose own limit is below a request's."""
    top = model.top_provider.max_completion_tokens if model.top_provider else None
    longest = top or max((each.max_completion_tokens or 0 for each in model.endpoints), default=0)
    per_request = model.per_request_limits.completion_tokens if model.per_request_limits else None
    return min((int(each) for each in (longest, per_request) if each), default=None)


def _day(text: str | None) -> date | None:
    try:
        return date.fromisoformat((text or "")[:10])
    except ValueError:
        return None
