"""Runs a Mutation's trials a batch at a time, keeps what they answer, and takes the incumbent's scores from others."""

from collections.abc import Mapping
from datetime import UTC, datetime

from godotz.api import Mutation
from godotz.api.evaluation import Evaluation, case_label
from godotz.api.swarm import SwarmSpec
from godotz.common.parallel import in_parallel
from godotz.controllers.mutation import trial_runs
from godotz.controllers.mutation.contest import Contest, contest_of, scores_of
from godotz.controllers.runtime.context import Context
from godotz.evolution.answers import CANDIDATE, INCUMBENT, KEPT_FOR, Answer, Answers
from godotz.evolution.overlay import Review
from godotz.evolution.trial_plan import Measurements, PlannedTrial, after_batch, key_of, next_batch, with_incumbent
from godotz.swarm.spec.evaluation import subject_of


async def advance(
    mutation: Mutation, review: Review, specs: Mapping[str, SwarmSpec], cases: int, context: Context
) -> Review:
    """Goes on until it would have to wait. A batch is recorded, then created under fixed names, then marked."""
    evaluations = _evaluations(specs)
    while True:
        contest = contest_of(review, cases, context)
        progress = review.measurements or Measurements()
        if not progress.batch:
            progress = await _with_others_scores(progress, contest, evaluations, context)
        batch = next_batch(evaluations, progress, contest.runs_incumbent)
        review = review.model_copy(update={"entrants": contest.entrants(review)})
        review = await _stored(review, progress.model_copy(update={"batch": batch}), context)
        if not batch:
            return review
        review = await _run_batch(mutation, review, specs, context)
        if review.measurements and review.measurements.batch:
            return review


def _evaluations(specs: Mapping[str, SwarmSpec]) -> dict[str, Evaluation]:
    return {name: spec.evaluation for name, spec in specs.items() if spec.evaluation}


async def _stored(review: Review, progress: Measurements, context: Context) -> Review:
    review = review.model_copy(update={"measurements": progress})
    if context.objects.state(Review, review.about) != review:
        await context.objects.put_state(review)
    return review


async def _with_others_scores(
    progress: Measurements, contest: Contest, evaluations: Mapping[str, Evaluation], context: Context
) -> Measurements:
    """It copies the incumbent's answers too, since the Mutation that has paid for them may be deleted."""
    had = {key_of(each.swarm, each.case) for each in progress.scores} | progress.incumbent.keys()
    known = {}
    for other in contest.measured_with:
        for each in scores_of(other):
            if (key := key_of(each.swarm, each.case)) not in had and key not in known:
                known[key] = each.incumbent
                if answer := await Answers(context.store, other.about).read(each.swarm, each.case, INCUMBENT):
                    await Answers(context.store, contest.own.about).put(answer)
    return with_incumbent(evaluations, progress, known)


async def _run_batch(mutation: Mutation, review: Review, specs: Mapping[str, SwarmSpec], context: Context) -> Review:
    """The batch stays in its record for as long as a trial of it runs."""
    evaluations = _evaluations(specs)
    progress = review.measurements
    assert progress
    batch = progress.batch
    names = [evaluations[trial.swarm].cases[trial.case].name for trial in batch]
    manifests = [trial_runs.manifest_of(*each, mutation, review) for each in zip(batch, names, strict=True)]
    if not progress.has_started_batch or progress.started_by not in ("", review.uid):
        if refusal := await trial_runs.create(manifests, context):
            return await _stored(review, progress.model_copy(update={"failure": refusal, "batch": []}), context)
        progress = progress.model_copy(update={"has_started_batch": True, "started_by": review.uid})
        # Already now, since it may have copied answers, and be withdrawn before one of its own trials has ended.
        review = review.model_copy(update={"answers_until": datetime.now(UTC) + KEPT_FOR})
        review = await _stored(review, progress, context)
    ended = []
    for trial, name, manifest in zip(batch, names, manifests, strict=True):
        if result := await trial_runs.result_of(manifest, context):
            ended.append(result.model_copy(update={"case": case_label(trial.case, name)}))
    if len(ended) < len(batch):
        return review

    async def keep(trial: PlannedTrial, manifest: dict[str, object]) -> None:
        if outcome := await trial_runs.outcome_of(manifest, subject_of(specs[trial.swarm]), context):
            case = evaluations[trial.swarm].cases[trial.case]
            about = {"swarm": trial.swarm, "case": trial.case, "name": case.name, "held_out": case.held_out}
            variant = CANDIDATE if trial.is_candidate else INCUMBENT
            await Answers(context.store, mutation.ref).put(Answer.of(outcome, variant=variant, **about))

    await in_parallel([keep(*each) for each in zip(batch, manifests, strict=True)])
    review = review.model_copy(update={"answers_until": datetime.now(UTC) + KEPT_FOR})
    return await _stored(review, after_batch(evaluations, progress, batch, ended), context)
