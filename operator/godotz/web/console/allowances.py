"""What is left of each key's budget and each namespace's quota. Both are read from the keys' status."""

from godotz.api.base import Ref
from godotz.api.values import Json, dollars
from godotz.api.virtualkey import showing_quotas
from godotz.web.console.health import conditions_of, health_of
from godotz.web.console.models import Allowance, Health
from godotz.web.live.rows import Level

OF_BUDGETS = ("BudgetLow", "BudgetExhausted")
OF_QUOTAS = ("QuotaLow", "QuotaExhausted")
_QUOTA_LEVELS: dict[str, Level] = {"QuotaExhausted": "failed", "QuotaLow": "warning"}


def allowances_of(keys: list[Json]) -> list[Allowance]:
    quotas = [_quota(namespace, status) for namespace, status in showing_quotas(keys).items()]
    return sorted([*quotas, *map(_budget, keys)], key=lambda each: (each.namespace, each.kind != "quota", each.name))


def scarce(keys: list[Json]) -> list[Allowance]:
    """A spent quota is told once, and not for each of its keys."""
    low = {Ref.of(raw) for raw in keys if conditions_of(raw).keys() & set(OF_BUDGETS)}
    return [
        each
        for each in allowances_of(keys)
        if each.health.level not in ("ok", "inactive")
        if each.kind == "quota" or Ref("VirtualKey", each.namespace, each.name) in low
    ]


def _budget(raw: Json) -> Allowance:
    status = raw.get("status", {})
    budget = status.get("budget", {})
    return Allowance(
        kind="budget",
        namespace=raw["metadata"]["namespace"],
        name=raw["metadata"]["name"],
        usd=budget.get("usd"),
        period=budget.get("period"),
        spent_usd=status.get("spentUSD", 0),
        remaining_usd=status.get("remainingUSD", 0),
        resets_at=status.get("resetsAt"),
        health=health_of(raw),
    )


def _quota(namespace: str, status: Json) -> Allowance:
    quota = status["quota"]
    conditions = conditions_of({"status": status})
    health = Health(level="ok", reason="WithinQuota", message=f"{dollars(quota['remainingUSD'])} is left.")
    if reason := next((each for each in _QUOTA_LEVELS if each in conditions), None):
        health = Health(level=_QUOTA_LEVELS[reason], reason=reason, message=conditions[reason]["message"])
    return Allowance(
        kind="quota",
        namespace=namespace,
        name=namespace,
        usd=quota["usd"],
        period=quota.get("period"),
        spent_usd=quota["spentUSD"],
        remaining_usd=quota["remainingUSD"],
        resets_at=quota.get("resetsAt"),
        health=health,
    )
