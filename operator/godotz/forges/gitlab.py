"""GitLab's REST API, on gitlab.com or on a server of one's own."""

import re
from collections import Counter
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import quote

from cachetools import TTLCache

from godotz.api.values import Json
from godotz.errors import StalledError, UnavailableError
from godotz.forges.forge import Forge, with_comments
from godotz.forges.gitlab_notes import timeline_of, user_of, without_quick_actions
from godotz.forges.gitlab_pipelines import PAGE, Pipelines
from godotz.forges.gitlab_positions import position_of
from godotz.forges.markdown import ZERO_WIDTH_SPACE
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
    expiry_in,
)
from godotz.forges.rest import ForgeError, NotFound, RestApi

_REPORTER, _DEVELOPER = 20, 30
# A merge request is locked while it is being merged, which may yet fail.
_STATES: dict[str, Literal["open", "closed", "merged"]] = {
    "opened": "open",
    "locked": "open",
    "closed": "closed",
    "merged": "merged",
}
_DRAFT = re.compile(r"\s*(draft:|\[draft\]|\(draft\))", re.IGNORECASE)


class GitLab(Forge):
    def __init__(self, api: RestApi, project: str) -> None:
        super().__init__(api, project)
        self._path = f"/projects/{quote(project, safe='')}"
        self._pipelines = Pipelines(api, self._path)
        self._accounts: TTLCache[int, Json] = TTLCache(1000, ttl=600)
        """GitLab answers only 300 requests for users in ten minutes."""

    async def credential(self) -> Credential:
        token = await self._token()
        missing = ["the token scope api"] if token and not {"api", "granular"} & set(token["scopes"]) else []
        if token and missing and "read_api" not in token["scopes"]:  # it can ask for nothing else
            return Credential(User(""), "", tuple(missing))
        account = await self.api.get("/user")
        project = await self.api.get(self._path)
        if not account.get("is_admin") and await self._access_level(account["id"]) < _DEVELOPER:
            missing.append("the role Developer")
        if project.get("archived"):
            missing.append("the right to push, since the project is archived")
        elif project.get("merge_requests_access_level") == "disabled":
            missing.append("the project feature Merge requests")
        expires_at = expiry_in(token.get("expires_at") if token else None)
        return Credential(user_of(account), project.get("default_branch") or "", tuple(missing), expires_at)

    async def _token(self) -> Json | None:
        """None for an OAuth token, and for a fine-grained one that may not read itself."""
        try:
            token: Json = await self.api.get("/personal_access_tokens/self")
        except ForgeError as error:
            if error.status == 401:
                raise
            return None
        return token

    async def rights(self, user: User) -> Rights:
        """On a private project, a Guest may write issues, but may not read the code that an agent would quote."""
        level = await self._access_level(user.id)
        if level < _REPORTER and not _is_open_to_all(await self.api.get(self._path)):
            return Rights()
        account = await self._account(user.id)
        if account.get("state") != "active":
            return Rights()
        return Rights("Write" if level >= _DEVELOPER else "Read", bool(account.get("bot")))

    async def _account(self, user_id: int) -> Json:
        """Empty for one that has been deleted."""
        account = self._accounts.get(user_id)
        if account is None:
            try:
                account = self._accounts[user_id] = await self.api.get(f"/users/{user_id}")
            except NotFound:
                return {}
        return account

    async def _access_level(self, user_id: int) -> int:
        """With what comes from parent groups and invited groups."""
        try:
            member = await self.api.get(f"{self._path}/members/all/{user_id}")
        except NotFound:
            return 0
        is_active = member["state"] == "active" and member.get("membership_state", "active") == "active"
        return int(member["access_level"]) if is_active else 0

    async def changed_since(self, moment: datetime) -> list[Issue]:
        # In an order that no change upsets between two pages.
        since = f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        query = {"updated_after": since, "state": "all", "order_by": "created_at", "sort": "asc"}
        merge_requests = await self.api.pages(f"{self._path}/merge_requests", PAGE, **query)
        try:
            issues = await self.api.pages(f"{self._path}/issues", PAGE, **query)
        except ForgeError as error:
            if error.status != 403 or (await self.api.get(self._path)).get("issues_access_level") != "disabled":
                raise
            issues = []
        return [_issue(each, False) for each in issues] + [_issue(each, True) for each in merge_requests]

    async def issue(self, key: IssueKey) -> Issue:
        return _issue(await self.api.get(self._path_of(key)), key.is_pull_request)

    async def head(self, number: int) -> Head:
        found = await self.api.get(f"{self._path}/merge_requests/{number}")
        if not found["sha"]:
            raise self._not_prepared(number)
        return Head(found["sha"], found["source_branch"], found["target_branch"], _is_fork(found))

    async def timeline(self, key: IssueKey) -> list[Activity]:
        # Labels first, so that no label is read without the edits that came before it.
        label_events = await self.api.pages(f"{self._path_of(key)}/resource_label_events", PAGE)
        return timeline_of(await self._notes(key), label_events)

    async def _notes(self, key: IssueKey) -> list[Json]:
        return await self.api.pages(f"{self._path_of(key)}/notes", PAGE, order_by="created_at", sort="asc")

    async def was_edited(self, issue: Issue, timeline: list[Activity], after: Activity) -> bool:
        """One request that edits and labels gives both the same time and the same actor."""
        edits = [each for each in timeline if each.kind in ("renamed", "edited")]
        return any(each.at > after.at or (each.at == after.at and each.actor != after.actor) for each in edits)

    async def failed_checks(self, head: Head) -> list[FailedCheck]:
        listed = [each for each in await self._open_from(head.branch) if each["target_branch"] == head.base]
        # A list has no pipelines.
        found = await self.api.get(f"{self._path}/merge_requests/{listed[0]['iid']}") if listed else {}
        return await self._pipelines.failed_checks(head.commit, found.get("head_pipeline"))

    async def log_of(self, check: FailedCheck) -> str:
        return await self._pipelines.log_of(check)

    async def add_comment(self, key: IssueKey, body: str) -> str:
        note = await self.api.send("POST", f"{self._path_of(key)}/notes", {"body": without_quick_actions(body)})
        return str(note["id"])

    async def edit_comment(self, key: IssueKey, id_: str, body: str) -> None:
        await self.api.send("PUT", f"{self._path_of(key)}/notes/{id_}", {"body": without_quick_actions(body)})

    async def add_labels(self, key: IssueKey, labels: list[str]) -> None:
        if split := next((each for each in labels if "," in each), None):  # GitLab would make two of it
            message = f"The label '{split}' has a comma, which GitLab does not allow. Change it in labels.allow."
            raise StalledError("DeliveryFailed", message)
        if labels:
            await self.api.send("PUT", self._path_of(key), {"add_labels": labels})

    async def add_review(self, number: int, commit: str, body: str, comments: list[LineComment]) -> None:
        """Threads, and then a note. Draft notes would also publish the drafts of a person who shares the account."""
        key = IssueKey(number, is_pull_request=True)
        refused = await self._add_threads(key, commit, comments) if comments else []
        await self.add_comment(key, with_comments(body, refused))

    async def _add_threads(self, key: IssueKey, commit: str, comments: list[LineComment]) -> list[LineComment]:
        """Returns those that cannot stand on their lines."""
        version = await self._version(key, commit)
        if version is None:
            return comments
        account = (await self.api.get("/user"))["id"]
        own = [each for each in await self._notes(key) if each["author"]["id"] == account and each.get("position")]
        # Not by their lines, which GitLab moves with each push.
        posted = Counter((each["position"]["new_path"], each["body"].strip()) for each in own)
        refused = []
        for comment in comments:
            position = position_of(comment, version)
            text = without_quick_actions(comment.body)
            if position and posted[comment.path, text.strip()]:
                posted[comment.path, text.strip()] -= 1
            elif not (position and await self._add_thread(key, text, position)):
                refused.append(comment)
        return refused

    async def _version(self, key: IssueKey, commit: str) -> Json | None:
        """The diff as it was at that commit, which need not be the head any more."""
        versions = await self.api.pages(f"{self._path_of(key)}/versions", PAGE)
        if not versions:
            raise self._not_prepared(key.number)
        ids = [each["id"] for each in versions if each["head_commit_sha"] == commit]
        return await self.api.get(f"{self._path_of(key)}/versions/{max(ids)}") if ids else None

    async def _add_thread(self, key: IssueKey, body: str, position: Json) -> bool:
        try:
            await self.api.send("POST", f"{self._path_of(key)}/discussions", {"body": body, "position": position})
        except ForgeError as error:
            if error.status not in (400, 422):
                raise
            return False
        return True

    async def open_pull_request(self, wanted: NewPullRequest) -> OpenedPullRequest:
        found = await self._open_from(wanted.branch)
        if not found:
            request = {"source_branch": wanted.branch, "target_branch": wanted.base}
            request |= {"title": _title(wanted), "description": without_quick_actions(wanted.body)}
            try:
                found = [await self.api.send("POST", f"{self._path}/merge_requests", request)]
            except ForgeError as error:
                found = await self._open_from(wanted.branch) if error.status == 409 else []
                if not found:
                    raise
        return OpenedPullRequest(found[0]["iid"], found[0]["web_url"])

    async def open_from(self, branch: str) -> list[int]:
        return [each["iid"] for each in await self._open_from(branch)]

    async def close_pull_request(self, number: int) -> None:
        await self.api.send("PUT", f"{self._path}/merge_requests/{number}", {"state_event": "close"})

    async def _open_from(self, branch: str) -> list[Json]:
        """Anybody's fork may have a branch of the same name."""
        listed = await self.api.pages(f"{self._path}/merge_requests", PAGE, source_branch=branch, state="all")
        return [each for each in listed if _STATES[each["state"]] == "open" and not _is_fork(each)]

    def _path_of(self, key: IssueKey) -> str:
        return f"{self._path}/{'merge_requests' if key.is_pull_request else 'issues'}/{key.number}"

    def _not_prepared(self, number: int) -> UnavailableError:
        return UnavailableError("ForgeUnavailable", f"GitLab has not yet prepared {self.project}!{number}.")


