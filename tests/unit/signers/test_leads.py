"""A signer who counts only in some namespaces."""

import json
from unittest import mock

import pytest
import yaml

from godotz.api import Mutation
from godotz.api.names import SIGNATURES
from godotz.common.binaries import ssh_keygen
from godotz.evolution.approval import Approval
from godotz.trust import signing
from godotz.trust.root import TRUST_ROOT, TrustRoot
from tests.support.cluster import manifest
from tests.support.in_process.reconciling import NAMESPACE, signed
from tests.support.lab import BETTER, prompted
from tests.unit.controllers.manifests import gate, key, route, sandbox, table, template
from tests.unit.controllers.sign_offs import SignOffRun, refuse_dry_runs


@pytest.fixture
def lead(operator, omc, people):
    """Makes carol a lead, beside two platform signers who must both sign."""
    operator.trust(people["alice"].line, people["bob"].line, threshold="2")
    return lambda options: omc(f"trust add carol {{carol.public_file}} --namespaces {options}")


@table(
    ("options", "resource", "signers", "reason"),
    {
        "alone": ("team --alone", key(), ["carol"], "Issued"),
        "one of two": ("other,team", key(), ["carol"], "Unsigned"),
        "with another": ("other,team", key(), ["carol", "bob"], "Issued"),
        "a platform signer is not enough": ("team --alone", key(), ["bob"], "Unsigned"),
        "another team's": ("other --alone", key(), ["carol"], "UnknownSigner"),
        "sandbox": ("team --alone", sandbox(), ["carol", "bob"], "Unsigned"),
        "route": ("team --alone", route(), ["carol"], "UnknownSigner"),
        "gate": ("team --alone", gate(2), ["carol"], "UnknownSigner"),
    },
)
def test_lead_counts_only_in_their_namespaces(operator, omc, lead, tmp_path, options, resource, signers, reason):
    operator.apply(signed(gate(signedKinds=["VirtualKey", "ModelRoute"]), "alice", "bob"))
    lead(options)
    for name in signers:
        resource = operator.people[name].sign(resource)
    (file := tmp_path / "file.yaml").write_text(yaml.safe_dump(resource))

    operator.apply(resource)

    operator.expect(resource["kind"], resource["metadata"]["name"], reason)
    omc(f"verify {file}", int(reason != "Issued"))


def test_status_does_not_name_the_namespaces_of_another_teams_lead(operator, lead):
    operator.apply(signed(gate(signedKinds=["VirtualKey"]), "alice", "bob"))
    lead("rival")

    operator.apply(operator.people["carol"].sign(key()))

    status = operator.expect("VirtualKey", "default", "UnknownSigner", "does not count in the namespace team")
    assert "rival" not in json.dumps(status)


def test_signing_outside_their_namespaces_warns(omc, lead, tmp_path):
    lead("team")
    (file := tmp_path / "file.yaml").write_text(yaml.safe_dump(sandbox()))

    assert "does not count for what the whole cluster shares" in omc(f"sign {file} --key {{carol.key}}")


def approve(operator, target, patch):
    kind, name = target.split("/")
    operator.apply(route(), route("spare"), key(), template({"id": "writer", "prompt": "Write."}))
    spec = {"target": {"kind": kind, "name": name}, "patch": patch, "rationale": "Better."}
    operator.apply(manifest("Mutation", "try", spec, NAMESPACE))
    mutation = Mutation.parse(operator.get("Mutation", "try"))
    approval = Approval.to(mutation, mutation.status.base_digest, mutation.status.report)
    payload = approval.payload(mutation.status.trust_domain)
    signature = signing.sign(ssh_keygen(), operator.people["carol"].key, payload, approval.namespace)
    operator.patch("Mutation", "try", {"metadata": {"annotations": {SIGNATURES: signature.armoured}}})


def test_lead_alone_approves_their_teams_prompt_and_it_is_listed_when_they_leave(operator, omc, lead):
    lead("team --alone")
    operator.temporal.look_at = operator.temporal.start_in_operator = mock.AsyncMock(return_value=None)

    approve(operator, "Swarm/job", prompted(BETTER))

    assert operator.get("Mutation", "try")["status"]["approvers"] == ["carol"]
    for _ in range(2):
        assert "approved by carol; its promotion on Swarm 'team/job' stays" in omc("trust remove carol --dry-run")
        assert "Nothing would lose" in omc("trust remove bob --dry-run")
        operator.delete("Mutation", "try")


def test_lead_does_not_approve_a_change_of_a_route_from_their_namespace(operator, lead):
    lead("team --alone")

    approve(operator, "ModelRoute/worker", {"fallbacks": ["omp/spare"]})

    operator.expect("Mutation", "try", "AwaitingApproval", "does not count for what the whole cluster shares")


@pytest.mark.parametrize(("namespace", "objections"), [("team", []), ("other", ["UnknownSigner"])])
def test_lead_answers_only_their_teams_sign_offs(operator, lead, namespace, objections):
    lead(f"{namespace} --alone")
    refuse_dry_runs(operator)
    waiting = SignOffRun(operator, signed=True)
    asked = waiting.ask()

    waiting.answer(asked, approve=True, signature=waiting.signature("carol", asked))

    assert [each["objectionReason"] for each in waiting.listed] == objections


def test_limit_covers_every_key_of_the_person_until_it_is_lifted(operator, omc, lead, people):
    def scopes():
        return [
            (each.get("namespaces"), each.get("alone")) for each in json.loads(omc("trust list -o json"))["signers"]
        ]

    lead("team --alone")
    omc("trust add carol {laptop.public_file}")
    assert scopes()[2:] == [(["team"], True)] * 2
    # Earlier releases know only namespaces, valid-after and valid-before, and ignore a line with another option.
    stored = operator.kube.objects[TRUST_ROOT]["data"]["allowed_signers"].splitlines()
    assert stored[3] == f'carol object-namespaces="team",signs-alone {people["laptop"].public}'

    lead("b,a")
    assert scopes()[2:] == [(["a", "b"], False)] * 2
    omc("trust add carol {carol.public_file} --all-namespaces")
    assert scopes() == [(None, None)] * 4


@pytest.mark.parametrize(
    "options", ["--alone", "--namespaces ''", "--namespaces 'team-*'", "--namespaces godotz-system"]
)
def test_senseless_limit_is_refused(operator, omc, options):
    omc(f"trust add carol {{carol.public_file}} {options}", 2)

    assert "carol" not in operator.kube.objects[TRUST_ROOT]["data"]["allowed_signers"]


@pytest.mark.parametrize(
    "options", ["signs-alone", 'object-namespaces=""', "object-namespaces", 'object-namespaces="a",signs-alone=no']
)
def test_line_with_a_senseless_limit_counts_for_nothing(people, options):
    root = TrustRoot.parse({"domain": "local", "allowed_signers": f"carol {options} {people['carol'].public}"})

    assert (root.signers, len(root.ignored_lines)) == ((), 1)
