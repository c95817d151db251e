import re

import pytest

from godotz.api import ModelRoute
from godotz.api.swarm import SwarmSpec
from godotz.routing.catalog import Catalog
from godotz.routing.families import infer_family
from godotz.routing.price_list import bundled
from godotz.swarm.spec import family_rule


def route(name, *models, fallbacks=(), **fields):
    spec = {"deployments": [{"model": model, **fields} for model in models], "fallbacks": list(fallbacks)}
    return ModelRoute.parse({"metadata": {"name": name}, "spec": spec})


ROUTES = [
    route("glm", "zai/glm-5.1"),
    route("opus", "anthropic/claude-opus-4-6"),
    route("sonnet", "anthropic/claude-sonnet-4-6"),
    route("hosted-sonnet", "litellm_proxy/us.anthropic.claude-sonnet-4-6-v1:0"),
    route("mixed", "openai/gpt-4.1", "openrouter/z-ai/glm-4.7"),
    route("indirect", "openai/gpt-4.1", fallbacks=["omp/loop"]),
    route("loop", "gemini/gemini-2.5-pro", fallbacks=["omp/indirect", "omp/glm"]),
    route("mystery", "openai/house-blend"),
    route("declared", "openai/house-blend-2", family="zhipuai"),
]


def verdict(role, reviewed, critic, **critic_fields):
    agents = [
        {"id": "a", "role": role, "model": reviewed},
        {"id": "critic", "model": critic, "deps": ["a"], **critic_fields},
    ]
    return [
        finding.reason for finding in family_rule.findings(SwarmSpec.parse({"agents": agents}), Catalog(ROUTES), {})
    ]


@pytest.mark.parametrize(
    ("role", "reviewed", "critic", "reasons"),
    [
        ("worker", "omp/glm", "omp/sonnet", []),
        ("worker", "omp/opus", "omp/sonnet", ["EchoChamber"]),
        ("worker", "omp/glm", "omp/mixed", ["EchoChamber"]),
        ("worker", "omp/glm", "omp/indirect", ["EchoChamber"]),
        ("worker", "omp/glm", "omp/declared", ["EchoChamber"]),
        ("worker", "omp/mystery", "omp/sonnet", ["UnknownFamily"]),
        ("orchestrator", "omp/opus", "omp/sonnet", []),
        ("orchestrator", "omp/hosted-sonnet", "omp/sonnet", ["EchoChamber"]),
    ],
)
def test_critic_is_kept_apart_from_what_it_reviews(role, reviewed, critic, reasons):
    assert verdict(role, reviewed, critic) == reasons


def test_one_critic_can_be_exempt():
    assert verdict("worker", "omp/opus", "omp/sonnet", allowSameFamily=True) == []


def test_formats_wrong_example_fails_offline_with_the_documented_error(offline, tmp_path):
    (tmp_path / "swarm.yaml").write_text(
        "agents:\n  - id: actor\n    model: glm-5.1\n  - id: critic\n    model: glm-4.7\n    deps: [actor]\n"
    )

    assert (
        "swarm.yaml:5: agents[1].model: "
        "SwarmValidationError: critic 'critic' and actor 'actor' share model family 'zhipuai'.\n"
        "Use a different family for the critic role to prevent echo-chamber bias."
    ) in offline.omc("swarm", "validate", "swarm.yaml", status=1).stderr


@pytest.mark.parametrize(
    ("model", "family"),
    [
        ("bedrock/us.anthropic.claude-opus-4-6-v1:0", "anthropic"),
        ("openai/glm-5.1", "zhipuai"),
        ("groq/openai/gpt-oss-120b", "openai"),
        ("azure/o3-mini", "openai"),
        ("ollama_chat/qwen3:8b", "alibaba"),
        ("groq/deepseek-r1-distill-llama-70b", "meta"),
        ("ollama/dolphin3", None),
    ],
)
def test_family_follows_the_weights_and_not_the_host(model, family):
    assert infer_family(model) == family


def test_listed_models_that_name_their_maker_have_its_family():
    makers = {"anthropic": "anthropic", "xai": "xai", "zai": "zhipuai", "moonshot": "moonshot", "cohere": "cohere"}
    makers |= {"deepseek": "deepseek", "amazon": "amazon", "ai21": "ai21", "meta": "meta", "minimax": "minimax"}
    models = [name for name, entry in bundled().entries.items() if entry["mode"] != "embedding" and "embed" not in name]
    named = {
        name: family
        for name in models
        for maker, family in makers.items()
        if re.search(rf"(^|[/.]){maker}[/.][^/]*$", name) and not re.search("distill|sam-|qwen", name)
    }

    assert len(named) > 600
    assert {name: infer_family(name) for name in named if infer_family(name) != named[name]} == {}
    assert sum(infer_family(name) is None for name in models) < 0.04 * len(models)


@pytest.mark.parametrize(("worker", "critic"), [({"escalate": "omp/opus"}, {}), ({}, {"escalate": "omp/indirect"})])
def test_rule_covers_the_route_that_either_side_escalates_to(worker, critic):
    agents = [{"id": "a", "model": "omp/glm"} | worker, {"id": "critic", "model": "omp/sonnet", "deps": ["a"]} | critic]
    spec = SwarmSpec.parse({"agents": agents})

    (finding,) = family_rule.findings(spec, Catalog(ROUTES), {})

    assert (finding.reason, finding.message.endswith("escalate names counts too.")) == ("EchoChamber", True)
    assert bool(family_rule.judge_conflict("omp/sonnet", spec, Catalog(ROUTES), {})) == bool(worker)
