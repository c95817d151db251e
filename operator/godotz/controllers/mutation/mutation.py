"""A Mutation is classified, measured, approved where it must be, and promoted. Status is only a report of that."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import cast

from godotz.api import Mutation, Swarm
from godotz.api.base import Metadata, Ref
from godotz.api.mutation import MutationPhase
from godotz.api.values import digest
from godotz.controllers.mutation import promotions, trial_runs, verification
from godotz.controllers.runtime import audit_events, overlays
from godotz.controllers.runtime.context import Context, Controller, Ready
from godotz.errors import StalledError, UnavailableError, WaitingError
from godotz.evolution import classify
from godotz.evolution.answers import Answers
from godotz.evolution.approval import Approval, patch_digest
from godotz.evolution.edits import Edit, ref_of
from godotz.evolution.overlay import Promotion, Review
from godotz.evolution.safeguards import safeguards_of

_VERDICTS = ("Forbidden", "InvalidPatch", "NoChange")
# A ConfigMap holds 1 MiB, and a rollback must still fit.
_LARGEST_OVERLAY = 900_000


async def reconcile(mutation: Mutation, context: Context) -> Ready:
    status = mutation.status
    patch = patch_digest(mutation)
    review = context.objects.state(Review, mutation.ref)
    review = await _without_old_answers(review if review and review.uid == mutation.metadata.uid else None, context)
    # Once it is promoted, an edit of its target must not hide the promotion from a rollback.
    for target in filter(None, [review.target if review else None, ref_of(mutation.spec.target, mutation.namespace)]):
        if promotion := context.policy.overlay(target).promotion_of(mutation.ref, mutation.metadata.uid, patch):
            review = review or Review(about=mutation.ref, uid=mutation.metadata.uid, patch=patch, target=target)
            return await promotions.reconcile_promotion(mutation, target, promotion.version, review, context)
    if not (review and review.patch == patch):
        await _discard_trials(review, context)
        review = Review(about=mutation.ref, uid=mutation.metadata.uid, patch=patch, target=target)
    status.phase = "Verifying"
    status.approvers = None
    status.version = None
    try:
        if mutation.spec.rollback:
            review = await _ended(
                review, ("RolledBack", "RolledBack", "It was withdrawn before any promotion."), context
            )
        if not review.ending:
            review = await _advance(mutation, review, context)
    except verification.Unused as error:
        await _put(review.model_copy(update={"has_yielded": True}), context)
        status.phase = "Rejected"
        return Ready(error.reason, error.message)
    except StalledError as error:
        if error.reason not in _VERDICTS:
            raise
        review = await _ended(review, ("Rejected", error.reason, error.message), context)
    status.base_digest = review.base or None
    status.report = review.report
    if review.ending:
        status.phase = cast(MutationPhase, review.ending[0])
        actor = await context.objects.actor_of(mutation.ref, "rollback") if status.phase == "RolledBack" else None
        audit_events.review(review, status.phase, review.ending[2], context, actor)
        return Ready(*review.ending[1:])
    await context.objects.catch_up()  # or an approval could overtake the edit that makes it lapse
    return await _promote(mutation, review, context)


async def _ended(review: Review, ending: tuple[str, str, str], context: Context) -> Review:
    """For good, unless its patch changes: measuring again until it passes would let chance promote anything."""
    if review.ending and ending[0] != "RolledBack":
        return review
    review = review.model_copy(update={"ending": ending, "has_yielded": True})
    await _put(review, context)
    await trial_runs.delete_all(review, context)
    return review


async def _put(review: Review, context: Context) -> None:
    if context.objects.state(Review, review.about) != review:
        await context.objects.put_state(review)


async def _advance(mutation: Mutation, review: Review, context: Context) -> Review:
    """Returns once the patch has been measured against the present base."""
    classify.check_kind(review.target)
    edits, users, base = _against_base(mutation, review.target, context)
    if review.base != base:
        mutation.status.base_digest = mutation.status.report = None
        await _discard_trials(review, context)
        review = Review(about=review.about, uid=review.uid, patch=review.patch, target=review.target)
        review = review.model_copy(update={"base": base, "attempt": uuid.uuid4().hex})
        await _put(review, context)
    was_measured = review.report is not None
    review, objection = await verification.verified(mutation, review, edits, users, context)
    if objection:
        return await _ended(review, objection, context)
    if not was_measured:
        await _put(review, context)
        await trial_runs.delete_all(review, context)
    verification.wait_for_verdicts(review, context)
    return review


async def _discard_trials(review: Review | None, context: Context) -> None:
    await trial_runs.delete_all(review, context)
    if review and review.entrants:
        await Answers(context.store, review.about).delete()


async def _without_old_answers(review: Review | None, context: Context) -> Review | None:
    if not (review and review.answers_until):
        return review
    if datetime.now(UTC) < review.answers_until:
        context.recheck_at(review.answers_until)
        return review
    with suppress(UnavailableError):  # a rollback must not wait for the store
        await Answers(context.store, review.about).delete()
        review = review.model_copy(update={"answers_until": None})
        await _put(review, context)
    return review


def _against_base(mutation: Mutation, target: Ref, context: Context) -> tuple[list[Edit], list[Swarm], str]:
    document = overlays.effective(target, context)
    edits = classify.edits_of(mutation.spec.change, target, document)
    users = verification.users_of(target, mutation.namespace, context)
    agents = (agent for swarm in users for agent in swarm.spec.agents)
    if target.kind == "ConfigMap" and any(agent.harness and target.name in agent.skills for agent in agents):
        classify.check_skill(document, edits)
    if any(edit.is_of_graph for edit in edits):
        classify.check_safeguards(document, edits, overlays.children_with_sign_offs(target, context))
    read = {swarm.name: verification.digest_of(swarm, context) for swarm in users}
    return edits, users, digest([None if target.kind == "Swarm" else document, read])


def _need_for_approval(target: Ref, edits: list[Edit], users: list[Swarm], context: Context) -> str | None:
    if not target.namespace or context.policy.must_be_signed(target.kind):
        return f"{target} is {'signed' if target.namespace else 'shared by all namespaces'}"
    if unmeasured := next((swarm.name for swarm in users if not swarm.spec.evaluation), None):
        return f"it is unmeasured on '{unmeasured}', which has no evaluation"
    return classify.need_for_approval(
        edits, context.policy.overlay(target), context.policy.gate().mutations.minor_change
    )


async def _promote(
    mutation: Mutation, review: Review, context: Context, baseline: tuple[int, int] | None = None
) -> Ready:
    """Nothing is awaited between the look at the base and the write, which fails if a rival has got there first."""
    assert review.report
    target = review.target
    approvers = []
    edits, users, base = _against_base(mutation, target, context)
    if base != review.base:
        context.recheck_in(0.05)
        raise WaitingError("Verifying", "Its target has just changed, so it is verified again.")
    need = _need_for_approval(target, edits, users, context)
    mutation.status.report = report = review.report.model_copy(update={"needs_approval": need})
    if need:
        approval = Approval.to(mutation, base, report)
        try:
            approvers = context.policy.verify(approval)
        except StalledError as error:
            await _put(review.model_copy(update={"has_yielded": True}), context)
            mutation.status.phase = "AwaitingApproval"
            mutation.status.trust_domain = None if error.reason == "NoTrustRoot" else context.policy.domain
            audit_events.review(review, "AwaitingApproval", f"A person must approve it, because {need}.", context)
            lapsed = f"Its approval has lapsed, since its patch, base or report changed. {approval.remedy}"
            way = {"BadSignature": lapsed}.get(error.reason, error.message if approval.signatures else approval.remedy)
            return Ready("AwaitingApproval", f"A person must approve it, because {need}. {way}")
    if baseline is None:  # it takes time to read, so all is checked again
        return await _promote(mutation, review, context, await promotions.failures(users, None, context))
    overlay = context.policy.overlay(target)
    promotion = Promotion(
        version=len(overlay.promotions) + 1,
        mutation=mutation.ref,
        uid=mutation.metadata.uid,
        patch=review.patch,
        at=datetime.now(UTC),
        edits=edits,
        approvers=approvers,
        summary=promotions.summary(report, mutation.spec.rationale),
        baseline=baseline,
        live=list(range(len(edits))),
        safeguards=safeguards_of(
            overlays.effective(target, context), overlays.children_with_sign_offs(target, context)
        ),
    )
    overlay = overlay.with_promotion(promotion)
    if len(overlay.dump()) > _LARGEST_OVERLAY:
        message = f"The history of {target} is full. Once git has its promotions, an administrator can delete"
        raise StalledError("HistoryFull", f"{message} {overlay.location(target)}.")
    await context.objects.put_state(overlay)
    review = review.model_copy(update={"report": report})
    await _put(review, context)
    return await promotions.reconcile_promotion(mutation, target, promotion.version, review, context)


async def finalize(metadata: Metadata, context: Context) -> None:
    """A promotion stays."""
    ref = Ref("Mutation", metadata.namespace, metadata.name)
    await _discard_trials(context.objects.state(Review, ref), context)
    await context.objects.delete_state(Review, ref)


CONTROLLER = Controller(Mutation, reconcile, finalize=finalize)
