"""Which pauses hold, and how they reach the workers, through the object store, and the gateways, through Redis."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from godotz.api import Resource
from godotz.api.base import Metadata, Ref
from godotz.api.swarmrun import FINAL_PHASES, run_id
from godotz.clients.kube import Kube
from godotz.clients.object_store import Store
from godotz.controllers.runtime.cache import Cache, Subscriber
from godotz.controllers.runtime.objects import Objects
from godotz.errors import GodotzError, StalledError
from godotz.ledger.registry import Registry
from godotz.pausing.records import CLUSTER, Pause, PausesInForce, scope_of
from godotz.swarm.run import pauses
from godotz.swarm.run.pauses import PausedScopes

# Workers notice within this time. They go first, so that a command is frozen before a call of its own is refused.
_WORKERS_SECONDS = 0.7
_STORE_TIMEOUT_SECONDS = 1
# While a pause holds, in case Redis or the store has gone back to an earlier state.
_CHECK_SECONDS = 2
_SHOWN_ON = ("Swarm", "VirtualKey", "Repository")


def pause_of(namespace: str, objects: Objects) -> Pause | None:
    """The cluster's, or else its own."""
    records = [_record(scope, objects) for scope in (CLUSTER, scope_of(namespace))]
    return next((each for each in records if each and each.is_paused), None)


def _record(scope: Ref, objects: Objects) -> Pause | None:
    return Pause.of_config_map(scope, objects.raw(Pause.location(scope)))


def show(resource: Resource, pause: Pause | None) -> None:
    if pause:
        resource.status.set_condition("Paused", True, "Paused", pause.message)
    else:
        resource.status.clear_condition("Paused")


def show_to_team(resource: Resource, objects: Objects) -> Pause | None:
    """A team cannot read the records. A run shows its pause by itself."""
    if resource.ref.kind not in _SHOWN_ON:
        return None
    pause = pause_of(resource.namespace, objects)
    show(resource, pause)
    return pause


class PausePublisher:
    def __init__(self, cache: Cache, kube: Kube, registry: Registry, store: Store) -> None:
        self._cache = cache
        self._registry = registry
        self._store = store
        self._subscriber = Subscriber(self._note_change)
        self._objects = Objects(cache, kube, self._subscriber)
        self._unsubscribed = Objects(cache, kube, None)
        self._has_changed = asyncio.Event()
        self._is_published = False
        self._lock = asyncio.Lock()
        self._gateways_lock = asyncio.Lock()
        self._runs: set[Ref] | None = None
        self._for_gateways: dict[str, str] | None = None

    async def follow(self, succeeded: Callable[[], None]) -> None:
        while True:
            self._has_changed.clear()
            await self.publish()
            succeeded()
            try:
                await asyncio.wait_for(self._has_changed.wait(), _CHECK_SECONDS if self._for_gateways else None)
            except TimeoutError:
                self._is_published = False

    def note_suspended(self, run: Ref) -> None:
        """Its reconcile says so, which saves looking through all runs at each change."""
        if run not in self._suspended_runs():
            self._suspended_runs().add(run)
            self._note_change()

    async def publish(self) -> None:
        """Returns once all that holds at this moment is in force."""
        async with self._lock:
            if self._is_published:
                return
            self._is_published = True
            try:
                await self._publish(*self._read())
            except BaseException:
                self._is_published = False
                raise

    async def restore_for_gateways(self) -> None:
        """Before a key is registered, perhaps in a Redis that has lost its data."""
        if self._for_gateways is None:
            self._for_gateways = self._read()[0]
        if self._for_gateways:
            await self._tell_gateways()

    def _note_change(self) -> None:
        self._is_published = False
        self._has_changed.set()

    async def _publish(self, messages: dict[str, str], seen: dict[str, datetime | None]) -> None:
        if messages.keys() - (self._for_gateways or {}).keys():
            with suppress(GodotzError, TimeoutError):  # spending stops whether or not the store is there
                async with asyncio.timeout(_STORE_TIMEOUT_SECONDS):
                    await self._tell_workers(messages | (self._for_gateways or {}))
                await asyncio.sleep(_WORKERS_SECONDS)
        self._for_gateways = messages
        await self._tell_gateways()
        await self._tell_workers(messages)
        answer = PausesInForce(seen=seen)
        stored = self._unsubscribed.raw(PausesInForce.location(CLUSTER)) or {}
        if seen and stored.get("data") != answer.config_map_data():
            await self._unsubscribed.put_state(answer)

    async def _tell_gateways(self) -> None:
        async with self._gateways_lock:
            await self._registry.put_pauses(self._for_gateways or {})

    async def _tell_workers(self, messages: dict[str, str]) -> None:
        wanted = PausedScopes(scopes=sorted(messages))
        with suppress(StalledError):
            if await PausedScopes.read(self._store) == wanted:
                return
        await wanted.write(self._store)

    def _read(self) -> tuple[dict[str, str], dict[str, datetime | None]]:
        """The message of each pause by its scope, and the time of each record."""
        self._cache.unsubscribe(self._subscriber)
        scopes = {CLUSTER: pauses.CLUSTER} | {ref: ref.name for ref in self._objects.refs("Namespace")}
        records = [record for scope in scopes if (record := _record(scope, self._objects))]
        messages = {scopes[each.about]: each.message for each in records if each.is_paused}
        for ref in list(self._suspended_runs()):
            raw = self._objects.raw(ref, "readiness")
            if raw and (pause := Pause.of_run(raw)) and raw["status"].get("phase") not in FINAL_PHASES:
                messages[run_id(Metadata.parse(raw["metadata"]))] = pause.message
            else:
                self._suspended_runs().remove(ref)
        return messages, {Pause.location(each.about).name: each.at for each in records}

    def _suspended_runs(self) -> set[Ref]:
        if self._runs is None:
            self._runs = {Ref.of(raw) for raw in self._objects.peek_all("SwarmRun") if raw["spec"].get("suspend")}
        return self._runs
