import re
from typing import Annotated

from pydantic import Field

from godotz.api.base import Column, Model, Resource, Rule, Spec, Status
from godotz.api.gitsource import Branch, GitUrl, SecretRef
from godotz.api.skill_folder import INSTRUCTIONS, MOST_FILES, BinaryFiles, contents_of
from godotz.api.values import COMMIT_ID, Duration, digest


class SkillRepository(Model):
    url: GitUrl
    """The repository, over HTTPS or SSH. A path works only in the trust domain `local`."""
    ref: Branch = "HEAD"
    """A branch, a tag or a full commit id. Where Skills must be signed, only a commit id."""
    path: Annotated[str, Field(min_length=1, max_length=1024)] = "."
    """The folder that has the SKILL.md."""
    secret_ref: SecretRef | None = None
    """Credentials in the Skill's namespace, as for a GitSource. No agent or worker sees them."""
    interval: Duration = "10m"
    """How often to look whether a branch or tag has moved, at most once a second."""

    rules = (
        Rule(
            "path must stay inside the repository; remove the leading '/' or the '..'",
            "!has(self.path) || !(self.path.startsWith('/') || self.path.matches('(^|/)[.][.](/|$)'))",
            lambda git: not git.path.startswith("/") and ".." not in git.path.split("/"),
            field="path",
        ),
    )

    @property
    def is_pinned(self) -> bool:
        return bool(re.fullmatch(COMMIT_ID, self.ref))

    @property
    def identity(self) -> str:
        """Of what is fetched, and with whose rights."""
        return digest([self.url, self.ref, self.path, self.secret_ref.name if self.secret_ref else None])


class SkillSpec(Spec):
    git: SkillRepository | None = None
    """A folder of a git repository, which the operator fetches."""
    files: dict[str, str] | None = Field(None, max_length=MOST_FILES)
    """SKILL.md and the other texts, by their paths in the folder. With binaryFiles, at most 512 KiB."""
    binary_files: BinaryFiles | None = None
    """The files that are not text, in base64."""

    rules = (
        Rule(
            "a Skill has its files in one place; set either git or files",
            "has(self.git) ? !has(self.files) && !has(self.binaryFiles) : has(self.files)",
            lambda spec: (spec.files is None and spec.binary_files is None) if spec.git else spec.files is not None,
        ),
        Rule(
            f"a skill needs a {INSTRUCTIONS}; add it as text",
            f"!has(self.files) || '{INSTRUCTIONS}' in self.files",
            lambda spec: spec.files is None or INSTRUCTIONS in spec.files,
            field="files",
        ),
    )

    @property
    def contents(self) -> dict[str, bytes]:
        return contents_of(self.files or {}, self.binary_files or {})


class SkillStatus(Status):
    description: str | None = None
    """From its SKILL.md. This and its name are all that a prompt has of it."""
    commit: str | None = None
    """The commit whose files new runs get."""
    digest: str | None = None
    """Of the files that new runs get."""
    files: int | None = None
    """How many files it has."""


class Skill(Resource):
    """A folder with a SKILL.md, in the Agent Skills format. Agents name it in skills, and know it by this name."""

    namespaced = True
    max_name_length = 64
    columns = (
        Column("Files", ".status.files", "integer"),
        Column("Commit", ".status.commit"),
        Column("Description", ".status.description", priority=1),
    )

    spec: SkillSpec
    """Its files, or where they are."""
    status: SkillStatus = Field(default_factory=SkillStatus)
    """What new runs get."""
