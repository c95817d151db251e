"""LiteLLM's list of models and prices, read as data, so that it needs no LiteLLM."""

import json
import math
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files

from godotz.api.values import Json
from godotz.routing.openrouter.entry import Entry
from godotz.routing.prices import NANO, Pricing, Rate

# The LiteLLM that pyproject.toml pins, and the day of its release. The list itself has no date.
PINNED_LITELLM = ("1.108.22", datetime(2026, 12, 2, tzinfo=UTC))
SNAPSHOT = "litellm_prices.json"

_MODES = ("chat", "responses", "embedding")
_TIERS = ("priority", "flex", "ultrafast")
_OTHER_CHARGES = re.compile(r"(input_|output_)?cost_per_(request|second)|output_cost_per_image_token")
_ALWAYS_SEARCHING = re.compile("search|sonar")


@dataclass(frozen=True)
class PriceList:
    entries: dict[str, Json]
    as_of: datetime
    open_router: dict[str, Entry] = field(default_factory=dict)
    """What the operator has fetched of OpenRouter's catalogue, by the model's id there."""

    def listing(self, model: str) -> Json:
        """The entry for a LiteLLM model string, or an empty one."""
        provider, _, bare = model.partition("/")
        entry = self.entries.get(bare, {})
        return self.entries.get(model) or (entry if entry.get("litellm_provider") == provider else {})

    def pricing(self, model: str) -> Pricing | None:
        """None also for a model that costs more than its tokens, since that has no bound."""
        entry = self.listing(model)
        searches = "search_context_cost_per_query" in entry and _ALWAYS_SEARCHING.search(model)
        # Some text models list a price for images too, which the gateway never asks them for.
        makes_media = entry.get("output_cost_per_image") and not entry.get("output_cost_per_token")
        if searches or makes_media or any(_OTHER_CHARGES.fullmatch(name) and cost for name, cost in entry.items()):
            return None
        if "input_cost_per_token" not in entry or not (
            "output_cost_per_token" in entry or entry["mode"] == "embedding"
        ):
            return None
        fees = entry.get("search_context_cost_per_query") or {}
        return Pricing(
            rates=_rates(entry, ""),
            tiers={tier: _rates(entry, f"_{tier}") for tier in _TIERS if f"input_cost_per_token_{tier}" in entry},
            factors=_numbers(entry.get("provider_specific_entry")),
            search=max((round(fee * NANO) for fee in _numbers(fees).values()), default=None),
        )

    def updated(self, newer: Json, as_of: datetime) -> "PriceList":
        """An entry that is malformed, or that makes a priced model free, is passed over."""
        usable = {name: entry for name, entry in of_known_modes(newer).items() if self._is_sound(name, entry)}
        return PriceList(self.entries | usable, as_of)

    def _is_sound(self, name: str, entry: Json) -> bool:
        figures = [value for key, value in entry.items() if re.search("token_cost|cost_per_.*token|^max_.*tokens", key)]
        if not all(type(value) in (int, float) and 0 <= value < math.inf for value in figures):
            return False
        known = self.entries.get(name, {})
        return all(entry.get(side) or not known.get(side) for side in ("input_cost_per_token", "output_cost_per_token"))


def _numbers(given: object) -> dict[str, float]:
    pairs = given.items() if isinstance(given, dict) else ()
    return {name: value for name, value in pairs if type(value) in (int, float) and 0 <= value < math.inf}


def _rates(entry: Json, tier: str) -> tuple[Rate, ...]:
    longer = filter(None, (re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", name) for name in entry))
    return (_rate(entry, tier, "", -1), *(_rate(entry, tier, each[1], int(each[2]) * 1000) for each in longer))


def _rate(entry: Json, tier: str, length: str, above: int) -> Rate:
    def price(name: str) -> int | None:
        cost = entry.get(name + length + tier) or max(entry.get(name + length) or 0, entry.get(name + tier) or 0)
        cost = cost or entry.get(name)
        return round(cost * 10**6 * NANO) if cost else None

    return Rate(
        input=max(price("input_cost_per_token") or 0, price("input_cost_per_image_token") or 0),
        output=max(price("output_cost_per_token") or 0, price("output_cost_per_reasoning_token") or 0),
        cache_read=price("cache_read_input_token_cost"),
        cache_write=price("cache_creation_input_token_cost"),
        cache_write_1h=price("cache_creation_input_token_cost_above_1hr"),
        above=above,
    )


def of_known_modes(entries: Json) -> dict[str, Json]:
    return {name: entry for name, entry in entries.items() if isinstance(entry, dict) and entry.get("mode") in _MODES}


@cache
def bundled() -> PriceList:
    """The pinned LiteLLM's, which this package ships."""
    content = files("godotz.routing").joinpath(SNAPSHOT).read_bytes()
    return PriceList(json.loads(content), PINNED_LITELLM[1])
