"""How the operator fetches, keeps and shows OpenRouter's catalogue."""

import threading
from dataclasses import replace
from datetime import timedelta
from unittest.mock import AsyncMock

import pytest

from godotz.api import ModelRoute
from godotz.api.swarm import SwarmSpec
from godotz.cli.doctor import namespace
from godotz.cli.team import view
from godotz.controllers.runtime import slow_work
from godotz.controllers.shared import reports
from godotz.errors import UnavailableError
from godotz.routing.catalog import Catalog as Routes
from godotz.routing.openrouter.feed import PATH, Fetched
from godotz.routing.price_feed import PriceFeed
from godotz.routing.prices import to_usd
from godotz.routing.reporting import as_reported
from godotz.swarm.spec.dry_run import dry_run
from godotz.teams.report import Governance, Report
from tests.support.cluster import condition
from tests.support.stand_ins.openrouter import Catalog, endpoint
from tests.support.waiting import PATIENCE
from tests.unit.controllers.manifests import deployment, gate, key, route, swarm, table
from tests.unit.prices.fetched import ID, MODEL

DEAR = endpoint(prompt="0.000003")
FREE = endpoint(prompt="0", completion="0")


@pytest.fixture
def catalog(operator, site, monkeypatch):
    """A reconcile waits for its fetch, however loaded the machine is."""
    monkeypatch.setattr(slow_work, "_PATIENCE_SECONDS", PATIENCE)
    catalog = Catalog(site)
    catalog.add(ID, endpoint(), DEAR)
    operator.apply(gate(openRouter={"source": catalog.source}) | {"signers": ["alice"]})
    operator.expect("SecurityGate", "default", "Verified")  # or a route would ask the real OpenRouter
    return catalog


def listed(name="worker", model=MODEL, **spec):
    return route(name, deployments=[{"model": model}], **spec)


def input_price(operator):
    return to_usd(operator.served()["omp/worker"].upstreams[0].tariff.cost(10**6, 0))


def restart(operator, hours=0):
    """After so long."""
    store = operator.backends.store
    if hours:
        fetched = Fetched.load(operator.run(store.get(PATH)))
        for id_, entry in fetched.entries.items():
            fetched.entries[id_] = entry.model_copy(update={"checked_at": entry.checked_at - timedelta(hours=hours)})
        operator.run(store.put(PATH, fetched.dump().encode()))
    operator.backends = replace(operator.backends, prices=PriceFeed(store))
    operator.restart()


def test_nothing_is_fetched_unless_a_route_in_service_needs_a_price(operator, catalog):
    operator.apply(route(), route("priced", MODEL), listed("idle", suspend=True), listed("auto", "openrouter/auto"))

    operator.expect("ModelRoute", "priced", "Serving")
    operator.expect("ModelRoute", "auto", "NoPrice", "name one model, or set price:")
    assert catalog.hits == []


def test_routes_share_one_fetch_which_outlasts_a_restart_and_is_repeated_with_jitter(operator, catalog):
    catalog.add("z-ai/glm-5", endpoint())
    operator.apply(listed(), listed("fast", f"{MODEL}:nitro"), listed("other", "openrouter/z-ai/glm-5"))

    (entry,) = operator.expect("ModelRoute", "worker", "Serving")["openRouter"]
    assert (entry["price"]["inputPerMTok"], entry["providers"], entry["contextTokens"]) == (3, 2, 200_000)
    restart(operator)
    assert (input_price(operator), len(catalog.hits)) == (3, 3)
    jitters = {each.jitter for each in operator.run(operator.backends.prices.open_router.entries()).values()}
    assert len(jitters) == 2
    assert all(0.9 <= each <= 1.1 for each in jitters)
    assert 3000 < operator.seconds_to_next_look("ModelRoute", "worker") < 4000

    catalog.add(ID, endpoint(), endpoint(prompt="0.000005"))
    restart(operator, hours=2)
    assert input_price(operator) == 5


