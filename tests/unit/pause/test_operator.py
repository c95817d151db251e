"""The commands' functions against the real operator: what it passes on, shows and holds back."""

import asyncio
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from godotz.api.base import Ref
from godotz.api.names import PAUSE_NOTE
from godotz.backup.records import Merge, class_of
from godotz.clients.kube import KubeApiError
from godotz.controllers.runtime import pauses
from godotz.controllers.runtime.background import persist
from godotz.errors import GodotzError, StalledError, UnavailableError
from godotz.ledger.callers import Bearer, hash_token
from godotz.ledger.checkpoints import LedgerState
from godotz.ledger.redis_layout import redis_key
from godotz.ledger.responses import Reply
from godotz.pausing import actions
from godotz.pausing.records import CLUSTER, Pause, scope_of
from godotz.swarm.client.temporal_client import PendingActivities
from godotz.swarm.payloads import PausedTime
from godotz.swarm.run.pauses import PausedScopes, PauseLog
from tests.support.cluster import manifest
from tests.support.in_process.reconciling import NAMESPACE, signed
from tests.support.waiting import PATIENCE
from tests.unit.controllers.manifests import COMMAND, key, route, run, sandbox, stored_as, swarm, table
from tests.unit.controllers.sign_offs import SignOffRun
from tests.unit.controllers.test_waiting_runs import backdate, forge, start_child, with_edits  # noqa: F401

DAY = 24 * 3600
RUN = Ref("SwarmRun", NAMESPACE, "job-1")


class Administrator:
    def __init__(self, operator):
        self._operator = operator
        self._following = None

    def start_publishing(self):
        async def start():
            self._following = asyncio.create_task(persist("pauses", self._operator.context.pauses.follow))

        self._operator.run(start())

    def stop_publishing(self):
        self._following.cancel()
        self._operator.settle()

    def restart_operator(self):
        self.stop_publishing()
        self._operator.restart()
        self.start_publishing()

    def __call__(self, action, *arguments, seconds=PATIENCE):
        result = self._operator.run(action(self._operator.kube, *arguments, seconds=seconds))
        self._operator.settle()
        return result


@pytest.fixture
def alice(operator, monkeypatch):
    monkeypatch.setattr(pauses, "_WORKERS_SECONDS", 0)
    monkeypatch.setattr("godotz.audit.marks._manager", mock.AsyncMock(return_value=None))
    operator.kube.user_name = mock.AsyncMock(return_value="alice")
    operator.temporal.quiet_seconds = 60
    operator.apply(manifest("Namespace", NAMESPACE), manifest("Namespace", "other"), route(), key(), signed(sandbox()))
    alice = Administrator(operator)
    alice.start_publishing()
    yield alice
    alice.stop_publishing()


def at_gateway(operator, token):
    return operator.run(operator.backends.registry.look_up(Bearer.of(token))).pause


def at_workers(operator):
    return operator.run(PausedScopes.read(operator.backends.store)).scopes


def token_of(operator, name="default"):
    return operator.secret(name)["OPENAI_API_KEY"]


def paused_for_days(operator, days, name="job-1"):
    log = PauseLog(since=datetime.now(UTC) - timedelta(days=days))
    operator.run(operator.files(name).put_pause_log(log, operator.backends.seal))


