"""A thin client for the Kubernetes API that speaks plain dicts. The official client brings the credentials."""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, NamedTuple, Self
from urllib.parse import quote
from urllib.request import getproxies

import aiohttp
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient, Configuration

from godotz.api import KINDS
from godotz.api.base import Ref
from godotz.api.names import API_VERSION, DEFAULT_NAMESPACE, MANAGED_BY, MANAGER
from godotz.api.values import Json
from godotz.common import yaml_json
from godotz.errors import GodotzError, StalledError, UnavailableError

_BUILT_IN = {
    "ConfigMap": ("v1", "configmaps"),
    "Secret": ("v1", "secrets"),
    "Event": ("v1", "events"),
    "Namespace": ("v1", "namespaces"),
    "ResourceQuota": ("v1", "resourcequotas"),
    "ClusterRole": ("rbac.authorization.k8s.io/v1", "clusterroles"),
    "Lease": ("coordination.k8s.io/v1", "leases"),
    "CustomResourceDefinition": ("apiextensions.k8s.io/v1", "customresourcedefinitions"),
    "ValidatingAdmissionPolicy": ("admissionregistration.k8s.io/v1", "validatingadmissionpolicies"),
    "ValidatingAdmissionPolicyBinding": ("admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings"),
    "ValidatingWebhookConfiguration": ("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"),
    "MutatingWebhookConfiguration": ("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"),
}
_JSON = "application/json"
_METADATA_API = "meta.k8s.io/v1"
_AS_METADATA = f"{_JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_AS_METADATA_LIST = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
# With the charset, the official client sends a body as it is given, and not as JSON of its own.
_APPLY_PATCH = "application/apply-patch+yaml; charset=utf-8"
_PAGE_SIZE = 500
_TIMEOUT_SECONDS = 30
# A ConfigMap has at most 1 MiB, and JSON may take six bytes for one.
_LONGEST_EVENT = 2**24
# The server ends each watch after this time, so one that has died in silence is soon noticed.
WATCH_SECONDS = 10
SILENCE_SECONDS = 13


class KubeApiError(GodotzError):
    """The API server said no."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.status = status


class Selection(NamedTuple):
    """What a list or a watch is of."""

    kind: str
    namespace: str = ""
    labels: str = ""
    without_namespace: str = ""
    metadata_only: bool = False

    @property
    def query(self) -> dict[str, str]:
        fields = f"metadata.namespace!={self.without_namespace}" if self.without_namespace else ""
        return {"labelSelector": self.labels, "fieldSelector": fields}

    def has(self, ref: Ref) -> bool:
        """Whatever its labels."""
        is_left_out = self.without_namespace and ref.namespace == self.without_namespace
        return ref.kind == self.kind and self.namespace in ("", ref.namespace) and not is_left_out

    def typed(self, item: Json) -> Json:
        """Metadata and the items of built-in kinds' lists do not say what they are."""
        if self.metadata_only:
            return {"apiVersion": _METADATA_API, "kind": self.kind, "metadata": item["metadata"]}
        return item | {"apiVersion": endpoint(self.kind)[0], "kind": self.kind}


def is_partial(raw: Json) -> bool:
    """Whether it is only an object's metadata."""
    return raw.get("apiVersion") == _METADATA_API


def endpoint(kind: str) -> tuple[str, str]:
    """A kind's apiVersion and plural."""
    return _BUILT_IN.get(kind) or (API_VERSION, KINDS[kind].plural())


def new_object(ref: Ref, **body: Any) -> Json:
    """The manifest of an object that godotz makes for itself."""
    metadata: Json = {"name": ref.name, "labels": {MANAGED_BY: MANAGER}}
    if ref.namespace:
        metadata["namespace"] = ref.namespace
    return {"apiVersion": endpoint(ref.kind)[0], "kind": ref.kind, "metadata": metadata, **body}


def collection_path(kind: str, namespace: str = "") -> str:
    return _path(kind, namespace)


def _path(kind: str, namespace: str, name: str = "") -> str:
    if {namespace, name} & {".", ".."}:  # the HTTP client would resolve them, and ask for something else
        raise KubeApiError(404, "NotFound", "No object or namespace is named '.' or '..'.")
    api_version, plural = endpoint(kind)
    parts = ["/apis" if "/" in api_version else "/api", api_version]
    parts += ["namespaces", quote(namespace, safe="")] if namespace else []
    return "/".join([*parts, plural, quote(name, safe="")] if name else [*parts, plural])


