from typing import Literal

from pydantic import Field

from godotz.api.base import Budget, Column, Model, Resource, Rule, Spec, Status
from godotz.api.values import NamespaceName

SignableKind = Literal["ModelRoute", "VirtualKey", "Swarm", "SwarmRun", "GitSource", "Fleet", "FleetNode"]


class Quota(Model):
    namespace: NamespaceName
    """Whose spend it limits."""
    budget: Budget
    """What all of the namespace's keys may spend together."""


class SecurityGateSpec(Spec):
    signed_kinds: list[SignableKind] = Field(["Fleet", "FleetNode"], max_length=16)
    """Kinds that need a signature, besides SecurityGate and Sandbox."""
    quotas: list[Quota] = Field(default_factory=list, max_length=256)
    """Ceilings that hold whatever keys a namespace gives itself. List ModelRoute in signedKinds too, or
    whoever can push can price a model at 0."""

    rules = (
        Rule(
            "a namespace has two quotas; keep one",
            "!has(self.quotas) || self.quotas.all(a, self.quotas.exists_one(b, a.__namespace__ == b.__namespace__))",
            lambda spec: len({quota.namespace for quota in spec.quotas}) == len(spec.quotas),
            field="quotas",
        ),
    )


class SecurityGate(Resource):
    """The cluster's signed policy. The one named "default" is in force, and stays so if it is deleted."""

    namespaced = False
    columns = (Column("Serial", ".status.serial", "integer"), Column("Signers", ".status.signers"))

    spec: SecurityGateSpec
    """The policy. It takes effect only with a signature from the trust root."""
    status: Status = Field(default_factory=Status)
    """Which signed spec is in force."""
