"""Spend of any time, from the audit trail. Without the database's URL, a team asks the operator for its own."""

from contextlib import suppress

from godotz.api.names import OUTPUTS_SECRET
from godotz.api.values import Json
from godotz.audit.spend import SpendQuery, sum_spend
from godotz.cli.audit import trail
from godotz.cli.connection import with_cluster
from godotz.cli.output import complain
from godotz.clients.kube import Kube, KubeApiError
from godotz.common.settings import Setting
from godotz.errors import StalledError
from godotz.teams.stores import served


def past_lines(query: SpendQuery) -> list[Json]:
    """Those of several namespaces may be of one group."""
    if database := trail.direct():
        return sum_spend(database.engine, query.not_before(trail.audit_since(query.namespace)))
    return with_cluster(lambda kube: served_lines(kube, query))


async def served_lines(kube: Kube, query: SpendQuery) -> list[Json]:
    return await (_of_one(kube, query) if query.namespace else _of_all(kube, query))


async def _of_one(kube: Kube, query: SpendQuery) -> list[Json]:
    assert query.namespace
    async with served(query.namespace, kube, Setting.DATABASE_URL) as operator:
        return await operator.spend(query)


async def _of_all(kube: Kube, query: SpendQuery) -> list[Json]:
    objects = await kube.list("VirtualKey")
    with suppress(KubeApiError):  # this also finds namespaces whose keys are gone, for whoever may list Secrets
        named = {"fieldSelector": f"metadata.name={OUTPUTS_SECRET}"}
        objects += (await kube.request("GET", "/api/v1/secrets", query=named))["items"]
    lines = []
    for namespace in sorted({each["metadata"]["namespace"] for each in objects}):
        try:
            lines += await _of_one(kube, query.model_copy(update={"namespace": namespace}))
        except (StalledError, KubeApiError) as error:
            if error.reason == "TooLarge":
                raise
            complain(f"warning: the namespace '{namespace}' is left out. {error.message}")
    return lines
