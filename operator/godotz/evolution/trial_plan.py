"""Which trials of a Mutation come next, given those that have ended. It does no I/O.

The cases of one Swarm are run in batches of `maxConcurrency`. Both trials of a case are in the same batch, so that
a provider's bad minute hits both. Of Mutations that are measured together, only one runs the incumbent.
"""

from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

from pydantic import Field

from godotz.api.evaluation import Evaluation
from godotz.api.mutation import CaseScores
from godotz.common.versioned import FrozenModel

# A provider that fails or hangs says nothing about the change, so the case is run again, this often at most.
WORTH_A_RETRY = ("ProviderError", "TimedOut")
RETRIES = 2


class PlannedTrial(NamedTuple):
    swarm: str
    case: int
    is_candidate: bool
    retry: int
    usd: float

    @property
    def key(self) -> str:
        return key_of(self.swarm, self.case)


def key_of(swarm: str, case: int) -> str:
    return f"{swarm}/{case}"


class TrialResult(FrozenModel):
    score: float | None = None
    """None if the run says nothing about the Swarm's quality."""
    cost_usd: float = 0
    reason: str = ""
    message: str = ""
    case: str = ""
    """Its name or number."""


class Measurements(FrozenModel):
    scores: list[CaseScores] = Field(default_factory=list)
    usd_left: dict[str, float] = Field(default_factory=dict)
    """Of the evaluation budget of each Swarm that has spent some."""
    cost_usd: float = 0
    retries: dict[str, int] = Field(default_factory=dict)
    """By `swarm/case`."""
    incumbent: dict[str, float] = Field(default_factory=dict)
    """Likewise, the scores that wait for the candidate's."""
    candidate: dict[str, float] = Field(default_factory=dict)
    """And those that wait for the incumbent's."""
    failure: TrialResult | None = None
    batch: list[PlannedTrial] = Field(default_factory=list)
    """The next one, once it is planned. It must stay the same while rivals come and go."""
    has_started_batch: bool = False
    """Whether the next batch's runs have been created. One that is then missing was deleted, and is not run again."""
    started_by: str = ""
    """The Mutation's uid then. After a restore it has another, and lacks the runs that had not ended."""


def next_batch(
    evaluations: Mapping[str, Evaluation], measured: Measurements, runs_incumbent: bool = True
) -> list[PlannedTrial]:
    """Empty once it has nothing to run. The incumbent's trial of each case comes before the candidate's."""
    if measured.failure or measured.batch:
        return measured.batch
    done = {key_of(each.swarm, each.case) for each in measured.scores}

    def sides(key: str) -> list[bool]:
        lacks = {False: runs_incumbent and key not in measured.incumbent, True: key not in measured.candidate}
        return [] if key in done else [is_candidate for is_candidate in lacks if lacks[is_candidate]]

    for swarm, evaluation in evaluations.items():
        keys = {case: key_of(swarm, case) for case in range(len(evaluation.cases))}
        cases = [case for case, key in keys.items() if sides(key)][: evaluation.max_concurrency]
        if wanted := [(case, side) for case in cases for side in sides(keys[case])]:
            usd = max(measured.usd_left.get(swarm, evaluation.budget.usd), 0) / len(wanted)
            return [PlannedTrial(swarm, case, side, measured.retries.get(keys[case], 0), usd) for case, side in wanted]
    return []


def after_batch(
    evaluations: Mapping[str, Evaluation], measured: Measurements, batch: list[PlannedTrial], results: list[TrialResult]
) -> Measurements:
    swarm = batch[0].swarm
    sides = {False: dict(measured.incumbent), True: dict(measured.candidate)}
    retries = dict(measured.retries)
    failure = None
    for key, group in groupby(zip(batch, results, strict=True), lambda each: each[0].key):
        ended = list(group)
        retry = ended[0][0].retry
        unscored = [result for _, result in ended if result.score is None]
        if final := [each for each in unscored if each.reason not in WORTH_A_RETRY or retry == RETRIES]:
            failure = failure or final[0]
        elif unscored:
            retries[key] = retry + 1
        else:
            for trial, result in ended:
                sides[trial.is_candidate][key] = result.score or 0
    spent = sum(each.cost_usd for each in results)
    measured = Measurements(
        scores=measured.scores,
        usd_left=measured.usd_left | {swarm: measured.usd_left.get(swarm, evaluations[swarm].budget.usd) - spent},
        cost_usd=measured.cost_usd + spent,
        retries=retries,
        candidate=sides[True],
        failure=failure,
    )
    return with_incumbent(evaluations, measured, sides[False])


def with_incumbent(
    evaluations: Mapping[str, Evaluation], measured: Measurements, known: Mapping[str, float]
) -> Measurements:
    """With those scores of the incumbent, each paired with the candidate's if that is there."""
    incumbent = {**known, **measured.incumbent}
    candidate = dict(measured.candidate)
    scores = list(measured.scores)
    for swarm, evaluation in evaluations.items():
        for number, case in enumerate(evaluation.cases):
            if (key := key_of(swarm, number)) in incumbent and key in candidate:
                pair = {"incumbent": incumbent.pop(key), "candidate": candidate.pop(key)}
                scores.append(CaseScores(swarm=swarm, case=number, name=case.name, held_out=case.held_out, **pair))
    scores.sort(key=lambda each: (each.swarm, each.case))
    return measured.model_copy(update={"scores": scores, "incumbent": incumbent, "candidate": candidate})
