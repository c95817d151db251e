"""A promotion beside git and people, and how it is undone."""

import pytest
import yaml

from tests.support.cluster import condition, manifest, unique
from tests.support.lab import BETTER, POOR
from tests.support.waiting import eventually


@pytest.fixture
def declared(lab, repository):
    """Its text."""
    text = "# The team's writer.\n" + yaml.safe_dump(lab.swarm(input={"goal": "win"}), sort_keys=False, width=200)
    repository.push({"job.yaml": (text := text.replace(POOR, f"{POOR}  # keep it short"))})
    return text


def in_git(repository, branch="main"):
    return repository.git("--git-dir", repository.origin, "show", f"{branch}:job.yaml") + "\n"


def in_sync(cluster):
    return condition(cluster.get("Swarm", "job"), "InSync")


def test_promotion_is_committed_and_a_rollback_holds_against_git(lab, team, cluster, repository, declared, shell):
    repository.follow()
    team.ended()

    lab.outcome(name := lab.propose(BETTER), "Merged")

    assert in_git(repository) == declared.replace(POOR, f'"{BETTER}"')
    spec = cluster.get("Mutation", name)["spec"]
    cluster.delete("Mutation", name)
    cluster.apply(manifest("Mutation", name, spec))
    away = repository.origin.rename(repository.origin.with_suffix(".away"))
    shell.omc("mutation", "rollback", name, "-n", team.namespace)
    assert (lab.prompt_in_force(), cluster.get("Swarm", "job")["spec"]["agents"][0]["prompt"]) == (POOR, BETTER)

    cluster.patch("Mutation", name, {"spec": {"rollback": False}})
    lab.outcome(name, "RolledBack")
    away.rename(repository.origin)
    eventually(lambda: cluster.get("Swarm", "job")["spec"]["agents"][0]["prompt"] == POOR)
    assert in_git(repository) == declared.replace(POOR, f'"{POOR}"')
    assert [run for run in cluster.names("SwarmRun") if run.startswith("job")] == ["job-1"]
    assert "rolled back before" in lab.outcome(lab.propose(BETTER), "AwaitingApproval")["message"]


def test_protected_branch_gets_a_branch_from_a_source_that_applies_nothing(lab, cluster, repository, declared):
    (hook := repository.origin / "hooks/update").write_text('#!/bin/sh\n[ "$1" != refs/heads/main ]\n')
    hook.chmod(0o755)
    repository.follow(apply=False)
    cluster.wait("GitSource", repository.name, "WriteBackOnly")
    assert cluster.names("Swarm") == []
    lab.start()

    name = lab.promote(BETTER)

    branch = lab.written_back(name, "Branched").rpartition(" ")[2].rstrip(".")
    assert (in_git(repository), BETTER in in_git(repository, branch)) == (declared, True)
    eventually(lambda: f"Merge the branch {branch}." in in_sync(cluster).get("message", ""))
    cluster.apply(yaml.safe_load(in_git(repository, branch)))
    lab.outcome(name, "Merged")
    eventually(lambda: not in_sync(cluster))


def test_rollback_removes_its_branch_and_a_late_merge_shows(lab, team, cluster, repository, declared, shell):
    repository.follow(apply=False, writeBack="Branch")
    cluster.wait("GitSource", repository.name, "WriteBackOnly")
    lab.start()
    name = lab.promote(BETTER)
    branch = lab.written_back(name, "Branched").rpartition(" ")[2].rstrip(".")
    proposed = in_git(repository, branch)

    shell.omc("mutation", "rollback", name, "-n", team.namespace)

    assert f"The branch {branch} is removed." in lab.written_back(name, "NothingToWrite")
    assert branch not in repository.git("--git-dir", repository.origin, "branch")
    eventually(lambda: len(team.audited("mutation")) == 2)
    assert team.audited("mutation")[1]["details"]["vouchedBy"] == "APIServer"
    (file := shell.directory / "proposed.yaml").write_text(proposed)
    assert "so runs would use the value from before" in shell.omc("plan", file).stdout
    cluster.apply(yaml.safe_load(proposed))
    eventually(lambda: in_sync(cluster).get("reason") == "RolledBack")
    assert "runs use the value from before. Revert it" in shell.omc("plan", file).stdout


def test_persons_edit_wins_on_the_same_field_and_only_there(lab):
    lab.start()
    name = lab.promote(BETTER)

    lab.start(budget={"usd": 1})
    assert lab.prompt_in_force() == BETTER
    lab.start(agent={"prompt": "Mine."})
    assert lab.prompt_in_force() == "Mine."

    lab.outcome(name, "RolledBack", "Overridden")
    lab.start()
    assert lab.prompt_in_force() == POOR


def test_live_runs_that_regress_roll_it_back(lab, cluster):
    def overfitted(request):
        is_benchmark = "question" in request.body["messages"][1]["content"]
        return '"right"' if ("kindly" in request.system) == is_benchmark else "{"

    lab.route.script = overfitted
    lab.start([{"input": {"question": n}, "expect": {"contains": "right"}} for n in (1, 2)], {"outputs": ["a.json"]})
    lab.run()
    name = lab.promote(BETTER)

    def fails_or_is_rolled_back():
        cluster.apply(manifest("SwarmRun", run := unique("live"), {"swarm": "job"}))
        eventually(lambda: "finishedAt" in cluster.get("SwarmRun", run)["status"])
        return cluster.get("Mutation", name)["status"]["phase"] == "RolledBack"

    eventually(fails_or_is_rolled_back)
    assert "runs have failed since, and 0 of 1 before" in lab.outcome(name, "RolledBack", "Regressed")["message"]
    assert lab.prompt_in_force() == POOR


def test_killed_operator_leaves_one_whole_version_and_pays_for_no_trial_twice(lab, team, cluster, stack):
    agents = [{"id": id_, "prompt": POOR} for id_ in ("other", "writer")]
    cluster.apply(team.swarm(lab.route, agents, input=None, evaluation=lab.swarm()["spec"]["evaluation"]))
    with lab.route.holding():
        name = lab.propose({"agents": [agent | {"prompt": BETTER} for agent in agents]})
        lab.route.wait_for(8)
        stack.kill("operator")
    lab.outcome(name, "Promoted")
    assert len(lab.route.requests) == 8

    cluster.patch("Mutation", name, {"spec": {"rollback": True}})
    stack.kill("operator")

    lab.outcome(name, "RolledBack")
    lab.run()
    assert [request.system for request in lab.route.requests[8:]] == [POOR, POOR]
