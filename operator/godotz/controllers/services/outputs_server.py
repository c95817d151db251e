"""Serves each namespace its own runs' files, memory and audit entries, so that no team needs a backend's password.

Kubernetes' RBAC says who may read. The bearer token is either the one in a Secret of that namespace, or the reader's
own Kubernetes token, which opens no memory and writes nothing.
"""

import asyncio
import hmac
import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from sqlalchemy import Engine

from godotz.api.base import Ref
from godotz.api.names import OUTPUTS_SECRET
from godotz.api.values import Json
from godotz.audit.entries import Filter
from godotz.audit.results import ResultQuery, sum_results
from godotz.audit.spend import SpendQuery, TrailQuery, sum_spend
from godotz.audit.trail import Trail
from godotz.common.process import answer_health_check
from godotz.controllers.runtime.cache import Cache
from godotz.controllers.runtime.context import Backends
from godotz.controllers.services.output_readers import OutputReaders
from godotz.errors import GodotzError, StalledError
from godotz.memory import incarnations
from godotz.trust.hosts import secret_values

Q = TypeVar("Q", bound=TrailQuery)

_SEGMENT = "[A-Za-z0-9][-A-Za-z0-9._]*"
# The log of a set-up, and warnings, go by a name that no agent can have.
_FOLDER = r"calls|uses|uses/\(workspace\)|tasks|attempts|files|events|sessions|unfinished"
_READABLE = re.compile(rf"runs/({_SEGMENT})/{_SEGMENT}/{_SEGMENT}/(result\.json|({_FOLDER})(/{_SEGMENT})*)")
_ANSWERS = re.compile(rf"trials/({_SEGMENT})(/{_SEGMENT})+")
_WRITABLE = re.compile(rf"memory/({_SEGMENT})(/{_SEGMENT})*")
_MOST_ENTRIES = 200
# An ID token with many groups is longer than aiohttp's 8 KiB.
_LONGEST_HEADER = 128 * 2**10


class OutputServer:
    def __init__(self, cache: Cache, backends: Backends, trail: Trail, readers: OutputReaders | None = None) -> None:
        self._cache = cache
        self._kube = backends.kube
        self._store = backends.store
        self._trail = trail
        self._readers = readers
        self._tokens: dict[str, tuple[int, bytes]] = {}

    def app(self) -> web.Application:
        app = web.Application(middlewares=[_outages], handler_args={"max_field_size": _LONGEST_HEADER})
        app.router.add_get("/", answer_health_check)
        app.router.add_get("/v1/{action:files|paths|ages}", self._read)
        app.router.add_put("/v1/files", self._write)
        app.router.add_delete("/v1/files", self._write)
        app.router.add_post("/v1/audit", self._audit)
        app.router.add_post("/v1/spend", partial(self._sums, SpendQuery, sum_spend))
        app.router.add_post("/v1/results", partial(self._sums, ResultQuery, sum_results))
        return app

    async def _read(self, request: web.Request) -> web.Response:
        path = await self._own_path(request, _READABLE, _ANSWERS, _WRITABLE)
        action = request.match_info["action"]
        if action != "files":
            asked, after = request.query["path"], request.query.get("after", "")
            found = await self._store.ages(path, after.replace(asked, path, 1))
            ages = {asked + name.removeprefix(path): at.isoformat() for name, at in found.items()}
            return web.json_response(ages if action == "ages" else list(ages))
        content = await self._store.get(path)
        if content is None:
            raise web.HTTPNotFound
        return web.Response(body=content, content_type="application/octet-stream")

    async def _write(self, request: web.Request) -> web.Response:
        path = await self._own_path(request, _WRITABLE)
        await (self._store.put(path, await request.read()) if request.method == "PUT" else self._store.remove([path]))
        return web.Response(status=204)

    async def _audit(self, request: web.Request) -> web.Response:
        try:
            wanted = Filter.model_validate_json(await request.read())
        except ValueError:
            raise web.HTTPBadRequest from None
        await self._check(request, wanted.namespace or "")
        bounded = wanted.model_copy(update={"last": min(wanted.last or _MOST_ENTRIES, _MOST_ENTRIES)})
        incarnation = await incarnations.resolve(self._kube, self._store, wanted.namespace or "")
        entries = await asyncio.to_thread(self._trail.find, bounded, incarnation.audit_since)
        return web.json_response([(each.seq, each.hash, each.event.dump()) for each in entries])

    async def _own_path(self, request: web.Request, *patterns: re.Pattern[str]) -> str:
        """Where it is in the store. A team names its memory after its namespace, whichever folder that has."""
        path = next(filter(None, (pattern.fullmatch(request.query.get("path", "")) for pattern in patterns)), None)
        await self._check(request, path[1] if path else "", is_memory=bool(path and path.re is _WRITABLE))
        if path and path.re is _WRITABLE:
            incarnation = await incarnations.resolve(self._kube, self._store, path[1])
            return f"memory/{incarnation.memory_folder}{path[0][path.end(1) :]}"
        return request.query["path"]

    async def _sums(
        self, kind: type[Q], add_up: Callable[[Engine, Q], list[Json]], request: web.Request
    ) -> web.Response:
        try:
            query = kind.model_validate_json(await request.read())
        except ValueError:
            raise web.HTTPBadRequest from None
        await self._check(request, query.namespace or "")
        incarnation = await incarnations.resolve(self._kube, self._store, query.namespace or "")
        query = query.not_before(incarnation.audit_since)
        try:
            return web.json_response({"rows": await asyncio.to_thread(add_up, self._trail.engine, query)})
        except StalledError as error:
            return web.json_response({"refusal": {"reason": error.reason, "message": error.message}})

    async def _check(self, request: web.Request, namespace: str, is_memory: bool = False) -> None:
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not (given and namespace):
            raise web.HTTPForbidden
        if hmac.compare_digest(given.encode(errors="replace"), await self._token_of(namespace)):
            return
        if is_memory or not (self._readers and await self._readers.includes(given, namespace)):
            raise web.HTTPForbidden

    async def _token_of(self, namespace: str) -> bytes:
        ref = Ref("Secret", namespace, OUTPUTS_SECRET)
        entry = self._cache.entry(ref)
        if entry is None:
            return b""
        if self._tokens.get(namespace, (None,))[0] != entry.version:
            self._tokens[namespace] = entry.version, secret_values(await self._kube.get(ref) or {}).get("token", b"")
        return self._tokens[namespace][1]


@web.middleware
async def _outages(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except GodotzError:
        raise web.HTTPServiceUnavailable from None
