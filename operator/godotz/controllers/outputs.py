"""Serves each namespace the files of its own runs, so that no team needs the object store's credentials.

The token is in a Secret of that namespace, so Kubernetes' RBAC says who may read.
"""

import base64
import hmac
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from godotz.api.base import Ref
from godotz.api.names import MANAGED_BY, MANAGER, OUTPUTS_SECRET
from godotz.controllers.cache import Cache
from godotz.controllers.world import Backends, World
from godotz.errors import GodotzError
from godotz.kube import Rejected, new_object
from godotz.trust.hosts import secret_values

_SEGMENT = "[A-Za-z0-9][-A-Za-z0-9._]*"
_READABLE = re.compile(
    rf"runs/({_SEGMENT})/{_SEGMENT}/{_SEGMENT}/(result\.json|(calls|uses|tasks|files)(/{_SEGMENT})*)"
)


async def offer(namespace: str, world: World, *, check_address: bool) -> None:
    ref = Ref("Secret", namespace, OUTPUTS_SECRET)
    if not world.outputs_url or (world.objects.raw(ref) and not check_address):
        return
    stored, url = await world.kube.get(ref), base64.b64encode(world.outputs_url.encode()).decode()
    with suppress(Rejected):  # another run was faster, or the namespace is being deleted
        if stored is None:
            token = base64.b64encode(secrets.token_hex(24).encode()).decode()
            await world.objects.written(world.kube.create(new_object(ref, data={"url": url, "token": token})))
        elif (
            stored["metadata"].get("labels", {}).get(MANAGED_BY) == MANAGER and stored.get("data", {}).get("url") != url
        ):
            await world.objects.written(world.kube.merge(ref, {"data": {"url": url}}))


class OutputServer:
    def __init__(self, cache: Cache, backends: Backends) -> None:
        self._cache, self._kube, self._store = cache, backends.kube, backends.store
        self._tokens: dict[str, tuple[int, bytes]] = {}

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[None]:
        app = web.Application()
        app.router.add_get("/v1/{action:files|paths}", self._answer)
        await (runner := web.AppRunner(app, access_log=None, shutdown_timeout=1)).setup()
        try:
            await web.TCPSite(runner, host, port).start()
            yield
        finally:
            await runner.cleanup()

    async def _answer(self, request: web.Request) -> web.Response:
        given = request.headers.get("Authorization", "").removeprefix("Bearer ").encode(errors="replace")
        try:
            path = _READABLE.fullmatch(request.query.get("path", ""))
            if not (path and given and hmac.compare_digest(given, await self._token_of(path[1]))):
                raise web.HTTPForbidden
            if request.match_info["action"] == "paths":
                return web.json_response(await self._store.paths(path[0]))
            if (content := await self._store.get(path[0])) is None:
                raise web.HTTPNotFound
        except GodotzError:
            raise web.HTTPServiceUnavailable from None
        return web.Response(body=content, content_type="application/octet-stream")

    async def _token_of(self, namespace: str) -> bytes:
        if (entry := self._cache.entry(ref := Ref("Secret", namespace, OUTPUTS_SECRET))) is None:
            return b""
        if self._tokens.get(namespace, (None,))[0] != entry.version:
            self._tokens[namespace] = entry.version, secret_values(await self._kube.get(ref) or {}).get("token", b"")
        return self._tokens[namespace][1]
