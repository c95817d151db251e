"""`omc trust remove`, `replace`, `set` and `re-sign`."""

import json

import pytest
import yaml

from godotz.cli.trust import trust_root
from godotz.clients.kube import KubeApiError
from godotz.trust.root import TRUST_ROOT
from godotz.trust.sshsig import PublicKey
from tests.support.in_process.reconciling import signed
from tests.unit.controllers.manifests import COMMAND, gate, key, route, run, sandbox, swarm, table, template
from tests.unit.controllers.sign_offs import SignOffRun, refuse_dry_runs
from tests.unit.skills.manifests import skill, user


def by_both(resource):
    return signed(resource, "alice", "bob")


def lapses(omc, arguments="bob"):
    listed = json.loads(omc(f"trust remove {arguments} --dry-run -o json"))["lapses"]
    return [(each["what"], each["kind"], each["name"]) for each in listed]


def root_data(operator):
    return operator.kube.objects[TRUST_ROOT]["data"]


@pytest.fixture
def platform(operator, people):
    """Two of three must sign. `job-1` runs in the Sandbox."""
    operator.trust(*(people[name].line for name in ("alice", "bob", "carol")), threshold="2")
    operator.apply(by_both(gate(signedKinds=["ModelRoute", "Swarm"])), by_both(sandbox()), by_both(route()), key())
    operator.apply(by_both(swarm(COMMAND, sandbox="default")))
    operator.expect("SwarmRun", "job-1", "Running")


def test_dry_run_lists_the_specs_in_force_and_their_runs(operator, omc, platform):
    operator.apply(signed(sandbox(name="safe"), "alice", "carol"), by_both(sandbox(name="gone")))
    operator.apply(signed(template(name="other"), "alice", "carol"), run("ended", swarm="other"))
    operator.end("ended")
    operator.delete("Sandbox", "gone")
    operator.delete("SecurityGate", "default")
    before = root_data(operator)

    assert lapses(omc) == [
        ("spec", "ModelRoute", "worker"),
        ("spec", "Sandbox", "default"),
        ("spec", "SecurityGate", "default"),
        ("spec", "Swarm", "job"),
        ("run", "SwarmRun", "job-1"),
    ]
    assert "deleted, and still in force" in omc("trust remove bob --dry-run")
    assert root_data(operator) == before


def test_dry_run_lists_a_run_that_has_only_a_skill_to_lose(operator, omc, people):
    operator.trust(people["alice"].line, people["bob"].line)
    operator.apply(signed(gate(signedKinds=["Skill"])), route(), key())
    operator.apply(signed(skill(serial=1), "bob"), swarm(user("s*")), swarm(user(), name="other"))

    assert lapses(omc) == [("spec", "Skill", "style"), ("run", "SwarmRun", "job-1")]


def test_script_still_removes_a_signer_and_reads_the_same_line(operator, omc, people, platform):
    assert "4 specs would no longer be in force, which hits 1 live run" in omc("trust remove bob")

    fingerprint = PublicKey.parse(*people["bob"].public.split()).fingerprint
    assert omc.stdout == f"Removed the signer 'bob' with the key {fingerprint}.\n"
    operator.expect("Sandbox", "default", "Unsigned")


def test_signer_is_removed_by_someone_who_may_list_nothing(operator, omc):
    async def forbidden(*_):
        raise KubeApiError(403, "Forbidden", "no")

    operator.kube.list = forbidden

    assert "is not known" in omc("trust remove alice")
    assert root_data(operator)["allowed_signers"] == ""


@pytest.mark.parametrize(("answer", "status"), [("n", 1), ("y", 0)])
def test_terminal_is_asked(operator, omc, monkeypatch, answer, status):
    monkeypatch.setattr(trust_root, "has_terminal", lambda: True)

    assert "nobody could sign one" in omc("trust remove alice", status, stdin=answer)
    assert ("alice" in root_data(operator)["allowed_signers"]) == bool(status)


def test_signing_again_keeps_all_in_force_and_starts_no_run(operator, omc, platform):
    operator.delete("SecurityGate", "default")
    operator.patch("Sandbox", "default", {"spec": {"isolation": ["none"]}})
    operator.patch("ModelRoute", "worker", {"spec": {"suspend": True}})

    assert "isolation" not in omc("trust re-sign --without bob --key {carol.key}")
    assert lapses(omc) == []
    omc("trust remove bob")

    assert operator.expect("Sandbox", "default", "BadSignature")["signers"] == ["alice", "carol"]
    assert operator.expect("ModelRoute", "worker", "Suspended")["signers"] == ["alice", "carol"]
    assert operator.get("Swarm", "job")["status"]["signers"] == ["alice", "carol"]
    assert operator.names("SwarmRun") == ["job-1"]
    operator.expect("SwarmRun", "job-1", "Running")


