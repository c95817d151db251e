"""The routes below /repos/{owner}/{repo} that godotz uses. Each gives only the fields that matter."""

from dataclasses import dataclass

from tests.support.stand_ins.forges.github_repository import PullRequest, Repository, invalid, ref_of, refusal, user
from tests.support.stand_ins.forges.server import Answer, Request, page_of

ROUTES = {}
"""By method and template: the function, and the permissions of which a token needs one."""


def route(method, path, *permissions):
    def register(function):
        ROUTES[f"{method} /repos/{{owner}}/{{repo}}{path}"] = function, permissions
        return function

    return register


@dataclass
class Call:
    request: Request
    repository: Repository
    login: str
    fork: str | None
    """The owner of the fork that the path names."""

    def page(self, items, within=None, **more):
        page, headers = page_of(items, self.request, self.repository.server.url)
        return Answer(200, {"total_count": len(items), within: page, **more} if within else page, headers)

    def issue(self, number, kind=object):
        if not isinstance(found := self.repository.issues.get(number, ()), kind) or not found:
            raise refusal(404, "Not Found")
        return found


@route("GET", "", "metadata=read")
def get_repository(call):
    repository = call.repository
    permission = repository.permission_of(call.login)  # the account's, not the token's
    permissions = {"admin": permission == "admin", "push": permission in ("admin", "write"), "pull": True}
    settings = {"private": repository.is_private, "archived": repository.is_archived, "default_branch": "main"}
    return {"id": repository.id, "full_name": repository.full_name, "permissions": permissions} | settings


@route("GET", "/collaborators/{username}/permission", "metadata=read")
def get_permission(call, username):
    if username in ("Copilot", "deleted"):
        raise refusal(404, f"{username} is not a user")
    permission = call.repository.permission_of(username)
    return {
        "permission": permission,
        "role_name": call.repository.roles.get(username, permission),
        "user": user(username),
    }


@route("GET", "/issues", "issues=read")
def list_issues(call):
    query = {"state": "open", "since": "", "sort": "created", "direction": "desc"} | call.request.query
    issues = [
        each.fields for each in call.repository.issues.values() if query["state"] in ("all", each.fields["state"])
    ]
    issues = [each for each in issues if each["updated_at"] >= query["since"]]
    issues.sort(key=lambda each: (each[f"{query['sort']}_at"], each["number"]), reverse=query["direction"] == "desc")
    return call.page(issues)


@route("POST", "/issues", "issues=write")
def create_issue(call):
    given = call.request.json
    return Answer(201, call.repository.open_issue(given["title"], given.get("body"), call.login).fields)


@route("GET", "/issues/{issue_number}", "issues=read")
def get_issue(call, issue_number):
    return call.issue(issue_number).fields


@route("GET", "/issues/{issue_number}/timeline", "issues=read", "pull_requests=read")
def list_timeline(call, issue_number):
    return call.page(call.issue(issue_number).timeline)


@route("POST", "/issues/{issue_number}/comments", "issues=write", "pull_requests=write")
def create_comment(call, issue_number):
    return Answer(
        201, _comment(call.repository.comment(call.issue(issue_number), call.request.json["body"], call.login))
    )


@route("PATCH", "/issues/comments/{comment_id}", "issues=write", "pull_requests=write")
def update_comment(call, comment_id):
    for issue in call.repository.issues.values():
        for entry in issue.timeline:
            if (entry["event"], entry.get("id")) == ("commented", comment_id):
                entry |= {"body": call.request.json["body"], "updated_at": call.repository.now()}
                issue.fields["updated_at"] = entry["updated_at"]
                return _comment(entry)
    raise refusal(404, "Not Found")


def _comment(entry):
    return {name: value for name, value in entry.items() if name not in ("event", "actor")}


@route("POST", "/issues/{issue_number}/labels", "issues=write", "pull_requests=write")
def add_labels(call, issue_number):
    issue = call.issue(issue_number)
    for name in call.request.json["labels"]:
        call.repository.label(issue, name, call.login)
    return issue.fields["labels"]


@route("POST", "/git/refs", "contents=write")
def create_ref(call):
    assert call.request.json["sha"] == "0" * 40, "godotz pushes with git"
    raise invalid("Object does not exist")


@route("GET", "/activity", "contents=read")
def list_activity(call):
    """Its later pages go by a cursor, which godotz does not follow."""
    entries = [each for fork, each in reversed(call.repository.activity) if fork == call.fork]
    ref = call.request.query.get("ref")
    return [each for each in entries if ref in (None, each["ref"])][: int(call.request.query.get("per_page", 30))]


