"""A route as the gateway serves it, and how a ModelRoute's deployment becomes one."""

from urllib.parse import urlsplit

from pydantic import Field

from godotz.api.modelroute import Deployment
from godotz.api.values import short_hash
from godotz.errors import Refusal, nearest
from godotz.gateway.prices import Rate, Tariff, listed_tariff, listing, price_list, to_nano
from godotz.stored import Data, Stored

DEFAULT_MAX_OUTPUT_TOKENS = 8192
_DEFAULT_CONTEXT_TOKENS = 128_000

# Where LiteLLM sends a provider's requests. A Secret is released only for a known host.
_PUBLIC_HOSTS = {
    "anthropic": "api.anthropic.com",
    "cerebras": "api.cerebras.ai",
    "deepseek": "api.deepseek.com",
    "fireworks_ai": "api.fireworks.ai",
    "gemini": "generativelanguage.googleapis.com",
    "groq": "api.groq.com",
    "mistral": "api.mistral.ai",
    "moonshot": "api.moonshot.ai",
    "openai": "api.openai.com",
    "openrouter": "openrouter.ai",
    "xai": "api.x.ai",
    "zai": "api.z.ai",
}
# These sign in with what they find on the gateway's machine, and would send that to any apiBase.
_AMBIENT_PROVIDERS = ("bedrock", "chatgpt", "github_copilot", "oci", "sagemaker", "vertex_ai")


class Upstream(Data):
    model: str
    api_base: str | None
    api_key: str | None = Field(default=None, repr=False)
    tariff: Tariff
    max_output_tokens: int

    @property
    def id(self) -> str:
        """Changes with the content, so that a call in flight keeps the address and key that it started with."""
        return "godotz-" + short_hash([self.model, self.api_base, self.api_key], 24)


class Route(Stored):
    alias: str
    upstreams: list[Upstream]
    fallbacks: list[str]
    seniority: tuple[str, str]

    @property
    def models(self) -> list[str]:
        return [upstream.model for upstream in self.upstreams]

    @property
    def digest(self) -> str:
        return short_hash(self.dump(), 32)


def host_of(deployment: Deployment) -> str:
    provider = listing(deployment.model).get("litellm_provider") or deployment.model.partition("/")[0]
    if provider.startswith(_AMBIENT_PROVIDERS):
        raise Refusal(
            "UnsupportedProvider",
            f"'{deployment.model}' would use the gateway's own cloud identity; serve it from a LiteLLM of your "
            "own, and name that as model litellm_proxy/<model> with an apiBase",
        )
    if deployment.api_base:
        return urlsplit(deployment.api_base).hostname or ""
    if provider not in _PUBLIC_HOSTS:
        raise Refusal(
            "UnknownHost",
            f"cannot tell which host serves '{deployment.model}'; set apiBase, or start the model with one of: "
            + ", ".join(f"{name}/" for name in _PUBLIC_HOSTS),
        )
    return _PUBLIC_HOSTS[provider]


def upstream_of(deployment: Deployment) -> Upstream:
    """Without its key."""
    host_of(deployment)
    if "/" not in deployment.model and not listing(deployment.model):
        raise Refusal(
            "UnknownProvider",
            f"'{deployment.model}' names no provider; for an OpenAI-compatible server write "
            f"'openai/{deployment.model}'",
        )
    return Upstream(
        model=deployment.model,
        api_base=deployment.api_base,
        tariff=_tariff_of(deployment),
        max_output_tokens=_output_tokens(deployment),
    )


def _output_tokens(deployment: Deployment) -> int:
    listed = listing(deployment.model).get("max_output_tokens") or DEFAULT_MAX_OUTPUT_TOKENS
    return deployment.max_output_tokens or min(DEFAULT_MAX_OUTPUT_TOKENS, int(listed))


def window_of(deployments: list[Deployment]) -> tuple[int, int]:
    """How many tokens a prompt and a reply may have on every one of them."""

    def prompt_tokens(each: Deployment) -> int:
        context = each.context_tokens or int(listing(each.model).get("max_input_tokens") or _DEFAULT_CONTEXT_TOKENS)
        return max(context - _output_tokens(each), context // 2)

    return min(map(prompt_tokens, deployments)), min(map(_output_tokens, deployments))


def _tariff_of(deployment: Deployment) -> Tariff:
    if price := deployment.price:
        return Tariff(rates=(Rate(input=to_nano(price.input_per_mtok), output=to_nano(price.output_per_mtok)),))
    if tariff := listed_tariff(deployment.model):
        return tariff
    provider = deployment.model.partition("/")[0]
    siblings = (
        f"{provider}/{name.removeprefix(f'{provider}/')}"
        for name, entry in price_list().items()
        if entry.get("litellm_provider") == provider
    )
    similar = None if deployment.api_base else nearest(deployment.model, siblings)
    raise Refusal(
        "NoPrice",
        f"'{deployment.model}' is not in LiteLLM's price list, so no budget could hold it; "
        + (f"did you mean '{similar}'? Otherwise " if similar else "")
        + "set price: {inputPerMTok: ..., outputPerMTok: ...}",
    )
