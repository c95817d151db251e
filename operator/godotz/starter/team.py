"""The files of a new team, and the steps that put them in force.

A GitSource skips hidden folders. So what only an administrator may apply, and what the team's own source applies,
are under `.teams`, out of the reach of the source that applies the rest of the repository.
"""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from godotz.api import Sandbox, SecurityGate
from godotz.api.base import Budget
from godotz.api.gitsource import GitSourceSpec
from godotz.api.names import API_VERSION
from godotz.api.values import Json
from godotz.errors import StalledError
from godotz.files import editor
from godotz.files.documents import Text, Unreadable, parse
from godotz.files.kustomize import NAMES
from godotz.files.loader import Loaded, Manifest
from godotz.files.writer import to_yaml
from godotz.trust.records import GATE

FOLDER = Path(".teams")
_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class Team:
    name: str
    group: str
    viewers: str | None
    quota: Budget
    source: GitSourceSpec
    has_own_repository: bool
    wants_sandbox: bool


@dataclass
class Scaffold:
    """Paths are from the working directory."""

    new: dict[Path, str] = field(default_factory=dict)
    edited: dict[Path, Text] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def write(self) -> None:
        if taken := [str(path) for path in self.new if path.exists() or path.is_symlink()]:
            raise StalledError("FileExists", f"There is already {', '.join(taken)}. Nothing was written.")
        for path in self.new:
            path.parent.mkdir(parents=True, exist_ok=True)
        for path, content in self.new.items():
            with path.open("x", encoding="utf-8") as file:
                file.write(content)
        for path, text in self.edited.items():
            path.write_bytes(text.encode())


def manifests_folder(name: str) -> Path:
    return FOLDER / name / "agents"


def scaffold(team: Team, root: Path, files: Loaded, *, has_remote: bool) -> Scaffold:
    """`files` are those of the repository at `root`, as they are written."""
    gate = next((manifest for manifest in files.manifests if manifest.ref == GATE), None)
    if gate is None or not isinstance(gate.resource, SecurityGate):
        message = "These files have no SecurityGate 'default' to hold the quota. Run this where it is."
        raise StalledError("NotFound", message)
    result = Scaffold()
    policies = Path(gate.file).parent
    namespace_file, source_file = (root / FOLDER / team.name / name for name in ("namespace.yaml", "source.yaml"))
    key_file = root / manifests_folder(team.name) / "key.yaml"
    if team.has_own_repository:
        key_file = policies / f"{team.name}-key.yaml"
    result.new = {namespace_file: _namespace(team), source_file: _source(team), key_file: _key(team)}
    to_sign = []

    if any(quota.namespace == team.name for quota in gate.resource.spec.quotas):
        result.notes.append(f"{gate.file} already has a quota for '{team.name}', which stays as it is.")
    else:
        result.edited[Path(gate.file)] = _with_quota(gate, team)
        to_sign.append(Path(gate.file))
    if team.wants_sandbox or not _has_sandbox(team, files):
        result.new[sandbox_file := policies / f"{team.name}-sandbox.yaml"] = _sandbox(team)
        to_sign.append(sandbox_file)
        result.notes.append(f"The team's Swarms get their Sandbox with `sandbox: {team.name}`.")
    signed_kinds = gate.resource.spec.kinds_to_sign
    to_sign += [path for kind, path in (("VirtualKey", key_file), ("GitSource", source_file)) if kind in signed_kinds]
    _refuse_twins(team, files, result)
    result.edited |= _kustomization(root, Path(gate.file), [path for path in result.new if path.parent == policies])

    result.steps = [
        f"kubectl apply -f {_quoted(namespace_file)}",
        *([f"omc sign {_quoted(*to_sign)} --key ~/.ssh/id_ed25519"] if to_sign else []),
        f"git add {_quoted(*result.new, *result.edited)}",
        f"git commit -m 'Add the team {team.name}'",
        *(["git push"] if has_remote else []),
        f"kubectl apply -f {_quoted(source_file)}",
    ]
    if to_sign:
        result.notes.append("If the cluster needs several signers, each runs `omc sign` before the commit.")
    place = team.source.url if team.has_own_repository else key_file.parent
    result.notes.append(f"The team's manifests go in {place}, each with `namespace: {team.name}`.")
    if team.has_own_repository:
        result.notes.append("Its source reports NoManifests until the first is there.")
    return result


