"""Which messages wait, and which goes next. Plain data, with no I/O.

The first message of each event may have reached the webhook, so it never changes. Those behind it are folded into one
when they are many. That bounds both the record and what a chat gets after a burst or an outage.
"""

from collections import defaultdict
from datetime import datetime, timedelta

from godotz.api.values import short_hash
from godotz.controllers.alert.record import AlertRecord, Message, Notice

TEST = "Test"
_MOST_APART = 5
_MOST_LISTED = 10
_BURST = 5
_PACE = timedelta(minutes=1)


def queued(record: AlertRecord, notices: list[Notice], now: datetime) -> AlertRecord:
    by_event = defaultdict(list)
    for notice in notices:
        by_event[notice.event].append(notice)
    outbox = list(record.outbox)
    for event, new in by_event.items():
        behind = [message for message in outbox if message.event == event][1:]
        ids = (short_hash([*record.about, event, now.isoformat(), number], 32) for number in range(len(new)))
        if len(behind) + len(new) <= _MOST_APART and all(message.count == 1 for message in behind):
            outbox += [Message(id=next(ids), at=now, count=1, notices=[notice]) for notice in new]
            continue
        listed = [*(notice for message in behind for notice in message.notices), *new][:_MOST_LISTED]
        count = sum(message.count for message in behind) + len(new)
        folded = Message(id=next(ids), at=behind[0].at if behind else now, count=count, notices=listed)
        outbox = [*(message for message in outbox if message not in behind), folded]
    return record.model_copy(update={"outbox": outbox})


def next_message(record: AlertRecord, now: datetime) -> tuple[Message, datetime] | None:
    """With the time from which it may go. An event gets a few messages at once, and then one a minute."""

    def due(message: Message) -> datetime:
        paced = record.paced_until.get(message.event, now) - (_BURST - 1) * _PACE
        return max(now, paced, record.retry_at or now)

    message = min(record.outbox, key=due, default=None)
    return (message, due(message)) if message else None


def sent(record: AlertRecord, message: Message, now: datetime) -> AlertRecord:
    paced_until = {event: until for event, until in record.paced_until.items() if until > now}
    if message.event != TEST:  # a person waits for it
        paced_until[message.event] = paced_until.get(message.event, now) + _PACE
    outbox = [each for each in record.outbox if each.id != message.id]
    is_tested = all(each.event != TEST for each in outbox)
    changes = {"outbox": outbox, "paced_until": paced_until, "last_sent_at": now, "retry_at": None}
    return record.model_copy(update=changes | ({"test_sent": record.test_queued} if is_tested else {}))
