"""95% confidence intervals, in closed form, so that the same data always gives the same figures."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import NamedTuple, Self

_Z = 1.959964
# Student's t for 1 to 4 degrees of freedom, where the series in `_student` is too rough.
_FIRST_T = (12.706205, 4.302653, 3.182446, 2.776445)
# With two groups a cost's upper bound is thousands of times its value, and with three it may be hundreds of times.
_FEWEST_GROUPS_FOR_A_COST = 5


class Interval(NamedTuple):
    value: float
    low: float | None
    """The bounds are None where there are too few observations to tell the spread."""
    high: float | None


class Sample(NamedTuple):
    """Sums over independent groups, such as runs or cases. The results within a group need not be independent.

    The last six are sums of products, of each group's results (r), accepted results (a) and cost (c).
    """

    results: float = 0
    accepted: float = 0
    cost: float = 0
    rr: float = 0
    aa: float = 0
    cc: float = 0
    ra: float = 0
    rc: float = 0
    ac: float = 0

    @classmethod
    def of(cls, groups: Iterable[tuple[float, float, float]]) -> Self:
        """From each group's results, how many of them were accepted, and what all of them cost, in any unit."""
        return cls.merged((r, a, c, r * r, a * a, c * c, r * a, r * c, a * c) for r, a, c in groups)

    @classmethod
    def merged(cls, samples: Iterable[Sequence[float]]) -> Self:
        return cls(*map(sum, zip(*samples, strict=True)))

    @property
    def groups(self) -> float:
        """Kish's effective number, so one large group among small ones counts as little more than one."""
        return self.results**2 / self.rr if self.rr else 0

    @property
    def freedom(self) -> int:
        return round(self.groups) - 1


def proportion(successes: float, trials: float) -> Interval | None:
    """Wilson's interval. For scores from 0 to 1, give their sum: it is then wider than it need be, never narrower."""
    if trials <= 0:
        return None
    share = successes / trials
    spread = _Z * math.sqrt(max(share * (1 - share), 0) / trials + (_Z / trials / 2) ** 2)
    centre = share + _Z**2 / trials / 2
    low, high = ((centre + sign * spread) / (1 + _Z**2 / trials) for sign in (-1, 1))
    return Interval(share, low if share > 0 else 0, high if share < 1 else 1)


def mean(values: Sequence[float]) -> Interval | None:
    """Student's interval, for costs and times, or the differences of paired ones."""
    if len(values) < 2:
        return Interval(values[0], None, None) if values else None
    centre = fmean(values)
    spread = _student(len(values) - 1) * stdev(values) / math.sqrt(len(values))
    return Interval(centre, centre - spread, centre + spread)


def paired_gain(before: Sequence[float], after: Sequence[float]) -> Interval | None:
    """The mean gain in scores from 0 to 1, on the same cases.

    As Bonett and Price do, it adds a full win and a full loss, so that a few equal differences are no certainty.
    """
    gains = [new - old for old, new in zip(before, after, strict=True)]
    if not gains:
        return None
    padded = [*gains, -1, 1]
    spread = _Z * stdev(padded) / math.sqrt(len(padded))
    gain = fmean(gains)
    return Interval(gain, max(min(fmean(padded) - spread, gain), -1), min(max(fmean(padded) + spread, gain), 1))


def acceptance(sample: Sample) -> Interval | None:
    """Wilson's interval at the effective sample size, after Korn and Graubard.

    A group's results count as one, until the groups agree well enough to show that they are worth more.
    """
    if not sample.results:
        return None
    share = sample.accepted / sample.results
    size = sample.groups
    if sample.freedom and 0 < share < 1:
        variance = _variance(sample, _acceptance_squares(sample))
        shown = min(share * (1 - share) / variance, sample.results) if variance else sample.results
        size = max(size, shown * (_Z / _student(sample.freedom)) ** 2)
    interval = proportion(share * size, size)
    return interval and interval._replace(value=share)


def cost_per_accepted(sample: Sample) -> Interval | None:
    """The cost of all results for each accepted one, or None if there is none.

    It is a result's mean cost over the share that is accepted. The two intervals are joined on a log scale, by the
    method of variance estimates recovery (Zou and Donner), so five successes out of five do not rule out failures.
    """
    share = acceptance(sample)
    if not (share and share.low and share.high):
        return None
    value = sample.cost / sample.accepted
    if round(sample.groups) < _FEWEST_GROUPS_FOR_A_COST:
        return Interval(value, None, None)
    if not sample.cost:
        return Interval(0, 0, 0)
    each = sample.cost / sample.results
    cost_squares = max(sample.cc - 2 * each * sample.rc + each**2 * sample.rr, 0)
    # As if one group had cost double, since a few alike say little about the rare dear one.
    padded = cost_squares + (sample.cost / sample.groups) ** 2
    of_cost = _student(sample.freedom) * math.sqrt(_variance(sample, padded)) / each
    products = sample.ac - each * sample.ra - share.value * sample.rc + each * share.value * sample.rr
    scale = math.sqrt(cost_squares * _acceptance_squares(sample))
    # Failures that cost more widen it. A few cheap ones are not trusted to narrow it.
    opposition = min(max(-products / scale, 0), 1) if scale else 0

    def factor(of_share: float) -> float:
        return math.exp(math.sqrt(of_cost**2 + of_share**2 + 2 * opposition * of_cost * of_share))

    below, above = math.log(share.high / share.value), math.log(share.value / share.low)
    return Interval(value, value / factor(below), value * factor(above))


def _acceptance_squares(sample: Sample) -> float:
    share = sample.accepted / sample.results
    return max(sample.aa - 2 * share * sample.ra + share**2 * sample.rr, 0)


def _variance(sample: Sample, squares: float) -> float:
    """Of an amount per result, from the sum of the groups' squared residuals."""
    return squares * sample.groups / (sample.groups - 1) / sample.results**2


def _student(freedom: int) -> float:
    if freedom <= len(_FIRST_T):
        return _FIRST_T[freedom - 1]
    # The Cornish-Fisher series for the 97.5% quantile.
    return _Z + 2.372271 / freedom + 2.822499 / freedom**2 + 2.555850 / freedom**3 + 1.589534 / freedom**4
