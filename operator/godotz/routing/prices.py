"""What tokens cost. Money is counted in whole billionths of a dollar, and rounded against the spender."""

import math
from collections.abc import Iterable
from fractions import Fraction

from pydantic import Field

from godotz.common.versioned import FrozenModel

NANO = 10**9


def to_nano(usd: float) -> int:
    return math.floor(Fraction(str(usd)) * NANO)


def to_usd(nano: int) -> float:
    return nano / NANO


class Rate(FrozenModel):
    """Billionths of a dollar per million tokens, for prompts longer than `above` tokens."""

    input: int
    output: int
    above: int = -1
    cache_read: int | None = None
    """For input that the provider had in its prompt cache. Absent: as any input."""
    cache_write: int | None = None
    cache_write_1h: int | None = None
    """For input that it keeps for an hour. Absent: not known."""

    def times(self, factor: float) -> "Rate":
        prices = self.model_dump(exclude={"above"}, exclude_none=True)
        return Rate(
            above=self.above, **{name: math.ceil(each * Fraction(str(factor))) for name, each in prices.items()}
        )


class Pricing(FrozenModel):
    rates: tuple[Rate, ...]
    tiers: dict[str, tuple[Rate, ...]] = Field(default_factory=dict)
    """The rates of other service tiers, such as priority."""
    factors: dict[str, float] = Field(default_factory=dict)
    """By how much a region or a speed multiplies every rate."""
    search: int | None = None
    """The fee for one web search."""
    request: int = 0
    """The fee for one call."""
    image: int = 0
    """The fee for one image in a request."""

    @property
    def is_free(self) -> bool:
        return not (self.most(10**9, 10**9) or self.fees(images=1))

    def fees(self, images: int) -> int:
        """Of one call, besides its tokens."""
        return self.request + images * self.image

    def cost(
        self, input_tokens: int, output_tokens: int, cache_reads: int = 0, cache_writes: int = 0, hour_writes: int = 0
    ) -> int:
        """The cache's tokens are among the input's, and those kept for an hour are among the writes."""
        rates = [rate for rate in self.rates if input_tokens > rate.above]
        per_million = (input_tokens - cache_reads - cache_writes) * max(rate.input for rate in rates)
        per_million += output_tokens * max(rate.output for rate in rates)
        if cache_reads:
            read = max(rate.input if rate.cache_read is None else rate.cache_read for rate in rates)
            per_million += cache_reads * read
        if cache_writes:
            write = max(max(rate.input, rate.cache_write or 0) for rate in rates)
            hour_write = max(write, *(rate.cache_write_1h or 0 for rate in rates))
            per_million += (cache_writes - hour_writes) * write + hour_writes * hour_write
        return -(-per_million // 10**6)

    def most(self, input_tokens: int, output_tokens: int, *, has_hour_cache: bool = False) -> int:
        """Never falls as tokens rise, which is what makes the cost of a bound a bound of the cost."""
        hour_writes = input_tokens if has_hour_cache else 0
        return max(
            self.cost(input_tokens, output_tokens, cache_reads=input_tokens),
            self.cost(input_tokens, output_tokens, cache_writes=input_tokens, hour_writes=hour_writes),
        )

    def times(self, factor: float) -> "Pricing":
        def scaled(rates: tuple[Rate, ...]) -> tuple[Rate, ...]:
            return tuple(rate.times(factor) for rate in rates)

        tiers = {name: scaled(rates) for name, rates in self.tiers.items()}
        return self.model_copy(update={"rates": scaled(self.rates), "tiers": tiers})

    def under(self, tier: str | None, factors: Iterable[str]) -> "Pricing":
        """What is charged in that tier, region and speed. One that has no price here changes nothing."""
        pricing = self.model_copy(update={"rates": self.tiers[tier]}) if tier in self.tiers else self
        for name in sorted(factors):
            pricing = pricing.times(self.factors[name]) if name in self.factors else pricing
        return pricing

    def at_most(self, tiers: Iterable[str], factors: Iterable[str]) -> "Pricing":
        """The dearest of those and the ordinary rates, since a provider may serve a request at either."""
        others = [rate for tier in tiers for rate in self.tiers.get(tier, ())]
        merged = self.model_copy(update={"rates": (*self.rates, *others)}) if others else self
        return merged.under(None, [name for name in factors if self.factors.get(name, 1) > 1])
