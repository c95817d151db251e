"""Feeds the cache. The only module that imports kopf.

It uses `on.event` alone: kopf's other handlers copy each spec into an annotation, write twice per object,
and fire on changes to labels.
"""

import asyncio
import logging
from typing import Any

import kopf

from godotz.api import KINDS
from godotz.api.base import Ref
from godotz.controllers.cache import Cache
from godotz.errors import GodotzError
from godotz.kube import Kube, endpoint

log = logging.getLogger(__name__)

WATCHED = (*KINDS, "ConfigMap", "Secret")
_RELIST_SECONDS = 300


async def prime(cache: Cache, kube: Kube) -> None:
    """Before any reconcile, or what has not arrived yet would pass for absent."""
    for kind in WATCHED:
        cache.observe_list(kind, *await kube.snapshot(kind))


async def relist_periodically(cache: Cache, kube: Kube) -> None:
    """A watch that starts over does not report what was deleted in between."""
    while True:
        await asyncio.sleep(_RELIST_SECONDS)
        try:
            await prime(cache, kube)
        except GodotzError as error:
            log.warning("Could not list the cluster's objects: %s", error)


async def watch(cache: Cache, stop: asyncio.Event) -> None:
    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    def login(**arguments: Any) -> kopf.ConnectionInfo | None:
        return kopf.login_via_client(**arguments)

    for kind in WATCHED:
        _forward(kind, cache, registry)

    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.queueing.worker_limit = 64
    settings.queueing.idle_timeout = 0.05
    # A connection that has died in silence is noticed within this time.
    settings.watching.server_timeout = 120
    settings.watching.client_timeout = 150
    # Not `kopf.operator`, which on leaving cancels every task that began after it, Temporal's too.
    tasks = await kopf.spawn_tasks(
        registry=registry, settings=settings, clusterwide=True, standalone=True, stop_flag=stop
    )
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

    @kopf.on.event(group, version, plural, id=kind, registry=registry)
    async def observe(event: Any, **_: Any) -> None:
        raw = event["object"] | {"kind": kind}
        if event["type"] == "DELETED":
            cache.observe_deletion(Ref.of(raw), int(raw["metadata"]["resourceVersion"]))
        else:
            cache.observe(raw)
