"""Looks over all that an Alert covers, and queues what is news."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime

from redis import RedisError

from godotz.api import Alert
from godotz.api.base import Ref
from godotz.controllers.alert import outbox
from godotz.controllers.alert.record import MOST_STANDING, AlertRecord, Notice, key_of
from godotz.controllers.alert.scope import Scope
from godotz.controllers.alert.spending import SpendCheck
from godotz.controllers.alert.states import states
from godotz.controllers.runtime.context import Context

_LEAST_GAP_SECONDS = 1
# Among many objects the gap grows, so that surveys take only this share of the operator's time.
_SHARE_OF_TIME = 0.02
_LONGEST_GAP_SECONDS = 10
# Nothing announces that an expiry has come near.
_RECHECK_SECONDS = 3600
_LEDGER_SECONDS = 5
_KEYS_AT_ONCE = 500


class Survey:
    """Of one spec of an Alert."""

    def __init__(self) -> None:
        self._next_at = 0.0
        self._checked_keys: dict[Ref, str] = {}
        """The resourceVersion of each, which any spend changes."""

    async def update(self, alert: Alert, context: Context) -> AlertRecord:
        """Returns the record as it is stored."""
        stored = context.objects.state(AlertRecord, alert.ref)
        if stored and (early := self._next_at - time.monotonic()) > 0:
            context.recheck_in(early)
            return stored
        now = datetime.now(UTC)
        created = datetime.fromisoformat(alert.metadata.creation_timestamp)
        record = stored or AlertRecord(about=alert.ref, failures_since=created)
        failures_since = (record.failures_since or now) if "Failed" in alert.spec.events else None
        began = time.monotonic()
        record, notices = _with_states(alert, record.model_copy(update={"failures_since": failures_since}), context)
        gap = min((time.monotonic() - began) / _SHARE_OF_TIME, _LONGEST_GAP_SECONDS)
        self._next_at = began + _LEAST_GAP_SECONDS * max(gap, 1)

        spend = SpendCheck(alert, record, context)
        checked_keys = await self._check_keys(alert, spend, context)
        record = outbox.queued(spend.applied_to(record), notices + spend.notices, now)
        if record != stored:
            await context.objects.put_state(record)
        self._checked_keys = checked_keys
        context.recheck_in(_RECHECK_SECONDS)
        return record

    async def _check_keys(self, alert: Alert, spend: SpendCheck, context: Context) -> dict[Ref, str]:
        keys = Scope.of(alert.ref).all("VirtualKey", context.objects)
        versions = {Ref.of(raw): raw["metadata"]["resourceVersion"] for raw in keys}
        checked = {ref: version for ref, version in versions.items() if self._checked_keys.get(ref) == version}
        changed = [ref for ref in versions if ref not in checked][:_KEYS_AT_ONCE]
        with suppress(RedisError, TimeoutError):  # all else is told without the ledger
            async with asyncio.timeout(_LEDGER_SECONDS):
                await spend.check(changed)
            checked |= {ref: versions[ref] for ref in changed}
        if len(checked) < len(versions):
            context.recheck_in(_LEDGER_SECONDS)
        return checked


def _with_states(alert: Alert, record: AlertRecord, context: Context) -> tuple[AlertRecord, list[Notice]]:
    """What finds no room in the record waits for some, or it would be told again and again."""
    told = set(record.standing)
    standing = set()
    news = {}
    for state in states(alert, record.failures_since, context):
        key = key_of(state.identity)
        if key in told:
            standing.add(key)
        elif state.notice:
            news[key] = state.notice
    news = dict(list(news.items())[: MOST_STANDING - len(standing)])
    return record.model_copy(update={"standing": sorted({*standing, *news})}), [notice() for notice in news.values()]
