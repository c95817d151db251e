"""What a commit changes in the cluster. Plain data, computed with no I/O."""

import json
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field

from godotz.api import KINDS, GitSource, Swarm
from godotz.api.base import Ref
from godotz.api.names import (
    APPLIED_AS,
    APPLIED_DIGEST,
    CREATED_AT,
    FINALIZER,
    ORIGIN,
    SIGNATURES,
    SOURCE,
    SPEC_DIGEST,
    is_reserved_namespace,
    pulled_brakes,
)
from godotz.api.values import Json, digest
from godotz.errors import StalledError
from godotz.files.documents import Problem
from godotz.files.loader import Loaded, Manifest
from godotz.swarm.run.grant import spec_digest

# What a source may write, in the order of writing. Prompts come before the Swarms that read them.
APPLIED_KINDS = ("ConfigMap", *(kind for kind in KINDS if kind != "GitSource"))
# Annotations may have 256 KiB, and a ConfigMap 1 MiB.
_SURELY_FITS = 200_000
_START_WORK = ("SwarmRun", "Mutation", "Fleet", "FleetNode")
_DECLARED_METADATA = ("name", "namespace", "labels", "annotations")

Desired = dict[Ref, Json]


@dataclass
class Plan:
    apply: list[Json] = field(default_factory=list)
    prune: list[Json] = field(default_factory=list)


def desired_objects(source: GitSource, loaded: Loaded) -> Desired:
    """Raises `StalledError` unless every file is valid and within the source's reach."""
    manifests = Loaded(loaded.manifests, [*loaded.problems, *trespasses(source, loaded)]).valid()
    return in_order(source, {manifest.ref: stamped(source, manifest) for manifest in manifests})


def in_order(source: GitSource, objects: Desired) -> Desired:
    if not objects:
        raise StalledError(
            "NoManifests",
            f"path: there is no manifest under '{source.spec.path}', so nothing is pruned either. Check spec.path.",
        )
    return {ref: objects[ref] for ref in sorted(objects, key=lambda ref: APPLIED_KINDS.index(ref.kind))}


def trespasses(source: GitSource, loaded: Loaded) -> list[Problem]:
    return [problem for manifest in loaded.manifests if (problem := _trespass(source, manifest))]


def reaches(source: GitSource, ref: Ref) -> bool:
    if source.spec.namespaces is not None:
        return ref.namespace in source.spec.namespaces
    return not is_reserved_namespace(ref.namespace)


def _trespass(source: GitSource, manifest: Manifest) -> Problem | None:
    ref = manifest.ref
    if ref.kind not in APPLIED_KINDS:
        message = f"only an administrator creates a {ref.kind}; apply it with kubectl, and move it out of spec.path"
        return manifest.problem(("kind",), message)
    if reaches(source, ref):
        return None
    if source.spec.namespaces is None:
        return manifest.problem(("metadata", "namespace"), f"no source may write to '{ref.namespace}'; choose another")
    confined = f"{source.ref} is confined to {', '.join(source.spec.namespaces)}"
    if not ref.namespace:
        return manifest.problem(("kind",), f"{confined}, and a {ref.kind} is cluster-scoped; ask an administrator")
    return manifest.problem(("metadata", "namespace"), f"{confined}; set one of those in place of '{ref.namespace}'")


def stamped(source: GitSource, manifest: Manifest) -> Json:
    metadata = manifest.data["metadata"]
    stamps = {ORIGIN: manifest.origin, APPLIED_AS: "/".join(manifest.ref), APPLIED_DIGEST: digest(manifest.data)}
    if isinstance(manifest.resource, Swarm):
        stamps[SPEC_DIGEST] = spec_digest(manifest.resource.spec)  # by which it knows a drifted spec, and runs none
    if manifest.ref.kind == "VirtualKey":
        metadata = metadata | {"finalizers": [FINALIZER]}  # it always gets one, which would be another write
    # Only a restore may say how old an object is, since the older of two routes has their alias.
    annotations = {name: value for name, value in metadata.get("annotations", {}).items() if name != CREATED_AT}
    return manifest.data | {
        "metadata": metadata
        | {
            "labels": metadata.get("labels", {}) | {SOURCE: source.name},
            "annotations": annotations | stamps,
        }
    }


def plan(
    source: GitSource,
    desired: Desired,
    live: Mapping[Ref, Json],
    other_sources: set[str],
    released: Container[Ref] = (),
) -> Plan:
    """`live` has at least the desired objects that exist, and all that carry the source's label.

    `released` are those that another source has applied, and no longer declares.
    """
    result = Plan()
    for ref, manifest in desired.items():
        if existing := live.get(ref):
            _check_claim(ref, manifest, existing, set() if ref in released else other_sources)
        if existing is None or not (has_metadata(existing, manifest) and not drift(existing, manifest)):
            result.apply.append(manifest)
    if source.spec.prune:
        result.prune = [
            existing
            for ref, existing in live.items()
            if ref not in desired and reaches(source, ref) and _was_applied_by(source, existing)
        ]
        result.prune.sort(key=lambda existing: -APPLIED_KINDS.index(existing["kind"]))
    return result


