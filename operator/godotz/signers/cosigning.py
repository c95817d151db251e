"""Adds a signature to a spec that the operator has accepted. The spec and its serial stay, so nothing starts."""

from dataclasses import dataclass, replace

from godotz.api.names import SIGNATURES, SIGNED_DOMAINS, SOURCE, pulled_brakes
from godotz.api.values import Json
from godotz.clients.kube import Kube
from godotz.errors import StalledError
from godotz.trust import sshsig
from godotz.trust.records import Verified
from godotz.trust.root import LOCAL_DOMAIN


def has_spec_of(manifest: Json, record: Verified) -> bool:
    spec = manifest["spec"]
    released = {field: value for field, value in spec.items() if field not in pulled_brakes(spec)}
    return record.spec in (spec, released)


def source_of(live: Json | None, record: Verified) -> str | None:
    """The GitSource through which alone a signature can reach the spec, since it would undo any other."""
    return live["metadata"].get("labels", {}).get(SOURCE) if live and has_spec_of(live, record) else None


@dataclass(frozen=True)
class Cosignature:
    record: Verified
    domain: str
    signature: sshsig.Signature

    def annotations(self, manifest: Json) -> dict[str, str]:
        """For a file or an object with the record's spec. Its signatures for other domains stay."""
        annotations = manifest["metadata"].get("annotations") or {}
        own = annotations.get(SIGNATURES, "")
        domains = {self.domain, *(annotations.get(SIGNED_DOMAINS, LOCAL_DOMAIN).split(",") if own else ())}
        return {SIGNATURES: self._added_to(own), SIGNED_DOMAINS: ",".join(sorted(domains))}

    async def put_in_cluster(self, kube: Kube) -> None:
        """On the object, from where the operator takes it. If that is gone or has been edited, in the record."""
        live = await kube.get(self.record.about)
        if live and has_spec_of(live, self.record):
            await kube.merge(self.record.about, {"metadata": {"annotations": self.annotations(live)}})
            return
        stored = await kube.get(Verified.location(self.record.about))
        present = Verified.read(stored)
        if not (stored and present and present.spec == self.record.spec):
            raise StalledError("Conflict", f"Another spec of {self.record.about} is in force by now. Run this again.")
        signed = present.model_copy(update={"signatures": self._added_to(present.signatures)})
        await kube.replace(stored | {"data": signed.config_map_data()})

    def _added_to(self, signatures: str) -> str:
        earlier = replace(self.record.signed, signatures=signatures + self.record.signatures)
        superseded = [each for each in earlier.intact(self.domain) if each.key == self.signature.key]
        kept = [each for each in sshsig.parse_all(earlier.signatures) if each not in superseded]
        return "".join(dict.fromkeys(each.armoured for each in (*kept, self.signature)))
