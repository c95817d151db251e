from pydantic import Field

from godotz.api.base import Budget, Column, Resource, Spec, Status
from godotz.api.values import ModelName


class VirtualKeySpec(Spec):
    budget: Budget
    """What everything that uses this key may spend together. The spend belongs to the key's namespace and
    name, so recreating the key resets nothing."""
    models: list[ModelName] | None = Field(None, max_length=256)
    """Aliases that the key may ask for, which includes their fallbacks. Absent: all."""
    suspend: bool = False
    """Makes the gateway refuse the key, and the runs that spend from it."""


class VirtualKeyStatus(Status):
    spent_usd: float | None = None
    """Settled spend in this period."""
    remaining_usd: float | None = None
    """What is left of the budget in this period."""
    resets_at: str | None = None
    """When the next period starts."""


class VirtualKey(Resource):
    """A budgeted key to the gateway. It makes a Secret of the same name with OPENAI_API_KEY and
    OPENAI_BASE_URL."""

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
