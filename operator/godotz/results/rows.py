"""The rows of a report, with their intervals, from the sums that the audit database gives."""

from collections import defaultdict
from collections.abc import Sequence

from godotz.api.values import Json
from godotz.common.intervals import Interval, Sample, acceptance, cost_per_accepted

COUNTS = ("results", "accepted", "rejected", "failed", "escalated", "stopped", "tries", "merged", "closed")
ESTIMATES = ("acceptedShare", "perAcceptedUSD", "perAcceptedSeconds")


def rows_of(lines: list[Json], names: Sequence[str]) -> list[Json]:
    """In the order of their names, so that what is to be compared stands together."""
    names = [*names, "work"]
    groups: defaultdict[tuple[str, ...], defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for line in lines:
        sums = groups[tuple(line[name] for name in names)]
        for figure in line.keys() - names:
            sums[figure] += line[figure]
    return [
        {name: value or None for name, value in zip(names, values, strict=True)} | _figures(sums, values[-1])
        for values, sums in sorted(groups.items())
    ]


def _figures(sums: defaultdict[str, float], work: str) -> Json:
    money, time = _sample(sums, "usd"), _sample(sums, "seconds")
    # What a child swarm takes is in the rows of its own agents.
    costs = [None if work == "delegated" else cost_per_accepted(each) for each in (money, time)]
    estimates = map(_rounded, [acceptance(money), *costs], (4, 9, 3))
    figures: Json = {name: round(sums[name]) for name in COUNTS}
    figures |= {"spentUSD": round(money.cost, 9), "seconds": round(time.cost, 3)}
    return figures | dict(zip(ESTIMATES, estimates, strict=True))


def _sample(sums: defaultdict[str, float], cost: str) -> Sample:
    return Sample(
        results=sums["results"],
        accepted=sums["accepted"],
        cost=sums[cost],
        rr=sums["results*results"],
        aa=sums["accepted*accepted"],
        cc=sums[f"{cost}*{cost}"],
        ra=sums["results*accepted"],
        rc=sums[f"results*{cost}"],
        ac=sums[f"accepted*{cost}"],
    )


def _rounded(interval: Interval | None, digits: int) -> Json | None:
    if interval is None:
        return None
    return {name: value and round(value, digits) for name, value in interval._asdict().items()}
