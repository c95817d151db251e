"""Who trained a model's weights, judged by its name and not by its host: Claude on Bedrock is Anthropic's."""

import re

from godotz.api.modelroute import Deployment

# The first match wins, so a model distilled into or tuned from another's weights comes under the base.
_PATTERNS = {
    "alibaba": r"qwen|qwq|qvq|qwerky|openthinker|kat-dev|(olm|rolm-)ocr|baichuan-m2|fare-",
    "meta": r"(code|meta)?llama|muse-|l3(\.?[0-9])?-[0-9]+b|mythomax|hermes-?([34]|13b)|firefunction-v2",
    "anthropic": r"claude",
    "zhipuai": r"(chat|auto)?glm|codegeex",
    "google": r"gemini|(code|med|pali)?gemma|medlm|learnlm|flan-|palm-?2",
    "deepseek": r"deepseek|mai-ds|cogito-671b",
    "mistral": r"(mis|mix|codes|devs|magis|minis|pix|vox|leans)tral|zephyr|openorca|openchat|wizardlm-2|toppy",
    "moonshot": r"kimi|moonshot",
    "xai": r"grok",
    "minimax": r"minimax",
    "cohere": r"command|aya\b|north-",
    "amazon": r"nova\b|titan",
    "microsoft": r"phi-?[0-9]|mai-",
    "ibm": r"granite",
    "ai21": r"jamba|j2-",
    "huggingface": r"smollm",
    "nvidia": r"nemotron|cosmos",
    "bytedance": r"doubao|seed-",
    "baidu": r"ernie|paddleocr",
    "tencent": r"hunyuan|hy[0-9]",
    "xiaomi": r"mimo",
    "stepfun": r"step-?[0-9]",
    "meituan": r"longcat",
    "inclusionai": r"ling-",
    "01-ai": r"yi-",
    "internlm": r"intern(lm|vl)",
    "allenai": r"olmo",
    "swiss-ai": r"apertus",
    "bigcode": r"starcoder",
    "databricks": r"dbrx",
    "snowflake": r"arctic",
    "inception": r"mercury",
    "liquid": r"lfm",
    "reka": r"reka",
    "sber": r"gigachat",
    "thinking-machines": r"inkling",
    "writer": r"palmyra",
    "openai": r"(chat)?gpt-?([0-9]|oss|audio|chat|daybreak|rosalind)|o[134]\b|codex|computer-use|chat-latest|daybreak",
}


# OpenRouter's names for those who publish only weights of their own, for a model whose name says nothing.
_VENDORS = {
    "anthropic": "anthropic",
    "deepseek": "deepseek",
    "google": "google",
    "meta-llama": "meta",
    "minimax": "minimax",
    "mistralai": "mistral",
    "moonshotai": "moonshot",
    "openai": "openai",
    "qwen": "alibaba",
    "x-ai": "xai",
    "z-ai": "zhipuai",
}


def infer_family(model: str) -> str | None:
    name = _without_variant(model).removesuffix("/community").rpartition("/")[2].lower()
    for family, pattern in _PATTERNS.items():
        if re.search(rf"(?<![a-z0-9])({pattern})", name):
            return family
    vendor = re.match(r"openrouter/~?([^/]+)/", model)
    return _VENDORS.get(vendor[1]) if vendor else None


def family_of(deployment: Deployment) -> str | None:
    return deployment.family or infer_family(deployment.base_model or deployment.model)


def weights_of(model: str) -> str:
    """A model's name without its host's decoration, such as `bedrock/us.anthropic.` and `-20251001-v1:0`."""
    name = re.sub(r"^([a-z]+\.)+(?=[a-z])", "", _without_variant(model).rpartition("/")[2].lower())
    return re.sub(r"([-@]20\d\d-?\d\d-?\d\d)?(-v\d+(:\d+)?)?(-latest)?$", "", name).replace(".", "-")


def _without_variant(model: str) -> str:
    """At OpenRouter, :free, :nitro or @preset/NAME after a name leaves the weights as they are."""
    return re.split("[:@]", model)[0] if model.startswith("openrouter/") else model
