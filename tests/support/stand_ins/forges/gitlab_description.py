"""The part of GitLab's API that godotz uses, in OpenAPI's form.

This is not GitLab's OpenAPI file, for which no package on PyPI, npm or Debian is known. The table follows the
declarations in GitLab's lib/api, from which that file is generated. It has only requests, and only the parameters in
use, so look a new one up there before you add it.
"""

import re

from tests.support.stand_ins.forges.openapi import Description

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def _one_of(*values):
    return TEXT | {"enum": list(values)}


def _fields(required, optional=None):
    schema = {"type": "object", "properties": required | (optional or {})}
    return schema | {"required": list(required)} if required else schema | {"minProperties": 1}


_PAGED = {"page": NUMBER, "per_page": NUMBER}
_SORTED = _PAGED | {"order_by": _one_of("created_at", "updated_at"), "sort": _one_of("asc", "desc")}
_LISTED = _SORTED | {"updated_after": TEXT | {"format": "date-time"}}
_NOTE = {"body": TEXT | {"minLength": 1, "maxLength": 1_000_000}}
_POSITION = _fields(
    {"base_sha": TEXT, "start_sha": TEXT, "head_sha": TEXT, "position_type": _one_of("text", "image", "file")},
    {"old_path": TEXT, "new_path": TEXT, "old_line": NUMBER, "new_line": NUMBER},
)
_MERGE_REQUEST = "/projects/{id}/merge_requests/{iid}"

# The query of each GET, and the body of each other route.
_ROUTES = {
    "GET /personal_access_tokens/self": {},
    "GET /user": {},
    "GET /users/{user_id}": {},
    "GET /projects/{id}": {},
    "GET /projects/{id}/members/all/{user_id}": {},
    "GET /projects/{id}/issues": _LISTED | {"state": _one_of("opened", "closed", "all")},
    "GET /projects/{id}/merge_requests": _LISTED
    | {"state": _one_of("opened", "closed", "locked", "merged", "all"), "source_branch": TEXT},
    "POST /projects/{id}/merge_requests": _fields(
        {"title": TEXT, "source_branch": TEXT, "target_branch": TEXT}, {"description": TEXT}
    ),
    f"GET {_MERGE_REQUEST}/versions": _PAGED,
    f"GET {_MERGE_REQUEST}/versions/{{version_id}}": {},
    f"POST {_MERGE_REQUEST}/discussions": _fields(_NOTE, {"position": _POSITION}),
    "GET /projects/{id}/repository/commits/{sha}": {},
    "GET /projects/{id}/repository/commits/{sha}/statuses": _PAGED,
    "GET /projects/{id}/pipelines/{pipeline_id}/jobs": _PAGED,
    "GET /projects/{id}/pipelines/{pipeline_id}/bridges": _PAGED,
    "GET /projects/{id}/jobs/{job_id}/trace": {},
}
for _one in ("/projects/{id}/issues/{iid}", _MERGE_REQUEST):
    _ROUTES |= {
        f"GET {_one}": {},
        f"PUT {_one}": _fields(
            {}, {"add_labels": {"type": "array", "items": TEXT}, "state_event": _one_of("close", "reopen")}
        ),
        f"GET {_one}/resource_label_events": _PAGED,
        f"GET {_one}/notes": _SORTED,
        f"POST {_one}/notes": _fields(_NOTE),
        f"PUT {_one}/notes/{{note_id}}": _fields({}, _NOTE),
    }


def description():
    paths = {}
    for route, takes in _ROUTES.items():
        method, template = route.split()
        in_path = {name: TEXT if name in ("id", "sha") else NUMBER for name in re.findall(r"{(\w+)}", template)}
        places = {"path": in_path, "query": takes if method == "GET" else {}}
        parameters = [{"in": at, "name": name, "schema": each} for at in places for name, each in places[at].items()]
        body = {"requestBody": {"required": True, "content": {"application/json": {"schema": takes}}}}
        paths.setdefault(template, {})[method.lower()] = {"parameters": parameters} | ({} if method == "GET" else body)
    return Description({"paths": paths})
