"""A stack is filled, backed up and stopped. An empty one gets the backup as a chart install would.

That is, through `kubectl exec`, with no more rights than the chart gives the operator's ServiceAccount.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from godotz.common.settings import Setting
from tests.support.charts import render
from tests.support.cluster import SYSTEM, Cluster, condition, manifest
from tests.support.forges.gitea import Project
from tests.support.lab import BETTER, Lab
from tests.support.signers import Person, set_trust
from tests.support.stack import Shell, Stack, clean_environment
from tests.support.stand_ins import kubectl_exec
from tests.support.team import CALL_USD, Team
from tests.support.waiting import eventually

NAMESPACE = "team-a"
PAUSED = "team-b"
FILE = "backup.tgz"
LISTENING = {
    "input": None,
    "workspace": {"repository": "app"},
    "trigger": {"events": [{"type": "IssueLabeled", "label": "agent"}]},
}

pytestmark = pytest.mark.embedded


@pytest.fixture(scope="module")
def restored(tmp_path_factory, provider, gitea_server):
    folder = tmp_path_factory.mktemp("backup")
    source, target = Stack(folder / "source"), Stack(folder / "target")
    with ExitStack() as running, ThreadPoolExecutor() as pool:
        running.callback(source.down)
        running.callback(target.down)
        source.up()
        starting = pool.submit(target.up)  # now, since each picks its ports among those that are free
        old = fill(team_on(source, provider, running), source, folder, gitea_server)
        stopping = pool.submit(source.down)
        starting.result()
        team, operator = team_on(target, provider, running), target.pid("operator")
        said = as_with_the_chart(target, team.cluster, folder).omc("restore", FILE).stdout
        assert target.pid("operator") == operator  # or its container would have ended, and the restore with it
        stopping.result()
        shell = target.shell(folder)
        yield SimpleNamespace(old=old, team=team, cluster=team.cluster, stack=target, shell=shell, said=said)
        assert "Traceback" not in target.log("operator"), target.log("operator")[-5000:]


def team_on(stack, provider, running):
    cluster = Cluster(stack.settings[Setting.KUBECONFIG], NAMESPACE)
    running.enter_context(closing(cluster.http))
    return Team(cluster, provider, stack)


def fill(team, stack, folder, gitea):
    cluster, shell, alice = team.cluster, stack.shell(folder), Person(folder, "alice")
    cluster.apply(manifest("Namespace", NAMESPACE))
    cluster.apply(manifest("GitSource", "agents", {"url": "file:///nowhere", "suspend": True}))
    routes = {name: team.route(name=name) for name in ("spend", "job", "finished", "chain", "forge")}
    old = SimpleNamespace(routes=routes, project=Project(gitea), token=team.key("spender"))
    team.key()
    team.chat(old.token, routes["spend"].alias).raise_for_status()

    other = Team(Cluster(stack.settings[Setting.KUBECONFIG], PAUSED), None, stack)
    with closing(other.cluster.http):
        other.cluster.apply(manifest("Namespace", PAUSED))
        old.paused_token = other.key()
    shell.omc("pause", "-n", PAUSED, "--reason", "the bill")

    set_trust(cluster, alice.line)
    cluster.apply(alice.sign(manifest("SecurityGate", "default", {"serial": 1, "mutations": {"confidence": 0.7}})))
    old.replay = alice.sign(manifest("Sandbox", "deleted", {"serial": 1, "isolation": ["none"]}))
    for name in ("default", "deleted"):
        cluster.apply(alice.sign(manifest("Sandbox", name, {"serial": 2})))
        cluster.wait("Sandbox", name)
    cluster.delete("Sandbox", "deleted")

    old.project.connect(cluster, stack)
    team.start(routes["forge"], [{"id": "triager"}], name="forge", **LISTENING)
    for name in ("finished", "deleted"):
        team.start(routes["finished"], [{"id": "essayist"}], name=name, memory={})
    lab = Lab(team, routes["job"])
    lab.start()
    lab.outcome(lab.propose(BETTER, name="kind"), "Promoted")
    team.ended(name="finished-1")
    team.ended(name="deleted-1")
    cluster.delete("SwarmRun", "deleted-1")
    cluster.wait("Swarm", "forge")
    old.forge_run = run_for_a_label(team, old.project)

    with routes["chain"].holding(lambda request: request.system == "second"):
        team.start(routes["chain"], [{"id": "first"}, {"id": "second", "deps": ["first"]}], name="chain")
        routes["chain"].wait_for(2)
        cluster.wait("SwarmRun", "chain-1", "Running")
        eventually(lambda: len(story(team, "finished-1")) == 3)
        old.story, old.uid = story(team, "finished-1"), cluster.get("SwarmRun", "finished-1")["metadata"]["uid"]
        shell.omc("backup", FILE)
    run_for_a_label(team, old.project)
    team.ended(name="chain-1")
    old.calls = {name: len(route.requests) for name, route in routes.items()}
    return old


def as_with_the_chart(stack, cluster, folder):
    """The shell of an administrator who has a kubeconfig and nothing else."""
    own = stack.shell(folder)
    kinds = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")
    rights = [each for (kind, name), each in render({}).items() if kind in kinds and name == "godotz-operator"]
    own.kubectl("apply", "-n", SYSTEM, "-f", "-", stdin=yaml.safe_dump_all(rights))
    token = cluster.http.post(f"/api/v1/namespaces/{SYSTEM}/serviceaccounts/godotz-operator/token", json={"spec": {}})
    kubeconfig = yaml.safe_load(Path(stack.settings[Setting.KUBECONFIG]).read_text())
    kubeconfig["users"][0]["user"]["token"] = token.json()["status"]["token"]
    (folder / "pod.kubeconfig").write_text(json.dumps(kubeconfig))
    bare = clean_environment(folder / "no-home")
    in_pod = own.environment | bare | {"KUBECONFIG": folder / "pod.kubeconfig"}
    path = kubectl_exec.install(folder / "bin", stack.home.search_path(), in_pod)
    return Shell(bare | {"KUBECONFIG": stack.settings[Setting.KUBECONFIG], "PATH": path}, folder)


def forge_runs(cluster):
    return {name for name in cluster.names("SwarmRun") if name.startswith("forge-")}


def run_for_a_label(team, project):
    known = forge_runs(team.cluster)
    project.label(issue := project.open_issue(), "agent")
    (name,) = eventually(lambda: forge_runs(team.cluster) - known)
    assert team.ended(name=name)["spec"]["input"]["event"]["number"] == issue.number
    return name


def story(team, run):
    events = [event for kind in ("run", "model") for event in team.audited(kind)]
    return [event for event in events if event["lineage"] and event["lineage"][0][0].split("/")[1] == run]


def new_calls(restored, name):
    return [request.system for request in restored.old.routes[name].requests[restored.old.calls[name] :]]


def test_signed_serial_cannot_be_replayed(restored):
    assert restored.cluster.wait("Sandbox", "default")["status"]["signers"] == ["alice"]

    restored.cluster.apply(restored.old.replay)

    assert eventually(lambda: condition(restored.cluster.get("Sandbox", "deleted")))["reason"] == "StaleSerial"


def test_no_finished_run_starts_again_and_its_outputs_are_there(restored):
    cluster, shell = restored.cluster, restored.shell
    run = restored.team.ended(name="finished-1")
    for name in ("finished", "deleted"):
        cluster.wait("Swarm", name, "Triggered")

    assert (run["metadata"]["uid"] != restored.old.uid, run["status"]["costUSD"]) == (True, CALL_USD)
    assert ("deleted-1" in cluster.names("SwarmRun"), new_calls(restored, "finished")) == (False, [])
    assert restored.team.output("essayist", "finished-1")
    assert "daily/" in shell.omc("memory", "search", "essayist", "-n", NAMESPACE).stdout


def test_run_in_flight_has_failed_and_a_retry_keeps_its_finished_work(restored):
    assert restored.team.failure("chain-1")[0] == "Interrupted"
    assert "chain-1" in restored.said

    restored.cluster.apply(manifest("SwarmRun", "again", {"swarm": "chain", "retryOf": "chain-1"}))

    restored.team.ended(name="again")
    assert new_calls(restored, "chain") == ["second"]


def test_pause_is_back_and_outlasts_a_gateway(restored):
    team, route = restored.team, restored.old.routes["spend"]
    assert f"omc resume -n {PAUSED}" in restored.said
    restored.stack.kill("gateway")
    restored.stack.wait_until_ready("gateway")

    def answer():
        response = team.chat(restored.old.paused_token, route.alias)
        return response.status_code != 401 and [response]  # until the operator has registered the key

    (refused,) = eventually(answer)

    assert (refused.status_code, "the bill" in refused.text) == (503, True)


def test_promotion_stands_and_is_not_measured_again(restored):
    lab = Lab(restored.team, restored.old.routes["job"])
    lab.outcome("kind", "Promoted")

    assert (lab.prompt_in_force(), new_calls(restored, "job")) == (BETTER, [BETTER])


def test_trials_answers_can_still_be_read(restored):
    shown = restored.shell.omc("mutation", "answers", "kind", "-n", NAMESPACE, "-o", "json").stdout

    assert [each["output"] for each in json.loads(shown)] == ["wrong", "right"] * 2


def test_no_forge_event_starts_a_second_run(restored):
    """One label had its run before the backup, and one after it."""
    restored.cluster.patch("Repository", "app", {"spec": {"interval": "1s"}})
    restored.cluster.wait("Swarm", "forge", "Listening")

    name = run_for_a_label(restored.team, restored.old.project)

    assert (forge_runs(restored.cluster), new_calls(restored, "forge")) == ({restored.old.forge_run, name}, ["triager"])


def test_audit_chain_verifies_and_tells_nothing_twice(restored):
    restored.team.ended(name="finished-1")

    assert json.loads(restored.shell.omc("audit", "verify", "-o", "json").stdout)["anchoredAt"]
    told = json.loads(restored.shell.omc("audit", "story", "finished-1", "-n", NAMESPACE, "-o", "json").stdout)
    assert sorted(each["id"] for each in told) == sorted(each["id"] for each in restored.old.story)


def test_objects_keep_their_field_managers_and_the_operator_no_extra_rights(restored):
    source = restored.cluster.get("GitSource", "agents")["metadata"]

    assert [each["manager"] for each in source["managedFields"] if "f:spec" in each["fieldsV1"]] == ["test"]
    for kind in ("clusterroles", "clusterrolebindings"):
        assert restored.cluster.http.get(f"/apis/rbac.authorization.k8s.io/v1/{kind}/godotz-restore").status_code == 404


def test_token_works_and_spend_is_neither_forgotten_nor_lowered_by_a_second_restore(restored):
    team, route = restored.team, restored.old.routes["spend"]
    restored.cluster.wait("VirtualKey", "spender")
    restored.cluster.wait("ModelRoute", "spend")
    assert team.spent("spender") == CALL_USD
    team.chat(restored.old.token, route.alias).raise_for_status()

    restored.shell.omc("restore", FILE)

    team.chat(restored.old.token, route.alias).raise_for_status()
    eventually(lambda: team.spent("spender") == pytest.approx(3 * CALL_USD))
    eventually(lambda: [each["actor"] for each in team.audited("restore", "")] == ["unknown", "admin"])
