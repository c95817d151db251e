"""Sums of any time, from the audit trail. Without the database's URL, a team asks the operator for its own."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from sqlalchemy import Engine

from godotz.api.values import Json
from godotz.audit.spend import TrailQuery
from godotz.cli.audit import trail
from godotz.cli.connection import with_cluster
from godotz.cli.output import complain
from godotz.clients.kube import Kube
from godotz.common.settings import Setting
from godotz.runs import spend
from godotz.teams.stores import Served, served

Q = TypeVar("Q", bound=TrailQuery)
Ask = Callable[[Served, Q], Awaitable[list[Json]]]


def past_lines(query: Q, add_up: Callable[[Engine, Q], list[Json]], ask: Ask[Q]) -> list[Json]:
    """Those of several namespaces may be of one group."""
    if database := trail.direct():
        return add_up(database.engine, query.not_before(trail.audit_since(query.namespace)))
    return with_cluster(lambda kube: served_lines(kube, query, ask))


async def served_lines(kube: Kube, query: Q, ask: Ask[Q]) -> list[Json]:
    async def of_one(query: Q) -> list[Json]:
        async with served(query.namespace or "", kube, Setting.DATABASE_URL) as operator:
            return await ask(operator, query)

    lines, left_out = await spend.past_lines(kube, query, of_one)
    for namespace, why in left_out.items():
        complain(f"warning: the namespace '{namespace}' is left out. {why}")
    return lines
