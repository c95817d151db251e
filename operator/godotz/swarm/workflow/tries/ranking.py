"""Which of a task's attempts is the best, by its reviewers' scores."""

import statistics
from collections import Counter

from godotz.swarm.payloads import ACCEPT_FROM, Choice, ReviewGroup, Standing
from godotz.swarm.workflow.state import Candidate


def originals(candidates: list[Candidate]) -> dict[int, int]:
    """For the number of each attempt that has not failed, that of the first with the same outputs and edits."""
    first: dict[object, int] = {}
    return {
        number: first.setdefault((each.outputs_hash or number, *each.patches), number)
        for number, each in enumerate(candidates, 1)
        if each.failure is None
    }


def failed_verifiers(candidate: Candidate, group: ReviewGroup) -> list[str]:
    """A review that has failed accepts nothing."""
    return [id_ for id_, score in candidate.scores.items() if id_ in group.verifiers and (score or 0) < ACCEPT_FROM]


def choose(candidates: list[Candidate], group: ReviewGroup) -> Choice:
    """Among equals, the result that most attempts have come to, and then the first. Not all may have failed."""
    same_as = originals(candidates)
    votes = Counter(same_as.values())
    best = max(votes, key=lambda number: (_rank(candidates[number - 1], group), votes[number], -number))
    standings = []
    for number, each in enumerate(candidates, 1):
        if each.failure:
            failure = f"{each.failure.reason}: {each.failure.message}"
            standings.append(Standing(number, "Failed", failure=failure, is_escalated=each.is_escalated))
            continue
        reviewed = candidates[same_as[number] - 1]
        is_rejected = failed_verifiers(reviewed, group) or not _has_quorum(reviewed, group)
        scores = {id_: score for id_, score in reviewed.scores.items() if score is not None}
        standings.append(
            Standing(
                number,
                "Chosen" if number == best else "Rejected" if is_rejected else "PassedOver",
                scores,
                is_escalated=each.is_escalated,
            )
        )
    return Choice(best, standings, candidates[best - 1].patches)


def _rank(candidate: Candidate, group: ReviewGroup) -> tuple[float, ...]:
    critics = _verdicts(candidate, group.critics) or [0]
    verifiers = _verdicts(candidate, group.verifiers) or [0]
    return (
        -len(failed_verifiers(candidate, group)),
        _has_quorum(candidate, group),
        statistics.median(critics),
        statistics.fmean(critics),
        statistics.fmean(verifiers),
    )


def _has_quorum(candidate: Candidate, group: ReviewGroup) -> bool:
    asked = sum(id_ in candidate.scores for id_ in group.critics)
    return sum(score >= ACCEPT_FROM for score in _verdicts(candidate, group.critics)) >= min(group.quorum, asked)


def _verdicts(candidate: Candidate, reviewers: list[str]) -> list[float]:
    return [score for id_ in reviewers if (score := candidate.scores.get(id_)) is not None]
