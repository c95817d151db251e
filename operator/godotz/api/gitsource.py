from typing import Annotated, Literal

from pydantic import Field

from godotz.api.base import Column, Model, Resource, Rule, Spec, Status
from godotz.api.names import is_reserved_namespace
from godotz.api.values import COMMIT_ID, Duration, NamespaceName, ObjectName, matching, published

_HOST = r"([A-Za-z0-9][-A-Za-z0-9._]*|\[[0-9A-Fa-f:.]+\])"
_USER = r"([A-Za-z0-9_][-A-Za-z0-9._]*@)?"
_URL = (
    rf"(https?://|ssh://{_USER}){_HOST}(:[0-9]{{1,5}})?/\S+"
    rf"|{_USER}{_HOST}:([^\s:/]|/[^\s/])\S*"
    r"|(file://)?/[^\n]+"
)
_BRANCH = r"[A-Za-z0-9_][-A-Za-z0-9._/+@#]*"

GitUrl = Annotated[
    str,
    published(_URL, 2048),
    matching(
        _URL,
        "a git URL such as https://host/repo.git, git@host:repo.git or /path/to/repo "
        "(credentials go in secretRef, not in the URL)",
    ),
]
Branch = Annotated[str, published(_BRANCH, 255), matching(_BRANCH, "a branch's name")]
Tag = Annotated[str, published(_BRANCH, 255), matching(_BRANCH, "a tag's name")]
Commit = Annotated[str, published(COMMIT_ID, 40), matching(COMMIT_ID, "a commit's full id")]


class SecretRef(Model):
    name: ObjectName
    """Name of the Secret. Its annotation godotz.ai/allow-hosts must list the repository's host."""


class GitSourceSpec(Spec):
    url: GitUrl
    """The repository, over HTTPS or SSH, or a path on the operator's machine."""
    branch: Branch = "main"
    """The branch to follow. Beside tag or commit, the one for which Mutations are proposed."""
    tag: Tag | None = None
    """A tag to apply in place of the branch. It is followed if it moves."""
    commit: Commit | None = None
    """A commit to apply in place of the branch."""
    path: str = Field(".", max_length=1024)
    """The folder whose YAML is applied, with its subfolders. One with a kustomization.yaml is built by kustomize."""
    interval: Duration = "1m"
    """How often to fetch, at most once a second. Drift is undone at once, whatever the interval."""
    apply: bool = True
    """False where Flux or Argo CD applies the repository. This source then only writes Mutations back."""
    write_back: Literal["Commit", "Branch", "Never"] = "Commit"
    """How a promoted Mutation reaches git. A protected branch, a signed object, and a source with a tag or a
    commit get a branch in any case."""
    prune: bool = True
    """Deletes what this source applied once it is gone from git."""
    prune_delay: Duration | None = None
    """How long an object that is gone from git is kept, and goes on working, so that another source can take it.
    Absent: it is deleted at once, unless another source declares it."""
    namespaces: list[NamespaceName] | None = Field(None, min_length=1, max_length=256)
    """Confines the source to these namespaces, and so to no cluster-scoped kinds. Absent: all but
    godotz-system and kube-*."""
    secret_ref: SecretRef | None = None
    """Credentials in godotz-system, under Flux's keys: username and password, token, bearerToken or a GitHub App's,
    and ca.crt for HTTPS; identity and known_hosts for SSH."""
    webhook_secret_ref: SecretRef | None = None
    """A Secret in godotz-system, with whose key token a forge signs a push to /hooks/git/<name>. It fetches at once."""
    suspend: bool = False
    """Stops fetching, applying and undoing drift."""

    rules = (
        Rule(
            "a source applies one revision; keep either tag or commit",
            "!(has(self.tag) && has(self.commit))",
            lambda spec: not (spec.tag and spec.commit),
            field="commit",
        ),
        Rule(
            "path must stay inside the repository; remove the leading '/' or the '..'",
            "!has(self.path) || !(self.path.startsWith('/') || self.path.matches('(^|/)[.][.](/|$)'))",
            lambda spec: not spec.path.startswith("/") and ".." not in spec.path.split("/"),
            field="path",
        ),
        Rule(
            "no source may write to godotz-system or kube-*; remove it from namespaces",
            "!has(self.namespaces) || self.namespaces.all(n, n != 'godotz-system' && !n.startsWith('kube-'))",
            lambda spec: not any(map(is_reserved_namespace, spec.namespaces or ())),
            field="namespaces",
        ),
    )

    @property
    def ref(self) -> str:
        """What is fetched."""
        return self.commit or (f"refs/tags/{self.tag}" if self.tag else f"refs/heads/{self.branch}")


class GitSourceStatus(Status):
    applied_revision: str | None = None
    """The commit that is in force."""
    attempted_revision: str | None = None
    """The newest commit that was fetched."""
    objects: int | None = None
    """How many objects the commit in force has."""


class GitSource(Resource):
    """A git branch, tag or commit whose manifests the operator applies, prunes and keeps free of drift."""

    namespaced = False
    max_name_length = 63
    columns = (Column("Revision", ".status.appliedRevision"), Column("Objects", ".status.objects", "integer"))

    spec: GitSourceSpec
    """The repository, and what it may write."""
    status: GitSourceStatus = Field(default_factory=GitSourceStatus)
    """What has been applied."""
