"""Whether an object is well. `Ready` alone does not say: a failed run and a spent budget both count as ready."""

import shlex
from collections.abc import Collection, Iterator
from typing import get_args

from godotz.api.base import Ref
from godotz.api.values import Json
from godotz.teams.access import OF_SIGNATURES
from godotz.trust.signatures import Signed
from godotz.web.console.models import Health
from godotz.web.live.rows import Level, failed_agents

LEVELS: tuple[Level, ...] = get_args(Level)
NEEDS_A_PERSON = ("failed", "waiting", "warning")

_UNDER_WAY = {"Progressing", "Inspecting", "RollingOut", "Behind", "Deploying", "Fetching", "Verifying", "Queued"}
_OF_READY: dict[str, Level] = {
    "AwaitingApproval": "waiting",
    "Invited": "waiting",
    "PartlyServed": "warning",
    "RateLimited": "warning",
    "Shadowed": "warning",
    "Waiting": "warning",
    "Running": "progressing",
    "Delivering": "progressing",
    "Cancelled": "inactive",
    "NotInForce": "inactive",
    "Paused": "inactive",
    "Suspended": "inactive",
}
# The level of each of these when it is false. Any other condition is a warning while it holds, also one that is new.
_SHOULD_HOLD: dict[str, Level] = {
    "Succeeded": "failed",
    "LastRunSucceeded": "failed",
    "Healthy": "failed",
    "Evaluated": "warning",
    "Scanned": "warning",
    "Sandboxed": "warning",
    "InSync": "warning",
    "Notified": "warning",
    "Proposed": "warning",
    "Replaced": "warning",
    "WrittenBack": "warning",
}
_WHILE_HOLDING: dict[str, Level] = {
    "BudgetExhausted": "failed",
    "QuotaExhausted": "failed",
    "NoSandbox": "failed",
    "Overcharged": "failed",
    "AwaitingApproval": "waiting",
    "Paused": "inactive",
    "PolicyManagedElsewhere": "ok",
}


def conditions_of(raw: Json) -> dict[str, Json]:
    return {each["type"]: each for each in raw.get("status", {}).get("conditions", ())}


def health_of(raw: Json, apart_from: Collection[str] = ()) -> Health:
    """The worst that is known of it. `apart_from` are reasons of its conditions other than Ready."""
    conditions = conditions_of(raw)
    ready = conditions.pop("Ready", None)
    if ready is None:
        return Health(level="progressing", reason="Pending", message="The operator has not looked at it yet.")
    # The other conditions of these are from when it last worked.
    if ready["reason"] == "Revoked" or (raw["kind"], ready["reason"]) == ("VirtualKey", "Suspended"):
        return _as("inactive", ready)
    is_stalled = conditions.pop("Stalled", {}).get("status") == "True"
    conditions.pop("Reconciling", None)
    further = [each for each in _of_conditions(raw, conditions) if each.reason not in apart_from]
    found = [_of_ready(raw, ready, is_stalled), *further, *_of_status(raw, ready)]
    return min(found, key=rank)


def rank(health: Health) -> int:
    return LEVELS.index(health.level)


def _as(level: Level, condition: Json, command: str | None = None) -> Health:
    return Health(level=level, reason=condition["reason"], message=condition["message"], command=command)


def _of_ready(raw: Json, ready: Json, is_stalled: bool) -> Health:
    """A command is never taken from a message, which may quote what a model or a forge has said."""
    reason = ready["reason"]
    if is_stalled and reason in OF_SIGNATURES:
        return _as("waiting", ready, f"omc sign {shlex.quote(Signed.of(raw).file or 'FILE')} --key KEY")
    if is_stalled:
        return _as("failed", ready, "omc ledger accept" if reason == "LedgerLost" else None)
    if ready["status"] != "True":
        return _as("progressing" if reason in _UNDER_WAY else "inactive" if reason == "Paused" else "warning", ready)
    if raw["kind"] == "Mutation" and reason == "AwaitingApproval":
        ref = Ref.of(raw)
        return _as("waiting", ready, f"omc mutation approve {ref.name} -n {ref.namespace} --key KEY")
    return _as(_OF_READY.get(reason, "ok"), ready)


def _of_conditions(raw: Json, conditions: dict[str, Json]) -> Iterator[Health]:
    status = raw["status"]
    is_cancelled = "Cancelled" in (status.get("phase"), status.get("lastRun", {}).get("phase"))
    for type_, each in conditions.items():
        if type_ not in _SHOULD_HOLD:
            if each["status"] == "True":
                yield _as(_WHILE_HOLDING.get(type_, "warning"), each)
        elif each["status"] == "False":
            if type_ == "LastRunSucceeded":
                message = f"{each['message']} ({each['reason']})"
                each = {"reason": "LastRunCancelled" if is_cancelled else "LastRunFailed", "message": message}
            yield _as("inactive" if is_cancelled and type_.endswith("Succeeded") else _SHOULD_HOLD[type_], each)


def _of_status(raw: Json, ready: Json) -> Iterator[Health]:
    status = raw["status"]
    phase = status.get("phase")
    last_run = status.get("lastRun", {})
    if phase == "Failed":
        yield _as("failed", ready)
    if phase in ("Rejected", "Inconclusive", "RolledBack"):
        yield _as("inactive", ready)
    if phase == "Succeeded" and (failed := failed_agents(raw)):
        yield Health(level="warning", reason="PartlyFailed", message=f"It went on past failures: {', '.join(failed)}.")
    if raw["kind"] == "SwarmRun" and ready["reason"] == "Paused" and raw["spec"].get("suspend"):
        yield _as("warning", ready)
    if last_run.get("phase") in ("Pending", "Running"):
        yield Health(level="progressing", reason="Running", message=f"{last_run['name']} has not ended.")
    if raw["kind"] == "Fleet" and status.get("revision") and status.get("upToDate", 0) < status.get("nodes", 0):
        message = f"{status.get('upToDate', 0)} of {status['nodes']} nodes have the revision."
        yield Health(level="warning" if ready["status"] == "True" else "ok", reason="NodesBehind", message=message)
    if raw["metadata"].get("deletionTimestamp"):
        yield Health(level="progressing", reason="Deleting", message="It is being deleted.")
    if raw["kind"] != "SwarmRun" and status.get("observedGeneration") != raw["metadata"].get("generation"):
        yield Health(level="progressing", reason="Pending", message="The operator has not looked at its last edit yet.")