@table(
    ("namespace", "scope", "words"),
    {
        "namespace": (NAMESPACE, NAMESPACE, "an administrator runs: omc resume -n team"),
        "cluster": (None, "*", "an administrator runs: omc resume -A"),
    },
)
def test_pause_is_in_force_and_shown_when_the_command_ends(operator, alice, namespace, scope, words):
    operator.apply(swarm())

    paused = alice(actions.pause, namespace, "the\nbill")

    message = paused.pause.message
    assert all(part in message for part in ("paused by alice at 20", ": the bill.", words))
    assert (paused.waiting, paused.behind, at_workers(operator)) == ([RUN], [], [scope])
    assert at_gateway(operator, token_of(operator)) == at_gateway(operator, operator.grant("job-1").token) == message
    for kind, name in (("SwarmRun", "job-1"), ("Swarm", "job"), ("VirtualKey", "default")):
        operator.expect(kind, name, "Paused", message)
        assert operator.holds(kind, name) == {"Ready", "Paused"}
    assert operator.run(actions.messages(operator.kube)) == [message]

    assert alice(actions.resume, namespace)

    assert (at_gateway(operator, token_of(operator)), at_workers(operator)) == ("", [])
    operator.expect("SwarmRun", "job-1", "Running")
    assert operator.holds("Swarm", "job") == operator.holds("SwarmRun", "job-1") == {"Ready"}
    assert not alice(actions.resume, namespace)


def test_other_namespaces_go_on_and_a_second_pause_changes_nothing(operator, alice):
    first = alice(actions.pause, "other", "first")
    operator.apply(swarm())

    second = alice(actions.pause, "other", "second")

    assert (second.pause, second.is_new) == (first.pause, False)
    operator.expect("SwarmRun", "job-1", "Running")
    assert at_gateway(operator, token_of(operator)) == ""


def test_no_run_starts_and_a_new_key_is_covered(operator, alice):
    alice(actions.pause, NAMESPACE)

    operator.apply(swarm(), key("new"))

    assert operator.expect("SwarmRun", "job-1", "Paused")["phase"] == "Pending"
    assert (operator.grant("job-1"), operator.temporal.executions) == (None, {})
    assert "was paused" in at_gateway(operator, token_of(operator, "new"))
    alice(actions.resume, NAMESPACE)
    operator.expect("SwarmRun", "job-1", "Running")


def test_run_outlasts_a_pause_longer_than_all_its_limits(operator, alice):
    operator.apply(swarm(COMMAND, sandbox="default", budget={"seconds": 600}))
    operator.advance("job-1", activities=PendingActivities(has_command=True))
    files, token_hash = operator.files("job-1"), hash_token(operator.grant("job-1").token)

    async def stored_reply():
        async with operator.backends.replays.claimed(token_hash, "call", b"body") as replay:
            await replay.store(Reply(status=200, headers={}, body="paid"))
        return replay.name

    reply = operator.run(stored_reply())
    alice(actions.pause, NAMESPACE)
    assert operator.temporal.paused[files.id].since
    assert min(operator.run(operator.redis.ttl(name)) for name in (reply, redis_key("token", token_hash))) > 30 * DAY
    backdate(operator, days=3)
    paused_for_days(operator, 3)
    alice.restart_operator()
    operator.expect("SwarmRun", "job-1", "Paused")
    assert operator.seconds_to_next_look("SwarmRun", "job-1") > 29 * DAY

    alice(actions.resume, NAMESPACE)

    operator.expect("SwarmRun", "job-1", "Running")
    assert operator.temporal.paused[files.id] == PausedTime(pytest.approx(3 * DAY, abs=600), None)
    backdate(operator, days=1)
    alice.restart_operator()
    operator.expect("SwarmRun", "job-1", "TimedOut", type_="Succeeded")


def test_sign_off_expires_later_by_the_length_of_the_pause(operator, alice):
    waiting = SignOffRun(operator, timeout="1h")
    with mock.patch("godotz.worker.activities.sign_offs.datetime") as clock:
        clock.now.return_value = datetime.now(UTC) - timedelta(days=2)
        asked = waiting.ask()
    alice.restart_operator()
    alice(actions.pause, NAMESPACE)
    paused_for_days(operator, 2, "mine")
    alice(actions.resume, NAMESPACE)
    assert datetime.fromisoformat(waiting.listed[0]["expiresAt"]) > datetime.now(UTC)

    waiting.answer(asked, approve=True)

    assert waiting.output(asked)["approved"]


