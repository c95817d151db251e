"""Whether paired scores show a gain, and whether live runs have regressed."""

import math
from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from godotz.api.evaluation import MOST_CASES
from godotz.api.mutation import CaseScores
from godotz.api.securitygate import MutationPolicy
from godotz.errors import count

# Each bettor's stake, and share of the capital. The boldest lets five wins be enough, and is ruined by one full loss.
_BETTORS = {1.0: 0.8, 0.7: 0.12, 0.4: 0.08}
_FEWEST_FAILURES = 3
# Low, because it is asked again after every run.
_BY_CHANCE = 0.004
# What is assumed of a Swarm with no history: so many failures and successes.
_PRIOR = (0.3, 3)


class Verdict(NamedTuple):
    gain: float
    confidence: float
    objection: tuple[str, str, str] | None
    """The phase, reason and message."""


def too_few(cases: int, policy: MutationPolicy, rivals: int = 0) -> tuple[str, str, str] | None:
    """Even a win in each of them could be chance."""
    least = policy.min_improvement
    enough = (n for n in range(1, MOST_CASES) if _confidence([1] * n, least, rivals) >= policy.confidence)
    needed = next(enough, MOST_CASES)
    if cases >= needed:
        return None
    message = f"{count(cases, 'case')} cannot show a gain with confidence {policy.confidence:g}{_beside(rivals)}"
    advice = "Add cases, held out if any are, and propose it again."
    return "Inconclusive", "TooFewCases", f"{message}; that takes {needed}. {advice}"


def _beside(rivals: int) -> str:
    return f" beside {count(rivals, 'rival')}" if rivals else ""


def judge(cases: list[CaseScores], policy: MutationPolicy, rivals: int = 0) -> Verdict:
    """A proposer may have fitted the open cases, so held-out ones decide where there are any."""
    groups = defaultdict(list)
    least = policy.min_improvement
    for each in cases:
        groups[each.swarm, each.held_out].append(each.candidate - each.incumbent)
    deciding = [each.candidate - each.incumbent for each in [it for it in cases if it.held_out] or cases]
    gain = fmean(deciding)
    confidence = _confidence(deciding, least, rivals)
    figures = f"The gain is {gain:+.3f} on {count(len(deciding), 'case')}"
    objection = too_few(len(deciding), policy, rivals)
    if not objection and gain <= least:
        objection = "Rejected", "NoImprovement", f"{figures}, and must exceed {least:g}."
    if not objection and (loser := next((name for (name, _), each in groups.items() if fmean(each) < -least), None)):
        objection = "Rejected", "NoImprovement", f"{figures}, but other cases of '{loser}' get worse."
    if not objection and confidence < policy.confidence:
        shown = f"{confidence:.3f}{_beside(rivals)}"
        message = f"{figures}, with confidence {shown} of the {policy.confidence:g} needed. Add cases."
        objection = "Inconclusive", "NotConfident", message
    return Verdict(round(gain, 4), math.floor(confidence * 10**4) / 10**4, objection)


def _confidence(differences: list[float], least: float, rivals: int) -> float:
    """That their true mean exceeds `least`. Otherwise no bet on them wins on average, whatever their distribution.

    Any of the rivals could have been the lucky one, so the chance is multiplied by their number, after Bonferroni.
    """

    def wealth(stake: float) -> float:
        return min(math.prod(1 + stake * (each - least) / (1 + least) for each in differences), 1e9)

    return 1 - 1 / max(sum(share * wealth(stake) for stake, share in _BETTORS.items()) / (1 + rivals), 1)


def has_regressed(failed: int, total: int, baseline: tuple[int, int]) -> bool:
    """Whether so many failures are unlikely, by a beta-binomial of the runs before."""
    bad = baseline[0] + _PRIOR[0]
    good = baseline[1] - baseline[0] + _PRIOR[1]

    def chance(k: int) -> float:
        ways = -math.log(total + 1) - _log_beta(k + 1, total - k + 1)
        return math.exp(ways + _log_beta(k + bad, total - k + good) - _log_beta(bad, good))

    return failed >= _FEWEST_FAILURES and sum(map(chance, range(failed, total + 1))) < _BY_CHANCE


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
