"""An agent's `attempts`: who reviews them, which goes on, and what follows. `coder~2` is its second attempt."""

from collections import Counter
from dataclasses import replace

import pytest

from godotz.swarm.spec.most_tries import most_tries
from tests.support.in_process.interpreter import DONE, each, failure, items, parsed, score

REPOSITORY = "workspace: {git: {url: 'https://git.example/project.git'}}"
REVIEWED = f"""
{REPOSITORY}
agents:
  - {{id: base, cmd: edit}}
  - {{id: coder, deps: [base], cmd: edit, attempts: 3, escalate: omp/strong}}
  - {{id: tests, role: verifier, deps: [coder], cmd: check}}
  - {{id: critic, deps: [coder]}}
  - {{id: next, deps: [coder], cmd: edit}}
"""
BASE = "base/all/0.0"
SECOND_WINS = {"tests~1": [score(0)], "critic~2": [score(0.9)], "critic~3": [score(0.8)]}
BROKEN, INVALID = failure("CommandFailed"), failure("InvalidOutput")


def writer(fields="", **critic):
    more = "".join(f", {name}: {value}" for name, value in critic.items())
    return f"agents: [{{id: writer, attempts: 3, {fields}}}, {{id: critic, deps: [writer]{more}}}]"


def outcomes(run, task=None):
    (adoption,) = run.seen("adopt_attempt", task)
    return [standing.outcome for standing in adoption.choice.standings]


def kept_reviews(run, task=None):
    return [review.agent for adoption in run.seen("adopt_attempt", task) for review in adoption.reviews]


def test_verifiers_remove_critics_rank_and_only_the_best_patch_goes_on(swarms):
    run = swarms.run(REVIEWED, SECOND_WINS)

    assert outcomes(run) == ["Rejected", "Chosen", "PassedOver"]
    assert [turn.patches for turn in run.turns("coder")] == [[BASE]] * 3
    assert [turn.patches for turn in run.turns("tests~3")] == [[BASE, "coder/all/0.0c3"]]
    assert "critic~1" not in run.started
    assert run.turns("next")[0].patches == [BASE, "coder/all/0.0c2"]
    assert run.progress.changes.split() == [BASE, "coder/all/0.0c2", "next/all/0.0"]
    assert kept_reviews(run) == ["tests", "critic"]
    assert (run.agent("coder").attempts, run.agent("coder").chosen_attempt, run.agent("coder").escalated) == (
        3,
        2,
        None,
    )


def test_best_is_revised_once_on_the_other_route_if_none_is_accepted(swarms):
    scores = {"critic~1": [score(0.4)], "critic~2": [score(0.5)], "critic~3": [score(0.6)]}

    run = swarms.run(REVIEWED, scores | {"critic": [score(0.6), score(1)]})

    assert outcomes(run) == ["Rejected", "Rejected", "Chosen"]
    (revision,) = run.turns("coder")[3:]
    assert (revision.task.path, revision.task.is_escalated) == ("coder/all/1.0", True)
    assert revision.patches == [BASE, "coder/all/0.0c3"]
    run.keep_history("attempts-and-escalation")


def test_no_critic_is_paid_for_attempts_that_have_all_failed_their_tests(swarms):
    run = swarms.run(REVIEWED, {f"tests~{n}": [score(0)] for n in (1, 2, 3)} | {"tests": [score(0), score(1)]})

    assert [turn.task.path for turn in run.turns("critic")] == ["critic/all/1.0"]
    assert kept_reviews(run) == ["tests"]


def test_attempts_with_the_same_result_are_reviewed_once(swarms):
    replies = {f"writer~{n}": [replace(DONE, outputs_hash=text)] for n, text in enumerate("abb", 1)}

    run = swarms.run(writer(), replies)

    assert sorted(run.started[3:]) == ["critic", "critic~1", "critic~2"]
    assert outcomes(run) == ["PassedOver", "Chosen", "PassedOver"]


