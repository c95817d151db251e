"""How an Alert's messages reach a webhook that fails, hangs or would be flooded, and what they look like."""

import json
from datetime import UTC, datetime, timedelta
from typing import get_args

from godotz.api.alert import AlertEvent
from godotz.api.base import Ref
from godotz.clients.webhook import Webhook
from godotz.controllers.alert import outbox
from godotz.controllers.alert import record as limits
from godotz.controllers.alert.payloads import payload
from godotz.controllers.alert.record import AlertRecord, BusyHours, Level, Notice, key_of
from godotz.controllers.runtime import slow_work
from tests.support.in_process.reconciling import signed
from tests.unit.controllers.manifests import gate, key, secret, table

ALERT = Ref("Alert", "team", "chat")
NOW = datetime(2030, 1, 1, tzinfo=UTC)
STALLED = secret("default", PASSWORD="mine"), key()
HOSTILE = "```\n<!channel> @everyone [a](https://example.com) <https://example.com|b> {{DATE(x)}}" + "😀@" * 2000


def notices(number, event="Stalled", message="Mend it.", name="job"):
    return [Notice.of(event, Ref("Swarm", "team", f"{name}{n}"), "Why", message, "omc doctor") for n in range(number)]


@table(("status", "state"), {"an outage": (503, "Reconciling"), "a wrong address": (404, "Stalled")})
def test_message_outlasts_its_cause_a_failing_webhook_and_a_restart(operator, chat, status, state):
    chat.connect()
    chat.answer = {"status": status}
    operator.apply(*STALLED)
    operator.delete("VirtualKey", "default")
    assert operator.expect("Alert", "chat", "WebhookFailed", f"127.0.0.1 answered {status}", state)["pending"] == 1
    assert "hush" not in json.dumps(list(operator.kube.objects.values()))

    chat.answer = {"status": 200}
    operator.restart()
    operator.restart()

    assert chat.tries == chat.messages * 2
    assert chat.told() == [("Stalled", "default")]
    assert operator.expect("Alert", "chat", "Watching")["pending"] == 0


def test_retry_after_is_honoured_across_a_restart(operator, chat):
    chat.connect()
    chat.answer = {"status": 429, "headers": {"Retry-After": "1800"}}
    operator.apply(*STALLED)

    operator.restart()

    assert len(chat.tries) == 1
    assert 1200 < operator.seconds_to_next_look("Alert", "chat") <= 1800


def test_what_happens_while_the_webhook_hangs_is_still_noticed(operator, chat, monkeypatch):
    monkeypatch.setattr(slow_work, "_PATIENCE_SECONDS", 0.01)
    chat.connect()
    chat.is_awake.clear()
    operator.apply(*STALLED)
    operator.apply(secret("brief"), key("brief"))
    operator.delete("VirtualKey", "brief")

    chat.is_awake.set()

    operator.until(lambda: operator.get("Alert", "chat")["status"]["pending"] == 0)
    assert chat.told() == [("Stalled", "default"), ("Stalled", "brief")]


def test_nothing_goes_to_a_host_that_the_secret_does_not_list(operator, chat):
    chat.connect(hosts="hooks.slack.com")
    operator.apply(*STALLED)
    operator.expect("Alert", "chat", "HostNotAllowed")
    assert chat.tries == []

    chat.connect()

    assert chat.told() == [("Stalled", "default")]


def test_alert_that_must_be_signed_sends_nothing_until_it_is(operator, chat):
    operator.apply(signed(gate(signedKinds=["Alert"])), *STALLED)
    chat.connect(serial=1)
    operator.expect("Alert", "chat", "Unsigned")
    assert chat.tries == []

    operator.apply(signed(operator.get("Alert", "chat")))

    assert chat.told() == [("Stalled", "default")]


def test_nothing_is_written_at_rest_and_status_is_not_believed(operator, chat):
    chat.connect()
    operator.apply(signed(gate(defaultQuota={"usd": 1})), key("fine"), *STALLED)
    operator.patch("Alert", "chat", {"metadata": {"annotations": {"godotz.ai/test": "1"}}})
    operator.patch("Alert", "chat", {"status": {"tested": None, "pending": 5}})
    operator.kube.writes.clear()

    operator.restart()

    assert operator.kube.writes == []
    assert chat.told("event") == [("Stalled",), ("Test",)]
    assert operator.get("Alert", "chat")["status"]["tested"] == "1"


