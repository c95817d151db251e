"""What a deployment's price, limits and family are, given OpenRouter's catalogue."""

import pytest

from godotz.api.modelroute import Deployment
from godotz.errors import StalledError
from godotz.files.loader import load
from godotz.files.review import review
from godotz.files.tree import Disk
from godotz.files.writer import to_yaml
from godotz.routing.deployments import upstream_of, window_of
from godotz.routing.families import infer_family, weights_of
from godotz.routing.openrouter.listing import Unpriced
from godotz.routing.price_list import bundled
from godotz.routing.prices import to_usd
from tests.support.stand_ins.openrouter import endpoint
from tests.unit.controllers.manifests import deployment, route, table
from tests.unit.prices.fetched import ID, MODEL, fetched

MILLION = 10**6
LONG = {"min_prompt_tokens": MILLION - 1, "prompt": "0.000005"}
NIGHT = [{"utc_start": 30, "utc_end": 1630, "completion": "0.000008"}, {"utc_start": 1630, "utc_end": 30}]
PRIORITY = endpoint("openai/priority", prompt="0.000004")


@table(
    ("endpoints", "variant", "usd"),
    {
        "one provider": ([endpoint()], "", 3),
        "dearest of each side": ([endpoint(), endpoint(prompt="0.000003"), endpoint(completion="0.000007")], "", 10),
        "long prompt": ([endpoint(), endpoint(overrides=[LONG])], "", 7),
        "not that long": ([endpoint(overrides=[LONG | {"min_prompt_tokens": MILLION}])], "", 3),
        "time of day": ([endpoint(overrides=NIGHT)], "", 9),
        "new kind of condition": ([endpoint(overrides=[{"utc_days": ["monday"], "prompt": "0.000006"}])], "", 8),
        "cache write": ([endpoint(input_cache_write="0.00000125")], "", 3.25),
        "cache storage on top": ([endpoint(input_cache_write="0.0000001")], "", 3.1),
        "reasoning": ([endpoint(internal_reasoning="0.000009")], "", 10),
        "fees": ([endpoint(), endpoint(request="0.5"), endpoint(image="0.125")], "", 3.75),
        "discount": ([endpoint(discount=0.5)], "", 3),
        "search on demand": ([endpoint(web_search="0.01")], "", 3),
        "tier that nobody asks for": ([endpoint(), PRIORITY], ":floor", 3),
        "nitro": ([endpoint(), PRIORITY], ":nitro", 6),
        "free": ([endpoint(prompt="0", completion="0")], "", 0),
        "free but for one": ([endpoint(prompt="0", completion="0"), endpoint()], ":exacto", 3),
    },
)
def test_a_million_tokens_each_way_and_two_images_are_reserved_at_the_dearest(endpoints, variant, usd):
    tariff = upstream_of(Deployment(model=MODEL + variant), fetched(*endpoints)).tariff

    assert to_usd(tariff.most(MILLION, MILLION) + tariff.fees(images=2)) == usd
    assert tariff.is_free == (usd == 0)


@table(
    ("other", "fields", "words"),
    {
        "negative": (endpoint(prompt="-1"), {}, "has endpoints.1.pricing.prompt '-1'"),
        "missing": (endpoint(completion=None), {}, "has no endpoints.1.pricing.completion"),
        "per million by mistake": (endpoint(prompt="3"), {}, "prompt '3'"),
        "not a number": (endpoint(prompt="NaN"), {}, "prompt 'NaN'"),
        "true": (endpoint(prompt=True), {}, "prompt 'True'"),
        "in an override": (endpoint(overrides=[{"prompt": "1e999"}]), {}, "overrides.0.prompt '1e999'"),
        "surcharge": (endpoint(discount=-1), {}, "discount '-1'"),
        "no window": (endpoint(context_length=float("nan")), {}, "context_length 'nan'"),
        "no object": ("text", {}, "has endpoints.1 'text'"),
        "images": (endpoint(), {"outputs": ["image", "text"]}, "also puts out image"),
        "searches": (endpoint(web_search="0.005"), {"id_": "perplexity/sonar"}, "searches the web"),
    },
)
def test_one_provider_without_a_bound_leaves_the_model_without_a_price(other, fields, words):
    with pytest.raises(Unpriced, match=words):
        fetched(endpoint(), other, **fields)