@route("GET", "/pulls", "pull_requests=read")
def list_pull_requests(call):
    query = {"state": "open"} | call.request.query
    owner = call.repository.full_name.partition("/")[0]
    listed = [each for each in call.repository.pull_requests if query["state"] in ("all", each.fields["state"])]
    if ":" in query.get("head", ""):  # without an owner, GitHub ignores it
        listed = [each for each in listed if query["head"] == f"{each.fork or owner}:{each.branch}"]
    return call.page([_pull_request(call.repository, each) for each in reversed(listed)])


@route("POST", "/pulls", "pull_requests=write")
def create_pull_request(call):
    given = call.request.json
    opened = call.repository.open_pull_request(
        given["title"], given.get("body"), call.login, given["head"], given["base"], draft=given.get("draft", False)
    )
    return Answer(201, _pull_request(call.repository, opened))


@route("GET", "/pulls/{pull_number}", "pull_requests=read", "contents=read")
def get_pull_request(call, pull_number):
    return _pull_request(call.repository, call.issue(pull_number, PullRequest))


@route("PATCH", "/pulls/{pull_number}", "pull_requests=write")
def update_pull_request(call, pull_number):
    call.repository.set_state(call.issue(pull_number, PullRequest), call.request.json["state"], call.login)
    return get_pull_request(call, pull_number)


def _pull_request(repository, found):
    own = {"id": repository.id, "full_name": repository.full_name}
    fork = {"id": repository.id + 10**6, "full_name": f"{found.fork}/{repository.full_name.partition('/')[2]}"}
    head = {"ref": found.branch, "sha": found.commits[-1], "repo": fork if found.fork else own}
    fields = {name: value for name, value in found.fields.items() if name != "pull_request"}
    return fields | found.fields["pull_request"] | {"head": head, "base": {"ref": found.base, "repo": own}}


@route("GET", "/pulls/{pull_number}/files", "pull_requests=read")
def list_files(call, pull_number):
    found = call.issue(pull_number, PullRequest)
    patches = call.repository.git.patches(ref_of(found.base), found.commits[-1])
    return call.page([{"filename": name, "patch": patch} for name, patch in patches.items()])


@route("GET", "/pulls/{pull_number}/reviews", "pull_requests=read")
def list_reviews(call, pull_number):
    return call.page(_visible_reviews(call, pull_number))


@route("GET", "/pulls/{pull_number}/comments", "pull_requests=read")
def list_line_comments(call, pull_number):
    visible = [each["id"] for each in _visible_reviews(call, pull_number)]
    return call.page(
        [each for each in call.issue(pull_number).line_comments if each["pull_request_review_id"] in visible]
    )


def _visible_reviews(call, pull_number):
    reviews = call.issue(pull_number, PullRequest).reviews
    return [each for each in reviews if each["state"] != "PENDING" or each["user"]["login"] == call.login]


@route("POST", "/pulls/{pull_number}/reviews", "pull_requests=write")
def create_review(call, pull_number):
    found, given = call.issue(pull_number, PullRequest), call.request.json
    assert given["event"] == "COMMENT", "godotz gives no verdict"
    lines = [(each["path"], each["line"], each["body"]) for each in given.get("comments", ())]
    review = call.repository.begin_review(found, given["body"], lines, call.login, given.get("commit_id"))
    call.repository.submit_review(found, review, "COMMENTED")
    return review


@route("GET", "/commits/{ref}/check-runs", "checks=read")
def list_check_runs(call, ref):
    return call.page([each for each in call.repository.check_runs if each["head_sha"] == ref], "check_runs")


@route("GET", "/commits/{ref}/status", "statuses=read")
def get_combined_status(call, ref):
    latest = {each["context"]: each for commit, each in call.repository.statuses if commit == ref}
    return call.page(list(latest.values()), "statuses", sha=ref)


@route("GET", "/actions/runs", "actions=read")
def list_workflow_runs(call):
    """Each has one job, with the same id."""
    jobs = [each for each in _jobs(call) if each["head_sha"] == call.request.query["head_sha"]]
    return call.page([{"id": each["id"], "conclusion": each["conclusion"]} for each in jobs], "workflow_runs")


@route("GET", "/actions/runs/{run_id}/jobs", "actions=read")
def list_jobs(call, run_id):
    return call.page([each for each in _jobs(call) if each["run_id"] == run_id], "jobs")


def _jobs(call):
    runs = [each for each in call.repository.check_runs if each["app"]["slug"] == "github-actions"]
    return [{name: run[name] for name in run if name not in ("app", "output")} | {"run_id": run["id"]} for run in runs]


@route("GET", "/actions/jobs/{job_id}/logs", "actions=read")
def get_job_log(call, job_id):
    if job_id not in [each["id"] for each in _jobs(call)]:
        raise refusal(404, "Not Found")
    return Answer(302, b"", {"Location": f"{call.repository.server.url}/storage/{job_id}?sig=a%2Bb"})