async def load_configuration(kubeconfig: str | None) -> Configuration:
    configuration = Configuration()
    try:
        if not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(client_configuration=configuration)
        else:
            await config.load_kube_config(kubeconfig, client_configuration=configuration, persist_config=False)
    except Exception as error:  # the loader lets through whatever a broken file causes
        raise StalledError(
            "NoCluster",
            f"No cluster to talk to ({error}). Start one with `omc up --detach`, or set KUBECONFIG.",
        ) from None
    return configuration


class Kube:
    def __init__(self, client: ApiClient, kubeconfig: str | None) -> None:
        self._client = client
        self._kubeconfig = kubeconfig

    @classmethod
    @asynccontextmanager
    async def connect(cls, kubeconfig: str | None = None) -> AsyncIterator[Self]:
        kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
        async with ApiClient(await load_configuration(kubeconfig)) as client:
            if not getproxies().keys() - {"no"}:  # or aiohttp looks for a proxy in a thread, for each request
                connector = aiohttp.TCPConnector(ssl=client.rest_client.ssl_context)
                client.rest_client.pool_manager = aiohttp.ClientSession(connector=connector, read_bufsize=2**21)
            yield cls(client, kubeconfig)

    @property
    def configuration(self) -> Configuration:
        return self._client.configuration

    async def get(self, ref: Ref) -> Json | None:
        try:
            return await self.request("GET", _path(*ref))
        except KubeApiError as error:
            if error.status == 404:
                return None
            raise

    async def list(self, kind: str, namespace: str = "", labels: str = "") -> list[Json]:
        return (await self.snapshot(kind, namespace, labels))[0]

    async def snapshot(
        self, kind: str, namespace: str = "", labels: str = "", each: Callable[[Json], Json] = dict
    ) -> "tuple[Objects, int]":
        """What `each` keeps of the objects of a kind, and the resource version at which they were listed."""
        kept: Objects = []
        version = 0
        async for items, version in self.pages(Selection(kind, namespace, labels)):  # noqa: B007
            kept += map(each, items)
        return kept, version

    async def pages(self, selection: Selection) -> "AsyncIterator[tuple[Objects, int]]":
        """Each with the resource version at which the whole list was made."""
        path = _path(selection.kind, selection.namespace)
        query = selection.query | {"limit": str(_PAGE_SIZE)}
        accept = _AS_METADATA_LIST if selection.metadata_only else _JSON
        while True:
            page = await self.request("GET", path, query=query, accept=accept)
            yield list(map(selection.typed, page["items"] or ())), int(page["metadata"]["resourceVersion"])
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def events(self, selection: Selection, since: int) -> AsyncGenerator[tuple[str, Json], None]:
        """The type and the object of each, until the server ends the watch, or it is cut or falls silent."""
        query = selection.query | {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": str(since)}
        query["timeoutSeconds"] = str(WATCH_SECONDS)
        headers = {"Accept": _AS_METADATA if selection.metadata_only else _JSON}
        path = _path(selection.kind, selection.namespace)
        async with await self._open("GET", path, None, headers, query, SILENCE_SECONDS) as response:
            with suppress(aiohttp.ClientError, TimeoutError):
                while (line := await response.content.readuntil(max_size=_LONGEST_EVENT)).endswith(b"\n"):
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        status = event["object"]
                        raise KubeApiError(status["code"], status.get("reason", "Rejected"), status["message"])
                    yield event["type"], selection.typed(event["object"])
                    await asyncio.sleep(0)  # a backlog is read with no wait

    async def count(self, kind: str) -> int | None:
        """Without fetching them. None if the server does not say."""
        page = await self.request("GET", _path(kind, ""), query={"limit": "1"})
        rest = page["metadata"].get("remainingItemCount", None if page["metadata"].get("continue") else 0)
        return None if rest is None else len(page["items"]) + int(rest)

    async def create(self, manifest: Json, *, manager: str = MANAGER) -> Json:
        path = _path(manifest["kind"], manifest["metadata"].get("namespace", ""))
        return await self.request("POST", path, manifest, query={"fieldManager": manager})

    async def replace(self, manifest: Json, *, manager: str = MANAGER) -> Json:
        """Refused with 409 if the manifest names a resource version and the object has changed since."""
        return await self.request("PUT", _path(*Ref.of(manifest)), manifest, query={"fieldManager": manager})

    async def apply(self, manifest: Json, *, dry_run: bool = False) -> Json:
        query = {"fieldManager": MANAGER, "force": "true"} | ({"dryRun": "All"} if dry_run else {})
        body = yaml_json.dumps(manifest).encode()
        return await self.request("PATCH", _path(*Ref.of(manifest)), body, _APPLY_PATCH, query=query)

    async def merge(self, ref: Ref, patch: Json, *, dry_run: bool = False, manager: str = f"{MANAGER}-edit") -> Json:
        query = {"fieldManager": manager} | ({"dryRun": "All"} if dry_run else {})
        return await self.request("PATCH", _path(*ref), patch, "application/merge-patch+json", query=query)

    async def overwrite(self, ref: Ref, uid: str, fields: Json) -> Json:
        """Replaces whole top-level fields, whoever wrote them, unless the object has been recreated."""
        patch = [{"op": "test", "path": "/metadata/uid", "value": uid}]
        patch += [{"op": "add", "path": f"/{field}", "value": value} for field, value in fields.items()]
        path = _path(*ref) + ("/status" if "status" in fields else "")
        return await self.request("PATCH", path, patch, "application/json-patch+json")

    async def delete(self, ref: Ref, uid: str | None = None) -> None:
        try:
            await self.request("DELETE", _path(*ref), {"preconditions": {"uid": uid}} if uid else None)
        except KubeApiError as error:
            if error.status != 404:
                raise

    async def user_info(self) -> Json:
        """Whom the API server takes this client for."""
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        answer = await self.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
        info: Json = answer["status"]["userInfo"]
        return info

    async def user_name(self) -> str | None:
        """None if the API server does not say."""
        try:
            return (await self.user_info()).get("username")
        except KubeApiError:
            return None

    async def may(self, verb: str, kind: str, namespace: str = "", subresource: str = "") -> bool:
        """As `kubectl auth can-i`."""
        api_version, plural = endpoint(kind)
        attributes = {"verb": verb, "group": api_version.rpartition("/")[0], "resource": plural}
        attributes |= {"namespace": namespace, "subresource": subresource}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        }
        answer = await self.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
        return bool(answer["status"]["allowed"])

    async def own_namespace(self) -> str:
        """That of the kubeconfig's context, or else the service account's."""
        with suppress(config.ConfigException, OSError):  # in a pod there is no kubeconfig
            _, current = config.list_kube_config_contexts(self._kubeconfig)
            if namespace := current["context"].get("namespace"):
                return str(namespace)
        return namespace_of_account(await self.user_name() or "") or DEFAULT_NAMESPACE

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        content_type: str = _JSON,
        query: dict[str, str] | None = None,
        accept: str = _JSON,
    ) -> Json:
        headers = {"Accept": accept, "Content-Type": content_type}
        response = await self._open(method, path, body, headers, query or {}, _TIMEOUT_SECONDS)
        with self._outages():
            answer: Json = json.loads(await response.read())
        return answer

    async def _open(
        self, method: str, path: str, body: Any, headers: dict[str, str], query: dict[str, str], seconds: float
    ) -> aiohttp.ClientResponse:
        """A response that is no error, with its body still to be read."""
        try:
            return await self._send(method, path, body, headers, query, seconds)
        except KubeApiError as error:
            if error.status != 401:
                raise
        self._client.configuration = await load_configuration(self._kubeconfig)  # its token may have been rotated
        return await self._send(method, path, body, headers, query, seconds)

    async def _send(
        self, method: str, path: str, body: Any, headers: dict[str, str], query: dict[str, str], seconds: float
    ) -> aiohttp.ClientResponse:
        method, url, headers, *_ = await self._client.param_serialize(
            method,
            path,
            query_params=[(name, value) for name, value in query.items() if value],
            header_params=dict(headers),
            auth_settings=["BearerToken"],
        )
        with self._outages():
            sent = await self._client.call_api(method, url, headers, body, _request_timeout=seconds)
            response: aiohttp.ClientResponse = sent.response
            if response.status < 400:
                return response
            reason, message = _explain(await response.read(), path)
        if response.status == 429 or response.status >= 500:
            raise UnavailableError("ClusterUnavailable", f"The API server answered {response.status}: {message}")
        raise KubeApiError(response.status, reason, message)

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UnavailableError(
                "ClusterUnavailable",
                f"The API server at {self._client.configuration.host} did not answer "
                f"({str(error) or 'timed out'}). `omc doctor` says what is down.",
            ) from None


Objects = list[Json]


def namespace_of_account(user: str) -> str:
    """Empty unless the user is a ServiceAccount."""
    match user.split(":"):
        case ["system", "serviceaccount", namespace, _]:
            return namespace
    return ""


def _explain(content: bytes, path: str) -> tuple[str, str]:
    try:
        status = json.loads(content)
        return status.get("reason") or "Rejected", status["message"]
    except (ValueError, KeyError):
        text = content.decode(errors="replace").strip()
        hint = " Are the CRDs installed? `omc doctor` says." if API_VERSION in path else ""
        return "Rejected", f"{path}: {text}.{hint}"