@table(
    ("name", "price"),
    {
        "variant of its own": (f"{ID}:free", 0),
        "alias": ("~z-ai/glm-latest", 3),
        "permanent name": (f"{ID}-20260407", 3),
        "embeddings on the last page": ("qwen/qwen3-embedding-8b", 1),
    },
)
def test_each_kind_of_name_finds_its_providers(operator, catalog, name, price):
    catalog.page_size = 1
    catalog.add(f"{ID}:free", FREE)
    catalog.add("~z-ai/glm-latest", top=endpoint(), alias_target={"slug": ID, "name": "GLM"})
    catalog.add("qwen/qwen3-embedding-8b", endpoint(completion="0"), outputs=["embeddings"])

    operator.apply(listed(model=f"openrouter/{name}"))

    assert input_price(operator) == price


@table(
    ("name", "words"),
    {
        "misspelt": ("z-ai/glm5.1", f"did you mean '{MODEL}'?"),
        "router": ("openrouter/fusion", "has pricing.prompt '-1'"),
        "no provider": ("z-ai/old", "has no provider"),
    },
)
def test_model_without_a_price_is_refused_with_the_fix_and_looked_up_again(operator, catalog, name, words):
    catalog.add("openrouter/fusion", top=endpoint(prompt="-1", completion="-1"))
    catalog.add("z-ai/old", top=endpoint())

    operator.apply(listed(model=f"openrouter/{name}"))

    operator.expect("ModelRoute", "worker", "NoPrice", words)
    operator.expect("ModelRoute", "worker", "NoPrice", "or set price:")
    assert operator.served() == {}
    assert operator.seconds_to_next_look("ModelRoute", "worker") < 4000


@table(
    ("path", "answer", "words"),
    {
        "down": ("/models", (503, b""), "503"),
        "not there": ("/models", (404, b""), "no list of models"),
        "page of a proxy": ("/models", b"<html>", "no JSON object"),
        "too deep": ("/models", b"[" * 100_000, "no JSON object"),
        "empty": ("/models", {"data": []}, "lists no model"),
        "cut short": ("/models", {"data": [{"id": "a/b"}, 1], "total_count": 400}, "cut short"),
        "endless": ("/models", {"data": [], "links": {"next": "http://elsewhere.invalid/?offset=1"}}, "20 pages"),
        "oversized": ("/endpoints", lambda *_: b" " * (4 * 2**20 + 1), "longer than"),
        "no providers' list": ("/endpoints", {"data": None}, "no list of providers"),
    },
)
def test_broken_answer_gives_no_first_price_and_takes_no_last_one(operator, catalog, path, answer, words):
    catalog.answers = {path: answer}
    operator.apply(listed())
    operator.expect("ModelRoute", "worker", "PricePending", words)
    assert (operator.holds("ModelRoute", "worker"), operator.served()) == ({"Reconciling"}, {})
    assert operator.seconds_to_next_look("ModelRoute", "worker") < 70

    catalog.answers = {}
    restart(operator, hours=2)
    as_of = operator.expect("ModelRoute", "worker", "Serving")["pricesAsOf"]

    catalog.answers = {path: answer}
    restart(operator, hours=2)
    assert operator.expect("ModelRoute", "worker", "PricesUnavailable", words, "PricesStale")["pricesAsOf"] == as_of
    assert input_price(operator) == 3

    catalog.answers = {}
    restart(operator, hours=2)
    assert operator.holds("ModelRoute", "worker") == {"Ready"}


def test_route_serves_while_a_fetch_hangs_and_takes_the_price_when_it_ends(operator, catalog, monkeypatch):
    operator.apply(listed())
    monkeypatch.setattr(slow_work, "_PATIENCE_SECONDS", 0)
    released = threading.Event()
    catalog.answers = {"/endpoints": lambda *_: released.wait(PATIENCE) and {"data": {"endpoints": [endpoint()]}}}

    restart(operator, hours=2)
    operator.expect("ModelRoute", "worker", "Serving")
    assert input_price(operator) == 3

    released.set()
    operator.until(lambda: input_price(operator) == 1)


