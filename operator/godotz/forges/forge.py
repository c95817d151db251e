"""What godotz needs of a forge. `github`, `gitlab` and `gitea` each supply it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import datetime

from godotz.forges.markdown import inert
from godotz.forges.model import (
    Activity,
    Credential,
    FailedCheck,
    Head,
    Issue,
    IssueKey,
    LineComment,
    NewPullRequest,
    OpenedPullRequest,
    Rights,
    User,
)
from godotz.forges.rest import RestApi

LOG_BYTES = 16_000
_LONGEST_BODY = 65_000


class Forge(ABC):
    """One repository, with one credential. Its methods raise what `RestApi` does."""

    def __init__(self, api: RestApi, project: str) -> None:
        self.api = api
        self.project = project

    @abstractmethod
    async def credential(self) -> Credential:
        """Changes nothing. We must be able to push, to write on issues and pull requests, and to ask for `rights`."""

    @abstractmethod
    async def rights(self, user: User) -> Rights: ...

    @abstractmethod
    async def changed_since(self, moment: datetime) -> list[Issue]:
        """Issues and pull requests, closed ones too. While nothing happens, it repeats the very same requests."""

    @abstractmethod
    async def issue(self, key: IssueKey) -> Issue: ...

    @abstractmethod
    async def head(self, number: int) -> Head: ...

    @abstractmethod
    async def timeline(self, key: IssueKey) -> list[Activity]:
        """Oldest first, with the comments on lines. The commits that a pull request opened with are no push."""

    @abstractmethod
    async def was_edited(self, issue: Issue, timeline: list[Activity], after: Activity) -> bool | None:
        """Whether its title or its body has changed since then. None if the forge cannot tell."""

    @abstractmethod
    async def failed_checks(self, head: Head) -> list[FailedCheck]:
        """Those whose last try on that commit has failed."""

    @abstractmethod
    async def log_of(self, check: FailedCheck) -> str:
        """Its last `LOG_BYTES`. Of a check whose log the forge does not have, its description."""

    @abstractmethod
    async def add_comment(self, key: IssueKey, body: str) -> str:
        """Returns its id."""

    @abstractmethod
    async def edit_comment(self, key: IssueKey, id_: str, body: str) -> None: ...

    @abstractmethod
    async def add_labels(self, key: IssueKey, labels: list[str]) -> None:
        """It keeps those that are there, and makes those that the repository lacks."""

    @abstractmethod
    async def add_review(self, number: int, commit: str, body: str, comments: list[LineComment]) -> None:
        """Neither approves nor asks for changes. A comment on a line that the forge refuses goes into the body.

        `body` shows in the timeline only once all is there. A repeat after a crash before that doubles nothing.
        """

    @abstractmethod
    async def open_pull_request(self, wanted: NewPullRequest) -> OpenedPullRequest:
        """Unless the branch already has an open one, which it then returns."""

    @abstractmethod
    async def open_from(self, branch: str) -> list[int]:
        """The numbers of the open pull requests of that branch, and of no fork's."""

    @abstractmethod
    async def close_pull_request(self, number: int) -> None: ...

    async def posted(self, key: IssueKey, marker: str, account: User) -> str | None:
        """The id of our comment or review that begins with that."""
        own = (each for each in await self.timeline(key) if each.actor == account)
        return next((each.id for each in own if each.text.startswith(marker)), None)


def with_comments(body: str, comments: list[LineComment]) -> str:
    """For those that cannot stand on their lines."""
    parts = [f"**{inert(each.path)}, line {each.line}:**\n\n{each.body}" for each in comments]
    return "\n\n".join([body, *parts])[:_LONGEST_BODY]


def token_in(secret: Mapping[str, bytes]) -> bytes:
    """Empty if it has none."""
    return next((secret[key].strip() for key in ("token", "bearerToken", "password") if key in secret), b"")
