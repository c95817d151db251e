"""A coding agent in a pause: it is stopped where nothing is lost, and otherwise stays frozen."""

import asyncio
import threading
from unittest import mock

import pytest

from godotz.harnesses.catalog import PRESETS
from godotz.sandbox.watchdog import Watchdog
from godotz.worker import pause_watch
from tests.support.coding_agents.programs import fetch_harness
from tests.support.coding_agents.scripted_model import TASK_OF_AGENT, ScriptedModel, harness_named
from tests.support.coding_agents.scripts import ACP_AGENT, shell, told
from tests.support.in_process.sessions import TASK, CodingAgent
from tests.support.sleepers import Sleeper
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture
def frozen(monkeypatch):
    """Set while a sandbox's processes are stopped. Each pause counts as a long one."""
    monkeypatch.setattr(pause_watch, "SHORT_PAUSE_SECONDS", 0.2)
    is_frozen, hold = threading.Event(), Watchdog._hold

    def noting(watchdog, tree, stop):
        hold(watchdog, tree, stop)
        is_frozen.set() if stop and watchdog.is_paused else is_frozen.clear()

    with mock.patch.object(Watchdog, "_hold", noting):
        yield is_frozen


def pausing(coder, frozen, answer):
    """A step of a model, whose reply comes only once the harness is frozen."""

    def step(_):
        coder.pause()
        assert frozen.wait(PATIENCE)
        return answer

    return step


@pytest.mark.parametrize("name", PRESETS)
def test_real_harness_is_stopped_and_gets_the_reply_that_was_in_flight(name, gateway, tmp_path, frozen):
    fetch_harness(name)
    harness = harness_named(name)
    route = gateway.speaking(harness.protocol, model=harness.model, price=None, maxOutputTokens=None)
    coder = CodingAgent(gateway, route, tmp_path, harness=name, prompt=TASK_OF_AGENT)
    second = pausing(coder, frozen, harness.shell("printf sum=%d 0xd | tee -a n.txt"))
    route.script = model = ScriptedModel(harness, harness.shell("printf product=%d 0x2a | tee n.txt"), second, "Done.")

    assert coder.failure()[0] == "Paused"
    coder.pause(False)
    coder.work()

    assert (coder.output, len(model.requests)) == ("Done.", 3)
    assert "+product=42sum=13\n" in coder.patch
    assert "sum=13" in told(model.requests[-1])


def test_last_reply_is_not_paid_for_twice_either(agent, route, frozen):
    coder = agent()
    route.script = pausing(coder, frozen, "Done.")
    assert coder.failure()[0] == "Paused"

    coder.pause(False)
    coder.work()

    assert (coder.output, len(route.requests), len(coder.events("model_call"))) == ("Done.", 1, 1)


def test_instruction_given_in_the_pause_counts_for_more_than_the_kept_reply(agent, route, frozen):
    coder = agent()
    route.script = pausing(coder, frozen, "Spaces.")
    coder.failure()
    coder.say("Use tabs.")
    route.script = lambda _: "Tabs."

    coder.pause(False)
    coder.work()

    assert coder.output == "Tabs."


@pytest.mark.parametrize("can_load", [True, False], ids=["within a tool call", "unable to load its session"])
def test_harness_stays_frozen_where_a_stop_would_lose_work(agent, route, frozen, can_load):
    cmd = ACP_AGENT.replace('"loadSession": True', f'"loadSession": {can_load}')
    sleeper = Sleeper()
    coder = agent(shell(f"{sleeper.cmd}; echo once >> n.txt"), "Done.", cmd=cmd)
    if not can_load:
        script = route.script
        route.script = lambda request: (script if request.body["messages"][1:] else first)(request)
        first = pausing(coder, frozen, shell("echo once >> n.txt"))
    with coder.working() as working:
        if can_load:
            eventually(lambda: coder.events("tool_call"))
            sleeper.wait_until_started()
            coder.pause()
        assert frozen.wait(PATIENCE)
        with pytest.raises(TimeoutError):
            working.result(timeout=1)
        coder.pause(False)
        if can_load:
            sleeper.wake()
        working.result()

    assert (coder.patch.count("+once"), len(route.requests)) == (1, 2)
    assert asyncio.run(coder.files.state(TASK)).kept_reply is None
