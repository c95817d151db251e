"""A Mutation after its promotion: watched for a regression, written back to git, and rolled back."""

import asyncio
from datetime import UTC, datetime

from cachetools import LRUCache

from godotz.api import Mutation, Swarm
from godotz.api.base import Ref
from godotz.api.mutation import MutationPhase, Report
from godotz.api.values import short_hash
from godotz.audit.actors import Actor
from godotz.common.parallel import in_parallel
from godotz.controllers.mutation import verification
from godotz.controllers.runtime import overlays
from godotz.controllers.runtime.context import Context, Ready
from godotz.controllers.shared import retention
from godotz.controllers.shared.runs import live_runs
from godotz.controllers.shared.trials import POOR_WORK
from godotz.errors import StalledError, UnavailableError, WaitingError
from godotz.evolution.overlay import WATCHED_FOR, Promotion, Review
from godotz.evolution.verdict import has_regressed
from godotz.evolution.write_back_workflow import MEMO, WRITE_BACK, WriteBack, Written
from godotz.swarm.run.run_files import RunFiles

_FAILURES = (*POOR_WORK, "BudgetExceeded", "TimedOut")
_POLL_SECONDS = 1
_STORE_SECONDS = 3
_STORE_RETRY_SECONDS = 10
# A run ends once, and is asked about whenever another has ended.
_endings: LRUCache[str, tuple[str, datetime]] = LRUCache(maxsize=10_000)


def summary(report: Report, rationale: str | None) -> str:
    measured = f"Gain {report.gain:+.3f}, with confidence {report.confidence}." if report.cases else "Unmeasured."
    quoted = "\n".join(f"> {line}" for line in (rationale or "").splitlines())  # or it could forge a git trailer
    return f"{measured}\n\n{quoted}".replace("\0", "").strip()


async def failures(swarms: list[Swarm], since: datetime | None, context: Context) -> tuple[int, int]:
    """How many of their live runs have failed by their own doing, and of how many."""
    runs = [run for swarm in swarms for run in retention.fair_sample(swarm, live_runs(swarm, context))]
    endings = await in_parallel([_ending(run.id, context) for run in runs])
    reasons = [reason for reason, started_at in filter(None, endings) if not since or started_at > since]
    failed = sum(reason in _FAILURES for reason in reasons)
    return failed, failed + reasons.count("Succeeded")


async def _ending(run_id: str, context: Context) -> tuple[str, datetime] | None:
    """Its reason, and when it started. From the store, since a forged status must neither cause nor hide a rollback."""
    if run_id not in _endings:
        result = await RunFiles(context.store, run_id).result()
        if not (result and result.started_at):
            return None
        _endings[run_id] = result.reason, result.started_at
    return _endings[run_id]


async def reconcile_promotion(mutation: Mutation, target: Ref, version: int, review: Review, context: Context) -> Ready:
    """A rollback comes first. One on request needs nothing but the API server."""
    status = mutation.status
    promotion = context.policy.overlay(target).promotions[version - 1]
    if not promotion.rollback and (cause := await _cause_for_rollback(mutation, target, promotion, context)):
        is_asked = mutation.spec.rollback
        actor = (
            await context.objects.actor_of(mutation.ref, "rollback") if is_asked else Actor.controller_of(mutation.ref)
        )
        await context.objects.put_state(context.policy.overlay(target).with_rollback(promotion, *cause, actor))
    await overlays.settle(target, context)
    promotion = context.policy.overlay(target).promotions[version - 1]
    status.version = version
    status.approvers = promotion.approvers or None
    status.base_digest = review.base or None
    status.report = review.report
    status.phase, outcome = _standing(target, promotion, context)
    updated = review.model_copy(update={"has_yielded": True})
    try:
        async with asyncio.timeout(_POLL_SECONDS):  # a Temporal that hangs must hold up no rollback
            updated = updated.model_copy(update={"written_back": await _written(target, promotion, review, context)})
    except (TimeoutError, UnavailableError):
        context.recheck_in(_POLL_SECONDS)
    if updated != context.objects.state(Review, review.about):
        await context.objects.put_state(updated)
    reason, message = updated.written_back.get(_step(promotion), ("Pending", "git has not answered yet."))
    status.set_condition("WrittenBack", reason in ("Committed", "Branched", "NothingToWrite"), reason, message)
    return outcome


def _standing(target: Ref, promotion: Promotion, context: Context) -> tuple[MutationPhase, Ready]:
    if promotion.rollback:
        reason, message = promotion.rollback
        now = overlays.effective(target, context) if context.policy.declared(target) else {}
        others = ", ".join(edit.field for edit in promotion.edits if now and edit.value_in(now) != edit.before)
        return "RolledBack", Ready(reason, message + f" A later change of {others} stays in force." * bool(others))
    if promotion.overridden and not promotion.live:
        return "RolledBack", Ready("Overridden", f"A person has changed {', '.join(promotion.overridden)}.")
    phase: MutationPhase = "Promoted" if promotion.live else "Merged"
    where = "lies over" if promotion.live else "has been merged into"
    return phase, Ready(
        phase, f"It {where} {target}, as version {promotion.version}. {promotion.summary.splitlines()[0]}"
    )


async def _cause_for_rollback(
    mutation: Mutation, target: Ref, promotion: Promotion, context: Context
) -> tuple[str, str] | None:
    if mutation.spec.rollback:
        return "RolledBack", "It was rolled back on request."
    # Live runs can be laid at the door of the newest promotion only.
    later = context.policy.overlay(target).promotions[promotion.version :]
    since = max([promotion.at, *filter(None, (each.rolled_back_at for each in later))])
    if (
        not all(each.rollback for each in later)
        or promotion.overridden
        or datetime.now(UTC) - promotion.at > WATCHED_FOR
    ):
        return None
    try:
        async with asyncio.timeout(_STORE_SECONDS):  # a store that hangs must hold up no rollback on request
            failed, total = await failures(verification.users_of(target, mutation.namespace, context), since, context)
    except (StalledError, WaitingError):
        return None
    except (TimeoutError, UnavailableError):
        context.recheck_in(_STORE_RETRY_SECONDS)
        return None
    if not has_regressed(failed, total, promotion.baseline):
        return None
    return (
        "Regressed",
        f"{failed} of {total} runs have failed since, and {promotion.baseline[0]} of {promotion.baseline[1]} before.",
    )


def _step(promotion: Promotion) -> str:
    return "rollback" if promotion.rollback else "promotion"


async def _written(target: Ref, promotion: Promotion, review: Review, context: Context) -> dict[str, tuple[str, str]]:
    step = _step(promotion)
    if step in review.written_back:
        return review.written_back
    id_ = f"mutation/{review.about.namespace}/{review.about.name}/{step}-{short_hash(review.uid, 8)}"
    found = await context.temporal.look_at(id_, MEMO, Written)
    if found is None:
        await context.temporal.start_in_operator(
            WRITE_BACK, WriteBack(list(target), promotion.version, bool(promotion.rollback)), id_
        )
    if found is None or found[0] == "Running":
        context.recheck_in(_POLL_SECONDS if found else 0.2)
        return review.written_back
    return review.written_back | {
        step: (found[1].reason or "Cancelled", found[1].message or "It was stopped on Temporal.")
    }
