"""Issues, pull requests and what happens on them, in one form for every forge."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from godotz.api.trigger import Permission


class IssueKey(NamedTuple):
    """GitLab numbers its issues and its merge requests apart."""

    number: int
    is_pull_request: bool = False

    def __str__(self) -> str:
        return f"{'pull request' if self.is_pull_request else 'issue'} {self.number}"


@dataclass(frozen=True)
class User:
    name: str
    """The login. Empty for an account that has been deleted."""
    id: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Rights:
    """What the forge says of one user on the repository."""

    permission: Permission | None = None
    is_bot: bool = False

    def reach(self, least: Permission) -> bool:
        return self.permission in (least, "Write")


@dataclass(frozen=True)
class Credential:
    """What the forge says of ours."""

    account: User
    default_branch: str
    missing: tuple[str, ...] = ()
    """The rights that it lacks, each as the forge's own settings name it."""
    expires_at: datetime | None = None
    """Gitea's tokens never expire, and an App's are renewed."""


def expiry_in(text: str | None) -> datetime | None:
    """GitHub writes a time and then UTC or an offset. GitLab writes a date, at whose start in UTC the token ends."""
    try:
        moment = datetime.fromisoformat((text or "").removesuffix(" UTC").replace(" +", "+").replace(" -", "-"))
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Issue:
    """Or a pull request."""

    key: IssueKey
    title: str
    body: str
    labels: tuple[str, ...]
    url: str
    author: User
    state: Literal["open", "closed", "merged"]
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class Head:
    """Of a pull request."""

    commit: str
    """The repository itself serves it, even if it is a fork's."""
    branch: str
    base: str
    is_fork: bool


@dataclass(frozen=True)
class Activity:
    """One entry of a timeline."""

    id: str
    """The same at every reading. Of a comment, it is what `Forge.edit_comment` takes."""
    kind: Literal["labeled", "comment", "review", "changes_requested", "push", "renamed", "edited", "other"]
    actor: User
    at: datetime
    """When it came to be seen, which for a review is when it was submitted."""
    text: str = ""
    """The label, or the body of the comment or the review."""
    path: str | None = None
    line: int | None = None
    """With `path`, for a comment on a line."""


@dataclass(frozen=True)
class LineComment:
    path: str
    line: int
    """In the file as the pull request has it."""
    body: str


@dataclass(frozen=True)
class FailedCheck:
    id: str
    """Another try of the same check has another."""
    name: str
    url: str
    at: datetime
    description: str = ""


@dataclass(frozen=True)
class NewPullRequest:
    branch: str
    base: str
    title: str
    body: str
    is_draft: bool = False


class OpenedPullRequest(NamedTuple):
    number: int
    url: str
