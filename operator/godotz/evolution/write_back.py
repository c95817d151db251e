"""Writes edits into the repository that declares their target. Nothing is checked out, and nothing is forced."""

import codecs
import posixpath
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from godotz.api.agent import is_prompt_path
from godotz.api.base import Ref
from godotz.api.findings import FieldPath
from godotz.api.gitsource import GitSourceSpec
from godotz.api.names import DEFAULT_NAMESPACE
from godotz.api.values import Json
from godotz.errors import StalledError
from godotz.evolution.edits import Edit, applied, document_of
from godotz.files import editor
from godotz.files.documents import Text
from godotz.files.kustomize import kustomization_in
from godotz.files.loader import Manifest, load
from godotz.files.tree import Place, Tree
from godotz.git.mirror import Mirror
from godotz.git.remote import Remote

_EMAIL = "godotz@localhost"
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in {"NAME": "godotz", "EMAIL": _EMAIL}.items()
}


@dataclass(frozen=True)
class Proposal:
    target: Ref
    edits: list[Edit]
    message: str
    branch: str
    """For when the followed branch may not be written."""
    may_commit: bool


def write_back(source: GitSourceSpec, secret: Mapping[str, bytes], proposal: Proposal) -> tuple[str, str] | None:
    """Returns a reason and a message, or None if the repository does not declare the target."""
    # A pinned source does not follow its branch. Whoever does has not had the change measured.
    may_commit = proposal.may_commit and not (source.tag or source.commit)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "git")
        mirror = Mirror(folder)
        head = mirror.fetch(source.url, f"refs/heads/{source.branch}", secret)
        with mirror.tree(head) as tree:
            files = edited_files(tree, source.path, proposal.target, proposal.edits)
        if not files:
            return None if files is None else ("NothingToWrite", f"{source.branch} needs no change.")
        with Remote.open(folder, source.url, secret, _IDENTITY) as remote:
            commit = _commit(remote, head, files, proposal.message, Path(scratch, "blob"))
            if may_commit and _push(remote, source.url, commit, source.branch):
                return "Committed", f"It is {commit[:12]} on {source.branch}."
            is_there = remote.attempt("ls-remote", "--heads", "--", source.url, f"refs/heads/{proposal.branch}")[1]
            if is_there or _push(remote, source.url, commit, proposal.branch):
                pin = ", and move the source's tag or commit there" if source.tag or source.commit else ""
                return "Branched", f"Merge the branch {proposal.branch}{pin}."
    raise StalledError(
        "PushFailed", f"{source.url} refuses the branch {proposal.branch}. Let the source's Secret write."
    )


def promotion_branch(mutation: Ref, version: int) -> str:
    return f"godotz/mutation-{mutation.namespace}-{mutation.name}-{version}"


