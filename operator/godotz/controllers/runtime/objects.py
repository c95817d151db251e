"""The cluster as one reconcile sees it. Each read subscribes, and each write shows in the next read."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar, cast

from pydantic import ValidationError

from godotz.api import KINDS, Resource
from godotz.api.base import Ref
from godotz.api.findings import explain, refuse
from godotz.api.values import Json
from godotz.audit import marks
from godotz.audit.actors import Actor
from godotz.clients.kube import Kube, is_partial, new_object
from godotz.clients.state_configmaps import StateRecord
from godotz.common.parallel import in_parallel
from godotz.controllers.runtime.cache import Cache, Facet, Reader, Subscriber, Topic
from godotz.errors import StalledError, UnavailableError, WaitingError

R = TypeVar("R", bound=Resource)
N = TypeVar("N", bound=StateRecord)

_PARALLEL_FETCHES = 16
_MOST_FETCHES_OF_ONE = 5


class NotFetched(Exception):
    """Only the ConfigMap's metadata is in the cache. The loop fetches the rest, and reconciles again.

    It is no `GodotzError`, so that no controller takes it for a verdict.
    """

    def __init__(self, ref: Ref) -> None:
        super().__init__(str(ref))
        self.ref = ref


def parse(raw: Json) -> Resource:
    """Raises `StalledError` for the little that the CRD's schema lets through."""
    kind = KINDS[raw["kind"]]
    try:
        return kind.parse(raw)
    except ValidationError as error:
        refuse(finding._replace(path=finding.path[1:]) for finding in explain(kind, error))
        raise


