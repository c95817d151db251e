"""Signs and verifies files, against what the cluster has accepted if there is one to ask."""

import copy
import difflib
import hashlib
import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from godotz.api.base import Ref
from godotz.api.names import SIGNATURES
from godotz.api.securitygate import SecurityGateSpec
from godotz.api.skill_folder import contents_of
from godotz.api.values import Json
from godotz.cli.connection import glance, with_cluster
from godotz.cli.output import complain, has_terminal, say
from godotz.cli.trust import trust_root
from godotz.common.binaries import ssh_keygen
from godotz.errors import StalledError
from godotz.files import editor
from godotz.files.documents import Text, Unreadable
from godotz.files.loader import Manifest
from godotz.files.replacing import replace_file
from godotz.files.writer import to_yaml
from godotz.trust import signing
from godotz.trust.records import ALWAYS_SIGNED, GATE, Verified
from godotz.trust.root import LOCAL_DOMAIN, TrustRoot
from godotz.trust.signatures import NAMESPACE, Signed, judge
from godotz.trust.signing_plan import SigningPlan

if TYPE_CHECKING:
    from godotz.clients.kube import Kube


@dataclass(frozen=True)
class _Trust:
    root: TrustRoot
    accepted: dict[Ref, Verified] = field(default_factory=dict)
    reported_kinds: list[str] | None = None
    """Those that need a signature, for a user who may not read the gate."""

    @classmethod
    async def of_cluster(cls, kube: "Kube", manifests: list[Manifest]) -> "_Trust":
        from godotz.teams.access import if_permitted, reported_trust

        recorded = await if_permitted(cls._of_records(kube, manifests))
        return recorded or cls(*await reported_trust(kube, (manifest.ref for manifest in manifests)))

    @classmethod
    async def _of_records(cls, kube: "Kube", manifests: list[Manifest]) -> "_Trust":
        refs = {GATE, *(manifest.ref for manifest in manifests)}
        records = [Verified.read(await kube.get(Verified.location(ref))) for ref in refs]
        return cls(await trust_root.fetch(kube), {record.about: record for record in records if record})

    def for_domain(self, domain: str | None) -> "_Trust":
        """What one cluster has accepted says nothing about another."""
        return self if domain in (None, self.root.domain) else _Trust(replace(self.root, domain=str(domain)))

    @property
    def signed_kinds(self) -> set[str]:
        if self.reported_kinds is not None:
            return {*ALWAYS_SIGNED, *self.reported_kinds}
        gate = self.accepted.get(GATE)
        return {*ALWAYS_SIGNED, *SecurityGateSpec.parse(gate.spec if gate else {}).kinds_to_sign}


def sign_files(manifests: list[Manifest], key: Path, domain: str | None, *, ask: bool) -> None:
    """No file changes until every signature has been made."""
    if domain is not None and not re.fullmatch(r"[^\s,]+", domain):
        raise typer.BadParameter("a domain is one word without commas", param_hint="--domain")
    manifests = _signable(manifests)
    cluster = glance(lambda kube: _Trust.of_cluster(kube, manifests))
    trust = (cluster or _Trust(TrustRoot(LOCAL_DOMAIN, ()))).for_domain(domain)
    if trust is not cluster:
        complain(f"No cluster of the domain '{trust.root.domain}' answers, so each spec is shown whole.")
    domain = trust.root.domain

    plans = [SigningPlan.prepare(m.data, domain, trust.accepted.get(m.ref)) for m in manifests]
    for manifest, plan in zip(manifests, plans, strict=True):
        say(_changes(manifest, plan.signed, trust.accepted.get(manifest.ref)))
    if ask and has_terminal():
        typer.confirm(f"Sign for the domain '{domain}'?", abort=True)

    signatures = [signing.sign(ssh_keygen(), key, plan.signed.payload(domain), NAMESPACE) for plan in plans]
    signed = list(zip(manifests, plans, signatures, strict=True))
    write_signed([(each, plan.signed.serial, plan.annotations(domain, signature)) for each, plan, signature in signed])
    for plan in plans:
        say(f"Signed {plan.signed.ref}, serial {plan.signed.serial}, for the domain '{domain}'.")
    if trust is not cluster:
        return
    if all(signer.key != signatures[0].key for signer in trust.root.signers):
        complain(f"warning: this key is not in the trust root yet. Run: omc trust add NAME {key.with_suffix('.pub')}")
        return
    for _, plan, signature in signed:
        if isinstance(verdict := judge(signature, plan.signed.scope, trust.root, datetime.now(UTC)), str):
            complain(f"warning: this signature does not count for {plan.signed.ref}. {verdict}")


