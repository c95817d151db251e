"""From files to manifests: picks ours out, checks them, and inlines their prompts and skills."""

import json
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TypeVar

from pydantic import ValidationError

from godotz.api import KINDS, Resource, Swarm, SwarmRun, Tool
from godotz.api.agent import is_prompt_path
from godotz.api.base import Model, Ref
from godotz.api.child_command import name_of_file
from godotz.api.findings import FieldPath, Finding, explain, spell
from godotz.api.names import API_VERSION, DEFAULT_NAMESPACE, GROUP
from godotz.api.skill_folder import INSTRUCTIONS, SkillFolder, is_skill_path
from godotz.api.swarm import SwarmSpec
from godotz.api.tool import ToolSpec, is_script_path
from godotz.api.values import Json
from godotz.errors import StalledError, count, nearest, suggest
from godotz.files import kustomize, sizes, skills
from godotz.files.documents import Document, Node, Problem, Text, Unreadable, parse
from godotz.files.envelope import ConfigMapFile, Envelope
from godotz.files.tree import Tree
from godotz.swarm.planning import validation

M = TypeVar("M", bound=Model)
_MAX_PROBLEMS_SHOWN = 20


@dataclass
class Manifest:
    file: str
    node: Node
    is_bare: bool = False
    """A swarm file without apiVersion, kind and metadata: all of it is the spec."""
    data: Json = field(default_factory=dict)
    """As it goes to the cluster."""
    resource: Resource | None = None
    """None for a ConfigMap."""
    is_generated: bool = False
    """By kustomize, so that no file has it to edit."""

    @property
    def ref(self) -> Ref:
        return Ref.of(self.data)

    @property
    def origin(self) -> str:
        return f"{self.file}:{self.node.line}"

    def problem(self, path: FieldPath, message: str) -> Problem:
        """At a path from the top of the manifest."""
        if self.is_bare:
            path = path[1:]  # metadata.name is the file's name field, too
        shown = path[1:] if path[:1] == ("spec",) and path[1:] else path
        return Problem(self.file, self.node.line_of(path), f"{spell(shown)}: {message}" if shown else message)

    def problems(self, findings: Iterable[Finding], under: FieldPath = ("spec",)) -> list[Problem]:
        return [self.problem((*under, *finding.path), finding.message) for finding in findings]


@dataclass
class Loaded:
    manifests: list[Manifest] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    skill_folders: set[str] = field(default_factory=set)
    """The real paths of those that its Swarms name."""
    namespaces: set[str] = field(default_factory=set)
    """Those that the files declare, and that are left out."""

    def swarms(self, namespace: str) -> dict[str, SwarmSpec]:
        found = (manifest.resource for manifest in self.manifests)
        return {each.name: each.spec for each in found if isinstance(each, Swarm) and each.namespace == namespace}

    def valid(self) -> list[Manifest]:
        if not self.problems:
            return self.manifests
        lines = [str(problem) for problem in self.problems[:_MAX_PROBLEMS_SHOWN]]
        if more := len(self.problems) - len(lines):
            lines.append(f"and {count(more, 'more problem')}")
        raise StalledError("InvalidManifest", "\n".join(lines))


class _Invalid(Exception):
    def __init__(self, *problems: Problem) -> None:
        self.problems = problems


def load(tree: Tree, paths: Iterable[str], namespace: str = DEFAULT_NAMESPACE, *, build: bool = True) -> Loaded:
    """`namespace` is for the namespaced objects that name none. Without `build`, a kustomization is passed over."""
    paths = list(paths)
    loaded = _Loader(tree, namespace, build, ()).load(paths)
    # Only now is it known which YAML and JSON files are a skill's assets, which must not be applied.
    files = {each.file for part in (loaded.manifests, loaded.problems, loaded.warnings) for each in part}
    if assets := {file for file in files if is_in_skill(tree, file, loaded.skill_folders)}:
        return _Loader(tree, namespace, build, assets).load(paths)
    return loaded


def is_in_skill(tree: Tree, file: str, skill_folders: Collection[str]) -> bool:
    try:
        return any(PurePosixPath(tree.look(file).real_path).is_relative_to(folder) for folder in skill_folders)
    except Unreadable:
        return False


