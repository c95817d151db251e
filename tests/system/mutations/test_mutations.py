"""A Mutation from its proposal to its promotion."""

import json

import pytest

from tests.support.cluster import condition, manifest
from tests.support.lab import BETTER, POOR, REWRITTEN, Lab, case, prompted
from tests.support.signers import Person
from tests.support.stand_ins.provider import Answer
from tests.support.team import CALL_USD, keep_history
from tests.support.waiting import eventually


def approve(shell, team, name, person, **options):
    return shell.omc("mutation", "approve", name, "--key", person.key, "-n", team.namespace, **options)


def test_minor_gain_is_promoted_and_a_run_in_flight_keeps_its_version(team, cluster, route, shell, stack):
    lab = Lab(team, route)
    agents = [{"id": "first"}, {"id": "writer", "prompt": POOR, "deps": ["first"]}]
    evaluation = {"cases": [case(number) for number in range(5)], "maxConcurrency": 5}
    with route.holding(lambda request: "question" not in request.user):
        team.start(route, agents, evaluation=evaluation)
        route.wait_for(1)

        patch = json.dumps(prompted(BETTER))
        shown = shell.omc("mutation", "propose", "job", "--patch", patch, "--name=kind", "-w", "-n", team.namespace)

    assert f"-{POOR}\n+{BETTER}" in shown.stdout
    assert "Gain +1.000, with confidence 0.9541. The verification cost $0.001." in shown.stdout
    team.ended()
    assert (team.output("writer"), lab.prompt_in_force()) == ("wrong", BETTER)
    swarm = cluster.get("Swarm", "job")
    assert swarm["spec"]["agents"][1]["prompt"] == POOR
    assert swarm["status"]["promoted"] == [{"field": "agents.writer.prompt", "before": POOR, "after": BETTER}]
    eventually(lambda: [name for name in cluster.names("SwarmRun") if not name.startswith("live")] == ["job-1"])
    assert "No GitSource" in lab.written_back("kind", "NoSource")
    keep_history(stack, "write-back", 'WorkflowType = "MutationWriteBack"')

    cluster.delete("Mutation", "kind")
    assert lab.prompt_in_force() == BETTER


def test_each_scorer_tells_the_better_from_the_worse(lab, team, sandbox):
    judge = team.claude()
    judge.script = lambda request: json.dumps({"score": 0.9 if "right" in request.user else 0.2})
    lab.route.script = lambda request: '"right"' if "kindly" in request.system else "wrong"
    expectations = [
        {"exact": '"right"'},
        {"contains": "igh"},
        {"regex": "^.r.*t.$"},
        {"schema": {"type": "string"}},
        {"cmd": "grep -q right"},
        {"judge": "Is it correct?"},
    ]
    cases = [case(number, **expect) for number, expect in enumerate(expectations)]
    lab.start(cases, evaluation={"judgeModel": judge.alias}, sandbox=sandbox())

    report = lab.outcome(lab.propose(BETTER), "Promoted")["report"]

    assert [(each["incumbent"], each["candidate"]) for each in report["cases"]] == [(0, 1)] * 5 + [(0.2, 0.9)]
    assert report["costUSD"] == pytest.approx(14 * CALL_USD)


def test_what_shows_no_gain_is_never_promoted(lab, cluster):
    lab.start()
    assert "+0.000" in lab.outcome(lab.propose(f"{POOR} now"), "Rejected", "NoImprovement")["message"]

    lab.start([case(0), case(1), case(2, held_out=True, contains="r"), case(3, held_out=True, contains="r")])
    assert "on 2 cases" in lab.outcome(lab.propose(BETTER), "Rejected", "NoImprovement")["message"]

    lab.start(1)
    assert "that takes 2" in lab.outcome(lab.propose(BETTER), "Inconclusive", "TooFewCases")["message"]

    lab.start(evaluation={"budget": {"usd": CALL_USD}})
    assert "evaluation.budget" in lab.outcome(lab.propose(BETTER), "Inconclusive", "BudgetExceeded")["message"]

    lab.start([case(number, judge="Is it correct?") for number in range(2)], evaluation={"judgeModel": lab.route.alias})
    lab.outcome(lab.propose(BETTER), "Inconclusive", "EchoChamber")

    lab.start()
    lab.route.script = lambda request: "right" if "kindly" in request.system else Answer("no", status=400)
    lab.outcome(lab.propose(BETTER), "Inconclusive", "ProviderError")
    assert "promoted" not in cluster.get("Swarm", "job")["status"]


