"""Where each provider is, and which APIs it speaks there."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from godotz.api.modelroute import Deployment
from godotz.api.values import Json
from godotz.routing.clouds import cloud_of, model_id
from godotz.routing.routes import Upstream


class Provider(NamedTuple):
    api_base: str
    protocols: tuple[str, ...] = ("chat",)


PROVIDERS = {
    "anthropic": Provider("https://api.anthropic.com", ("messages",)),
    "cerebras": Provider("https://api.cerebras.ai/v1"),
    "dashscope": Provider("https://dashscope.aliyuncs.com/compatible-mode/v1"),
    "deepinfra": Provider("https://api.deepinfra.com/v1/openai"),
    "deepseek": Provider("https://api.deepseek.com/beta"),
    "fireworks_ai": Provider("https://api.fireworks.ai/inference/v1", ()),  # LiteLLM completes its models' names
    "gemini": Provider("https://generativelanguage.googleapis.com/v1beta", ("gemini",)),
    "groq": Provider("https://api.groq.com/openai/v1"),
    "mistral": Provider("https://api.mistral.ai/v1"),
    "moonshot": Provider("https://api.moonshot.ai/v1"),
    "nvidia_nim": Provider("https://integrate.api.nvidia.com/v1"),
    "openai": Provider("https://api.openai.com/v1", ("chat", "responses")),
    "openrouter": Provider("https://openrouter.ai/api/v1", ("chat", "responses", "messages")),
    "perplexity": Provider("https://api.perplexity.ai"),
    "together_ai": Provider("https://api.together.ai/v1"),
    "xai": Provider("https://api.x.ai/v1", ("chat", "responses")),
    "zai": Provider("https://api.z.ai/api/paas/v4"),
}
# A Secret is released only for a known host.
PUBLIC_HOSTS = {name: urlsplit(provider.api_base).hostname or "" for name, provider in PROVIDERS.items()}
_ENDPOINT = re.compile(r"/(chat/completions|embeddings|responses|messages)$")
_SELF_HOSTED = ("hosted_vllm", "litellm_proxy", "llamafile", "lm_studio")


def protocols_of(deployment: Deployment, provider: str, listing: Json) -> tuple[str, ...]:
    """None at all means that LiteLLM translates every request."""
    if deployment.protocols is not None:
        spoken: tuple[str, ...] = tuple(deployment.protocols)
    elif cloud_of(deployment.model):
        spoken = _cloud_protocols(deployment, provider, listing)
    elif provider in _SELF_HOSTED:
        spoken = ("chat",)
    elif provider not in PROVIDERS:
        spoken = ()
    elif listing.get("mode") == "responses" or deployment.model.startswith("openai/responses/"):
        spoken = ("responses",) if "responses" in PROVIDERS[provider].protocols else ()
    elif deployment.api_base and urlsplit(deployment.api_base).hostname != PUBLIC_HOSTS[provider]:
        spoken = PROVIDERS[provider].protocols[:1]
    else:
        spoken = PROVIDERS[provider].protocols
    return (*spoken, "embeddings") if "chat" in spoken else spoken


def _cloud_protocols(deployment: Deployment, cloud: str, listing: Json) -> tuple[str, ...]:
    if cloud == "azure":
        if listing.get("mode") == "responses" or deployment.model.startswith("azure/responses/"):
            return ("responses",)
        is_azures = (urlsplit(deployment.api_base or "").hostname or "").endswith(".azure.com")
        return ("chat", "responses") if is_azures else ("chat",)
    name = deployment.base_model or model_id(deployment.model)
    if "claude" in name and not deployment.model.startswith("bedrock/converse/"):
        return ("messages",)
    # A tuned Gemini has an endpoint of its own, so the base model does not count here.
    is_gemini = model_id(deployment.model).startswith("gemini") and "embedding" not in name
    return ("gemini",) if cloud == "vertex_ai" and is_gemini else ()


def api_base_of(upstream: Upstream) -> tuple[str, str]:
    """And its query. An apiBase may be spelled in each way that LiteLLM takes."""
    known = PROVIDERS.get(upstream.provider)
    api_base, _, query = (upstream.api_base or (known.api_base if known else "")).partition("?")
    api_base = _ENDPOINT.sub("", api_base.rstrip("/"))
    if upstream.provider == "mistral" and not api_base.endswith("/v1"):
        api_base += "/v1"
    return api_base, query


def is_openrouter(upstream: Upstream) -> bool:
    return upstream.provider == "openrouter" or is_openrouter_address(upstream.api_base)


def is_openrouter_address(api_base: str | None) -> bool:
    """Its regions have hosts of their own, such as eu.openrouter.ai."""
    return bool(re.match(r"https?://([a-z]+\.)?openrouter\.ai(:\d+)?(/|$)", api_base or ""))


def takes_tools_in_chat(upstream: Upstream, effort: object) -> bool:
    """From GPT-5.4 on, OpenAI takes function tools in a chat completion only while the model does not reason."""
    host = urlsplit(upstream.api_base or "").hostname or PUBLIC_HOSTS.get(upstream.provider, "")
    version = re.search(r"(?:^|/)gpt-(\d)(?:\.(\d+))?(?:-|$)", upstream.base_model or upstream.model)
    if not version or effort == "none" or not (upstream.provider == "azure" or host.endswith("api.openai.com")):
        return True
    # From GPT-5.6 on, it reasons unless it is told not to.
    return (int(version[1]), int(version[2] or 0)) < ((5, 4) if effort else (5, 6))
