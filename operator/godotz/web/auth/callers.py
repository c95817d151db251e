"""Turns a request into a `Caller`. Only the API server judges a token, and no other header of a request reaches it."""

import asyncio
import hashlib
from http import HTTPStatus
from typing import Protocol

from cachetools import LRUCache, TTLCache
from starlette.requests import Request

from godotz.clients.api_server import ApiServer
from godotz.clients.http import HttpClient
from godotz.clients.kube import KubeApiError
from godotz.teams.data import BearerData
from godotz.web.auth import cookies
from godotz.web.caller import Caller
from godotz.web.errors import RequestError
from godotz.web.guards.rates import Limits, Rate

_REMEMBERED_SECONDS = 10
_MOST_REMEMBERED = 10_000


class Callers(Protocol):
    async def of(self, request: Request) -> Caller: ...


class OnlyCaller:
    """For `omc ui`, where the secret path is the proof."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    async def of(self, request: Request) -> Caller:
        return self._caller


class TokenCallers:
    def __init__(self, api_server: ApiServer, operator: HttpClient | None, limits: Limits) -> None:
        self._api_server = api_server
        self._operator = operator
        self._strangers = Rate("Requests without a valid token", limits.address_per_second, limits.address_burst)
        # Tasks, so that a page's many first requests share one review.
        self._reviews: TTLCache[str, asyncio.Task[Caller]] = TTLCache(_MOST_REMEMBERED, _REMEMBERED_SECONDS)
        self._once_valid: LRUCache[str, bool] = LRUCache(_MOST_REMEMBERED)

    async def of(self, request: Request) -> Caller:
        if token := token_of(request):
            return await self.of_token(token, request)
        self.count_stranger(request)
        message = "Send a Kubernetes token as `Authorization: Bearer TOKEN`, or sign in."
        raise RequestError(401, "Unauthorized", message, headers={"WWW-Authenticate": 'Bearer realm="godotz"'})

    async def of_token(self, token: str, request: Request) -> Caller:
        key = hashlib.sha256(token.encode(errors="replace")).hexdigest()
        review = self._reviews.get(key)
        if review is None:
            # Whoever guesses tokens must not lock out those who share their address.
            is_new = not self._once_valid.pop(key, False)
            if is_new:
                self.count_stranger(request)
            review = self._reviews[key] = asyncio.create_task(self._review(token, key, request, is_new))
        return await asyncio.shield(review)

    def count_stranger(self, request: Request) -> None:
        self._strangers.take(_address_of(request))

    async def _review(self, token: str, key: str, request: Request, was_counted: bool) -> Caller:
        try:
            caller = await self._identify(token, key)
        except BaseException:
            self._reviews.pop(key, None)
            raise
        self._once_valid[key] = True
        if was_counted:
            self._strangers.give_back(_address_of(request))
        return caller

    async def _identify(self, token: str, key: str) -> Caller:
        await self._api_server.require_own_tokens()
        refused = RequestError(401, "Unauthorized", "The cluster does not accept this token. It may have expired.")
        try:
            kube = self._api_server.as_bearer_of(token)
            user = await kube.user_info()
        except KubeApiError as error:
            if error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise refused from None
            raise
        name = user.get("username")
        if not name or name == "system:anonymous" or "system:unauthenticated" in user.get("groups", ()):
            raise refused
        return Caller(kube, name, key, BearerData(self._operator, token))


def token_of(request: Request) -> str:
    """Another scheme is for a proxy in front, so it leaves the cookie in force."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else cookies.TOKEN.read(request)


def _address_of(request: Request) -> str:
    return request.client.host if request.client else ""
