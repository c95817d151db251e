"""LiteLLM's config.yaml, in and out."""

import re

import pytest
import yaml

from godotz.api import ModelRoute
from godotz.files.loader import load
from godotz.files.review import review
from godotz.files.tree import Disk
from godotz.files.writer import to_yaml
from godotz.importers.litellm import convert
from godotz.routing.export import litellm_config
from tests.support.cluster import manifest

REAL = ["BerriAI", "D0wn10ad", "EnigmaCurry", "aws-solutions-library-samples", "teremterem"]
CONFIG = """
model_list:
  - model_name: Smart One
    litellm_params: {model: gpt-4.1}
  - model_name: fast
    litellm_params: {model: openai/glm, api_base: "http://llm.example/v1", api_key: sk-literal, rpm: 6, weight: 2,
                     input_cost_per_token: 1.5e-6, output_cost_per_token: 0.000002}
  - model_name: cloud
    litellm_params: {model: "bedrock/anthropic.claude-sonnet-4-6", aws_secret_access_key: hunter2}
router_settings: {fallbacks: [{fast: [cloud]}, {gone: [fast]}], routing_strategy: latency-based-routing}
litellm_settings: {max_budget: 100, budget_duration: 7d}
"""


def specs(imported):
    return {each["metadata"]["name"]: each["spec"] for each in imported.manifests}


def leaves(value):
    for key, inner in value.items():
        yield from leaves(inner) if isinstance(inner, dict) else [key]


@pytest.mark.parametrize("name", REAL)
def test_real_file_becomes_valid_routes_and_nothing_is_dropped_in_silence(shared_data, tmp_path, name):
    text = (shared_data / "litellm" / f"{name}.yaml").read_text()

    imported = convert(text)

    (tmp_path / "routes.yaml").write_text(to_yaml(imported.manifests))
    review(loaded := load(Disk(), [str(tmp_path)]))
    assert loaded.valid()
    config, notes, aliases = (
        yaml.safe_load(text),
        "\n".join(imported.notes),
        {s.get("alias") for s in specs(imported).values()},
    )
    models = config.pop("model_list")
    assert [
        each["model_name"]
        for each in models
        if each["model_name"] not in aliases and f"({each['model_name']})" not in notes
    ] == []
    carried = {"cache", "ttl", "drop_params", "routing_strategy", "max_budget", "budget_duration"}
    assert [setting for setting in leaves(config) if setting not in carried and setting not in notes] == []


def test_settings_are_carried_or_named_and_no_key_is_printed():
    imported = convert(CONFIG, "http://litellm.example")

    found, notes = specs(imported), "\n".join(imported.notes)
    assert found["fast"] == {
        "alias": "fast",
        "deployments": [
            {
                "model": "openai/glm",
                "apiBase": "http://llm.example/v1",
                "apiKeySecretRef": {"name": "providers", "key": "API_KEY_1"},
                "price": {"inputPerMTok": 1.5, "outputPerMTok": 2},
                "rpm": 6,
            }
        ],
        "fallbacks": ["cloud"],
        "strategy": "Adaptive",
    }
    (cloud,) = found["cloud"]["deployments"]
    assert (cloud["model"], cloud["family"], "suspend" in found["cloud"]) == ("litellm_proxy/cloud", "anthropic", False)
    assert found["default"] == {"budget": {"usd": 100, "period": "1w"}}
    assert all(word in notes for word in ("weight", "aws_secret_access_key", "'gone'", "Smart One"))
    assert not any(secret in notes + to_yaml(imported.manifests) for secret in ("sk-literal", "hunter2"))


def test_each_literal_key_stays_with_its_provider_and_half_a_price_makes_nothing_free():
    entries = [
        {"model": "gpt-4o", "api_key": "one", "input_cost_per_token": 1e-6},
        {
            "model": "anthropic/claude-sonnet-4-6",
            "api_key": "two",
            "api_base": "https://me:SECRET@llm.example?key=SECRET",
        },
    ]

    imported = convert(
        yaml.safe_dump({"model_list": [{"model_name": "a", "litellm_params": each} for each in entries]})
    )

    gpt, claude = specs(imported)["a"]["deployments"]
    assert gpt["apiKeySecretRef"] != claude["apiKeySecretRef"]
    assert (gpt["price"]["inputPerMTok"], gpt["price"]["outputPerMTok"]) == (1, 10)
    assert "SECRET" not in to_yaml(imported.manifests) + str(imported.notes)


CLOUDS = """
model_list:
  - model_name: keys
    litellm_params: {model: bedrock/us.anthropic.claude-sonnet-4-6, aws_region_name: us-east-1,
                     aws_access_key_id: AKIA1, aws_secret_access_key: hunter2}
  - model_name: role
    litellm_params: {model: bedrock/us.anthropic.claude-sonnet-4-6, aws_region_name: us-east-1, aws_role_name: other}
  - model_name: ambient
    litellm_params: {model: vertex_ai/gemini-2.5-pro, vertex_project: acme, vertex_location: global}
  - model_name: named
    litellm_params: {model: azure/prod-chat, api_base: "https://acme.openai.azure.com", api_version: 2024-10-21,
                     api_key: os.environ/AZURE_KEY}
    model_info: {base_model: azure/gpt-5.4}
"""


