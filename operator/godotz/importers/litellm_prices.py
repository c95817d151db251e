"""The table with which an import of LiteLLM's config.yaml ends: what lacks a price, and the line to add."""

import json
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from godotz.api.modelroute import Deployment
from godotz.errors import StalledError, count
from godotz.routing.deployments import upstream_of
from godotz.routing.families import weights_of
from godotz.routing.openrouter.entry import PricePending
from godotz.routing.price_list import bundled
from godotz.routing.prices import Rate, to_usd

_HEADING = ("ROUTE", "MODEL", "ADD UNDER", "THIS LINE")


class Unpriced(NamedTuple):
    route: str
    model: str
    """As the config.yaml has it."""
    deployment: Deployment
    position: int | None
    """Among the route's deployments. None if it is left out, so that the route's others can serve."""


def lacks_price(deployment: Deployment) -> bool:
    """Whatever else it lacks."""
    try:
        upstream_of(deployment.model_copy(update={"api_base": deployment.api_base or "https://host.invalid"}))
    except PricePending:
        return False
    except StalledError as error:
        return error.reason == "NoPrice"
    return False


def table_of(unpriced: list[Unpriced]) -> str:
    rows = [_HEADING, *map(_row, unpriced)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        [
            f"no budget could hold {count(len(unpriced), 'deployment')}, for want of a price. Add each line with "
            "your provider's US dollars per million tokens, and remove the route's 'suspend: true' if it has one:",
            *("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows),
        ]
    )


def _row(each: Unpriced) -> tuple[str, str, str, str]:
    """Another host's price is offered, and never applied, since it says nothing certain about this one's."""
    price, remark = "price: {inputPerMTok: IN, outputPerMTok: OUT}", ""
    if others := _by_weights().get(weights_of(each.model)):
        name, rate = max(others, key=lambda other: other[1].input + other[1].output)
        price = f"price: {{inputPerMTok: {_figure(rate.input)}, outputPerMTok: {_figure(rate.output)}}}"
        remark = f"  # the price of {name}"
    if each.position is not None:
        return each.route, each.model, f"deployments[{each.position}]", price + remark
    fields = json.dumps(each.deployment.as_written()).removesuffix("}")
    return each.route, each.model, "deployments", f"- {fields}, {price}}}{remark}"


def _figure(nano: int) -> str:
    """With no exponent, which YAML would take for text."""
    return f"{to_usd(nano):.9f}".rstrip("0").rstrip(".")


@cache
def _by_weights() -> dict[str, list[tuple[str, Rate]]]:
    """Without the free ones, which mostly run on the user's own machine."""
    found = defaultdict(list)
    for name in bundled().entries:
        if (pricing := bundled().pricing(name)) and not pricing.is_free and not name.startswith("ft:"):
            found[weights_of(name)].append((name, max(pricing.rates, key=lambda rate: rate.above)))
    return found
