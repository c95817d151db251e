"""The one reconcile loop: signatures, finalizers, retries, kstatus conditions and events, for every kind."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from redis import RedisError

from godotz.api.base import Metadata, Ref, Resource, Status
from godotz.api.names import DELETION_POLICY, FINALIZER, pulled_brakes
from godotz.api.values import Json
from godotz.clients.kube import KubeApiError
from godotz.controllers.runtime import audit_events, conditions, metrics, overlays, pauses
from godotz.controllers.runtime.cache import Cache
from godotz.controllers.runtime.checks import Checks
from godotz.controllers.runtime.context import Backends, Context, Controller, Ready
from godotz.controllers.runtime.objects import NotFetched, Objects, parse
from godotz.controllers.runtime.policy import Policy, with_spec
from godotz.controllers.runtime.queue import WorkQueue
from godotz.controllers.runtime.slow_work import SlowWork
from godotz.errors import GodotzError, StalledError, UnavailableError, WaitingError

log = logging.getLogger(__name__)

_WORKERS_PER_KIND = 8
# In one turn of the event loop, which all else must wait for.
_STARTS_AT_ONCE = 4
_FIRST_RETRY_SECONDS = 0.2
_LONGEST_RETRY_SECONDS = 5
_LONGEST_RETRY_AFTER_BUG_SECONDS = 300


class Loop:
    def __init__(self, controllers: Iterable[Controller[Any]], backends: Backends) -> None:
        self._controllers = {controller.kind.__name__: controller for controller in controllers}
        # A queue for each kind, so that a backend that hangs holds up only the kinds that need it.
        self._queues = {kind: WorkQueue() for kind in self._controllers}
        self._starts = asyncio.Semaphore(_STARTS_AT_ONCE)
        self._backends = backends
        self._failures: Counter[Ref] = Counter()
        self.cache = Cache(self.wake)
        self._checks = Checks(self.cache, backends.kube, self.wake)
        self._slow_work = SlowWork(self.wake)
        self._pauses = pauses.PausePublisher(self.cache, backends.kube, backends.registry, backends.store)
        self._kept: dict[Ref, object] = {}
        self._holds: list[set[Ref]] = []

    @property
    def is_idle(self) -> bool:
        return all(queue.is_idle for queue in self._queues.values())

    def wake(self, ref: Ref, after: float = 0) -> None:
        if after:
            self._queues[ref.kind].add_after(ref, after)
        else:
            self._queues[ref.kind].add(ref)

    def context_of(self, reader: Ref | None) -> Context:
        objects = Objects(self.cache, self._backends.kube, reader)
        return Context(
            **vars(self._backends),
            objects=objects,
            policy=Policy(objects),
            checks=self._checks,
            slow_work=self._slow_work,
            pauses=self._pauses,
            kept=self._kept,
            recheck_in=lambda seconds: self.wake(reader, seconds) if reader else None,
            wake=self.wake,
            holding=self._holding,
        )

    @contextmanager
    def _holding(self, refs: set[Ref]) -> Iterator[None]:
        self._holds.append(refs)
        try:
            yield
        finally:
            self._holds.remove(refs)
            for ref in refs:
                self.wake(ref)

    def _is_held(self, raw: Json) -> bool:
        is_listed = any(Ref.of(raw) in refs for refs in self._holds)
        return is_listed and not (pulled_brakes(raw["spec"]) or raw["metadata"].get("deletionTimestamp"))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as workers:
            for queue in self._queues.values():
                queue.put_off(self._looks_settled)  # so that after a restart, an edit does not wait behind them all
                for _ in range(_WORKERS_PER_KIND):
                    workers.create_task(self._work(queue, workers))
                await asyncio.sleep(0)  # a kind's first reconcile builds its models, which takes a while

    def _looks_settled(self, ref: Ref) -> bool:
        entry = self.cache.entry(ref)
        raw = entry.raw if entry else None
        return not raw or raw.get("status", {}).get("observedGeneration") == raw["metadata"]["generation"]

    async def _work(self, queue: WorkQueue, group: asyncio.TaskGroup) -> None:
        task = asyncio.current_task()
        while task and not task.cancelling():  # `wait_for`, as in the Redis client, can swallow a cancellation
            async with self._starts:
                await asyncio.sleep(0)  # a reconcile that does no I/O would not let the Lease be renewed
            ref = await queue.take()
            if patience := self._controllers[ref.kind].holds_up_others_seconds:
                await asyncio.wait([group.create_task(self._attempt(ref, queue))], timeout=patience)
            else:
                await self._attempt(ref, queue)

    async def _attempt(self, ref: Ref, queue: WorkQueue) -> None:
        self.cache.unsubscribe(ref)
        try:
            with _classified(ref):
                await self._reconcile(ref)
            del self._failures[ref]
        except GodotzError as error:
            self._failures[ref] += 1
            longest = _LONGEST_RETRY_AFTER_BUG_SECONDS if error.reason == "InternalError" else _LONGEST_RETRY_SECONDS
            queue.add_after(ref, min(_FIRST_RETRY_SECONDS * 2 ** min(self._failures[ref] - 1, 16), longest))
            if self._failures[ref] == 3:
                log.warning("%s keeps failing: %s", ref, error)
        finally:
            queue.done(ref)

    async def _reconcile(self, ref: Ref) -> None:
        entry = self.cache.entry(ref)
        if entry is None:
            self._checks.forget(ref)
            self._slow_work.cancel(ref)
            self._kept.pop(ref, None)
            return
        raw = entry.raw
        if self._is_held(raw):
            return
        controller = self._controllers[ref.kind]
        context = self.context_of(ref)
        metadata = Metadata.parse(raw["metadata"])
        status = controller.kind.status_type().parse(raw.get("status", {}))
        status.observed_generation = metadata.generation

        outcome: Ready | GodotzError
        began = time.monotonic()
        try:
            with _classified(ref):
                if metadata.deletion_timestamp:
                    await _finalize(controller, raw, metadata, context)
                    return
                outcome = await _converge(controller, raw, metadata, status, context)
        except NotFetched as missing:
            await context.objects.whole([missing.ref])
            self.wake(ref)
            return
        except GodotzError as error:
            outcome = error
        result = "Ready" if isinstance(outcome, Ready) else outcome.metric_label
        metrics.RECONCILES.labels(ref.kind, result).observe(time.monotonic() - began)
        if context.policy.changes_at:
            context.recheck_at(context.policy.changes_at)
        await conditions.report(raw, status, outcome, context)
        if isinstance(outcome, UnavailableError):
            raise outcome


async def _converge(
    controller: Controller[Any], raw: Json, metadata: Metadata, status: Status, context: Context
) -> Ready:
    ref = Ref.of(raw)
    unaccepted = None
    status.serial = status.signers = None
    try:
        parse(raw)
        if context.policy.must_be_signed(ref.kind):
            await context.policy.admit(raw)
    except StalledError as error:
        unaccepted = error
    if context.policy.must_be_signed(ref.kind):
        audit_events.signature(raw, unaccepted, context)
    if context.policy.must_be_signed(ref.kind) and (standing := context.policy.standing(raw)):
        raw = with_spec(raw, standing[0])
        status.serial = standing[0].serial
        status.signers = standing[1]
        if unaccepted:
            cause, run, remedy = unaccepted.message.partition(" Run: ")
            unaccepted = StalledError(unaccepted.reason, f"{cause} Serial {status.serial} stays in force.{run}{remedy}")

    if (unaccepted and status.serial is None) or raw["spec"].get("revoked"):
        if controller.withdraw:
            await controller.withdraw(metadata, context)
        outcome = Ready("Revoked", f"{ref} is retired and has no effect.")
    else:
        await overlays.settle(ref, context)
        resource = parse(context.policy.promoted(raw))
        resource.status = status
        await _complete_metadata(controller, raw, resource, context)
        pause = pauses.show_to_team(resource, context.objects)
        try:
            outcome = await controller.reconcile(resource, context)
        except (StalledError, WaitingError) as error:
            raise unaccepted or error from None
        if pause and outcome.reason != "Suspended":
            outcome = Ready("Paused", pause.message)
    if unaccepted:
        raise unaccepted
    return outcome


async def _complete_metadata(controller: Controller[Any], raw: Json, resource: Resource, context: Context) -> None:
    metadata = resource.metadata
    missing: Json = {}
    if controller.finalize and controller.has_outside_state(resource) and FINALIZER not in metadata.finalizers:
        missing["finalizers"] = [*metadata.finalizers, FINALIZER]
    if labels := dict(controller.labels(resource).items() - metadata.labels.items()):
        missing["labels"] = labels
    if missing:
        await _patch_metadata(raw, missing, context)


async def _finalize(controller: Controller[Any], raw: Json, metadata: Metadata, context: Context) -> None:
    if FINALIZER not in metadata.finalizers or not controller.finalize:
        return
    if metadata.annotations.get(DELETION_POLICY) != "Orphan":
        await controller.finalize(metadata, context)
    elif context.policy.must_be_signed(raw["kind"]) and controller.withdraw:
        # The annotation is not signed, and nobody could take an orphan's signature back.
        await controller.withdraw(metadata, context)
    elif controller.orphan:
        await controller.orphan(metadata, context)
    await _patch_metadata(raw, {"finalizers": [each for each in metadata.finalizers if each != FINALIZER]}, context)


async def _patch_metadata(raw: Json, fields: Json, context: Context) -> None:
    patch = {"metadata": {"resourceVersion": raw["metadata"]["resourceVersion"], **fields}}
    await context.objects.written(context.kube.merge(Ref.of(raw), patch))


@contextmanager
def _classified(ref: Ref) -> Iterator[None]:
    """Lets only `NotFetched` and the three kinds of `errors` out, so that no object can take the loop down."""
    try:
        yield
    except KubeApiError as error:
        raise UnavailableError(error.reason, f"The API server refused: {error.message}") from None
    except (GodotzError, NotFetched):
        raise
    except RedisError as error:
        raise UnavailableError("LedgerUnavailable", f"The ledger's Redis did not answer: {error}") from None
    except Exception as error:
        log.exception("Reconciling %s failed", ref)
        message = f"The operator failed with {type(error).__name__}. Its log has the details; please report them."
        raise UnavailableError("InternalError", message) from None
