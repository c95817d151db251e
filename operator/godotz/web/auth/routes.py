"""Signing in and out. These routes need no token."""

import hmac
from contextlib import suppress
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from godotz.clients.kube import namespace_of_account
from godotz.errors import GodotzError
from godotz.web.addresses import public_url
from godotz.web.auth import cookies
from godotz.web.auth.callers import Callers, TokenCallers, token_of
from godotz.web.auth.oidc import Attempt, Issuer, Tokens
from godotz.web.caller import Caller
from godotz.web.errors import RequestError

PATHS = tuple(f"/auth/{name}" for name in ("session", "token", "login", "callback", "refresh", "logout"))
_LONGEST_NEXT = 1000

router = APIRouter(prefix="/auth", tags=["sign-in"])


class Session(BaseModel):
    user: str | None
    methods: list[Literal["oidc", "token"]]
    """The ways to sign in. `omc ui` has none."""
    namespace: str
    """The only one that is shown, if any."""
    homeNamespace: str
    """A ServiceAccount's own."""


class PastedToken(BaseModel):
    token: str


@router.get("/session", operation_id="getSession")
async def session(request: Request) -> Session:
    """Who is signed in, if anyone."""
    callers: Callers = request.app.state.callers
    if isinstance(callers, TokenCallers) and not token_of(request):
        return _session(request, None)
    try:
        return _session(request, await callers.of(request))
    except RequestError as error:
        if error.status != 401:
            raise
        return _session(request, None)


@router.post("/token", operation_id="signInWithToken")
async def sign_in_with_token(pasted: PastedToken, request: Request, response: Response) -> Session:
    """Keeps a Kubernetes token in an HttpOnly cookie."""
    return await _sign_in(Tokens(pasted.token.strip().removeprefix("Bearer "), ""), request, response)


@router.get("/login", operation_id="signInWithOidc", status_code=303, response_class=RedirectResponse)
async def login(request: Request, next_: Annotated[str, Query(alias="next")] = "") -> Response:
    """Sends a browser to the OIDC issuer. `next` is the page to come back to, such as `#/runs`."""
    # Only a fragment, so that no link can send a person elsewhere after signing in.
    page = quote(next_, safe="#/?&=%:@+,") if next_.startswith("#") else ""
    attempt = Attempt.begin(page if len(page) <= _LONGEST_NEXT else "")
    try:
        response = RedirectResponse(await _issuer(request).authorization_url(attempt, _redirect_uri(request)), 303)
    except GodotzError as error:
        return _back_with(error)
    cookies.SIGN_IN.write(request, response, " ".join(attempt))
    return response


@router.get("/callback", include_in_schema=False)
async def callback(request: Request) -> Response:
    try:
        attempt = _attempt_answered_by(request)
        tokens = await _issuer(request).redeem(request.query_params.get("code", ""), attempt, _redirect_uri(request))
        response: Response = RedirectResponse(f"../{attempt.next}", 303)
        await _sign_in(tokens, request, response)
    except GodotzError as error:
        response = _back_with(error)
    cookies.SIGN_IN.write(request, response, "")
    return response


@router.post("/refresh", operation_id="refreshSession")
async def refresh(request: Request, response: Response) -> Session:
    """Gets a new ID token. A page asks for this itself, once, because an issuer may take a refresh token only once."""
    refresh_token = cookies.REFRESH_TOKEN.read(request)
    if not (refresh_token and request.app.state.issuer):
        raise RequestError(401, "Unauthorized", "There is no session to refresh. Sign in.")
    return await _sign_in(await _issuer(request).refresh(refresh_token), request, response)


@router.post("/logout", operation_id="signOut", status_code=204)
async def logout(request: Request, response: Response) -> None:
    """Deletes the cookies, and has the issuer revoke the refresh token."""
    if refresh_token := cookies.REFRESH_TOKEN.read(request):
        with suppress(GodotzError):  # an issuer that is down must not keep anyone signed in
            await _issuer(request).revoke(refresh_token)
    cookies.TOKEN.write(request, response, "")
    cookies.REFRESH_TOKEN.write(request, response, "")


async def _sign_in(tokens: Tokens, request: Request, response: Response) -> Session:
    caller = await _token_callers(request).of_token(tokens.id_token, request)
    cookies.TOKEN.write(request, response, tokens.id_token)
    cookies.REFRESH_TOKEN.write(request, response, tokens.refresh_token)
    return _session(request, caller)


def _session(request: Request, caller: Caller | None) -> Session:
    methods: list[Literal["oidc", "token"]] = []
    if request.app.state.issuer:
        methods.append("oidc")
    if isinstance(request.app.state.callers, TokenCallers):
        methods.append("token")
    if caller is None:
        return Session(user=None, methods=methods, namespace="", homeNamespace="")
    home = namespace_of_account(caller.name)
    return Session(user=caller.name, methods=methods, namespace=caller.namespace, homeNamespace=home)


def _attempt_answered_by(request: Request) -> Attempt:
    query, kept = request.query_params, cookies.SIGN_IN.read(request).split(" ")
    if len(kept) != len(Attempt._fields) or not hmac.compare_digest(kept[0].encode(), query.get("state", "").encode()):
        raise RequestError(401, "Unauthorized", "That sign-in did not begin in this browser, or took too long.")
    if "error" in query:
        raise RequestError(401, "Unauthorized", f"The issuer refused: {query.get('error_description', query['error'])}")
    return Attempt(*kept)


def _token_callers(request: Request) -> TokenCallers:
    callers = request.app.state.callers
    if not isinstance(callers, TokenCallers):
        raise RequestError(404, "NotFound", "`omc ui` acts with your kubeconfig, and has no sign-in.")
    return callers


def _issuer(request: Request) -> Issuer:
    """Each use counts against the address, since it costs the issuer a request."""
    issuer: Issuer | None = request.app.state.issuer
    if issuer is None:
        raise RequestError(404, "NotFound", "This server has no OIDC issuer. Sign in with a token.")
    _token_callers(request).count_stranger(request)
    return issuer


def _redirect_uri(request: Request) -> str:
    return f"{public_url(request)}/auth/callback"


def _back_with(error: GodotzError) -> Response:
    return RedirectResponse(f"../?{urlencode({'signInError': error.message[:500]})}", 303)
