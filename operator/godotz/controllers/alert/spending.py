"""Budgets and quotas that run low, and keys that spend far above their usual rate. The figures are the ledger's."""

from datetime import UTC, datetime

from godotz.api import Alert, VirtualKey
from godotz.api.alert import Spike
from godotz.api.base import Ref
from godotz.api.values import dollars
from godotz.controllers.alert.record import (
    MOST_BUSY_KEYS,
    MOST_LEVELS,
    AlertRecord,
    BusyHours,
    Level,
    Notice,
    key_of,
)
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.budgets import BudgetUse, use_of_key, use_of_quota
from godotz.controllers.shared.keys import key_id
from godotz.ledger.ledger import Account, Limit
from godotz.routing.prices import to_usd
from godotz.trust.records import GATE

_USUAL_DAYS = 7
# A busy hour's figure is stored again only when it has grown by this much.
_GROWTH = 1.1


def next_level(told: Level | None, use: BudgetUse, thresholds: list[int]) -> Level | None:
    """The highest threshold that has been reached, if it is news."""
    level = Level(
        max(filter(use.has_reached, thresholds), default=0),
        use.budget.usd,
        int(use.ends.timestamp()) if use.ends else None,
    )
    is_armed = told is None or told.period_ends != level.period_ends or told.usd < level.usd
    return level if level.percent > (0 if is_armed or told is None else told.percent) else None


def next_hours(
    known: BusyHours | None, hour: int, usd: float, average_usd: float, spike: Spike
) -> tuple[BusyHours | None, float | None]:
    """What to remember of a key that has spent `usd` in this hour, and its usual hour if that is news of a spike."""
    if usd * spike.factor <= spike.floor_usd:  # too little to make any later spike usual
        return known, None
    if known is None or known.hour != hour:
        earlier = dict(known.earlier) if known else {}
        if known:
            earlier[known.hour // 24] = max(earlier.get(known.hour // 24, 0), known.usd)
        known = BusyHours(hour, usd, False, {day: most for day, most in earlier.items() if _is_recent(day, hour)})
    if usd >= _GROWTH * known.usd:
        known = known._replace(usd=usd)
    usual = max([average_usd, *known.earlier.values()])
    if not known.is_told and usd > max(spike.floor_usd, spike.factor * usual):
        return known._replace(usd=usd, is_told=True), usual
    return known, None


def _is_recent(day: int, hour: int) -> bool:
    return hour // 24 - day <= _USUAL_DAYS


def _first_hour(key: VirtualKey) -> float:
    try:
        created = datetime.fromisoformat(key.metadata.created_at)
    except ValueError:  # it comes from an annotation
        created = datetime.fromisoformat(key.metadata.creation_timestamp)
    return created.timestamp() // 3600


class SpendCheck:
    def __init__(self, alert: Alert, record: AlertRecord, context: Context) -> None:
        self._spec = alert.spec
        self._context = context
        self._now = datetime.now(UTC)
        self._hour = int(self._now.timestamp()) // 3600
        self._levels = {
            name: level
            for name, level in record.levels.items()
            if level.period_ends is None or level.period_ends > self._now.timestamp()
        }
        self._busy = {name: each for name, each in record.busy_hours.items() if _is_recent(each.hour // 24, self._hour)}
        self.notices: list[Notice] = []

    def applied_to(self, record: AlertRecord) -> AlertRecord:
        """Past a limit, what has been unchanged for longest is forgotten."""
        levels = dict(list(self._levels.items())[-MOST_LEVELS:])
        busy_hours = dict(sorted(self._busy.items(), key=lambda each: each[1].hour)[-MOST_BUSY_KEYS:])
        return record.model_copy(update={"levels": levels, "busy_hours": busy_hours})

    async def check(self, refs: list[Ref]) -> None:
        """Those keys, and the quotas above them."""
        for key in filter(None, (self._context.policy.in_force(VirtualKey, ref) for ref in refs)):
            if "BudgetLow" in self._spec.events:
                use = await use_of_key(key_id(key.metadata), key.spec.budget, self._context.ledger)
                self._check_level("Budget", key.ref, use, "raise its spec.budget.usd", f"omc spend -n {key.namespace}")
            if "SpendSpike" in self._spec.events:
                await self._check_rate(key)
        gate = self._context.policy.gate()
        for namespace in sorted({ref.namespace for ref in refs}) if "QuotaLow" in self._spec.events else ():
            if quota := gate.quota_of(namespace):
                use = await use_of_quota(namespace, quota, self._context.ledger)
                remedy = f"have an administrator raise it in spec.quotas of {GATE} and sign that"
                self._check_level("Quota", Ref("Namespace", "", namespace), use, remedy, f"omc spend -n {namespace}")

    def _check_level(self, noun: str, about: Ref, use: BudgetUse, remedy: str, command: str) -> None:
        name = key_of(about)
        level = next_level(self._levels.get(name), use, self._spec.thresholds)
        if level is None:
            return
        self._levels.pop(name, None)
        self._levels[name] = level
        message = f"It has reached {level.percent}% of its {noun.lower()}: {use} is spent."
        if use.is_exhausted:
            message = f"It has used up its {noun.lower()}: {use} is spent, and requests are refused."
        message += f" To go on before it resets at {use.resets_at}, {remedy}." if use.ends else f" For more, {remedy}."
        reason = f"{noun}Exhausted" if use.is_exhausted else f"{noun}Low"
        self.notices.append(Notice.of(f"{noun}Low", about, reason, message, command))

    async def _check_rate(self, key: VirtualKey) -> None:
        spike = self._spec.spike
        usd = await self._spent(key, Limit(ceiling=0, period="1h"))
        if usd * spike.factor <= spike.floor_usd:
            return
        hours = self._hour - _first_hour(key)
        average = max(await self._spent(key, None) - usd, 0) / max(hours, 1)
        name = key_of(key.ref)
        known, usual = next_hours(self._busy.get(name), self._hour, usd, average, spike)
        if known:
            self._busy[name] = known
        if usual is not None:
            message = (
                f"It has spent {dollars(round(usd, 4))} since {self._now:%H}:00 UTC, and its usual hour costs "
                f"{dollars(round(usual, 4))}. To stop it, an administrator runs: omc pause -n {key.namespace}"
            )
            command = f"omc spend --since 1h -n {key.namespace}"
            self.notices.append(Notice.of("SpendSpike", key.ref, "SpendSpike", message, command))

    async def _spent(self, key: VirtualKey, limit: Limit | None) -> float:
        return to_usd((await self._context.ledger.balance(Account("key", key_id(key.metadata), limit))).settled)