def test_failed_attempt_or_review_fails_nothing_while_another_stands(swarms):
    replies = {"writer~1": [INVALID], "critic~2": [failure("ProviderError")]}

    run = swarms.run(writer("escalate: omp/strong"), replies)

    assert outcomes(run) == ["Failed", "Rejected", "Chosen"]
    assert (len(run.turns("writer")), set(run.phases.values())) == (3, {"Succeeded"})


def test_each_attempt_has_its_own_retries(swarms):
    run = swarms.run(writer("retries: 1"), {"writer~1": [BROKEN, DONE], "writer~2": [BROKEN]})

    assert outcomes(run) == ["Chosen", "Failed", "PassedOver"]


def test_task_fails_when_all_of_its_attempts_have(swarms):
    run = swarms.run(writer("escalate: omp/strong"), {"writer": [BROKEN]}, ends="Failed")

    assert (run.progress.reason, run.progress.message) == (
        "CommandFailed",
        "It went wrong. All of its 3 attempts have failed.",
    )
    assert sorted(run.started) == ["writer~1", "writer~2", "writer~3"]


def test_one_escalated_try_follows_attempts_that_are_all_invalid(swarms):
    run = swarms.run(writer("escalate: omp/strong"), {f"writer~{n}": [INVALID] for n in (1, 2, 3)})

    assert run.started[3:] == ["writer", "critic"]
    assert [turn.task.is_escalated for turn in run.turns("writer")] == [False, False, False, True]


def test_budget_that_one_attempt_meets_ends_the_run(swarms):
    run = swarms.run(writer(), {"writer~2": [failure("BudgetExceeded")]}, ends="Failed")

    assert (run.progress.reason, run.seen("adopt_attempt")) == ("BudgetExceeded", [])


def test_item_whose_attempts_all_fail_is_left_out_with_continue_on_error(swarms):
    spec = writer("forEach: input.list, continueOnError: true")

    run = swarms.run(spec, {f"writer[1]~{n}": [BROKEN] for n in (1, 2, 3)}, selects={"writer": [each(3)]})

    assert sorted(adoption.task.item for adoption in run.seen("adopt_attempt")) == [0, 2]
    assert run.agent("writer").failed == 1


def test_max_concurrency_counts_attempts(swarms):
    run = swarms.start(writer("forEach: input.list, maxConcurrency: 2"), selects={"writer": [each(3)]}, hold=["writer"])
    run.wait_for("writer", 2)

    assert run.most_at_once("writer") == 2
    run.release()
    run.ended()


def test_item_builds_on_the_chosen_attempt_of_another_and_the_whole_suite_runs_on_both(swarms):
    spec = REVIEWED.replace("{id: base, cmd: edit}", "{id: base, role: orchestrator}")
    failing = {f"tests[0]~{n}": [score(0)] for n in (1, 2, 3)}

    run = swarms.run(spec, failing | {"base": [items(2, needs=[(1, 0)])], "critic~1": [score(0.8)]})

    assert {tuple(turn.patches) for turn in run.turns("coder[1]")} == {("coder/0/0.0c2",)}
    assert run.turns("tests")[-1].patches == ["coder/0/0.0c2", "coder/1/0.0c2"]
    assert (kept_reviews(run, "coder[0]"), kept_reviews(run, "coder[1]")) == ([], ["critic"])


def test_panel_of_two_subjects_chooses_for_each_and_then_reviews_both(swarms):
    spec = "agents: [{id: a, attempts: 2}, {id: b, attempts: 2}, {id: critic, deps: [a, b]}]"

    run = swarms.run(spec)

    reviews = sorted(turn.task.path.removeprefix("critic/all/") for turn in run.turns("critic"))
    assert (reviews, kept_reviews(run)) == (["0.0", "0.0c1-a", "0.0c1-b", "0.0c2-a", "0.0c2-b"], [])


