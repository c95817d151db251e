"""What goes into the audit trail."""

import re
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import Field

from godotz.api.base import Ref
from godotz.api.values import Json, short_hash
from godotz.common.versioned import Versioned

Kind = Literal[
    "model",
    "tool",
    "message",
    "run",
    "result",
    "approval",
    "instruction",
    "trigger",
    "pull-request",
    "gate",
    "signature",
    "mutation",
    "deployment",
    "sync",
    "trust",
    "pause",
    "suspension",
    "rotation",
    "cancel",
    "ledger",
    "restore",
]

LONGEST_TEXT = 32_000
# For secrets that godotz was never told about. Those that it knows are taken out by whoever holds them.
_CREDENTIAL = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|(\b|(?<=\\[nrt]))(sk-|gh[pousr]_|github_pat_|glpat-|tskey-|xox[abprs]-|whsec_|AIza|hf_)[-\w.]{16,}"
    r"|(\b|(?<=\\[nrt]))(AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|(?<=[Bb]earer )[-\w.~+/=]{16,}"
    r"|(?<=://)[^\s/:@]{0,256}:[^\s/@]{1,256}(?=@)",
    re.DOTALL,
)


class Event(Versioned):
    id: str
    """Makes it count once, however often it is reported."""
    kind: Kind
    outcome: str
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    """When it ended."""
    seconds: float = 0
    namespace: str = ""
    subject: str
    """A model, a function or an object."""
    actor: str = ""
    """An agent, a key, the signers, or who answered an approval, gave an instruction or did an administrative act."""
    lineage: list[tuple[str, str]] = Field(default_factory=list)
    """The id of its run and its agent, and then the same for each run above that."""
    details: Json = Field(default_factory=dict)

    @classmethod
    def about(cls, ref: Ref, kind: Kind, outcome: str, occasion: object, **fields: Any) -> Self:
        """`occasion` tells it from another such event of the same object."""
        id_ = short_hash([list(ref), kind, outcome, occasion], 32)
        return cls(
            id=id_, kind=kind, outcome=outcome, namespace=ref.namespace, subject=f"{ref.kind}/{ref.name}", **fields
        )

    @property
    def run(self) -> str:
        """The name of the topmost."""
        return self.lineage[-1][0].split("/")[1] if self.lineage else ""

    def masked(self) -> Self:
        return self.model_copy(update={field: masked(getattr(self, field)) for field in ("subject", "details")})


def without_credentials(text: str) -> str:
    return _CREDENTIAL.sub("[masked]", text)


def masked(value: Any) -> Any:
    """And cut to a size that a row and a span can carry."""
    if isinstance(value, dict):
        return {key: masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(masked, value))
    if not isinstance(value, str):
        return value
    text = without_credentials(value[: 2 * LONGEST_TEXT]).encode(errors="replace").decode()
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}… ({len(value):,} characters in all)"
