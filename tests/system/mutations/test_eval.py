"""`omc eval`, and what a Mutation's trials have answered."""

import json
import signal
from xml.etree import ElementTree

import pytest

from tests.support.lab import BETTER, POOR, case
from tests.support.team import CALL_USD
from tests.support.waiting import eventually


def named(name, **fields):
    return case(name, **fields) | {"name": name}


def test_captured_run_becomes_a_case_that_ci_runs_from_the_file(lab, team, cluster, shell):
    lab.start(0, agent={"prompt": BETTER})
    token = "ghp_" + "a" * 36
    run = lab.run(input={"question": f"Is {token} valid?"})
    file = shell.directory / "job.yaml"
    spec = f"virtualKey: default\ndefaults: {{model: {lab.route.alias}}}  # ours\nagents:\n  - id: writer\n"
    file.write_text(f"# The job\nname: unapplied\n{spec}    prompt: {BETTER}\n")
    here = ("-n", team.namespace)

    assert "masked" in shell.omc("eval", "capture", run, "--name=valid", "--to", file, *here).stderr
    shell.omc("eval", "capture", run, "--name=other", "--expect=contains=no", "--held-out", "--to", file, *here)
    assert ("# The job" in file.read_text(), "# ours" in file.read_text(), token in file.read_text()) == (1, 1, 0)

    passed = json.loads(shell.omc("eval", "run", file, "--case=valid", "-o", "json", *here).stdout)
    assert (passed["passed"], passed["costUSD"], passed["trials"][0]["output"]) == (True, CALL_USD, "right")
    shown = shell.omc("eval", "run", file, "--min-score=0.6", "--junit=out/eval.xml", *here, status=1).stdout
    assert "Score 0.50" in shown
    suite = ElementTree.parse(shell.directory / "out/eval.xml").find("testsuite")
    assert [(it.get("name"), it.findtext("system-out")) for it in suite] == [("valid", "right"), ("other", "")]
    assert suite.get("failures") == "1"
    assert "> right" in shell.omc("eval", "show", "--case=other", "--held-out").stdout
    eventually(lambda: cluster.names("SwarmRun") == [run])


def test_variants_are_compared_within_one_budget(lab, team, shell):
    other = team.route()
    other.script = lambda request: "right" if "qa" in request.user else "wrong"
    lab.start([named("a"), named("b")], evaluation={"maxConcurrency": 1})
    compare = ("eval", "compare", "job", "--prompt", BETTER, "--model", f"writer={other.alias}", "-n", team.namespace)

    result = json.loads(shell.omc(*compare, "-o", "json").stdout)

    assert [it["score"]["value"] for it in result["variants"]] == [0, 0.5, 1]
    assert [it["gain"] and it["gain"]["value"] for it in result["variants"]] == [None, 0.5, 1]
    assert result["costUSD"] == pytest.approx(6 * CALL_USD)
    assert "Raise --budget" in shell.omc(*compare, "--budget", CALL_USD, status=3).stdout
    assert (len(lab.route.requests), len(other.requests)) == (4, 2)


def test_case_is_scored_on_its_own_files_without_a_forge(lab, team, sandbox, shell):
    workspace = {"files": {"check.sh": "#!/bin/sh\ngrep -q fixed a.txt\n", "a.txt": "broken\n"}}
    own = {
        "input": {"event": {"number": 1}},
        "workspace": workspace,
        "expect": {"cmd": "! grep -q event && ./check.sh"},
    }
    agent = {"cmd": "echo fixed > a.txt; echo done"}
    trigger = {"events": [{"type": "IssueOpened"}]}
    team.cluster.apply(lab.swarm([own], agent, sandbox=sandbox(), workspace={"repository": "none"}, trigger=trigger))

    (trial,) = json.loads(shell.omc("eval", "run", "job", "-o", "json", "-n", team.namespace).stdout)["trials"]

    assert (trial["score"], "+fixed" in trial["patch"]) == (1, True)


@pytest.mark.parametrize(("words", "stop"), [(("eval", "run"), signal.SIGTERM), (("evolve",), signal.SIGINT)])
def test_command_that_is_stopped_leaves_no_run(lab, team, cluster, shell, words, stop):
    lab.start()
    command = ["omc", *words, "job", "-n", team.namespace]
    with lab.route.holding(), shell.start(*command) as process:
        try:
            lab.route.wait_for(2)
        finally:
            process.send_signal(stop)
        assert process.wait() == 130

    eventually(lambda: cluster.names("SwarmRun") == [])


def test_only_the_better_rival_is_promoted_and_the_others_answers_can_be_read(lab, team, shell):
    lab.start([named(name) for name in "abcd"])
    with lab.route.holding():
        poor, kind = lab.propose(f"{POOR} now"), lab.propose(BETTER)
        eventually(lambda: len(lab.cluster.names("SwarmRun")) == 12)

    assert lab.outcome(kind, "Promoted")["report"]["rivals"] == [poor]
    assert lab.outcome(poor, "Rejected", "NoImprovement")["report"]["beatenBy"] == kind
    assert len(lab.route.requests) == 12
    shown = shell.omc("mutation", "answers", poor, "--case=b", "-n", team.namespace).stdout
    assert "job, case b, candidate: score 0, $0.00005\nOutput:\n> wrong" in shown
