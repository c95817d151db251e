"""Keeps each namespace's report current, and puts it back when someone has changed it."""

import asyncio
import logging
import time
from http import HTTPStatus

from godotz.api.base import Ref
from godotz.api.values import Json
from godotz.clients.kube import KubeApiError, new_object
from godotz.controllers.runtime.cache import Cache, Subscriber
from godotz.controllers.runtime.context import Backends
from godotz.controllers.runtime.objects import Objects
from godotz.controllers.runtime.policy import Policy
from godotz.controllers.shared import reports
from godotz.errors import GodotzError
from godotz.teams.report import POLICY_KEY, PROBLEM_KEY, ROUTES_KEY, is_ours, location

log = logging.getLogger(__name__)

# Between two passes, so that a push of many routes rewrites each report a few times, and not once for each route.
_SHORTEST_REST_SECONDS = 0.5
_LONGEST_REST_SECONDS = 10
_REST_PER_SECOND_OF_WORK = 30
_RETRY_SECONDS = 5
# No watch reports a new price list, or a signer whose validity ends.
_REFRESH_SECONDS = 60
# A ConfigMap holds 1 MiB.
_MOST_BYTES = 1_000_000


class TeamReports:
    def __init__(self, cache: Cache, backends: Backends) -> None:
        self._cache = cache
        self._backends = backends
        self._has_changed = asyncio.Event()
        self._routes: str | None = None
        self._route_reader = Subscriber(self._forget_routes)
        self._reader = Subscriber(self._has_changed.set)
        self._refused_until: dict[str, float] = {}

    async def keep(self) -> None:
        while True:
            self._has_changed.clear()
            began = time.monotonic()
            try:
                await self.publish()
            except Exception as error:  # nothing depends on a report, so it must not take the operator down
                log.warning("The teams' reports are behind: %s", error, exc_info=not isinstance(error, GodotzError))
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            rest = (time.monotonic() - began) * _REST_PER_SECOND_OF_WORK
            await asyncio.sleep(min(max(rest, _SHORTEST_REST_SECONDS), _LONGEST_REST_SECONDS))
            try:
                async with asyncio.timeout(_REFRESH_SECONDS):
                    await self._has_changed.wait()
            except TimeoutError:
                self._routes = None

    async def publish(self) -> None:
        """Writes only the reports that differ."""
        routes = await self._current_routes()
        self._cache.unsubscribe(self._reader)
        objects = Objects(self._cache, self._backends.kube, self._reader)
        governed = reports.Governed(objects)
        self._refused_until = {name: at for name, at in self._refused_until.items() if at > time.monotonic()}
        for namespace in governed.namespaces():
            await asyncio.sleep(0)
            if namespace in self._refused_until:
                continue
            data = {POLICY_KEY: governed.of(namespace).as_text(), ROUTES_KEY: routes}
            if sum(len(text.encode()) for text in data.values()) > _MOST_BYTES:
                data = {PROBLEM_KEY: "The routes and the policy do not fit a ConfigMap. Ask an administrator."}
            try:
                await self._write(location(namespace), data, objects)
            except KubeApiError as error:
                self._note_refusal(namespace, error)

    def _forget_routes(self) -> None:
        self._routes = None
        self._has_changed.set()

    async def _current_routes(self) -> str:
        if self._routes is None:
            self._cache.unsubscribe(self._route_reader)
            objects = Objects(self._cache, self._backends.kube, self._route_reader)
            prices = await self._backends.prices.current(Policy(objects).gate().prices)
            self._routes = reports.routes(objects, prices).as_text()
        return self._routes

    async def _write(self, ref: Ref, data: Json, objects: Objects) -> None:
        kube = self._backends.kube
        stored = (await objects.whole([ref])).get(ref)
        wanted = new_object(ref, data=data)
        if stored is None:
            await objects.written(kube.create(wanted))
        elif not is_ours(stored):
            return
        elif stored.get("immutable") or stored["metadata"].get("deletionTimestamp"):
            # It can only be made anew, which its deletion brings about.
            if stored["metadata"].get("finalizers"):
                await kube.merge(ref, {"metadata": {"finalizers": None}})
            await kube.delete(ref, stored["metadata"]["uid"])
        elif not (stored.get("data") or stored.get("binaryData")):  # with the label, it stays ours once it is filled
            metadata = wanted["metadata"] | {"resourceVersion": stored["metadata"]["resourceVersion"]}
            await objects.written(kube.merge(ref, {"metadata": metadata, "data": data}))
        elif stored.get("data") != data or stored.get("binaryData"):
            await objects.written(kube.overwrite(ref, stored["metadata"]["uid"], {"data": data, "binaryData": {}}))

    def _note_refusal(self, namespace: str, error: KubeApiError) -> None:
        """After a conflict or a deletion, the watch brings the news and so another pass."""
        if error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
            self._refused_until[namespace] = time.monotonic() + _REFRESH_SECONDS
            log.warning("The namespace '%s' gets no report for now: %s", namespace, error.message)
