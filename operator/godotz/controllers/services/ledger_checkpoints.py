"""Checkpoints the ledger, and notices a Redis that has lost its data."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime

from redis import RedisError

from godotz.api.base import Metadata
from godotz.api.swarmrun import FINAL_PHASES, run_id
from godotz.clients.kube import new_object
from godotz.controllers.runtime import audit_events
from godotz.controllers.runtime.context import Backends
from godotz.controllers.runtime.loop import Loop
from godotz.controllers.services.quota_updates import QuotaUpdates
from godotz.errors import GodotzError
from godotz.ledger.checkpoints import LEDGER, Checkpoint, Totals

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_CHECKPOINT_SECONDS = 5
# How often a busy object's status is written, at most.
_REPORT_SECONDS = {"VirtualKey": 1, "ModelRoute": 5}
_IN_REDIS = ("SecurityGate", "ModelRoute", "VirtualKey", "SwarmRun")


class LedgerCheckpointWriter:
    def __init__(self, loop: Loop, backends: Backends) -> None:
        self._loop = loop
        self._kube = backends.kube
        self._ledger = backends.ledger
        self._state = backends.ledger_state
        self._registry = backends.registry
        self._quota_updates = QuotaUpdates(loop.cache, loop.wake)
        self._has_news = True
        self._checked_at = 0.0
        self._was_open = True

    async def follow_spend(self) -> None:
        while True:
            with suppress(RedisError):
                async for ref in self._ledger.news():
                    self._has_news = True
                    cache = self._loop.cache
                    for each in [ref] if ref else [*cache.refs("VirtualKey"), *cache.refs("ModelRoute")]:
                        self._loop.wake(each, after=_REPORT_SECONDS[each.kind])
                    if ref and ref.kind == "VirtualKey":
                        self._quota_updates.note_spend(ref.namespace)
            await asyncio.sleep(1)

    async def keep(self) -> None:
        complaint = None
        while True:
            try:
                await self._look()
                complaint = None
            except (RedisError, GodotzError) as error:
                if complaint != str(error):
                    complaint = str(error)
                    log.warning("The ledger cannot be checkpointed: %s", error)
            await asyncio.sleep(_LOOK_SECONDS)

    async def _look(self) -> None:
        entry = self._loop.cache.entry(Checkpoint.location(LEDGER))
        checkpoint = Checkpoint.read(entry.raw if entry else None)
        if checkpoint and checkpoint.is_accepted:
            await audit_events.checkpoint_accepted(checkpoint, self._loop.context_of(None))
        serial = await self._state.serial()
        if checkpoint and serial is not None and serial < checkpoint.serial:
            await self._registry.clear()
            self._republish()
            serial = None
        if serial is None and (checkpoint is None or checkpoint.is_accepted):
            serial = checkpoint.serial if checkpoint else 0
            await self._state.open(serial, checkpoint.totals if checkpoint else {})
            self._was_open = False
        if await self._state.is_fresh() or self._was_open != (serial is not None):
            self._republish()
        self._was_open = serial is not None
        is_due = self._has_news and time.monotonic() - self._checked_at > _CHECKPOINT_SECONDS
        if serial is not None and (is_due or checkpoint is None or checkpoint.is_accepted):
            await self._checkpoint(serial + 1, checkpoint)

    def _republish(self) -> None:
        for kind in _IN_REDIS:
            for ref in self._loop.cache.refs(kind):
                self._loop.wake(ref)

    async def _checkpoint(self, serial: int, last: Checkpoint | None) -> None:
        """Redis gets the new serial first, so a crash in between does not look like a loss."""
        self._has_news = False
        self._checked_at = time.monotonic()
        location = Checkpoint.location(LEDGER)
        try:
            totals = await self._state.totals(self._runs_under_way())
            if (last and not last.is_accepted and _has_no_more(totals, last.totals)) or not await self._state.advance(
                serial
            ):
                return
            manifest = new_object(location, data=Checkpoint.of(serial, datetime.now(UTC), totals).config_map_data())
            self._loop.cache.observe(await (self._kube.replace(manifest) if last else self._kube.create(manifest)))
        except (RedisError, GodotzError):
            self._has_news = True
            raise

    def _runs_under_way(self) -> list[str]:
        entries = filter(None, map(self._loop.cache.entry, self._loop.cache.refs("SwarmRun")))
        unfinished = (entry.raw for entry in entries if entry.raw["status"].get("phase") not in FINAL_PHASES)
        return [run_id(Metadata.parse(raw["metadata"])) for raw in unfinished]


def _has_no_more(totals: Totals, last: Totals) -> bool:
    return all(last.get(name) == fields for name, fields in totals.items())
