"""A stand-in for GitHub, laid out as an Enterprise Server: its credentials, its rate limit, and git.

Each REST request and answer is checked with GitHub's OpenAPI description. `tests/support/forges/github.py` drives it.
"""

import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from godotz.api.values import timestamp
from tests.support.stand_ins.forges.git import basic_password, is_push
from tests.support.stand_ins.forges.github_description import description
from tests.support.stand_ins.forges.github_repository import Repository, refusal, user
from tests.support.stand_ins.forges.github_routes import ROUTES, Call
from tests.support.stand_ins.forges.server import Answer, ForgeServer, Refusal, conditional

HOURLY_LIMIT = 5000
WRITING = {"metadata": "read", "contents": "write", "issues": "write", "pull_requests": "write"}
FINE_GRAINED = WRITING | {"actions": "read", "statuses": "read"}
"""Such a token cannot have `checks`."""
GET_USER = "GET /user"
GET_INSTALLATION = "GET /repos/{owner}/{repo}/installation"
CREATE_TOKEN = "POST /app/installations/{installation_id}/access_tokens"


@dataclass
class Token:
    login: str
    scopes: list | None = None
    """Of a classic one."""
    permissions: dict | None = None
    repositories: list | None = None
    expires_at: datetime | None = None
    expiration: str | None = None
    """Of a personal one, as GitHub writes it in a header."""


@dataclass
class App:
    """With its one installation, which is on all of the owner's repositories."""

    permissions: dict = field(default_factory=lambda: FINE_GRAINED | {"checks": "read"})
    id: int = 4711
    slug: str = "fixer"
    installation_id: int = 815
    owner: str = "team"

    @property
    def secret(self):
        formats = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
        pem = app_key().private_bytes(*formats, serialization.NoEncryption()).decode()
        return {"githubAppID": str(self.id), "githubAppInstallationOwner": self.owner, "githubAppPrivateKey": pem}


@dataclass
class Usage:
    resets_at: datetime
    used: int = 0


@cache
def app_key():
    return rsa.generate_private_key(65537, 2048)


