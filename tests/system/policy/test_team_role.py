"""A team from `omc team add` on, as a developer who has only the shipped role sees it."""

import json
import shlex

import pytest
import yaml

from tests.support.cluster import Cluster, manifest, unique
from tests.support.stack import Shell, clean_environment
from tests.support.team import Team
from tests.support.waiting import eventually


def shell_of(group, namespace, shell, folder):
    """The API server judges each request by the role of the group alone."""
    shell.kubectl("-n", namespace, "create", "serviceaccount", group)
    config = yaml.safe_load(shell.kubectl("config", "view", "--minify", "--flatten").stdout)
    config["users"][0]["user"] = {"token": shell.kubectl("-n", namespace, "create", "token", group).stdout.strip()}
    (path := folder / f"{group}.kubeconfig").write_text(yaml.safe_dump(config))
    environment = clean_environment(folder / "none") | {"KUBECONFIG": str(path)}
    return Shell(environment, shell.directory), Cluster(str(path), namespace)


@pytest.mark.embedded
def test_new_team_helps_itself(team, cluster, shell, repository, alice, gate, provider, stack, tmp_path):
    name, route = unique("red"), team.route(rpm=60)
    rival = {"namespace": cluster.namespace, "budget": {"usd": 3}}
    spec = {"serial": 1, "quotas": [rival], "signedKinds": ["Swarm"]}
    repository.follow()
    repository.sync({"policies/gate.yaml": [alice.sign(manifest("SecurityGate", "default", spec))]})
    repository.git("remote", "add", "origin", repository.origin)
    repository.git("config", "push.default", "current")
    admin = Shell(shell.environment, repository.directory)
    folder = f".teams/{name}/agents"

    printed = admin.omc("team", "add", name, "--quota", "5", "--group", f"system:serviceaccounts:{name}").stdout
    assert f"there is no namespace '{name}'" in admin.omc("plan", folder).stdout
    try:
        for step in (line for line in printed.splitlines() if line.startswith("  ")):
            admin.run(*shlex.split(step.replace("~/.ssh/id_ed25519", str(alice.key))))
        developer, own = shell_of("dev", name, admin, tmp_path)
        cluster.wait("VirtualKey", "default", namespace=name)

        def policy():
            return json.loads(own.get("ConfigMap", "godotz-report")["data"]["policy.json"])

        eventually(lambda: own.get("ConfigMap", "godotz-report"))
        eventually(lambda: all(policy().get(part) for part in ("sandboxes", "quota", "sources")))
        shown = developer.omc("team", "show").stdout
        assert all(words in shown for words in ("$5.00 per 1mo", route.alias, "60 rpm", f"{name}:", "1 of alice"))
        assert cluster.namespace not in shown + json.dumps(own.get("ConfigMap", "godotz-report"))
        own.patch("ConfigMap", "godotz-report", {"data": {"policy.json": "{}"}})
        eventually(lambda: policy().get("quota"))

        swarm = Team(own, provider, stack).swarm(route, [{"id": "only"}], budget={"usd": 0.5})
        (repository.directory / folder / "job.yaml").write_text(yaml.safe_dump(alice.sign(swarm)))
        (repository.directory / folder / "bare.yaml").write_text(
            yaml.safe_dump(swarm | {"metadata": {"name": "unsigned", "namespace": name}})
        )
        plan = json.loads(developer.omc("plan", folder, "-o", "json").stdout)
        assert plan == json.loads(admin.omc("plan", folder, "-o", "json").stdout)
        assert (plan["source"], plan["worstCaseUSD"], [it["name"] for it in plan["signatures"]]) == (
            name,
            1,
            ["unsigned"],
        )
        assert "SecurityGate 'default' is left out" in developer.omc("plan", "policies", "-n", name).stdout
        assert "openai/glm-5.1" in developer.omc("swarm", "run", f"{folder}/job.yaml", "--dry-run").stdout
        developer.omc("sign", f"{folder}/bare.yaml", "--key", alice.key)
        assert developer.omc("verify", folder).stdout.count("signed by alice") == 2
        checks = {it["name"]: it["verdict"] for it in json.loads(developer.omc("doctor", "-o", "json").stdout)}
        assert {checks[each] for each in ("cluster", "crds", "namespace", "quota", "trust", "objects")} == {"ok"}

        assert "alice" in developer.omc("trust", "list").stdout

        own.http.delete(own.path("ConfigMap", "godotz-report"))
        eventually(lambda: own.get("ConfigMap", "godotz-report"))
    finally:
        for kind, each in (("GitSource", name), ("GitSource", repository.name), ("Sandbox", name), ("Namespace", name)):
            cluster.http.delete(cluster.path(kind, each))


def test_source_is_confined_by_its_option(cluster, shell, repository):
    repository.push({"key.yaml": [manifest("VirtualKey", "default", {"budget": {"usd": 1}}, "default")]})

    added = shell.omc(
        "source", "add", repository.name, repository.origin, "--namespaces", f"{cluster.namespace},other", status=1
    )
    cluster.delete("GitSource", repository.name)

    assert f"is confined to {cluster.namespace}, other" in added.stderr


@pytest.mark.embedded
def test_viewer_reads_and_has_no_secrets(team, cluster, shell, tmp_path):
    team.key()
    subject = f"--serviceaccount={cluster.namespace}:guest"
    shell.kubectl("-n", cluster.namespace, "create", "rolebinding", "guest", "--clusterrole=godotz-viewer", subject)
    _, guest = shell_of("guest", cluster.namespace, shell, tmp_path)

    eventually(lambda: guest.get("ConfigMap", "godotz-report"))

    assert guest.names("VirtualKey") == ["default"]
    assert guest.http.get(guest.path("Secret")).status_code == 403
    assert guest.http.delete(guest.path("VirtualKey", "default")).status_code == 403