def write_signed(signed: list[tuple[Manifest, int | None, dict[str, str]]]) -> None:
    """Puts a serial, if there is one, and annotations in each manifest's file."""
    texts = {manifest.file: Text.decode(Path(manifest.file).read_bytes()) for manifest, _, _ in signed}
    places = [editor.locate(texts[manifest.file].content, manifest.node) for manifest, _, _ in signed]
    for (manifest, serial, annotations), place in zip(signed, places, strict=True):
        content = texts[manifest.file].content
        if serial is not None:
            content = editor.set_value(content, (*place, "spec", "serial"), serial)
        for name, value in reversed(annotations.items()):
            content = editor.set_value(content, (*place, "metadata", "annotations", name), value)
        texts[manifest.file] = texts[manifest.file]._replace(content=content)
    for file, text in texts.items():
        replace_file(Path(file).resolve(), text.encode())


def _signable(manifests: list[Manifest]) -> list[Manifest]:
    resources = [manifest for manifest in manifests if manifest.resource]
    if not resources:
        raise StalledError("NothingToSign", "Only the kinds of godotz.ai are signed, and these files have none.")
    if bare := next((manifest for manifest in resources if manifest.is_bare), None):
        message = f"{bare.file}: a bare swarm file has no metadata for a signature. Convert it with `omc render`."
        raise StalledError("NothingToSign", message)
    return resources


def spec_lines(spec: Json) -> list[str]:
    return to_yaml([_sorted(_with_digests(spec))]).splitlines()


def _changes(manifest: Manifest, signed: Signed, accepted: Verified | None) -> str:
    heading = f"{manifest.origin}: {signed.ref}"
    if accepted is None:
        return "\n".join([f"{heading} is new:", *(f"+{line}" for line in spec_lines(signed.spec))])
    diff = list(difflib.unified_diff(spec_lines(accepted.spec), spec_lines(signed.spec), lineterm=""))[2:]
    return "\n".join([f"{heading} against serial {accepted.signed.serial}:", *(diff or ["(no change)"])])


def _with_digests(spec: Json) -> Json:
    """In place of a skill's binary files, whose base64 would bury what a signer can read."""
    shown = copy.deepcopy(spec)
    for folder in (shown, *shown.get("inline", shown).get("skillFolders", ())):
        files = folder.get("binaryFiles", {})
        files |= {path: f"sha256:{hashlib.sha256(data).hexdigest()}" for path, data in contents_of({}, files).items()}
    return shown


def _sorted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [_sorted(item) for item in value] if isinstance(value, list) else value


def verify_files(
    manifests: list[Manifest], allowed_signers: Path | None, domain: str | None, threshold: int
) -> list[Json]:
    """Judges the objects that need or have a signature, or all of them if none does."""
    manifests = _signable(manifests)
    if allowed_signers:
        try:
            signers = Text.decode(allowed_signers.read_bytes()).content
        except Unreadable as error:
            raise StalledError("NoTrustRoot", f"{allowed_signers}: {error.message}") from None
        data = {"domain": domain or LOCAL_DOMAIN, "allowed_signers": signers, "threshold": str(threshold)}
        trust = _Trust(TrustRoot.parse(data))
    else:
        trust = with_cluster(lambda kube: _Trust.of_cluster(kube, manifests)).for_domain(domain)
    concerned = [
        manifest
        for manifest in manifests
        if manifest.ref.kind in trust.signed_kinds or SIGNATURES in manifest.data["metadata"].get("annotations", {})
    ]
    return [_verdict(manifest, trust) for manifest in concerned or manifests]


def _verdict(manifest: Manifest, trust: _Trust) -> Json:
    signed = replace(Signed.of(manifest.data), file=manifest.file)
    verdict = {"origin": manifest.origin, **manifest.ref._asdict(), "serial": signed.serial}
    try:
        signers = signed.verify(trust.root, datetime.now(UTC))
        if accepted := trust.accepted.get(manifest.ref):
            accepted.check_successor(signed)
    except StalledError as error:
        return verdict | {"verified": False, "signers": [], "reason": error.reason, "message": error.message}
    message = f"{signed.ref}, serial {signed.serial}, is signed by {', '.join(signers)}."
    return verdict | {"verified": True, "signers": signers, "reason": "Verified", "message": message}