def test_trial_has_no_cache_network_secret_or_notification(lab, team, cluster, sandbox, site):
    team.redeploy(lab.route, team.deployment(lab.route), cacheTTL="10m")
    allowed, site.pages["/hook"] = {"godotz.ai/allow-hosts": "127.0.0.1"}, b"ok"
    values = {"url": f"{site.url}/hook", "TOKEN": "hunter2"}
    cluster.apply(manifest("Secret", "chat", annotations=allowed, stringData=values))
    sandbox_name = sandbox(network={"allow": [site.url.removeprefix("http://")]}, secrets=["TOKEN"])
    reach = f'python3 -c "import urllib.request as r; r.urlopen(\'{site.url}/hook\')" || echo "cut off${{TOKEN}}"'
    agents = [{"id": "writer"}, {"id": "sender", "deps": ["writer"], "cmd": reach, "secrets": ["TOKEN"]}]
    notify = {"webhookSecretRef": {"name": "chat"}, "events": ["Succeeded"]}
    evaluation = {"cases": [case(0, exact="cut off")]}
    team.start(lab.route, agents, input=None, sandbox=sandbox_name, notify=notify, evaluation=evaluation)

    for name in ("first", "second"):
        cluster.apply(manifest("SwarmRun", name, {"swarm": "job", "trial": {"case": 0}}))
        assert team.ended(name=name)["status"]["score"] == 1

    assert (len(lab.route.requests), site.requests) == (2, [])


def test_large_change_waits_for_an_approval_which_lapses_with_its_base(lab, team, cluster, shell, alice, stack):
    lab.start()
    name = lab.propose(REWRITTEN)
    assert "of the words" in lab.outcome(name, "AwaitingApproval")["message"]
    shown = json.loads(shell.omc("mutation", "diff", name, "-n", team.namespace, "-o", "json").stdout)["report"]
    assert (shown["changes"][0]["after"], len(shown["cases"]), shown["costUSD"]) == (REWRITTEN, 2, 4 * CALL_USD)

    approve(shell, team, name, Person(shell.directory, "stranger"))
    assert "not in" in lab.outcome(name, "AwaitingApproval")["message"]

    with stack.paused("operator"):
        approve(shell, team, name, alice, status=1)
        cluster.apply(lab.swarm(3))
    eventually(lambda: len(lab.outcome(name, "AwaitingApproval")["report"]["cases"]) == 3)
    assert "lapsed" in lab.outcome(name, "AwaitingApproval")["message"]

    assert "Signed. Promoted" in approve(shell, team, name, alice).stdout
    assert (lab.outcome(name, "Promoted")["approvers"], lab.prompt_in_force()) == (["alice"], REWRITTEN)


def test_approval_covers_neither_another_patch_nor_a_forged_report(lab, team, cluster, shell, alice):
    lab.start(0)
    first, second = lab.propose(BETTER), lab.propose(REWRITTEN)
    assert "unmeasured" in lab.outcome(first, "AwaitingApproval")["message"]
    status = lab.outcome(second, "AwaitingApproval")

    cluster.patch("Mutation", second, {"status": {"phase": "Promoted", "approvers": ["alice"]}})
    eventually(lambda: cluster.get("Mutation", second)["status"]["phase"] == status["phase"])
    assert "Unmeasured" in approve(shell, team, first, alice).stdout
    cluster.patch(
        "Mutation", second, {"metadata": {"annotations": cluster.get("Mutation", first)["metadata"]["annotations"]}}
    )

    eventually(lambda: "lapsed" in lab.outcome(second, "AwaitingApproval")["message"])
    assert lab.prompt_in_force() == BETTER


