"""The one place that writes Ready, Reconciling and Stalled, and the events that go with them."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from godotz.api.base import Condition, Ref, Status
from godotz.api.names import DEFAULT_NAMESPACE, MANAGER, ORIGIN
from godotz.api.values import Json, plain_numbers, timestamp
from godotz.clients.kube import new_object
from godotz.controllers.runtime.context import Context, Ready
from godotz.errors import DependencyQueued, GodotzError, StalledError

log = logging.getLogger(__name__)

# Losing a race for a write is no news: the next try is a moment away.
_RACES = ("Conflict", "AlreadyExists")
_ALARMS = {
    "False": ("Succeeded", "Notified", "Healthy", "Replaced", "InSync"),
    "True": (
        "BudgetLow",
        "BudgetExhausted",
        "QuotaLow",
        "QuotaExhausted",
        "ToolRemoved",
        "Overcharged",
        "PricesStale",
        "AllowAll",
        "PolicyManagedElsewhere",
        "KeyExpiring",
        "KomodoFailed",
    ),
}


async def report(raw: Json, status: Status, outcome: Ready | GodotzError, context: Context) -> None:
    """Writes nothing unless the status has changed."""
    if outcome.reason in _RACES or isinstance(outcome, DependencyQueued):
        return
    message = outcome.message
    if isinstance(outcome, StalledError) and (origin := raw["metadata"].get("annotations", {}).get(ORIGIN)):
        message = f"{origin}: {message}"
    status.set_condition("Ready", isinstance(outcome, Ready), outcome.reason, message)
    abnormal = None if isinstance(outcome, Ready) else "Stalled" if isinstance(outcome, StalledError) else "Reconciling"
    for type_ in ("Reconciling", "Stalled"):
        if type_ == abnormal:
            status.set_condition(type_, True, outcome.reason, message)
        else:
            status.clear_condition(type_)

    ref = Ref.of(raw)
    stored = raw.get("status", {})
    wanted = plain_numbers(status.model_dump(exclude_none=True))
    if wanted == stored:
        return
    await context.objects.written(context.kube.overwrite(ref, raw["metadata"]["uid"], {"status": wanted}))
    for condition in _news(Status.parse(stored), status):
        log.info("%s: %s: %s", ref, condition.reason, condition.message)
        is_alarm = condition.type in _ALARMS.get(condition.status, ()) or (
            condition.type == "Ready" and abnormal == "Stalled"
        )
        with suppress(GodotzError):  # an event is a courtesy
            await context.kube.create(_event(raw, condition, "Warning" if is_alarm else "Normal"))


def _news(before: Status, after: Status) -> Iterator[Condition]:
    """The conditions whose reason has changed, but for the unremarkable first `Ready`."""
    # An object can wait and then stall with one reason, as a Swarm does whose Sandbox turns out to be unsigned.
    has_just_stalled = after.holds("Stalled") and not before.holds("Stalled")
    for condition in after.conditions:
        old = before.condition(condition.type)
        has_changed = not old or old.reason != condition.reason
        if condition.type == "Ready":
            if has_just_stalled or (has_changed and before.holds("Stalled")):
                yield condition
        elif has_changed and condition.type not in ("Reconciling", "Stalled"):
            yield condition


def _event(raw: Json, condition: Condition, type_: str) -> Json:
    ref = Ref.of(raw)
    now = timestamp(datetime.now(UTC))
    involved = {"apiVersion": raw["apiVersion"], **ref._asdict(), "uid": raw["metadata"]["uid"]}
    return new_object(
        Ref("Event", ref.namespace or DEFAULT_NAMESPACE, f"{ref.name[:200].rstrip('.-')}.{time.time_ns():x}"),
        involvedObject=involved,
        type=type_,
        reason=condition.reason,
        message=condition.message[:1000],
        source={"component": MANAGER},
        firstTimestamp=now,
        lastTimestamp=now,
        count=1,
    )