def _quoted(*paths: Path) -> str:
    return shlex.join(map(str, paths))


def _has_sandbox(team: Team, files: Loaded) -> bool:
    specs = (each.resource.spec for each in files.manifests if isinstance(each.resource, Sandbox))
    return any(not spec.revoked and (spec.namespaces is None or team.name in spec.namespaces) for spec in specs)


def _refuse_twins(team: Team, files: Loaded, result: Scaffold) -> None:
    """A second file for one object would stop the source."""
    refs = {("VirtualKey", team.name, "default"), ("GitSource", "", team.name)}
    if any(path.name == f"{team.name}-sandbox.yaml" for path in result.new):
        refs.add(("Sandbox", "", team.name))
    for manifest in files.manifests:
        if manifest.ref in refs:
            raise StalledError("FileExists", f"{manifest.origin} already has {manifest.ref}. Nothing was written.")


def _with_quota(gate: Manifest, team: Team) -> Text:
    text = Text.decode(Path(gate.file).read_bytes())
    quotas = (*editor.locate(text.content, gate.node), "spec", "quotas")
    entry = {"namespace": team.name, "budget": team.quota.as_written()}
    if present := editor.value_at(text.content, quotas):
        return text._replace(content=editor.insert(text.content, (*quotas, len(present)), entry, plain=True))
    return text._replace(content=editor.set_value(text.content, quotas, [entry]))


def _kustomization(root: Path, gate_file: Path, added: list[Path]) -> dict[Path, Text]:
    """The one that lists the gate's file must list its new neighbours too."""
    folders = [each for each in gate_file.resolve().parents if each.is_relative_to(root.resolve())] if added else []
    for path in (folder / name for folder in folders for name in NAMES if (folder / name).is_file()):
        try:
            text = Text.decode(path.read_bytes())
            listed = editor.value_at(text.content, (0, "resources")) if parse(text.content) else None
        except Unreadable as error:
            raise StalledError("InvalidManifest", f"{path}: {error.message}") from None
        if isinstance(listed, list) and gate_file.resolve() in [(path.parent / str(it)).resolve() for it in listed]:
            content = text.content
            for index, file in enumerate(added, len(listed)):
                entry = file.resolve().relative_to(path.parent).as_posix()
                content = editor.insert(content, (0, "resources", index), entry, plain=True)
            return {root / path.relative_to(root.resolve()): text._replace(content=content)}
    return {}


def _resource(kind: str, metadata: Json, spec: Json) -> Json:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}


def _namespace(team: Team) -> str:
    groups = {"godotz-team": team.group, "godotz-viewer": team.viewers}
    bindings = [
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "RoleBinding",
            "metadata": {"name": role, "namespace": team.name},
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": _RBAC, "kind": "Group", "name": group}],
        }
        for role, group in groups.items()
        if group
    ]
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team.name}}
    return "# No GitSource applies these. An administrator does, with kubectl.\n" + to_yaml([namespace, *bindings])


def _source(team: Team) -> str:
    source = _resource("GitSource", {"name": team.name}, team.source.as_written())
    return "# No GitSource applies another. An administrator does, with kubectl.\n" + to_yaml([source])


def _key(team: Team) -> str:
    key = _resource("VirtualKey", {"name": "default", "namespace": team.name}, {"budget": team.quota.as_written()})
    return '# Swarms spend from the key named "default" unless they name another.\n' + to_yaml([key])


def _sandbox(team: Team) -> str:
    spec = {"namespaces": [team.name], "toolchain": [], "network": {"allow": []}, "secrets": []}
    heading = "# What the team's agents are permitted. It has no effect until it is signed.\n"
    return heading + to_yaml([_resource("Sandbox", {"name": team.name}, spec)])
