"""Where `omc` finds a namespace's data: in the object store if it knows that, and else with the operator."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from godotz.api import SwarmRun
from godotz.api.base import Ref
from godotz.api.names import OUTPUTS_SECRET
from godotz.api.values import Json
from godotz.audit.entries import Entry, Filter
from godotz.audit.events import Event
from godotz.clients.http import HttpClient, HttpError, Response
from godotz.clients.kube import Kube
from godotz.clients.object_store import Store, open_store
from godotz.common.settings import Setting
from godotz.errors import StalledError, UnavailableError
from godotz.swarm.run.session_files import SessionFiles
from godotz.trust.hosts import secret_values

if TYPE_CHECKING:
    from godotz.audit.results import ResultQuery
    from godotz.audit.spend import SpendQuery, TrailQuery


class Served(Store):
    def __init__(self, client: HttpClient) -> None:
        self._client = client

    async def get(self, path: str) -> bytes | None:
        response = await self.ask("GET", "files", params={"path": path})
        return None if response.status == 404 else response.content

    async def put(self, path: str, content: bytes) -> None:
        await self.ask("PUT", "files", params={"path": path}, content=content)

    async def ages(self, prefix: str, after: str = "") -> dict[str, datetime]:
        response = await self.ask("GET", "ages", params={"path": prefix.rstrip("/"), "after": after})
        return {path: datetime.fromisoformat(at) for path, at in response.json().items()}

    async def remove(self, paths: list[str]) -> None:
        for path in paths:
            await self.ask("DELETE", "files", params={"path": path})

    async def audit(self, wanted: Filter) -> list[Entry]:
        found = list[Entry]()
        while len(found) != wanted.last:
            before = found[0].seq if found else wanted.before
            page = wanted.model_copy(update={"before": before, "last": wanted.last and wanted.last - len(found)})
            rows = (await self.ask("POST", "audit", content=page.model_dump_json().encode())).json()
            if not rows:
                break
            found[:0] = [Entry(seq, hash_, Event.load(event)) for seq, hash_, event in rows]
        return found

    async def spend(self, query: "SpendQuery") -> list[Json]:
        return await self._sums("spend", query)

    async def results(self, query: "ResultQuery") -> list[Json]:
        return await self._sums("results", query)

    async def _sums(self, action: str, query: "TrailQuery") -> list[Json]:
        answer = (await self.ask("POST", action, content=query.model_dump_json().encode())).json()
        if "refusal" in answer:
            raise StalledError(**answer["refusal"])
        rows: list[Json] = answer["rows"]
        return rows

    async def ask(self, method: str, action: str, **options: Any) -> Response:
        try:
            response = await self._send(method, f"/v1/{action}", **options)
            is_absent = (response.status, method, action) == (404, "GET", "files")
            return response if is_absent else response.raise_for_status()
        except HttpError as error:
            raise UnavailableError(
                "StoreUnavailable", f"The operator at {self._client.base_url} failed: {error}"
            ) from None

    async def _send(self, method: str, path: str, **options: Any) -> Response:
        return await self._client.request(method, path, **options)


class Access(NamedTuple):
    """What a namespace's Secret says of the operator."""

    url: str
    token: str

    @classmethod
    async def read(cls, namespace: str, kube: Kube, instead: Setting) -> Self:
        ref = Ref("Secret", namespace, OUTPUTS_SECRET)
        values = secret_values(await kube.get(ref) or {})
        if not values.keys() >= {"url", "token"}:
            message = f"There is no {ref}, which an operator with --outputs makes for a key or a run. Or set {instead}."
            raise StalledError("NotConfigured", message)
        url = os.environ.get(Setting.OUTPUTS_URL) or values["url"].decode()
        return cls(url, values["token"].decode(errors="replace"))

    def client(self) -> HttpClient:
        return HttpClient(self.url, headers={"Authorization": f"Bearer {self.token}"}, timeout=60)


@asynccontextmanager
async def served(namespace: str, kube: Kube, instead: Setting) -> AsyncIterator[Served]:
    async with (await Access.read(namespace, kube, instead)).client() as client:
        yield Served(client)


@asynccontextmanager
async def store_of(namespace: str, kube: Kube) -> AsyncIterator[Store]:
    if Setting.STORE_URL.is_set:
        yield open_store(Setting.STORE_URL.require())
    else:
        async with served(namespace, kube, Setting.STORE_URL) as store:
            yield store


@asynccontextmanager
async def files_of(run: SwarmRun, kube: Kube) -> AsyncIterator[SessionFiles]:
    async with store_of(run.namespace, kube) as store:
        yield SessionFiles(store, run.id)
