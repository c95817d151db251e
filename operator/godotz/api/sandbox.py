from pydantic import Field

from godotz.api.base import Column, Resource, Spec, Status
from godotz.api.values import Isolation, NamespaceName


class SandboxSpec(Spec):
    namespaces: list[NamespaceName] | None = Field(None, max_length=256)
    """Whose Swarms may use it. Absent: all."""
    isolation: list[Isolation] = Field(["rcopy"], min_length=1, max_length=3)
    """The isolation modes that agents may ask for."""


class Sandbox(Resource):
    """What the agents of a Swarm are permitted, signed by a human. Deleting it withdraws it."""

    namespaced = False
    columns = (Column("Serial", ".status.serial", "integer"), Column("Signers", ".status.signers"))

    spec: SandboxSpec
    """The permissions. They take effect only with a signature from the trust root."""
    status: Status = Field(default_factory=Status)
    """Which signed spec is in force."""
