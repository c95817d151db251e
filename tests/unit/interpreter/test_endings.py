"""Failures, the run's deadline, and cancellation."""

from functools import partial

from temporalio.exceptions import ApplicationError

from godotz.swarm.payloads import TASK_QUEUE, WORKFLOW
from godotz.swarm.workflow.state import Start
from tests.support.in_process.interpreter import DONE, Run, failure, items

FORK = """
agents:
  - {id: left}
  - {id: right}
  - {id: last, deps: [left, right]}
"""


def test_failure_ends_the_run_in_its_own_words_without_waiting_for_other_agents(swarms):
    run = swarms.run(FORK, {"left": [failure("ProviderError", "Too long.")]}, hold=["right"], ends="Failed")

    assert (run.progress.reason, run.progress.message) == ("ProviderError", "Too long.")
    assert run.phases == {"left": "Failed", "right": "Running", "last": "Pending"}
    assert (len(run.turns("left")), run.turns("last")) == (1, [])


def test_failed_item_stops_those_that_have_not_begun(swarms):
    spec = "agents: [{id: planner, role: orchestrator}, {id: worker, deps: [planner], maxConcurrency: 1}]"

    run = swarms.run(spec, {"planner": [items(3)], "worker[1]": [failure("CommandFailed")]}, ends="Failed")

    assert run.started == ["planner", "worker[0]", "worker[1]"]
    worker = run.progress.agents[1]
    assert (worker.phase, worker.done, worker.total) == ("Failed", 1, 3)


def test_passing_trouble_has_the_same_turn_tried_again(swarms):
    run = swarms.run("agents: [{id: only}]", {"only": [ApplicationError("The store is down."), DONE]})

    first, second = run.turns()
    assert first == second


def test_run_fails_when_its_time_is_up(swarms):
    run = swarms.run(FORK + "budget: {seconds: 1}", hold=["right"], ends="Failed")

    assert run.progress.reason == "TimedOut"
    assert run.progress.message == "The run took more than 1 s. Raise budget.seconds."


def test_cancelled_run_waits_for_nothing_and_starts_nothing(swarms):
    run = swarms.start(FORK, hold=["right"])
    run.wait_for("right")

    run.cancel()

    run.ended("Cancelled")
    assert run.turns("last") == []


def test_run_of_a_version_that_the_worker_does_not_know_is_refused(swarms):
    run = Run(swarms, "agents: [{id: writer}]")
    start = partial(swarms.client.start_workflow, WORKFLOW, Start(version=99), id=run.id, task_queue=TASK_QUEUE)

    swarms.call(start)

    assert run.ended("Failed").reason == "NewerFormat"
