"""What the operator tells workers of pauses, and what it notes of them for each run."""

from datetime import UTC, datetime, timedelta
from typing import Self

from pydantic import Field

from godotz.clients.object_store import Store
from godotz.common.versioned import Versioned
from godotz.swarm.payloads import PausedTime

CLUSTER = "*"
PATH = "pauses/in-force.json"


class PausedScopes(Versioned):
    """One file for all runs, so that a worker has one thing to look at."""

    scopes: list[str] = Field(default_factory=list)
    """Each is `CLUSTER`, a namespace or a run's id."""

    @classmethod
    async def read(cls, store: Store) -> Self:
        stored = await store.get(PATH)
        return cls.load(stored) if stored else cls()

    async def write(self, store: Store) -> None:
        await store.put(PATH, self.dump().encode())


class PauseLog(Versioned):
    """When a run has been paused."""

    ended: list[tuple[datetime, datetime]] = Field(default_factory=list)
    since: datetime | None = None
    """If it is paused now."""

    @property
    def resumed_at(self) -> datetime | None:
        return self.ended[-1][1] if self.ended else None

    @property
    def for_workflow(self) -> PausedTime:
        seconds = sum((end - start).total_seconds() for start, end in self.ended)
        return PausedTime(seconds, self.since.timestamp() if self.since else None)

    def time_after(self, moment: datetime) -> timedelta:
        """For which it has been paused, and by which a time limit that began at that moment is longer."""
        spans = [*self.ended, *([(self.since, datetime.now(UTC))] if self.since else [])]
        return sum((end - max(start, moment) for start, end in spans if end > moment), timedelta())
