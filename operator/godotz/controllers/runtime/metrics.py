"""The operator's Prometheus metrics. Those of objects are read from the cache at each scrape."""

from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from godotz.api import KINDS
from godotz.api.values import Json
from godotz.api.virtualkey import showing_quotas
from godotz.controllers.runtime.cache import Cache

RECONCILES = Histogram(
    "godotz_operator_reconcile_seconds", "By kind and result.", ["kind", "result"], buckets=(0.01, 0.05, 0.25, 1, 5, 30)
)
RUNS_ENDED = Counter("godotz_operator_runs_ended", "Without trials.", ["namespace", "swarm", "phase"])
SENDING = Gauge("godotz_operator_sending", "0 while the audit trail, traces, events or pauses cannot be sent.", ["to"])


class ObjectMetrics(Collector):
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def describe(self) -> list[GaugeMetricFamily]:
        """Or registering it would go through all objects, on the event loop."""
        return []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        states = Tally((kind, *_state(raw)) for kind in KINDS for raw in self._all(kind))
        objects = GaugeMetricFamily(
            "godotz_objects", "By Ready's reason.", labels=["kind", "namespace", "state", "reason"]
        )
        for labels, number in states.items():
            objects.add_metric(labels, number)
        yield objects
        yield from self._budgets()
        yield from self._quotas()
        routes = GaugeMetricFamily("godotz_route_overcharged", "1 while a deployment is halted.", labels=["name"])
        for raw in self._all("ModelRoute"):
            types = [condition["type"] for condition in raw["status"].get("conditions", ())]
            routes.add_metric([raw["metadata"]["name"]], "Overcharged" in types)
        yield routes
        nodes = GaugeMetricFamily("godotz_node_takes_work", "0 while it is cordoned.", labels=["node", "health"])
        for raw in self._all("FleetNode"):
            nodes.add_metric(
                [raw["metadata"]["name"], raw["status"].get("health", "")], raw["status"].get("takesWork", 0)
            )
        yield nodes

    def _budgets(self) -> Iterator[GaugeMetricFamily]:
        """Without regard to the quota, so that the two add up to the key's budget."""
        for figure, field in (("spent", "spentUSD"), ("remaining", "budgetRemainingUSD")):
            family = GaugeMetricFamily(f"godotz_key_{figure}_usd", "In its period.", labels=["namespace", "key"])
            for raw in (raw for raw in self._all("VirtualKey") if field in raw["status"]):
                family.add_metric([raw["metadata"]["namespace"], raw["metadata"]["name"]], raw["status"][field])
            yield family

    def _quotas(self) -> Iterator[GaugeMetricFamily]:
        statuses = showing_quotas(self._all("VirtualKey"))
        for name, field in (("usd", "usd"), ("spent_usd", "spentUSD"), ("remaining_usd", "remainingUSD")):
            family = GaugeMetricFamily(f"godotz_quota_{name}", "In its period.", labels=["namespace"])
            for namespace, status in statuses.items():
                family.add_metric([namespace], status["quota"][field])
            yield family
        exhausted = GaugeMetricFamily("godotz_quota_exhausted", "1 while it refuses requests.", labels=["namespace"])
        for namespace, status in statuses.items():
            types = [condition["type"] for condition in status.get("conditions", ())]
            exhausted.add_metric([namespace], "QuotaExhausted" in types)
        yield exhausted

    def _all(self, kind: str) -> list[Json]:
        return [entry.raw for entry in map(self._cache.entry, self._cache.refs(kind)) if entry]


def _state(raw: Json) -> tuple[str, str, str]:
    conditions = {each["type"]: each for each in raw["status"].get("conditions", ())}
    state = next((type_ for type_ in ("Stalled", "Reconciling", "Ready") if type_ in conditions), "Reconciling")
    return raw["metadata"].get("namespace", ""), state, conditions.get("Ready", {}).get("reason", "")
