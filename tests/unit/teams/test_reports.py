"""What the operator tells a namespace, and what it keeps from it."""

import json

import pytest

from godotz.api import ModelRoute
from godotz.api.names import MANAGED_BY, MANAGER, SOURCE
from godotz.api.swarm import SwarmSpec
from godotz.clients.kube import new_object
from godotz.controllers.services.team_reports import TeamReports
from godotz.errors import StalledError
from godotz.pausing.records import Pause, scope_of
from godotz.routing.catalog import Catalog
from godotz.swarm.spec.dry_run import dry_run
from godotz.teams.report import Report, location
from tests.support.cluster import manifest
from tests.support.in_process.reconciling import NAMESPACE, signed
from tests.unit.controllers.manifests import deployment, gate, key, route, sandbox, stored_as, swarm, table, template
from tests.unit.skills.manifests import skill

ARN = "bedrock/arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc"
WITH_SECRET = {"deployments": [deployment(apiKeySecretRef={"name": "hidden-secret", "key": "key"})]}


@pytest.fixture
def publish(operator):
    operator.apply(*(manifest("Namespace", name) for name in (NAMESPACE, "rival", "stranger")), key())
    reports = TeamReports(operator.kube.cache, operator.backends)

    def publish():
        operator.run(reports.publish())
        operator.settle()
        return operator.get("ConfigMap", "godotz-report")

    return publish


def test_report_has_the_gates_entry_for_a_skill_of_the_namespace(operator, publish):
    operator.apply(skill())
    own = {"name": "style", "digest": operator.expect("Skill", "style", "Available")["digest"]}
    operator.apply(signed(gate(trustedTools=[own, own | {"name": "rival"}])))

    assert [each.name for each in Report.read(NAMESPACE, publish()).policy.trusted_tools] == ["style"]


def test_report_has_what_governs_the_namespace_and_nothing_of_others(operator, publish):
    quotas = [{"namespace": NAMESPACE, "budget": {"usd": 5}}, {"namespace": "rival", "budget": {"usd": 77777}}]
    trusted = [{"name": "rival-tool", "digest": "sha256:" + "a" * 64}]
    on_bedrock = {"model": ARN, "baseModel": "anthropic.claude-sonnet-4-6", "region": "us-east-1", "apiBase": None}
    alice = operator.people["alice"]
    leads = [
        f'lead object-namespaces="rival,{NAMESPACE}" {alice.public}',
        f'rival object-namespaces="rival" {alice.public}',
    ]
    operator.trust("# rival's lead has left", f"{alice.line} once of rival", *leads)
    operator.apply(
        signed(gate(quotas=quotas, trustedTools=trusted)),
        signed(sandbox(name="shared", namespaces=[NAMESPACE, "rival"], toolchain=["nodejs"])),
        signed(sandbox(name="rival-box", namespaces=["rival"])),
        sandbox(name="unsigned"),
        manifest("GitSource", "rival-git", {"url": "/rival", "namespaces": ["rival"], "suspend": True}),
        manifest("GitSource", "both", {"url": "/rival", "namespaces": ["rival", NAMESPACE], "suspend": True}),
        route(),
        route("off", suspend=True),
        route("keyless", **WITH_SECRET),
        route("cloud", deployments=[deployment(**on_bedrock, cloudIdentity=True)]),
        stored_as(Pause(about=scope_of("rival"), reason="rival overspent")),
    )
    operator.patch("VirtualKey", "default", {"metadata": {"labels": {SOURCE: "rival-git"}}})

    stored = publish()

    report = Report.read(NAMESPACE, stored)
    assert {each.alias: each.reason for each in report.routes if not each.serving}.keys() == {
        "omp/off",
        "omp/keyless",
        "omp/cloud",
    }
    assert (report.policy.quota.usd, report.policy.paused) == (5, None)
    assert [(each.name, each.spec.toolchain) for each in report.policy.sandboxes] == [("shared", ["nodejs"])]
    assert [(each.name, each.shared) for each in report.policy.sources] == [("both", True)]
    signers = [alice.line, f'lead object-namespaces="{NAMESPACE}" {alice.public}']
    assert report.policy.trust_root["allowed_signers"].splitlines() == signers
    hidden = ("rival", "77777", "llm.example", "hidden-secret", "123456789012", "us-east-1")
    assert [word for word in hidden if word in json.dumps(stored["data"])] == []
    assert "rival overspent" in Report.read("rival", operator.kube.objects[location("rival")]).policy.paused
    assert location("stranger") not in operator.kube.objects


