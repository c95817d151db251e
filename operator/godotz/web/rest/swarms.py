"""Lists Swarms, and starts their runs."""

from typing import Annotated

from fastapi import Query, Request, Response

from godotz.api.base import Metadata, Ref
from godotz.api.swarm import SwarmStatus
from godotz.api.values import Json
from godotz.errors import StalledError
from godotz.runs import starting
from godotz.web.caller import Caller, CurrentCaller
from godotz.web.live.access import CallersRuns
from godotz.web.live.rows import Position, position
from godotz.web.rest.parameters import IN_NAMESPACE, IdempotencyKey, Name, Namespace
from godotz.web.rest.requests import StartRequest, SwarmQuery, cursor_of
from godotz.web.rest.responses import RunProgress, SwarmDetail, SwarmList, SwarmSummary
from godotz.web.rest.routers import json_router
from godotz.web.rest.runs import REPEATED, answer_to_start

router = json_router("swarms")
_SWARM = IN_NAMESPACE + "/swarms/{name}"


@router.get("/swarms")
async def list_all_swarms(query: Annotated[SwarmQuery, Query()], caller: CurrentCaller) -> SwarmList:
    return await _listed(caller, caller.namespace, query)


@router.get(IN_NAMESPACE + "/swarms")
async def list_swarms(namespace: Namespace, query: Annotated[SwarmQuery, Query()], caller: CurrentCaller) -> SwarmList:
    return await _listed(caller, namespace, query)


@router.get(_SWARM)
async def get_swarm(namespace: Namespace, name: Name, caller: CurrentCaller) -> SwarmDetail:
    ref = Ref("Swarm", namespace, name)
    raw = await caller.kube.get(ref)
    if raw is None:
        raise StalledError("NotFound", f"There is no {ref}.")
    return SwarmDetail.model_validate(_fields(raw) | {each: raw["spec"].get(each) for each in ("input", "inputSchema")})


@router.post(_SWARM + "/runs", status_code=201, responses=REPEATED)
async def start_run(
    namespace: Namespace,
    name: Name,
    request: Request,
    response: Response,
    caller: CurrentCaller,
    runs: CallersRuns,
    body: StartRequest | None = None,
    key: IdempotencyKey = None,
) -> RunProgress:
    """Answers at once, without waiting for the run to begin."""
    body = body or StartRequest()
    swarm = Ref("Swarm", namespace, name)
    started = await starting.start(caller.kube, swarm, body.input, key=key, ttl=body.ttl_seconds_after_finished)
    return await answer_to_start(started, request, response, runs)


async def _listed(caller: Caller, namespace: str, query: SwarmQuery) -> SwarmList:
    after = query.after
    everything, _ = await caller.kube.snapshot("Swarm", namespace, each=_fields)
    swarms = [each for each in map(SwarmSummary.model_validate, everything) if _matches(each, query)]
    rest = [each for each in sorted(swarms, key=_position, reverse=True) if after is None or _position(each) < after]
    end = query.offset + query.limit
    cursor = cursor_of(_position(rest[end - 1])) if rest[end:] else None
    return SwarmList(items=rest[query.offset : end], total=len(swarms), next=cursor)


def _matches(swarm: SwarmSummary, query: SwarmQuery) -> bool:
    text = f"{swarm.namespace} {swarm.name} {swarm.description or ''}".casefold()
    return query.exposed in (None, swarm.exposed) and all(word in text for word in query.search.casefold().split())


def _position(swarm: SwarmSummary) -> Position:
    return position(swarm.created_at, swarm.namespace, swarm.name)


def _fields(raw: Json) -> Json:
    """The spec is not parsed, so that one with a fault hides no other."""
    metadata, status, spec = Metadata.parse(raw["metadata"]), SwarmStatus.parse(raw.get("status", {})), raw["spec"]
    ready = status.condition("Ready")
    return {
        "namespace": metadata.namespace,
        "name": metadata.name,
        "description": spec.get("description"),
        "created_at": metadata.created_at,
        "ready": status.holds("Ready") and status.observed_generation == metadata.generation,
        "reason": ready.reason if ready else None,
        "message": status.summary,
        "exposed": bool(spec.get("expose")),
        "suspended": bool(spec.get("suspend")),
        "last_run": status.last_run,
    }