def check_pruning(changes: Plan, not_entered: Sequence[str]) -> None:
    """A folder that has become a link or a submodule may still have its objects."""
    for existing in changes.prune:
        if folder := unread_folder(existing, not_entered):
            raise StalledError(
                "InvalidManifest",
                f"{folder}: is a link or a submodule, and is not read, so {Ref.of(existing)} would be pruned. "
                "Make it a folder again, or remove it.",
            )


def unread_folder(existing: Json, not_entered: Sequence[str]) -> str | None:
    """The one of them that the object came from."""
    origin = existing["metadata"].get("annotations", {}).get(ORIGIN, "")
    return next((each for each in not_entered if origin.startswith(f"{each}/")), None)


def owner_of(existing: Json) -> str:
    return str(existing["metadata"].get("labels", {}).get(SOURCE, ""))


def worth_a_dry_run(writes: list[Json], live: Mapping[Ref, Json], under_admission: Collection[str] = ()) -> list[Json]:
    """The schemas have passed, so these are enough to find what the API server alone knows.

    One of each kind in each namespace finds a missing namespace or permission. The others may be immutable or too big,
    or are of a kind that a policy or a webhook judges.
    """
    chosen = []
    seen = set()
    for manifest in writes:
        ref = Ref.of(manifest)
        existing = live.get(ref)
        is_frozen = existing and (ref.kind == "SwarmRun" or existing.get("immutable"))
        sort = ref.kind, ref.namespace, existing is None
        is_at_risk = ref.kind in under_admission or is_frozen or "binaryData" in manifest
        if sort not in seen or is_at_risk or len(json.dumps(manifest)) > _SURELY_FITS:
            seen.add(sort)
            chosen.append(manifest)
    return chosen


def irreversible(writes: list[Json], live: Mapping[Ref, Json]) -> set[Ref]:
    """Those whose reconcile may spend money, deploy to nodes or put a higher serial in force."""
    found = set()
    for manifest in writes:
        ref = Ref.of(manifest)
        fields = manifest.get("spec", {}).keys() | live.get(ref, {}).get("spec", {}).keys()  # undoing is an edit too
        if ref.kind == "SwarmRun" and ref in live:
            continue  # it cannot change, and must be looked after while it runs
        starts_work = ref.kind in _START_WORK or (ref.kind == "Swarm" and fields & {"input", "schedule"})
        if starts_work or (ref.kind in KINDS and SIGNATURES in manifest["metadata"]["annotations"]):
            found.add(ref)
    return found


def as_manifest(existing: Json) -> Json:
    """What to apply to have the object as it was."""
    metadata = existing["metadata"]
    kept: Json = {"labels": {}, "annotations": {}}
    kept |= {key: metadata[key] for key in _DECLARED_METADATA if key in metadata}
    if FINALIZER in metadata.get("finalizers", ()):
        kept["finalizers"] = [FINALIZER]
    return {key: value for key, value in existing.items() if key != "status"} | {"metadata": kept}


def drift(existing: Json, manifest: Json) -> Json:
    """The fields to put back. An apply alone would leave in them what someone else has added."""
    if manifest["kind"] == "ConfigMap":
        wanted = {part: manifest.get(part, {}) for part in ("data", "binaryData")}
    else:
        if existing["spec"] == manifest["spec"]:
            return {}
        answers = {field: value for field, value in existing["spec"].items() if field in ("decisions", "instructions")}
        wanted = {"spec": pulled_brakes(existing["spec"]) | answers | manifest["spec"]}
    return {part: value for part, value in wanted.items() if existing.get(part, {}) != value}


def has_metadata(existing: Json, manifest: Json) -> bool:
    return all(
        manifest["metadata"][part].items() <= existing["metadata"].get(part, {}).items()
        for part in ("labels", "annotations")
    )


def _was_applied_by(source: GitSource, existing: Json) -> bool:
    """Not so a copy that someone has made under another name."""
    metadata = existing["metadata"]
    identity = "/".join(Ref.of(existing))
    is_labelled = metadata.get("labels", {}).get(SOURCE) == source.name
    stamps = metadata.get("annotations", {})
    is_stamped = APPLIED_DIGEST in stamps and stamps.get(APPLIED_AS, identity) == identity
    return is_labelled and is_stamped and not metadata.get("deletionTimestamp")


def _check_claim(ref: Ref, manifest: Json, existing: Json, other_sources: set[str]) -> None:
    origin = manifest["metadata"]["annotations"][ORIGIN]
    if (owner := owner_of(existing)) in other_sources:
        raise StalledError(
            "OwnedElsewhere",
            f"{origin}: {ref} belongs to GitSource '{owner}'. Remove it from one of the two. It moves here once "
            f"'{owner}' is not suspended, and has fetched a valid commit without it.",
        )
    if ref.kind == "ConfigMap" and APPLIED_DIGEST not in existing["metadata"].get("annotations", {}):
        raise StalledError(
            "OwnedElsewhere", f"{origin}: {ref} exists and is not ours. Rename it, or delete the one in the cluster."
        )
