"""The objects that an Alert covers."""

from dataclasses import dataclass
from typing import Self

from godotz.api.base import Ref
from godotz.api.names import SYSTEM_NAMESPACE
from godotz.api.values import Json
from godotz.controllers.runtime.cache import in_namespace
from godotz.controllers.runtime.objects import Objects


@dataclass(frozen=True)
class Scope:
    namespace: str | None
    """None for the cluster."""

    @classmethod
    def of(cls, alert: Ref) -> Self:
        return cls(None if alert.namespace == SYSTEM_NAMESPACE else alert.namespace)

    @property
    def flag(self) -> str:
        return f"-n {self.namespace}" if self.namespace else "-A"

    def all(self, kind: str, objects: Objects) -> list[Json]:
        """Any change to one of them wakes the Alert."""
        if kind == "Secret":
            return objects.raws(kind, self.namespace)
        group = in_namespace(self.namespace) if self.namespace else None
        return objects.raws(kind, group, "readiness" if kind == "Alert" else "status")


def describe(ref: Ref) -> str:
    return f"kubectl describe {ref.kind.lower()} {ref.name}" + (f" -n {ref.namespace}" if ref.namespace else "")