def test_limits_and_abilities_are_the_catalogues_unless_declared():
    prices = fetched(endpoint(), endpoint(context_length=MILLION, max_completion_tokens=None), inputs=["text", "image"])
    listed = Deployment(model=MODEL, reasoning_effort="low")
    declared = Deployment(model=MODEL, context_tokens=50_000, max_output_tokens=1000, vision=False)

    found = upstream_of(listed, prices)
    assert (found.window, found.output_cap, found.has_vision, found.reasoning_effort) == (MILLION, 32_000, True, "low")
    assert (window_of([listed], prices), window_of([declared], prices)) == ((MILLION - 8192, 8192), (49_000, 1000))
    assert not upstream_of(declared, prices).has_vision
    assert upstream_of(listed, fetched(endpoint(), supported_parameters=None)).reasoning_effort is None


def test_reasoning_is_reserved_apart_where_the_vendor_counts_it_so():
    grok = upstream_of(Deployment(model="openrouter/x-ai/grok-4"), fetched(endpoint(), id_="x-ai/grok-4"))

    assert grok.max_reasoning_tokens == 32_000


def test_declared_price_wins_and_owes_nothing_to_what_other_routes_have_fetched():
    declared = Deployment.parse(deployment(model=MODEL))

    assert upstream_of(declared, fetched(endpoint(prompt="0.000009"))) == upstream_of(declared)


def test_base_model_prices_a_proxy_in_front_of_openrouter():
    proxied = Deployment(model="litellm_proxy/smart", api_base="https://llm.example", base_model=MODEL)

    assert to_usd(upstream_of(proxied, fetched(endpoint())).tariff.cost(MILLION, 0)) == 1


def test_price_from_a_fetched_list_of_litellm_holds_until_the_catalogue_has_answered():
    entry = {"mode": "chat", "input_cost_per_token": 4e-6, "output_cost_per_token": 8e-6}
    prices = bundled().updated({MODEL: entry}, bundled().as_of)

    assert to_usd(upstream_of(Deployment(model=MODEL), prices).tariff.cost(MILLION, 0)) == 4


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (ID, None),
        (f"{ID}:free", None),
        ("~anthropic/claude-sonnet-latest", None),
        ("auto", "name one model, or set price:"),
        ("openrouter/auto:floor", "name one model"),
        (f"{ID}:nitro:online", "remove ':online'"),
        (f"{ID}@preset/mine", "is a preset"),
        ("glm-5.1", "write openrouter/VENDOR/MODEL"),
        ("z-ai/../../keys", "write openrouter/VENDOR/MODEL"),
    ],
)
def test_validate_refuses_only_names_that_no_entry_could_bound(tmp_path, name, words):
    written = route(deployments=[{"model": f"openrouter/{name}"}])
    (tmp_path / "route.yaml").write_text(to_yaml([written]))

    review(loaded := load(Disk(), [str(tmp_path)]))

    assert [words in problem.message for problem in loaded.problems] == ([True] if words else [])


def test_without_an_operator_no_price_is_made_up():
    with pytest.raises(StalledError, match="has no price yet"):
        upstream_of(Deployment(model=MODEL))


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("anthropic/claude-sonnet-4.6:nitro", "anthropic"),
        ("~openai/gpt-mini-latest", "openai"),
        ("openai/gpt-4.1@preset/like-claude", "openai"),
        ("deepseek/deepseek-r1-distill-llama-70b:free", "meta"),
        ("thedrummer/rocinante-12b", None),
        ("openrouter/auto", None),
    ],
)
def test_family_is_that_of_the_weights_behind_openrouter(name, family):
    assert infer_family(f"openrouter/{name}") == family


def test_variant_has_the_weights_of_its_model():
    assert weights_of("openrouter/anthropic/claude-sonnet-4.6:nitro") == weights_of("anthropic/claude-sonnet-4-6")
