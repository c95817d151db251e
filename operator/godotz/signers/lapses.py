"""What would lose its signature if one trust root took the place of another. No I/O."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal, NamedTuple

from godotz.api import ModelRoute, Swarm, SwarmRun, Tool
from godotz.api.base import Ref
from godotz.api.names import ORIGIN, SIGNATURES, SOURCE
from godotz.api.swarm import SwarmSpec
from godotz.evolution.overlay import Promotion
from godotz.routing.catalog import Catalog
from godotz.signers.inventory import Inventory
from godotz.trust import sshsig
from godotz.trust.records import GATE, Verified
from godotz.trust.root import Signer, TrustRoot
from godotz.trust.signatures import judge


class Lapse(NamedTuple):
    what: Literal["spec", "run", "approval", "sign-off"]
    ref: Ref
    detail: str


@dataclass(frozen=True)
class Lapses:
    inventory: Inventory
    before: TrustRoot
    after: TrustRoot
    now: datetime

    def all(self) -> list[Lapse]:
        specs = [Lapse("spec", ref, self._describe(record)) for ref, record in self.specs.items()]
        return [*specs, *self._runs(), *self._promotions(), *self._waiting_mutations(), *self._sign_offs()]

    @cached_property
    def specs(self) -> dict[Ref, Verified]:
        return {
            ref: record
            for ref, record in self.inventory.accepted.items()
            if record.signed.holds(self.before, self.now) and not record.signed.holds(self.after, self.now)
        }

    def _describe(self, record: Verified) -> str:
        signers = ", ".join(record.signed.verify(self.before, self.now))
        return f"serial {record.signed.serial}, signed by {signers}; {self._origin(record.about)}"

    def _origin(self, ref: Ref) -> str:
        if ref not in self.inventory.objects:
            return "deleted, and still in force"
        metadata = self.inventory.objects[ref]["metadata"]
        if source := metadata.get("labels", {}).get(SOURCE):
            return f"{metadata.get('annotations', {}).get(ORIGIN, 'a file')} of GitSource '{source}'"
        return "not from a GitSource"

    @cached_property
    def _live_runs(self) -> list[SwarmRun]:
        return self.inventory.all_in_force(SwarmRun)

    @cached_property
    def _routes(self) -> Catalog[ModelRoute]:
        return Catalog(self.inventory.all_in_force(ModelRoute))

    def _runs(self) -> Iterator[Lapse]:
        """By what their Swarms name now, since only the operator and the workers can open a run's grant."""
        for run in self._live_runs if self.specs else ():
            needs = {run.ref, *self._needs_of_swarm(run.namespace, run.spec.swarm, run.spec.inline, set())}
            if lost := sorted(needs & self.specs.keys()):
                yield Lapse("run", run.ref, f"needs {', '.join(map(str, lost))}")

    def _needs_of_swarm(self, namespace: str, name: str, spec: SwarmSpec | None, seen: set[str]) -> Iterator[Ref]:
        seen.add(name)
        yield (ref := Ref("Swarm", namespace, name))
        if spec is None:
            if (swarm := self.inventory.in_force(Swarm, ref)) is None:
                return
            spec = swarm.spec
        yield Ref("VirtualKey", namespace, spec.virtual_key)
        yield Ref("Sandbox", "", spec.sandbox_name or "")
        yield Ref("Repository", namespace, spec.repository_name or "")
        for agent in spec.agents:
            if agent.swarm and agent.swarm not in seen:
                yield from self._needs_of_swarm(namespace, agent.swarm, None, seen)
            models = [] if agent.calls_no_model else spec.models_of(agent)
            for route in filter(None, map(self._routes.resolve, models)):
                yield route.ref
                if any(deployment.cloud_identity for deployment in route.spec.deployments):
                    yield GATE
            for skill in (each for each in self.specs if (each.kind, each.namespace) == ("Skill", namespace)):
                if any(fnmatchcase(skill.name, entry) for entry in agent.skills):
                    yield skill
            for tool_name in agent.gated_tools:
                if tool := self.inventory.in_force(Tool, Ref("Tool", namespace, tool_name)):
                    yield from (GATE, tool.ref, Ref("Sandbox", "", tool.spec.sandbox))

    def _promotions(self) -> Iterator[Lapse]:
        for target, overlay in sorted(self.inventory.overlays.items()):
            for each in overlay.promotions:
                if each.approvers and each.live and not each.rollback and self._loses_approval(each, target):
                    approved = f"approved by {', '.join(each.approvers)}"
                    yield Lapse("approval", each.mutation, f"{approved}; its promotion on {target} stays in force")

    def _loses_approval(self, promotion: Promotion, target: Ref) -> bool:
        raw = self.inventory.objects.get(promotion.mutation, {})
        if signatures := raw.get("metadata", {}).get("annotations", {}).get(SIGNATURES):
            return self._falls_short(signatures, target.namespace)
        # Only the names outlive the Mutation, so any of a person's keys may have been the one.
        theirs = [signer for signer in self.before.signers if signer.name in promotion.approvers]
        changed = {signer.name for signer in theirs if signer not in self.after.signers}
        left = [signer for signer in theirs if signer.name not in changed]
        return self.before.are_enough(theirs) and not self.after.are_enough(left)

    def _waiting_mutations(self) -> Iterator[Lapse]:
        for ref, raw in sorted(self.inventory.objects.items()):
            if ref.kind == "Mutation" and raw.get("status", {}).get("phase") == "AwaitingApproval":
                scope = "" if raw["spec"]["target"]["kind"] == "ModelRoute" else ref.namespace
                if lost := self._lost_people(raw["metadata"].get("annotations", {}).get(SIGNATURES, ""), scope):
                    yield Lapse("approval", ref, f"waits, and loses the signature of {lost}")

    def _sign_offs(self) -> Iterator[Lapse]:
        for run in self._live_runs:
            waiting = {approval.id for approval in run.status.approvals or ()}
            for id_, answer in run.spec.decisions.items():
                signatures = answer.signature or ""
                if id_ in waiting:
                    if lost := self._lost_people(signatures, run.namespace):
                        yield Lapse("sign-off", run.ref, f"{id_} waits, and loses the signature of {lost}")
                elif self._falls_short(signatures, run.namespace, is_one_enough=not answer.approve):
                    yield Lapse("sign-off", run.ref, f"{id_} has been counted, and stays so")

    def _falls_short(self, signatures: str, scope: str, *, is_one_enough: bool = False) -> bool:
        roots = [replace(root, threshold=1) if is_one_enough else root for root in (self.before, self.after)]
        was_enough, is_enough = (root.are_enough(self._counting(signatures, scope, root)) for root in roots)
        return was_enough and not is_enough

    def _lost_people(self, signatures: str, scope: str) -> str:
        had, has = (root.people(self._counting(signatures, scope, root)) for root in (self.before, self.after))
        return ", ".join(name for name in had if name not in has)

    def _counting(self, signatures: str, scope: str, root: TrustRoot) -> list[Signer]:
        verdicts = (judge(signature, scope, root, self.now) for signature in sshsig.parse_all(signatures))
        return [verdict for verdict in verdicts if isinstance(verdict, Signer)]
