"""The checks, in their order. A path needs a caller unless it is listed as open, so no route can forget to ask."""

from collections.abc import Collection
from contextlib import ExitStack

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from godotz.errors import GodotzError
from godotz.web.addresses import route_path
from godotz.web.auth.callers import Callers
from godotz.web.caller import SCOPE_KEY
from godotz.web.errors import response_to
from godotz.web.guards import bodies
from godotz.web.guards.origins import Hosts, check_same_origin
from godotz.web.guards.rates import Limits, OpenRequests, Rate

HEALTH_PATHS = ("/health/liveness", "/health/readiness")


class Admission:
    def __init__(
        self, app: ASGIApp, callers: Callers, hosts: Hosts, limits: Limits, open_paths: Collection[str]
    ) -> None:
        self._app = app
        self._callers = callers
        self._hosts = hosts
        self._open_paths = open_paths
        self._rate = Rate("One caller's requests", limits.caller_per_second, limits.caller_burst)
        self._under_way = OpenRequests(limits)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        with ExitStack() as held:
            try:
                receive = await self._admit(Request(scope, receive), held)
            except GodotzError as error:
                return await response_to(error)(scope, receive, send)
            except ClientDisconnect:
                return None
            return await self._app(scope, receive, send)

    async def _admit(self, request: Request, held: ExitStack) -> Receive:
        path = route_path(request)
        if path in HEALTH_PATHS:  # a load balancer's probe may name any host
            return request.receive
        self._hosts.check(request)
        check_same_origin(request, request.app.state.url)
        if path in self._open_paths:
            return await bodies.checked_body(request, bodies.MOST_BYTES_BEFORE_SIGN_IN)
        caller = request.scope[SCOPE_KEY] = await self._callers.of(request)
        self._rate.take(caller.name)
        held.enter_context(self._under_way.one_more(caller.name))
        return await bodies.checked_body(request, bodies.MOST_BYTES)
