"""The cluster's objects in memory, and who must wake when one of them changes.

A reconcile subscribes to whatever it reads, also when it finds nothing there. That is why the order in
which objects are applied never matters.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from godotz.api import KINDS, Resource
from godotz.api.base import Ref
from godotz.api.names import EXPIRES_AT, GROUP, ROTATE, SIGNATURES, TEST
from godotz.api.values import Json
from godotz.audit import marks
from godotz.audit.actors import OwnWrites
from godotz.clients.kube import Selection, is_partial
from godotz.clients.state_configmaps import StateRecord

Facet = Literal["declared", "readiness", "summary", "status"]
"""What a reader cares about. Each includes those before it. A run's `summary` leaves out its agents' progress."""
# So that a late answer cannot bring an object back.
_DELETIONS_KEPT = 20_000


class Topic(NamedTuple):
    kind: str
    scope: Ref | str | None
    """One object, the objects of one group, or all of the kind."""
    facet: Facet


@dataclass(eq=False)
class Subscriber:
    """A reader that is not a reconcile. It stays subscribed until it unsubscribes."""

    on_change: Callable[[], None]


Reader = Ref | Subscriber


@dataclass
class Entry:
    raw: Json
    parsed: Resource | StateRecord | None = None
    writers: dict[str, str] = field(default_factory=dict)
    """All that is kept of its managedFields: the user in whose name each mark was written."""

    @property
    def version(self) -> int:
        return int(self.raw["metadata"]["resourceVersion"])


def group_of(raw: Json) -> str | None:
    """What objects of a kind are looked up by, other than their names."""
    metadata = raw["metadata"]
    spec = raw.get("spec", {})
    match raw["kind"]:
        case "ModelRoute":
            return str(spec.get("alias") or f"omp/{metadata['name']}")
        case "Mutation":
            return f"{spec['target']['kind']}/{spec['target']['name']}"
        case "Secret":
            return str(metadata["namespace"])
        case "Swarm" if repository := spec.get("workspace", {}).get("repository"):
            return f"{metadata['namespace']}/{repository}"
        case "SwarmRun":
            return f"{metadata['namespace']}/{spec['swarm']}"
    return None


def in_namespace(namespace: str) -> str:
    """The group that each object of godotz's namespaced kinds is in, besides that of `group_of`."""
    return f"namespace {namespace}"


def _groups_of(ref: Ref, raw: Json) -> list[str]:
    groups = [group_of(raw), in_namespace(ref.namespace) if ref.namespace and ref.kind in KINDS else None]
    return [group for group in groups if group]


def _fingerprints(raw: Json | None) -> dict[Facet, object]:
    if raw is None:
        return dict.fromkeys(get_args(Facet))
    metadata = raw["metadata"]
    status = raw.get("status") or {}
    declared: object = metadata["resourceVersion"]
    if raw["kind"] in KINDS:
        # Labels and annotations are left out, but for signatures, requests, and what may release a deletion.
        annotations = metadata.get("annotations") or {}
        leaving = metadata.get("deletionTimestamp") and annotations
        heeded = map(annotations.get, (SIGNATURES, ROTATE, TEST))
        declared = (metadata["uid"], metadata["generation"], *heeded, leaving)
    # One reason, such as Blocked, can go from waiting to stalled.
    states = [each for each in status.get("conditions", ()) if each["type"] in ("Ready", "Stalled")]
    ready = [(each["type"], each["status"], each["reason"]) for each in states]
    readiness = (declared, status.get("observedGeneration"), status.get("serial"), ready)
    summary = (readiness, _run_summary(status) if raw["kind"] == "SwarmRun" else None)
    return {"declared": declared, "readiness": readiness, "summary": summary, "status": (declared, status)}


def _run_summary(status: Json) -> object:
    """What a Swarm shows of its last run, and what a promotion is judged by."""
    ending = [condition for condition in status.get("conditions", ()) if condition["type"] == "Succeeded"]
    return status.get("phase"), status.get("startedAt"), shown_cost(status.get("costUSD"), bool(ending)), ending


def shown_cost(usd: float | None, has_ended: bool) -> float | None:
    """In cents while it changes, since the API server checks a Swarm's whole spec again for each write of status."""
    return usd if has_ended or usd is None else round(usd, 2)


