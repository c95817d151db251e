"""The cluster as it is, and as it would be with the files applied."""

import asyncio
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self, TypeVar, cast

from godotz.api import KINDS, GitSource, Resource
from godotz.api.base import Ref
from godotz.api.names import SOURCE, pulled_brakes
from godotz.api.values import Json
from godotz.clients.kube import Kube
from godotz.clients.state_configmaps import StateRecord
from godotz.controllers.runtime.cache import Cache
from godotz.controllers.runtime.objects import Objects, parse
from godotz.controllers.runtime.policy import Policy
from godotz.errors import StalledError, suggest
from godotz.files.loader import Loaded
from godotz.git.plan import APPLIED_KINDS, desired_objects, drift, plan
from godotz.teams.access import if_permitted

R = TypeVar("R", bound=Resource)


class Snapshot(Objects):
    """Lets the operator's own `Policy` judge, and keeps none of what it decides."""

    _namespaces: set[str] | None = None

    @classmethod
    async def take(cls, kube: Kube) -> Self:
        cache = Cache(lambda _: None)
        for items in await asyncio.gather(*map(kube.list, ("ConfigMap", *KINDS))):
            for raw in items:
                observe(cache, raw)
        self = cls(cache, kube, None)
        if (namespaces := await if_permitted(kube.list("Namespace"))) is not None:
            self._namespaces = {Ref.of(raw).name for raw in namespaces if "deletionTimestamp" not in raw["metadata"]}
        return self

    def sees(self, ref: Ref) -> bool:
        return True

    def policy(self) -> Policy:
        return Policy(self)

    def sources(self) -> list[GitSource]:
        return [source for source in self.policy().all_in_force(GitSource) if source.spec.apply]

    def source_names(self) -> set[str]:
        return {ref.name for ref in self.refs("GitSource")}

    def lacks_namespace(self, name: str) -> bool:
        return self._namespaces is not None and name not in self._namespaces

    def unchecked(self, declared: Iterable[Ref]) -> Iterator[str]:
        if self._namespaces is None:
            yield "Whether each namespace exists, since you may not list them."

    async def put_state(self, record: StateRecord) -> None:
        return


def observe(cache: Cache, raw: Json) -> None:
    cache.observe(raw | {"appliedBrakes": _applied_brakes(raw)})


def _applied_brakes(raw: Json) -> list[str]:
    """Those that came from a file, and so go when their line does."""
    edits = (
        entry.get("fieldsV1", {}).get("f:spec", {})
        for entry in raw["metadata"].get("managedFields", ())
        if entry["operation"] != "Apply" and entry["manager"] != "kubectl-client-side-apply"
    )
    by_hand = {field.removeprefix("f:") for fields in edits for field in fields}
    return sorted(pulled_brakes(raw.get("spec", {})).keys() - by_hand)


def once_applied(live: Json, manifest: Json) -> Json:
    if released := live.get("appliedBrakes"):
        live = live | {"spec": {field: value for field, value in live["spec"].items() if field not in released}}
    return live | drift(live, manifest)


@dataclass(frozen=True)
class Change:
    now: Snapshot
    policy: Policy
    files: Loaded
    declared: dict[Ref, Json]
    source: GitSource | None
    pruned: list[Ref]

    @classmethod
    def of(cls, now: Snapshot, files: Loaded, source: GitSource | None) -> Self:
        """Raises the `StalledError` that the source would report."""
        pruned = []
        if source:
            live = {Ref.of(raw): raw for kind in APPLIED_KINDS for raw in now.peek_all(kind)}
            rivals = now.source_names() - {source.name}
            pruned = list(map(Ref.of, plan(source, desired_objects(source, files), live, rivals).prune))
        declared = {each.ref: each.data for each in files.valid() if now.sees(each.ref)}
        return cls(now, now.policy(), files, declared, source, pruned)

    def before(self, kind: type[R]) -> dict[Ref, R]:
        return {each.ref: each for each in self.policy.all_in_force(kind)}

    def after(self, kind: type[R]) -> dict[Ref, R]:
        """Once whatever needs a signature has one. Promotions, status and brakes pulled by hand stay."""
        pruned = set(self.pruned)
        found = {ref: each for ref, each in self.before(kind).items() if ref not in pruned}
        for ref, manifest in self.declared.items():
            if ref.kind == kind.__name__:
                raw = once_applied(self.now.raw(ref) or manifest, manifest)
                found[ref] = cast(R, parse(self.policy.promoted(raw)))
        return {ref: each for ref, each in found.items() if not each.spec.revoked}


def source_named(now: Snapshot, name: str) -> GitSource:
    reported = (source for source in now.sources() if source.name == name)
    if source := now.get(GitSource, Ref("GitSource", "", name)) or next(reported, None):
        return source
    hint = suggest(name, now.source_names(), "`kubectl get gitsources` lists them, and `omc team show` a team's own.")
    raise StalledError("NotFound", f"--source: there is no GitSource '{name}'; {hint}")


def likely_source(now: Snapshot, files: Loaded, folder: str) -> GitSource | None:
    """The one that applies this folder of its repository, and already has some of these objects."""
    live = filter(None, (now.raw(manifest.ref) for manifest in files.manifests))
    owners = {raw["metadata"].get("labels", {}).get(SOURCE) for raw in live}
    fitting = {
        source.name: source
        for source in now.sources()
        if source.name in owners and posixpath.normpath(source.spec.path) == folder
    }
    return next(iter(fitting.values())) if len(fitting) == 1 else None
