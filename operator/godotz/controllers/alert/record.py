"""What an Alert has told and has yet to tell. Each part has a limit, so that the whole fits in a ConfigMap."""

import hashlib
import re
from datetime import datetime
from typing import NamedTuple, Self

from pydantic import Field

from godotz.api.base import Ref
from godotz.clients.state_configmaps import StateRecord
from godotz.common.versioned import FrozenModel

MOST_STANDING = 15_000
MOST_LEVELS = 3000
MOST_BUSY_KEYS = 400
_LONGEST_MESSAGE_BYTES = 800
# Each would take six bytes as JSON.
_CONTROL = re.compile("[\x00-\x1f]")


def key_of(identity: str | Ref) -> str:
    return hashlib.sha256(str(identity).encode(errors="replace")).hexdigest()[:12]


class Notice(FrozenModel):
    """One thing that a person should know."""

    event: str
    about: Ref
    reason: str
    message: str
    command: str

    @classmethod
    def of(cls, event: str, about: Ref, reason: str, message: str, command: str) -> Self:
        """A message may quote a model or a forge, which must not be able to add a line."""
        encoded = _CONTROL.sub("\ufffd", " ".join(message.split())).encode(errors="replace")
        cut = encoded[:_LONGEST_MESSAGE_BYTES].decode(errors="ignore") + "…" * (len(encoded) > _LONGEST_MESSAGE_BYTES)
        return cls(event=event, about=about, reason=_CONTROL.sub("", reason)[:64], message=cut, command=command)


class Message(FrozenModel):
    id: str
    at: datetime
    count: int
    notices: list[Notice]
    """The first few of `count`, all of one event."""

    @property
    def event(self) -> str:
        return self.notices[0].event


class Level(NamedTuple):
    """The highest threshold of a budget or quota that has been told."""

    percent: int
    usd: float
    period_ends: int | None


class BusyHours(NamedTuple):
    """What a key has spent in its expensive hours. Hours and days count from 1970."""

    hour: int
    usd: float
    is_told: bool
    earlier: dict[int, float]
    """For each recent day, the most in one hour before `hour`."""


class AlertRecord(StateRecord):
    name_prefix = "alert"

    failures_since: datetime | None = None
    """Runs that failed earlier are history. None while the Alert does not ask for failures."""
    standing: list[str] = Field(default_factory=list)
    """The keys of what has been told and still holds."""
    levels: dict[str, Level] = Field(default_factory=dict)
    busy_hours: dict[str, BusyHours] = Field(default_factory=dict)
    outbox: list[Message] = Field(default_factory=list)
    paced_until: dict[str, datetime] = Field(default_factory=dict)
    """For each event, when it may again send a full burst."""
    retry_at: datetime | None = None
    """From the webhook's Retry-After."""
    last_sent_at: datetime | None = None
    test_queued: str | None = None
    test_sent: str | None = None
