"""Who did an administrative act, as far as that is known."""

import asyncio
from collections.abc import Awaitable
from typing import Literal, NamedTuple, Self

from cachetools import LRUCache

from godotz.api.base import Ref
from godotz.api.names import ROTATE
from godotz.api.values import Json
from godotz.audit.settings import between, settings_of


class Actor(NamedTuple):
    name: str = "unknown"
    vouched_by: Literal["APIServer", "Operator", "Nobody"] = "Nobody"
    revision: str | None = None
    """The commit, for a GitSource."""
    claimed_by: str | None = None
    """The name on a mark that no admission policy has checked."""

    @classmethod
    def user(cls, name: str, is_vouched_for: bool) -> Self:
        return cls(name, "APIServer") if is_vouched_for else cls(claimed_by=name)

    @classmethod
    def controller_of(cls, ref: Ref, revision: str | None = None) -> Self:
        return cls(f"{ref.kind}/{ref.name}", "Operator", revision)

    def fields(self, details: Json) -> Json:
        """Those of an event."""
        own = {"vouchedBy": self.vouched_by, "revision": self.revision, "claimedBy": self.claimed_by}
        return {"actor": self.name, "details": details | {name: value for name, value in own.items() if value}}


class OwnWrites:
    """The acts that this process has made for a GitSource, a Swarm or a run. No label or owner could prove that."""

    def __init__(self) -> None:
        self._under_way: dict[Ref, asyncio.Event] = {}
        self._made: LRUCache[tuple[str, str, str | None], tuple[int, Actor]] = LRUCache(50_000)

    async def make(self, before: Json | None, wanted: Json, write: Awaitable[Json], actor: Actor) -> Json:
        ref = Ref.of(wanted)
        changes = between(settings_of(before), settings_of(wanted))
        if not changes:
            return await write
        has_ended = self._under_way[ref] = asyncio.Event()
        try:
            result = await write
            metadata = result["metadata"]
            generation = (before["metadata"]["generation"] if before else 0) + 1
            for name, change in between(settings_of(before), settings_of(result)).items():
                # With another generation, somebody has come between. An annotation raises none.
                if changes.get(name) == change and (metadata["generation"] == generation or name == ROTATE):
                    self._made[metadata["uid"], name, change[1]] = metadata["generation"], actor
            return result
        finally:
            has_ended.set()
            self._under_way.pop(ref, None)

    async def last(self, raw: Json, setting: str) -> tuple[int, Actor] | None:
        """With the generation that it made. A watch may tell of a write before its answer has come."""
        if has_ended := self._under_way.get(Ref.of(raw)):
            await has_ended.wait()
        return self._made.get((raw["metadata"]["uid"], setting, settings_of(raw).get(setting)))
