"""Items with an agent, a priority or files. Set GODOTZ_SEEDS to try more of the random Swarms."""

import json
import os
import random
from collections import Counter
from dataclasses import replace

import pytest
import yaml

from godotz.api.swarm import SwarmSpec
from godotz.swarm.payloads import Selection
from godotz.swarm.planning.plans import plan_in
from godotz.swarm.prompting.outputs import InvalidReply
from godotz.swarm.run.takers import Taker
from godotz.swarm.spec.validation import findings
from tests.support.in_process.interpreter import DONE, SKIP, each, failure, score, until
from tests.unit.items.teams import BACK, FRONT, PLAIN, PLANNER, plan_for

EDITS = {"workspace": {"git": {"url": "https://git.example/project.git"}}}
CODERS = [agent | {"cmd": "edit"} for agent in (BACK, FRONT)]
CRITIC = {"id": "critic", "deps": ["back", "front"]}


def swarm(*agents, **fields):
    return yaml.safe_dump({"agents": [PLANNER, *agents]} | fields)


def plans(spec, *lists):
    made = [plan_for(spec, items) for items in lists]
    return {"plan": [replace(DONE, items=len(it.items), needs=it.needs, assignment=it.assignment) for it in made]}


def on_file(*agents):
    return [{"agent": agent, "files": ["a.py"]} for agent in agents]


def test_higher_priority_goes_first_once_its_dependencies_allow(swarms):
    spec = swarm(PLAIN | {"maxConcurrency": 1})
    items = [{"priority": -1}, {"id": "base"}, {"priority": 9, "dependsOn": ["base"]}, {"priority": 1}, {}]

    run = swarms.run(spec, plans(spec, items))

    assert run.started == ["plan", "plain[3]", "plain[1]", "plain[2]", "plain[4]", "plain[0]"]


def test_list_of_for_each_is_ordered_too(swarms):
    items = [{"files": "a.py"}, {"files": "./a.py", "priority": 1, "agent": "other"}]
    assignment = plan_in(json.dumps(items).encode(), (Taker(id="each"),)).assignment

    run = swarms.run(
        "agents: [{id: each, forEach: input.list}]", selects={"each": [Selection(items=2, assignment=assignment)]}
    )

    assert (run.started, run.most_at_once("each")) == (["each[1]", "each[0]"], 1)


def test_item_builds_on_that_of_another_specialist(swarms):
    spec = swarm(*CODERS, {"id": "last", "deps": ["back", "front"]}, **EDITS)

    run = swarms.run(spec, plans(spec, [{"agent": "front", "dependsOn": ["api"]}, {"id": "api", "agent": "back"}]))

    assert run.started == ["plan", "back[1]", "front[0]", "last"]
    assert run.turns("front")[0].patches == ["back/1/0.0"]
    run.keep_history("specialists")


def test_items_that_share_files_run_in_turn_while_others_pass_them(swarms):
    spec = swarm(*CODERS, defaults={"maxConcurrency": 1}, **EDITS)
    items = [*on_file("back", "front", "back"), {"agent": "front", "files": ["b.py"]}]
    run = swarms.start(spec, plans(spec, items), hold=["back[0]"])

    run.wait_for_merge("front[3]")
    assert not run.turns("front[1]")
    run.release()

    run.ended()
    assert run.started[3:] == ["front[1]", "back[2]"]
    assert {"back/0/0.0", "front/1/0.0"} <= set(run.turns("back[2]")[0].patches)


@pytest.mark.parametrize(
    ("selection", "reply"), [(SKIP, DONE), (each(but=[1]), DONE), (each(), failure("CommandFailed"))]
)
def test_item_that_is_skipped_or_fails_hands_on_its_turn(swarms, selection, reply):
    spec = swarm(CODERS[0], CODERS[1] | {"when": "input.go"}, failFast=False, **EDITS)
    replies = plans(spec, on_file("back", "front", "back")) | {"front": [reply]}

    run = swarms.run(spec, replies, selects={"front": [selection]}, ends="Succeeded" if reply is DONE else "Failed")

    assert (run.agent("back").done, run.most_at_once("back")) == (2, 1)
    assert run.turns("back[2]")[0].patches == ["back/0/0.0"]


