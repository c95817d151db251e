from typing import Literal

from pydantic import Field

from godotz.api.base import Column, Observed, Resource, Spec, Status
from godotz.api.evaluation import Change

MutationPhase = Literal["Verifying", "AwaitingApproval", "Promoted", "Merged", "Rejected", "Inconclusive", "RolledBack"]


class MutationSpec(Change, Spec):
    rationale: str | None = Field(None, max_length=4000)
    """Why, for whoever approves it and for the commit. It has no say in how the change is classified."""
    rollback: bool = False
    """Undoes the promotion, and later ones of the same fields. That is final, whatever git says later."""

    @property
    def change(self) -> Change:
        return Change(target=self.target, patch=self.patch)


class FieldChange(Observed):
    field: str
    """Such as agents.writer.prompt."""
    before: str
    """Text as it is, and any other value as JSON. Empty if there is none."""
    after: str
    """Likewise."""


class CaseScores(Observed):
    swarm: str
    """Whose evaluation has the case."""
    case: int
    """Its place there, from 0."""
    name: str | None = None
    """Its name there, if it has one."""
    held_out: bool
    """As in the evaluation."""
    incumbent: float
    """The score without the change."""
    candidate: float
    """The score with it."""


class Report(Observed):
    changes: list[FieldChange]
    """What the patch comes to."""
    needs_approval: str | None = None
    """Why a person must approve it."""
    cases: list[CaseScores] = Field(default_factory=list)
    """None for a change that is unmeasured."""
    gain: float | None = None
    """The mean difference of the scores, on the held-out cases if there are any."""
    confidence: float | None = None
    """That the gain exceeds the gate's minImprovement. It is corrected for the number of its rivals."""
    rivals: list[str] | None = None
    """The other Mutations of the same fields that were measured with it. An edited one counts once for each patch."""
    beaten_by: str | None = None
    """The rival that was offered in its place."""
    cost_usd: float = 0
    """Of the verification. Of Mutations that are measured together, the first pays for the runs without a change."""


class MutationStatus(Status):
    phase: MutationPhase | None = None
    """Ready has the reason."""
    base_digest: str | None = None
    """Of the target and of the Swarms that it was measured on, as they were then."""
    report: Report | None = None
    """What an approval signs, with the patch and the base."""
    trust_domain: str | None = None
    """The domain that an approval is signed for."""
    approvers: list[str] | None = None
    """Who approved the promotion."""
    version: int | None = None
    """The target's version that the promotion made."""


class Mutation(Resource):
    """A proposed change to a Swarm, a route or a prompt: classified, measured, approved, promoted and reversible."""

    namespaced = True
    max_name_length = 63
    columns = (
        Column("Target", ".spec.target.name"),
        Column("Phase", ".status.phase"),
        Column("Gain", ".status.report.gain", "number"),
    )

    spec: MutationSpec
    """The change."""
    status: MutationStatus = Field(default_factory=MutationStatus)
    """How far it has come, and what was measured."""
