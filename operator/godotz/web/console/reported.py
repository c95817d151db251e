"""The cluster-scoped kinds as a team knows them, from its namespace's `godotz-report`."""

from contextlib import suppress

from godotz.api.values import Json
from godotz.errors import StalledError
from godotz.teams.report import Report, RouteReport, location
from godotz.trust.records import GATE
from godotz.web.console.models import Health
from godotz.web.console.reads import Reads

KINDS = ("ModelRoute", "Sandbox", "SecurityGate", "GitSource")
_OF_GATE = {"quota", "signed_kinds", "trusted_tools", "provider_tools", "advisories", "mutations"}


async def report_of(reads: Reads, namespace: str) -> Report | None:
    with suppress(StalledError):
        return Report.read(namespace, await reads.record(location(namespace))) if namespace else None
    return None


def objects_in(report: Report, kind: str) -> list[tuple[Json, Health]]:
    policy = report.policy
    in_force = Health(level="ok", reason="InForce", message=f"It is in force for namespace '{report.namespace}'.")
    unknown = Health(level="inactive", reason="Reported", message="The report has its settings, and not how it fares.")
    if kind == "ModelRoute":
        return [_route(route) for route in report.routes]
    if kind == "Sandbox":
        return [(_object(kind, each.name, each.spec.as_written()), in_force) for each in policy.sandboxes]
    if kind == "GitSource":
        return [(_object(kind, each.name, each.model_dump(exclude={"name"})), unknown) for each in policy.sources]
    settings = policy.model_dump(mode="json", include=_OF_GATE, exclude_none=True)
    return [(_object(kind, GATE.name, settings), unknown)]


def _object(kind: str, name: str, spec: Json, status: Json | None = None) -> Json:
    return {"kind": kind, "metadata": {"name": name}, "spec": spec, "status": status or {}}


def _route(route: RouteReport) -> tuple[Json, Health]:
    spec = route.model_dump(mode="json", include={"alias", "fallbacks", "vision_fallback"}, exclude_none=True)
    spec["deployments"] = [each.model_dump(mode="json", exclude_none=True) for each in route.models]
    message = f"The gateway {'serves' if route.serving else 'does not serve'} {route.alias}."
    if route.serving:
        health = Health(level="ok" if route.reason == "Serving" else "warning", reason=route.reason, message=message)
    else:
        is_meant = route.reason in ("Suspended", "Revoked")
        health = Health(level="inactive" if is_meant else "failed", reason=route.reason, message=message)
    return _object("ModelRoute", route.name, spec, {"alias": route.alias}), health
