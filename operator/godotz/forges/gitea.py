"""Gitea, and Forgejo, which has grown from it."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from urllib.parse import urljoin

from godotz.api.values import Json, timestamp
from godotz.errors import UnavailableError
from godotz.forges import gitea_rights
from godotz.forges.forge import LOG_BYTES, Forge, with_comments
from godotz.forges.gitea_api import GiteaApi, author_of
from godotz.forges.gitea_timeline import Edits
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
from godotz.forges.rest import ForgeError, RestApi

_JOB = re.compile(r"/actions/runs/\d+/jobs/\d+")
_LONGEST_LOG = 2**30


class Gitea(Forge):
    def __init__(self, api: RestApi, project: str) -> None:
        super().__init__(api, project)
        self._repository = GiteaApi(api, project)
        self._edits = Edits(self._repository)

    async def credential(self) -> Credential:
        return await gitea_rights.credential(self._repository)

    async def rights(self, user: User) -> Rights:
        return await gitea_rights.rights(self._repository, user)

    async def changed_since(self, moment: datetime) -> list[Issue]:
        listed = await self._repository.pages("/issues", state="all", since=timestamp(moment))
        return [self._issue(each) for each in listed]

    async def issue(self, key: IssueKey) -> Issue:
        return self._issue(await self._repository.get(f"/issues/{key.number}"))

    def _issue(self, given: Json) -> Issue:
        pull_request = given.get("pull_request")
        issue = Issue(
            key=IssueKey(given["number"], bool(pull_request)),
            title=given["title"],
            body=given["body"],
            labels=tuple(each["name"] for each in given["labels"] or ()),
            url=given["html_url"],
            author=author_of(given),
            state="merged" if pull_request and pull_request["merged"] else given["state"],
            created_at=datetime.fromisoformat(given["created_at"]),
            updated_at=datetime.fromisoformat(given["updated_at"]),
        )
        self._edits.note_text(issue)
        return issue

    async def head(self, number: int) -> Head:
        given = await self._repository.get(f"/pulls/{number}")
        head, base = given["head"], given["base"]["ref"]
        if _is_own_branch(given):
            return Head(head["sha"], head["ref"], base, is_fork=False)
        # head.sha is the fork's, which the repository gets only a little later.
        [ref] = await self._repository.get(f"/git/refs/pull/{number}/head")
        return Head(ref["object"]["sha"], head["label"], base, is_fork=True)

    async def timeline(self, key: IssueKey) -> list[Activity]:
        async with self._unless_deleted(key):
            return await self._edits.read_timeline(key)

    @asynccontextmanager
    async def _unless_deleted(self, key: IssueKey) -> AsyncIterator[None]:
        """Some routes answer 500 for an issue that is gone."""
        try:
            yield
        except UnavailableError as error:
            if " answered 500 " in error.message:
                await self.issue(key)
            raise

    async def was_edited(self, issue: Issue, timeline: list[Activity], after: Activity) -> bool | None:
        return await self._edits.since(issue, timeline, after)

    async def failed_checks(self, head: Head) -> list[FailedCheck]:
        statuses = await self._repository.pages(f"/commits/{head.commit}/status", within="statuses")
        return [
            FailedCheck(
                id=f"{head.commit} {each['id']}",
                name=each["context"],
                url=urljoin(self.api.url, each["target_url"]) if each["target_url"] else "",
                at=datetime.fromisoformat(each["created_at"]),
                description=each["description"],
            )
            for each in statuses
            if each["status"] in ("failure", "error") and each["description"] != "Has been cancelled"
        ]

    async def log_of(self, check: FailedCheck) -> str:
        if not (page := _JOB.search(check.url)):
            return check.description
        job = await self._job_at(page[0], commit=check.id.partition(" ")[0])
        path = f"{self._repository.path}/actions/jobs/{job}" if job else self._repository.site + page[0]
        answer = await self.api.request("GET", f"{path}/logs", most_bytes=_LONGEST_LOG, last_bytes=LOG_BYTES)
        is_log = answer.is_success and "html" not in answer.headers.get("content-type", "")
        return answer.text if is_log else check.description

    async def _job_at(self, page: str, commit: str) -> int | None:
        """Its id, which its page's address does not have. Gitea 1.25 lists runs only for the repository's owners."""
        runs = await self._repository.if_allowed(f"{self._repository.path}/actions/runs", head_sha=commit, limit=50)
        for run in (runs and runs["workflow_runs"]) or ():
            if page.startswith(f"/actions/runs/{run['html_url'].rpartition('/')[2]}/"):
                listed = await self._repository.if_allowed(f"{self._repository.path}/actions/runs/{run['id']}/jobs")
                jobs = listed["jobs"] if isinstance(listed, dict) else listed or ()  # Forgejo's is a list
                return next((each["id"] for each in jobs if f"{page}/" in f"{each.get('html_url')}/"), None)
        return None

    async def add_comment(self, key: IssueKey, body: str) -> str:
        async with self._unless_deleted(key):
            return str((await self._repository.send("POST", f"/issues/{key.number}/comments", {"body": body}))["id"])

    async def edit_comment(self, key: IssueKey, id_: str, body: str) -> None:
        await self._repository.send("PATCH", f"/issues/comments/{id_}", {"body": body})

    async def add_labels(self, key: IssueKey, labels: list[str]) -> None:
        """The server passes over a name that neither the repository nor its organization has."""
        spelled = {each["name"].casefold(): each["name"] for each in await self._repository.pages("/labels")}
        path = f"/issues/{key.number}/labels"
        names = [spelled.get(each.casefold(), each) for each in labels]
        has = await self._repository.send("POST", path, {"labels": names})
        known = spelled.keys() | {each["name"].casefold() for each in has}
        if lacking := [each for each in names if each.casefold() not in known]:
            for name in lacking:
                await self._repository.send("POST", "/labels", {"name": name, "color": "#ededed"})
            await self._repository.send("POST", path, {"labels": lacking})

    async def add_review(self, number: int, commit: str, body: str, comments: list[LineComment]) -> None:
        """The server takes any line, but fails on some paths. It stores the comments one by one, as drafts."""
        files = await self._repository.pages(f"/pulls/{number}/files") if comments else []
        changed = {each["filename"] for each in files if each["status"] != "deleted"}
        drafted = await self._drafted(number) if comments else []
        on_lines = [each for each in comments if each.path in changed and each not in drafted]
        review = {
            "event": "COMMENT",
            "commit_id": commit,
            "body": with_comments(body, [each for each in comments if each.path not in changed]),
            "comments": [{"path": each.path, "new_position": each.line, "body": each.body} for each in on_lines],
        }
        await self._repository.send("POST", f"/pulls/{number}/reviews", review)

    async def _drafted(self, number: int) -> list[LineComment]:
        """What a try that was cut short has left. It becomes part of our next review."""
        drafted = []
        for review in await self._repository.sifted(f"/pulls/{number}/reviews"):
            if review["state"] == "PENDING":
                listed = await self._repository.get(f"/pulls/{number}/reviews/{review['id']}/comments")
                drafted += [LineComment(each["path"], each["position"], each["body"]) for each in listed]
        return drafted

    async def open_pull_request(self, wanted: NewPullRequest) -> OpenedPullRequest:
        title = f"WIP: {wanted.title}" if wanted.is_draft else wanted.title
        request = {"head": wanted.branch, "base": wanted.base, "title": title, "body": wanted.body}
        try:
            opened = await self._repository.send("POST", "/pulls", request)
        except ForgeError as error:
            # /pulls/{base}/{head} may give one that was closed long ago.
            listed = await self._repository.pages("/pulls", state="open") if error.status == 409 else []
            wanted_refs = (wanted.branch, wanted.base)
            same = [each for each in listed if (each["head"]["ref"], each["base"]["ref"]) == wanted_refs]
            if not (opened := next(filter(_is_own_branch, same), None)):
                raise
        return OpenedPullRequest(opened["number"], opened["html_url"])

    async def open_from(self, branch: str) -> list[int]:
        listed = await self._repository.pages("/pulls", state="open")
        return [each["number"] for each in listed if each["head"]["ref"] == branch and _is_own_branch(each)]

    async def close_pull_request(self, number: int) -> None:
        await self._repository.send("PATCH", f"/pulls/{number}", {"state": "closed"})


def _is_own_branch(pull_request: Json) -> bool:
    """Whoever can read may push to refs/for/main. That opens a pull request with no fork and no branch."""
    head = pull_request["head"]
    return head["repo_id"] == pull_request["base"]["repo_id"] and not head["ref"].startswith("refs/pull/")
