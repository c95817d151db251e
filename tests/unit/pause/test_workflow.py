"""A workflow's clocks in a pause that is longer than they allow, on a real Temporal server."""

import time

import pytest
from temporalio.client import Client, ScheduleOverlapPolicy

from godotz.api import Swarm
from godotz.swarm.client.schedules import Schedules
from godotz.swarm.payloads import PAUSED, PAUSED_TIME, PausedTime
from tests.support.cluster import manifest, unique
from tests.support.in_process.interpreter import DONE, failure, until

TWO = "agents: [{id: first}, {id: second, deps: [first]}]"
# More than a loaded machine needs for the rest of a run.
AMPLE = 600


def pause(run):
    """From before it began, so that none of its time has passed."""
    run.signal(PAUSED_TIME, PausedTime(0, time.time() - AMPLE))


def resume(run):
    run.signal(PAUSED_TIME, PausedTime(2 * AMPLE, None))


def timers_fired(run, seconds):
    events = run.histories()[-1].events
    started = {
        each.event_id
        for each in events
        if each.timer_started_event_attributes.start_to_fire_timeout.ToMilliseconds() >= 900 * seconds
    }
    return [each for each in events if each.timer_fired_event_attributes.started_event_id in started]


def test_budget_of_seconds_stands_still_and_no_step_begins(swarms):
    run = swarms.start(f"budget: {{seconds: 3}}\n{TWO}", hold=["first"])
    run.wait_for("first")
    pause(run)
    run.release()

    until(lambda: timers_fired(run, 3))
    assert (run.describe().phase, run.started) == ("Running", ["first"])
    resume(run)

    run.ended()
    assert (run.version, run.started) == (1, ["first", "second"])
    run.keep_history("paused")


def test_clock_runs_on_after_the_resume(swarms):
    run = swarms.start(f"budget: {{seconds: 3}}\n{TWO}", hold=["first"])
    run.wait_for("first")

    run.signal(PAUSED_TIME, PausedTime(1, None))

    assert run.ended("Failed").reason == "TimedOut"
    assert len(timers_fired(run, 0.6)) == 2


def test_sign_off_outlasts_its_timeout(swarms):
    run = swarms.start("agents: [{id: ship, approval: {timeout: 3s}}]")
    run.approvals()
    pause(run)

    until(lambda: timers_fired(run, 3))
    resume(run)
    run.answer("ship")

    run.ended()
    assert [each.is_overdue for each in run.seen("collect_sign_off")] == [False]


def test_step_that_a_worker_turns_away_is_no_failure_and_uses_no_retry(swarms):
    run = swarms.run("agents: [{id: only, retries: 1}]", {"only": [failure(PAUSED), DONE]})

    assert [turn.task.retry for turn in run.turns()] == [0, 0]


def test_pause_outlasts_a_new_history_and_gives_way_to_a_cancel(swarms):
    run = swarms.start("agents: [{id: ship, approval: {}}, {id: deploy, deps: [ship]}]")
    run.approvals()
    pause(run)

    run.fill_history()

    until(lambda: len(run.histories()) == 2)
    run.cancel()
    run.ended("Cancelled")
    assert len(run.seen("read_outline")) == 1


def test_parent_waits_with_its_clock_stopped_for_a_child_that_is_paused(swarms):
    run = swarms.start("agents: [{id: caller, swarm: child}]", child=TWO, hold=["first"])
    run.wait_for("first")
    child = swarms.client.get_workflow_handle(*run.children)

    swarms.call(child.signal, PAUSED_TIME, PausedTime(0, time.time()))
    until(lambda: run.progress.is_waiting)

    swarms.call(child.signal, PAUSED_TIME, PausedTime(1, None))
    until(lambda: not run.progress.is_waiting)
    run.release()
    run.ended()


@pytest.mark.parametrize(
    ("overlap", "usual"),
    [("Allow", ScheduleOverlapPolicy.ALLOW_ALL), ("Replace", ScheduleOverlapPolicy.CANCEL_OTHER)],
)
async def test_scheduled_runs_neither_pile_up_nor_replace_a_paused_one(temporal_address, overlap, usual):
    client = await Client.connect(temporal_address)
    schedules, name = Schedules(client), unique("job")
    spec = {"schedule": "0 3 1 1 *", "overlap": overlap, "agents": [{"id": "only"}]}
    swarm = Swarm.parse(manifest("Swarm", name, spec, "team"))

    for is_paused, policy in ((False, usual), (True, ScheduleOverlapPolicy.SKIP), (False, usual)):
        swarm.status.set_condition("Paused", is_paused, "Paused", "")
        await schedules.put(swarm)

        assert (await client.get_schedule_handle(f"team/{name}").describe()).schedule.policy.overlap == policy