class _Loader:
    def __init__(self, tree: Tree, namespace: str, build: bool, left_out: Collection[str]) -> None:
        self._tree = tree
        self._left_out = left_out
        self._build = build
        self._namespace = namespace
        self._files: set[str] = set()
        self._seen: dict[Ref, Manifest] = {}
        self.loaded = Loaded()

    def load(self, paths: list[str]) -> Loaded:
        for path in paths:
            self._add_path(path)
        self._link_children()
        return self.loaded

    def _add_path(self, path: str) -> None:
        try:
            files = [file for file in self._tree.manifests(path) if file not in self._left_out]
        except Unreadable as error:
            self.loaded.problems.append(Problem(path, error.line, error.message))
            return
        if self._build and files != [path] and (kustomization := kustomize.kustomization_in(self._tree, path, files)):
            self._add_kustomization(kustomization)
            return
        for file in files:
            if self._build and posixpath.basename(file) in kustomize.NAMES:
                message = "is not built, and the files beside it are read as they are; give its folder as the path"
                self.loaded.warnings.append(Problem(file, 0, message))
            self._add_file(file)

    def _add_kustomization(self, file: str) -> None:
        try:
            built = kustomize.build(self._tree, file)
        except kustomize.Unbuildable as error:
            self.loaded.problems.append(error.problem)
            return
        for each in built:
            self._files.add(each.file)
            if _is_ours(each.data):
                if "\x85" in json.dumps(each.node.data(), ensure_ascii=False):
                    message = "holds U+0085, which kustomize turns into a space; write \\n or a space instead"
                    self.loaded.warnings.append(Problem(each.file, each.node.line, message))
                self._try_to_add(Manifest(each.file, each.node, is_generated=each.is_generated), each.data)
            else:
                self._leave_out(each.file, each.node, each.data)

    def _link_children(self) -> None:
        """A file that an `omc swarm run` names is read too, and its Swarm is the child."""
        for manifest in self.loaded.manifests:  # which grows meanwhile
            resource = manifest.resource
            spec, under = _swarm_spec(manifest.resource)
            for index, agent in enumerate(spec.agents if spec else ()):
                if resource and agent.swarm_file:
                    try:
                        agent.swarm = self._swarm_in(_path_beside(manifest, agent.swarm_file), resource.namespace)
                    except Unreadable as error:
                        message = f"{agent.swarm_file}: {error.message}"
                        self.loaded.problems.append(manifest.problem((*under, "agents", index, "cmd"), message))
                    manifest.data["spec"] = resource.spec.as_written()

    def _swarm_in(self, file: str, namespace: str) -> str:
        self._tree.read(file)
        self._add_file(file)
        refs = [m.ref for m in self.loaded.manifests if posixpath.normpath(m.file) == file and m.ref.kind == "Swarm"]
        if len(refs) != 1 or refs[0].namespace != namespace:
            raise Unreadable(0, f"must hold exactly one valid Swarm, in the namespace '{namespace}'")
        return refs[0].name

    def _add_file(self, file: str) -> None:
        if posixpath.normpath(file) in self._files:
            return
        self._files.add(posixpath.normpath(file))
        raw = b""
        try:
            raw = self._tree.read(file)
            documents = parse(Text.decode(raw).content)
        except Unreadable as error:
            # Skipping a broken file could prune its objects. Only JSON is too often someone else's dialect.
            if not (raw and file.endswith(".json")) or _mentions_ours(raw):
                self.loaded.problems.append(Problem(file, error.line, error.message))
            return
        for document in documents:
            self._add_document(file, document)

    def _add_document(self, file: str, document: Document) -> None:
        ours = []
        for node in document.root.objects():
            data = node.data()
            if _is_ours(data) or _is_bare_swarm(data):
                ours.append((Manifest(file, node, is_bare=not _is_ours(data)), data))
            elif "apiVersion" in data and data.get("kind") not in (None, "Kustomization"):
                self._leave_out(file, node, data)
        if not ours:
            return
        self.loaded.warnings += [Problem(file, *warning) for warning in document.warnings]
        self.loaded.problems += [Problem(file, *fault) for fault in document.faults]
        for manifest, data in [] if document.faults else ours:
            self._try_to_add(manifest, _wrap(file, data) if manifest.is_bare else data)

    def _leave_out(self, file: str, node: Node, data: Json) -> None:
        match data:
            case {"kind": "Namespace", "metadata": {"name": str(name)}}:
                self.loaded.namespaces.add(name)
        message = f"{data['kind']} is left out: godotz applies only its own kinds and ConfigMaps"
        self.loaded.warnings.append(Problem(file, node.line, message))

    def _try_to_add(self, manifest: Manifest, data: Json) -> None:
        try:
            self._add(manifest, data)
        except _Invalid as invalid:
            self.loaded.problems += sorted(set(invalid.problems))

    def _add(self, manifest: Manifest, data: Json) -> None:
        if data.get("kind") == "ConfigMap":
            manifest.data = _parse(ConfigMapFile, data, manifest).as_written()
            manifest.data["metadata"].setdefault("namespace", self._namespace)
        else:
            self._read_resource(manifest, data)
        if excess := sizes.excess(manifest.data):
            raise _Invalid(manifest.problem(excess.path, excess.message))
        first = self._seen.setdefault(manifest.ref, manifest)
        if first is not manifest:
            message = f"{manifest.ref} is already defined at {first.origin}; rename or remove one"
            raise _Invalid(manifest.problem(("metadata", "name"), message))
        self.loaded.manifests.append(manifest)

    def _read_resource(self, manifest: Manifest, data: Json) -> None:
        envelope = _parse(Envelope, data, manifest)
        if envelope.api_version != API_VERSION:
            raise _Invalid(
                manifest.problem(("apiVersion",), f"'{envelope.api_version}' is unknown; write {API_VERSION}")
            )
        kind = KINDS.get(envelope.kind)
        if kind is None:
            raise _Invalid(manifest.problem(("kind",), f"no kind '{envelope.kind}'; {suggest(envelope.kind, KINDS)}"))
        if len(envelope.metadata.name) > kind.max_name_length:
            message = f"a {envelope.kind}'s name has at most {kind.max_name_length} characters; shorten it"
            raise _Invalid(manifest.problem(("metadata", "name"), message))

        spec = _parse(kind.spec_type(), envelope.spec, manifest, ("spec",))
        # kubectl ignores a namespace on a cluster-scoped kind, and kustomize adds one.
        envelope.metadata.namespace = (envelope.metadata.namespace or self._namespace) if kind.namespaced else None
        manifest.data = envelope.as_written()
        manifest.resource = resource = kind.parse(manifest.data | {"spec": spec})
        swarm, under = _swarm_spec(resource)
        if swarm:
            name = resource.spec.swarm if isinstance(resource, SwarmRun) else resource.name
            self._complete_swarm(manifest, swarm, name, under)
        elif isinstance(resource, Tool):
            self._complete_tool(manifest, resource.spec)
        manifest.data["spec"] = resource.spec.as_written()

    def _complete_swarm(self, manifest: Manifest, spec: SwarmSpec, name: str, under: FieldPath) -> None:
        findings = list(self._add_skill_folders(manifest, spec))
        for index, agent in enumerate(spec.agents):
            if agent.prompt and is_prompt_path(agent.prompt):
                try:
                    agent.prompt = self._beside(manifest, agent.prompt, is_prompt_path)
                except Unreadable as error:
                    findings.append(Finding(("agents", index, "prompt"), "PromptNotFound", error.message))
        findings += validation.findings(spec, name)
        if findings:
            raise _Invalid(*manifest.problems(findings, under))

    def _add_skill_folders(self, manifest: Manifest, spec: SwarmSpec) -> Iterator[Finding]:
        """One that the spec already has, as after `omc render`, is only checked."""
        names: dict[str, str] = {}
        for index, agent in enumerate(spec.agents):
            paths = list(dict.fromkeys(filter(is_skill_path, agent.skills)))
            for path in (each for each in paths if each not in names):
                try:
                    contents = known.contents if (known := spec.skill_folder(path)) else self._skill(manifest, path)
                    names[path] = skills.skill_of(contents, path).name
                    if not known:
                        spec.skill_folders = [*spec.skill_folders, SkillFolder.of(path, contents)]
                except Unreadable as error:
                    yield Finding(("agents", index, "skills"), "PromptNotFound", f"{path}: {error.message}")
            if agent.harness and (clash := skills.clash([names[path] for path in paths if path in names])):
                yield Finding(("agents", index, "skills"), "InvalidSpec", clash)

    def _skill(self, manifest: Manifest, written: str) -> dict[str, bytes]:
        folder = skills.folder_named(_path_beside(manifest, written))
        place = self._tree.look(folder)
        if INSTRUCTIONS in (place.names or ()):
            if is_in_skill(self._tree, manifest.file, [place.real_path]):
                raise Unreadable(0, "holds the Swarm's own file; give the skill a folder of its own")
            self.loaded.skill_folders.add(place.real_path)
        return skills.read_folder(self._tree, folder)

    def _complete_tool(self, manifest: Manifest, spec: ToolSpec) -> None:
        try:
            if spec.script and is_script_path(spec.script):
                spec.script = self._beside(manifest, spec.script, is_script_path)
        except Unreadable as error:
            raise _Invalid(manifest.problem(("spec", "script"), error.message)) from None

    def _beside(self, manifest: Manifest, written: str, is_path: Callable[[str], bool]) -> str:
        """The text of a file that a manifest names."""
        path = written.strip()
        try:
            path = _path_beside(manifest, path)
            # Line ends depend on who checked the file out, and the text is signed.
            text = Text.decode(self._tree.read(path)).content.replace("\r\n", "\n")
            if not text.strip() or is_path(text):
                raise Unreadable(0, "holds nothing to use; write it, or remove the field")
        except Unreadable as error:
            raise Unreadable(0, f"{path}: {error.message}") from None
        return text


