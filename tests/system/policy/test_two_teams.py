"""Two teams on one cluster under the strict policy, each with the shipped role in its own namespace."""

import json

import httpx
import pytest
import yaml

from godotz.common.settings import Setting
from tests.support.cluster import Cluster, manifest, unique
from tests.support.paths import ROOT
from tests.support.signers import Person
from tests.support.stack import Shell, clean_environment
from tests.support.stand_ins.provider import Answer
from tests.support.team import Team
from tests.support.waiting import eventually

POLICIES = ROOT / "policies"
QUOTA = 0.001


@pytest.fixture
def teams(cluster, provider, stack, shell, gate, tmp_path):
    shell.kubectl("apply", "-f", POLICIES / "rbac")
    found = []
    for name in (unique("red"), unique("blue")):
        cluster.apply(manifest("Namespace", name))
        shell.kubectl(
            "-n",
            name,
            "create",
            "rolebinding",
            "godotz",
            "--clusterrole",
            "godotz-team",
            "--serviceaccount",
            f"{name}:default",
        )
        eventually(lambda name=name: cluster.http.get(f"/api/v1/namespaces/{name}/serviceaccounts/default").is_success)
        config = yaml.safe_load(shell.kubectl("config", "view", "--minify", "--flatten").stdout)
        config["users"][0]["user"] = {"token": shell.kubectl("-n", name, "create", "token", "default").stdout.strip()}
        (path := tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(config))
        found.append(team := Team(Cluster(str(path), name), provider, stack))
        team.shell = Shell(clean_environment(tmp_path / "none") | {"KUBECONFIG": str(path)}, tmp_path)
    strict = yaml.safe_load((POLICIES / "strict" / "gate.yaml").read_text())["spec"]
    gate(**strict | {"quotas": [{"namespace": each.namespace, "budget": {"usd": QUOTA}} for each in found]})
    return found


@pytest.fixture
def shared_route(teams, team, cluster, alice, provider):
    endpoint, name = provider.endpoint(), unique("shared")
    endpoint.name, endpoint.alias = name, f"omp/{name}"
    cluster.apply(
        alice.sign(manifest("ModelRoute", name, {"deployments": [team.deployment(endpoint)], "cacheTTL": "1h"}))
    )
    cluster.wait("ModelRoute", name)
    return endpoint


def test_neither_uses_the_others_money_sandbox_outputs_or_cache(teams, shared_route, sandbox, stack, tmp_path):
    (red, blue), route = teams, shared_route
    red_token, blue_token, sandbox_name = red.key("red"), blue.key(), sandbox(namespaces=[red.namespace])
    route.script = lambda request: "red's secret"
    red.start(route, [{"id": "only"}], virtualKey="red", sandbox=sandbox_name)
    run = red.ended()

    blue.start(route, [{"id": "only"}], name="thief", virtualKey="red")
    blue.cluster.wait("Swarm", "thief", "VirtualKeyNotFound")
    assert blue.cluster.http.get(blue.cluster.path("Secret", "red", red.namespace)).status_code == 403
    blue.start(route, [{"id": "only", "cmd": "true"}], name="squatter", sandbox=sandbox_name)
    assert "is not for the namespace" in blue.cluster.message("Swarm", "squatter", "Blocked")

    red.chat(red_token, route.alias)
    route.script = lambda request: "blue's own"
    assert "blue's own" in blue.chat(blue_token, route.alias).text
    blue.start(route, [{"id": "only"}])
    blue.ended()

    red.shell.omc("swarm", "outputs", "-n", red.namespace, "--to", "out")
    assert (tmp_path / "out/job-1/only/output.md").read_text() == "red's secret"
    assert "forbidden" in blue.shell.omc("swarm", "logs", "-n", red.namespace, status=1).stderr
    assert {row["key"] for row in json.loads(blue.shell.omc("spend", "-n", blue.namespace, "-o", "json").stdout)} <= {
        f"{blue.namespace}/default"
    }
    assert "forbidden" in blue.shell.omc("spend", "--since", "1h", "-n", red.namespace, status=1).stderr
    past = eventually(
        lambda: json.loads(blue.shell.omc("spend", "--since", "1h", "-n", blue.namespace, "-o", "json").stdout)
    )
    assert {row["key"] for row in past} == {f"{blue.namespace}/default"}
    files, own = f"runs/{run['status']['workflowId']}", f"runs/{blue.ended()['status']['workflowId']}"
    headers = {"Authorization": f"Bearer {blue.cluster.secret('godotz-outputs')['token']}"}
    with httpx.Client(base_url=stack.settings[Setting.OUTPUTS_URL], headers=headers) as client:
        paths = (f"{own}/files", f"{files}/files", f"{own}/files/../../../../../{files}/files", "runs", f"{own}/grant")
        assert [client.get("/v1/paths", params={"path": path}).status_code for path in paths] == [200, *[403] * 4]

    evaluation = {"cases": [{"input": {"question": "Whose?"}, "expect": {"contains": "own"}}]}
    blue.start(route, [{"id": "only"}], name="tested", input=None, evaluation=evaluation)
    assert "blue's own" in blue.shell.omc("eval", "run", "tested", "-n", blue.namespace).stdout


def test_team_cannot_pass_its_quota_by_a_budget_more_keys_or_a_free_route(teams, shared_route, team, cluster):
    (red, blue), route = teams, shared_route
    route.script, fresh = lambda request: Answer(output_tokens=100), {"Cache-Control": "no-cache"}
    free = team.deployment(route, price={"inputPerMTok": 0, "outputPerMTok": 0})
    # Even with the right to apply routes, as a GitSource may have.
    cluster.apply(manifest("ModelRoute", name := unique("free"), {"deployments": [free]}))
    cluster.wait("ModelRoute", name, "Unsigned")
    cluster.patch("ModelRoute", route.name, {"spec": {"deployments": [free]}})
    cluster.wait("ModelRoute", route.name, "BadSignature")

    for key in ("one", "two", "three"):
        token = red.key(key, usd=1000)
        assert red.chat(token, f"omp/{name}").status_code == 404
        eventually(lambda token=token: red.chat(token, route.alias, fresh).status_code == 429)

    assert 0 < route.billed_usd() <= QUOTA
    assert blue.chat(blue.key(), route.alias, fresh).status_code == 200
    assert team.chat(team.key(), route.alias).status_code == 429, "a namespace without a quota of its own"


def test_lead_approves_a_prompt_and_rotates_a_key_with_only_the_teams_role(teams, shared_route, shell, tmp_path):
    red, lead = teams[0], Person(tmp_path, "lead")
    shell.omc("trust", "add", "lead", lead.public_file, "--namespaces", red.namespace, "--alone")
    old = red.key()
    red.start(shared_route, [{"id": "only"}], input=None)
    patch = {"agents": [{"id": "only", "prompt": "Be brief."}]}
    spec = {"target": {"kind": "Swarm", "name": "job"}, "patch": patch, "rationale": "Shorter."}
    red.cluster.apply(manifest("Mutation", "brief", spec))
    red.cluster.wait("Mutation", "brief", "AwaitingApproval")

    red.shell.omc("mutation", "approve", "brief", "-n", red.namespace, "--key", lead.key)
    red.shell.omc("key", "rotate", "default", "-n", red.namespace)

    eventually(lambda: red.cluster.get("Mutation", "brief")["status"].get("approvers") == ["lead"])
    new = red.cluster.secret("default")["OPENAI_API_KEY"]
    assert new != old
    assert [red.chat(token, shared_route.alias).status_code for token in (old, new)] == [200, 200]
