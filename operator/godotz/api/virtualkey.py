from collections.abc import Iterable

from pydantic import Field

from godotz.api.base import Budget, Column, Observed, Resource, Spec, Status
from godotz.api.values import Count, Duration, Json, ModelName, Period


class VirtualKeySpec(Spec):
    budget: Budget
    """What everything that uses this key may spend together. The spend belongs to the key's namespace and
    name, so recreating the key resets nothing."""
    models: list[ModelName] | None = Field(None, max_length=256)
    """Aliases that the key may ask for, which includes their fallbacks. Absent: all."""
    rpm: Count | None = None
    """Requests in any one minute, over all gateways. More get 429."""
    tpm: Count | None = None
    """Likewise, tokens."""
    max_concurrency: Count | None = None
    """Requests at one time, over all gateways. More wait."""
    rotate_every: Duration | None = None
    """How often the Secret gets a new token. The spend stays."""
    rotation_overlap: Duration = "1h"
    """How long the token before it goes on working, until the next rotation at most."""
    suspend: bool = False
    """Makes the gateway refuse the key, and the runs that spend from it."""


class SpendLine(Observed):
    swarm: str | None = None
    """Absent for calls with the key's own token."""
    model: str
    """That answered."""
    spent_usd: float
    """In this period."""
    calls: int
    """Those that were charged."""
    input_tokens: int
    """As the provider counted them."""
    output_tokens: int
    """Likewise."""


class QuotaStatus(Observed):
    usd: float
    """What all of the namespace's keys may spend together."""
    period: Period | None = None
    """Absent: for life."""
    is_default: bool
    """Whether it is the gate's defaultQuota, since the namespace has none of its own."""
    spent_usd: float
    """By all of those keys in the quota's period, deleted ones included."""
    remaining_usd: float
    """What is left of it in that period."""
    resets_at: str | None = None
    """When the quota's next period starts."""


class VirtualKeyStatus(Status):
    budget: Budget | None = None
    """The one in force. It differs from the spec's while an edit waits for its signature."""
    spent_usd: float | None = None
    """Settled spend in this period."""
    remaining_usd: float | None = None
    """What the key can still spend: what is left of its budget or of the quota, whichever is less."""
    budget_remaining_usd: float | None = None
    """What is left of its own budget in this period."""
    quota: QuotaStatus | None = None
    """The quota of its namespace, if the SecurityGate sets one."""
    resets_at: str | None = None
    """When the next period starts."""
    rotates_at: str | None = None
    """When the Secret next gets a new token."""
    cache_hit_rate: float | None = None
    """The share of its lookups that the cache has answered."""
    spend: list[SpendLine] | None = None
    """Where most of this period's spend went."""


class VirtualKey(Resource):
    """A budgeted key to the gateway. It makes a Secret of the same name with OPENAI_API_KEY,
    OPENAI_BASE_URL and their like for ANTHROPIC."""

    namespaced = True
    columns = (
        Column("Budget", ".spec.budget.usd", "number"),
        Column("Period", ".spec.budget.period"),
        Column("Spent", ".status.spentUSD", "number"),
        Column("Remaining", ".status.remainingUSD", "number"),
        Column("Quota", ".status.quota.usd", "number"),
    )

    spec: VirtualKeySpec
    """The budget and what it may be spent on."""
    status: VirtualKeyStatus = Field(default_factory=VirtualKeyStatus)
    """The spend, from the ledger."""


def showing_quotas(keys: Iterable[Json]) -> dict[str, Json]:
    """For each namespace with a quota, the status of the key that has the latest figures of it."""
    showing = [raw for raw in keys if "quota" in raw.get("status", {}) and _is_in_force(raw["status"])]
    showing.sort(key=lambda raw: (raw["status"]["quota"].get("resetsAt", ""), raw["status"]["quota"]["spentUSD"]))
    return {raw["metadata"]["namespace"]: raw["status"] for raw in showing}


def _is_in_force(status: Json) -> bool:
    """The figures of any other key are those of when it last was."""
    reasons = {each["reason"] for each in status.get("conditions", ()) if each["type"] == "Ready"}
    return "Revoked" not in reasons and bool(reasons & {"Issued", "Suspended", "Paused"} or "serial" in status)
