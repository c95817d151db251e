"""A route as the gateway serves it."""

import json
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import AliasChoices, Field

from godotz.api.values import short_hash
from godotz.common.versioned import FrozenModel, Versioned
from godotz.routing.prices import Pricing

DEFAULT_CONTEXT_TOKENS = 128_000


class Throttle(FrozenModel):
    concurrency: int | None = None
    rpm: int | None = None
    tpm: int | None = None

    def __bool__(self) -> bool:
        return bool(self.concurrency or self.rpm or self.tpm)

    def __and__(self, other: "Throttle") -> "Throttle":
        return Throttle(
            **{name: min(filter(None, [limit, getattr(other, name)]), default=None) for name, limit in self}
        )


class CloudAccess(FrozenModel):
    """Empty unless the deployment is on Bedrock, Vertex or Azure."""

    region: str | None = None
    project: str | None = None
    api_version: str | None = None
    credentials: str | None = Field(default=None, repr=False)
    """The cloud's own JSON."""
    is_own_identity: bool = False


class Upstream(FrozenModel):
    model: str
    api_base: str | None
    api_key: str | None = Field(default=None, repr=False)
    tariff: Pricing
    """Stored under this name."""
    max_output_tokens: int
    """For a swarm's own agents, and wherever there is no `output_cap`."""
    output_cap: int | None = None
    """The declared maximum, or else the listed one."""
    max_reasoning_tokens: int = 0
    """What the provider may count beyond max_tokens."""
    reasoning_effort: str | None = None
    has_vision: bool = False
    throttle: Throttle = Throttle()
    provider: str = ""
    protocols: tuple[str, ...] = ()
    inert_fields: tuple[str, ...] = ()
    window: int = DEFAULT_CONTEXT_TOKENS
    is_window_listed: bool = False
    """Only then is it trusted to be the most that the provider takes."""
    chat_limit_field: str = "max_tokens"
    has_adaptive_thinking: bool = False
    timeout_seconds: float | None = None
    base_model: str | None = None
    """The price list's name for it, if the deployment declares a baseModel."""
    cloud: CloudAccess = CloudAccess()
    is_from_catalog: bool = False
    """Whether the tariff is that of OpenRouter's dearest provider, and so only a bound."""
    has_file_fee: bool = False
    """Whether the provider converts a file for the model, at a fee for each page."""
    revision: str = ""
    """Changes when a person edits the deployment, which is what ends a halt."""

    @cached_property
    def id(self) -> str:
        """Changes with the content, so that a call in flight keeps the address and key that it started with."""
        # Without cloud settings, it is the id under which earlier releases have stored scores and limits.
        settings = self.cloud.model_dump(exclude_defaults=True)
        return "godotz-" + short_hash([self.model, self.api_base, self.api_key, *([settings] if settings else [])], 24)

    def model_copy(self, **options: Any) -> Self:
        """Pydantic would give the copy this one's id."""
        copy = super().model_copy(**options)
        vars(copy).pop("id", None)
        return copy

    @property
    def provider_model(self) -> str:
        """The model's name at the provider."""
        name = self.model.removeprefix(f"{self.provider}/")
        return name.removeprefix("responses/") if self.provider == "openai" else name


class WithdrawnRoute(Versioned):
    """A route that exists and is not served, with what its callers are told."""

    alias: str
    models: list[str]
    seniority: tuple[str, str]
    message: str

    @property
    def fallbacks(self) -> list[str]:
        return []

    @property
    def vision_fallback(self) -> None:
        return None


class Route(Versioned):
    alias: str
    upstreams: list[Upstream] = Field(validation_alias=AliasChoices("all_upstreams", "upstreams"))
    fallbacks: list[str]
    seniority: tuple[str, str]
    vision_fallback: str | None = None
    strategy: Literal["Spread", "Adaptive"] = "Spread"
    cache_seconds: float = 0

    @property
    def name(self) -> str:
        return self.seniority[1]

    @property
    def models(self) -> list[str]:
        return [upstream.model for upstream in self.upstreams]

    @property
    def uses_own_identity(self) -> bool:
        return any(upstream.cloud.is_own_identity for upstream in self.upstreams)

    @property
    def digest(self) -> str:
        return short_hash(self.dump(), 32)

    def dump(self) -> str:
        """Keeps deployments with cloud settings from gateways of earlier releases, which read only `upstreams`.

        They would drop the settings, and LiteLLM would look for the node's credentials. A higher version would not
        do, since one route that they cannot load takes all their routes out of service.
        """
        plain = [each.model_dump(mode="json") for each in self.upstreams if each.cloud == CloudAccess()]
        if len(plain) == len(self.upstreams):
            return super().dump()
        stored = self.model_dump(mode="json")
        return json.dumps(stored | {"upstreams": plain, "all_upstreams": stored["upstreams"]})
