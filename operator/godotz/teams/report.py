"""The ConfigMap `godotz-report`, in which the operator tells a namespace what governs it.

Nothing is enforced from it. Each field is listed here, so that a new field of a route or the gate is not published
by accident.
"""

from typing import Self

from pydantic import Field

from godotz.api import ModelRoute
from godotz.api.base import Budget, Metadata, Observed, Ref
from godotz.api.modelroute import ModelRouteSpec, Price
from godotz.api.names import MANAGED_BY, MANAGER, REPORT, SOURCE
from godotz.api.sandbox import SandboxSpec
from godotz.api.securitygate import Advisories, MutationPolicy, SecurityGateSpec, TrustedTool
from godotz.api.values import Json
from godotz.errors import StalledError
from godotz.routing.deployments import ReportedDeployment

ROUTES_KEY = "routes.json"
POLICY_KEY = "policy.json"
PROBLEM_KEY = "problem"


def location(namespace: str) -> Ref:
    return Ref("ConfigMap", namespace, REPORT)


def is_ours(config_map: Json) -> bool:
    """An empty one counts too, since that is how a namespace asks for a report."""
    labels = config_map.get("metadata", {}).get("labels") or {}
    is_empty = not (config_map.get("data") or config_map.get("binaryData"))
    return SOURCE not in labels and (is_empty or labels.get(MANAGED_BY) == MANAGER)


class Part(Observed):
    def as_text(self) -> str:
        return self.model_dump_json(indent=2, exclude_none=True) + "\n"


class ModelReport(Part):
    model: str
    base_model: str | None = None
    family: str | None = None
    price: Price | None = None
    """For a short prompt. Absent: the model has none, and so is not served."""
    request_fee_usd: float | None = None
    image_fee_usd: float | None = None
    max_output_tokens: int | None = None
    default_output_tokens: int | None = None
    """What a swarm's own agents get."""
    max_reasoning_tokens: int | None = None
    context_tokens: int | None = None
    vision: bool | None = None
    max_concurrency: int | None = None
    rpm: int | None = None
    tpm: int | None = None


class RouteReport(Part):
    name: str
    alias: str
    serving: bool
    reason: str
    """Of its Ready condition. The message may name an address or a Secret."""
    created_at: str
    models: list[ModelReport] = Field(default_factory=list)
    """None if no spec of the route is in force."""
    fallbacks: list[str] = Field(default_factory=list)
    vision_fallback: str | None = None
    stale_prices_as_of: str | None = None
    """Only while the operator cannot refresh them."""

    def as_route(self) -> ModelRoute:
        spec = ModelRouteSpec(
            alias=self.alias,
            deployments=[ReportedDeployment.model_construct(**dict(each)) for each in self.models],
            fallbacks=self.fallbacks,
            vision_fallback=self.vision_fallback,
            suspend=self.reason == "Suspended",
        )
        return ModelRoute(metadata=Metadata(name=self.name, creation_timestamp=self.created_at), spec=spec)


class Routes(Part):
    routes: list[RouteReport]


class SandboxReport(Part):
    name: str
    spec: SandboxSpec
    """Without the namespaces that it is for."""


class SourceReport(Part):
    name: str
    path: str
    prune: bool
    confined: bool
    """To namespaces, and so to no cluster-scoped kind."""
    shared: bool
    """Whether it may write to other namespaces too."""


class Governance(Part):
    paused: str | None = None
    """By whom, when and why."""
    quota: Budget | None = None
    sandboxes: list[SandboxReport] = Field(default_factory=list)
    signed_kinds: list[str] = Field(default_factory=list)
    trust_root: dict[str, str] | None = None
    """As in its own ConfigMap, with only the signers who count in this namespace."""
    trusted_tools: list[TrustedTool] = Field(default_factory=list)
    """Only the entries that match a Tool or a Skill of this namespace."""
    provider_tools: list[str] = Field(default_factory=list)
    advisories: Advisories = Field(default_factory=Advisories)
    mutations: MutationPolicy = Field(default_factory=MutationPolicy)
    sources: list[SourceReport] = Field(default_factory=list)
    started_specs: dict[str, str] = Field(default_factory=dict)
    """By Swarm, the digest of the spec that last started a run."""
    promoted: list[str] = Field(default_factory=list)
    """The objects that Mutations have changed, as kind/name."""

    @property
    def gate(self) -> SecurityGateSpec:
        fields = ("signed_kinds", "trusted_tools", "provider_tools", "advisories", "mutations")
        return SecurityGateSpec.model_construct(default_quota=self.quota, **{it: getattr(self, it) for it in fields})


class Report(Part):
    namespace: str
    routes: list[RouteReport]
    policy: Governance

    @classmethod
    def read(cls, namespace: str, config_map: Json | None) -> Self:
        """Raises `StalledError`, with the way to get one."""
        ref = location(namespace)
        if config_map is None:
            raise StalledError(
                "NoReport",
                f"There is no {ref}. The operator writes it once the namespace has an object of godotz or a quota. "
                f"To have it now, run: kubectl -n {namespace} create configmap {REPORT}",
            )
        if not is_ours(config_map):
            message = f"{ref} is not the operator's, so the namespace has no report. Give that ConfigMap another name."
            raise StalledError("NoReport", message)
        data = config_map.get("data", {})
        try:
            routes = Routes.model_validate_json(data[ROUTES_KEY]).routes
            for route in routes:
                if route.models:
                    route.as_route()
            return cls(namespace=namespace, routes=routes, policy=Governance.model_validate_json(data[POLICY_KEY]))
        except (KeyError, ValueError):
            cause = "A running operator writes it within seconds. If this lasts, omc may be older than the operator."
            raise StalledError("NoReport", f"{ref} cannot be read. {data.get(PROBLEM_KEY, cause)}") from None

    @property
    def routes_in_force(self) -> list[ModelRoute]:
        return [route.as_route() for route in self.routes if route.models]
