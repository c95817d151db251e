"""What is reserved, sent and charged for a model whose price is from OpenRouter's catalogue."""

import json
from functools import partial

import pytest

from godotz.routing.deployments import upstream_of
from tests.support.in_process.gateway import refusal
from tests.support.stand_ins.openrouter import endpoint
from tests.support.stand_ins.provider import Answer, Raw
from tests.unit.controllers.manifests import table
from tests.unit.prices.fetched import MODEL, fetched

PROVIDERS = [endpoint(), endpoint(prompt="0.000003"), endpoint("openai/priority", completion="0.001")]
COUNTS = {"prompt_tokens": 10, "completion_tokens": 20}
TOKENS = {"input_tokens": 10, "output_tokens": 20}
COST = {"cost": 0.00005}
LAST_WORD = {"choices": [{"index": 0, "delta": {"content": "done"}, "finish_reason": "stop"}]}
IMAGE = {"type": "image_url", "image_url": {"url": "https://images.example/a.png"}}
PDF = "data:application/pdf;base64,JVBERg=="


@pytest.fixture
def listed(gateway, monkeypatch):
    def route(*endpoints, **fields):
        prices = fetched(*endpoints or PROVIDERS, **fields)
        monkeypatch.setattr("tests.support.in_process.gateway.upstream_of", partial(upstream_of, prices=prices))
        return gateway.route(model=MODEL, price=None, protocols=["chat", "responses", "messages"])

    return route


@table(
    ("billing", "usd"),
    {
        "a cheaper provider": ({"cost": 0.00005}, 0.00005),
        "no figure": ({}, 0.00007),
        "no sense": ({"cost": -1}, 0.00007),
        "own key": ({"cost": 0.000002, "is_byok": True, "cost_details": {"upstream_inference_cost": 4e-5}}, 0.000042),
        "only the fee of an own key": ({"cost": 0.000002, "is_byok": True}, 0.00007),
    },
)
def test_call_is_charged_what_openrouter_says_or_else_the_dearest_price(gateway, listed, billing, usd):
    route = listed()
    route.script = lambda request: Answer(body={"usage": COUNTS | billing})

    gateway.chat(gateway.key(), route.alias)

    assert gateway.spent() == usd


@table(
    ("protocol", "events", "usd"),
    {
        "chat": ("chat", [LAST_WORD, {"choices": [], "usage": COUNTS | COST}, "[DONE]"], 0.00005),
        "usage beside the last choice": ("chat", [LAST_WORD | {"usage": COUNTS | COST}, "[DONE]"], 0.00005),
        "no figure": ("chat", [LAST_WORD | {"usage": COUNTS}, "[DONE]"], 0.00007),
        "responses": ("responses", [{"type": "response.completed", "response": {"usage": TOKENS | COST}}], 0.00005),
        "messages": (
            "messages",
            [
                {"type": "message_start", "message": {"usage": {"input_tokens": 0, "output_tokens": 0}}},
                {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": TOKENS | COST},
                {"type": "message_stop"},
            ],
            0.00005,
        ),
    },
)
def test_stream_is_charged_the_figure_that_it_ends_with(gateway, listed, protocol, events, usd):
    route = listed()
    frames = [f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n" for each in events]
    route.script = lambda request: Raw(frames=[": OPENROUTER PROCESSING\n\n", *frames])

    assert gateway.call(protocol, gateway.key(), route.alias, stream=True).is_success

    assert gateway.spent() == usd


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages", "embeddings", "gemini"])
def test_openrouter_is_told_the_highest_price_that_was_reserved(gateway, listed, protocol):
    route = listed()

    assert gateway.call(protocol, gateway.key(), route.alias).is_success

    ceiling = {"prompt": "3", "completion": "2", "request": "0", "image": "0"}
    assert route.requests[0].body["provider"] == {"max_price": ceiling}


def test_client_may_choose_providers_and_lower_that_price_but_not_raise_it(gateway, listed):
    route = listed(*PROVIDERS[:2])
    preferences = {"sort": "latency", "max_price": {"prompt": 0.5, "completion": "99", "request": "NaN", "image": []}}

    # Too little for the whole window, which an unknown field would cost.
    gateway.chat(gateway.key(usd=0.01), route.alias, provider=preferences, route="fallback")

    ceiling = {"prompt": "0.5", "completion": "2", "request": "0", "image": "0"}
    assert route.requests[0].body["provider"] == {"sort": "latency", "max_price": ceiling}


@table(
    ("protocol", "fields"),
    {
        "tier": ("chat", {"service_tier": "priority"}),
        "tier in messages": ("messages", {"service_tier": "fast"}),
        "tier by a provider's name": ("responses", {"provider": {"only": ["openai/priority"]}}),
    },
)
def test_each_way_to_the_priority_tier_is_reserved_at_its_price(gateway, listed, protocol, fields):
    route, token = listed(), gateway.key(usd=0.05)

    assert refusal(gateway.call(protocol, token, route.alias, **fields))[1] == "budget_exceeded"
    assert gateway.call(protocol, token, route.alias).is_success


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
def test_fields_that_lead_to_another_model_or_a_plugin_are_refused(gateway, listed, protocol):
    route, token = listed(), gateway.key()

    for fields in ({"models": ["a/b"]}, {"preset": "mine"}, {"plugins": [{"id": "web"}]}, {"fallbacks": [{}]}):
        assert refusal(gateway.call(protocol, token, route.alias, **fields)) == (400, "unsupported_parameter")
    assert route.requests == []


def test_fees_for_the_call_and_each_image_are_reserved_and_charged(gateway, listed):
    route = listed(endpoint(prompt="0", completion="0", request="0.5", image="0.25"), inputs=["text", "image"])
    messages = [{"role": "user", "content": [IMAGE, IMAGE]}]

    assert refusal(gateway.chat(gateway.key(usd=0.99), route.alias, messages=messages))[1] == "budget_exceeded"
    assert gateway.chat(gateway.key(usd=1), route.alias, messages=messages).is_success
    assert gateway.spent() == 1


@table(
    ("protocol", "field", "part"),
    {
        "chat": ("chat", "messages", {"type": "file", "file": {"file_data": PDF}}),
        "responses": ("responses", "input", {"type": "input_file", "file_url": "https://a.example/a.pdf"}),
        "messages": (
            "messages",
            "messages",
            {"type": "document", "source": {"type": "url", "url": "https://a.example"}},
        ),
    },
)
def test_file_is_refused_where_openrouter_would_charge_for_each_page(gateway, listed, protocol, field, part):
    fields = {field: [{"role": "user", "content": [part]}]}

    refused = gateway.call(protocol, gateway.key(), listed().alias, **fields)

    assert (refusal(refused), "for each page" in refused.text) == ((400, "unsupported_content"), True)
    assert gateway.call(protocol, gateway.key(), listed(inputs=["text", "file"]).alias, **fields).is_success
