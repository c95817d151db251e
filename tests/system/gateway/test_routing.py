"""What routing takes from the operator and from runs: the family rule, critics' scores, the cache and fresh prices."""

import json

import httpx
import pytest

from tests.support.cluster import condition, unique
from tests.support.scripts import PLANNER, asked, review, scripted
from tests.support.stand_ins import openrouter
from tests.support.team import CALL_USD
from tests.support.waiting import eventually

CACHING = {"cacheTTL": "10m"}


def test_family_rule_covers_the_vision_fallback(team, cluster, route):
    critic = team.route(model="openai/claude-sonnet-4-6", spec={"visionFallback": route.alias})
    team.start(route, [{"id": "worker"}, {"id": "critic", "deps": ["worker"], "model": critic.alias}])
    cluster.wait("Swarm", "job", "EchoChamber")


def test_adaptive_route_learns_from_the_critics(team, route, provider):
    good, poor = team.route(), provider.endpoint()
    team.redeploy(good, team.deployment(good), team.deployment(poor), strategy="Adaptive")
    good.script, poor.script = lambda request: "fine", lambda request: "sloppy"
    scripted(route, planner=[json.dumps(list(range(6)))], critic=lambda r: review(0.1 if "sloppy" in r.user else 1))
    agents = [PLANNER, {"id": "worker", "deps": ["planner"], "model": good.alias, "maxConcurrency": 1}]
    team.start(route, [*agents, {"id": "critic", "deps": ["worker"]}], allowSameFamily=True, maxRounds=0)
    team.ended("Failed")
    token, before = team.key(), len(poor.requests)

    for _ in range(40):
        team.chat(token, good.alias)

    assert len(poor.requests) - before < 11


def test_cache_has_a_redis_of_its_own_and_its_hits_show_in_status_and_metrics(team, cluster, stack):
    route = team.route(spec=CACHING)
    token = team.key()

    team.chat(token, route.alias)
    team.chat(token, route.alias)
    eventually(lambda: cluster.get("VirtualKey", "default")["status"].get("cacheHitRate") == 0.5)
    assert team.spent() == CALL_USD

    team.chat(team.key("other"), route.alias)
    team.chat(token, route.alias, temperature=0.5)
    eventually(lambda: cluster.get("ModelRoute", route.name)["status"].get("cacheHitRate") == 0.25)
    metrics = httpx.get(f"http://{stack.home.load().address('gateway-metrics')}/metrics").text
    assert f'godotz_gateway_cache_lookups_total{{result="hit",route="{route.alias}"}} 1.0' in metrics
    assert not stack.redis().keys("*:cache:*")


def test_cache_serves_a_second_run_and_never_a_revision_round(team, cluster):
    team.key()
    scripted(route := team.route(spec=CACHING), critic=[review(0.5), review(0.5), review(1), review(1)])
    agents = [{"id": "writer"}, {"id": "critic", "deps": ["writer"]}]

    team.start(route, agents, allowSameFamily=True)
    team.ended()
    assert len(set(asked(route, "critic"))) == 1, "the same request three times"
    assert [len(asked(route, each)) for each in ("writer", "critic")] == [3, 3]

    team.start(route, agents, allowSameFamily=True, maxRounds=3)
    team.ended(name="job-2")
    assert [len(asked(route, each)) for each in ("writer", "critic")] == [4, 4]


def test_no_retry_gets_the_cached_replies_that_failed(team, shell):
    team.key()
    route = team.route(spec=CACHING)
    route.script = lambda request: "Sure!" if len(route.requests) <= 6 else "{}"
    team.start(route, [{"id": "writer", "outputs": ["a.json"]}], name="child", input=None)

    team.start(route, [{"id": "caller", "swarm": "child", "retries": 1}])
    assert (team.failure()[0], len(route.requests)) == ("InvalidOutput", 6)

    shell.omc("swarm", "retry", "job-1", "-n", team.namespace)
    assert [request.body for request in route.requests[::3]] == [route.requests[0].body] * 3


def test_prices_refresh_where_the_gate_allows_and_the_last_list_outlasts_its_source(team, cluster, gate, site):
    def cost():
        return float(team.chat(token, route.alias).headers["x-godotz-cost-usd"])

    def age():
        return cluster.wait("ModelRoute", route.name)["status"]["pricesAsOf"]

    route, token = team.route(model="openai/gpt-4.1", price=None), team.key()
    entry = {"mode": "chat", "litellm_provider": "openai", "input_cost_per_token": 1e-5, "output_cost_per_token": 1e-4}
    site.pages["/prices.json"], bundled_at = json.dumps({"gpt-4.1": entry}).encode(), age()

    gate(prices={"source": f"{site.url}/prices.json", "interval": "1s"})

    eventually(lambda: cost() == pytest.approx(10 * 1e-5 + 20 * 1e-4))
    eventually(lambda: age() > bundled_at)
    site.pages["/prices.json"] = b"<html>"
    eventually(lambda: condition(cluster.get("SecurityGate", "default"), "PricesStale"))
    assert cost() == pytest.approx(0.0021)


def test_openrouters_model_is_served_at_its_dearest_providers_price_which_follows_the_catalogue(
    team, cluster, gate, site
):
    def cost():
        return float(team.chat(token, route.alias).headers["x-godotz-cost-usd"])

    catalog = openrouter.Catalog(site)
    catalog.add("z-ai/glm-5.1", openrouter.endpoint(), openrouter.endpoint(prompt="0.000003"))
    catalog.add("~z-ai/glm-latest", top=openrouter.endpoint(), alias_target={"slug": "z-ai/glm-5.1"})
    gate(openRouter={"source": catalog.source, "interval": "1s"})

    name, token = unique("route"), team.key()
    try:
        route = team.route(name=name, model="openrouter/~z-ai/glm-latest", price=None)
        assert cost() == pytest.approx(10 * 3e-6 + 20 * 2e-6)
        catalog.add("z-ai/glm-5.1", openrouter.endpoint(), openrouter.endpoint(prompt="0.000005"))
        eventually(lambda: cost() == pytest.approx(10 * 5e-6 + 20 * 2e-6))
        eventually(
            lambda: cluster.get("ModelRoute", route.name)["status"]["openRouter"][0]["price"]["inputPerMTok"] == 5
        )
    finally:
        # Before the gate is put back, or the operator would turn to the real OpenRouter.
        cluster.delete("ModelRoute", name)
