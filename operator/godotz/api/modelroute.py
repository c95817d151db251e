from typing import Annotated

from pydantic import Field

from godotz.api.base import Column, Model, Resource, Rule, SecretKeyRef, Spec, Status
from godotz.api.values import LABEL, Dollars, HttpUrl, ModelName, matching, published

Family = Annotated[str, published(LABEL, 63), matching(LABEL, "a family; use a lower-case word, such as zhipuai")]


class Price(Model):
    input_per_mtok: Dollars
    """US dollars per million input tokens."""
    output_per_mtok: Dollars
    """US dollars per million output tokens."""


class Deployment(Model):
    model: ModelName
    """A LiteLLM model string, such as anthropic/claude-sonnet-4-6. Any OpenAI-compatible server is
    openai/<model> with an apiBase."""
    api_base: HttpUrl | None = None
    """Where the provider is. Absent: the provider's public API."""
    api_key_secret_ref: SecretKeyRef | None = None
    """The provider's key, in a Secret of the namespace godotz-system."""
    family: Family | None = None
    """Who trained the weights, for the rule that keeps critics apart from workers. Inferred for known
    models."""
    price: Price | None = None
    """What budgets are charged. Absent: LiteLLM's price list. A model without a price gets no route."""
    max_output_tokens: int | None = Field(None, ge=1, le=1_000_000)
    """Caps a larger or missing max_tokens, so that the reservation is a true bound. Absent: 8192, or the
    model's own limit where that is lower."""
    context_tokens: int | None = Field(None, ge=1000, le=100_000_000)
    """The model's context window. Larger inputs of an agent are condensed. Absent: LiteLLM's list, else 128000."""


class ModelRouteSpec(Spec):
    alias: ModelName | None = None
    """What agents ask for. Absent: omp/<name>. Of two routes that claim an alias, the older wins."""
    deployments: list[Deployment] = Field(min_length=1, max_length=64)
    """The models that serve the alias. Requests are spread over them, and one that fails tries the next."""
    fallbacks: list[ModelName] = Field(default_factory=list, max_length=16)
    """Aliases to try in order when every deployment has failed, each at its own price."""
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


class ModelRouteStatus(Status):
    alias: str | None = None
    """What agents ask for."""
    families: list[str] | None = None
    """The model families of the deployments."""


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
    def seniority(self) -> tuple[str, str]:
        return self.metadata.creation_timestamp, self.name
