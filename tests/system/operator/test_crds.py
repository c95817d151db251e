import pytest
from pydantic import ValidationError

from godotz.api import KINDS
from tests.support.cluster import condition, manifest, unique
from tests.support.coding_agents.rules import REFUSED_AGENTS
from tests.support.waiting import eventually

SERVICE = {"name": "a", "cmd": "serve", "port": 8080}
DEPLOYMENTS = [{"model": "openai/gpt-4.1"}]
QUOTA = {"namespace": "a", "budget": {"usd": 1}}


def test_kubectl_explains_fields(shell):
    assert "calendar" in shell.kubectl("explain", "virtualkey.spec.budget.period").stdout.lower()


def test_get_swarms_shows_readiness_and_the_last_run(team, route, shell):
    team.start(route, [{"id": "only"}])
    team.ended()
    eventually(lambda: condition(team.cluster.get("Swarm", "job"), "LastRunSucceeded"))

    header, row = shell.kubectl("get", "swarms", "-n", team.namespace).stdout.splitlines()

    assert header.split() == ["NAME", "READY", "REASON", "LAST", "RUN", "PHASE", "COST", "AGE"]
    assert row.split()[:5] == ["job", "True", "Triggered", "job-1", "Succeeded"]
    assert float(row.split()[5]) == 0.00005


def test_category_lists_every_kind(shell):
    names = shell.kubectl("api-resources", "--categories=godotz", "--no-headers").stdout
    assert {line.split()[-1] for line in names.splitlines()} == set(KINDS)


@pytest.mark.parametrize(
    ("kind", "spec", "words"),
    [
        ("Swarm", {"agents": [{"id": "a", "prompt": "x", "promptFrom": {"name": "p"}}]}, "keep either prompt or"),
        ("Swarm", {"agents": [{"id": "a", "outputs": ["a.md", "b.md"]}]}, "declare one output"),
        ("Swarm", {"agents": [{"id": "a", "outputs": ["../a.md"]}]}, "outputs"),
        ("Swarm", {"agents": []}, "agents"),
        ("Swarm", {"agents": [{"id": "a", "approval": {}, "schema": {}}]}, "remove role, outputs and schema"),
        ("Swarm", {"agents": [{"id": "a", "forEach": "[1]", "slice": 0}]}, "one of its own; keep either"),
        ("Swarm", {"agents": [{"id": "critic", "forEach": "[1]"}]}, "move forEach to that work"),
        ("Swarm", {"agents": [{"id": "a", "role": "arbiter", "repeat": {"until": "true"}}]}, "use maxRounds"),
        ("Swarm", {"agents": [{"id": "a"}], "workspace": {"depth": 1}}, "or remove depth"),
        (
            "Swarm",
            {"agents": [{"id": "a"}], "workspace": {"services": [SERVICE, SERVICE | {"name": "b"}]}},
            "same port",
        ),
        *(("Swarm", {"agents": [{"id": "a"} | agent]}, words) for agent, words in REFUSED_AGENTS),
        ("Swarm", {"agents": [{"id": "a", "harness": "codex@latest"}]}, "harness"),
        ("Swarm", {"agents": [{"id": "a", "skills": ["/etc/skill"]}]}, "skills"),
        ("Swarm", {"agents": [{"id": "a"}], "skillFolders": [{"path": "./a", "files": {}}]}, "needs a SKILL.md"),
        ("Skill", {}, "either git or files"),
        ("Skill", {"git": {"url": "/a"}, "files": {"SKILL.md": "a"}}, "either git or files"),
        ("Skill", {"files": {"README.md": "a"}}, "needs a SKILL.md"),
        ("Skill", {"git": {"url": "/a", "path": "a/../.."}}, "inside the repository"),
        ("ModelRoute", {"alias": "omp/a", "fallbacks": ["omp/a"], "deployments": DEPLOYMENTS}, "back to itself"),
        ("ModelRoute", {"deployments": [{"model": "a/b", "apiBase": "https://me:pw@host.example"}]}, "apiBase"),
        ("VirtualKey", {"budget": {"usd": -1}}, "usd"),
        ("VirtualKey", {"budget": {"usd": 1, "period": "30d"}}, "period"),
        ("SecurityGate", {"quotas": [QUOTA, QUOTA]}, "two quotas"),
        ("GitSource", {"url": "/r", "path": "a/../.."}, "inside the repository"),
        ("GitSource", {"url": "/r", "namespaces": ["kube-system"]}, "no source may write"),
        ("GitSource", {"url": "--upload-pack=x"}, "url"),
        ("GitSource", {"url": "ext::sh"}, "url"),
        ("GitSource", {"url": "https://me:token@host.example/r.git"}, "url"),
    ],
)
def test_api_server_and_offline_check_refuse_the_same(cluster, kind, spec, words):
    resource = manifest(kind, unique("bad"), spec)

    response = cluster.try_apply(resource)

    assert response.status_code == 422
    assert words in response.text
    with pytest.raises(ValidationError, match=words):
        KINDS[kind].parse(resource)


def test_api_server_refuses_two_agents_with_one_id(cluster):
    assert "same id" in cluster.try_apply(manifest("Swarm", "twins", {"agents": [{"id": "a"}, {"id": "a"}]})).text
    cluster.apply(manifest("Swarm", "edited", {"agents": [{"id": "a"}, {"id": "b"}]}))
    assert "same id" in cluster.try_apply(manifest("Swarm", "edited", {"agents": [{"id": "a"}, {"id": "a"}]})).text


def test_new_object_is_not_healthy_yet_and_gets_no_defaults(cluster):
    created = cluster.apply(manifest("Swarm", "fresh", {"agents": [{"id": "a"}]}))

    assert created["status"] == {"observedGeneration": -1}
    assert created["spec"] == {"agents": [{"id": "a"}]}


def test_run_is_immutable_but_for_cancel(cluster):
    def change(**spec):
        return cluster.try_apply(manifest("SwarmRun", "run", {"swarm": "a", "input": {"n": 1}} | spec))

    assert change().is_success
    assert "immutable" in change(swarm="b").text
    assert "immutable" in change(input={"n": 2}).text
    assert "immutable" in change(inline={"agents": [{"id": "a"}]}).text
    assert change(cancel=True).is_success
    assert "stays cancelled" in change(cancel=False).text
