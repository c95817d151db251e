"""A change of the cluster's trust root, which can be looked at before it is saved."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from godotz.api.values import Json
from godotz.audit import marks
from godotz.clients.kube import Kube, new_object
from godotz.errors import StalledError, count
from godotz.signers.root_edits import Data
from godotz.trust.root import TRUST_ROOT, TrustRoot

_CHART_VALUES = {
    "allowed_signers": "trust.allowedSigners",
    "threshold": "trust.threshold",
    "requireTouch": "trust.requireTouch",
}


@dataclass(frozen=True)
class RootChange:
    stored: Json | None
    data: Data
    """As it is to be."""

    @classmethod
    async def prepare(cls, kube: Kube, edit: Callable[[Data], Data]) -> Self:
        stored = await kube.get(TRUST_ROOT)
        return cls(stored, edit(stored.get("data", {}) if stored else {}))

    @property
    def old_data(self) -> Data:
        return dict(self.stored.get("data", {})) if self.stored else {}

    @property
    def after(self) -> TrustRoot:
        return TrustRoot.parse(self.data or None)

    @property
    def before(self) -> TrustRoot:
        """One that is missing or unusable trusts nobody."""
        try:
            return TrustRoot.parse(self.old_data)
        except StalledError:
            return TrustRoot(self.after.domain, ())

    @property
    def asks_for_more(self) -> bool:
        return self.after.threshold > self.before.threshold or self.after.require_touch > self.before.require_touch

    @property
    def takes_away(self) -> bool:
        return self.asks_for_more or not set(self.before.signers) <= set(self.after.signers)

    @property
    def lockout(self) -> str | None:
        """Why nobody could put a gate in force afterwards, if that is so."""
        root = self.after
        people = root.gate_signers(datetime.now(UTC))
        if len(people) >= root.threshold:
            return None
        needed = count(root.threshold, "signer") + (" with a security key" if root.require_touch else "")
        left = f"only {', '.join(people)}" if people else "nobody"
        return f"A gate or a Sandbox needs {needed} after this, and {left} could sign one."

    @property
    def chart_values(self) -> list[str]:
        """Those of the Helm chart that set what this changes."""
        entries = self.stored["metadata"].get("managedFields", ()) if self.stored else ()
        owned = {name for each in entries if each["manager"] == "helm" for name in each["fieldsV1"].get("f:data", ())}
        changed = (name for name in _CHART_VALUES if self.data.get(name) != self.old_data.get(name))
        return [_CHART_VALUES[name] for name in changed if f"f:{name}" in owned]

    async def save(self, kube: Kube) -> None:
        """Refused if someone else has changed the trust root since it was read."""
        config_map = (self.stored or new_object(TRUST_ROOT)) | {"data": self.data}
        await (marks.replace(kube, self.stored, config_map) if self.stored else marks.create(kube, config_map))
