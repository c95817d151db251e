"""Which spec of a signed kind is in force."""

from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from godotz.controllers.runtime import policy as policy_module
from godotz.controllers.runtime.objects import Objects
from godotz.swarm.client.worker_info import WorkerInfo
from tests.support.in_process.reconciling import signed
from tests.support.signers import SIGNATURES, with_signature
from tests.unit.controllers.manifests import ONLY, gate, key, route, sandbox, swarm, table, template

each_signed_kind = pytest.mark.parametrize(("kind", "policy"), [("Sandbox", sandbox), ("SecurityGate", gate)])
UNDER_SANDBOX = [route(), key(), template(sandbox="default")]


@each_signed_kind
@table(
    ("signers", "threshold", "reason", "words", "counted"),
    {
        "nobody": ([], 1, "Unsigned", "is not signed. Run: omc sign", None),
        "stranger": (["bob"], 1, "UnknownSigner", "is not in the trust root", None),
        "trusted": (["alice"], 1, "Verified", "Serial 1, signed by alice.", ["alice"]),
        "trusted and stranger": (["bob", "alice"], 1, "Verified", "signed by alice.", ["alice"]),
        "too few": (["alice", "bob"], 2, "Unsigned", "needs 2 signers and has 1 (alice)", None),
    },
)
def test_only_trusted_signers_count(operator, people, kind, policy, signers, threshold, reason, words, counted):
    operator.trust(people["alice"].line, threshold=str(threshold))

    operator.apply(signed(policy(), *signers) if signers else policy())

    status = operator.expect(kind, "default", reason, words)
    assert status.get("signers") == counted
    assert operator.holds(kind, "default") == ({"Ready"} if counted else {"Stalled"})


def test_threshold_wants_a_second_person(operator, people):
    operator.trust(people["alice"].line, f"alice {people['laptop'].public}", people["bob"].line, threshold="2")

    operator.apply(signed(sandbox(), "alice", "laptop"))
    operator.expect("Sandbox", "default", "Unsigned", "needs 2 signers and has 1 (alice)")

    operator.apply(signed(sandbox(), "alice", "laptop", "bob"))
    assert operator.expect("Sandbox", "default", "Verified")["signers"] == ["alice", "bob"]


@table(
    ("covered", "options"),
    {
        "name": (sandbox(name="another"), {}),
        "kind": (gate(), {}),
        "spec": (sandbox(isolation=["none"]), {}),
        "domain": (sandbox(), {"domain": "staging"}),
        "purpose": (sandbox(), {"namespace": "git"}),
    },
)
def test_signature_counts_for_nothing_else(operator, people, covered, options):
    signature = people["alice"].sign(covered, **options)["metadata"]["annotations"][SIGNATURES]

    operator.apply(with_signature(sandbox(), signature))

    assert "serial" not in operator.expect("Sandbox", "default", "BadSignature")


def test_text_that_is_no_signature_is_a_bad_one(operator):
    operator.apply(with_signature(sandbox(), "not a signature"))
    assert "serial" not in operator.expect("Sandbox", "default", "BadSignature")


@table(
    ("successor", "reason", "words"),
    {
        "unsigned": (sandbox(4, isolation=["none"]), "Unsigned", "is not signed"),
        "by a stranger": (signed(sandbox(4, isolation=["none"]), "bob"), "UnknownSigner", "not in the trust root"),
        "lower serial": (signed(sandbox(2, isolation=["none"])), "StaleSerial", "serial 3 has been accepted"),
        "same serial": (signed(sandbox(3, isolation=["none"])), "StaleSerial", "accepted with another spec"),
        "unsigned revocation": (sandbox(4, revoked=True), "Unsigned", "is not signed"),
    },
)
def test_signed_spec_stays_in_force_when_its_successor_is_refused(operator, successor, reason, words):
    operator.apply(signed(sandbox(3)), *UNDER_SANDBOX)

    operator.apply(successor)

    operator.expect("Sandbox", "default", reason, words)
    assert operator.expect("Sandbox", "default", reason, "Serial 3 stays in force.")["serial"] == 3
    operator.expect("Swarm", "job", "Template")
    operator.apply(template(ONLY | {"isolation": "none"}, sandbox="default"))
    operator.expect("Swarm", "job", "Blocked", "permits only rcopy")


def test_edit_after_signing_leaves_the_signed_spec_in_force(operator):
    operator.apply(signed(sandbox(3)), *UNDER_SANDBOX)

    operator.patch("Sandbox", "default", {"spec": {"isolation": ["rcopy", "none"]}})

    operator.expect("Sandbox", "default", "BadSignature", "Serial 3 stays in force. Run: omc sign")
    operator.expect("Swarm", "job", "Template")
    operator.apply(template(sandbox="default", defaults={"model": "omp/worker", "isolation": "none"}))
    operator.expect("Swarm", "job", "Blocked", "isolation")