def test_model_that_expires_says_so_and_keeps_its_price_and_fallbacks_once_it_is_gone(operator, catalog):
    catalog.add("z-ai/glm-5", endpoint())
    catalog.add(ID, DEAR, expiration_date="2020-06-01")
    operator.apply(listed())
    operator.expect("ModelRoute", "worker", "Serving", f"may remove {MODEL} after 2020-06-01")

    del catalog.rows[ID]
    restart(operator, hours=2)

    operator.expect("ModelRoute", "worker", "PricesUnavailable", "is not in OpenRouter's catalogue", "PricesStale")
    assert (input_price(operator), operator.events("worker")) == (3, [("Warning", "PricesUnavailable")])


def test_team_is_shown_fees_and_warned_of_stale_prices(operator, catalog):
    catalog.add(ID, endpoint(request="0.25"))
    operator.apply(listed())
    catalog.answers = {"/models": (503, b"")}
    restart(operator, hours=2)

    routes = reports.routes(operator.context.objects, operator.run(operator.backends.prices.current(None))).routes
    check = namespace._routes(Report(namespace="team", routes=routes, policy=Governance()))

    assert "warning" in check
    assert "Prices cannot be refreshed for omp/worker (20" in check.detail
    assert "$1.00 + $0.25/call" in next(view._route(routes[0]))


def test_route_is_served_while_the_object_store_takes_no_copy(operator, catalog, monkeypatch):
    monkeypatch.setattr(operator.backends.store, "put", AsyncMock(side_effect=UnavailableError("Down", "It is down.")))

    operator.apply(listed())

    assert input_price(operator) == 3


def test_price_that_turns_negative_takes_the_route_out(operator, catalog):
    operator.apply(listed())
    catalog.add(ID, endpoint(), endpoint(prompt="-1"))

    restart(operator, hours=2)

    assert "openRouter" not in operator.expect("ModelRoute", "worker", "NoPrice", "'-1'")
    assert operator.served() == {}


def test_prices_of_one_source_do_not_outlive_it(operator, catalog):
    operator.apply(listed())

    operator.apply(gate(2, openRouter={"source": f"{catalog.source}/mirror"}) | {"signers": ["alice"]})

    assert condition(operator.get("ModelRoute", "worker"), "Ready")["reason"] == "PricePending"


def test_damaged_copy_is_fetched_anew(operator, catalog):
    operator.apply(listed())
    operator.run(operator.backends.store.put(PATH, b"{"))

    restart(operator)

    assert (input_price(operator), len(catalog.hits)) == (3, 4)


def test_run_gets_the_catalogues_window(operator, catalog):
    operator.apply(listed(), key(), swarm())

    assert "191808" in operator.grant("job-1").steps["only"].model_dump_json()


@table(
    ("provider", "reply", "is_free"),
    {
        "priced": (DEAR, 0.016384, False),
        "free": (FREE, 0, True),
        "only a fee": (FREE | {"pricing": FREE["pricing"] | {"request": "0.01"}}, 0, False),
    },
)
def test_dry_run_is_the_same_for_an_administrator_and_a_team(operator, catalog, provider, reply, is_free):
    catalog.add(ID, provider)
    operator.apply(listed())
    spec = SwarmSpec.parse(swarm()["spec"])

    prices = operator.run(operator.backends.prices.current(None))
    (reported,) = reports.routes(operator.context.objects, prices).routes
    applied = as_reported(ModelRoute.parse(operator.get("ModelRoute", "worker")))

    ours, theirs = (dry_run(spec, Routes([each])) for each in (applied, reported.as_route()))
    assert ours == theirs
    assert (ours["agents"][0]["longestReplyUSD"], ours["worstCaseUSD"] == 0) == (reply, is_free)


def test_dry_run_does_not_take_a_price_that_is_not_known_yet_for_zero():
    free = route(deployments=[deployment(price={"inputPerMTok": 0, "outputPerMTok": 0})], fallbacks=["omp/spare"])
    routes = Routes(map(ModelRoute.parse, [free, listed("spare")]))

    assert dry_run(SwarmSpec.parse(swarm()["spec"]), routes)["worstCaseUSD"] > 0
