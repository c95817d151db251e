"""A VirtualKey's token, what a gateway would take it for, and the spend in its status."""

from dataclasses import replace
from datetime import timedelta

from godotz.ledger.callers import Bearer
from godotz.ledger.ledger import Usage
from tests.support.cluster import manifest
from tests.unit.controllers.manifests import gate, key, secret, table

LONG_AGO = {"metadata": {"annotations": {"godotz.ai/issued-at": "2020-01-01T00:00:00+00:00"}}}


def token_of(operator, name="default"):
    return operator.secret(name)["OPENAI_API_KEY"]


def spend(operator, usd):
    """As a gateway would. The operator hears of spend outside the loop, so a restart stands in for that."""
    ledger = operator.backends.ledger
    accounts = operator.caller(token_of(operator)).accounts
    usage = Usage(round(usd * 10**9), tokens=1)
    reservation = operator.run(ledger.reserve(accounts, usage, timedelta(minutes=1)))
    operator.run(ledger.settle(reservation, usage))
    operator.restart()


def test_edit_changes_the_limits_and_keeps_the_token(operator):
    operator.apply(key())
    token = token_of(operator)

    operator.apply(key(budget={"usd": 2, "period": "1d"}, models=["omp/worker"], rpm=5))

    status = operator.expect("VirtualKey", "default", "Issued", "Secret 'default'")
    assert status["resetsAt"].endswith("T00:00:00Z")
    assert token_of(operator) == token
    registered = operator.caller(token).key
    assert (registered.limit.ceiling, registered.models, registered.throttle.rpm) == (2 * 10**9, ["omp/worker"], 5)


@table(
    ("change", "reason", "refusal"),
    {"suspended": (key(suspend=True), "Suspended", 403), "revoked": (key(revoked=True), "Revoked", 401)},
)
def test_token_is_refused_for_as_long_as_its_key_is_out_of_use(operator, change, reason, refusal):
    operator.apply(key())
    token = token_of(operator)

    operator.apply(change)
    operator.expect("VirtualKey", "default", reason)
    assert operator.caller(token) == refusal

    operator.apply(key())
    assert operator.caller(token).key.id == "team/default"


def test_recreated_key_keeps_its_spend_and_not_its_token(operator):
    operator.apply(key())
    token = token_of(operator)
    spend(operator, 3)

    operator.delete("VirtualKey", "default")
    assert operator.caller(token) == 401
    operator.apply(key())

    assert operator.expect("VirtualKey", "default", "Issued")["spentUSD"] == 3
    assert operator.caller(token) == 401


def test_key_stops_as_soon_as_its_namespace_is_being_deleted(operator):
    namespace = manifest("Namespace", "team")
    namespace["metadata"]["finalizers"] = ["kubernetes"]
    operator.apply(namespace, key())
    token = token_of(operator)
    assert operator.caller(token).key.id == "team/default"

    operator.delete("Namespace", "team")

    operator.expect("VirtualKey", "default", "Suspended", "namespace 'team' is being deleted")
    assert operator.caller(token) == 401


def test_someone_elses_secret_is_left_alone(operator):
    operator.apply(secret("default", PASSWORD="mine"), key())

    operator.expect("VirtualKey", "default", "SecretExists", "is not ours")
    assert operator.secret("default") == {"PASSWORD": "mine"}


def test_deleting_the_secret_replaces_the_token_at_once(operator):
    operator.apply(key())
    old = token_of(operator)

    operator.delete("Secret", "default")

    assert operator.caller(old) == 401
    assert operator.caller(token_of(operator)).key.id == "team/default"


def test_token_that_is_copied_from_another_key_is_issued_anew(operator):
    operator.apply(key(), key("rich"))

    operator.patch("Secret", "default", {"data": operator.get("Secret", "rich")["data"]})

    assert operator.caller(token_of(operator)).key.id == "team/default"
    assert operator.caller(token_of(operator, "rich")).key.id == "team/rich"


