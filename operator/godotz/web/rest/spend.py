"""Spend in the current periods, against budgets and quotas, and spend over time."""

from typing import Annotated

from fastapi import APIRouter, Query

from godotz.api.values import Json
from godotz.api.virtualkey import showing_quotas
from godotz.audit.spend import SpendQuery
from godotz.runs import spend
from godotz.swarm.spec.input_schema import InvalidInputError
from godotz.web.caller import Caller, CurrentCaller
from godotz.web.rest.parameters import IN_NAMESPACE, Namespace
from godotz.web.rest.requests import HistoryQuery
from godotz.web.rest.responses import CurrentSpend, SpendHistory

router = APIRouter(tags=["spend"])


@router.get("/spend")
async def get_all_spend(caller: CurrentCaller) -> CurrentSpend:
    return await _current(caller, caller.namespace)


@router.get(IN_NAMESPACE + "/spend")
async def get_spend(namespace: Namespace, caller: CurrentCaller) -> CurrentSpend:
    """In each key's current period, by key, Swarm and model."""
    return await _current(caller, namespace)


@router.get("/spend/history")
async def get_all_spend_history(query: Annotated[HistoryQuery, Query()], caller: CurrentCaller) -> SpendHistory:
    return await _history(caller, caller.namespace, query)


@router.get(IN_NAMESPACE + "/spend/history")
async def get_spend_history(
    namespace: Namespace, query: Annotated[HistoryQuery, Query()], caller: CurrentCaller
) -> SpendHistory:
    """Summed from the audit trail, so it outlasts periods, keys and runs."""
    return await _history(caller, namespace, query)


async def _current(caller: Caller, namespace: str) -> CurrentSpend:
    keys = await caller.kube.list("VirtualKey", namespace)
    return CurrentSpend.of(
        spend.summed(spend.current_lines(keys), ["namespace", "key", "swarm", "model"]),
        budgets=list(map(_budget, keys)),
        quotas=[{"namespace": name, "name": name} | status["quota"] for name, status in showing_quotas(keys).items()],
    )


def _budget(key: Json) -> Json:
    """From the status, since an edit of the spec may not be in force."""
    status: Json = key.get("status", {})
    return {**key["metadata"], **status, **status.get("budget", {})}


async def _history(caller: Caller, namespace: str, query: HistoryQuery) -> SpendHistory:
    if query.since and query.until and query.since >= query.until:
        raise InvalidInputError.at(("until",), "must be later than since")
    asked = SpendQuery(by=query.by, namespace=namespace or None, since=query.since, until=query.until)
    lines, left_out = await spend.past_lines(caller.kube, asked, caller.data.spend)
    return SpendHistory.of(spend.summed(lines, list(dict.fromkeys(query.by))), left_out=left_out)
