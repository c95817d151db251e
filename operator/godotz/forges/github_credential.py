"""Finds out which rights a credential lacks on GitHub, where each of three kinds tells that in its own way."""

from dataclasses import replace
from urllib.parse import quote

from godotz.api.values import Json
from godotz.forges.github_app import GitHubApp
from godotz.forges.model import Credential, User, expiry_in
from godotz.forges.rest import ForgeError, NotFound, RestApi

_NEEDED = {"contents": "Contents", "issues": "Issues", "pull_requests": "Pull requests"}
_SCOPE = "the scope repo"


class CredentialCheck:
    def __init__(self, api: RestApi, project: str, app: GitHubApp | None) -> None:
        self._api = api
        self._project = project
        self._path = f"/repos/{quote(project)}"
        self._app = app
        self._granted: set[str] = set()
        """The permissions that a fine-grained token has shown. GitHub frowns on repeated invalid requests."""

    async def credential(self) -> Credential:
        return await (self._of_app(self._app) if self._app else self._of_token())

    async def _of_app(self, app: GitHubApp) -> Credential:
        installation = await app.installation()
        try:
            repository = await self._repository()
        except ForgeError as error:
            if error.status != 401:
                raise
            app.forget_token()  # it has been revoked
            repository = await self._repository()
        lacking = [name for name in _NEEDED if installation.permissions.get(name) != "write"]
        return _credential(User(installation.account), repository, [_permission(name) for name in lacking])

    async def _of_token(self) -> Credential:
        # Not conditional: the scopes are in a header, and can change while the answer does not.
        response = await self._api.request("GET", "/user")
        if response.status == 403 and "integration" in response.text:
            message = "secretRef: the token is an App's, and ends within an hour. Put the App's own keys in the Secret."
            raise ForgeError("InvalidSecret", message, response.status)
        self._api.check(response, "GET /user")
        account = User(response.json()["login"], response.json()["id"])
        is_classic = "x-oauth-scopes" in response.headers
        scopes = response.headers.get("x-oauth-scopes", "").replace(",", " ").split()
        try:
            repository = await self._repository()
        except NotFound as error:
            if error.status == 404 and is_classic and "repo" not in scopes:  # which hides a private one
                return Credential(account, "", (_SCOPE,))
            raise
        # This is the account's role, whatever the token may do.
        missing = [] if repository["permissions"]["push"] else ["the role Write"]
        if scopes and "repo" not in scopes and (repository["private"] or "public_repo" not in scopes):
            missing.append(_SCOPE)
        # A token without scopes may have permissions in their place.
        if not (scopes or missing or repository["archived"]) and (refused := await self._refused_writes(repository)):
            missing = [_SCOPE] if is_classic else [_permission(name) for name in refused]
        expires_at = expiry_in(response.headers.get("github-authentication-token-expiration"))
        return replace(_credential(account, repository, missing), expires_at=expires_at)

    async def _repository(self) -> Json:
        try:
            return dict(await self._api.get(self._path))
        except NotFound as error:
            if error.status != 301:
                raise
        # The URL must change, since another repository may take the old name, and would then get our pushes.
        location = (await self._api.request("GET", self._path)).headers.get("location", "")
        new_name = ""
        if location.startswith(f"{self._api.url}/"):
            new_name = f" to {(await self._api.get(location.removeprefix(self._api.url)))['full_name']}"
        raise NotFound("NotFoundOnForge", f"{self._project} has been renamed or moved{new_name}.", 301)

    async def _refused_writes(self, repository: Json) -> list[str]:
        """No route lists a fine-grained token's permissions. These writes are invalid, if not forbidden."""
        branch = repository["default_branch"]
        writes = {
            "contents": ("/git/refs", {"ref": f"refs/heads/{branch}", "sha": "0" * 40}),
            "issues": ("/issues", {"title": ""}),
            "pull_requests": ("/pulls", {"title": "godotz checks its rights", "head": branch, "base": branch}),
        }
        for name, (path, body) in writes.items():
            if name not in self._granted:
                response = await self._api.request("POST", self._path + path, json=body)
                if response.status not in (403, 404):
                    self._granted.add(name)
        return [name for name in writes if name not in self._granted]


def _permission(name: str) -> str:
    return f"the permission {_NEEDED[name]} (read and write)"


def _credential(account: User, repository: Json, missing: list[str]) -> Credential:
    if repository["archived"]:
        message = f"{repository['full_name']} is archived, so nobody can write to it. Unarchive it."
        raise ForgeError("MissingRights", message, 403)
    return Credential(account, repository["default_branch"], tuple(missing))
