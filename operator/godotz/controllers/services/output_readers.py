"""Who may read a namespace's outputs with their own Kubernetes token: whoever may get `swarmruns/outputs` there."""

import hashlib
from http import HTTPStatus

from cachetools import TTLCache

from godotz.clients.api_server import ApiServer
from godotz.clients.kube import KubeApiError

_REMEMBERED_SECONDS = 10


class OutputReaders:
    def __init__(self, api_server: ApiServer) -> None:
        self._api_server = api_server
        self._verdicts: TTLCache[tuple[bytes, str], bool] = TTLCache(10_000, _REMEMBERED_SECONDS)

    async def includes(self, token: str, namespace: str) -> bool:
        key = hashlib.sha256(token.encode(errors="replace")).digest(), namespace
        verdict = self._verdicts.get(key)
        if verdict is None:
            verdict = self._verdicts[key] = await self._review(token, namespace)
        return verdict

    async def _review(self, token: str, namespace: str) -> bool:
        """The token itself asks, so the operator needs no right to review others."""
        try:
            await self._api_server.require_own_tokens()
            return await self._api_server.as_bearer_of(token).may("get", "SwarmRun", namespace, "outputs")
        except KubeApiError as error:
            if error.status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise
            return False
