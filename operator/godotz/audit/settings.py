"""The settings of an object whose change is an administrative act. Plain data, computed with no I/O."""

import json
from contextlib import suppress

from godotz.api import KINDS
from godotz.api.base import Ref
from godotz.api.names import ROTATE, SYSTEM_NAMESPACE, pulled_brakes
from godotz.api.values import Json
from godotz.trust.root import TRUST_ROOT, Signer

ON = "true"
RUN = "run"
PAUSE = "pause "
ACCEPTED = "accepted"
SIGNER = "signer "

Settings = dict[str, str]
"""One that is off is absent."""
Changes = dict[str, tuple[str | None, str | None]]
"""Each setting's value before and after."""


def settings_of(raw: Json | None) -> Settings:
    if raw is None:
        return {}
    if raw["kind"] in KINDS:
        found = dict.fromkeys(pulled_brakes(raw["spec"]), ON)
        if raw["kind"] == "VirtualKey" and (request := (raw["metadata"].get("annotations") or {}).get(ROTATE)):
            found[ROTATE] = request
        return found | ({RUN: ON} if raw["kind"] == "SwarmRun" else {})
    ref = Ref.of(raw)
    if ref == TRUST_ROOT:
        return _of_trust_root(raw.get("data") or {})
    if ref.namespace == SYSTEM_NAMESPACE and ref.name.startswith("checkpoint-"):
        return {ACCEPTED: ON} if _record_in(raw).get("is_accepted") else {}
    if ref.namespace == SYSTEM_NAMESPACE and ref.name.startswith("pause-"):
        match _record_in(raw):
            case {"about": [kind, _, name], **pause} if pause.get("is_paused"):
                return {f"{PAUSE}{kind}/{name}": str(pause.get("reason") or ON)}
    return {}


def is_lasting(setting: str) -> bool:
    """Whether it can go to and fro. The others are recorded by the controller that acts on them."""
    return setting not in (RUN, ROTATE, ACCEPTED, "cancel", "rollback")


def _record_in(config_map: Json) -> Json:
    with suppress(ValueError, TypeError, StopIteration):
        return dict(json.loads(next(iter((config_map.get("data") or {}).values()))))
    return {}


def between(before: Settings, after: Settings) -> Changes:
    names = sorted(before.keys() | after.keys())
    return {name: (before.get(name), after.get(name)) for name in names if before.get(name) != after.get(name)}


def _of_trust_root(data: dict[str, str]) -> Settings:
    """A signer's value is its lines, which have its limits. Comments and lines that are ignored count for nothing."""
    found = {name: value.strip() for name, value in data.items() if name != "allowed_signers"}
    for line in data.get("allowed_signers", "").splitlines():
        if line.strip() and not line.lstrip().startswith("#"):
            with suppress(ValueError):
                signer = Signer.parse(line)
                name = f"{SIGNER}{signer.name} {signer.key.fingerprint}"
                without_key = line.partition(str(signer.key).split()[0])[0].strip()
                found[name] = "\n".join(filter(None, [found.get(name), without_key]))
    return found
