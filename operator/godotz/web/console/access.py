"""Which namespaces a caller sees, and what the caller may do there. It only hides buttons: the API server decides."""

import asyncio

from godotz.api.names import GROUP, SYSTEM_NAMESPACE, is_reserved_namespace
from godotz.common.parallel import in_parallel
from godotz.web.caller import Caller
from godotz.web.console.models import Access, NamespaceAccess, Rights
from godotz.web.console.reads import Reads

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_RIGHTS_SECONDS = 60
_RUNS = {"group": GROUP, "resource": "swarmruns"}


async def access_of(reads: Reads, caller: Caller, asked: str) -> Access:
    sees_all = not caller.namespace and await _may(reads, "", verb="list", **_RUNS)
    if sees_all:
        names = await namespace_names(reads)
    else:
        candidates = [caller.namespace] if caller.namespace else await _candidates(reads, caller, asked)
        seen = await in_parallel([_may(reads, name, verb="list", **_RUNS) for name in candidates], at_once=8)
        names = [name for name, is_seen in zip(candidates, seen, strict=True) if is_seen]
    return Access(
        user=caller.name,
        namespaces=await in_parallel([_access_to(reads, name) for name in names], at_once=8),
        all_namespaces=sees_all,
        can_pause=await _may(reads, SYSTEM_NAMESPACE, verb="create", resource="configmaps"),
    )


async def home_of(reads: Reads, caller: Caller) -> str:
    """Where a caller looks who names no namespace. Empty for all."""
    if caller.namespace or await _may(reads, "", verb="list", **_RUNS):
        return caller.namespace
    return await reads.once("home", reads.kube.own_namespace, _RIGHTS_SECONDS)


async def namespace_names(reads: Reads) -> list[str]:
    """For a caller who may not list namespaces, those that have a Swarm or a key."""
    names = await reads.names("Namespace", "")
    if names is None:
        listed = await asyncio.gather(reads.objects("Swarm", ""), reads.objects("VirtualKey", ""))
        names = [raw["metadata"]["namespace"] for each in listed for raw in each or ()]
    return sorted({name for name in names if not is_reserved_namespace(name)})


async def _candidates(reads: Reads, caller: Caller, asked: str) -> list[str]:
    """Kubernetes cannot say in which namespaces somebody has rights."""
    return sorted({*filter(None, [asked, await home_of(reads, caller)]), *await namespace_names(reads)})


async def _access_to(reads: Reads, namespace: str) -> NamespaceAccess:
    async def may(**attributes: str) -> bool:
        return await _may(reads, "", **attributes) or await _may(reads, namespace, **attributes)

    rights = Rights(
        start=await may(verb="create", **_RUNS),
        change=await may(verb="patch", **_RUNS),
        outputs=await may(verb="get", subresource="outputs", **_RUNS) or await may(verb="get", resource="secrets"),
    )
    return NamespaceAccess(name=namespace, can=rights)


async def _may(reads: Reads, namespace: str, **attributes: str) -> bool:
    async def ask() -> bool:
        spec = {"resourceAttributes": attributes | {"namespace": namespace}}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": spec}
        return bool((await reads.kube.request("POST", _REVIEWS, review))["status"]["allowed"])

    return await reads.once((namespace, *attributes.items()), ask, _RIGHTS_SECONDS)
