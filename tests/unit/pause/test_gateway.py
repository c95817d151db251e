"""What a pause does to calls: at the gateway, and in a built-in agent's activity."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from godotz.gateway import pauses
from godotz.ledger.shares import Share
from godotz.swarm.run.pauses import PausedScopes
from tests.support.in_process.gateway import PROTOCOLS, refusal
from tests.support.team import CALL_USD
from tests.support.waiting import eventually

AS_WORKER = {"Idempotency-Key": "call"}
PARENT = Share(run="team/parent/uid", agent="caller", nano_usd=10**9, tokens=10**6)


@pytest.mark.parametrize("protocol", [*PROTOCOLS, "embeddings"])
def test_client_is_told_of_the_pause_and_to_retry(gateway, protocol):
    route, token = gateway.speaking(protocol), gateway.key()
    gateway.pause(gateway.namespace)

    response = gateway.call(protocol, token, route.alias)

    assert refusal(response) == (503, "paused")
    assert response.json()["error"]["message"] == f"{gateway.namespace} was paused."
    assert [response.headers[name] for name in ("x-should-retry", "retry-after")] == ["true", "10"]
    assert (route.requests, gateway.spent()) == ([], 0)
    gateway.pause()
    assert gateway.call(protocol, token, route.alias).is_success


@pytest.mark.parametrize(
    ("scope", "statuses"),
    [("*", [503, 503]), ("other", [200, 200]), ("team/child/uid", [200, 503]), (PARENT.run, [200, 503])],
)
def test_pause_covers_its_scope_and_no_more(gateway, scope, statuses):
    route = gateway.route()
    tokens = [gateway.key(), gateway.run(route, id="team/child/uid", parents=[PARENT])]

    gateway.pause(scope)

    assert [gateway.chat(token, route.alias, AS_WORKER).status_code for token in tokens] == statuses


def test_call_in_flight_is_settled_and_kept_and_one_in_the_queue_is_refused(gateway):
    route, token = gateway.route(maxConcurrency=1), gateway.key()
    with ThreadPoolExecutor() as pool:
        with route.holding():
            in_flight = pool.submit(gateway.chat, token, route.alias, AS_WORKER)
            route.wait_for(1)
            queued = pool.submit(gateway.chat, token, route.alias)
            gateway.wait_until_queued(1)
            gateway.pause("*")
            assert refusal(queued.result()) == (503, "paused")
        assert in_flight.result().is_success

    assert gateway.chat(token, route.alias, AS_WORKER).json() == in_flight.result().json()
    assert (len(route.requests), gateway.spent()) == (1, CALL_USD)


def test_call_of_a_sandboxed_program_waits_for_the_resume(gateway):
    route, _ = gateway.route(), gateway.key()
    gateway.pause("*")
    with ThreadPoolExecutor() as pool, mock.patch.object(pauses, "until_resumed", wraps=pauses.until_resumed) as waits:
        call = pool.submit(gateway.chat, gateway.run(route), route.alias)
        eventually(lambda: waits.called)
        assert route.requests == []

        gateway.pause()

        assert call.result().is_success


def test_frozen_program_that_sends_its_call_again_pays_once(gateway, monkeypatch):
    monkeypatch.setattr(pauses, "_LONG_CALL_SECONDS", 0)
    route, _ = gateway.route(), gateway.key()
    token = gateway.run(route)
    with ThreadPoolExecutor() as pool, route.holding():
        pool.submit(gateway.chat, token, route.alias)
        route.wait_for(1)
        gateway.pause("*")
    gateway.pause()

    assert gateway.chat(token, route.alias).is_success

    assert len(route.requests) == 1


@pytest.mark.parametrize("told", ["gateway", "worker"])
def test_agent_gives_up_its_worker_whichever_hears_first(gateway, agent_on, told):
    agent = agent_on(route := gateway.route())
    if told == "gateway":
        gateway.pause("*")
    else:
        asyncio.run(PausedScopes(scopes=["team"]).write(agent.store))

    assert (agent.failure()[0], route.requests) == ("Paused", [])

    gateway.pause()
    asyncio.run(PausedScopes().write(agent.store))
    assert (agent.work(), len(route.requests)) == ("done", 1)
