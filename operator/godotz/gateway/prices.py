"""What tokens cost. Money is counted in whole billionths of a dollar, and rounded against the spender."""

import importlib.util
import json
import math
import re
from fractions import Fraction
from functools import cache
from pathlib import Path

from godotz.api.values import Json
from godotz.stored import Data

NANO = 10**9


def to_nano(usd: float) -> int:
    return math.floor(Fraction(str(usd)) * NANO)


def to_usd(nano: int) -> float:
    return nano / NANO


class Rate(Data):
    """Billionths of a dollar per million tokens, for prompts longer than `above` tokens."""

    input: int
    output: int
    above: int = -1


class Tariff(Data):
    rates: tuple[Rate, ...]

    def cost(self, input_tokens: int, output_tokens: int) -> int:
        """Never falls as tokens rise, which is what makes the cost of a bound a bound of the cost."""
        rates = [rate for rate in self.rates if input_tokens > rate.above]
        per_million = input_tokens * max(r.input for r in rates) + output_tokens * max(r.output for r in rates)
        return -(-per_million // 10**6)


@cache
def price_list() -> dict[str, Json]:
    """LiteLLM's list, read as data without importing LiteLLM."""
    package = importlib.util.find_spec("litellm")
    assert package
    assert package.origin
    entries: dict[str, Json] = json.loads(
        Path(package.origin).with_name("model_prices_and_context_window_backup.json").read_bytes()
    )
    return {name: entry for name, entry in entries.items() if entry.get("mode") in ("chat", "responses")}


def listing(model: str) -> Json:
    """The list's entry for a LiteLLM model string, or an empty one."""
    provider, _, bare = model.partition("/")
    entry = price_list().get(bare, {})
    return price_list().get(model) or (entry if entry.get("litellm_provider") == provider else {})


def listed_tariff(model: str) -> Tariff | None:
    entry = listing(model)
    if "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return None

    def rate(suffix: str, above: int) -> Rate:
        input_cost, output_cost = (
            float(entry.get(f"{side}_cost_per_token{suffix}") or entry[f"{side}_cost_per_token"])
            for side in ("input", "output")
        )
        output_cost = max(output_cost, entry.get("output_cost_per_reasoning_token", 0))
        return Rate(input=round(input_cost * 10**6 * NANO), output=round(output_cost * 10**6 * NANO), above=above)

    tiers = filter(None, (re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", name) for name in entry))
    return Tariff(rates=(rate("", -1), *(rate(tier[1], int(tier[2]) * 1000) for tier in tiers)))
