"""Measures a Mutation on the Swarms that use its target."""

import asyncio
from collections.abc import Mapping

from godotz.api import Mutation, Swarm
from godotz.api.base import Ref
from godotz.api.evaluation import Evaluation
from godotz.api.mutation import Report
from godotz.api.values import Json, digest
from godotz.controllers.mutation import trial_runs
from godotz.controllers.runtime import overlays
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared import trials
from godotz.controllers.shared.preflight import admit, spec_named
from godotz.controllers.shared.routes import RoutesInForce
from godotz.errors import StalledError, WaitingError
from godotz.evolution import verdict
from godotz.evolution.overlay import Review
from godotz.evolution.trial_plan import Measurements, after_batch, next_batch
from godotz.swarm.run.grant import spec_digest

Ending = tuple[str, str, str]


class Unused(StalledError):
    """Not final, since the Swarm may be applied a moment later."""

    metric_label = "Unused"


def users_of(target: Ref, namespace: str, context: Context) -> list[Swarm]:
    """Of the Mutation's own namespace, since they are measured at their own cost."""
    refs = (
        [target]
        if target.kind == "Swarm"
        else [ref for ref in context.objects.refs("Swarm") if ref.namespace == namespace]
    )
    swarms = [swarm for ref in refs if (swarm := context.policy.in_force(Swarm, ref))]
    if target.kind == "ModelRoute":
        return [swarm for swarm in swarms if target in _routes_of(swarm, context)]
    if target.kind == "Swarm":
        if not swarms:
            raise WaitingError("TargetNotFound", f"target: {target} is not in force. See its status.")
        return swarms
    users = [swarm for swarm in swarms if target in overlays.texts_of(swarm)]
    sources = [agent.prompt_from for swarm in users for agent in swarm.spec.agents if agent.prompt_from]
    if not users:
        raise Unused("Forbidden", f"{target} is no prompt or skill of a Swarm.")
    if any(each.digest and each.name == target.name for each in sources):
        raise StalledError("Forbidden", f"{target} is pinned by a digest.")
    return users


def _routes_of(swarm: Swarm, context: Context) -> list[Ref]:
    catalog = RoutesInForce(context.policy)
    models = (model for agent in swarm.spec.agents for model in swarm.spec.models_of(agent))
    own = filter(None, map(catalog.resolve, models))
    return [each.ref for route in own for each in catalog.with_fallbacks(route, for_images_too=True)]


def digest_of(swarm: Swarm, context: Context) -> str:
    """Of all that its scores depend on, but for the routes."""
    texts: list[Json] = [
        overlays.effective(ref, context) for ref in overlays.texts_of(swarm) if context.objects.raw(ref)
    ]
    return digest([spec_digest(swarm.spec), swarm.spec.evaluation and swarm.spec.evaluation.as_written(), texts])


async def measured(
    mutation: Mutation, review: Review, users: list[Swarm], report: Report, context: Context
) -> tuple[Report, Ending | None]:
    """Raises `WaitingError` until the trials are over."""
    evaluations = {swarm.name: swarm.spec.evaluation for swarm in users if swarm.spec.evaluation}
    cases = [case for each in evaluations.values() for case in each.cases]
    policy = context.policy.gate().mutations
    if review.measurements is None:
        await _check_runnable(mutation, users, context)
        if not cases:
            return report, None
        if objection := verdict.too_few(sum(case.held_out for case in cases) or len(cases), policy):
            return report, objection
    progress = await _run_trials(mutation, review, evaluations, context)
    if next_batch(evaluations, progress):
        message = f"{len(progress.scores)} of {len(cases)} cases have been run with and without it."
        raise WaitingError("Verifying", message)
    report = report.model_copy(update={"cases": progress.scores, "cost_usd": round(progress.cost_usd, 9)})
    if failure := progress.failure:
        advice = " Raise evaluation.budget." if failure.reason == "BudgetExceeded" else ""
        return report, ("Inconclusive", failure.reason, f"A case could not be measured. {failure.message}{advice}")
    gain, confidence, objection = await asyncio.to_thread(verdict.judge, progress.scores, policy)
    return report.model_copy(update={"gain": gain, "confidence": confidence}), objection


async def _run_trials(
    mutation: Mutation, review: Review, evaluations: Mapping[str, Evaluation], context: Context
) -> Measurements:
    """Goes on until it would have to wait for a run. Runs come before their record, and have fixed names."""
    progress = review.measurements or Measurements()
    while batch := next_batch(evaluations, progress):
        manifests = [trial_runs.manifest_of(trial, mutation, review) for trial in batch]
        if not progress.has_started_batch:
            if refusal := await trial_runs.create(manifests, context):
                return progress.model_copy(update={"failure": refusal})
            progress = progress.model_copy(update={"has_started_batch": True})
            await context.objects.put_state(review.model_copy(update={"measurements": progress}))
        results = [await trial_runs.result_of(manifest, context) for manifest in manifests]
        ended = [result for result in results if result]
        if len(ended) < len(batch):
            break
        progress = after_batch(evaluations, progress, batch, ended)
    return progress


async def _check_runnable(mutation: Mutation, users: list[Swarm], context: Context) -> None:
    """What keeps a Swarm from running only with the change is the change's fault."""
    tried = trials.trying(mutation.spec.change, mutation.namespace, context)
    for swarm in users:
        await admit(swarm.spec, swarm.name, swarm.namespace, context, {}, is_trial=True)
        try:
            spec = spec_named(swarm.name, swarm.namespace, tried, {})
            await admit(spec, swarm.name, swarm.namespace, tried, {}, is_trial=True)
        except (StalledError, WaitingError) as error:
            if error.reason == "DependencyNotReady":
                raise
            raise StalledError("InvalidPatch", f"With the patch, {swarm.ref} could not run: {error.message}") from None
