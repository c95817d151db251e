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
from godotz.routing.reporting import as_reported
from godotz.teams.report import Report, location
from godotz.trust.records import Verified
from godotz.trust.root import TrustRoot
from godotz.trust.signatures import Signed

T = TypeVar("T")
OF_SIGNATURES = ("Unsigned", "BadSignature", "UnknownSigner", "StaleSerial")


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
        routes = [as_reported(ModelRoute.parse(raw)) for raw in listed]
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
    return not is_suspended and (reason == "Serving" or (status.serial is not None and reason in OF_SIGNATURES))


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


class ReportedTrust(NamedTuple):
    root: TrustRoot
    accepted: dict[Ref, Verified]
    signed_kinds: list[str]


async def reported_trust(kube: Kube, refs: Iterable[Ref] = ()) -> ReportedTrust:
    """For a user who may not read godotz-system."""
    refs = [ref for ref in refs if ref.namespace]
    first = await first_report(kube, (ref.namespace for ref in refs))
    reports = [first]
    for namespace in sorted({ref.namespace for ref in refs} - {first.namespace}):
        with suppress(StalledError):
            reports.append(await report_of(kube, namespace))
    root = TrustRoot.parse(joined_trust_root(reports))
    found = [await if_permitted(kube.get(ref)) for ref in refs]
    records = [accepted_record(raw, root) for raw in found if raw]
    return ReportedTrust(root, {record.about: record for record in records if record}, first.policy.signed_kinds)


def joined_trust_root(reports: list[Report]) -> dict[str, str] | None:
    roots = [report.policy.trust_root for report in reports if report.policy.trust_root]
    lines = dict.fromkeys(line for root in roots for line in root.get("allowed_signers", "").splitlines())
    return roots[0] | {"allowed_signers": "\n".join(lines)} if roots else None