def test_nothing_is_delivered_until_the_resume(operator, alice, forge):  # noqa: F811
    with_edits(operator, forge)
    alice(actions.pause, NAMESPACE)

    operator.end("job-1")

    assert (operator.expect("SwarmRun", "job-1", "Paused")["phase"], forge.branches) == ("Running", [])
    alice(actions.resume, NAMESPACE)
    operator.until(lambda: operator.expect("SwarmRun", "job-1", "Succeeded", "the branch fix"))
    assert forge.branches == ["fix"]


def test_cancel_works_during_a_pause(operator, alice):
    operator.apply(swarm())
    alice(actions.pause, None)
    operator.apply(run("late"))

    for name in ("job-1", "late"):
        operator.patch("SwarmRun", name, {"spec": {"cancel": True}})

        operator.expect("SwarmRun", name, "Cancelled")
        assert "Paused" not in operator.holds("SwarmRun", name)


def test_suspended_run_takes_its_children_with_it_and_no_other(operator, alice):
    child = start_child(operator)
    alice.restart_operator()
    operator.apply(run("beside"))

    alice(actions.pause_run, RUN, "it loops")
    alice.restart_operator()

    for name in ("job-1", child):
        operator.expect("SwarmRun", name, "Paused", "it loops. To resume, run: omc swarm resume job-1 -n team")
        assert "paused by alice" in at_gateway(operator, operator.grant(name).token)
    assert at_workers(operator) == [operator.files("job-1").id]
    assert at_gateway(operator, operator.grant("beside").token) == at_gateway(operator, token_of(operator)) == ""
    alice(actions.resume_run, RUN)
    operator.expect("SwarmRun", child, "Running")
    assert at_workers(operator) == []


def test_pause_by_kubectl_is_not_credited_to_whoever_paused_before(operator, alice):
    operator.apply(swarm())
    alice(actions.pause_run, RUN)
    operator.patch("SwarmRun", "job-1", {"spec": {"suspend": False}})
    assert PAUSE_NOTE not in operator.get("SwarmRun", "job-1")["metadata"]["annotations"]

    operator.patch("SwarmRun", "job-1", {"spec": {"suspend": True}})

    operator.expect("SwarmRun", "job-1", "Paused", "was paused: its spec.suspend is set.")


@table(
    ("note",),
    {
        "none": (None,),
        "a time before the calendar": ('{"at": "0001-01-01T00:00:00+14:00"}',),
        "a time after it": ('{"at": "9999-12-31T23:59:59-14:00"}',),
        "half a character": ('{"reason": "\\ud800"}',),
        "deep": ('{"reason": ' + "[" * 50_000 + "}",),
    },
)
def test_run_that_is_created_paused_holds_up_no_other_pause_whatever_its_note(operator, alice, note):
    operator.apply(swarm())
    held = run("held")
    held["spec"]["suspend"] = True
    if note:
        valid = Pause(about=RUN).model_dump_json(exclude={"at", "reason"})
        held["metadata"]["annotations"] = {PAUSE_NOTE: f"{valid[:-1]}, {note[1:]}"}
    operator.apply(held)

    operator.expect("SwarmRun", "held", "Paused", "its spec.suspend is set")
    alice(actions.pause, None)

    assert "The cluster was paused" in at_gateway(operator, token_of(operator))


def test_note_with_an_early_time_gives_a_run_no_time_back(operator, alice):
    operator.apply(swarm())
    backdate(operator, days=0.001)
    alice.restart_operator()
    before = datetime.now(UTC)
    note = Pause(about=RUN, at=before - timedelta(days=1)).dump()

    operator.patch("SwarmRun", "job-1", {"metadata": {"annotations": {PAUSE_NOTE: note}}, "spec": {"suspend": True}})

    assert operator.temporal.paused[operator.files("job-1").id].since >= before.timestamp()


def test_deleted_run_takes_its_pause_with_it(operator, alice):
    operator.apply(swarm())
    alice(actions.pause_run, RUN)

    operator.delete("SwarmRun", "job-1")

    operator.until(lambda: at_workers(operator) == [])


