"""Reaches the API server with other people's bearer tokens, and never with this process's credentials."""

import os
import re
import secrets
from typing import Any, Self
from urllib.request import getproxies

import aiohttp
from kubernetes.aio.client import ApiClient, Configuration
from yarl import URL

from godotz.api.names import DEFAULT_NAMESPACE
from godotz.clients.kube import Kube, KubeApiError, load_configuration, namespace_of_account
from godotz.errors import StalledError

_POD_AUTHORITY = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"
_TOKEN = re.compile("[!-~]+")


class _TokenKube(Kube):
    def __init__(self, client: ApiClient, token: str) -> None:
        super().__init__(client, None)
        self._authorization = {"Authorization": f"Bearer {token}"}

    async def own_namespace(self) -> str:
        return namespace_of_account(await self.user_name() or "") or DEFAULT_NAMESPACE

    async def _open(
        self, method: str, path: str, body: Any, headers: dict[str, str], query: dict[str, str], seconds: float
    ) -> aiohttp.ClientResponse:
        """A 401 is final. To load the credentials again, as `Kube` does, would be to act with this process's."""
        return await self._send(method, path, body, headers | self._authorization, query, seconds)


class ApiServer:
    """For acting as other people, over one pool of connections that have no credentials of their own."""

    def __init__(self, known: Configuration) -> None:
        self._checks_tokens = False
        self._configuration = Configuration()
        # Not a copy of the whole: the API server prefers a client certificate to a token.
        for name in ("host", "ssl_ca_cert", "ca_cert_data", "verify_ssl", "tls_server_name", "proxy", "proxy_headers"):
            setattr(self._configuration, name, getattr(known, name))

    @classmethod
    async def find(cls) -> Self:
        """That of KUBECONFIG, or else the pod's, for which it needs no ServiceAccount token."""
        kubeconfig, host = os.environ.get("KUBECONFIG"), os.environ.get("KUBERNETES_SERVICE_HOST")
        if kubeconfig or not host:
            return cls(await load_configuration(kubeconfig))
        address = URL.build(scheme="https", host=host, port=int(os.environ.get("KUBERNETES_SERVICE_PORT", "443")))
        return cls(Configuration(host=str(address), ssl_ca_cert=_POD_AUTHORITY))

    async def __aenter__(self) -> Self:
        self._client = ApiClient(self._configuration)
        self._client.rest_client.pool_manager = aiohttp.ClientSession(
            # Each watch holds a connection, so a limit would let some callers starve the rest.
            connector=aiohttp.TCPConnector(ssl=self._client.rest_client.ssl_context, limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=2**21,
            trust_env=bool(getproxies().keys() - {"no"}),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def require_own_tokens(self) -> None:
        """Refuses an address that lends its own rights to whoever asks, as `kubectl proxy` does."""
        if self._checks_tokens:
            return
        try:
            await self.as_bearer_of(f"godotz-probe-{secrets.token_hex(8)}").user_info()
        except KubeApiError as error:
            self._checks_tokens = error.status == 401
        if not self._checks_tokens:
            raise StalledError(
                "NotConfigured",
                "The API server did not answer a made-up token with 401, so callers would not act with their own "
                "rights. Point KUBECONFIG at the API server itself, and not at a proxy that signs requests in.",
            )

    def as_bearer_of(self, token: str) -> Kube:
        """The API server takes a malformed header for no header, and its sender for anonymous."""
        if not _TOKEN.fullmatch(token):
            raise KubeApiError(401, "Unauthorized", "That is not a bearer token.")
        return _TokenKube(self._client, token)
