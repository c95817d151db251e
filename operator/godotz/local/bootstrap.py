"""Prepares a cluster for the operator: the CRDs, the system namespace, an empty trust root and an admission policy."""

import asyncio
from contextlib import suppress

import yaml

from godotz.api import KINDS, crd
from godotz.api.base import Ref
from godotz.api.names import SYSTEM_NAMESPACE
from godotz.api.values import Json
from godotz.clients.kube import Kube, KubeApiError, new_object
from godotz.common.policies import policies_directory
from godotz.trust.root import LOCAL_DOMAIN, TRUST_ROOT


async def install(kubeconfig: str) -> None:
    async with Kube.connect(kubeconfig) as kube, asyncio.timeout(60):
        definitions = [await kube.apply(crd.definition(kind)) for kind in KINDS.values()]
        await kube.apply(new_object(Ref("Namespace", "", SYSTEM_NAMESPACE)))
        if await kube.get(TRUST_ROOT) is None:
            await kube.create(new_object(TRUST_ROOT, data={"domain": LOCAL_DOMAIN, "allowed_signers": ""}))
        await _install_decisions_policy(kube)
        await _install_roles(kube)
        for definition in definitions:
            while not _is_established(await kube.get(Ref.of(definition)) or {}):  # noqa: ASYNC110
                await asyncio.sleep(0.05)


async def _install_decisions_policy(kube: Kube) -> None:
    """A cluster may be too old for it, or forbid it. The audit trail then marks who answered as unverified."""
    with suppress(KubeApiError):
        for manifest in yaml.safe_load_all((policies_directory() / "admission/decisions.yaml").read_text()):
            await kube.apply(manifest)


async def _install_roles(kube: Kube) -> None:
    """They grant nothing until they are bound, so a cluster that forbids them can do without."""
    with suppress(KubeApiError):
        for path in sorted((policies_directory() / "rbac").glob("*.yaml")):
            await kube.apply(yaml.safe_load(path.read_text()))


def _is_established(definition: Json) -> bool:
    conditions = definition.get("status", {}).get("conditions") or []
    return any(condition["type"] == "Established" and condition["status"] == "True" for condition in conditions)
