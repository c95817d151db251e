"""What an Alert tells, and how often."""

from datetime import UTC, datetime, timedelta

from godotz.api.alert import Spike
from godotz.api.base import Budget, Ref
from godotz.controllers.alert.record import Level
from godotz.controllers.alert.spending import next_hours, next_level
from godotz.controllers.alert.states import _approvals
from godotz.controllers.shared.budgets import BudgetUse
from godotz.ledger.checkpoints import Checkpoint
from godotz.ledger.ledger import Balance
from godotz.pausing.records import Pause, scope_of
from tests.support.cluster import SYSTEM, manifest
from tests.support.forges import github, gitlab
from tests.support.in_process.forge_runs import ForgeRuns
from tests.support.in_process.reconciling import signed
from tests.support.stand_ins.forges.github import GitHubServer
from tests.unit.alerts.conftest import spend
from tests.unit.controllers.manifests import gate, key, route, run, sandbox, secret, stored_as, swarm, table
from tests.unit.controllers.test_waiting_runs import asks_for_approval

SOON = datetime.now(UTC) + timedelta(days=3)


def test_each_threshold_is_told_once_and_again_after_a_raise(operator, chat):
    operator.apply(key())
    chat.connect(events=["BudgetLow"])

    for usd in (7, 1, 1, 1):
        spend(operator, usd)
    operator.apply(key(budget={"usd": 20}))
    spend(operator, 6)

    assert chat.told("reason") == [("BudgetLow",), ("BudgetExhausted",), ("BudgetLow",)]
    assert "80% of its budget: $16.00 of $20.00" in chat.messages[2]["text"]
    assert "Run: omc spend -n team" in chat.messages[2]["text"]


def test_quota_is_told_once_for_all_its_keys(operator, chat):
    operator.apply(signed(gate(defaultQuota={"usd": 1})), key(), key("other"))
    chat.connect(thresholds=[50, 100])

    for usd in (0.5, 0.46, 0.05):
        spend(operator, usd)

    assert chat.told("event", "reason", "name") == [
        ("QuotaLow", "QuotaLow", "team"),
        ("QuotaLow", "QuotaExhausted", "team"),
    ]


@table(
    ("told", "percent"),
    {
        "nothing": (None, 80),
        "a lower one": (Level(50, 10, 3600), 80),
        "this one": (Level(80, 10, 3600), None),
        "in the last period": (Level(100, 10, 0), 80),
        "before a raise": (Level(100, 9, 3600), 80),
        "before a cut": (Level(80, 11, 3600), None),
    },
)
def test_highest_threshold_is_news_depending_on_what_was_told(told, percent):
    use = BudgetUse(Budget(usd=10), Balance(9 * 10**9, 0), False, datetime.fromtimestamp(3600, UTC))

    level = next_level(told, use, [100, 50, 80])

    assert (level and level.percent) == percent


@table(
    ("hours", "average", "spikes"),
    {
        "a quiet key below the floor": ([(0, 0.01), (1, 5)], 0, []),
        "once in an hour": ([(0, 6), (0, 60)], 0, [0]),
        "a busy key": ([(0, 25)], 10, []),
        "a nightly job": ([(0, 30), (24, 35), (48, 28), (72, 120)], 1, [0, 72]),
        "a weekly job": ([(0, 30), (168, 30)], 0, [0]),
        "after a quiet month": ([(0, 30), (720, 30)], 0, [0, 720]),
    },
)
def test_spike_is_far_above_the_usual_hour_and_the_floor(hours, average, spikes):
    known, found = None, []
    for hour, usd in hours:
        known, usual = next_hours(known, hour, usd, average, Spike())
        found += [hour] * (usual is not None)

    assert found == spikes


def test_spike_is_told_from_the_ledger(operator, chat):
    operator.apply(key(budget={"usd": 1000}))
    chat.connect()

    spend(operator, 1)
    assert chat.messages == []
    spend(operator, 50)

    assert chat.told() == [("SpendSpike", "default")]


def test_alerts_own_floor_decides_what_a_spike_is(operator, chat):
    operator.apply(key(budget={"usd": 1000}))
    chat.connect(spike={"floorUSD": 100})

    spend(operator, 50)
    assert chat.messages == []
    assert "lastSentAt" not in operator.get("Alert", "chat")["status"]
    spend(operator, 60)

    assert chat.told() == [("SpendSpike", "default")]
    operator.until(lambda: operator.get("Alert", "chat")["status"].get("lastSentAt"))


def test_spikes_factor_multiplies_the_usual_hour():
    usual_hours = [next_hours(None, 0, 40, 10, Spike(factor=factor))[1] for factor in (3, 5)]

    assert usual_hours == [10, None]


def test_failed_run_is_told_unless_it_is_history(operator, chat):
    operator.apply(route(), key(), swarm())
    chat.connect(events=["Stalled"])
    operator.advance("job-1", phase="Failed", reason="Boom", closed_at=datetime.now(UTC) - timedelta(hours=2))
    operator.expect("SwarmRun", "job-1", "Failed")
    operator.delete("Alert", "chat")
    assert not [name for name in operator.names("ConfigMap") if name.startswith("alert-")]
    chat.connect()

    operator.apply(run())
    operator.end("mine", "Failed", "BudgetExceeded")
    operator.restart()

    assert chat.told("name", "reason", "command") == [("mine", "BudgetExceeded", "omc swarm status mine -n team")]


