"""A GitSource fetches its branch, applies a valid commit whole, prunes, and undoes drift."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime
from itertools import groupby

from godotz.api import GitSource
from godotz.api.base import Ref
from godotz.api.names import ORIGIN, SOURCE, SYSTEM_NAMESPACE
from godotz.api.values import Json
from godotz.audit.events import Event
from godotz.controllers.world import Controller, Ready, World
from godotz.errors import GodotzError, Refusal, Waiting, count
from godotz.git import credentials
from godotz.git.checkouts import Checkout
from godotz.git.plan import APPLIED_KINDS, Plan, desired_objects, drift, plan, reaches
from godotz.kube import Rejected
from godotz.notes import Note
from godotz.trust.hosts import release

_PARALLEL_WRITES = 16
_RETRY_SECONDS = 10


class Push(Note):
    """The last that a webhook has told of. It may reach a replica that does not lead."""

    at: datetime


async def reconcile(source: GitSource, world: World) -> Ready:
    world.checkouts.keep_only({raw["metadata"]["uid"] for raw in world.objects.peek_all("GitSource")})
    if source.spec.suspend:
        return Ready("Suspended", "Nothing is fetched or applied. Clear spec.suspend to resume.")
    if not source.spec.apply:
        return Ready("WriteBackOnly", "It applies nothing, and only writes Mutations back.")
    checkout = world.checkouts.of(source.metadata.uid)
    try:
        push = world.objects.note(Push, source.ref)
        await checkout.refresh(source.spec, await credentials_of(source, world), push.at if push else None)
        world.recheck_in(checkout.seconds_to_next_fetch)
        return await _apply_newest(source, checkout, world)
    except GodotzError:
        if checkout.applied:
            in_force = [manifest for manifest in checkout.applied[1] if reaches(source, Ref.of(manifest))]
            await _synchronize(source, in_force, world, prune=False)
        raise


async def credentials_of(source: GitSource, world: World) -> dict[str, bytes]:
    host = credentials.host_of(source.spec.url)
    if source.spec.secret_ref is None or host is None:
        return {}
    return release(await world.objects.required_secret(SYSTEM_NAMESPACE, source.spec.secret_ref.name), host)


async def _apply_newest(source: GitSource, checkout: Checkout, world: World) -> Ready:
    if checkout.failure:
        # The checkout decides when to try again, so a dead server is not asked in the loop's rhythm.
        kind = Refusal if isinstance(checkout.failure, Refusal) else Waiting
        raise kind(checkout.failure.reason, checkout.failure.message)
    assert checkout.newest
    commit = source.status.attempted_revision = checkout.newest.commit
    try:
        desired = desired_objects(source, checkout.newest.loaded)
        await _check(source, desired, world)
    except Refusal as refusal:
        applied = source.status.applied_revision
        standing = f"; {applied[:12]} stays in force" if applied and applied != commit else ""
        raise Refusal(refusal.reason, f"{refusal.message}\nNothing of {commit[:12]} was applied{standing}.") from None
    checkout.applied = commit, desired
    await _synchronize(source, desired, world, prune=True)
    source.status.applied_revision, source.status.objects = commit, len(desired)
    details = {"revision": commit, "objects": len(desired)}
    world.audit.record(Event.about(source.ref, "sync", "Applied", [source.metadata.uid, commit], details=details))
    notes = "".join(f"\n{warning}" for warning in checkout.newest.loaded.warnings[:5])
    return Ready("Applied", f"Applied {count(len(desired), 'object')} from {source.spec.branch}@{commit[:12]}.{notes}")


def _plan(source: GitSource, desired: list[Json], world: World) -> Plan:
    live = {
        Ref.of(raw): raw
        for kind in APPLIED_KINDS
        for raw in world.objects.peek_all(kind)
        if raw["metadata"].get("labels", {}).get(SOURCE) == source.name
    }
    # Reading each object subscribes to it, which is how drift wakes the source.
    live |= {Ref.of(raw): raw for manifest in desired if (raw := world.objects.raw(Ref.of(manifest)))}
    return plan(source, desired, live, {ref.name for ref in world.objects.refs("GitSource")} - {source.name})


async def _check(source: GitSource, desired: list[Json], world: World) -> None:
    """Asks the API server about every object before the first is written."""

    async def dry_run(manifest: Json) -> None:
        try:
            await world.kube.apply(manifest, dry_run=True)
        except Rejected as error:
            world.recheck_in(_RETRY_SECONDS)
            origin, namespace = manifest["metadata"]["annotations"][ORIGIN], Ref.of(manifest).namespace
            if error.status == 404 and "namespaces" in error.message:
                message = (
                    f"{origin}: the namespace '{namespace}' does not exist. Run: kubectl create namespace {namespace}"
                )
                raise Refusal("NamespaceNotFound", message) from None
            raise Refusal("InvalidManifest", f"{origin}: the API server refused it: {error.message}") from None

    await _each(dry_run, _plan(source, desired, world).apply)


async def _synchronize(source: GitSource, desired: list[Json], world: World, *, prune: bool) -> None:
    async def apply(manifest: Json) -> None:
        applied = await world.objects.written(world.kube.apply(manifest))
        if fields := drift(applied, manifest):
            await world.objects.written(world.kube.overwrite(Ref.of(manifest), applied["metadata"]["uid"], fields))

    changes = _plan(source, desired, world)
    for _, of_one_kind in groupby(changes.apply, lambda manifest: manifest["kind"]):
        await _each(apply, list(of_one_kind))
    for existing in changes.prune if prune else ():
        await world.kube.delete(Ref.of(existing), existing["metadata"]["uid"])


async def _each(action: Callable[[Json], Awaitable[None]], manifests: list[Json]) -> None:
    for start in range(0, len(manifests), _PARALLEL_WRITES):
        results = await asyncio.gather(
            *map(action, manifests[start : start + _PARALLEL_WRITES]), return_exceptions=True
        )
        if failure := next(filter(None, results), None):
            raise failure


CONTROLLER = Controller(GitSource, reconcile)