@table("at_once", {"in one look": 1000, "over a hundred": 10, "one a second": 1})
def test_thousand_stalls_make_few_messages_that_count_them_all(at_once):
    record, counts, now = AlertRecord(about=ALERT), [], NOW
    looks = 1000 // at_once
    for second in range(looks + 600):
        now = NOW + timedelta(seconds=second)
        record = outbox.queued(record, notices(at_once if second < looks else 0), now)
        while (found := outbox.next_message(record, now)) and found[1] <= now:
            counts.append(found[0].count)
            record = outbox.sent(record, found[0], now)

    assert sum(counts) == 1000
    assert len(counts) <= 8 + looks / 60


def test_burst_of_one_event_does_not_delay_another():
    record = AlertRecord(about=ALERT, paced_until={"Stalled": NOW + timedelta(minutes=5)})

    message, due = outbox.next_message(outbox.queued(record, notices(1) + notices(1, "BudgetLow"), NOW), NOW)

    assert (message.event, due) == ("BudgetLow", NOW)


def test_fullest_record_fits_in_a_configmap():
    hours = BusyHours(500_000, 1234.123456789, True, dict.fromkeys(range(20_000, 20_008), 1234.123456789))
    record = AlertRecord(
        about=ALERT,
        standing=[key_of(str(n)) for n in range(limits.MOST_STANDING)],
        levels={key_of(str(n)): Level(100, 123456.78, 2_000_000_000) for n in range(limits.MOST_LEVELS)},
        busy_hours={key_of(str(n)): hours for n in range(limits.MOST_BUSY_KEYS)},
    )
    for second in range(5):
        for event in (*get_args(AlertEvent), "Test"):
            record = outbox.queued(record, notices(20, event, '"\x01' * 5000, "n" * 250), NOW + timedelta(0, second))

    assert len(record.dump().encode()) < 1_000_000
    assert AlertRecord.load(record.dump()) == record


def posted(host, number=1, path="/hook"):
    (message,) = outbox.queued(AlertRecord(about=ALERT), notices(number, message=HOSTILE), NOW).outbox
    return payload(message, ALERT, Webhook(f"https://{host}{path}", host))


@table("number", {"one notice": 1, "many": 1000})
@table(
    ("host", "path", "field"),
    {
        "Slack or Mattermost": ("hooks.slack.com", "/hook", "text"),
        "Discord": ("discord.com", "/hook", "content"),
        "Discord as Slack": ("discord.com", "/hook/slack", "text"),
    },
)
def test_quoted_text_stays_in_its_code_block_and_leaves_room_for_the_command(host, path, field, number):
    body = posted(host, number, path)

    text = body[field]
    assert text.count("`") == 6
    assert not any(markup in text for markup in ("<", ">", "@everyone"))
    assert text.splitlines()[-2].startswith("Run: ")
    assert len(text.encode("utf-16-le")) <= 2 * 2000
    # Mattermost gives these a meaning of its own.
    assert not body.keys() & {"type", "channel", "username", "props", "priority", "attachments"}


@table(
    ("host", "path", "kept"),
    {
        "a Logic App": ("prod-1.westus.logic.azure.com", "/hook", {"text", "event"}),
        "a Teams connector": ("corp.webhook.office.com", "/hook", {"text", "event"}),
        "Discord as Slack": ("discord.com", "/hook/slack", {"text"}),
    },
)
def test_target_that_reads_the_fields_of_notify_gets_them(host, path, kept):
    fields = {"text": "As it was.", "event": "Failed"}

    body = Webhook(f"https://{host}{path}", host).payload("Title", "Body", fields)

    assert {name: body.get(name) for name in kept} == {name: fields[name] for name in kept}


def test_teams_gets_a_card_whose_text_is_not_markdown():
    body = posted("prod-1.westus.logic.azure.com")

    (attachment,) = body["attachments"]
    runs = [run for block in attachment["content"]["body"] for run in block["inlines"]]
    assert (body["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    assert {run["type"] for run in runs} == {"TextRun"}
    assert ("{{" in runs[1]["text"], runs[-1]["text"]) == (False, "Run: omc doctor")
