"""Spend of any time, from the audit trail. Without the database's URL, a team asks the operator for its own."""

from godotz.api.values import Json
from godotz.audit.spend import SpendQuery, sum_spend
from godotz.cli.audit import trail
from godotz.cli.connection import with_cluster
from godotz.cli.output import complain
from godotz.clients.kube import Kube
from godotz.common.settings import Setting
from godotz.runs import spend
from godotz.teams.stores import served


def past_lines(query: SpendQuery) -> list[Json]:
    """Those of several namespaces may be of one group."""
    if database := trail.direct():
        return sum_spend(database.engine, query.not_before(trail.audit_since(query.namespace)))
    return with_cluster(lambda kube: served_lines(kube, query))


async def served_lines(kube: Kube, query: SpendQuery) -> list[Json]:
    async def of_one(query: SpendQuery) -> list[Json]:
        async with served(query.namespace or "", kube, Setting.DATABASE_URL) as operator:
            return await operator.spend(query)

    lines, left_out = await spend.past_lines(kube, query, of_one)
    for namespace, why in left_out.items():
        complain(f"warning: the namespace '{namespace}' is left out. {why}")
    return lines