def test_stall_is_told_again_only_after_it_was_mended(operator, chat):
    chat.connect()
    operator.apply(secret("default", PASSWORD="mine"), key())
    operator.restart()
    assert chat.told() == [("Stalled", "default")]

    operator.delete("Secret", "default")
    operator.delete("VirtualKey", "default")
    operator.delete("Secret", "default")
    operator.apply(secret("default", PASSWORD="mine"), key())

    assert len({message["id"] for message in chat.messages}) == 2


@table(("namespace", "names"), {"a team's": ("team", []), "the cluster's": (SYSTEM, ["default", "theirs"])})
def test_only_the_clusters_alert_tells_of_other_namespaces_and_of_the_platform(operator, chat, namespace, names):
    chat.connect(namespace)

    operator.apply(sandbox())
    operator.apply(
        secret("theirs", namespace="other"), manifest("VirtualKey", "theirs", {"budget": {"usd": 1}}, "other")
    )

    assert chat.told() == [("Stalled", name) for name in names]


def test_tool_call_is_told_without_its_arguments(operator, chat):
    operator.apply(route(), key(), swarm())
    chat.connect()

    operator.advance("job-1", progress=asks_for_approval(operator))
    operator.restart()

    assert chat.told("event", "command") == [("AwaitingApproval", "omc swarm approvals job-1 -n team")]
    assert operator.get("SwarmRun", "job-1")["status"]["approvals"][0]["arguments"] not in chat.messages[0]["message"]


@table(
    ("kind", "status", "words"),
    {
        "a sign-off": ("SwarmRun", {"approvals": [{"id": "a", "agent": "x", "tool": "", "message": "Ship?"}]}, "Ship?"),
        "a question": ("SwarmRun", {"approvals": [{"id": "a", "agent": "x", "tool": "", "question": "Why?"}]}, "Why?"),
        "a Mutation": ("Mutation", {"phase": "AwaitingApproval"}, "omc mutation approve it -n team"),
    },
)
def test_whatever_waits_for_a_person_says_what_to_do(kind, status, words):
    (state,) = _approvals(Ref(kind, "team", "it"), status, {"reason": "AwaitingApproval", "message": "Approve."})

    assert words in state.notice().model_dump_json()


def test_lost_ledger_is_one_message_for_all_keys(operator, chat):
    operator.apply(key(), key("other"), stored_as(Checkpoint.of(1, datetime.now(UTC), {})))
    chat.connect()

    operator.run(operator.backends.registry.clear())
    operator.restart()

    assert chat.told("event", "command") == [("LedgerLost", "omc ledger accept")]


def test_team_is_told_of_the_pauses_that_bind_it(operator, chat):
    chat.connect()

    for namespace in ("other", "team", None):
        operator.apply(stored_as(Pause(about=scope_of(namespace), at=datetime.now(UTC))))

    assert chat.told("event", "command") == [("Paused", "omc resume -n team"), ("Paused", "omc resume -A")]


@table(
    ("written", "reasons"),
    {
        "a date": (f"{SOON:%Y-%m-%d}", ["KeyExpiring"]),
        "a time": (SOON.isoformat(), ["KeyExpiring"]),
        "far off": ("2999-01-01", []),
        "no date": ("next week", ["InvalidExpiry"]),
    },
)
def test_secret_is_told_by_its_annotation(operator, chat, written, reasons):
    chat.connect()

    operator.apply(manifest("Secret", "token", namespace="team", annotations={"godotz.ai/expires-at": written}))
    operator.restart()

    assert chat.told("reason") == [(reason,) for reason in reasons]


def test_signer_is_told_before_the_key_expires(operator, chat):
    chat.connect(SYSTEM)
    alice, bob = operator.people["alice"], operator.people["bob"]

    operator.trust(f'alice valid-before="{SOON:%Y%m%d}Z" {alice.public}', f'bob valid-before="20200101Z" {bob.public}')

    assert chat.told("event", "command") == [("CredentialExpiring", "omc trust remove alice --dry-run")]


@table("zone", {"UTC": "UTC", "an offset": "-0000"})
def test_githubs_token_is_told_before_it_expires(operator, chat, tmp_path, zone):
    chat.connect()
    with GitHubServer(tmp_path) as server:
        project = github.Project(server)
        project.token.expiration = f"{SOON:%Y-%m-%d} 10:00:00 {zone}"
        ForgeRuns(operator, project).connect()

    assert chat.told() == [("CredentialExpiring", "app")]
    assert f"{SOON:%Y-%m-%d}T10:00:00Z" in chat.messages[0]["text"]


def test_gitlabs_token_is_told_before_it_expires(operator, chat, tmp_path):
    chat.connect()
    with gitlab.serving(tmp_path) as project:
        for token in project.server.tokens.values():
            token["expires_at"] = f"{SOON:%Y-%m-%d}"
        ForgeRuns(operator, project).connect()

    assert chat.told() == [("CredentialExpiring", "app")]
