"""What the stand-in for GitLab answers below /projects/{id}. `{kind}` is issues or merge_requests."""

from dataclasses import dataclass
from datetime import datetime

from tests.support.stand_ins.forges.gitlab_repository import DEVELOPER, REPORTER, Repository, refusal
from tests.support.stand_ins.forges.server import Answer, Request, page_of

ROUTES = {}


def route(name):
    def register(function):
        ROUTES[name] = function
        return function

    return register


@dataclass
class Call:
    request: Request
    repository: Repository
    by: str
    kind: str | None

    def page(self, items):
        server = self.repository.server
        return Answer(200, *page_of(items, self.request, server.url, 20, server.largest_page))

    def sorted(self, items):
        by = self.request.query.get("order_by", "created_at")
        return sorted(items, key=lambda each: each[by], reverse=self.request.query.get("sort", "desc") == "desc")

    def issuables(self):
        if self.repository.fields[f"{self.kind}_access_level"] == "disabled":
            raise refusal(403, "403 Forbidden")
        return self.repository.issuables[self.kind]

    def issuable(self, iid):
        return _found(self.issuables().get(iid))

    def needs(self, level):
        if self.repository.members.get(self.by, 0) < level or self.repository.fields["archived"]:
            raise refusal(403, "403 Forbidden")


def _found(thing):
    if thing is None:
        raise refusal(404, "404 Not found")
    return thing


def _with_id(items, id_):
    return _found(next((each for each in items if each["id"] == id_), None))


@route("GET ")
def project(call):
    return call.repository.fields


@route("GET /members/all/{user_id}")
def member(call, user_id):
    user = _with_id(call.repository.server.users.values(), user_id)
    level = _found(call.repository.members.get(user["username"]))
    return call.repository.server.user(user["username"]) | {"access_level": level, "membership_state": "active"}


@route("GET /{kind}")
def listed(call):
    query = call.request.query
    since = datetime.fromisoformat(query.get("updated_after", "2000-01-01T00:00:00Z"))
    items = [each.fields for each in call.issuables().values()]
    items = [each for each in items if datetime.fromisoformat(each["updated_at"]) >= since]
    items = [each for each in items if query.get("state", "all") in ("all", each["state"])]
    items = [each for each in items if query.get("source_branch") in (None, each.get("source_branch"))]
    return call.page(call.sorted(items))


@route("POST /{kind}")
def open_merge_request(call):
    call.needs(DEVELOPER)
    given = call.request.json
    branches = given["source_branch"], given["target_branch"]
    return Answer(
        201, call.repository.open_merge_request(given["title"], given.get("description"), call.by, *branches).fields
    )


@route("GET /{kind}/{iid}")
def one(call, iid):
    found = call.issuable(iid)
    return found.fields | ({"head_pipeline": found.head_pipeline} if call.kind == "merge_requests" else {})


@route("PUT /{kind}/{iid}")
def update(call, iid):
    call.needs(REPORTER if call.kind == "issues" else DEVELOPER)
    if event := call.request.json.get("state_event"):
        call.repository.set_state(call.issuable(iid), "closed" if event == "close" else "opened")
    labels = call.request.json.get("add_labels")
    for name in ",".join(labels).split(",") if labels else ():
        call.repository.set_label(call.issuable(iid), name.strip(), call.by)
    return one(call, iid)


@route("GET /{kind}/{iid}/resource_label_events")
def label_events(call, iid):
    return call.page(call.issuable(iid).label_events)


@route("GET /{kind}/{iid}/notes")
def notes(call, iid):
    """Mentions in projects that the caller cannot see are taken out only once the page has been cut."""
    answer = call.page(call.sorted(call.issuable(iid).notes))
    answer.body = [
        each for each in answer.body if not (each["system"] and "mentioned in issue hidden/" in each["body"])
    ]
    return answer


@route("POST /{kind}/{iid}/notes")
def add_note(call, iid):
    return Answer(201, call.repository.add_note(call.issuable(iid), call.request.json["body"], call.by))


@route("PUT /{kind}/{iid}/notes/{note_id}")
def edit_note(call, iid, note_id):
    note = _with_id(call.issuable(iid).notes, note_id)
    if note["author"]["username"] != call.by:
        raise refusal(403, "403 Forbidden")
    call.repository.edit_note(call.issuable(iid), note, call.request.json["body"])
    return note


@route("POST /{kind}/{iid}/discussions")
def add_discussion(call, iid):
    request, given = call.issuable(iid), call.request.json
    call.repository.check_position(request, given["position"])
    note = call.repository.add_note(request, given["body"], call.by, position={"old_line": None} | given["position"])
    return Answer(201, {"id": f"{note['id']:040x}", "individual_note": False, "notes": [note]})


@route("GET /{kind}/{iid}/versions")
def versions(call, iid):
    return call.page(call.issuable(iid).versions)


@route("GET /{kind}/{iid}/versions/{version_id}")
def version(call, iid, version_id):
    found = _with_id(call.issuable(iid).versions, version_id)
    return found | {"diffs": call.repository.diffs(found)}


@route("GET /repository/commits/{sha}")
def commit(call, sha):
    return {"id": sha, "parent_ids": call.repository.git.git("rev-parse", f"{sha}^@").decode().split()}


@route("GET /repository/commits/{sha}/statuses")
def statuses(call, sha):
    """Without those of child pipelines."""
    pipelines = [each for each in call.repository.pipelines if each["source"] != "parent_pipeline"]
    ids = [each["id"] for each in pipelines if each["sha"] == sha]
    return call.page([each for each in call.repository.statuses if each["pipeline_id"] in ids])


@route("GET /pipelines/{pipeline_id}/jobs")
def jobs(call, pipeline_id):
    return call.page([each for each in _of_pipeline(call, pipeline_id) if each["id"] in call.repository.traces])


@route("GET /pipelines/{pipeline_id}/bridges")
def bridges(call, pipeline_id):
    children = call.repository.bridges
    found = [each for each in _of_pipeline(call, pipeline_id) if each["id"] in children]
    return call.page([each | {"downstream_pipeline": children[each["id"]]} for each in found])


def _of_pipeline(call, pipeline_id):
    _with_id(call.repository.pipelines, pipeline_id)
    return [each for each in call.repository.statuses if each["pipeline_id"] == pipeline_id]


@route("GET /jobs/{job_id}/trace")
def trace(call, job_id):
    return Answer(200, _found(call.repository.traces.get(job_id)).encode(), {"Content-Type": "text/plain"})
