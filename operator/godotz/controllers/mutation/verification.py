"""Measures a Mutation on the Swarms that use its target."""

from godotz.api import Mutation, Swarm
from godotz.api.base import Ref
from godotz.api.mutation import Report
from godotz.api.securitygate import MutationPolicy
from godotz.api.values import Json, digest
from godotz.controllers.mutation import contest as contests
from godotz.controllers.mutation import measuring
from godotz.controllers.mutation.contest import Contest
from godotz.controllers.runtime import overlays
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared import trials
from godotz.controllers.shared.preflight import admit, spec_named
from godotz.controllers.shared.routes import RoutesInForce
from godotz.controllers.shared.skills import skill_versions
from godotz.errors import StalledError, WaitingError
from godotz.evolution import rivals, verdict
from godotz.evolution.edits import Edit
from godotz.evolution.overlay import Review
from godotz.evolution.trial_plan import Measurements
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
    skills = skill_versions(swarm.spec, swarm.namespace, context)
    evaluation = swarm.spec.evaluation and swarm.spec.evaluation.as_written()
    return digest([spec_digest(swarm.spec), evaluation, texts, *skills])


async def verified(
    mutation: Mutation, review: Review, edits: list[Edit], users: list[Swarm], context: Context
) -> tuple[Review, Ending | None]:
    """With its report, which is not stored yet. Raises `WaitingError` until its trials, and its rivals', are over."""
    specs = {swarm.name: swarm.spec for swarm in users if swarm.spec.evaluation}
    cases = [case for spec in specs.values() if spec.evaluation for case in spec.evaluation.cases]
    deciding = sum(case.held_out for case in cases) or len(cases)
    policy = context.policy.gate().mutations
    report = Report(changes=[edit.shown for edit in edits])
    if not (review.report or review.entrants or review.measurements):
        await _check_runnable(mutation, users, context)
        objection = verdict.too_few(deciding, policy) if cases else None
        if objection or not cases:
            return _with(report, review), objection
    if not review.report:
        if not review.entrants:
            review = await contests.enter(review, edits, len(cases), deciding, context)
        review = await measuring.advance(mutation, review, specs, len(cases), context)
        progress = review.measurements or Measurements()
        report = report.model_copy(update={"cases": progress.scores, "cost_usd": round(progress.cost_usd, 9)})
        if failure := progress.failure:
            advice = " Raise evaluation.budget." if failure.reason == "BudgetExceeded" else ""
            which = f"The case '{failure.case}'" if failure.case else "A case"
            message = f"{which} could not be measured. {failure.message}{advice}"
            return _with(report, review), ("Inconclusive", failure.reason, message)
        if len(progress.scores) < len(cases):
            message = f"{len(progress.scores)} of {len(cases)} cases have been run with and without it."
            raise WaitingError("Verifying", message)
    if not review.entrants:  # it is unmeasured, or an earlier release has measured it
        return review, None
    return _judged(contests.contest_of(review, len(cases), context), review.report or report, policy)


def _with(report: Report, review: Review) -> Review:
    return review.model_copy(update={"report": report, "measurements": None})


def _judged(contest: Contest, report: Report, policy: MutationPolicy) -> tuple[Review, Ending | None]:
    review = contest.own
    if contest.unmeasured:
        if review.report and review.has_yielded:  # an offer stands until a later rival has done better
            return review, None
        raise WaitingError("Verifying", f"Its cases have been run. It waits for those of {_names(contest.unmeasured)}.")
    objection = None
    if not review.report:
        gain, confidence, objection = contest.verdict_on(review, policy)
        names = [each.name for each in contest.rivals(review)] or None
        report = report.model_copy(update={"gain": gain, "confidence": confidence, "rivals": names})
    standings = {each.attempt: contest.standing(each, policy) for each in (review, *contest.live)}
    winner = rivals.beaten_by(review.entrant, standings.values())
    if winner is None:
        return _with(report, review), objection
    beaten = f"Its rival '{winner.name}' is offered in its place, with a gain of {standings[winner.attempt].gain:+.3f}."
    phase, reason, message = objection or ("Rejected", "Outperformed", f"The gain is {report.gain:+.3f}.")
    return _with(report.model_copy(update={"beaten_by": winner.name}), review), (phase, reason, f"{message} {beaten}")


def wait_for_verdicts(review: Review, context: Context) -> None:
    """A promotion changes the base, so a rival that had not seen its defeat by then would be measured again."""
    if review.has_yielded or not (review.entrants and review.report):
        return
    live = contests.contest_of(review, len(review.report.cases), context).live
    if undecided := [each for each in live if not each.report or review.entrant.is_rival_of(each.entrant)]:
        raise WaitingError("Verifying", f"It has passed, and waits for the verdict on {_names(undecided)}.")


def _names(reviews: list[Review]) -> str:
    return ", ".join(f"'{each.about.name}'" for each in reviews)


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
