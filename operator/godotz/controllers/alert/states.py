"""What holds now and is worth telling, but for spend. Each is told once, and again only after it has ceased."""

import shlex
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from godotz.api import KINDS, Alert
from godotz.api.base import Ref
from godotz.api.names import EXPIRES_AT
from godotz.api.values import Json, timestamp
from godotz.controllers.alert.record import Notice
from godotz.controllers.alert.scope import Scope, describe
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.expiry import EXPIRY_WARNING
from godotz.errors import StalledError
from godotz.ledger.checkpoints import LEDGER
from godotz.pausing.records import CLUSTER, Pause, resume_command, scope_of
from godotz.trust.root import TRUST_ROOT, TrustRoot

# So that the record need not remember each failed run for as long as the run is kept.
_FAILURES_TOLD_FOR = timedelta(days=7)


class State(NamedTuple):
    identity: str
    notice: Callable[[], Notice] | None
    """None for what may or may not hold. It is not told, and if it has been, it is not forgotten."""


def states(alert: Alert, failures_since: datetime | None, context: Context) -> Iterator[State]:
    scope = Scope.of(alert.ref)
    events: set[str] = set(alert.spec.events)
    since = timestamp(max(failures_since, datetime.now(UTC) - _FAILURES_TOLD_FOR)) if failures_since else None
    for kind in KINDS:
        for raw in scope.all(kind, context.objects):
            ref = Ref.of(raw)
            conditions = {each["type"]: each for each in raw.get("status", {}).get("conditions", ())}
            if ref != alert.ref and conditions.get("Ready", {}).get("status") != "True":
                yield from _not_ready(ref, conditions.get("Stalled"), events)
            if "CredentialExpiring" in events and (expiring := conditions.get("KeyExpiring")):
                identity = f"{ref} {expiring['message']}"
                yield _of_condition(identity, "CredentialExpiring", ref, expiring, describe(ref))
            if kind == "SwarmRun" and since:
                yield from _failure(ref, raw, conditions.get("Succeeded"), since)
            if kind == "SwarmRun" and "Paused" in events and not raw.get("status", {}).get("finishedAt"):
                yield from _paused(Pause.of_run(raw))
            if "AwaitingApproval" in events:
                yield from _approvals(ref, raw.get("status", {}), conditions.get("Ready"))
    if "Paused" in events:
        yield from _pauses(scope, context)
    if "CredentialExpiring" in events:
        for secret in scope.all("Secret", context.objects):
            yield from _annotated_expiry(secret)
        if scope.namespace is None:
            yield from _signers(alert, context)


def _state(identity: str, event: str, about: Ref, reason: str, message: str, command: str) -> State:
    return State(f"{event} {identity}", partial(Notice.of, event, about, reason, message, command))


def _of_condition(identity: str, event: str, about: Ref, condition: Json, command: str) -> State:
    return _state(identity, event, about, condition["reason"], condition["message"], command)


def _not_ready(ref: Ref, stalled: Json | None, events: set[str]) -> Iterator[State]:
    if stalled is None:  # an outage hides a stall, and does not end it
        yield State(f"Stalled {ref}", None)
        if ref.kind == "VirtualKey":
            yield State(f"LedgerLost {LEDGER}", None)
    elif stalled["reason"] == "LedgerLost" and "LedgerLost" in events:
        yield _of_condition(str(LEDGER), "LedgerLost", LEDGER, stalled, "omc ledger accept")
    elif "Stalled" in events:
        yield _of_condition(str(ref), "Stalled", ref, stalled, describe(ref))


def _failure(ref: Ref, raw: Json, ending: Json | None, since: str) -> Iterator[State]:
    """A trial is meant to fail at times, and a child's failure is its parent's to report."""
    status = raw.get("status", {})
    if not ending or status.get("phase") != "Failed" or {"trial", "parent"} & raw["spec"].keys():
        return
    finished_at = status.get("finishedAt") or ending["lastTransitionTime"]
    if finished_at >= since:
        command = f"omc swarm status {ref.name} -n {ref.namespace}"
        yield _of_condition(f"{ref} {finished_at}", "Failed", ref, ending, command)


def _approvals(ref: Ref, status: Json, ready: Json | None) -> Iterator[State]:
    event = "AwaitingApproval"
    if ref.kind == "Mutation" and status.get("phase") == event:
        command = f"omc mutation approve {ref.name} -n {ref.namespace} --key YOUR_KEY"
        if ready and ready["reason"] == event:
            yield _of_condition(str(ref), event, ref, ready, command)
        else:
            yield State(f"{event} {ref}", None)
    for approval in status.get("approvals", ()):
        # Without a tool call's arguments, which may hold what no chat should.
        question = approval.get("message")
        what = f"approval to call {approval['tool']}" if question is None else f"a sign-off of '{question}'"
        if asked := approval.get("question"):
            what = f"an answer to '{asked}'"
        message = f"Agent '{approval['agent']}' waits for {what}."
        command = f"omc swarm approvals {ref.name} -n {ref.namespace}"
        yield _state(f"{ref} {status.get('startedAt')} {approval['id']}", event, ref, event, message, command)


def _pauses(scope: Scope, context: Context) -> Iterator[State]:
    for paused in [CLUSTER, *([scope_of(scope.namespace)] if scope.namespace else context.objects.refs("Namespace"))]:
        yield from _paused(Pause.of_config_map(paused, context.objects.raw(Pause.location(paused))))


def _paused(pause: Pause | None) -> Iterator[State]:
    if pause and pause.is_paused:
        command = resume_command(pause.about)
        yield _state(f"{pause.about} {pause.at}", "Paused", pause.about, "Paused", pause.message, command)


def _annotated_expiry(secret: Json) -> Iterator[State]:
    written = secret["metadata"].get("annotations", {}).get(EXPIRES_AT)
    if written is None:
        return
    ref = Ref.of(secret)
    command = f"kubectl -n {ref.namespace} annotate secret {ref.name} --overwrite {EXPIRES_AT}=YYYY-MM-DD"
    state = partial(_state, f"{ref} {written}", "CredentialExpiring", ref)
    try:
        moment = datetime.fromisoformat(written.strip())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        yield state("InvalidExpiry", f"Its {EXPIRES_AT} is not a date, so nobody will be warned in time.", command)
        return
    if moment - datetime.now(UTC) < EXPIRY_WARNING:
        yield state("KeyExpiring", f"It {_expires(moment)}. Put a new credential in it, and note its date.", command)


def _signers(alert: Alert, context: Context) -> Iterator[State]:
    config_map = context.objects.raw(TRUST_ROOT)
    try:
        signers = TrustRoot.parse(config_map.get("data", {}) if config_map else None).signers
    except StalledError:
        return  # the objects that need it are stalled
    for signer in signers:
        moment = signer.valid_before
        if moment and timestamp(moment) >= alert.metadata.created_at and moment - datetime.now(UTC) < EXPIRY_WARNING:
            message = (
                f"The key of the signer {signer.name} {_expires(moment)}, and its signatures with it. "
                "Extend its valid-before, or have another signer sign what would lapse."
            )
            command = f"omc trust remove {shlex.quote(signer.name)} --dry-run"
            yield _state(f"{signer.name} {moment}", "CredentialExpiring", TRUST_ROOT, "KeyExpiring", message, command)


def _expires(moment: datetime) -> str:
    return f"{'expired' if moment < datetime.now(UTC) else 'expires'} at {timestamp(moment)}"
