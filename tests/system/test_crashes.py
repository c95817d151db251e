"""kill -9 in mid-run. How long recovery takes is measured by `make bench`."""

from contextlib import ExitStack

import pytest

from tests.support.cluster import manifest
from tests.support.team import CALL_USD
from tests.support.waiting import eventually

CHAIN = [{"id": "first"}, {"id": "second", "deps": ["first"]}, {"id": "third", "deps": ["second"]}]


@pytest.mark.parametrize("component", ["worker", "operator", "temporal"])
def test_run_survives_and_the_provider_sees_each_call_once(team, route, stack, component):
    with route.holding(lambda request: request.system == "second"):
        team.start(route, CHAIN)
        route.wait_for(2)
        stack.kill(component)

    run = team.ended(timeout=120)

    assert [request.system for request in route.requests] == ["first", "second", "third"]
    assert run["status"]["costUSD"] == pytest.approx(3 * CALL_USD)


def test_run_goes_on_while_the_operator_is_away(team, route, stack):
    with ExitStack() as absence:
        with route.holding():
            team.start(route, CHAIN)
            route.wait_for(1)
            absence.enter_context(stack.paused("operator"))
        route.wait_for(3)

    assert team.ended()["status"]["costUSD"] == pytest.approx(3 * CALL_USD)


def test_spend_survives_a_killed_ledger(team, route, stack):
    token = team.key()
    team.chat(token, route.alias)

    stack.kill("redis")

    eventually(lambda: team.chat(token, route.alias).status_code == 200)
    eventually(lambda: team.spent() == pytest.approx(len(route.billed) * CALL_USD))


def test_without_the_ledger_nothing_reaches_the_provider(team, route, stack):
    token = team.key()
    with stack.without("redis"):
        response = team.chat(token, route.alias)
        team.cluster.apply(manifest("VirtualKey", "during", {"budget": {"usd": 1}}))
        team.cluster.wait("VirtualKey", "during", "LedgerUnavailable")

    assert (response.status_code, route.requests) == (503, [])
    team.cluster.wait("VirtualKey", "during")
    eventually(lambda: team.chat(token, route.alias).status_code == 200)
