from typing import Annotated, Literal, get_args

from pydantic import Field

from godotz.api.base import Column, Model, Resource, Spec, Status
from godotz.api.gitsource import SecretRef
from godotz.api.values import Dollars

AlertEvent = Literal[
    "BudgetLow",
    "QuotaLow",
    "SpendSpike",
    "Failed",
    "Stalled",
    "CredentialExpiring",
    "AwaitingApproval",
    "LedgerLost",
    "Paused",
]
Percent = Annotated[int, Field(ge=1, le=100)]


class Spike(Model):
    factor: float = Field(3, ge=1, le=1000)
    """How many times its usual hour a key must spend. That is its average hour, or its most expensive one of the last
    week if that is more."""
    floor_usd: Dollars = 5
    """An hour in which a key spends no more than this is never a spike."""


class AlertSpec(Spec):
    webhook_secret_ref: SecretRef
    """A Secret in this namespace, whose key url is a webhook of Slack, Mattermost, Discord, Teams or your own."""
    events: list[AlertEvent] = Field(list(get_args(AlertEvent)), min_length=1, max_length=32)
    """What to tell. Absent: everything."""
    thresholds: list[Percent] = Field([80, 100], min_length=1, max_length=10)
    """The percentages of each budget and quota at which BudgetLow and QuotaLow are told, once in each period."""
    spike: Spike = Field(default_factory=Spike)
    """What counts as a SpendSpike."""


class AlertStatus(Status):
    pending: int | None = None
    """Messages that have yet to be sent."""
    last_sent_at: str | None = None
    """When the webhook last accepted one."""
    tested: str | None = None
    """The value of the annotation godotz.ai/test whose message the webhook last accepted."""


class Alert(Resource):
    """Tells a chat or a webhook what needs a person in its namespace. One in godotz-system covers the cluster."""

    namespaced = True
    columns = (Column("Pending", ".status.pending", "integer"), Column("Last sent", ".status.lastSentAt", "date"))

    spec: AlertSpec
    """What to tell, and where."""
    status: AlertStatus = Field(default_factory=AlertStatus)
    """How the sending goes."""
