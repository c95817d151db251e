"""A stand-in for GitLab with one project: its accounts, its tokens, and git.

Each request is checked with `gitlab_description.py`. `tests/support/forges/gitlab.py` drives it.
"""

import copy
import itertools
import re
import secrets
import time
from datetime import UTC, datetime, timedelta

from tests.support.stand_ins.forges.git import basic_password, is_push
from tests.support.stand_ins.forges.gitlab_description import description
from tests.support.stand_ins.forges.gitlab_repository import DEVELOPER, REPORTER, Repository, refusal
from tests.support.stand_ins.forges.gitlab_routes import ROUTES, Call
from tests.support.stand_ins.forges.server import Answer, ForgeServer, Refusal, conditional


class GitLabServer(ForgeServer):
    def __init__(self, folder, full_path, visibility, below="", certificate=None):
        """`below` is the path that GitLab is served at, such as /gitlab."""
        self._description = description()
        super().__init__(certificate)
        self.site, self._below = self.url + below, below
        self.users, self.tokens, self.largest_page = {}, {}, 100
        self.next_id = itertools.count(1).__next__
        self._last_stamp = self.now()
        self.repository = Repository(self, full_path, folder / "project.git", visibility)

    def now(self):
        return datetime.fromtimestamp(time.time() + self._ahead_seconds, UTC)

    def stamp(self):
        """With milliseconds, and later than the one before."""
        self._last_stamp = max(self.now(), self._last_stamp + timedelta(milliseconds=1))
        return self._last_stamp.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def user(self, name):
        """As others' records show it, which do not say whether it is a bot. A new name gets an account."""
        if name not in self.users:
            self.users[name] = {"id": self.next_id(), "username": name, "state": "active", "bot": False}
        return {key: self.users[name][key] for key in ("id", "username", "state")}

    def add_token(self, name, scopes=("api",), is_oauth=False):
        text = f"glpat-{secrets.token_urlsafe(15)}"
        self.tokens[text] = {"name": name, "user_id": self.user(name)["id"], "scopes": list(scopes), "oauth": is_oauth}
        return text

    def answer(self, request):
        if not request.path.startswith(f"{self._below}/"):
            return Answer(404, b"<h1>Not Found</h1>")
        path = request.path.removeprefix(self._below)
        if not path.startswith("/api/v4/"):
            return self._git(request, path)
        template, values = self._description.check_request(request, path.removeprefix("/api/v4"))
        if not (token := self.tokens.get(request.headers.get("Authorization", "").removeprefix("Bearer "))):
            raise refusal(401, "401 Unauthorized")
        given = copy.deepcopy(self._rest(request, template, values, token))  # it is sent without the lock
        given = given if isinstance(given, Answer) else Answer(200, given)
        answer = conditional(request, given)
        answer.headers |= given.headers  # Rack's 304 keeps them
        return answer

    def _rest(self, request, template, values, token):
        if template == "/personal_access_tokens/self":
            if token["oauth"]:
                raise refusal(400, "400 Bad request - This endpoint requires token type to be a personal access token")
            return {key: token[key] for key in ("name", "user_id", "scopes")} | {"expires_at": token.get("expires_at")}
        enough = {"api", "read_api"} if request.method == "GET" else {"api"}
        if not (enough | ({"read_user"} if template.startswith("/user") else set())) & set(token["scopes"]):
            raise Refusal(403, {"error": "insufficient_scope", "scope": " ".join(sorted(enough))})
        if template.startswith("/user"):
            found = [each for each in self.users.values() if each["id"] == values.get("user_id", token["user_id"])]
            return found[0] if found else Answer(404, {"message": "404 User Not Found"})
        if values.pop("id") != self.repository.fields["path_with_namespace"] or not self._shows(token["name"], 1):
            raise refusal(404, "404 Project Not Found")
        route = template.removeprefix("/projects/{id}")
        kind = next((each for each in self.repository.issuables if route.startswith(f"/{each}")), None)
        function = ROUTES[f"{request.method} {route.replace(kind, '{kind}') if kind else route}"]
        return function(Call(request, self.repository, token["name"], kind), **values)

    def _shows(self, name, level):
        return self.repository.fields["visibility"] == "public" or self.repository.members.get(name, 0) >= level

    def _git(self, request, path):
        repository = self.repository
        found = re.fullmatch(r"/(.+?)(\.git)?(/info/refs|/git-\w+-pack)", path)
        if not found or found[1] != repository.fields["path_with_namespace"]:
            return Answer(404, b"The project you were looking for could not be found.")
        if not found[2]:
            location = f"{self.site}/{found[1]}.git{found[3]}?service={request.query.get('service')}"
            return Answer(301, b"", {"Location": location})
        token = self.tokens.get(basic_password(request))
        if not token and ("Authorization" in request.headers or is_push(request) or not self._shows(None, REPORTER)):
            return Answer(401, b"HTTP Basic: Access denied.", {"WWW-Authenticate": 'Basic realm="GitLab"'})
        if token and not self._may_use_git(token, is_push(request)):
            return Answer(403, b"You are not allowed to use this repository.")
        answer, changes = repository.git.serve(request, found[3])
        for ref, _, after in changes:
            if ref.startswith("refs/heads/") and after:
                repository.note_push(ref.removeprefix("refs/heads/"), token["name"])
        return answer

    def _may_use_git(self, token, to_push):
        scopes = {"api", "write_repository"} | (set() if to_push else {"read_repository"})
        is_developer = self.repository.members.get(token["name"], 0) >= DEVELOPER
        return scopes & set(token["scopes"]) and (is_developer if to_push else self._shows(token["name"], REPORTER))
