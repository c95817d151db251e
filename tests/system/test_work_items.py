"""Items that depend on each other, and more of them than one history holds."""

import json
import re

import pytest

from tests.support.scripts import PLANNER, asked, review, scripted

WORKER = {"id": "worker", "deps": ["planner"]}
HOUSE = [{"id": "roof", "dependsOn": ["walls"]}, {"id": "walls", "dependsOn": "base"}, {"id": "base"}, {"id": "garden"}]


def build(request):
    return "built the " + re.search(r'"id": "(\w+)"', request.user)[1]


@pytest.mark.parametrize(
    "workers", [[WORKER], [WORKER | {"id": f"w{i}", "prompt": "worker", "slice": i} for i in (0, 1)]]
)
def test_item_waits_for_those_that_it_depends_on_and_gets_their_results(team, route, workers):
    scripted(route, planner=[json.dumps(HOUSE)], worker=build)

    team.start(route, [PLANNER, *workers])

    team.ended()
    seen = {build(request): re.findall("built the .*", request.user) for request in route.requests[1:]}
    assert seen == {
        "built the base": [],
        "built the garden": [],
        "built the walls": ["built the base"],
        "built the roof": ["built the walls"],
    }


def test_item_builds_on_the_edits_of_those_that_it_depends_on(team, route, sandbox, repository):
    repository.push({"steps": ""})
    scripted(route, planner=[json.dumps(HOUSE[:3])])
    agents = [
        PLANNER,
        WORKER | {"cmd": "echo {{item}} >> steps"},
        {"id": "last", "deps": ["worker"], "cmd": "cat steps"},
    ]

    team.start(route, agents, sandbox=sandbox(), workspace={"git": {"url": str(repository.origin)}})

    team.ended()
    assert [json.loads(line)["id"] for line in team.output("last").splitlines()] == ["base", "walls", "roof"]


def test_plan_with_a_cycle_or_an_unknown_id_goes_back_to_the_orchestrator(team, route):
    cycle = [{"id": "hen", "dependsOn": ["egg"]}, {"id": "egg", "dependsOn": ["hen"]}]
    scripted(route, planner=[json.dumps(cycle), json.dumps(cycle[:1]), '["omelette"]'])

    team.start(route, [PLANNER, WORKER])

    team.ended()
    assert "in a cycle" in asked(route, "planner")[1]
    assert "'egg', which is the id of 0 work items" in asked(route, "planner")[2]


def test_slice_that_waits_for_another_cannot_hold_that_ones_dependency(team, route):
    scripted(route, planner=[json.dumps(HOUSE)])
    team.start(route, [PLANNER, WORKER | {"slice": 0}, {"id": "late", "deps": ["planner", "worker"], "slice": 1}])
    assert team.failure()[0] == "DependencyCycle"


def test_run_goes_on_in_a_new_history_with_its_plan_and_its_reviews(team, route, shell):
    """`make bench` runs 5,000 items."""
    items = 220

    def work(request):
        return "redone" if "more salt" in request.user else "item " + request.user.split("\n")[-2]

    def criticise(request):
        return review(0.5 if "item 7\n" in request.user else 1)

    scripted(route, planner=[json.dumps(list(range(items)))], worker=work, critic=criticise)
    agents = [PLANNER, WORKER | {"maxConcurrency": 1}, {"id": "critic", "deps": ["worker"], "maxConcurrency": 1}]
    agents.append({"id": "editor", "role": "orchestrator", "deps": ["worker"]})

    team.start(route, agents, allowSameFamily=True)

    workflow = team.ended(timeout=240)["status"]["workflowId"]
    assert [len(asked(route, agent["id"])) for agent in agents] == [1, items + 1, items + 1, 1]
    assert (asked(route, "editor")[0].count("```\nitem "), asked(route, "editor")[0].count("redone")) == (items - 1, 1)
    histories = shell.run("temporal", "workflow", "list", "-q", f"WorkflowId = '{workflow}'").stdout
    assert "ContinuedAsNew" in histories