def test_status_of_a_swarm_names_no_secret_of_a_route_and_no_sandbox_of_another_team(operator):
    operator.apply(key(), route(**WITH_SECRET), signed(sandbox(name="rival-box", namespaces=["rival"])))
    operator.apply(template(), template(name="boxed", sandbox="rival-bo"))

    assert "hidden-secret" not in json.dumps(operator.expect("Swarm", "job", "DependencyNotReady", "SecretNotFound"))
    assert "rival-box" not in json.dumps(operator.expect("Swarm", "boxed", "Blocked"))


@table(
    "given",
    {
        "declared price": deployment(maxOutputTokens=100),
        "listed price": {"model": "anthropic/claude-sonnet-4-6"},
        "reasoning apart": deployment(maxReasoningTokens=5000),
        "free": deployment(price={"inputPerMTok": 0, "outputPerMTok": 0}),
    },
)
def test_dry_run_from_the_report_is_that_of_an_administrator(operator, publish, given):
    operator.apply(route(deployments=[given], fallbacks=["omp/spare"]), route("spare", deployments=[given]))
    spec = SwarmSpec.parse(swarm({"id": "a", "prompt": "Do."}, {"id": "b", "harness": "codex"})["spec"])

    reported = dry_run(spec, Catalog(Report.read(NAMESPACE, publish()).routes_in_force))

    whole = [ModelRoute.parse(operator.get("ModelRoute", name)) for name in ("worker", "spare")]
    assert reported == dry_run(spec, Catalog(whole))
    assert reported["agents"][0]["servedBy"] == [given["model"]] * 2


@table(
    "patch",
    {
        "edit": {"data": {"policy.json": "{}", "more": "x"}},
        "frozen edit": {"data": {"policy.json": "{}"}, "immutable": True, "metadata": {"finalizers": ["a.io/b"]}},
    },
)
def test_edit_is_undone_and_then_nothing_is_written(operator, publish, patch):
    original = publish()["data"]
    operator.patch("ConfigMap", "godotz-report", patch)

    publish()
    assert publish()["data"] == original

    operator.kube.writes.clear()
    operator.run(TeamReports(operator.kube.cache, operator.backends).publish())
    assert operator.kube.writes == []


@table("labels", {"by hand": {}, "from git": {SOURCE: "apps", MANAGED_BY: MANAGER}})
def test_config_map_of_that_name_that_is_not_ours_is_left_alone(operator, publish, labels):
    theirs = manifest("ConfigMap", "godotz-report", namespace=NAMESPACE) | {"data": {"policy.json": "mine"}}
    theirs["metadata"]["labels"] = labels
    operator.apply(theirs)

    stored = publish()

    assert stored["data"] == {"policy.json": "mine"}
    with pytest.raises(StalledError, match="is not the operator's"):
        Report.read(NAMESPACE, stored)


def test_report_follows_a_route_and_is_given_to_a_namespace_that_asks(operator, publish):
    publish()
    operator.apply(route(), manifest("ConfigMap", "godotz-report", namespace="stranger"))

    publish()

    assert Report.read("stranger", operator.kube.objects[location("stranger")]).routes[0].serving


@table(
    "stored",
    {
        "absent": None,
        "empty": {},
        "no JSON": new_object(location(NAMESPACE), data={"routes.json": "{", "policy.json": "{}"}),
        "deep": new_object(location(NAMESPACE), data={"routes.json": "[" * 100_000, "policy.json": "{}"}),
    },
)
def test_unusable_report_is_said_to_be_so(stored):
    with pytest.raises(StalledError, match="godotz-report"):
        Report.read(NAMESPACE, stored)