def _issue(found: Json, is_pull_request: bool) -> Issue:
    """A confidential one counts as closed and has no text, so it starts no run, and its runs are cancelled."""
    is_confidential = found.get("confidential")
    return Issue(
        key=IssueKey(found["iid"], is_pull_request),
        title="A confidential issue" if is_confidential else found["title"],
        body="" if is_confidential else found["description"] or "",
        labels=tuple(found["labels"]),
        url=found["web_url"],
        author=user_of(found["author"]),
        state="closed" if is_confidential else _STATES[found["state"]],
        created_at=datetime.fromisoformat(found["created_at"]),
        updated_at=datetime.fromisoformat(found["updated_at"]),
    )


def _is_open_to_all(project: Json) -> bool:
    """Or to all who can sign in."""
    return project.get("visibility") in ("public", "internal") and project.get("repository_access_level") == "enabled"


def _is_fork(merge_request: Json) -> bool:
    return bool(merge_request["source_project_id"] != merge_request["target_project_id"])


def _title(wanted: NewPullRequest) -> str:
    """Its first word alone makes a merge request a draft."""
    if wanted.is_draft == bool(_DRAFT.match(wanted.title)):
        return wanted.title
    return ("Draft: " if wanted.is_draft else ZERO_WIDTH_SPACE) + wanted.title