def test_small_edits_do_not_add_up_unapproved(lab):
    lab.route.script = lambda request: "+" * (len(request.system.split()) - len(POOR.split())) + "."
    small, larger = f"{POOR} a b", f"{POOR} a b c d"
    lab.start([case(number, contains="+" * length) for number, length in enumerate([2, 2, 2, 4, 4, 4])])

    assert lab.outcome(lab.propose(small), "Promoted")["report"]["gain"] == 0.5
    status = lab.outcome(lab.propose(larger), "AwaitingApproval")

    assert status["report"]["changes"][0]["before"] == small
    assert "33% of the words" in status["message"]


def test_shared_prompt_is_measured_on_each_swarm_that_uses_it(lab, cluster):
    cluster.apply(
        manifest("ConfigMap", "texts", data={"writer": POOR}), manifest("ConfigMap", "other", data={"a": "b"})
    )
    from_map = {"prompt": None, "promptFrom": {"name": "texts", "key": "writer"}}
    cluster.apply(lab.swarm(agent=from_map, name="second"))
    lab.start(agent=from_map)

    status = lab.outcome(lab.propose({"data": {"writer": BETTER}}, "ConfigMap", "texts"), "Promoted")

    assert {each["swarm"] for each in status["report"]["cases"]} == {"job", "second"}
    assert lab.prompt_in_force() == BETTER
    lab.outcome(lab.propose({"data": {"a": "c"}}, "ConfigMap", "other"), "Rejected", "Forbidden")


def test_fallback_of_a_route_is_tried_on_trials_alone_and_needs_an_approval(lab, team, shell, alice):
    spare = team.route()
    spare.script = lambda request: "right"
    lab.route.script = lambda request: Answer("down", status=401)
    lab.start(0)
    name = lab.propose({"fallbacks": [spare.alias]}, "ModelRoute", lab.route.name)
    assert "shared by all namespaces" in lab.outcome(name, "AwaitingApproval")["message"]
    lab.start()
    change = {"target": {"kind": "ModelRoute", "name": lab.route.name}, "patch": {"fallbacks": [spare.alias]}}
    trial = lab.run(trial={"case": 0, "change": change})
    assert (team.output("writer", trial), team.chat(team.key(), lab.route.alias).status_code) == ("right", 502)

    lab.start(0)
    name = lab.propose({"fallbacks": [spare.alias]}, "ModelRoute", lab.route.name)
    lab.outcome(name, "AwaitingApproval")
    approve(shell, team, name, alice)

    token = team.key()
    eventually(lambda: team.chat(token, lab.route.alias).status_code == 200)


def test_agents_propose_as_often_as_the_gate_allows(lab, cluster, gate):
    gate(mutations={"proposalsPerHour": 1})
    proposal = ("propose_mutation", {"patch": prompted(BETTER), "rationale": "Trust me."})
    lab.route.script = lambda request: "done" if "submitted" in request.user else Answer("", tool_calls=[proposal])
    lab.start(0, agent={"tools": ["propose_mutation"]})

    reasons = [condition(cluster.get("SwarmRun", lab.run()), "Proposed")["reason"] for _ in range(2)]

    assert reasons == ["Submitted", "RateLimited"]
    (name,) = cluster.names("Mutation")
    assert lab.outcome(name, "AwaitingApproval")["report"]["changes"][0]["after"] == BETTER


def test_evolve_never_sees_a_held_out_case_and_submits_its_winner(lab, team, shell):
    writer = team.route()
    errors = [Answer("no", status=400)]  # one provider error does not end the search
    writer.script = lambda request: errors.pop() if errors else f"```\n{BETTER}\n```"
    lab.start([case(0), case(1), case("-secret-1", held_out=True), case("-secret-2", held_out=True)])
    evolve = ("evolve", "job", "--model", writer.alias, "-n", team.namespace)

    assert "budget is spent" in shell.omc("mutation", *evolve, "--budget", CALL_USD, "--archive=first", status=1).stderr
    shown = shell.omc(*evolve, "--wait").stdout

    assert ": Promoted" in shown
    assert "q0" in writer.requests[0].user
    assert not any("secret" in json.dumps(request.body) for request in writer.requests)
    (archive,) = (json.loads(path.read_text()) for path in (shell.directory / ".omc/evolve").iterdir())
    assert [(each["parents"], each["score"], each["prompts"]) for each in archive["candidates"]] == [
        ([], 0, {"writer": POOR}),
        ([0], 1, {"writer": BETTER}),
    ]
