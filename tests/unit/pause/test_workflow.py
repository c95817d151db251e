"""A workflow's clocks in a pause that is longer than they allow, on a real Temporal server."""

import time
from unittest import mock

import pytest
from temporalio.client import Client, ScheduleOverlapPolicy

from godotz.api import Swarm
from godotz.swarm.client.schedules import Schedules
from godotz.swarm.payloads import PAUSED, PAUSED_TIME, PausedTime
from godotz.swarm.workflow import clock
from godotz.swarm.workflow.state import Checkpoint
from tests.support.cluster import manifest, unique
from tests.support.in_process.interpreter import DONE, failure, until

TWO = "agents: [{id: first}, {id: second, deps: [first]}]"
# More than a loaded machine needs for the rest of a run.
AMPLE = 600


def pause(run):
    """From before it began, so that none of its time has passed."""
    run.tell_paused(PausedTime(0, time.time() - AMPLE))


def resume(run):
    run.tell_paused(PausedTime(2 * AMPLE, None))


def timers_fired(run, seconds):
    events = run.histories()[-1].events
    started = {
        each.event_id
        for each in events
        if each.timer_started_event_attributes.start_to_fire_timeout.ToMilliseconds() >= 900 * seconds
    }
    return [each for each in events if each.timer_fired_event_attributes.started_event_id in started]


def paused_in(activity, swarms, spec, replies=None):
    """The activity is held until the signal is there, so that the next timer cannot fire before it."""
    run = swarms.start(spec, replies, hold=[activity])
    until(lambda: run.seen(activity))
    pause(run)
    run.release()
    return run


def test_budget_of_seconds_stands_still_and_no_step_begins(swarms):
    run = paused_in("read_outline", swarms, f"budget: {{seconds: 2}}\n{TWO}")

    until(lambda: timers_fired(run, 2))
    assert (run.describe().phase, run.started) == ("Running", [])
    resume(run)

    run.ended()
    assert (run.version, run.started) == (1, ["first", "second"])
    run.keep_history("paused")


def test_clock_runs_on_after_the_resume(swarms):
    replies = {"first": [failure(PAUSED)]}  # so that it cannot finish first
    run = paused_in("read_outline", swarms, "budget: {seconds: 1}\nagents: [{id: first}]", replies)
    until(lambda: timers_fired(run, 1))

    run.tell_paused(PausedTime(1, None))

    assert run.ended("Failed").reason == "TimedOut"


@pytest.mark.parametrize(("paused", "timers"), [(PausedTime(), [60]), (PausedTime(45, None), [60, 45])])
async def test_pause_that_is_over_when_a_timer_fires_is_made_up_for(monkeypatch, paused, timers):
    checkpoint, started = Checkpoint(), []

    async def fire(_, timeout):
        started.append(timeout)
        checkpoint.paused = paused
        raise TimeoutError

    monkeypatch.setattr(clock, "workflow", mock.Mock(time=lambda: sum(started), wait_condition=mock.AsyncMock()))
    monkeypatch.setattr(clock.timed_wait, "wait_condition", fire)

    with pytest.raises(TimeoutError):
        await clock.Clock(checkpoint).wait_condition(lambda: False, 60)

    assert started == timers


def test_sign_off_outlasts_its_timeout(swarms):
    run = paused_in("request_sign_off", swarms, "agents: [{id: ship, approval: {timeout: 2s}}]")

    until(lambda: timers_fired(run, 2))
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