def test_clouds_are_called_directly_unless_only_litellm_can_sign_in():
    imported = convert(CLOUDS, "http://litellm.example")

    found = {name: spec["deployments"][0] for name, spec in specs(imported).items()}
    assert found.pop("role")["model"] == "litellm_proxy/role"
    assert found == {
        "keys": {
            "model": "bedrock/us.anthropic.claude-sonnet-4-6",
            "region": "us-east-1",
            "credentialsSecretRef": {"name": "providers", "key": "CREDENTIALS_1"},
        },
        "ambient": {"model": "vertex_ai/gemini-2.5-pro", "project": "acme", "region": "global", "cloudIdentity": True},
        "named": {
            "model": "azure/prod-chat",
            "baseModel": "azure/gpt-5.4",
            "apiBase": "https://acme.openai.azure.com",
            "apiVersion": "2024-10-21",
            "apiKeySecretRef": {"name": "providers", "key": "AZURE_KEY"},
        },
    }
    notes = "\n".join(imported.notes)
    assert "{provider: vertex_ai, endpoint: 'https://aiplatform.googleapis.com', accounts: ['acme']}" in notes
    assert "acme.openai.azure.com,bedrock-runtime.us-east-1.amazonaws.com" in notes
    assert "hunter2" not in notes


@pytest.mark.parametrize(
    "access", [{"cloudIdentity": True}, {"credentialsSecretRef": {"name": "providers", "key": "CREDENTIALS_1"}}]
)
@pytest.mark.parametrize(
    "place",
    [
        {"model": "bedrock/us.anthropic.claude-sonnet-4-6", "region": "us-east-1"},
        {"model": "vertex_ai/gemini-2.5-pro", "project": "acme", "region": "global"},
        {"model": "azure/prod", "baseModel": "gpt-5.4", "apiBase": "https://a.example", "apiVersion": "2024-10-21"},
    ],
)
def test_exported_cloud_route_imports_as_it_was(place, access):
    route = manifest("ModelRoute", "main", {"alias": "main", "deployments": [place | access]})

    config, notes = litellm_config([ModelRoute.parse(route)])

    assert convert(to_yaml([config])).manifests == [route]
    assert sorted(re.findall(r"os\.environ/(\w+)", str(config))) == [note.split()[1] for note in notes]


UNPRICED = """
model_list:
  - {model_name: listed, litellm_params: {model: "openrouter/~anthropic/claude-sonnet-latest"}}
  - {model_name: compatible, litellm_params: {model: openai/z-ai/glm-5.1, api_base: "https://openrouter.ai/api/v1"}}
  - {model_name: hidden, litellm_params: {model: openrouter/z-ai/glm-5.1, api_base: os.environ/NOT_SET_ANYWHERE}}
  - {model_name: auto, litellm_params: {model: openrouter/auto}}
  - {model_name: team/old, litellm_params: {model: anthropic/claude-3-opus-20240229}}
  - {model_name: pair, litellm_params: {model: gpt-4.1}}
  - {model_name: pair, litellm_params: {model: groq/home-made, rpm: 5}}
  - {model_name: cloud, litellm_params: {model: bedrock/home-made, aws_region_name: us-east-1}}
"""


def priced_as_the_table_says(imported):
    """Its last note, applied to the manifests as a person would."""
    found = specs(imported)
    for row in imported.notes[-1].splitlines()[2:]:
        name, _, place, line = row.split(maxsplit=3)
        added = yaml.safe_load(line.replace(": IN,", ": 1,").replace(": OUT}", ": 2}"))
        found[name].pop("suspend", None)
        if place == "deployments":
            found[name]["deployments"] += added
        else:
            found[name]["deployments"][int(place.removeprefix("deployments[")[:-1])] |= added
    return found


def test_openrouter_needs_no_price_and_the_last_note_has_a_line_for_each_model_that_does():
    imported = convert(UNPRICED, "http://litellm.example")

    assert [name for name, spec in specs(imported).items() if spec.get("suspend")] == ["auto", "team-old", "cloud"]
    assert "catalogue for: listed, compatible, hidden" in "\n".join(imported.notes)
    assert not any("no budget could hold" in note for note in imported.notes[:-1])
    assert all(f"{provider}_API_KEY" in imported.notes[-2] for provider in ("ANTHROPIC", "GROQ", "OPENROUTER"))
    found = priced_as_the_table_says(imported)
    assert found["team-old"]["deployments"][0]["price"] == {"inputPerMTok": 15, "outputPerMTok": 75}
    assert [(each["model"], each.get("rpm")) for each in found["pair"]["deployments"]] == [
        ("gpt-4.1", None),
        ("groq/home-made", 5),
    ]


@pytest.mark.parametrize("name", REAL)
def test_every_route_of_a_real_file_can_serve_once_the_tables_lines_are_added(shared_data, tmp_path, name):
    imported = convert((shared_data / "litellm" / f"{name}.yaml").read_text(), "http://litellm.example")

    assert not any(spec.get("suspend") for spec in priced_as_the_table_says(imported).values())

    (tmp_path / "routes.yaml").write_text(to_yaml(imported.manifests))
    review(loaded := load(Disk(), [str(tmp_path)]))
    assert loaded.problems == []