def _path_beside(manifest: Manifest, written: str) -> str:
    if written.startswith("/"):
        raise Unreadable(0, "the path starts at the YAML file's folder; remove the leading '/'")
    return posixpath.normpath(posixpath.join(posixpath.dirname(manifest.file), written))


def _swarm_spec(resource: Resource | None) -> tuple[SwarmSpec | None, FieldPath]:
    if isinstance(resource, SwarmRun):
        return resource.spec.inline, ("spec", "inline")
    return resource.spec if isinstance(resource, Swarm) else None, ("spec",)


def _parse(model: type[M], data: Json, manifest: Manifest, under: FieldPath = ()) -> M:
    try:
        return model.parse(data)
    except ValidationError as error:
        raise _Invalid(*manifest.problems(explain(model, error), under)) from None


def _is_ours(data: Json) -> bool:
    """Also with a slip in apiVersion or kind: skipping the object would get it pruned."""
    group = str(data.get("apiVersion") or "").partition("/")[0]
    kind = str(data.get("kind"))
    if kind == "ConfigMap" or "godotz" in group.lower():
        return True
    return kind in KINDS and ("." not in group or nearest(group.removesuffix(".ai"), ["godotz"]) is not None)


def _mentions_ours(raw: bytes) -> bool:
    text = raw.replace(b"\0", b"")  # which UTF-16 has between the letters
    return any(word in text for word in (GROUP.encode(), b'"agents"', b'"ConfigMap"'))


def _is_bare_swarm(data: Json) -> bool:
    if "apiVersion" in data or "kind" in data:
        return False
    agents = data.get(nearest("agents", data) or "")
    listed = agents if isinstance(agents, list) else [agents]  # also with its dash left out
    if any(isinstance(agent, dict) and "id" in agent for agent in listed):
        return True
    return "agents" in data and "name" in data and str(data.get("version")) == "1"


def _wrap(file: str, spec: Json) -> Json:
    name = spec.get("name") or name_of_file(file)
    return {"apiVersion": API_VERSION, "kind": "Swarm", "metadata": {"name": name}, "spec": spec}
