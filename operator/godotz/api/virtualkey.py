from pydantic import Field

from godotz.api.base import Budget, Column, Observed, Resource, Spec, Status
from godotz.api.values import Count, Duration, ModelName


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


class VirtualKeyStatus(Status):
    spent_usd: float | None = None
    """Settled spend in this period."""
    remaining_usd: float | None = None
    """What is left of the budget in this period."""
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
    )

    spec: VirtualKeySpec
    """The budget and what it may be spent on."""
    status: VirtualKeyStatus = Field(default_factory=VirtualKeyStatus)
    """The spend, from the ledger."""
