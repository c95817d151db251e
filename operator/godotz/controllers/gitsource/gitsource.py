"""A GitSource fetches its revision, applies a valid commit whole, prunes, and undoes drift."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from godotz.api import GitSource
from godotz.api.base import Ref
from godotz.api.values import Json
from godotz.audit.actors import Actor
from godotz.audit.events import Event
from godotz.clients.state_configmaps import StateRecord
from godotz.controllers.gitsource import checking, moves, writing
from godotz.controllers.runtime.context import Context, Controller, Ready
from godotz.controllers.shared.dependencies import credentials_of
from godotz.errors import GodotzError, StalledError, WaitingError, count
from godotz.git.checkouts import Checkout, FailedWrite
from godotz.git.plan import APPLIED_KINDS, Desired, Plan, check_pruning, owner_of, plan, reaches
from godotz.git.revisions import Revision

_RETRY_SECONDS = 10
# Between two turns of the event loop.
_READ_AT_ONCE = 1000


class Push(StateRecord):
    """The last that a webhook has told of. It may reach a replica that does not lead."""

    name_prefix = "push"

    at: datetime


async def reconcile(source: GitSource, context: Context) -> Ready:
    context.checkouts.keep_only({raw["metadata"]["uid"] for raw in context.objects.peek_all("GitSource")})
    if source.spec.suspend:
        return Ready("Suspended", "Nothing is fetched or applied. Clear spec.suspend to resume.")
    if not source.spec.apply:
        return Ready("WriteBackOnly", "It applies nothing, and only writes Mutations back.")
    checkout = context.checkouts.of(source.metadata.uid)
    try:
        newest = await _fetched(source, checkout, context)
        changes = await _apply(source, checkout, newest, _acting(source, newest.commit, context))
    except GodotzError:
        with suppress(StalledError):  # what is wrong with the newest commit comes first
            await _keep_in_force(source, checkout, _acting(source, source.status.applied_revision, context))
        raise
    pruning = moves.pruning(source, checkout, changes.prune, context)
    await writing.prune(pruning.now, context)
    if pruning.awaited:
        message = f"{newest.commit[:12]} is applied. {min(pruning.awaited)} fetches first, in case objects move there."
        raise WaitingError("PrunePending", message)
    return _applied(source, newest, pruning, context)


def _acting(source: GitSource, commit: str | None, context: Context) -> Context:
    return replace(context, actor=Actor.controller_of(source.ref, commit))


async def _fetched(source: GitSource, checkout: Checkout, context: Context) -> Revision:
    push = context.objects.state(Push, source.ref)
    try:
        secret = await credentials_of(source, context)
    except GodotzError as error:
        checkout.cannot_fetch(error)
        moves.wake_followers(checkout, context)
        raise
    fetched_before = checkout.fetched_at
    await checkout.refresh(source, secret, push.at if push else None)
    context.recheck_in(checkout.seconds_to_next_fetch)
    if checkout.fetched_at != fetched_before:
        moves.wake_followers(checkout, context)
    if checkout.failure:
        # The checkout decides when to try again, so a dead server is not asked in the loop's rhythm.
        kind = StalledError if isinstance(checkout.failure, StalledError) else WaitingError
        raise kind(checkout.failure.reason, checkout.failure.message)
    assert checkout.newest
    source.status.attempted_revision = checkout.newest.commit
    return checkout.newest


async def _apply(source: GitSource, checkout: Checkout, newest: Revision, context: Context) -> Plan:
    """All of it but the pruning."""
    failed = checkout.failed_write
    if failed and failed.desired is not newest.desired:
        failed = checkout.failed_write = None
    if failed and time.monotonic() < failed.retry_at:  # the undoing itself wakes the source
        context.recheck_in(failed.retry_at - time.monotonic())
        raise failed.error.with_traceback(None)
    changes, live = await _checked(source, checkout, newest, context)
    if checkout.applied is newest.desired:
        await _undo_drift(changes, context)
        return changes
    try:
        await writing.write_all_or_none(changes.apply, live, failed.ref if failed else None, context)
    except writing.Undone as undone:
        error = _not_applied(undone.error, source, newest, undone.left)
        checkout.failed_write = FailedWrite(newest.desired, undone.failed, error, time.monotonic() + _RETRY_SECONDS)
        context.recheck_in(_RETRY_SECONDS)
        raise error from None
    checkout.applied = newest.desired
    checkout.failed_write = None
    moves.wake_followers(checkout, context)
    return changes


async def _checked(
    source: GitSource, checkout: Checkout, newest: Revision, context: Context
) -> tuple[Plan, dict[Ref, Json]]:
    """Nothing is written until this has passed."""
    if newest.refusal:
        raise _not_applied(newest.refusal, source, newest, [])
    live = await _live(source, newest.desired, context)
    released = moves.released(source, newest.desired, live, context)
    try:
        changes = await asyncio.to_thread(plan, source, newest.desired, live, _rivals(source, context), released)
        check_pruning(changes, newest.not_entered)
        if checkout.applied is not newest.desired:
            await checking.check(changes.apply, live, context)
    except StalledError as error:
        context.recheck_in(_RETRY_SECONDS)  # no watch reports a policy, a quota or a label
        raise _not_applied(error, source, newest, []) from None
    return changes, live


def _not_applied(error: GodotzError, source: GitSource, revision: Revision, left: list[Ref]) -> GodotzError:
    commit = revision.commit
    applied = source.status.applied_revision
    outcome = f"Nothing of {commit[:12]} was applied"
    if left:
        outcome = f"{commit[:12]} was undone, but for {count(len(left), 'object')} such as {left[0]}"
    standing = f"; {applied[:12]} stays in force" if applied and applied != commit else ""
    kind = StalledError if isinstance(error, StalledError) else WaitingError
    return kind(error.reason, f"{error.message}\n{outcome}{standing}.")


async def _keep_in_force(source: GitSource, checkout: Checkout, context: Context) -> None:
    """The last commit that was applied, but for what has moved to another source since."""
    if not checkout.applied:
        return
    in_reach = {ref: manifest for ref, manifest in checkout.applied.items() if reaches(source, ref)}
    live = await _live(source, in_reach, context)
    rivals = _rivals(source, context)
    own = {ref: manifest for ref, manifest in in_reach.items() if ref not in live or owner_of(live[ref]) not in rivals}
    await _undo_drift(await asyncio.to_thread(plan, source, own, live, rivals), context)


async def _undo_drift(changes: Plan, context: Context) -> None:
    try:
        await writing.write(changes.apply, context)
    except StalledError:
        context.recheck_in(_RETRY_SECONDS)
        raise


def _applied(source: GitSource, revision: Revision, pruning: moves.Pruning, context: Context) -> Ready:
    commit = revision.commit
    objects = len(revision.desired)
    spec = source.spec
    source.status.applied_revision = commit
    source.status.objects = objects
    details = {"revision": commit, "objects": objects}
    context.audit.record(Event.about(source.ref, "sync", "Applied", [source.metadata.uid, commit], details=details))
    name = "" if spec.commit else f"{spec.tag or spec.branch}@"
    lines = [f"Applied {count(objects, 'object')} from {name}{commit[:12]}."]
    lines += [f"{ref} is not pruned, since {heir} declares it." for ref, heir in list(pruning.moving.items())[:5]]
    if pruning.delayed:
        lines.append(f"{count(len(pruning.delayed), 'object')} will be pruned {spec.prune_delay} after leaving git.")
    return Ready("Applied", "\n".join([*lines, *map(str, revision.warnings[:5])]))


async def _live(source: GitSource, desired: Desired, context: Context) -> dict[Ref, Json]:
    """Reading each object subscribes to it, which is how drift wakes the source."""
    config_maps = await context.objects.whole([ref for ref in desired if ref.kind == "ConfigMap"])
    live = {}
    for number, ref in enumerate(desired, 1):
        if raw := config_maps.get(ref) if ref.kind == "ConfigMap" else context.objects.raw(ref):
            live[ref] = raw
        if number % _READ_AT_ONCE == 0:
            await asyncio.sleep(0)
    for kind in APPLIED_KINDS if source.spec.prune else ():
        own = {Ref.of(raw): raw for raw in context.objects.peek_all(kind) if owner_of(raw) == source.name}
        live |= {ref: raw for ref, raw in own.items() if ref not in desired}
    return live


def _rivals(source: GitSource, context: Context) -> set[str]:
    return {ref.name for ref in context.objects.refs("GitSource")} - {source.name}


CONTROLLER = Controller(GitSource, reconcile)
