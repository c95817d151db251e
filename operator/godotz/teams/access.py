"""Reads what governs a namespace: from the objects if the user may see them, and else from its report."""

from collections.abc import Awaitable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple, TypeVar

from godotz.api import ModelRoute
from godotz.api.base import Ref, Status
from godotz.api.values import Json
from godotz.clients.kube import Kube, KubeApiError
from godotz.errors import StalledError
from godotz.teams.report import Report, location
from godotz.trust.records import GATE, Verified
from godotz.trust.root import TRUST_ROOT, TrustRoot
from godotz.trust.signatures import Signed

T = TypeVar("T")
_OF_SIGNATURES = ("Unsigned", "BadSignature", "UnknownSigner", "StaleSerial")


async def if_permitted(request: Awaitable[T]) -> T | None:
    try:
        return await request
    except KubeApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return None


async def report_of(kube: Kube, namespace: str) -> Report:
    """Raises `StalledError` if there is none, or the user may not read it."""
    try:
        return Report.read(namespace, await kube.get(location(namespace)))
    except KubeApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        message = f"You may not read the namespace '{namespace}'. Name your own, with -n or in metadata.namespace."
        raise StalledError("Forbidden", message) from None


async def first_report(kube: Kube, namespaces: Iterable[str]) -> Report:
    """For what is the same in all of them. The namespace of the kubeconfig's context is tried last."""
    errors = []
    for namespace in dict.fromkeys([*filter(None, namespaces), await kube.own_namespace()]):
        try:
            return await report_of(kube, namespace)
        except StalledError as error:
            errors.append(error)
    raise min(errors, key=lambda error: error.reason == "Forbidden")


class KnownRoutes(NamedTuple):
    routes: list[ModelRoute]
    out_of_service: dict[str, str]
    """The reason, by alias."""
    unknown: str = ""
    """Why the user cannot see them."""


async def known_routes(kube: Kube, namespaces: Iterable[str]) -> KnownRoutes:
    if (listed := await if_permitted(kube.list("ModelRoute"))) is not None:
        routes = list(map(ModelRoute.parse, listed))
        states = [(it.alias, is_serving(it.spec.suspend, it.status), reason_of(it.status)) for it in routes]
    else:
        try:
            report = await first_report(kube, namespaces)
        except StalledError as error:
            return KnownRoutes([], {}, error.message)
        routes = report.routes_in_force
        states = [(route.alias, route.serving, route.reason) for route in report.routes]
    served = {alias for alias, is_serving, _ in states if is_serving}
    return KnownRoutes(routes, {alias: reason for alias, _, reason in states if alias not in served})


def is_serving(is_suspended: bool, status: Status) -> bool:
    """An edit that nobody has signed stalls a route, while its last signed spec goes on serving."""
    reason = reason_of(status)
    return not is_suspended and (reason == "Serving" or (status.serial is not None and reason in _OF_SIGNATURES))


def reason_of(status: Status) -> str:
    ready = status.condition("Ready")
    return ready.reason if ready else "NotReconciled"


def accepted_record(raw: Json, root: TrustRoot) -> Verified | None:
    """The operator's record of an object, if the object itself still has the spec that was accepted."""
    signed = Signed.of(raw)
    if raw.get("status", {}).get("serial") == signed.serial:
        with suppress(StalledError):
            signed.verify(root, datetime.now(UTC))
            return Verified(
                about=signed.ref, uid=raw["metadata"]["uid"], spec=signed.spec, signatures=signed.signatures
            )
    return None


async def signing_domain(kube: Kube, namespace: str) -> str:
    try:
        config_map = await kube.get(TRUST_ROOT)
    except KubeApiError:
        return TrustRoot.parse((await report_of(kube, namespace)).policy.trust_root).domain
    return TrustRoot.parse(config_map.get("data", {}) if config_map else None).domain


async def reported_trust(kube: Kube, refs: Iterable[Ref]) -> tuple[TrustRoot, dict[Ref, Verified]]:
    """For a user who may not read godotz-system. The gate's record has only what the report tells of it."""
    refs = list(refs)
    report = await first_report(kube, (ref.namespace for ref in refs))
    root = TrustRoot.parse(report.policy.trust_root)
    found = [await if_permitted(kube.get(ref)) for ref in refs if ref.namespace]
    records = [accepted_record(raw, root) for raw in found if raw]
    gate = Verified(about=GATE, uid="", spec={"signedKinds": report.policy.signed_kinds}, signatures="")
    return root, {record.about: record for record in (gate, *records) if record}
