"""Which spec of an object is in force: the applied one, or for a signed kind the last one that verified.

Promoted Mutations lie over either.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar, cast

from godotz.api import Resource
from godotz.api.base import Ref
from godotz.api.names import pulled_brakes
from godotz.api.securitygate import SecurityGateSpec
from godotz.api.values import Json
from godotz.controllers.runtime.cache import Facet
from godotz.controllers.runtime.objects import Objects, parse
from godotz.errors import StalledError
from godotz.evolution.edits import MUTABLE_KINDS, Edit, applied, document_of
from godotz.evolution.overlay import Overlay
from godotz.trust.records import ALWAYS_SIGNED, GATE, Verified
from godotz.trust.root import LOCAL_DOMAIN, TRUST_ROOT, TrustRoot
from godotz.trust.signatures import Signed

R = TypeVar("R", bound=Resource)
_NO_GATE = SecurityGateSpec()


def with_spec(raw: Json, signed: Signed) -> Json:
    return raw | {"spec": signed.spec | pulled_brakes(raw["spec"])}


class Policy:
    def __init__(self, objects: Objects, tried: Mapping[Ref, list[Edit]] | None = None) -> None:
        """`tried` are edits to take as promoted, for a trial."""
        self._objects = objects
        self._tried = tried or {}
        self.changes_at: datetime | None = None
        """When a signer's validity next begins or ends, if any signature was looked at."""

    def gate(self) -> SecurityGateSpec:
        """Deleting the gate changes nothing. Removing its signers takes back what it allows, not what it forbids."""
        verified = self._objects.state(Verified, GATE)
        if verified is None:
            return _NO_GATE
        gate = SecurityGateSpec.parse(verified.spec)
        if self._signers(verified):
            return SecurityGateSpec() if gate.revoked else gate
        signed_kinds = sorted({*gate.signed_kinds, *SecurityGateSpec().signed_kinds})
        mutations = gate.mutations.model_copy(update={"minor_change": 0})
        withdrawn = {"signed_kinds": signed_kinds, "trusted_tools": [], "prices": None, "mutations": mutations}
        return gate.model_copy(update=withdrawn | {"provider_tools": [], "cloud_identity": [], "open_router": None})

    @property
    def domain(self) -> str:
        return self._root().domain

    @property
    def is_local(self) -> bool:
        """Whether the operator runs on its user's own machine."""
        return self._root().domain == LOCAL_DOMAIN

    def must_be_signed(self, kind: str) -> bool:
        return kind in ALWAYS_SIGNED or kind in self.gate().kinds_to_sign

    def in_force(self, kind: type[R], ref: Ref, facet: Facet = "declared") -> R | None:
        raw = self._objects.raw(ref, facet)
        return None if raw and raw["metadata"].get("deletionTimestamp") else self.last_in_force(kind, ref, facet)

    def last_in_force(self, kind: type[R], ref: Ref, facet: Facet = "declared") -> R | None:
        """Also of an object that is being deleted."""
        raw = self.declared(ref, facet)
        if raw is None:
            return None
        try:
            promoted = self.promoted(raw)
            is_as_applied = promoted is self._objects.raw(ref, facet)
            resource = self._objects.get(kind, ref, facet) if is_as_applied else cast(R, parse(promoted))
        except StalledError:
            return None  # the object's own status says what is wrong with it
        return resource if resource and not resource.spec.revoked else None

    def declared(self, ref: Ref, facet: Facet = "declared") -> Json | None:
        """As people have applied or signed it, without its promotions."""
        raw = self._objects.raw(ref, facet)
        if raw is None or not self.must_be_signed(ref.kind):
            return raw
        standing = self.standing(raw)
        return with_spec(raw, standing[0]) if standing else None

    def overlay(self, ref: Ref) -> Overlay:
        return self._objects.state(Overlay, ref) or Overlay(about=ref)

    def promoted(self, raw: Json) -> Json:
        """The very same object if there is no promotion."""
        ref = Ref.of(raw)
        if ref.kind not in MUTABLE_KINDS:
            return raw
        if not (self._objects.state(Overlay, ref) or ref in self._tried):
            return raw
        document = applied(self.overlay(ref).over(document_of(raw)), self._tried.get(ref, ()))
        return raw | ({"data": document.get("data", {})} if ref.kind == "ConfigMap" else {"spec": document})

    def verify(self, signed: Signed) -> list[str]:
        return signed.verify(self._root(), datetime.now(UTC))

    def all_in_force(self, kind: type[R], group: str | None = None) -> list[R]:
        found = (self.in_force(kind, ref) for ref in self._objects.refs(kind.__name__, group))
        return [resource for resource in found if resource]

    def standing(self, raw: Json) -> tuple[Signed, list[str]] | None:
        """The signed spec that stands for this object, and its signers. A recreated object inherits none."""
        verified = self._objects.state(Verified, Ref.of(raw))
        if verified is None or (verified.uid != raw["metadata"]["uid"] and verified.about != GATE):
            return None
        signers = self._signers(verified)
        return (verified.signed, signers) if signers else None

    async def admit(self, raw: Json) -> None:
        """Puts the applied spec in force, or raises `StalledError`. Only an object's own reconcile may."""
        signed = Signed.of(raw)
        brakes = pulled_brakes(signed.spec)
        if brakes and not signed.intact(self._root().domain):
            signed = replace(signed, spec={field: value for field, value in signed.spec.items() if field not in brakes})
        self.verify(signed)
        earlier = self._objects.state(Verified, signed.ref)
        if earlier:
            earlier.check_successor(signed)
        verified = Verified(
            about=signed.ref, uid=raw["metadata"]["uid"], spec=signed.spec, signatures=signed.signatures
        )
        # An administrator may have just deleted the record, after the object.
        if verified != earlier and (earlier or await self._objects.fetch(signed.ref)):
            await self._objects.put_state(verified)

    def _signers(self, verified: Verified) -> list[str]:
        try:
            return self.verify(verified.signed)
        except StalledError:
            return []

    def _root(self) -> TrustRoot:
        config_map = self._objects.raw(TRUST_ROOT)
        root = TrustRoot.parse(config_map.get("data", {}) if config_map else None)
        # The earliest is kept: a signature that was judged before that moment must be judged again after it.
        self.changes_at = min(filter(None, (self.changes_at, root.next_change(datetime.now(UTC)))), default=None)
        return root
