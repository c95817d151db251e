"""An Alert stores each message before it sends it, and takes it out once the webhook has accepted it."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from godotz.api import Alert
from godotz.api.base import Metadata, Ref
from godotz.api.names import TEST
from godotz.api.values import timestamp
from godotz.clients.webhook import Webhook, WebhookBusy
from godotz.controllers.alert import outbox
from godotz.controllers.alert.payloads import payload
from godotz.controllers.alert.record import AlertRecord, Message, Notice
from godotz.controllers.alert.scope import Scope, describe
from godotz.controllers.alert.survey import Survey
from godotz.controllers.runtime.context import Context, Controller, Ready
from godotz.controllers.runtime.slow_work import UnderWay
from godotz.controllers.shared.notifications import webhook_in
from godotz.errors import GodotzError, StalledError, UnavailableError, WaitingError

_FIRST_RETRY_SECONDS = 1
_LONGEST_RETRY_SECONDS = 60
_LONGEST_RETRY_AFTER_SECONDS = 24 * 3600


@dataclass
class _Kept:
    uid: str
    version: object = None
    survey: Survey = field(default_factory=Survey)
    under_way: Message | None = None
    accepted: Message | None = None
    """Until the record says so too, which the API server may not let it at once."""
    failure: GodotzError | None = None
    failures: int = 0
    retry_at: float = 0
    occasion: object = None
    """A change to this is worth another try at once."""


async def reconcile(alert: Alert, context: Context) -> Ready:
    kept = _kept(alert, context)
    record = await _with_test(alert, await kept.survey.update(alert, context), context)
    try:
        secret = await context.objects.required_secret(alert.namespace, alert.spec.webhook_secret_ref.name)
        webhook = webhook_in(secret, "webhookSecretRef")
        occasion = (secret["metadata"]["resourceVersion"], record.test_queued)
        if occasion != kept.occasion:
            kept.occasion, kept.retry_at = occasion, 0
        while changed := await _send_next(record, webhook, kept, context):
            await context.objects.put_state(changed)
            record, kept.accepted = changed, None
    finally:
        alert.status.pending = len(record.outbox)
        alert.status.last_sent_at = timestamp(record.last_sent_at) if record.last_sent_at else None
        alert.status.tested = record.test_sent
    if failure := kept.failure:
        if isinstance(failure, StalledError):
            raise StalledError(
                failure.reason, f"{failure.message} Check the url in {Ref.of(secret)}. Messages are kept."
            )
        raise WaitingError(failure.reason, f"{failure.message} Messages are kept, and tried again.")
    namespace = Scope.of(alert.ref).namespace
    covered = f"namespace '{namespace}'" if namespace else "the whole cluster"
    return Ready("Watching", f"It tells the webhook at {webhook.host} about {covered}.")


async def forget(metadata: Metadata, context: Context) -> None:
    await context.objects.delete_state(AlertRecord, Ref("Alert", metadata.namespace, metadata.name))


def _kept(alert: Alert, context: Context) -> _Kept:
    kept = context.kept.get(alert.ref)
    if not (isinstance(kept, _Kept) and kept.uid == alert.metadata.uid):
        kept = context.kept[alert.ref] = _Kept(alert.metadata.uid)
    if kept.version != alert.spec:
        kept.version, kept.survey = alert.spec, Survey()
    return kept


async def _with_test(alert: Alert, record: AlertRecord, context: Context) -> AlertRecord:
    asked = alert.metadata.annotations.get(TEST, "")[:64]
    if not asked or asked == record.test_queued:
        return record
    message = f"The webhook works. It will be told of: {', '.join(alert.spec.events)}."
    notice = Notice.of(outbox.TEST, alert.ref, outbox.TEST, message, describe(alert.ref))
    record = outbox.queued(record, [notice], datetime.now(UTC)).model_copy(update={"test_queued": asked})
    await context.objects.put_state(record)
    return record


async def _send_next(record: AlertRecord, webhook: Webhook, kept: _Kept, context: Context) -> AlertRecord | None:
    """The record to store, or None if there is nothing more to do now."""
    if kept.accepted:
        return outbox.sent(record, kept.accepted, datetime.now(UTC))
    message = kept.under_way = kept.under_way or _due(record, kept, context)
    if message is None:
        return None

    async def post() -> None:
        await webhook.post(payload(message, record.about, webhook), {"Idempotency-Key": message.id})
        kept.accepted, kept.under_way, kept.failure, kept.failures = message, None, None, 0

    try:
        # Beside the reconcile, so that what happens while a webhook hangs is still noticed.
        await context.slow_work.outcome(record.about, message.id, post, UnderWay("Watching", ""))
    except UnderWay:
        return None
    except (StalledError, UnavailableError) as error:
        delay = min(_FIRST_RETRY_SECONDS * 2 ** min(kept.failures, 16), _LONGEST_RETRY_SECONDS)
        kept.under_way, kept.failure, kept.failures = None, error, kept.failures + 1
        kept.retry_at = time.monotonic() + delay
        context.recheck_in(delay)
        if not (isinstance(error, WebhookBusy) and error.seconds):
            return None
        asked = timedelta(seconds=min(error.seconds, _LONGEST_RETRY_AFTER_SECONDS))
        return record.model_copy(update={"retry_at": datetime.now(UTC) + asked})
    return outbox.sent(record, message, datetime.now(UTC))


def _due(record: AlertRecord, kept: _Kept, context: Context) -> Message | None:
    now = datetime.now(UTC)
    found = outbox.next_message(record, now)
    if found is None:
        return None
    message, due = found
    early = max((due - now).total_seconds(), kept.retry_at - time.monotonic())
    if early > 0:
        context.recheck_in(early)
        return None
    return message


CONTROLLER = Controller(Alert, reconcile, finalize=forget, orphan=forget, holds_up_others_seconds=0.5)
