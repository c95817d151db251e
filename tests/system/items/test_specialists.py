"""A plan for specialists on the whole stack, and the Swarm that it is promoted to."""

import json

from tests.support.coding_agents.scripts import ACP_AGENT
from tests.support.scripts import PLANNER, asked, review, scripted
from tests.support.waiting import eventually

APPEND = "echo {{item.id}} >> log; echo made {{item.id}}; cat /inputs/back/*/output.md 2>/dev/null || true"
AGENTS = [
    PLANNER,
    {"id": "back", "deps": ["planner"], "description": "Python services and SQL.", "cmd": APPEND},
    {"id": "front", "deps": ["planner"], "description": "React pages.", "cmd": APPEND},
    {"id": "mobile", "deps": ["planner"], "description": "Swift apps."},
    {"id": "last", "deps": ["back", "front", "mobile"], "cmd": "cat log /inputs/front/0/output.md"},
]
ITEMS = [
    {"id": "page", "task": "A React page for {{input.goal}}", "dependsOn": ["api"], "priority": 9, "files": ["./log"]},
    {"id": "api", "agent": "back", "files": ["/workspace/log"]},
    {"id": "urgent", "agent": "front", "priority": 5, "files": ["l*"]},
]
RESULT = ["urgent", "api", "page", "made page", "made api"]


def test_specialists_take_turns_on_a_file_and_their_plan_runs_again_with_no_planning_call(
    team, route, sandbox, repository, shell, tmp_path
):
    def omc(*arguments, **options):
        return shell.omc(*arguments, "-n", team.namespace, **options)

    repository.push({"log": ""})
    scripted(route, planner=[json.dumps([{"agent": "bakc"}]), json.dumps(ITEMS)])

    team.start(route, AGENTS, sandbox=sandbox(), workspace={"git": {"url": str(repository.origin)}})

    team.ended()
    first, correction = asked(route, "planner")
    assert all(text in first for text in ("Swift apps.", '"priority"', '"files"', '"dependsOn"'))
    assert "did you mean 'back'?" in correction
    assert team.output("last").splitlines() == RESULT
    assert (team.agents()["mobile"]["phase"], team.agents()["mobile"]["reason"]) == ("Skipped", "NoWorkItems")
    rows = [line.split()[:3] for line in omc("tasks", "job").stdout.splitlines()[-3:]]
    assert rows == [["2", "front", "Succeeded"], ["1", "back", "Succeeded"], ["0", "front", "Succeeded"]]

    (tmp_path / "fixed.yaml").write_text(omc("swarm", "promote", "job-1").stdout)
    again = json.loads(omc("swarm", "run", "fixed.yaml", "-o", "json").stdout)

    assert team.output("last", again["run"]).splitlines() == RESULT
    assert len(route.requests) == 2


def test_command_and_harness_that_plan_are_shown_the_specialists(team, route, sandbox, shell):
    route.script = lambda _: json.dumps([{"agent": "nobody"}])
    lister = {"id": "lister", "role": "orchestrator", "cmd": "cat /inputs/specialists.json"}
    agents = [lister, {"id": "echo", "deps": ["lister"], "description": "Echoes.", "cmd": "echo {{item.description}}"}]
    agents += [PLANNER | {"harness": "acp", "cmd": ACP_AGENT, "deps": ["echo"]}, AGENTS[3]]

    team.start(route, agents, sandbox=sandbox())

    assert team.failure()[0] == "InvalidOutput"
    assert all(text in route.requests[0].user for text in ("Echoes.", "Swift apps."))
    assert "takes no work items" in route.requests[1].user
    refusal = shell.omc("swarm", "promote", "job-1", "-n", team.namespace, status=1)
    assert refusal.stdout == ""
    assert "job-1 did not succeed (Failed)" in refusal.stderr


def test_specialist_whose_work_was_rejected_gives_its_place_to_another_in_the_next_run(team, route, shell):
    names = [f"s{number}" for number in range(8)]
    specialist = {"deps": ["planner"], "description": "Does things.", "continueOnError": True}
    agents = [PLANNER, *(specialist | {"id": name} for name in names), {"id": "critic", "deps": ["s0"], "maxRounds": 0}]
    scripted(route, planner=[json.dumps([{"agent": "s0"}, {"agent": "s1"}])], critic=[review(0.5)])
    team.start(route, agents, allowSameFamily=True)
    eventually(lambda: team.audited("result"))

    shell.omc("swarm", "run", "job", "-n", team.namespace)

    shown = [[name for name in names if f'"agent": "{name}"' in text] for text in asked(route, "planner")]
    assert shown == [names[:7], names[1:]]
