"""GitHub: github.com, Enterprise Cloud on ghe.com, and Enterprise Server."""

import re
from datetime import datetime
from typing import ClassVar, Literal
from urllib.parse import quote

from godotz.api.trigger import Permission
from godotz.api.values import Json, timestamp
from godotz.errors import UnavailableError
from godotz.forges.forge import Forge, with_comments
from godotz.forges.github_app import GitHubApp
from godotz.forges.github_checks import PAGE, Checks
from godotz.forges.github_credential import CredentialCheck
from godotz.forges.github_timeline import is_from_fork, read_timeline, user_of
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
from godotz.forges.rest import ForgeError, NotFound, RestApi

# GitHub gives the role Maintain as write, Triage as read, and a custom role as the one that it builds on.
_PERMISSIONS: dict[str, Permission] = {"admin": "Write", "write": "Write", "read": "Read"}
_LAST_EDIT = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issueOrPullRequest(number: $number) { ... on Comment { lastEditedAt } } }
}"""


class GitHub(Forge):
    HEADERS: ClassVar = {"Accept": "application/vnd.github+json"}

    def __init__(self, api: RestApi, project: str, app: GitHubApp | None) -> None:
        super().__init__(api, project)
        self._path = f"/repos/{quote(project)}"
        self._credential = CredentialCheck(api, project, app)
        self._checks = Checks(api, project, is_app=app is not None)

    async def credential(self) -> Credential:
        return await self._credential.credential()

    async def rights(self, user: User) -> Rights:
        # An App is no collaborator, and GitHub shows its permissions to nobody else. It has acted here, so it can read.
        if user.name.endswith("[bot]"):
            return Rights("Read", is_bot=True)
        try:
            found = await self.api.get(f"{self._path}/collaborators/{quote(user.name, safe='')}/permission")
        except NotFound:  # an account that is gone, or one such as Copilot, which "is not a user"
            await self.api.get(self._path)  # unless it is our access that is gone
            return Rights()
        return Rights(_PERMISSIONS.get(found["permission"]), is_bot=(found["user"] or {}).get("type") == "Bot")

    async def changed_since(self, moment: datetime) -> list[Issue]:
        query = {"state": "all", "sort": "updated", "direction": "desc", "since": timestamp(moment)}
        return [_issue(each) for each in await self.api.pages(f"{self._path}/issues", PAGE, **query)]

    async def issue(self, key: IssueKey) -> Issue:
        return _issue(await self.api.get(f"{self._path}/issues/{key.number}"))

    async def head(self, number: int) -> Head:
        found = await self.api.get(f"{self._path}/pulls/{number}")
        return Head(found["head"]["sha"], found["head"]["ref"], found["base"]["ref"], is_from_fork(found))

    async def timeline(self, key: IssueKey) -> list[Activity]:
        return await read_timeline(self.api, self.project, key)

    async def was_edited(self, issue: Issue, timeline: list[Activity], after: Activity) -> bool | None:
        # Times have whole seconds, so a change that was made together with the label may be listed before it.
        renames = [each for each in timeline if each.kind == "renamed" and each.at >= after.at]
        if any(timeline.index(each) > timeline.index(after) for each in renames):
            return True
        found = await self._last_edit(issue.key.number)
        if found is None:
            return None
        edited_at = datetime.fromisoformat(found["lastEditedAt"]) if found["lastEditedAt"] else None
        if edited_at and edited_at > after.at:
            return True
        return None if renames or edited_at == after.at else False

    async def _last_edit(self, number: int) -> Json | None:
        """Only GraphQL knows of an edit of the body. None if we may not ask."""
        owner, _, name = self.project.partition("/")
        url = f"{self.api.url.removesuffix('/v3')}/graphql"
        query = {"query": _LAST_EDIT, "variables": {"owner": owner, "name": name, "number": number}}
        response = await self.api.request("POST", url, json=query)
        if response.status in (403, 404):
            return None
        self.api.check(response, "POST /graphql")
        answer = response.json()
        if not (errors := answer.get("errors")):
            return dict(answer["data"]["repository"]["issueOrPullRequest"])
        if errors[0].get("type") in ("FORBIDDEN", "INSUFFICIENT_SCOPES", "NOT_FOUND"):
            return None
        self.api.limit.check()  # GraphQL reports its own limit with the status 200
        raise UnavailableError("ForgeUnavailable", f"{url} answered: {errors[0]['message'][:300]}")

    async def failed_checks(self, head: Head) -> list[FailedCheck]:
        return await self._checks.failed(head.commit)

    async def log_of(self, check: FailedCheck) -> str:
        return await self._checks.log_of(check)

    async def add_comment(self, key: IssueKey, body: str) -> str:
        return str((await self.api.send("POST", f"{self._path}/issues/{key.number}/comments", {"body": body}))["id"])

    async def edit_comment(self, key: IssueKey, id_: str, body: str) -> None:
        await self.api.send("PATCH", f"{self._path}/issues/comments/{id_}", {"body": body})

    async def add_labels(self, key: IssueKey, labels: list[str]) -> None:
        await self.api.send("POST", f"{self._path}/issues/{key.number}/labels", {"labels": labels})

    async def add_review(self, number: int, commit: str, body: str, comments: list[LineComment]) -> None:
        """GitHub takes a review whole or not at all, and does not say which line it has refused."""
        if await self._try_review(number, commit, body, comments):
            return
        files = await self.api.pages(f"{self._path}/pulls/{number}/files", PAGE)
        patches = {each["filename"]: each.get("patch", "") for each in files}
        inside = [each for each in comments if _shows_line(patches.get(each.path, ""), each.line)]
        outside = [each for each in comments if each not in inside]
        if outside and await self._try_review(number, commit, with_comments(body, outside), inside):
            return
        # The pull request has moved on from that commit.
        review = {"event": "COMMENT", "body": with_comments(body, comments)}
        await self.api.send("POST", f"{self._path}/pulls/{number}/reviews", review)

    async def _try_review(self, number: int, commit: str, body: str, comments: list[LineComment]) -> bool:
        lines = [{"path": each.path, "line": each.line, "side": "RIGHT", "body": each.body} for each in comments]
        review = {"event": "COMMENT", "commit_id": commit, "body": body, "comments": lines}
        try:
            await self.api.send("POST", f"{self._path}/pulls/{number}/reviews", review)
        except ForgeError as error:
            if error.status != 422:
                raise
            return False
        return True

    async def open_pull_request(self, wanted: NewPullRequest) -> OpenedPullRequest:
        if opened := await self._open_for(wanted.branch):
            return opened
        request = {"head": wanted.branch, "base": wanted.base, "title": wanted.title, "body": wanted.body}
        try:
            made = await self.api.send("POST", f"{self._path}/pulls", request | {"draft": wanted.is_draft})
        except ForgeError as error:
            # The list may lag behind an earlier try, whose answer was lost.
            if error.status == 422 and (opened := await self._open_for(wanted.branch)):
                return opened
            raise
        return OpenedPullRequest(made["number"], made["html_url"])

    async def open_from(self, branch: str) -> list[int]:
        return [each.number for each in await self._all_open_for(branch)]

    async def close_pull_request(self, number: int) -> None:
        await self.api.send("PATCH", f"{self._path}/pulls/{number}", {"state": "closed"})

    async def _open_for(self, branch: str) -> OpenedPullRequest | None:
        return next(iter(await self._all_open_for(branch)), None)

    async def _all_open_for(self, branch: str) -> list[OpenedPullRequest]:
        owner = self.project.partition("/")[0]
        listed = await self.api.get(f"{self._path}/pulls", head=f"{owner}:{branch}", state="open")
        # An organization may own a fork of its own repository.
        own = (each for each in listed if each["head"]["ref"] == branch and not is_from_fork(each))
        return [OpenedPullRequest(each["number"], each["html_url"]) for each in own]


def _issue(given: Json) -> Issue:
    pull_request = given.get("pull_request")
    state: Literal["open", "closed"] = given["state"]
    return Issue(
        key=IssueKey(given["number"], is_pull_request=pull_request is not None),
        title=given["title"],
        body=given.get("body") or "",
        labels=tuple(each["name"] for each in given["labels"]),
        url=given["html_url"],
        author=user_of(given["user"]),
        state="merged" if pull_request and pull_request.get("merged_at") else state,
        created_at=datetime.fromisoformat(given["created_at"]),
        updated_at=datetime.fromisoformat(given["updated_at"]),
    )


def _shows_line(patch: str, line: int) -> bool:
    hunks = re.findall(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", patch, re.MULTILINE)
    return any(int(first) <= line < int(first) + int(length or 1) for first, length in hunks)
