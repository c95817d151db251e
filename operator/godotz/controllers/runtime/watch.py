"""Feeds the cache. The only module that imports kopf.

kopf watches godotz's kinds, with `on.event` alone: its other handlers copy each spec into an annotation, write twice
per object, and fire on changes to labels. It cannot watch metadata, so the built-in kinds are followed without it.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, aclosing
from typing import Any

import aiohttp
import kopf

from godotz.api import KINDS
from godotz.api.base import Ref
from godotz.api.values import Json
from godotz.clients.kube import SILENCE_SECONDS, WATCH_SECONDS, Kube, KubeApiError, Selection, collection_path, endpoint
from godotz.common.process import set_on_signals
from godotz.controllers.runtime.cache import Cache
from godotz.controllers.runtime.listing import Lister
from godotz.errors import UnavailableError

log = logging.getLogger(__name__)

# Blind for longer, the operator would go on permitting what the policy may have taken back.
_BLIND_SECONDS = 30
_KIND_AT = {collection_path(kind): kind for kind in KINDS}
# Kubernetes' own, so that a list of godotz's kinds in it costs nothing.
_EMPTY_NAMESPACE = "kube-node-lease"


class _NoDiffs(kopf.StatusDiffBaseStorage):
    """kopf would copy each object twice, for handlers that are not used."""

    def fetch(self, **_: Any) -> None:
        return None

    def build(self, **_: Any) -> Any:
        return {}


async def watch(cache: Cache, lister: Lister, stop: asyncio.Event) -> None:
    """godotz's kinds, until SIGTERM."""
    logging.getLogger("kopf").setLevel(logging.CRITICAL)  # its failures end up here, and are told in one line
    logging.getLogger("asyncio").addFilter(lambda record: "/kopf/" not in record.getMessage())

    async def once() -> None:
        async with AsyncExitStack() as sessions:
            await _run_kopf(_registry(cache, lister, sessions), stop)

    await _until_blind("godotz's kinds", once)


async def follow(selection: Selection, cache: Cache, lister: Lister, kube: Kube) -> None:
    """A built-in kind. A watch goes on from where the last one ended, as long as the server remembers that."""
    version: int | None = None

    async def keep_following() -> None:
        nonlocal version
        while True:
            version = version or await lister.starting_version(selection)
            began = time.monotonic()
            try:
                async with aclosing(kube.events(selection, version)) as events:
                    async for type_, raw in events:
                        _observe(type_, raw, cache)
                        version = int(raw["metadata"]["resourceVersion"])
            except KubeApiError as error:
                if error.status != 410:
                    raise
                version = None
            await asyncio.sleep(began + 0.5 - time.monotonic())  # a proxy may end each at once

    await _until_blind(f"{selection.kind}s", keep_following)


async def _until_blind(what: str, watching: Callable[[], Awaitable[None]]) -> None:
    """It starts over after a failure, and raises `UnavailableError` if that does not help."""
    blind_since = failed_at = -math.inf
    while True:
        try:
            return await watching()
        except Exception as error:  # kopf's errors share no base class
            cause = str(error)[:300] or type(error).__name__
            now = time.monotonic()
        if now - failed_at > _BLIND_SECONDS / 2:
            log.warning("The watch of %s has failed, and starts over: %s", what, cause)
            blind_since = now
        failed_at = now
        if failed_at - blind_since > _BLIND_SECONDS:
            raise UnavailableError("CannotWatch", f"The API server refuses the operator's watches: {cause}")
        await asyncio.sleep(1)


def _registry(cache: Cache, lister: Lister, sessions: AsyncExitStack) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()
    tried: list[kopf.ConnectionInfo] = []

    @kopf.on.login(registry=registry)
    async def login(**arguments: Any) -> kopf.AiohttpSession | None:
        info = await asyncio.to_thread(kopf.login_via_client, **arguments)
        if info is None or info in tried:  # kopf comes back only when they have been refused
            return None
        tried[:] = [info]
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=info.as_ssl_context()),
            headers=info.as_http_headers(),
            middlewares=[_without_lists(lister)],
        )
        return kopf.AiohttpSession(server=info.server, aiohttp_session=await sessions.enter_async_context(session))

    for kind in KINDS:
        _forward(kind, cache, registry)
    return registry


def _without_lists(lister: Lister) -> aiohttp.ClientMiddlewareType:
    """kopf lists a kind before it watches it, and says neither when that is done nor what has gone meanwhile.

    So the list is ours. kopf's own is made to find nothing, at the same version, from which its watch then starts.
    """

    async def redirect(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        prefix, start, rest = request.url.path.rpartition("/apis/")  # a proxy such as Rancher has a prefix
        if (kind := _KIND_AT.get(start + rest)) and "watch" not in request.url.query:
            version = await lister.starting_version(Selection(kind))
            path = collection_path(kind, _EMPTY_NAMESPACE if KINDS[kind].namespaced else "")
            request.url = request.url.with_path(prefix + path).with_query(
                resourceVersion=version, resourceVersionMatch="Exact", fieldSelector="metadata.name=-"
            )
        return await send(request)

    return redirect


async def _run_kopf(registry: kopf.OperatorRegistry, stop: asyncio.Event) -> None:
    settings = kopf.OperatorSettings()
    settings.process.ultimate_exiting_timeout = None  # or kopf kills the process ten minutes after a fresh start
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.scanning.disabled = True
    settings.networking.error_backoffs = (1,)
    settings.queueing.worker_limit = 64
    settings.queueing.idle_timeout = 0.05
    settings.watching.reconnect_backoff = 0.5
    settings.watching.server_timeout = WATCH_SECONDS
    settings.watching.inactivity_timeout = SILENCE_SECONDS
    # Not `kopf.operator`, which on leaving cancels every task that began after it, Temporal's too.
    tasks = await kopf.spawn_tasks(
        registry=registry, settings=settings, clusterwide=True, standalone=True, stop_flag=stop
    )
    set_on_signals(stop)  # kopf has put its own handlers there, which end with these tasks
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for task in ended:
        task.result()


def _forward(kind: str, cache: Cache, registry: kopf.OperatorRegistry) -> None:
    api_version, plural = endpoint(kind)
    group, _, version = api_version.rpartition("/")

    def is_news(event: Any, **_: Any) -> bool:
        """Most events are of the operator's own writes, whose answers are in the cache."""
        raw = event["object"]
        entry = cache.entry(Ref.of(raw | {"kind": kind})) if event["type"] in ("ADDED", "MODIFIED") else None
        return not entry or entry.version < int(raw["metadata"]["resourceVersion"])

    @kopf.on.event(group, version, plural, id=kind, when=is_news, registry=registry)
    async def observe(event: Any, **_: Any) -> None:
        _observe(event["type"], event["object"] | {"kind": kind}, cache)


def _observe(type_: str, raw: Json, cache: Cache) -> None:
    if type_ == "DELETED":
        cache.observe_deletion(Ref.of(raw), int(raw["metadata"]["resourceVersion"]))
    elif type_ != "BOOKMARK":
        cache.observe(raw)
