"""A message as people read it, and as programs do."""

from godotz.api.base import Ref
from godotz.api.values import Json, timestamp
from godotz.clients.webhook import LONGEST_BODY, Webhook
from godotz.controllers.alert.record import Message, Notice
from godotz.controllers.alert.scope import Scope

_TITLES = {
    "BudgetLow": "Budget runs low",
    "QuotaLow": "Quota runs low",
    "SpendSpike": "Spending is far above its usual rate",
    "Failed": "Run failed",
    "Stalled": "Stalled",
    "CredentialExpiring": "Credential expires soon",
    "AwaitingApproval": "Waiting for approval",
    "LedgerLost": "The ledger is lost",
    "Paused": "Paused",
    "Test": "Test",
}
_LONGEST_LISTED = 160
_LISTINGS = {
    "BudgetLow": "kubectl get virtualkeys",
    "QuotaLow": "omc spend --quotas",
    "SpendSpike": "omc spend --since 1h",
    "Failed": "kubectl get swarmruns",
    "CredentialExpiring": "kubectl get godotz,secrets",
    "AwaitingApproval": "kubectl get swarmruns,mutations",
}


def payload(message: Message, alert: Ref, webhook: Webhook) -> Json:
    first = message.notices[0]
    fields = {"version": 1, "id": message.id, "event": message.event, "time": timestamp(message.at)}
    fields |= {"alert": f"{alert.namespace}/{alert.name}", "count": message.count}
    title = _TITLES.get(message.event, message.event)
    if message.count == 1:
        body = first.message if first.command in first.message else f"{first.message}\nRun: {first.command}"
        return webhook.payload(f"{title}: {first.about}", body, fields | _fields(first))
    command = f"{_LISTINGS.get(message.event, 'kubectl get godotz')} {Scope.of(alert).flag}"
    fields |= {"command": command, "items": [_fields(notice) for notice in message.notices]}
    return webhook.payload(f"{title}: {message.count:,} notices", _listing(message, command), fields)


def _fields(notice: Notice) -> Json:
    return notice.about._asdict() | notice.model_dump(include={"reason", "message", "command"})


def _listing(message: Message, command: str) -> str:
    lines = []
    room = LONGEST_BODY - len(command) - 100
    for notice in message.notices:
        cut = notice.message if len(notice.message) <= _LONGEST_LISTED else f"{notice.message[:_LONGEST_LISTED]}…"
        line = f"{notice.about}: {cut}"
        room -= len(line.encode()) + line.count("@") + 1
        if room < 0:
            break
        lines.append(line)
    if rest := message.count - len(lines):
        lines.append(f"And {rest:,} more.")
    return "\n".join([*lines, f"Run: {command}"])
