"""Writes a commit's objects: all of them or, by putting back what it has written, none."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from itertools import groupby

from godotz.api.base import Ref
from godotz.api.names import ORIGIN, SOURCE
from godotz.api.values import Json
from godotz.clients.kube import Kube, KubeApiError
from godotz.controllers.runtime.context import Context
from godotz.errors import GodotzError, StalledError, UnavailableError
from godotz.git.plan import as_manifest, drift, has_metadata, irreversible

_PARALLEL_WRITES = 16
# One lost request is no reason to undo thousands of writes.
_RETRY_PAUSES_SECONDS = (0.2, 1, 2, 4, 8)
# Any other answer, such as an expired token or a conflict, says nothing about the object.
_VERDICTS = (400, 403, 404, 413, 422)
# The API server passes these on from etcd with the status 500, and a dry run does not get that far.
_TOO_LARGE = ("request is too large", "larger than max")


class Undone(Exception):
    """A write failed, and those before it have been put back."""

    def __init__(self, failed: Ref, error: GodotzError, left: list[Ref]) -> None:
        """`left` could not be put back."""
        self.failed = failed
        self.error = error
        self.left = left


async def write(manifests: list[Json], context: Context) -> None:
    await _by_kind(lambda manifest: _write_one(manifest, context), manifests)


async def write_all_or_none(
    manifests: list[Json], live: Mapping[Ref, Json], first: Ref | None, context: Context
) -> None:
    """Raises `Undone`. What would start a run or raise a serial is not reconciled until the outcome is known.

    `first` has failed before. If it does again, there is nothing to put back.
    """
    tried: list[Json] = []
    failed: list[Ref] = []

    async def write_noted(manifest: Json) -> None:
        tried.append(manifest)  # before the write, since one whose answer is lost may have happened
        try:
            await _patiently(lambda: _write_one(manifest, context))
        except GodotzError:
            failed.append(Ref.of(manifest))
            raise

    with context.holding(await asyncio.to_thread(irreversible, manifests, live)):
        try:
            await for_each(write_noted, [each for each in manifests if first and Ref.of(each) == first])
            await _by_kind(write_noted, [each for each in manifests if not first or Ref.of(each) != first])
        except GodotzError as error:
            raise Undone(failed[0], error, await _undo(tried[::-1], live, context)) from None


async def prune(objects: list[Json], context: Context) -> None:
    async def delete(existing: Json) -> None:
        ref = Ref.of(existing)
        labels = (context.objects.metadata(ref) or {}).get("labels", {})
        if labels.get(SOURCE) == existing["metadata"]["labels"][SOURCE]:  # or another source has just taken it
            await context.kube.delete(ref, existing["metadata"]["uid"])

    await _by_kind(delete, objects)


async def apply(manifest: Json, kube: Kube, *, dry_run: bool = False) -> Json:
    """Raises `StalledError` if the API server refuses this very object."""
    try:
        return await kube.apply(manifest, dry_run=dry_run)
    except (KubeApiError, UnavailableError) as error:
        status = error.status if isinstance(error, KubeApiError) else None
        if status not in _VERDICTS and not any(words in error.message for words in _TOO_LARGE):
            raise
        ref = Ref.of(manifest)
        origin = manifest["metadata"]["annotations"].get(ORIGIN, ref)
        if status == 404 and "namespaces" in error.message:
            remedy = f"kubectl create namespace {ref.namespace}"
            message = f"{origin}: the namespace '{ref.namespace}' does not exist. Run: {remedy}"
            raise StalledError("NamespaceNotFound", message) from None
        raise StalledError("InvalidManifest", f"{origin}: the API server refused it: {error.message}") from None


async def for_each(action: Callable[[Json], Awaitable[object]], manifests: list[Json]) -> None:
    """After a failure it starts no more, and lets those under way end, so that none lands after its undoing."""
    waiting = manifests[::-1]

    async def work() -> None:
        try:
            while waiting:
                await action(waiting.pop())
        finally:
            waiting.clear()

    results = await asyncio.gather(*(work() for _ in waiting[:_PARALLEL_WRITES]), return_exceptions=True)
    if failure := next(filter(None, results), None):
        raise failure


async def _write_one(manifest: Json, context: Context) -> None:
    applied = await context.objects.written_for(context.actor, manifest, apply(manifest, context.kube))
    if fields := drift(applied, manifest):
        overwrite = context.kube.overwrite(Ref.of(manifest), applied["metadata"]["uid"], fields)
        await context.objects.written_for(context.actor, manifest, overwrite)


async def _undo(tried: list[Json], before: Mapping[Ref, Json], context: Context) -> list[Ref]:
    """Returns those that it could not put back."""
    left = dict.fromkeys(map(Ref.of, tried))

    async def put_back(manifest: Json) -> None:
        ref = Ref.of(manifest)
        try:
            await _patiently(lambda: _put_back(manifest, before.get(ref), context))
        except (StalledError, KubeApiError):
            return
        del left[ref]

    with suppress(UnavailableError):
        await _by_kind(put_back, tried)
    return list(left)


async def _put_back(manifest: Json, before: Json | None, context: Context) -> None:
    if before and has_metadata(before, manifest):
        return  # it had only drifted
    ref = Ref.of(manifest)
    now = await context.kube.get(ref)
    if now is None or not has_metadata(now, manifest):
        return  # it was not written
    if before:
        await _write_one(as_manifest(before), context)
    else:
        await context.kube.delete(ref, now["metadata"]["uid"])


async def _patiently(action: Callable[[], Awaitable[None]]) -> None:
    for pause in _RETRY_PAUSES_SECONDS:
        with suppress(UnavailableError):
            return await action()
        await asyncio.sleep(pause)
    return await action()


async def _by_kind(action: Callable[[Json], Awaitable[object]], manifests: list[Json]) -> None:
    for _, of_one_kind in groupby(manifests, lambda manifest: manifest["kind"]):
        await for_each(action, list(of_one_kind))
