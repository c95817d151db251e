"""Whether paired scores show a gain, and whether live runs have regressed."""

import math
import random
from collections import defaultdict
from itertools import product
from statistics import fmean
from typing import NamedTuple

from godotz.api.mutation import CaseScores
from godotz.api.securitygate import MutationPolicy
from godotz.errors import count

_EXACT_UP_TO = 13
_DRAWS = 8191
_FEWEST_FAILURES = 3
_BY_CHANCE = 0.02


class Verdict(NamedTuple):
    gain: float
    confidence: float
    objection: tuple[str, str, str] | None
    """The phase, reason and message."""


def too_few(cases: int, policy: MutationPolicy) -> tuple[str, str, str] | None:
    """Even a win in each of them could be chance."""
    if cases >= (needed := math.ceil(-math.log2(1 - policy.confidence))):
        return None
    message = f"{count(cases, 'case')} cannot show a gain with confidence {policy.confidence:g}; that takes {needed}."
    return "Inconclusive", "TooFewCases", f"{message} Add cases, held out if any are, and propose it again."


def judge(cases: list[CaseScores], policy: MutationPolicy) -> Verdict:
    """A proposer may have fitted the open cases, so held-out ones decide where there are any."""
    groups, least = defaultdict(list), policy.min_improvement
    for each in cases:
        groups[each.swarm, each.held_out].append(each.candidate - each.incumbent)
    deciding = [each.candidate - each.incumbent for each in [it for it in cases if it.held_out] or cases]
    gain, confidence = fmean(deciding), 1 - _p_value([each - least for each in deciding])
    figures = f"The gain is {gain:+.3f} on {count(len(deciding), 'case')}"
    objection = too_few(len(deciding), policy)
    if not objection and gain <= least:
        objection = "Rejected", "NoImprovement", f"{figures}, and must exceed {least:g}."
    if not objection and (loser := next((name for (name, _), each in groups.items() if fmean(each) < -least), None)):
        objection = "Rejected", "NoImprovement", f"{figures}, but other cases of '{loser}' get worse."
    if not objection and confidence < policy.confidence:
        message = f"{figures}, with confidence {confidence:.3f} of the {policy.confidence:g} needed. Add cases."
        objection = "Inconclusive", "NotConfident", message
    return Verdict(round(gain, 4), math.floor(confidence * 10**4) / 10**4, objection)


def _p_value(differences: list[float]) -> float:
    """How often a sum this large comes of flipping signs at random. It assumes no distribution of the scores."""
    if len(differences) <= _EXACT_UP_TO:
        flips = list(product((1, -1), repeat=len(differences)))
    else:
        draw = random.Random(0).choices
        flips = [(1,) * len(differences), *(tuple(draw((1, -1), k=len(differences))) for _ in range(_DRAWS))]
    observed = sum(differences) - 1e-9
    return fmean(sum(map(float.__mul__, map(float, differences), signs)) >= observed for signs in flips)


def has_regressed(failed: int, total: int, baseline: tuple[int, int]) -> bool:
    """Whether so many failures are unlikely at the rate that there was before."""
    rate = (baseline[0] + 0.5) / (baseline[1] + 2)
    chance = sum(math.comb(total, k) * rate**k * (1 - rate) ** (total - k) for k in range(failed, total + 1))
    return failed >= _FEWEST_FAILURES and chance < _BY_CHANCE
