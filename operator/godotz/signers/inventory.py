"""All in a cluster that rests on signatures, read at one time."""

import asyncio
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

from pydantic import ValidationError

from godotz.api import KINDS, Resource
from godotz.api.base import Ref
from godotz.api.names import SYSTEM_NAMESPACE
from godotz.api.securitygate import SecurityGateSpec
from godotz.api.swarmrun import FINAL_PHASES
from godotz.api.values import Json
from godotz.clients.kube import Kube
from godotz.clients.state_configmaps import StateRecord, is_state_record
from godotz.evolution.overlay import Overlay
from godotz.trust.records import ALWAYS_SIGNED, GATE, Verified

R = TypeVar("R", bound=Resource)
N = TypeVar("N", bound=StateRecord)


@dataclass(frozen=True)
class Inventory:
    objects: dict[Ref, Json]
    """Without the runs that have ended."""
    verified: dict[Ref, Verified]
    overlays: dict[Ref, Overlay]

    @classmethod
    async def take(cls, kube: Kube) -> Self:
        config_maps, *listed = await asyncio.gather(kube.list("ConfigMap", SYSTEM_NAMESPACE), *map(kube.list, KINDS))
        objects = {Ref.of(raw): raw for items in listed for raw in items if not _is_over(raw)}
        return cls(objects, _records(Verified, config_maps), _records(Overlay, config_maps))

    @cached_property
    def accepted(self) -> dict[Ref, Verified]:
        """The specs that are in force for as long as their signatures count. The gate's outlives the gate."""
        gate = self.verified.get(GATE)
        kinds = {*ALWAYS_SIGNED, *SecurityGateSpec.parse(gate.spec if gate else {}).kinds_to_sign}
        uids = {ref: raw["metadata"]["uid"] for ref, raw in self.objects.items() if ref.kind in kinds}
        return {ref: each for ref, each in sorted(self.verified.items()) if ref == GATE or uids.get(ref) == each.uid}

    def in_force(self, kind: type[R], ref: Ref) -> R | None:
        if (raw := self.objects.get(ref)) is None:
            return None
        spec = self.accepted[ref].spec if ref in self.accepted else raw["spec"]
        try:
            return kind.parse(raw | {"spec": self.overlays[ref].over(spec) if ref in self.overlays else spec})
        except ValidationError:
            return None

    def all_in_force(self, kind: type[R]) -> list[R]:
        found = (self.in_force(kind, ref) for ref in sorted(self.objects) if ref.kind == kind.__name__)
        return [resource for resource in found if resource]


def _is_over(raw: Json) -> bool:
    return raw["kind"] == "SwarmRun" and raw.get("status", {}).get("phase") in FINAL_PHASES


def _records(kind: type[N], config_maps: list[Json]) -> dict[Ref, N]:
    own = (raw for raw in config_maps if Ref.of(raw).name.startswith(f"{kind.name_prefix}-") and is_state_record(raw))
    return {record.about: record for record in map(kind.read, own) if record}