def has_branch(url: str, secret: Mapping[str, bytes], branch: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch, Remote.open(Path(scratch), url, secret) as remote:
        return remote.has_branch(branch)


def remove_branch(url: str, secret: Mapping[str, bytes], branch: str) -> str:
    """Unless a person has added to it, even while this runs. Returns a sentence that says which."""
    ref = f"refs/heads/{branch}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "git")
        try:
            head = Mirror(folder).fetch(url, ref, secret)
        except StalledError as error:
            if error.reason != "BranchNotFound":
                raise
            return f"The branch {branch} is gone."
        with Remote.open(folder, url, secret) as remote:
            if remote.git("log", "-1", "--format=%ae %ce", head).split() != [_EMAIL, _EMAIL]:
                return f"The branch {branch} stays, since a person has added to it. Do not merge it."
            status, _, errors = remote.attempt("push", f"--force-with-lease={ref}:{head}", "--", url, f":{ref}")
            if status and "[remote rejected]" in errors:
                return f"The server refuses to remove the branch {branch}. Remove it, and do not merge it."
            if status:
                raise remote.failure("PushFailed", "push to", errors)
    return f"The branch {branch} is removed."


def _commit(remote: Remote, parent: str, files: dict[str, bytes], message: str, blob: Path) -> str:
    remote.git("read-tree", parent)
    for path, content in files.items():
        blob.write_bytes(content)
        mode = remote.git("ls-tree", parent, "--", path)[:6]
        if not mode.startswith("100"):
            raise StalledError("CannotEdit", f"{path} is reached through a link. Make the change by hand.")
        remote.git("update-index", "--cacheinfo", f"{mode},{remote.git('hash-object', '-w', str(blob))},{path}")
    return remote.git("commit-tree", remote.git("write-tree"), "-p", parent, "-m", message)


def _push(remote: Remote, url: str, commit: str, branch: str) -> bool:
    """False if the server protects the branch. If the branch has only moved on, the error says to try again."""
    status, _, errors = remote.attempt("push", "--", url, f"{commit}:refs/heads/{branch}")
    if status and ("[remote rejected]" not in errors or "cannot lock ref" in errors):
        raise remote.failure("PushFailed", "push to", errors)
    return not status


@dataclass
class _Edited:
    tree: Tree
    files: dict[str, bytes] = field(default_factory=dict)

    def manifests(self, under: str) -> list[str]:
        return self.tree.manifests(under)

    def read(self, path: str) -> bytes:
        return self.files.get(posixpath.normpath(path)) or self.tree.read(path)

    def look(self, path: str) -> Place:
        return self.tree.look(path)

    def declared(self, under: str, target: Ref) -> dict[Ref, Manifest]:
        loaded = load(self, [under], target.namespace or DEFAULT_NAMESPACE)
        if loaded.problems and not loaded.manifests:  # Flux may build a kustomization that we do not
            loaded = load(self, [under], target.namespace or DEFAULT_NAMESPACE, build=False)
        if loaded.problems and not any(manifest.ref == target for manifest in loaded.manifests):
            raise StalledError("CannotEdit", f"It may be in a file that is not valid: {loaded.problems[0]}")
        return {manifest.ref: manifest for manifest in loaded.manifests}


def edited_files(tree: Tree, under: str, target: Ref, edits: list[Edit]) -> dict[str, bytes] | None:
    """Only for the edits whose field still has the value that they replace, since a person's edit wins."""
    edited = _Edited(tree)
    before = edited.declared(under, target)
    if target not in before:
        return None
    manifest = before[target]
    document = document_of(before[target].data)
    if manifest.is_generated:
        raise StalledError("CannotEdit", f"{manifest.file} generates or renames {target}. Make the change by hand.")
    if posixpath.relpath(manifest.file, under or ".").startswith("../") and kustomization_in(tree, under):
        raise StalledError(
            "CannotEdit", f"{manifest.file} is in a base that others may share. Make the change by hand."
        )
    place = editor.locate(Text.decode(tree.read(manifest.file)).content, manifest.node)
    place += () if manifest.is_bare or target.kind == "ConfigMap" else ("spec",)
    for edit in edits:
        if edit.fits(document):
            try:
                edited.files |= _with_edit(edited, posixpath.normpath(manifest.file), place, document, edit)
            except LookupError:
                message = f"{edit.field} is not in {manifest.file}, but in a patch. Make the change by hand."
                raise StalledError("CannotEdit", message) from None
            document = applied(document, [edit])
    expected = {ref: document_of(each.data) for ref, each in before.items()} | {target: document}
    found = {ref: document_of(each.data) for ref, each in edited.declared(under, target).items()}
    for each in (document, found.get(target, {})):
        each.pop("skillFolders", None)  # they follow from the agents' skills
    if found != expected:
        raise StalledError("CannotEdit", f"{manifest.file} cannot take the change without another. Make it by hand.")
    return edited.files


def _with_edit(tree: Tree, file: str, place: FieldPath, document: Json, edit: Edit) -> dict[str, bytes]:
    text = Text.decode(tree.read(file))
    path = (*place, *edit.path)
    if edit.path[0] == "agents":
        ids = [agent["id"] for agent in document["agents"]]
        path = (*place, "agents", ids.index(edit.path[1]) if edit.path[1] in ids else edit.position, *edit.path[2:])
    written = editor.value_at(text.content, path)
    if edit.path[2:] == ("prompt",) and edit.after and isinstance(written, str) and is_prompt_path(written):
        file = posixpath.normpath(posixpath.join(posixpath.dirname(file), written.strip()))
        return {file: _prompt_file(Text.decode(tree.read(file)), edit.after)}
    if edit.after is None:
        is_last_key = len(edit.path) == 2 and edit.path[0] != "agents" and len(document[edit.path[0]]) == 1
        content = editor.remove(text.content, path[:-1] if is_last_key else path)
    elif isinstance(path[-1], int):
        content = editor.insert(text.content, path, edit.after)
    else:
        content = editor.set_value(text.content, path, edit.after)
    return {file: text._replace(content=content).encode()}


def _prompt_file(old: Text, prompt: str) -> bytes:
    """Saved as the old one was. The loader drops a first U+FEFF and a CR before each LF, so those get one to spare."""
    line_end = "\r\n" if "\r\n" in old.content or "\r\n" in prompt else "\n"
    mark = old.byte_order_mark or (codecs.BOM_UTF8 if prompt.startswith("\ufeff") else b"")
    return Text(prompt.replace("\n", line_end), old.encoding, mark).encode()