class Cache:
    def __init__(self, wake: Callable[[Ref], None]) -> None:
        self._wake = wake
        self._entries: dict[str, dict[Ref, Entry]] = defaultdict(dict)
        self._groups: dict[tuple[str, str], set[Ref]] = defaultdict(set)
        self._deleted_at: dict[Ref, int] = {}
        self._readers: dict[Topic, set[Reader]] = defaultdict(set)
        self._reads: dict[Reader, set[Topic]] = defaultdict(set)
        self.own_writes = OwnWrites()
        self.on_each_version: Callable[[Ref, Entry | None], None] = lambda *_: None
        """For the audit trail. A subscriber would miss a change that is undone before it looks."""

    def entry(self, ref: Ref) -> Entry | None:
        return self._entries[ref.kind].get(ref)

    def refs(self, kind: str, group: str | None = None) -> list[Ref]:
        return sorted(self._entries[kind] if group is None else self._groups.get((kind, group), ()))

    def subscribe(self, reader: Reader | None, topic: Topic) -> None:
        if reader:
            self._readers[topic].add(reader)
            self._reads[reader].add(topic)

    def read_by(self, reader: Reader | None) -> set[Ref]:
        topics = self._reads.get(reader, ()) if reader else ()
        return {topic.scope for topic in topics if isinstance(topic.scope, Ref)}

    def unsubscribe(self, reader: Reader) -> None:
        for topic in self._reads.pop(reader, ()):
            self._readers[topic].discard(reader)
            if not self._readers[topic]:
                del self._readers[topic]

    def observe(self, raw: Json, *, written_by: Reader | None = None) -> None:
        """From a watch, a list or the answer to a write, which may arrive in any order."""
        ref = Ref.of(raw)
        old = self.entry(ref)
        version = int(raw["metadata"]["resourceVersion"])
        if version > (old.version if old else self._deleted_at.get(ref, 0)):
            self._change(ref, old, Entry(slim(raw), writers=marks.writers(raw)), written_by)
        elif old and version == old.version and is_partial(old.raw):
            old.raw = slim(raw)

    def observe_deletion(self, ref: Ref, version: int) -> None:
        old = self.entry(ref)
        if old is None or old.version <= version:
            self._deleted_at[ref] = max(version, self._deleted_at.get(ref, 0))
            self._change(ref, old, None, None)
            if len(self._deleted_at) > _DELETIONS_KEPT:
                del self._deleted_at[next(iter(self._deleted_at))]

    def observe_list(self, selection: Selection, listed: set[Ref], version: int) -> None:
        """After its objects have been observed. It finds the deletions that a broken watch has missed."""
        self._deleted_at = {ref: at for ref, at in self._deleted_at.items() if at > version or not selection.has(ref)}
        for ref in filter(selection.has, self._entries[selection.kind].keys() - listed):
            self.observe_deletion(ref, version)

    def _change(self, ref: Ref, old: Entry | None, new: Entry | None, written_by: Reader | None) -> None:
        scopes: set[Ref | str | None] = {ref, None}
        if old:
            del self._entries[ref.kind][ref]
            for group in _groups_of(ref, old.raw):
                scopes.add(group)
                self._groups[ref.kind, group].discard(ref)
        if new:
            self._entries[ref.kind][ref] = new
            for group in _groups_of(ref, new.raw):
                scopes.add(group)
                self._groups[ref.kind, group].add(ref)

        self.on_each_version(ref, new)
        before = _fingerprints(old.raw if old else None)
        after = _fingerprints(new.raw if new else None)
        changed = [facet for facet in before if before[facet] != after[facet]]
        topics = [Topic(ref.kind, scope, facet) for scope in scopes for facet in changed]
        woken = {reader for topic in topics for reader in self._readers.get(topic, ())}
        # Someone else's write to an object's status wakes it too, and is so undone.
        if changed and ref.kind in KINDS:
            woken.add(ref)
        # A writer knows what it wrote, unless the answer brings news of its own spec.
        if written_by and not (written_by == ref and "declared" in changed):
            woken.discard(written_by)
        for reader in woken:
            if isinstance(reader, Subscriber):
                reader.on_change()
            else:
                self._wake(reader)


def slim(raw: Json) -> Json:
    """No Secret's content is kept in memory, not even the copy that `kubectl apply` puts in an annotation."""
    if raw["kind"] == "Secret":
        metadata = {key: raw["metadata"][key] for key in ("name", "namespace", "resourceVersion")}
        if expires_at := (raw["metadata"].get("annotations") or {}).get(EXPIRES_AT):
            metadata["annotations"] = {EXPIRES_AT: expires_at[:64]}
        if is_partial(raw):
            return raw | {"metadata": metadata}
        return {"kind": "Secret", "metadata": metadata, "keys": list(raw.get("data") or ())}
    metadata = {key: value for key, value in raw["metadata"].items() if key != "managedFields"}
    if is_partial(raw):  # that annotation would be the whole ConfigMap again
        annotations = metadata.get("annotations", {})
        metadata["annotations"] = {key: value for key, value in annotations.items() if key.startswith(f"{GROUP}/")}
    return raw | {"metadata": metadata}