def test_object_from_git_is_signed_only_in_a_file_with_its_spec(operator, omc, people, tmp_path):
    operator.trust(people["alice"].line, people["bob"].line)
    written = people["bob"].sign(people["bob"].sign(sandbox()), domain="prod")
    operator.apply(written | {"metadata": written["metadata"] | {"labels": {"godotz.ai/source": "platform"}}})
    file = tmp_path / "sandbox.yaml"
    file.write_text(edited := yaml.safe_dump(written | {"spec": {"serial": 1, "isolation": ["none"]}}))
    command = f"trust re-sign {file} --without bob --key {{alice.key}}"

    assert "comes from GitSource 'platform'" in omc(command, 1)
    assert file.read_text() == edited

    file.write_text("# Ours.\n" + yaml.safe_dump(written))
    assert "Commit and push" in omc(command)
    assert lapses(omc) == [("spec", "Sandbox", "default")]
    assert (file.read_text().count("BEGIN SSH"), file.read_text().startswith("# Ours.")) == (3, True)
    operator.apply(yaml.safe_load(file.read_text()))
    assert lapses(omc) == []


@table(
    ("signer", "words"),
    {"the one who leaves": ("bob", "Nothing was signed"), "one who has signed": ("alice", "needs a further signer")},
)
def test_signature_that_does_not_help_is_told(omc, platform, signer, words):
    assert words in omc(f"trust re-sign --without bob --key {{{signer}.key}}", 1)


def test_change_of_what_the_chart_sets_warns(operator, omc):
    helm = {"manager": "helm", "operation": "Apply", "fieldsV1": {"f:data": {"f:threshold": {}}}}
    operator.kube.objects[TRUST_ROOT]["metadata"]["managedFields"] = [helm]

    assert "chart" not in omc("trust add bob {bob.public_file}")
    assert "change trust.threshold in the chart's values" in omc("trust set --threshold 2")


def test_one_key_of_two_is_removed(operator, omc, people):
    operator.trust(people["alice"].line, f"alice {people['laptop'].public}")
    operator.apply(signed(sandbox(), "laptop"), signed(sandbox(name="safe")))

    assert lapses(omc, "alice --key {laptop.public_file}") == [("spec", "Sandbox", "default")]
    assert "has no key" in omc("trust remove alice --key {bob.public_file}", 1)
    assert "has 2 keys" in omc("trust replace alice {bob.public_file}", 1)
    omc("trust remove alice --key {laptop.public_file}")

    assert root_data(operator)["allowed_signers"] == f"{people['alice'].line}\n"


def test_replaced_key_keeps_its_options_and_what_lapsed_is_signed_again(operator, omc, people):
    operator.trust("# Ours.", f'alice namespaces="godotz.ai" {people["alice"].public} old')
    operator.apply(signed(sandbox()))

    assert "add --yes" in omc("trust replace alice {laptop.public_file}", 1)
    omc("trust replace alice {laptop.public_file} --yes")
    operator.expect("Sandbox", "default", "UnknownSigner")
    omc("trust re-sign --lapsed --key {laptop.key}")

    operator.expect("Sandbox", "default", "Verified")
    assert (
        root_data(operator)["allowed_signers"] == f'# Ours.\nalice namespaces="godotz.ai" {people["laptop"].public}\n'
    )


def test_threshold_is_raised_once_a_second_person_has_signed(operator, omc, people):
    operator.trust(people["alice"].line, people["bob"].line)
    operator.apply(signed(sandbox()))

    assert "re-sign CHECKOUT --threshold 2" in omc("trust set --threshold 2", 1)
    omc("trust re-sign --threshold 2 --key {bob.key}")
    omc("trust set --threshold 2")

    assert root_data(operator)["threshold"] == "2"
    operator.expect("Sandbox", "default", "Verified")


@pytest.mark.parametrize(
    ("flag", "field", "value"), [("--threshold 2", "threshold", "2"), ("--require-touch", "requireTouch", "true")]
)
def test_rule_that_nobody_could_meet_needs_force(operator, omc, flag, field, value):
    omc("trust add bob {bob.public_file} --namespaces team")

    assert "--force" in omc(f"trust set {flag}", 1)
    assert field not in root_data(operator)
    omc(f"trust set {flag} --force")
    assert root_data(operator)[field] == value
    omc("trust set --threshold 1 --no-require-touch")


def test_sign_offs_are_listed_while_they_wait_and_once_they_have_counted(operator, omc, people):
    operator.trust(people["alice"].line, people["bob"].line, threshold="2")
    refuse_dry_runs(operator)
    waiting = SignOffRun(operator, signed=True)
    asked = waiting.ask()
    bobs, alices = (waiting.signature(name, asked) for name in ("bob", "alice"))

    waiting.answer(asked, approve=True, signature=bobs)
    assert "waits, and loses the signature of bob" in omc("trust remove bob --dry-run")
    assert lapses(omc, "alice") == []

    waiting.answer(asked, approve=True, signature=bobs + alices)
    assert "has been counted, and stays so" in omc("trust remove alice --dry-run")