def test_team_can_neither_lift_the_pause_nor_miss_it(operator, alice):
    operator.apply(swarm())
    message = alice(actions.pause, NAMESPACE).pause.message
    get = operator.kube.get

    async def as_team(ref):
        if ref.namespace != NAMESPACE:
            raise KubeApiError(403, "Forbidden", "forbidden")
        return await get(ref)

    with mock.patch.object(operator.kube, "get", as_team):
        with pytest.raises(StalledError, match="Only an administrator"):
            alice(actions.resume, NAMESPACE)
        assert alice(actions.resume_run, RUN).status.holds("Paused")
        assert operator.run(actions.messages(operator.kube, NAMESPACE)) == [message]


def test_no_key_works_before_the_pause_is_back_in_a_redis_that_lost_its_data(operator, alice):
    alice(actions.pause, NAMESPACE)
    alice.stop_publishing()
    operator.run(operator.redis.flushall())
    operator.run(LedgerState(operator.redis).open(0, {}))

    operator.restart()

    assert "was paused" in at_gateway(operator, token_of(operator))


def test_pause_comes_back_to_a_store_and_a_redis_that_went_back_in_time(operator, alice, monkeypatch):
    monkeypatch.setattr(pauses, "_CHECK_SECONDS", 0.01)
    alice(actions.pause, NAMESPACE)

    operator.run(operator.redis.delete(redis_key("pauses")))
    operator.run(PausedScopes().write(operator.backends.store))

    operator.until(lambda: at_gateway(operator, token_of(operator)) and at_workers(operator))


def test_spending_stops_although_the_store_is_down(operator, alice):
    down = mock.AsyncMock(side_effect=UnavailableError("StoreUnavailable", "It is down."))

    with mock.patch.object(operator.backends.store, "put", down):
        with pytest.raises(UnavailableError, match="not in force"):
            alice(actions.pause, NAMESPACE, seconds=0)
        operator.until(lambda: at_gateway(operator, token_of(operator)))


def test_command_says_that_the_operator_is_down_and_the_pause_takes_hold_later(operator, alice):
    alice.stop_publishing()

    with pytest.raises(
        UnavailableError, match=r"not in force, because the operator is not running\. .* still be spend"
    ):
        alice(actions.pause, NAMESPACE, seconds=0)

    assert "has not put it in force" in operator.run(actions.messages(operator.kube))[0]
    alice.start_publishing()
    operator.until(lambda: at_workers(operator) == [NAMESPACE])


@table(
    ("action", "arguments", "words"),
    {
        "a slip in the namespace": (actions.pause, ["taem"], "did you mean 'team'"),
        "a long reason": (actions.pause, [None, "x" * 501], "500 characters at most"),
        "no such run": (actions.pause_run, [RUN], "There is no SwarmRun 'team/job-1'"),
    },
)
def test_bad_request_pauses_nothing(operator, alice, action, arguments, words):
    with pytest.raises(GodotzError, match=words):
        alice(action, *arguments)

    assert at_workers(operator) == []


@pytest.mark.parametrize("text", ["", "{", "[]", '{"version": 99}', '{"version": 1, "at": "soon"}'])
def test_unreadable_record_counts_as_a_pause_that_can_be_lifted(operator, alice, text):
    operator.apply(stored_as(Pause(about=scope_of(NAMESPACE))) | {"data": {"note.json": text}})
    operator.until(lambda: "unreadable" in at_gateway(operator, token_of(operator)))

    assert alice(actions.resume, NAMESPACE)

    assert at_gateway(operator, token_of(operator)) == ""


def test_restore_brings_a_pause_back_and_says_so_unless_it_has_been_lifted_since():
    saved, lifted = Pause(about=CLUSTER), Pause(about=CLUSTER, is_paused=False)
    merge = Merge({}, {}, {})

    assert class_of(Pause.location(CLUSTER)) is Pause
    assert (merge.of(saved, None), merge.of(saved, lifted), merge.notes) == (saved, lifted, [saved.message])
