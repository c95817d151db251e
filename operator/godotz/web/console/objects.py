"""The list of each kind, and the page of one object."""

from collections import Counter
from http import HTTPStatus
from typing import Literal, NamedTuple

from godotz.api import KINDS
from godotz.api.base import Ref
from godotz.api.values import Json
from godotz.teams.access import OF_SIGNATURES
from godotz.trust.records import GATE, Verified
from godotz.web.console import reported
from godotz.web.console.allowances import allowances_of
from godotz.web.console.health import health_of, rank
from godotz.web.console.models import Health, ObjectDetail, ObjectList, Row
from godotz.web.console.reads import Reads
from godotz.web.console.rows import condition_views, matches, row_of
from godotz.web.errors import RequestError
from godotz.web.live.rows import Level


class Found(NamedTuple):
    source: Literal["cluster", "report", "forbidden"]
    objects: list[tuple[Json, Health]]


async def find(reads: Reads, kind: str, namespace: str) -> Found:
    listed = await reads.objects(kind, namespace if KINDS[kind].namespaced else "")
    if listed is None:
        report = await reported.report_of(reads, namespace) if kind in reported.KINDS else None
        return Found("report", reported.objects_in(report, kind)) if report else Found("forbidden", [])
    objects = [(raw, health_of(raw)) for raw in listed]
    if kind == GATE.kind and GATE not in map(Ref.of, listed):
        objects += await _deleted_gate(reads)
    return Found("cluster", objects)


def worst_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (rank(row.health), row.namespace, row.name))


def listing(found: Found, search: str, level: Level | None, window: slice) -> ObjectList:
    rows = [row for raw, health in found.objects if matches(row := row_of(raw, health), search)]
    chosen = worst_first([row for row in rows if level in (None, row.health.level)])
    levels = Counter(row.health.level for row in rows)
    return ObjectList(items=chosen[window], total=len(chosen), source=found.source, levels=levels)


async def detail(reads: Reads, found: Found, ref: Ref) -> ObjectDetail:
    if found.source == "forbidden":
        raise RequestError(HTTPStatus.FORBIDDEN, "Forbidden", f"You may not read {ref}.")
    named = [each for each in found.objects if Ref.of(each[0]) == ref]
    if not named:
        raise RequestError(HTTPStatus.NOT_FOUND, "NotFound", f"There is no {ref}.")
    raw, health = named[0]
    keys = [key for key, _ in found.objects] if ref.kind == "VirtualKey" else []
    return ObjectDetail(
        **dict(row_of(raw, health)),
        source=found.source,
        spec=raw["spec"],
        spec_in_force=await _other_spec_in_force(reads, raw),
        status={field: value for field, value in raw.get("status", {}).items() if field != "conditions"},
        conditions=condition_views(raw),
        labels=raw["metadata"].get("labels", {}),
        allowances=[each for each in allowances_of(keys) if each.kind == "quota" or each.name == ref.name],
    )


async def _verified(reads: Reads, ref: Ref) -> Verified | None:
    return Verified.read(await reads.record(Verified.location(ref)))


async def _deleted_gate(reads: Reads) -> list[tuple[Json, Health]]:
    record = await _verified(reads, GATE)
    if record is None or record.spec.get("revoked"):
        return []
    serial = record.signed.serial
    message = f"The object was deleted, and serial {serial} stays in force. Apply it again, or sign a revocation."
    raw = {"kind": GATE.kind, "metadata": {"name": GATE.name}, "spec": record.spec, "status": {"serial": serial}}
    return [(raw, Health(level="warning", reason="DeletedButInForce", message=message))]


async def _other_spec_in_force(reads: Reads, raw: Json) -> Json | None:
    is_refused = any(each.type == "Ready" and each.reason in OF_SIGNATURES for each in condition_views(raw))
    record = await _verified(reads, Ref.of(raw)) if is_refused else None
    # The operator shows no serial once the record's signers no longer count.
    return record.spec if record and record.signed.serial == raw["status"].get("serial") else None