def test_older_serial_is_refused_also_after_recreation_and_a_restart(operator):
    operator.apply(signed(sandbox(2)), *UNDER_SANDBOX)
    operator.delete("Sandbox", "default")
    operator.restart()

    operator.apply(signed(sandbox(1)))

    assert "serial" not in operator.expect("Sandbox", "default", "StaleSerial")
    operator.expect("Swarm", "job", "Blocked")


def test_forged_status_unblocks_nothing(operator):
    operator.apply(route(), key(), sandbox(), swarm(sandbox="default"))
    honest = operator.expect("Sandbox", "default", "Unsigned")
    verified = honest["conditions"][0] | {"type": "Ready", "status": "True", "reason": "Verified"}

    operator.patch("Sandbox", "default", {"status": {"serial": 1, "signers": ["alice"], "conditions": [verified]}})

    assert not {"serial", "signers"} & operator.expect("Sandbox", "default", "Unsigned").keys()
    operator.expect("Swarm", "job", "Blocked")
    assert operator.names("SwarmRun") == []


def test_deleting_or_revoking_a_sandbox_withdraws_it(operator):
    operator.apply(signed(sandbox()), *UNDER_SANDBOX)
    operator.expect("Swarm", "job", "Template")

    operator.delete("Sandbox", "default")
    operator.expect("Swarm", "job", "Blocked")
    operator.apply(signed(sandbox()))
    operator.expect("Swarm", "job", "Template")

    operator.apply(signed(sandbox(2, revoked=True)))
    operator.expect("Sandbox", "default", "Revoked")
    operator.apply(signed(sandbox()))
    operator.expect("Sandbox", "default", "StaleSerial")
    operator.expect("Swarm", "job", "Blocked")


@table(
    ("signers", "reason", "left", "swarms_reason"),
    {
        "only signer": (["bob"], "UnknownSigner", None, "Blocked"),
        "one of two": (["alice", "bob"], "Verified", ["alice"], "Template"),
    },
)
def test_removing_a_signer_withdraws_what_only_they_signed(operator, people, signers, reason, left, swarms_reason):
    operator.trust(people["alice"].line, people["bob"].line)
    operator.apply(signed(sandbox(), *signers), *UNDER_SANDBOX)
    operator.expect("Swarm", "job", "Template")

    operator.trust(people["alice"].line)

    assert operator.expect("Sandbox", "default", reason).get("signers") == left
    operator.expect("Swarm", "job", swarms_reason)


def test_signature_lapses_with_its_key_while_nothing_is_edited(operator, people):
    operator.apply(signed(sandbox()), *UNDER_SANDBOX)
    operator.expect("Swarm", "job", "Template")
    soon = datetime.now(UTC) + timedelta(seconds=1.5)

    operator.trust(f'alice valid-before="{soon:%Y%m%d%H%M%S}Z" {people["alice"].public}')

    # Sooner than the Sandbox's next look at the workers, which would find it out too.
    operator.until(lambda: operator.expect("Sandbox", "default", "UnknownSigner", "expired"), timeout=25)
    operator.until(lambda: operator.expect("Swarm", "job", "Blocked"))


def test_key_that_expires_in_the_middle_of_a_reconcile_is_looked_at_again(operator, people):
    end = datetime(2100, 1, 1, tzinfo=UTC)
    operator.trust(f'alice valid-before="{end:%Y%m%d}Z" {people["alice"].public}')
    operator.apply(signed(sandbox()))
    policy = policy_module.Policy(Objects(operator.kube.cache, operator.kube, None))

    with mock.patch.object(policy_module, "datetime") as clock:
        for clock.now.return_value, stands in ((end, True), (end + timedelta(seconds=1), False)):
            assert bool(policy.standing(operator.get("Sandbox", "default"))) is stands

    assert policy.changes_at == end


@table(
    ("workers", "enforcement", "conditions"),
    {
        "none": ([], None, {"Ready"}),
        "without a sandbox": ([WorkerInfo(name="a", obstacle="No user namespaces.")], None, {"Ready", "NoSandbox"}),
        "some with one": (
            [WorkerInfo(name="a"), WorkerInfo(name="b", enforcement="cgroup v2")],
            ["cgroup v2"],
            {"Ready"},
        ),
    },
)
def test_sandbox_says_how_the_workers_enforce_it(operator, workers, enforcement, conditions):
    operator.temporal.pollers = workers

    operator.apply(signed(sandbox()))

    assert operator.expect("Sandbox", "default", "Verified").get("enforcement") == enforcement
    assert operator.holds("Sandbox", "default") == conditions
