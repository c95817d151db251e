from typing import Annotated, Literal

from pydantic import Field

from godotz.api.base import Column, Model, Observed, Resource, Rule, SecretKeyRef, Spec, Status
from godotz.api.values import LABEL, Count, Dollars, Duration, HttpUrl, ModelName, matching, published

Family = Annotated[str, published(LABEL, 63), matching(LABEL, "a family; use a lower-case word, such as zhipuai")]

_REGION = r"[a-z]+((-[a-z]+)+-?[0-9]+)?"
_PROJECT = r"[a-z0-9][-a-z0-9.:]*"

Region = Annotated[str, published(_REGION, 63), matching(_REGION, "a region, such as us-east-1, us-east5 or global")]
Project = Annotated[str, published(_PROJECT, 128), matching(_PROJECT, "a Google project's id or number")]
ApiVersion = Annotated[str, published(LABEL, 63), matching(LABEL, "a version, such as v1 or 2024-10-21")]


class Price(Model):
    input_per_mtok: Dollars
    """US dollars per million input tokens."""
    output_per_mtok: Dollars
    """US dollars per million output tokens."""
    cache_read_per_mtok: Dollars | None = None
    """For input that the provider had in its prompt cache. Absent: as any input."""
    cache_write_per_mtok: Dollars | None = None
    """For input that it writes there. Absent: as any input."""
    cache_write_1h_per_mtok: Dollars | None = Field(None, alias="cacheWrite1hPerMTok")
    """For input that it keeps there for an hour. Absent: dearer than input by as much as in LiteLLM's list. For a
    model that is not listed, such requests are refused."""


class Deployment(Model):
    model: ModelName
    """A LiteLLM model string, such as anthropic/claude-sonnet-4-6. Any OpenAI-compatible server is
    openai/<model> with an apiBase."""
    base_model: ModelName | None = None
    """The listed model behind a name of your own, such as an Azure deployment's or an ARN. The price, the limits, the
    family and the way to ask for reasoning follow it."""
    api_base: HttpUrl | None = None
    """Where the provider is. Absent: the provider's public API."""
    api_key_secret_ref: SecretKeyRef | None = None
    """The provider's key, in a Secret of the namespace godotz-system."""
    credentials_secret_ref: SecretKeyRef | None = None
    """For bedrock/, vertex_ai/ and azure/: the JSON of an AWS access key, a Google service account's key or an Entra
    service principal, in a Secret of the namespace godotz-system."""
    cloud_identity: bool = False
    """For the same three: use the gateway's own identity, if the SecurityGate's cloudIdentity allows it there."""
    region: Region | None = None
    """Bedrock's region or Vertex's location. Both need it."""
    project: Project | None = None
    """The Google project. Vertex needs it."""
    api_version: ApiVersion | None = None
    """Azure's api-version. Absent: its v1 API, or 2025-02-01-preview at a host outside azure.com."""
    protocols: list[Literal["chat", "responses", "messages", "gemini"]] | None = Field(None, max_length=4)
    """The APIs that the provider speaks. Requests in these are relayed, and the others are translated. Absent: what
    that provider's own host speaks, and chat for an openai/ model at an apiBase."""
    inert_fields: list[Annotated[str, Field(min_length=1, max_length=128)]] | None = Field(None, max_length=64)
    """Fields and types of block that the gateway does not know, and that you declare not to change the price."""
    family: Family | None = None
    """Who trained the weights, for the rule that keeps critics apart from workers. Inferred for known
    models."""
    price: Price | None = None
    """What budgets are charged. Absent: LiteLLM's price list, or OpenRouter's catalogue for an openrouter/ model. A
    model without a price gets no route."""
    max_output_tokens: int | None = Field(None, ge=1, le=1_000_000)
    """Caps a larger or missing max_tokens, so that the reservation is a true bound. Absent: a listed model's
    own maximum. A swarm's own agents, and requests that name no limit for an unlisted model, then get 8192."""
    context_tokens: int | None = Field(None, ge=1000, le=100_000_000)
    """The model's context window. Larger inputs of an agent are condensed. Absent: LiteLLM's list, else 128000."""
    max_reasoning_tokens: int | None = Field(None, ge=0, le=10_000_000)
    """What to reserve for reasoning, where the provider counts that on top of max_tokens. Absent: none, but
    for the reasoning models of xai/ and dashscope/, their longest output."""
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    """For requests that name none."""
    vision: bool | None = None
    """Whether the model takes images. Absent: as LiteLLM's list says, and else not."""
    max_concurrency: Count | None = None
    """Calls at one time, over all gateways and all routes with the same model, address and key. The rest queue."""
    rpm: Count | None = None
    """Likewise, calls in any one minute."""
    tpm: Count | None = None
    """Likewise, tokens in any one minute."""
    timeout: Duration | None = None
    """How long a stream may be silent, or a reply that is not streamed may take, before the call fails. Absent: 4m for
    a stream and 10m otherwise, or half of the caller's remaining time if there is another deployment to try."""


