from typing import Annotated, Literal

from pydantic import Field

from godotz.api.base import Budget, Column, Model, Resource, Rule, Spec, Status
from godotz.api.values import Digest, Duration, HttpUrl, NamespaceName, ObjectName, matching, published

_SOURCE = r"https?://[^\s@]+|file:///[^\n]+"
_TOOL = r"[a-z][a-z0-9_]*"

AdvisorySource = Annotated[str, published(_SOURCE, 2048), matching(_SOURCE, "an https:// or file:/// URL")]
ProviderTool = Annotated[str, published(_TOOL, 64), matching(_TOOL, "a name such as web_search")]
Severity = Literal["LOW", "MODERATE", "MEDIUM", "HIGH", "CRITICAL"]
SignableKind = Literal[
    "ModelRoute",
    "VirtualKey",
    "Tool",
    "Skill",
    "Repository",
    "Swarm",
    "SwarmRun",
    "GitSource",
    "Fleet",
    "FleetNode",
    "Alert",
]


class Quota(Model):
    namespace: NamespaceName
    """Whose spend it limits."""
    budget: Budget
    """What all of the namespace's keys may spend together."""


class TrustedTool(Model):
    name: ObjectName
    """The Tool's or Skill's name, in any namespace."""
    digest: Digest
    """Of its spec and its whole dependency tree, from `omc tool inspect` or its status."""
    descriptions: Digest | None = None
    """Of what it tells models about itself. Absent: pinned when it first passes."""
    accept: list[Annotated[str, Field(max_length=128)]] = Field(default_factory=list, max_length=256)
    """Ids of findings that the signer has judged harmless. Malware cannot be accepted."""


class CloudGrant(Model):
    provider: Literal["bedrock", "vertex_ai", "azure"]
    """Whose identity it is, by the prefix of a deployment's model."""
    endpoint: HttpUrl
    """Exactly the deployment's apiBase, or the cloud's own address for its region, such as
    https://bedrock-runtime.us-east-1.amazonaws.com."""
    accounts: list[Annotated[str, Field(min_length=1, max_length=128)]] = Field(default_factory=list, max_length=64)
    """The Google projects that a deployment may name, or the AWS accounts that a model's ARN may name."""
    models: list[Annotated[str, Field(min_length=1, max_length=253)]] = Field(["*"], max_length=64)
    """The models' names at the cloud, in which * stands for any text."""


class Advisories(Model):
    source: AdvisorySource = "https://api.osv.dev"
    """OSV's API, or a file:/// folder or zip of OSV records on the operator's machine."""
    deny_from: Severity = "HIGH"
    """The lowest severity that denies. Malware, and an advisory with no severity, always deny."""
    max_age: Duration = "7d"
    """A dump whose files were last written longer ago than this denies every package."""


class Prices(Model):
    source: HttpUrl = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"
    """A price list in LiteLLM's format."""
    interval: Duration = "1d"
    """How often to fetch it."""


class OpenRouter(Model):
    source: HttpUrl = "https://openrouter.ai/api/v1"
    """OpenRouter's API, or a mirror of its /models."""
    interval: Duration = "1h"
    """How often to fetch a model's entry, give or take a tenth."""


class MutationPolicy(Model):
    min_improvement: float = Field(0.05, ge=0, le=1)
    """By how much the mean score must rise."""
    confidence: float = Field(0.95, ge=0.5, le=0.999)
    """With what confidence. 0.95 takes at least five cases."""
    minor_change: float = Field(0.2, ge=0, le=1)
    """The share of a prompt's or skill's words that may change without an approval."""
    proposals_per_hour: int = Field(3, ge=0, le=1000)
    """How many Mutations the agents of one namespace may propose."""


class SecurityGateSpec(Spec):
    trusted_tools: list[TrustedTool] = Field(default_factory=list, max_length=1024)
    """The only Tools that may run. A Skill needs an entry only to have findings accepted."""
    provider_tools: list[ProviderTool] = Field(default_factory=list, max_length=32)
    """The tools that a model's provider may run itself, such as web_search. No Sandbox limits what they reach.
    The gateway takes any other out of a request."""
    cloud_identity: list[CloudGrant] = Field(default_factory=list, max_length=64)
    """Where a ModelRoute may have the gateway use its own cloud identity."""
    advisories: Advisories = Field(default_factory=Advisories)
    """Where known vulnerabilities are looked up. Stale or unreachable advisories deny."""
    signed_kinds: list[SignableKind] = Field(["Fleet", "FleetNode"], max_length=16)
    """Kinds that need a signature, besides SecurityGate and Sandbox. With Swarm, so do Repository and Skill."""
    quotas: list[Quota] = Field(default_factory=list, max_length=256)
    """Ceilings that hold whatever keys a namespace gives itself. List ModelRoute in signedKinds too, or
    whoever can push can price a model at 0."""
    default_quota: Budget | None = None
    """The quota of each namespace that has none of its own."""
    prices: Prices | None = None
    """Lets the operator fetch the price list. Absent: the one that came with LiteLLM."""
    open_router: OpenRouter | None = None
    """Where the operator fetches the prices of openrouter/ models. It fetches nothing unless a route has such a model
    without a price. Absent: OpenRouter itself, every hour."""
    mutations: MutationPolicy = Field(default_factory=MutationPolicy)
    """What it takes to promote one."""

    rules = (
        Rule(
            "a namespace has two quotas; keep one",
            "!has(self.quotas) || self.quotas.all(a, self.quotas.exists_one(b, a.__namespace__ == b.__namespace__))",
            lambda spec: len({quota.namespace for quota in spec.quotas}) == len(spec.quotas),
            field="quotas",
        ),
    )

    def quota_of(self, namespace: str) -> Budget | None:
        return next((quota.budget for quota in self.quotas if quota.namespace == namespace), self.default_quota)

    @property
    def kinds_to_sign(self) -> set[str]:
        """Or whoever can apply a Repository or a Skill could give a signed Swarm other code or instructions."""
        return {*self.signed_kinds, *(["Repository", "Skill"] if "Swarm" in self.signed_kinds else [])}


class SecurityGate(Resource):
    """The cluster's signed policy. The one named "default" is in force, and stays so if it is deleted."""

    namespaced = False
    columns = (Column("Serial", ".status.serial", "integer"), Column("Signers", ".status.signers"))

    spec: SecurityGateSpec
    """The policy. It takes effect only with a signature from the trust root."""
    status: Status = Field(default_factory=Status)
    """Which signed spec is in force."""
