"""Who trained a model's weights, judged by its name and not by its host: Claude on Bedrock is Anthropic's."""

import re

from godotz.api.modelroute import Deployment

# The first match wins, so a model distilled into or tuned from another's weights comes under the base.
_PATTERNS = {
    "alibaba": r"qwen|qwq|qvq",
    "meta": r"(code|meta)?llama",
    "anthropic": r"claude",
    "zhipuai": r"(chat)?glm|codegeex",
    "google": r"gemini|(code|med|pali)?gemma",
    "deepseek": r"deepseek",
    "mistral": r"mistral|mixtral|codestral|devstral|magistral|ministral|pixtral",
    "moonshot": r"kimi|moonshot",
    "xai": r"grok",
    "minimax": r"minimax",
    "cohere": r"command|aya\b",
    "amazon": r"nova\b|titan",
    "microsoft": r"phi-?[0-9]",
    "ibm": r"granite",
    "ai21": r"jamba",
    "huggingface": r"smollm",
    "openai": r"(chat)?gpt-?([0-9]|oss)|o[134]\b|codex",
}


def infer_family(model: str) -> str | None:
    name = model.rpartition("/")[2].lower()
    for family, pattern in _PATTERNS.items():
        if re.search(rf"(?<![a-z0-9])({pattern})", name):
            return family
    return None


def family_of(deployment: Deployment) -> str | None:
    return deployment.family or infer_family(deployment.model)


def weights_of(model: str) -> str:
    """A model's name without its host's decoration, such as `bedrock/us.anthropic.` and `-20251001-v1:0`."""
    name = re.sub(r"^([a-z]+\.)+(?=[a-z])", "", model.rpartition("/")[2].lower())
    return re.sub(r"([-@]20\d\d-?\d\d-?\d\d)?(-v\d+(:\d+)?)?(-latest)?$", "", name).replace(".", "-")