def test_item_is_not_done_if_what_it_depends_on_has_failed_with_another_specialist(swarms):
    spec = swarm(BACK, FRONT, failFast=False)
    items = [{"id": "api", "agent": "back"}, {"agent": "front", "dependsOn": ["api"]}, {"agent": "front"}]

    run = swarms.run(spec, plans(spec, items) | {"back": [failure("ProviderError")]}, ends="Failed")

    assert sorted(run.started) == ["back[0]", "front[2]", "plan"]


def test_revisions_take_turns_too_and_see_the_edits_of_later_items(swarms):
    spec = swarm(*CODERS, CRITIC, **EDITS)

    run = swarms.run(spec, plans(spec, on_file("back", "front")) | {"critic": [score(0.5), score(1)]})

    assert run.started == ["plan", *["back[0]", "front[1]", "critic"] * 2]
    assert run.turns("back")[1].patches == ["back/0/0.0", "front/1/0.0"]


def test_revision_waits_for_a_later_item_that_is_at_work_on_its_files(swarms):
    spec = swarm(*CODERS, CRITIC | {"deps": ["back"]}, **EDITS)
    replies = plans(spec, on_file("back", "front")) | {"critic": [score(0.5), score(1)]}
    run = swarms.start(spec, replies, hold=["front"])

    until(lambda: run.turns("critic") and run.agent("critic").done)
    run.release()

    run.ended()
    assert run.turns("back")[1].patches == ["back/0/0.0", "front/1/0.0"]


@pytest.mark.parametrize(
    ("later", "phase"),
    [
        ([{"id": "last", "deps": ["back", "front"]}], "Succeeded"),
        ([{"id": "last", "deps": ["front"]}], "Skipped"),
        ([{"id": "last", "role": "critic", "deps": ["plan", "front"]}], "Skipped"),
    ],
)
def test_specialist_with_no_items_is_skipped(swarms, later, phase):
    spec = swarm(BACK, FRONT, *later)

    run = swarms.run(spec, plans(spec, [{"agent": "back"}]))

    front = run.agent("front")
    assert (front.phase, front.reason, front.total, run.phases["last"]) == ("Skipped", "NoWorkItems", 0, phase)


def test_specialist_after_one_with_no_items_still_does_its_own(swarms):
    spec = swarm(BACK, {"id": "between", "deps": ["back"]}, FRONT | {"deps": ["between"], "inputs": ["tasks.json"]})

    assert swarms.run(spec, plans(spec, [{"agent": "front"}])).started == ["plan", "front[0]"]


def test_plan_cannot_switch_off_the_tests_by_leaving_out_the_last_specialist(swarms):
    suite = {"id": "verifier", "deps": ["front"], "cmd": "make test"}
    spec = swarm(CODERS[0], CODERS[1] | {"deps": ["plan", "back"]}, suite, **EDITS)

    run = swarms.run(spec, plans(spec, [{"agent": "back"}]))

    assert run.turns("verifier")[0].patches == ["back/0/0.0"]


def test_new_plan_gives_the_work_to_others_and_withdraws_the_old(swarms):
    docs = {"id": "docs", "deps": ["plan", "front"], "description": "Manuals."}
    spec = swarm(BACK, FRONT, CRITIC, docs)
    second = [{"id": "page", "agent": "front"}, {"agent": "docs", "dependsOn": ["page"]}]

    run = swarms.run(spec, plans(spec, [{"agent": "back"}], second) | {"critic": [score(0.1), score(1)]})

    assert run.started == ["plan", "back[0]", "critic", "plan", "front[0]", "critic", "docs[1]"]
    assert [(each.task.agent, each.task.since) for each in run.seen("record_failure")] == [("back", 1)]
    assert run.phases["back"] == "Skipped"