def test_reviewer_with_a_condition_judges_only_the_chosen_attempt(swarms):
    spec = "agents: [{id: a, attempts: 2}, {id: critic, deps: [a]}, {id: b, role: critic, deps: [a], when: input.b}]"

    assert [turn.task.candidate for turn in swarms.run(spec).turns("b")] == [0]


def test_chosen_attempt_that_conflicts_is_made_again_once_and_reviewed_afresh(swarms):
    run = swarms.run(REVIEWED, SECOND_WINS, conflicts=["coder/all/0.0c2"])

    assert [turn.task.path for turn in run.turns("coder")[3:]] == ["coder/all/0.1"]
    assert (run.seen("adopt_attempt")[0].has_conflict, kept_reviews(run)) == (True, [])
    assert run.progress.changes.split() == [BASE, "coder/all/0.1", "next/all/0.0"]


def test_each_attempt_repeats_on_its_own_edits(swarms):
    spec = REVIEWED.replace("attempts: 3", "attempts: 3, repeat: {until: input.done, max: 2}")

    run = swarms.run(spec, SECOND_WINS, untils={"coder~2": [False, True], "coder~3": [False]})

    assert outcomes(run) == ["Rejected", "Chosen", "Failed"]
    assert run.turns("coder~2")[1].patches == [BASE, "coder/all/0.0c2"]
    assert run.turns("next")[0].patches == [BASE, "coder/all/0.0c2", "coder/all/0.0_1_0c2"]


def test_only_the_chosen_plan_is_carried_out(swarms):
    spec = """
    agents:
      - {id: planner, role: orchestrator, attempts: 2}
      - {id: critic, deps: [planner]}
      - {id: writer, deps: [planner]}
    """

    run = swarms.run(spec, {"planner~1": [items(3)], "planner~2": [items(1)], "critic~1": [score(0.7)]})

    assert [str(turn.task) for turn in run.turns("writer")] == ["writer[0]"]


def test_each_attempt_is_a_child_run_with_a_share_of_the_tool_calls(swarms):
    spec = f"budget: {{toolCalls: 9}}\n{writer('swarm: child')}"

    run = swarms.run(spec, child="agents: [{id: helper}]")

    assert len(run.children) == 3
    assert min(start.tool_calls for start in run.seen("read_outline")[1:]) >= 3


def test_sessions_of_attempts_share_the_tool_calls(swarms):
    run = swarms.run(f"budget: {{toolCalls: 9}}\n{writer('harness: pi')}")

    assert [asked.tool_calls for asked in run.seen("run_session")] == [3, 3, 3]


@pytest.mark.parametrize("held", ["coder~2", "tests~3", "critic~2"])
def test_nothing_is_done_twice_after_continue_as_new(swarms, held):
    run = swarms.start(f"defaults: {{maxConcurrency: 1}}{REVIEWED}", SECOND_WINS, hold=[held])
    run.wait_for(held)
    run.fill_history()
    run.release()

    run.ended()
    assert (len(run.histories()), outcomes(run)) == (2, ["Rejected", "Chosen", "PassedOver"])
    assert set(Counter(run.started).values()) == {1}
    assert run.agent("coder").chosen_attempt == 2


def test_run_in_which_all_goes_wrong_stays_within_the_dry_runs_count(swarms):
    spec = writer("escalate: omp/strong, retries: 1", retries=1)
    replies = {"writer": [BROKEN, DONE] * 9, "critic": [BROKEN, score(0.5)] * 9}

    run = swarms.run(spec, replies, ends="Failed")

    made = Counter(turn.task.agent for turn in run.turns())
    most = {agent: tries.total for agent, tries in most_tries(parsed(spec), {}).items()}
    # The two that are left are those of the escalated try, which follows only if every attempt has failed.
    assert (made, most) == ({"writer": 10, "critic": 12}, {"writer": 12, "critic": 12})
