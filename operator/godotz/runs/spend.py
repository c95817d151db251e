"""Lines of spend, from the keys' status or from the audit trail, and their sums."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from godotz.api import VirtualKey
from godotz.api.names import OUTPUTS_SECRET
from godotz.api.values import Json
from godotz.errors import GodotzError, UnavailableError

if TYPE_CHECKING:
    from godotz.audit.spend import TrailQuery
    from godotz.clients.kube import Kube

Q = TypeVar("Q", bound="TrailQuery")

FIGURES = ("calls", "inputTokens", "outputTokens", "spentUSD")


def current_lines(keys: list[Json]) -> list[Json]:
    """Of each key's current period."""
    return [line for key in keys for line in _lines(VirtualKey.parse(key))]


def _lines(key: VirtualKey) -> list[Json]:
    """What no line accounts for, such as a call that a gateway died in, gets one without a model."""
    lines = [line.model_dump() for line in key.status.spend or ()]
    rest = round((key.status.spent_usd or 0) - sum(line["spentUSD"] for line in lines), 9)
    if rest > 0:
        lines.append(dict.fromkeys(FIGURES, 0) | {"swarm": None, "model": None, "spentUSD": rest})
    qualified = [line | {"swarm": line["swarm"] and f"{key.namespace}/{line['swarm']}"} for line in lines]
    return [line | {"namespace": key.namespace, "key": f"{key.namespace}/{key.name}"} for line in qualified]


async def past_lines(
    kube: "Kube", query: Q, of_one: Callable[[Q], Awaitable[list[Json]]]
) -> tuple[list[Json], dict[str, str]]:
    """With the namespaces that are left out, and why. Lines of several namespaces may be of one group."""
    if query.namespace:
        return await of_one(query), {}
    lines, left_out = [], {}
    for namespace in await _namespaces(kube):
        try:
            lines += await of_one(query.model_copy(update={"namespace": namespace}))
        except GodotzError as error:
            if isinstance(error, UnavailableError) or error.reason == "TooLarge":
                raise
            left_out[namespace] = error.message
    return lines, left_out


async def _namespaces(kube: "Kube") -> list[str]:
    from godotz.clients.kube import KubeApiError  # slow to import, and `omc spend --help` needs none of it

    objects = await kube.list("VirtualKey")
    with suppress(KubeApiError):  # this also finds namespaces whose keys are gone, for whoever may list Secrets
        named = {"fieldSelector": f"metadata.name={OUTPUTS_SECRET}"}
        objects += (await kube.request("GET", "/api/v1/secrets", query=named))["items"]
    return sorted({each["metadata"]["namespace"] for each in objects})


def summed(lines: list[Json], groupings: Sequence[str]) -> list[Json]:
    """By day, and then the most expensive first."""
    groups = defaultdict(list)
    for line in lines:
        groups[tuple(line[each] for each in groupings)].append(line)
    rows = [
        dict(zip(groupings, names, strict=True))
        | {name: round(sum(line[name] for line in group), 9) for name in FIGURES}
        for names, group in groups.items()
    ]
    return sorted(rows, key=lambda row: (row.get("day", ""), -row["spentUSD"]))