class GitHubServer(ForgeServer):
    def __init__(self, folder, certificate=None):
        self._description = description((GET_USER, GET_INSTALLATION, CREATE_TOKEN, *ROUTES))
        super().__init__(certificate)
        self._folder = folder
        self.repositories, self.tokens, self.app = {}, {}, App()
        """A repository that has been renamed is also under its old name."""
        self.hourly_limit = HOURLY_LIMIT
        self._usage = {}

    def add_repository(self, full_name, is_private=False):
        self.repositories[full_name] = Repository(self, full_name, self._folder / f"{full_name}.git", is_private)
        return self.repositories[full_name]

    def add_token(self, login, **terms):
        text = f"ghp_{secrets.token_hex(18)}"
        self.tokens[text] = Token(login, **terms)
        return text

    def usage(self, login, resource="core"):
        """All of an account's tokens share it."""
        usage = self._usage.get((login, resource))
        if not usage or usage.resets_at <= self.now():
            usage = self._usage[login, resource] = Usage(self.now() + timedelta(hours=1))
        return usage

    def answer(self, request):
        if request.path.startswith("/storage/"):
            return self._stored_log(request)
        if not request.path.startswith("/api/"):
            return self._git(request)
        assert request.headers["User-Agent"]
        if request.path == "/api/graphql":
            return self._counted(request, "graphql", lambda token: self._graphql(request, token))
        path = request.path.removeprefix("/api/v3")
        # Where a 301 leads. The description does not have it.
        if found := re.fullmatch(r"/repositories/(\d+)(.*)", path):
            (name,) = {each.full_name for each in self.repositories.values() if each.id == int(found[1])}
            path = f"/repos/{name}{found[2]}"
        template, values = self._description.check_request(request, path)
        route = f"{request.method} {template}"
        if route in (GET_INSTALLATION, CREATE_TOKEN):
            return self._checked(request, template, lambda: self._as_app(request, route, values))
        return self._counted(
            request,
            "core",
            lambda token: self._checked(request, template, lambda: self._rest(request, route, values, token)),
        )

    def _checked(self, request, template, give):
        try:
            answer = give()
        except Refusal as refused:
            answer = refused.answer
        answer = conditional(request, answer if isinstance(answer, Answer) else Answer(200, answer))
        if not isinstance(answer.body, bytes):
            answer.body = self._description.checked_answer(request.method, template, answer.status, answer.body)
        return answer

    def _counted(self, request, resource, give):
        if not (token := self._token(request.headers.get("Authorization", "").removeprefix("Bearer "))):
            raise refusal(401, "Bad credentials")
        usage = self.usage(token.login, resource)
        if usage.used < self.hourly_limit:
            answer = give(token)
            usage.used += answer.status != 304
        elif resource == "graphql":
            answer = Answer(200, {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]})
        else:
            answer = Answer(403, {"message": f"API rate limit exceeded for user ID {user(token.login)['id']}."})
        figures = {"Limit": self.hourly_limit, "Remaining": self.hourly_limit - usage.used, "Used": usage.used}
        figures |= {"Reset": int(usage.resets_at.timestamp()), "Resource": resource}
        answer.headers |= {f"X-RateLimit-{name}": value for name, value in figures.items()}
        if token.expiration:
            answer.headers["GitHub-Authentication-Token-Expiration"] = token.expiration
        if token.scopes is not None and answer.status != 304:
            answer.headers["X-OAuth-Scopes"] = ", ".join(token.scopes)
        return answer

    def _token(self, text):
        token = self.tokens.get(text)
        return token if token and not (token.expires_at and token.expires_at <= self.now()) else None

    def _rest(self, request, route, values, token):
        if route == GET_USER:
            if token.expires_at:
                raise refusal(403, "Resource not accessible by integration")
            return user(token.login)
        owner, name = values.pop("owner"), values.pop("repo")
        repository, fork = self._find(owner, name)
        if not self._shows(repository, token, fork):
            raise refusal(404, "Not Found")
        if not fork:
            self._redirect_if_moved(request, repository, f"{owner}/{name}")
        function, needed = ROUTES[route]
        if not any(self._allows(repository, token, each) for each in needed):
            holder = "integration" if token.expires_at else "personal access token"
            raise refusal(
                403, f"Resource not accessible by {holder}", {"X-Accepted-GitHub-Permissions": "; ".join(needed)}
            )
        return function(Call(request, repository, token.login, fork), **values)

    def _find(self, owner, name):
        """The repository, and the owner if that is a fork of it."""
        if repository := self.repositories.get(f"{owner}/{name}"):
            return repository, None
        for each in self.repositories.values():
            if each.full_name.endswith(f"/{name}") and any(fork == owner for fork, _ in each.activity):
                return each, owner
        raise refusal(404, "Not Found")

    def _redirect_if_moved(self, request, repository, full_name):
        if repository.full_name != full_name:
            path = request.path.replace(f"/repos/{full_name}", f"/repositories/{repository.id}")
            raise refusal(301 if request.method == "GET" else 307, "Moved Permanently", {"Location": self.url + path})

    def _shows(self, repository, token, fork=None):
        if not repository.is_private:
            return True
        if token.scopes is not None:
            return "repo" in token.scopes and token.login in repository.roles
        return not fork and self._is_for(repository, token)

    def _is_for(self, repository, token):
        return token.repositories is None or repository.full_name in token.repositories

    def _allows(self, repository, token, needed):
        name, level = needed.split("=")
        if level == "read" and not repository.is_private:
            return True
        if needed == "contents=write" and not token.expires_at and repository.permission_of(token.login) == "read":
            return False
        if token.scopes is not None:
            return bool({"repo", "public_repo"} & set(token.scopes))
        return self._is_for(repository, token) and token.permissions.get(name) in (level, "write")

    def _as_app(self, request, route, values):
        app = self.app
        self._check_jwt(request.headers["Authorization"].removeprefix("Bearer "))
        if route == GET_INSTALLATION:
            repository, _ = self._find(values["owner"], values["repo"])
            self._redirect_if_moved(request, repository, f"{values['owner']}/{values['repo']}")
            if values["owner"] != app.owner:
                raise refusal(404, "Not Found")
            return {"id": app.installation_id, "app_id": app.id, "app_slug": app.slug, "permissions": app.permissions}
        if values["installation_id"] != app.installation_id:
            raise refusal(404, "Not Found")
        permissions = request.json.get("permissions", app.permissions)
        if any(app.permissions.get(name) not in (level, "write") for name, level in permissions.items()):
            raise refusal(422, "The permissions requested are not granted to this installation.")
        names = [f"{app.owner}/{each}" for each in request.json.get("repositories", ())] or None
        expires_at = self.now() + timedelta(hours=1)
        token = self.add_token(f"{app.slug}[bot]", permissions=permissions, repositories=names, expires_at=expires_at)
        return Answer(201, {"token": token, "expires_at": timestamp(expires_at), "permissions": permissions})

    def _check_jwt(self, text):
        unchecked = {"verify_exp": False, "verify_iat": False}  # they go by the stand-in's clock
        try:
            claims = jwt.decode(text, app_key().public_key(), ["RS256"], unchecked, issuer=str(self.app.id))
        except jwt.InvalidTokenError:
            raise refusal(401, "A JSON web token could not be decoded") from None
        now = self.now().timestamp()
        if not claims["iat"] <= now < claims["exp"] <= now + 600:
            raise refusal(401, "'Expiration time' claim ('exp') must be a numeric value representing the future time")

    def _graphql(self, request, token):
        """It knows one query."""
        query, given = request.json["query"], request.json["variables"]
        assert re.search(r"issueOrPullRequest\(number: \$number\) { ... on Comment { lastEditedAt } }", query)
        repository = self.repositories.get(f"{given['owner']}/{given['name']}")
        if not (repository and self._shows(repository, token) and (issue := repository.issues.get(given["number"]))):
            return Answer(200, {"data": None, "errors": [{"type": "NOT_FOUND", "message": "Could not resolve"}]})
        return Answer(200, {"data": {"repository": {"issueOrPullRequest": {"lastEditedAt": issue.last_edited_at}}}})

    def _stored_log(self, request):
        assert "Authorization" not in request.headers, "the storage of logs has got a credential"
        assert request.query == {"sig": "a+b"}
        logs = {id_: log for each in self.repositories.values() for id_, log in each.logs.items()}
        return Answer(200, logs[int(request.path.rpartition("/")[2])].encode(), {"Content-Type": "text/plain"})

    def _git(self, request):
        found = re.fullmatch(r"/([^/]+/[^/]+?)(?:\.git)?(/info/refs|/git-\w+-pack)", request.path)
        if not (found and (repository := self.repositories.get(found[1]))):
            return Answer(404, b"Repository not found.")
        token = self._token(basic_password(request))
        if not token and ("Authorization" in request.headers or repository.is_private or is_push(request)):
            return Answer(401, b"Invalid username or token.", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        needed = "contents=write" if is_push(request) else "contents=read"
        if token and not (self._shows(repository, token) and self._allows(repository, token, needed)):
            return Answer(403, b"Write access to repository not granted.")
        answer, changes = repository.git.serve(request, found[2])
        for ref, before, after in changes:
            if ref.startswith("refs/heads/"):
                repository.note_push(ref.removeprefix("refs/heads/"), before, after, token.login)
        return answer
