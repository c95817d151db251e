"""The question of a sign-off, and what a person signs to answer it."""

import hashlib
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

import rfc8785

from godotz.api import SwarmRun
from godotz.api.flow import SignOff
from godotz.api.names import GROUP
from godotz.api.swarmrun import Decision
from godotz.api.values import Json, seconds
from godotz.common.versioned import Versioned
from godotz.swarm.run.pauses import PauseLog
from godotz.swarm.run.records import SignOffShown
from godotz.trust.root import TrustRoot
from godotz.trust.signatures import Signed
from godotz.trust.sshsig import Signature


class Question(Versioned):
    """All that a person is shown. It is one of the run's files, so that `omc` can read it without the seal key."""

    agent: str
    message: str
    inputs: list[tuple[str, str]]
    """The title and the digest of each."""
    changes: str | None
    """Digest of the run's patch."""

    @classmethod
    def of(cls, shown: SignOffShown) -> Self:
        inputs = list(shown.inputs.items())
        return cls(agent=str(shown.task), message=shown.message, inputs=inputs, changes=shown.changes)

    @property
    def content(self) -> bytes:
        return rfc8785.dumps(self.model_dump(mode="json"))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def audit_details(self) -> Json:
        return {"agent": self.agent, "message": self.message, "request": self.digest, "changes": self.changes}


def expiry(shown: SignOffShown, sign_off: SignOff, pauses: PauseLog) -> datetime:
    return shown.asked_at + timedelta(seconds=seconds(sign_off.timeout)) + pauses.time_after(shown.asked_at)


@dataclass(frozen=True)
class SignedAnswer(Signed):
    namespace = f"sign-off.{GROUP}"
    too_few_reason = "TooFewSigners"

    @classmethod
    def to(cls, run: SwarmRun, approval: str, question: Question, decision: Decision) -> Self:
        return cls.to_request(run, approval, question.digest, decision)

    @classmethod
    def to_request(cls, run: SwarmRun, approval: str, request: str, decision: Decision) -> Self:
        """`request` is the question's digest."""
        covered = {
            "run": run.id,
            "approval": approval,
            "request": request,
            "approve": decision.approve,
            "reason": decision.reason or "",
        }
        return cls(run.ref, covered, decision.signature or "")

    @property
    def subject(self) -> str:
        return "The answer"

    def mismatch(self, domain: str) -> str:
        return "has no signature for this run, question, verdict and reason"

    @property
    def remedy(self) -> str:
        verb = "approve" if self.spec["approve"] else "deny"
        return f"Run: omc swarm {verb} {self.spec['approval']} -n {self.ref.namespace} --key KEY"

    def payload(self, domain: str = "") -> bytes:
        """The run's uid already ties it to one cluster, so a signer need not be able to read the trust root."""
        return rfc8785.dumps(self.spec)

    def intact(self, domain: str = "") -> list[Signature]:
        return super().intact(domain)

    def verify(self, root: TrustRoot, now: datetime) -> list[str]:
        """One signer is enough to say no."""
        return super().verify(root if self.spec["approve"] else replace(root, threshold=1), now)
