"""From files to a plan, with as much of the cluster as the user may see."""

from collections.abc import Callable

from godotz.api import GitSource, ModelRoute
from godotz.api.names import DEFAULT_NAMESPACE
from godotz.api.values import Json
from godotz.clients.kube import Kube
from godotz.files.loader import Loaded, Manifest
from godotz.files.review import review
from godotz.preview import report
from godotz.preview.change import Change, Snapshot, likely_source, source_named
from godotz.preview.team_snapshot import TeamSnapshot
from godotz.teams.access import if_permitted


async def plan(kube: Kube, read: Callable[[str], Loaded], namespace: str, folder: str, source_name: str | None) -> Json:
    """`read` takes the namespace for objects that name none. Raises what the source would report."""
    files = read(namespace)
    now = await if_permitted(Snapshot.take(kube))
    if now is None:
        namespaces = {manifest.ref.namespace for manifest in files.manifests} - {""}
        now = await TeamSnapshot.of(kube, namespaces or [namespace])
    source = source_named(now, source_name) if source_name else likely_source(now, files, folder)
    if source and namespace != DEFAULT_NAMESPACE:
        files = read(DEFAULT_NAMESPACE)  # as the source does
    change = Change.of(now, files, source)
    _check_namespaces(now, files, source)
    review(files, change.after(ModelRoute).values(), signatures=False)
    files.valid()
    return await report.gather(change)


def _check_namespaces(now: Snapshot, files: Loaded, source: GitSource | None) -> None:
    """Flux and Argo CD do create a Namespace, often from another folder, so their users get only a warning."""
    has_other_applier = source is None and any(now.raw(manifest.ref) for manifest in files.manifests)
    first: dict[str, Manifest] = {}
    for manifest in files.manifests:
        first.setdefault(manifest.ref.namespace, manifest)
    for name, manifest in first.items():
        if name and now.lacks_namespace(name):
            is_declared = name in files.namespaces
            cause = ", and a GitSource does not apply the one in these files" if is_declared else ""
            message = f"there is no namespace '{name}'{cause}. Run: kubectl create namespace {name}"
            is_refused = source is not None or (is_declared and not has_other_applier)
            found = files.problems if is_refused else files.warnings
            found.append(manifest.problem(("metadata", "namespace"), message))
