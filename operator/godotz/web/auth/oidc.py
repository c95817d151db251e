"""OpenID Connect's authorization code flow, with PKCE. The API server checks the ID token's signature."""

import base64
import hashlib
import secrets
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

import jwt
from cachetools import TTLCache
from yarl import URL

from godotz.api.values import Json
from godotz.clients.http import HttpClient, HttpError, Response
from godotz.errors import UnavailableError
from godotz.web.errors import RequestError

_MOST_BYTES = 2**20


@dataclass(frozen=True)
class OidcSettings:
    issuer: str
    client_id: str
    scopes: str
    client_secret: str = field(default="", repr=False)


class Tokens(NamedTuple):
    id_token: str
    refresh_token: str


class Attempt(NamedTuple):
    """What a browser keeps while it is away at the issuer."""

    state: str
    nonce: str
    verifier: str
    next: str

    @classmethod
    def begin(cls, next_: str) -> "Attempt":
        return cls(secrets.token_urlsafe(24), secrets.token_urlsafe(24), secrets.token_urlsafe(48), next_)


class Issuer:
    def __init__(self, settings: OidcSettings, http: HttpClient) -> None:
        self._settings = settings
        self._http = http
        self._discovered: TTLCache[str, Json] = TTLCache(1, 3600)

    async def authorization_url(self, attempt: Attempt, redirect_uri: str) -> str:
        metadata = await self._metadata()
        offered = metadata.get("scopes_supported")
        # Google refuses this scope, and the others give no refresh token without it.
        scopes = [it for it in self._settings.scopes.split() if it != "offline_access" or not offered or it in offered]
        challenge = base64.urlsafe_b64encode(hashlib.sha256(attempt.verifier.encode()).digest())
        query = {
            "response_type": "code",
            "client_id": self._settings.client_id,
            "redirect_uri": redirect_uri,
            "scope": " ".join(dict.fromkeys(["openid", *scopes])),
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        if "offline_access" in scopes:
            query["prompt"] = "consent"  # OpenID Connect Core, section 11
        return str(URL(metadata["authorization_endpoint"]).update_query(query))

    async def redeem(self, code: str, attempt: Attempt, redirect_uri: str) -> Tokens:
        grant = {"code": code, "redirect_uri": redirect_uri, "code_verifier": attempt.verifier}
        tokens = await self._tokens({"grant_type": "authorization_code", **grant})
        if self._claims(tokens.id_token).get("nonce") != attempt.nonce:
            raise _refused("The ID token is of another sign-in. Sign in again.")
        return tokens

    async def refresh(self, refresh_token: str) -> Tokens:
        tokens = await self._tokens({"grant_type": "refresh_token", "refresh_token": refresh_token})
        self._claims(tokens.id_token)
        return Tokens(tokens.id_token, tokens.refresh_token or refresh_token)

    async def revoke(self, refresh_token: str) -> None:
        if endpoint := (await self._metadata()).get("revocation_endpoint"):
            await self._post(endpoint, {"token": refresh_token, "token_type_hint": "refresh_token"})

    async def _tokens(self, grant: dict[str, str]) -> Tokens:
        response = await self._post((await self._metadata())["token_endpoint"], grant)
        answer = self._json(response)
        if not response.is_success:
            raise _refused(f"The issuer refused: {answer.get('error_description') or answer.get('error')}")
        if not isinstance(answer.get("id_token"), str):
            raise _refused("The issuer gave no ID token. Sign in again.")
        return Tokens(answer["id_token"], str(answer.get("refresh_token") or ""))

    def _claims(self, id_token: str) -> Json:
        try:
            return jwt.decode(
                id_token,
                options={"verify_signature": False, "verify_iss": True, "verify_aud": True},
                issuer=self._settings.issuer,
                audience=self._settings.client_id,
            )
        except jwt.InvalidTokenError as error:
            raise _refused(f"The ID token is not for this server: {error}.") from None

    async def _post(self, url: str, form: dict[str, str]) -> Response:
        client_id, secret = self._settings.client_id, self._settings.client_secret
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        methods = (await self._metadata()).get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
        if secret and "client_secret_basic" in methods:
            pair = f"{quote_plus(client_id)}:{quote_plus(secret)}"
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        else:
            form = form | {"client_id": client_id} | ({"client_secret": secret} if secret else {})
        return await self._request("POST", url, headers, urlencode(form).encode())

    async def _metadata(self) -> Json:
        issuer = self._settings.issuer
        if known := self._discovered.get(issuer):
            return known
        metadata = self._json(await self._request("GET", f"{issuer.rstrip('/')}/.well-known/openid-configuration"))
        if metadata.get("issuer") != issuer:
            raise self._unavailable(f"it calls itself '{metadata.get('issuer')}', and --oidc-issuer must be the same")
        if not all(isinstance(metadata.get(name), str) for name in ("authorization_endpoint", "token_endpoint")):
            raise self._unavailable("it offers no authorization code flow")
        self._discovered[issuer] = metadata
        return metadata

    async def _request(
        self, method: str, url: str, headers: dict[str, str] | None = None, content: bytes | None = None
    ) -> Response:
        try:
            response = await self._http.request(method, url, headers=headers, content=content, most_bytes=_MOST_BYTES)
            return response.raise_for_status() if response.may_pass or method == "GET" else response
        except HttpError as error:
            raise self._unavailable(str(error)) from None

    def _json(self, response: Response) -> Json:
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise self._unavailable(f"it answered {response.status} without a JSON object")
        return answer

    def _unavailable(self, why: str) -> UnavailableError:
        return UnavailableError("IssuerUnavailable", f"The issuer {self._settings.issuer} cannot be used: {why}.")


def _refused(message: str) -> RequestError:
    return RequestError(401, "Unauthorized", message)
