"""What is signed, and whether a manifest's signatures satisfy the trust root."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Self

import rfc8785

from godotz.api.base import Ref
from godotz.api.names import GROUP, ORIGIN, SIGNATURES
from godotz.api.values import Json
from godotz.errors import StalledError
from godotz.trust import sshsig
from godotz.trust.root import Signer, TrustRoot

NAMESPACE = GROUP


@dataclass(frozen=True)
class Signed:
    """A spec, whose it is, and the signatures that claim to cover it."""

    namespace: ClassVar[str] = NAMESPACE
    """Of the signatures."""
    too_few_reason: ClassVar[str] = "Unsigned"

    ref: Ref
    spec: Json
    signatures: str
    file: str = "FILE"

    @classmethod
    def of(cls, manifest: Json) -> Self:
        annotations = manifest["metadata"].get("annotations") or {}
        file = annotations.get(ORIGIN, "FILE:").rpartition(":")[0]
        return cls(Ref.of(manifest), manifest["spec"], annotations.get(SIGNATURES, ""), file)

    @property
    def serial(self) -> int:
        return int(self.spec.get("serial", 0))

    @property
    def scope(self) -> str:
        """The Kubernetes namespace on which it has its effect. Empty if that is the whole cluster."""
        return self.ref.namespace

    @property
    def subject(self) -> str:
        return str(self.ref)

    def mismatch(self, domain: str) -> str:
        """What may have happened if no signature covers it."""
        return f"changed after it was signed, or was signed under another name or for a domain other than '{domain}'"

    @property
    def remedy(self) -> str:
        return f"Run: omc sign {self.file} --key KEY"

    def payload(self, domain: str) -> bytes:
        kind, namespace, name = self.ref
        return rfc8785.dumps(
            {"domain": domain, "group": GROUP, "kind": kind, "namespace": namespace, "name": name, "spec": self.spec}
        )

    def intact(self, domain: str) -> list[sshsig.Signature]:
        """The signatures that cover this very spec, whoever made them."""
        payload = self.payload(domain)
        return [
            signature for signature in sshsig.parse_all(self.signatures) if signature.covers(payload, self.namespace)
        ]

    def verify(self, root: TrustRoot, now: datetime) -> list[str]:
        """The people who signed. Raises `StalledError` if they are too few."""
        if not self.signatures.strip():
            raise StalledError("Unsigned", f"{self.subject} is not signed. {self.remedy}")
        intact = self.intact(root.domain)
        if not intact:
            raise StalledError(
                "BadSignature",
                f"{self.subject} {self.mismatch(root.domain)}. {self.remedy}",
            )
        verdicts = [judge(signature, self.scope, root, now) for signature in intact]
        signers = [verdict for verdict in verdicts if isinstance(verdict, Signer)]
        people = root.people(signers)
        if root.are_enough(signers):
            return people
        objections = " ".join([*(verdict for verdict in verdicts if isinstance(verdict, str)), *root.ignored_lines])
        if not people:
            raise StalledError("UnknownSigner", f"{self.subject} has no signature that counts. {objections}")
        raise StalledError(
            self.too_few_reason,
            f"{self.subject} needs {root.threshold} signers and has {len(people)} ({', '.join(people)}). "
            f"{objections + ' ' if objections else ''}Another must sign it too. {self.remedy}",
        )

    def holds(self, root: TrustRoot, now: datetime) -> bool:
        try:
            return bool(self.verify(root, now))
        except StalledError:
            return False


def judge(signature: sshsig.Signature, scope: str, root: TrustRoot, now: datetime) -> Signer | str:
    """The signer, or why the signature does not count."""
    listed = [signer for signer in root.signers if signer.key == signature.key]
    if not listed:
        return (
            f"The key {signature.key.fingerprint} is not in the trust root; an administrator can add it with "
            "`omc trust add NAME PUBKEY`."
        )
    namespace = signature.namespace.decode(errors="replace")
    counting = [signer for signer in listed if not signer.objection(namespace, scope, now)]
    if not counting:
        return f"The key of {listed[0].name} {listed[0].objection(namespace, scope, now)}; sign with another."
    valid = max(counting, key=lambda signer: signer.signs_alone)
    if root.require_touch and not signature.was_touched:
        return f"The trust root has requireTouch, and {valid.name} signed without touching a security key."
    return valid