class ModelRouteSpec(Spec):
    alias: ModelName | None = None
    """What agents ask for. Absent: omp/<name>. Of two routes that claim an alias, the older wins."""
    deployments: list[Deployment] = Field(min_length=1, max_length=64)
    """The models that serve the alias. Requests are spread over them, and one that fails tries the next."""
    fallbacks: list[ModelName] = Field(default_factory=list, max_length=16)
    """Aliases to try in order when every deployment has failed, each at its own price."""
    vision_fallback: ModelName | None = None
    """The alias for requests with images, where no deployment here takes them."""
    strategy: Literal["Spread", "Adaptive"] = "Spread"
    """Spread picks a deployment at random. Adaptive picks by recent success, critics' scores, latency and cost."""
    cache_ttl: Duration | None = None
    """For this long, a key that repeats a request gets the same reply for free."""
    suspend: bool = False
    """Takes the route out of service."""

    rules = (
        Rule(
            "a route cannot fall back to itself; remove its own alias from fallbacks",
            "!has(self.alias) || !has(self.fallbacks) || !(self.alias in self.fallbacks)",
            lambda spec: spec.alias not in spec.fallbacks,
            field="fallbacks",
        ),
    )


class CatalogEntry(Observed):
    deployment: int
    """Its place in spec.deployments, from 0."""
    model: str
    """As that deployment names it."""
    providers: int
    """How many providers and service tiers serve it."""
    price: Price
    """What is reserved for a short prompt: the highest of each price among them."""
    request_fee_usd: float | None = None
    """For each call."""
    image_fee_usd: float | None = None
    """For each image in a request."""
    context_tokens: int | None = None
    """The context window."""
    max_output_tokens: int | None = None
    """The longest reply."""
    default_output_tokens: int | None = None
    """What a swarm's own agents get."""
    max_reasoning_tokens: int | None = None
    """What is reserved for reasoning, on top of the reply."""
    vision: bool = False
    """Whether it takes images."""
    tools: bool = False
    """Whether it can call tools."""
    expires_on: str | None = None
    """The day after which OpenRouter may remove it."""


class ModelRouteStatus(Status):
    alias: str | None = None
    """What agents ask for."""
    families: list[str] | None = None
    """The model families of the deployments."""
    prices_as_of: str | None = None
    """The date of the oldest price that a deployment takes from a price list or from OpenRouter's catalogue."""
    open_router: list[CatalogEntry] | None = None
    """The deployments that take their prices and limits from OpenRouter's catalogue."""
    cache_hit_rate: float | None = None
    """The share of lookups that the cache has answered."""


class ModelRoute(Resource):
    """A name that agents ask for, and the priced models that serve it through the gateway."""

    namespaced = False
    columns = (Column("Alias", ".status.alias"), Column("Model", ".spec.deployments[0].model"))

    spec: ModelRouteSpec
    """The alias and what serves it."""
    status: ModelRouteStatus = Field(default_factory=ModelRouteStatus)
    """What the gateway has confirmed."""

    @property
    def alias(self) -> str:
        return self.spec.alias or f"omp/{self.name}"

    @property
    def models(self) -> list[str]:
        return [deployment.model for deployment in self.spec.deployments]

    @property
    def fallbacks(self) -> list[str]:
        return self.spec.fallbacks

    @property
    def vision_fallback(self) -> str | None:
        return self.spec.vision_fallback

    @property
    def seniority(self) -> tuple[str, str]:
        return self.metadata.created_at, self.name
