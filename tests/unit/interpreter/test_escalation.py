"""Which tries run on the route that `escalate` names."""

import pytest

from tests.support.in_process.interpreter import DONE, failure, items, score

INVALID, OUTAGE = failure("InvalidOutput"), failure("ProviderError")
PLANNED = """
agents:
  - {id: planner, role: orchestrator, escalate: omp/strong}
  - {id: writer, deps: [planner], escalate: omp/strong}
  - {id: critic, deps: [writer], escalate: omp/judge}
"""


def routes(run, task):
    return ["strong" if turn.task.is_escalated else "cheap" for turn in run.turns(task)]


def test_only_the_rejected_item_escalates_and_it_stays_there(swarms):
    run = swarms.run(PLANNED, {"planner": [items(2)], "critic[1]": [score(0.5), score(0.5), score(1)]})

    assert (routes(run, "writer[0]"), routes(run, "writer[1]")) == (["cheap"], ["cheap", "strong", "strong"])
    assert {*routes(run, "critic"), *routes(run, "planner")} == {"cheap"}
    assert [agent.escalated for agent in run.progress.agents] == [None, 1, None]


def test_new_plan_is_made_and_carried_out_on_the_other_route(swarms):
    run = swarms.run(PLANNED, {"planner": [items(1)], "critic": [score(0), score(1)]})

    assert routes(run, "planner") == routes(run, "writer") == ["cheap", "strong"]


@pytest.mark.parametrize(
    ("retries", "replies", "expected", "ends"),
    [
        (0, [INVALID, DONE], ["cheap", "strong"], "Succeeded"),
        (0, [INVALID], ["cheap", "strong"], "Failed"),
        (0, [OUTAGE], ["cheap"], "Failed"),
        (1, [OUTAGE, INVALID, DONE], ["cheap", "cheap", "strong"], "Succeeded"),
        (1, [INVALID, OUTAGE, INVALID], ["cheap", "strong", "strong"], "Failed"),
    ],
)
def test_invalid_output_gets_one_try_beyond_retries_and_an_outage_none(swarms, retries, replies, expected, ends):
    run = swarms.run(f"agents: [{{id: a, escalate: omp/strong, retries: {retries}}}]", {"a": replies}, ends=ends)

    assert routes(run, "a") == expected


def test_later_rounds_of_repeat_stay_on_the_other_route(swarms):
    spec = "agents: [{id: a, escalate: omp/strong, repeat: {until: input.done, max: 3}}]"

    run = swarms.run(spec, {"a": [INVALID, DONE]}, untils={"a": [False, True]})

    assert routes(run, "a") == ["cheap", "strong", "strong"]


def test_reviewer_that_has_escalated_stays_there_in_a_new_history(swarms):
    replies = {"planner": [items(1)], "critic": [INVALID, score(0.5), score(1)]}
    run = swarms.start(PLANNED, replies, hold=["writer[0]#2"])
    run.wait_for("writer", 2)
    run.fill_history()
    run.release()

    run.ended()
    assert (routes(run, "critic"), len(run.histories())) == (["cheap", "strong", "strong"], 2)
    assert [agent.escalated for agent in run.progress.agents] == [None, 1, 1]
