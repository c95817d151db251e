"""What OpenRouter adds to the protocols: a choice of providers, a highest price, and its own figure for a call."""

from decimal import Decimal
from typing import Any

from godotz.api.values import Json
from godotz.gateway.protocols.fields import object_of
from godotz.gateway.protocols.report import Report
from godotz.routing.prices import NANO, Pricing
from godotz.routing.providers import is_openrouter
from godotz.routing.routes import Upstream

_DEAREST_CALL_USD = 10**6


def with_max_price(body: Json, pricing: Pricing) -> Json:
    """So that a provider that has become dearer since the catalogue was fetched does not get the call."""
    ceilings = {
        "prompt": max(rate.input for rate in pricing.rates),
        "completion": max(rate.output for rate in pricing.rates),
        "request": pricing.request,
        "image": pricing.image,
    }
    preferences = object_of(body.get("provider"))
    asked = object_of(preferences.get("max_price"))
    ours = {name: f"{_lower(Decimal(nano) / NANO, asked.get(name)):f}" for name, nano in ceilings.items()}
    return body | {"provider": preferences | {"max_price": asked | ours}}


def _lower(ceiling: Decimal, asked: object) -> Decimal:
    try:
        usd = Decimal(str(asked)[:40])
        return round(usd, 12).normalize() if 0 <= usd < ceiling else ceiling
    except ArithmeticError:
        return ceiling


def billed(report: Report, upstream: Upstream) -> int:
    """What OpenRouter says that the call has cost, or 0 if it does not say."""
    if not is_openrouter(upstream):
        return 0
    usage = report.billing
    cost = _nano(usage.get("cost"))
    if not usage.get("is_byok"):
        return cost
    # With the account's own key at the provider, OpenRouter bills only its fee, and the provider the rest.
    rest = _nano(object_of(usage.get("cost_details")).get("upstream_inference_cost"))
    return cost + rest if rest else 0


def _nano(usd: Any) -> int:
    return round(usd * NANO) if type(usd) in (int, float) and 0 < usd < _DEAREST_CALL_USD else 0
