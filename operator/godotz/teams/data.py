"""One person's way to a namespace's files, audit entries, spend and results."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from datetime import datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from cachetools import TTLCache

from godotz.api import SwarmRun
from godotz.api.values import Json
from godotz.audit.entries import Entry, Filter
from godotz.clients.http import HttpClient, Response
from godotz.clients.kube import Kube, KubeApiError
from godotz.clients.object_store import Store, open_store
from godotz.common.settings import Setting
from godotz.errors import StalledError
from godotz.swarm.run.session_files import SessionFiles
from godotz.teams.stores import Access, Served, store_of

if TYPE_CHECKING:
    from godotz.audit.results import ResultQuery
    from godotz.audit.spend import SpendQuery
    from godotz.audit.trail import Trail


class NamespaceData(ABC):
    @abstractmethod
    def _operator(self, namespace: str) -> AbstractAsyncContextManager[Served]: ...

    def store(self, namespace: str) -> AbstractAsyncContextManager[Store]:
        return self._operator(namespace)

    @asynccontextmanager
    async def files(self, run: SwarmRun) -> AsyncIterator[SessionFiles]:
        async with self.store(run.namespace) as store:
            yield SessionFiles(store, run.id)

    async def audit(self, wanted: Filter) -> list[Entry]:
        """Of the one namespace that the filter names."""
        async with self._operator(wanted.namespace or "") as operator:
            return await operator.audit(wanted)

    async def spend(self, query: "SpendQuery") -> list[Json]:
        """Of the one namespace that the query names."""
        async with self._operator(query.namespace or "") as operator:
            return await operator.spend(query)

    async def results(self, query: "ResultQuery") -> list[Json]:
        """Of the one namespace that the query names."""
        async with self._operator(query.namespace or "") as operator:
            return await operator.results(query)


class OwnData(NamespaceData):
    """For the user of this process: the backends that they know, and else the namespace's Secret."""

    def __init__(self, kube: Kube, trail: "Trail | None" = None) -> None:
        self._kube = kube
        self._trail = trail
        # Or each look at a transcript would cost the API server a request.
        self._access: TTLCache[str, Access] = TTLCache(1000, 30)

    @asynccontextmanager
    async def _operator(self, namespace: str, instead: Setting = Setting.DATABASE_URL) -> AsyncIterator[Served]:
        access = self._access.get(namespace)
        if access is None:
            access = self._access[namespace] = await Access.read(namespace, self._kube, instead)
        async with access.client() as client:
            yield Served(client)

    def store(self, namespace: str) -> AbstractAsyncContextManager[Store]:
        if Setting.STORE_URL.is_set:
            return store_of(namespace, self._kube)
        return self._operator(namespace, Setting.STORE_URL)

    async def audit(self, wanted: Filter) -> list[Entry]:
        if self._trail is None:
            return await super().audit(wanted)
        return await asyncio.to_thread(self._trail.find, wanted, await self._since(wanted.namespace))

    async def spend(self, query: "SpendQuery") -> list[Json]:
        if self._trail is None:
            return await super().spend(query)
        from godotz.audit.spend import sum_spend

        query = query.not_before(await self._since(query.namespace))
        return await asyncio.to_thread(sum_spend, self._trail.engine, query)

    async def results(self, query: "ResultQuery") -> list[Json]:
        if self._trail is None:
            return await super().results(query)
        from godotz.audit.results import sum_results

        query = query.not_before(await self._since(query.namespace))
        return await asyncio.to_thread(sum_results, self._trail.engine, query)

    async def _since(self, namespace: str | None) -> datetime | None:
        """Leaves out an earlier namespace of the same name."""
        if not (namespace and Setting.STORE_URL.is_set):
            return None
        from godotz.memory import incarnations

        return (await incarnations.resolve(self._kube, open_store(Setting.STORE_URL.require()), namespace)).audit_since


class BearerData(NamespaceData):
    """For somebody else. It uses no backend of this process, and no address from a Secret, which a team can edit."""

    def __init__(self, operator: HttpClient | None, token: str) -> None:
        self._client = operator
        self._token = token

    def _operator(self, namespace: str) -> AbstractAsyncContextManager[Served]:
        if self._client is None:
            message = f"This server cannot reach outputs or spend. Start it with {Setting.OUTPUTS_URL} set."
            raise StalledError("NotConfigured", message)
        return nullcontext(_ServedToBearer(self._client, self._token, namespace))


class _ServedToBearer(Served):
    def __init__(self, client: HttpClient, token: str, namespace: str) -> None:
        super().__init__(client)
        self._token = token
        self._namespace = namespace

    async def _send(self, method: str, path: str, **options: Any) -> Response:
        response = await super()._send(method, path, headers={"Authorization": f"Bearer {self._token}"}, **options)
        if response.status == HTTPStatus.FORBIDDEN:
            raise KubeApiError(
                HTTPStatus.FORBIDDEN,
                "Forbidden",
                f"You may not read outputs, audit entries or spend in the namespace '{self._namespace}'. "
                "That takes `get` on swarmruns/outputs, which the roles godotz-team and godotz-viewer have.",
            )
        return response