class Objects:
    def __init__(self, cache: Cache, kube: Kube, reader: Reader | None) -> None:
        """Without a reader, it subscribes nobody."""
        self._cache = cache
        self._kube = kube
        self._reader = reader

    def raw(self, ref: Ref, facet: Facet = "declared") -> Json | None:
        """Outside a reconcile, use `whole` or `metadata` for a team's ConfigMap."""
        raw = self._cached(ref, facet)
        if raw and ref.kind == "ConfigMap" and is_partial(raw):
            raise NotFetched(ref)
        return raw

    def metadata(self, ref: Ref) -> Json | None:
        raw = self._cached(ref)
        return raw["metadata"] if raw else None

    async def whole(self, refs: list[Ref]) -> dict[Ref, Json]:
        """Those that exist, after fetching each of which the cache has only metadata. Of a Secret, its `keys`."""
        found = await in_parallel([self._whole(ref) for ref in refs], _PARALLEL_FETCHES)
        return {ref: raw for ref, raw in zip(refs, found, strict=True) if raw}

    async def _whole(self, ref: Ref) -> Json | None:
        for _ in range(_MOST_FETCHES_OF_ONE):
            raw = self._cached(ref)
            if raw is None or not is_partial(raw):
                return raw
            await self.fetch(ref)
        raise UnavailableError("ClusterUnavailable", f"{ref} changes faster than it can be fetched.")

    def _cached(self, ref: Ref, facet: Facet = "declared") -> Json | None:
        self._cache.subscribe(self._reader, Topic(ref.kind, ref, facet))
        entry = self._cache.entry(ref)
        return entry.raw if entry else None

    def get(self, kind: type[R], ref: Ref, facet: Facet = "declared") -> R | None:
        """As applied, signed or not. Shared, so not to be changed."""
        self._cache.subscribe(self._reader, Topic(ref.kind, ref, facet))
        if entry := self._cache.entry(ref):
            entry.parsed = entry.parsed or parse(entry.raw)
        return cast(R, entry.parsed) if entry else None

    def refs(self, kind: str, group: str | None = None, facet: Facet = "declared") -> list[Ref]:
        self._cache.subscribe(self._reader, Topic(kind, group, facet))
        return self._cache.refs(kind, group)

    def raws(self, kind: str, group: str | None = None, facet: Facet = "declared") -> list[Json]:
        """With one subscription for them all. A ConfigMap or a Secret may be only metadata."""
        return [entry.raw for entry in map(self._cache.entry, self.refs(kind, group, facet)) if entry]

    def peek_all(self, kind: str) -> list[Json]:
        """Without subscribing. A ConfigMap may be only metadata."""
        return [entry.raw for entry in map(self._cache.entry, self._cache.refs(kind)) if entry]

    def all_of(self, kind: str, facet: Facet = "declared") -> list[Json]:
        """As `peek_all`, with one subscription for all of them."""
        self._cache.subscribe(self._reader, Topic(kind, None, facet))
        return self.peek_all(kind)

    async def create_if_absent(self, manifest: Json) -> Json:
        """Returns the object as it is stored."""
        ref = Ref.of(manifest)
        if stored := self.raw(ref):
            return stored
        owners = (Ref(it["kind"], ref.namespace, it["name"]) for it in manifest["metadata"].get("ownerReferences", ()))
        return await self.written_for(
            next(map(Actor.controller_of, owners), Actor()), manifest, self._kube.create(manifest)
        )

    async def wait_for(self, kind: type[R], ref: Ref, holds: Callable[[R], bool]) -> R | None:
        """For an activity, since a reconcile never waits. Returns None once the object is gone."""
        has_changed = asyncio.Event()
        subscriber = Subscriber(has_changed.set)
        self._cache.subscribe(subscriber, Topic(ref.kind, ref, "summary"))
        try:
            while True:
                has_changed.clear()
                resource = self.get(kind, ref)
                if resource is None or holds(resource):
                    return resource
                await has_changed.wait()
        finally:
            self._cache.unsubscribe(subscriber)

    async def catch_up(self) -> None:
        """Fetches what has been read so far. Each kind has its own watch, so a write can show before an earlier one."""
        for ref in self._cache.read_by(self._reader):
            await self.fetch(ref)

    async def fetch(self, ref: Ref) -> Json | None:
        """Asks the API server about an object in the cache, and corrects the cache."""
        entry = self._cache.entry(ref)
        if not entry:
            return None
        if raw := await self._kube.get(ref):
            self._cache.observe(raw)
        else:
            self._cache.observe_deletion(ref, entry.version)
        return raw

    async def secret(self, namespace: str, name: str) -> Json | None:
        ref = Ref("Secret", namespace, name)
        self._cache.subscribe(self._reader, Topic(ref.kind, ref, "declared"))
        return await self._kube.get(ref)

    async def secret_keys(self, namespace: str, name: str) -> list[str]:
        secret = await self._whole(Ref("Secret", namespace, name))
        return secret["keys"] if secret else []

    async def required_secret(self, namespace: str, name: str) -> Json:
        if secret := await self.secret(namespace, name):
            return secret
        raise WaitingError(
            "SecretNotFound",
            f"Secret '{namespace}/{name}' does not exist. Run: kubectl -n {namespace} create secret generic {name} "
            "--from-literal=KEY=VALUE",
        )

    async def secret_with_key(self, namespace: str, key: str) -> Json:
        """The one Secret that has the key. Of several, the one that is named for it."""
        secrets = await self.whole(self.refs("Secret", namespace))
        holders = [ref.name for ref, secret in secrets.items() if key in secret["keys"]]
        named = key.lower().replace("_", "-")
        if not holders:
            remedy = f"kubectl -n {namespace} create secret generic {named} --from-literal={key}=VALUE"
            raise WaitingError(
                "SecretNotFound", f"secrets: no Secret in '{namespace}' has the key {key}. Run: {remedy}"
            )
        if len(holders) > 1 and named not in holders:
            raise StalledError(
                "InvalidSecret", f"secrets: {key} is in {' and '.join(holders)}. Keep one, or name one '{named}'."
            )
        return await self.required_secret(namespace, named if named in holders else holders[0])

    def state(self, kind: type[N], about: Ref) -> N | None:
        """Shared, like a resource."""
        location = kind.location(about)
        if self.raw(location) is None or (entry := self._cache.entry(location)) is None:
            return None
        entry.parsed = entry.parsed or kind.read(entry.raw)
        return cast(N, entry.parsed)

    async def put_state(self, record: StateRecord) -> None:
        """Fails if the record has changed since it was read, so that a stale cache can never roll one back."""
        location = record.location(record.about)
        manifest = new_object(location, data=record.config_map_data())
        if stored := self.raw(location):
            manifest["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"]
        await self.written(self._kube.replace(manifest) if stored else self._kube.create(manifest))

    async def delete_state(self, kind: type[StateRecord], about: Ref) -> None:
        location = kind.location(about)
        if entry := self._cache.entry(location):
            await self._kube.delete(location)
            self._cache.observe_deletion(location, entry.version)

    async def written_for(self, actor: Actor, manifest: Json, write: Awaitable[Json]) -> Json:
        """As `written`. The audit trail credits the actor with what the write changes to that manifest's settings."""
        entry = self._cache.entry(Ref.of(manifest))
        return await self.written(self._cache.own_writes.make(entry.raw if entry else None, manifest, write, actor))

    async def actor_of(self, ref: Ref, setting: str) -> Actor:
        """Who has switched on a setting that is acted on once, such as a run's cancel."""
        entry = self._cache.entry(ref)
        if entry is None:
            return Actor()
        if user := marks.author(entry.raw, entry.writers, setting):
            return Actor.user(user, await marks.is_vouched_for(self._kube, ref))
        own = await self._cache.own_writes.last(entry.raw, setting)
        return own[1] if own else Actor()

    async def written(self, write: Awaitable[Json]) -> Json:
        result = await write
        self._cache.observe(result, written_by=self._reader)
        return result
