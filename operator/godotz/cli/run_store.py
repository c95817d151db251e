"""Where `omc` reads a run's files: in the object store if it knows that, and else from the operator."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx

from godotz.api import SwarmRun
from godotz.api.base import Ref
from godotz.api.names import OUTPUTS_SECRET
from godotz.errors import Refusal, Unavailable
from godotz.kube import Kube
from godotz.settings import Setting
from godotz.store import Store
from godotz.swarm.run_files import RunFiles
from godotz.trust.hosts import secret_values


class _ServedStore(Store):
    """It can only be read."""

    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    async def get(self, path: str) -> bytes | None:
        response = await self._ask("files", path)
        return None if response.status_code == 404 else response.content

    async def paths(self, prefix: str) -> list[str]:
        return list((await self._ask("paths", prefix.rstrip("/"))).json())

    async def _ask(self, action: str, path: str) -> httpx.Response:
        try:
            response = await self._client.get(f"/v1/{action}", params={"path": path})
            return response if response.status_code == 404 and action == "files" else response.raise_for_status()
        except httpx.HTTPError as error:
            cause = str(error).partition(" for url")[0] or type(error).__name__
            message = f"The operator at {self._client.base_url} did not serve the files of the run: {cause}"
            raise Unavailable("StoreUnavailable", message) from None


@asynccontextmanager
async def files_of(run: SwarmRun, kube: Kube) -> AsyncIterator[RunFiles]:
    if Setting.STORE_URL.is_set:
        yield RunFiles(Store(Setting.STORE_URL.require()), run.id)
        return
    values = secret_values(await kube.get(ref := Ref("Secret", run.namespace, OUTPUTS_SECRET)) or {})
    if not values.keys() >= {"url", "token"}:
        message = f"There is no {ref}. Start the operator with --outputs, or set {Setting.STORE_URL}."
        raise Refusal("NotConfigured", message)
    headers = {b"Authorization": b"Bearer " + values["token"]}
    async with httpx.AsyncClient(base_url=values["url"].decode(), headers=headers, timeout=60) as client:
        yield RunFiles(_ServedStore(client), run.id)
