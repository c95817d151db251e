"""What a person signs to approve a Mutation."""

from dataclasses import dataclass
from typing import Self

import rfc8785

from godotz.api import Mutation
from godotz.api.mutation import Report
from godotz.api.names import GROUP, SIGNATURES
from godotz.api.values import digest
from godotz.evolution.edits import ref_of
from godotz.trust.signatures import Signed


def patch_digest(mutation: Mutation) -> str:
    return digest(mutation.spec.change.as_written())


@dataclass(frozen=True)
class Approval(Signed):
    namespace = f"approval.{GROUP}"

    target_namespace: str = ""

    @classmethod
    def to(cls, mutation: Mutation, base: str, report: Report) -> Self:
        covered = {
            "patch": patch_digest(mutation),
            "base": base,
            "report": digest(report.model_dump(exclude_none=True)),
        }
        signatures = mutation.metadata.annotations.get(SIGNATURES, "")
        target = ref_of(mutation.spec.target, mutation.namespace)
        covered["uid"] = mutation.metadata.uid
        return cls(mutation.ref, covered, signatures, target_namespace=target.namespace)

    @property
    def scope(self) -> str:
        """A Mutation in a team's namespace may change a route, which all teams share."""
        return self.target_namespace

    @property
    def remedy(self) -> str:
        return f"Run: omc mutation approve {self.ref.name} -n {self.ref.namespace} --key KEY"

    def payload(self, domain: str) -> bytes:
        return rfc8785.dumps({"domain": domain, **self.spec})