def test_order_carries_over_into_a_new_history_with_a_score_for_each_own_item(swarms):
    spec = swarm(*CODERS, CRITIC | {"deps": ["front"]}, **EDITS)
    items = [item | {"priority": place} for place, item in enumerate(on_file("back", "back", "back", "front"))]
    run = swarms.start(spec, plans(spec, items), hold=["back[2]"])
    run.wait_for("back[2]")
    until(lambda: run.phases.get("critic") == "Succeeded")
    run.fill_history()
    run.release()

    run.ended()
    _, second = run.histories()
    start = json.loads(second.events[0].workflow_execution_started_event_attributes.input.payloads[0].data)
    assert [task for task in run.started if "critic" not in task] == [
        "plan",
        "front[3]",
        "back[2]",
        "back[1]",
        "back[0]",
    ]
    assert [start["checkpoint"]["scores"][batch] for batch in ("front/0", "critic/0")] == [[None, 1]] * 2


def test_item_after_many_on_its_file_gets_their_edits_squashed_also_in_a_new_history(swarms):
    spec = swarm(CODERS[0], **EDITS)
    run = swarms.start(spec, plans(spec, on_file("back") * 34), hold=["back[32]"])
    run.wait_for("back[32]")
    run.fill_history()
    run.release()

    run.ended()
    first = [f"back/{item}/0.0" for item in range(32)]
    assert (run.seen("combine"), run.turns("back[33]")[0].patches) == ([first], [" ".join(first), "back/32/0.0"])


def random_swarm(rng):
    agents = []
    for id_ in "abcde"[: rng.randint(2, 5)]:
        earlier = [agent["id"] for agent in agents]
        agent = {"id": id_, "deps": ["plan", *rng.sample(earlier, min(len(earlier), rng.choice([0, 0, 1, 2])))]}
        agent |= rng.choice([{}, {"description": id_}, {"description": id_}])
        agent |= {"slice": sum("slice" in each for each in agents)} if rng.random() < 0.25 else {}
        agents.append(agent | {"maxConcurrency": rng.choice([1, 4]), "continueOnError": rng.random() < 0.5})
        if rng.random() < 0.3:
            agents.append({"id": f"on-{id_}", "role": "critic", "deps": [id_, *rng.sample(earlier, len(earlier) > 1)]})
    return swarm(*agents, failFast=False, maxRounds=1), agents


def random_items(rng, agents):
    names = [agent["id"] for agent in agents if "role" not in agent]
    ids = rng.sample(range(6), 6)
    return [
        {"id": id_, "agent": rng.choice([None, *names]), "priority": rng.randint(0, 2)}
        | {"files": rng.sample(["a/", "a/x.py", "b.py", "*.py"], rng.randint(0, 2))}
        | {"dependsOn": rng.sample(range(id_), min(id_, rng.randint(0, 1)))}
        for id_ in ids
    ]


@pytest.mark.parametrize("seed", range(int(os.environ.get("GODOTZ_SEEDS", "4"))))
def test_random_swarm_ends_and_does_no_task_twice(swarms, seed):
    rng = random.Random(seed)
    replies = None
    while replies is None:
        spec, agents = random_swarm(rng)
        try:
            if not list(findings(SwarmSpec.parse(yaml.safe_load(spec)), "job")):
                replies = plans(spec, random_items(rng, agents), random_items(rng, agents))
        except InvalidReply:
            continue
        if replies and not all(plan.assignment for plan in replies["plan"]):
            replies = None
    for agent in agents:
        results = [score(1), score(0.5), score(0.1)] if "role" in agent else [DONE] * 9 + [failure("ProviderError")]
        replies[agent["id"]] = [rng.choice(results), DONE]

    run = swarms.start(spec, replies)

    assert run.finished().reason in ("Succeeded", "ProviderError", "Rejected", "DependencyCycle"), spec
    assert set(Counter(turn.task.path for turn in run.turns()).values()) == {1}, spec