@table(
    ("spec", "is_rotated", "old_works"),
    {
        "never": ({}, False, True),
        "with an overlap": ({"rotateEvery": "30d"}, True, True),
        "without one": ({"rotateEvery": "30d", "rotationOverlap": "0s"}, True, False),
    },
)
def test_old_token_is_rotated(operator, spec, is_rotated, old_works):
    operator.apply(key(**spec))
    old = token_of(operator)

    operator.patch("Secret", "default", LONG_AGO)

    assert (token_of(operator) != old) == is_rotated
    assert operator.caller(token_of(operator)).key.id == "team/default"
    assert (operator.caller(old) != 401) == old_works
    assert ("rotatesAt" in operator.expect("VirtualKey", "default", "Issued")) == is_rotated


@table(
    ("usd", "alarms"),
    {"below 80%": (7.5, []), "80%": (8, ["BudgetLow"]), "all": (10, ["BudgetLow", "BudgetExhausted"])},
)
def test_key_warns_as_its_budget_runs_out_until_that_is_raised(operator, usd, alarms):
    operator.apply(key())

    spend(operator, usd)

    status = operator.expect("VirtualKey", "default", "Issued")
    assert (status["spentUSD"], status["remainingUSD"]) == (usd, 10 - usd)
    assert operator.holds("VirtualKey", "default") == {"Ready", *alarms}
    assert operator.events("default") == [("Warning", alarm) for alarm in alarms]

    operator.apply(key(budget={"usd": 100}))
    assert operator.holds("VirtualKey", "default") == {"Ready"}


def test_key_is_not_ready_while_the_ledger_is_closed(operator):
    operator.run(operator.backends.registry.clear())

    operator.apply(key())

    operator.expect("VirtualKey", "default", "LedgerUnavailable", "being opened")


def remove_tools(operator, *names):
    """As a gateway would."""
    registry = operator.backends.registry
    operator.run(registry.look_up(Bearer.of(token_of(operator))))
    operator.run(registry.note_removed_tools("team/default", names))
    operator.restart()


def test_removed_tool_gives_one_warning_that_ends_when_the_gate_permits_it(operator):
    operator.apply(key())

    remove_tools(operator, "web_search")
    operator.expect("VirtualKey", "default", "ToolRemoved", "web_search, list it in spec.providerTools", "ToolRemoved")
    remove_tools(operator, "web_search", "web_fetch")
    assert operator.events("default") == [("Warning", "ToolRemoved")]

    operator.apply(gate(providerTools=["web_search", "web_fetch"]) | {"signers": ["alice"]})
    assert operator.holds("VirtualKey", "default") == {"Ready"}

    remove_tools(operator, "web_fetch")
    operator.expect("VirtualKey", "default", "ToolRemoved", "permits web_fetch, but its cost", "ToolRemoved")


def test_provider_tools_are_permitted_only_while_the_gates_signature_counts(operator):
    def permitted():
        return operator.run(operator.backends.registry.look_up(Bearer.of(token_of(operator)))).provider_tools

    operator.apply(key(), gate(providerTools=["web_search"]))
    assert permitted() == set()

    operator.apply(gate(providerTools=["web_search"]) | {"signers": ["alice"]})
    assert permitted() == {"web_search"}

    operator.trust(operator.people["bob"].line)
    assert permitted() == set()


def test_namespace_with_a_key_and_no_run_can_ask_the_operator_for_its_past_spend(operator):
    operator.backends = replace(operator.backends, outputs_url="http://operator.example")
    operator.restart()

    operator.apply(key())

    assert operator.secret("godotz-outputs")["url"] == "http://operator.example"


def test_replaced_token_is_audited_also_if_the_key_was_not_ready(operator):
    def rotations():
        return [each for each in operator.backends.audit.pending.values() if each.kind == "rotation"]

    operator.apply(key())
    operator.patch("Secret", "default", {"metadata": {"labels": {"app.kubernetes.io/managed-by": "another"}}})
    operator.expect("VirtualKey", "default", "SecretExists")
    assert rotations() == []

    operator.delete("Secret", "default")

    operator.expect("VirtualKey", "default", "Issued")
    assert len(rotations()) == 1
