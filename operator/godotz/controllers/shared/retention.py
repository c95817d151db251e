"""Which finished runs are deleted: a Swarm's own by their number, and the others when their lifetime is over."""

from datetime import UTC, datetime, timedelta

from godotz.api import Swarm, SwarmRun
from godotz.api.base import Ref
from godotz.api.names import RETRIED_BY, SOURCE
from godotz.controllers.runtime import overlays
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.forge_record import record_of
from godotz.controllers.shared.runs import live_runs
from godotz.evolution.overlay import WATCHED_FOR
from godotz.swarm.run.records import Result

# Labels and annotations of what git declares. Such a run would be created again, and paid for again.
_FROM_GIT = {
    SOURCE,
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
    "argocd.argoproj.io/tracking-id",
}


def is_own(run: SwarmRun, swarm: Swarm) -> bool:
    return any(owner["uid"] == swarm.metadata.uid for owner in run.metadata.owner_references)


def fair_sample(swarm: Swarm, runs: list[SwarmRun]) -> list[SwarmRun]:
    """Without the older of its own runs, of which more failures may be left than successes, or fewer."""
    older = {run.name for run in _own_finished(swarm, runs)[: -swarm.spec.history_limit]}
    return [run for run in runs if run.name not in older]


async def trim(swarm: Swarm, runs: list[SwarmRun], context: Context) -> None:
    own = _own_finished(swarm, runs)
    failed = [run for run in own if run.status.phase == "Failed"]
    others = [run for run in own if run.status.phase != "Failed"]
    limit = swarm.spec.history_limit
    for run in others[:-limit] + failed[: -(swarm.spec.failed_runs_history_limit or limit)]:
        if not (_is_being_retried(run, context) or _is_needed(run, swarm, own, context)):
            await _delete(run, context)


async def expire(run: SwarmRun, result: Result, context: Context) -> None:
    """A child goes with its parent, and a trial without a lifetime of its own with its Mutation's verdict."""
    is_declared = _FROM_GIT & {*run.metadata.labels, *run.metadata.annotations}
    if run.spec.parent or is_declared or result.notification is None:
        return
    ttl = run.spec.ttl_seconds_after_finished
    if ttl is None and (run.spec.trial or run.metadata.owner_references):
        return
    swarm = None if run.spec.inline else context.policy.in_force(Swarm, Ref("Swarm", run.namespace, run.spec.swarm))
    if ttl is None and (spec := swarm.spec if swarm else run.spec.inline):
        ttl = spec.ttl_seconds_after_finished
    if ttl is None:
        return
    # Not before its status shows the end, for whoever waits for that.
    shown = (context.objects.raw(run.ref) or {}).get("status", {}).get("phase")
    due = result.finished_at + timedelta(seconds=ttl)
    if due > datetime.now(UTC) or shown != result.phase:
        context.recheck_at(due)
        return
    by_hand = [it for it in live_runs(swarm, context) if it.is_finished and not is_own(it, swarm)] if swarm else []
    if not (_is_being_retried(run, context) or (swarm and _is_needed(run, swarm, by_hand, context))):
        await _delete(run, context)


def _own_finished(swarm: Swarm, runs: list[SwarmRun]) -> list[SwarmRun]:
    return [run for run in runs if run.is_finished and is_own(run, swarm)]


def _is_being_retried(run: SwarmRun, context: Context) -> bool:
    refs = context.objects.refs("SwarmRun", f"{run.namespace}/{run.spec.swarm}", "summary")
    siblings = filter(None, map(context.objects.raw, refs))
    return any(not SwarmRun.without_input(it).is_finished for it in siblings if it["spec"].get("retryOf") == run.name)


def _is_needed(run: SwarmRun, swarm: Swarm, peers: list[SwarmRun], context: Context) -> bool:
    """By a pull request, or by a promotion that the newest runs may yet roll back."""
    record = record_of(swarm, context)
    if record and record.needs(run):
        return True
    if run.name not in (each.name for each in peers[-swarm.spec.history_limit :]):
        return False
    targets = (swarm.ref, *overlays.texts_of(swarm), *context.objects.refs("ModelRoute"))
    for each in (each for target in targets for each in context.policy.overlay(target).promotions):
        is_watched = not (each.rollback or each.overridden) and datetime.now(UTC) < each.at + WATCHED_FOR
        is_later = datetime.fromisoformat(run.metadata.created_at) >= each.at.replace(microsecond=0)
        if (
            is_watched
            and is_later
            and each.mutation.namespace == swarm.namespace
            and context.objects.raw(each.mutation)
        ):
            context.recheck_at(each.at + WATCHED_FOR)
            return True
    return False


async def _delete(run: SwarmRun, context: Context) -> None:
    earlier = Ref("SwarmRun", run.namespace, run.spec.retry_of or "")
    if run.spec.retry_of and context.objects.raw(earlier):  # or `omc swarm retry --all` would retry that again
        await context.kube.merge(earlier, {"metadata": {"annotations": {RETRIED_BY: run.name}}})
    await context.kube.delete(run.ref, run.metadata.uid)
