"""The Swarm whose cases are run, in the cluster or in a file, and the variants of it that are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from godotz.api import Swarm
from godotz.api.base import Ref
from godotz.api.evaluation import BUILT_IN_LOOP, Change, Evaluation, case_label
from godotz.api.findings import refuse
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.cli import validate
from godotz.cli.connection import with_cluster
from godotz.errors import StalledError, suggest
from godotz.evolution import classify
from godotz.evolution.edits import between, patched
from godotz.evolution.other_harnesses import with_harnesses
from godotz.swarm.spec import validation
from godotz.swarm.spec.evaluation import subject_of


class Variant(NamedTuple):
    name: str
    patch: Json
    """As in a Mutation. Empty if it has only other harnesses, or is the Swarm as it is."""
    harnesses: dict[str, str]


BASELINE = Variant("baseline", {}, {})


@dataclass(frozen=True)
class Subject:
    swarm: Swarm
    is_file: bool
    children: dict[str, SwarmSpec] = field(default_factory=dict)

    @classmethod
    def named(cls, target: str, namespace: str) -> Self:
        if validate.names_a_file(target):
            swarm, children = validate.only_swarm(Path(target), namespace)
            return cls(swarm, True, children)
        ref = Ref("Swarm", namespace, target)
        raw = with_cluster(lambda kube: kube.get(ref))
        if raw is None:
            raise StalledError("NotFound", f"There is no {ref}, and no such file. `kubectl get swarms` lists them.")
        try:
            return cls(Swarm.parse(raw), False)
        except ValueError:
            raise StalledError("InvalidSpec", f"{ref} is not valid. `kubectl describe` says why.") from None

    @property
    def evaluation(self) -> Evaluation:
        if self.swarm.spec.evaluation is None:
            message = f"{self.swarm.ref} has no evaluation. Add cases, or make one of a run with `omc eval capture`."
            raise StalledError("NoEvaluation", message)
        return self.swarm.spec.evaluation

    @property
    def agent(self) -> str:
        """Whose output is scored."""
        return subject_of(self.swarm.spec)

    def budget(self, given: float | None) -> float:
        return self.evaluation.budget.usd if given is None else given

    def cases(self, wanted: Sequence[str]) -> list[int]:
        """By name or number. None means all."""
        labels = {case_label(number, case.name): number for number, case in enumerate(self.evaluation.cases)}
        known = labels | {str(number): number for number in labels.values()}
        if (unknown := next((each for each in wanted if each not in known), None)) is not None:
            raise StalledError("NotFound", f"{self.swarm.ref} has no case '{unknown}'; {suggest(unknown, labels)}")
        return sorted({known[each] for each in wanted or labels})

    def variant(self, name: str, patch: Json) -> Variant | None:
        """None if the Swarm is so already. Raises `StalledError` if it cannot be tried."""
        try:
            return self._variant(name, patch)
        except StalledError as error:
            message = error.message
            if error.reason == "Forbidden" and not self.is_file:
                message += " A comparison may also change harnesses. To vary more, give the Swarm as a file."
            raise StalledError(error.reason, f"{name}: {message}") from None

    def _variant(self, name: str, patch: Json) -> Variant | None:
        document = self._in_force()
        patch, harnesses = _apart_from_harnesses(patch, self.swarm.spec)
        try:
            edits = between(document, patched(document, patch))
        except (TypeError, AttributeError, KeyError):
            raise StalledError("InvalidPatch", "it does not have the shape of a Swarm's spec. Correct it.") from None
        if any(edit.path[0] == "evaluation" for edit in edits):
            raise StalledError("Forbidden", "all variants run the same cases, so it cannot change the evaluation.")
        if edits and not self.is_file:
            classify.edits_of(Change.parse(self._change(patch)), self.swarm.ref, document)
        if fault := classify.fault_of("Swarm", patched(document, patch)):
            raise StalledError("InvalidPatch", fault)
        spec = with_harnesses(SwarmSpec.parse(patched(document, patch)), harnesses)
        refuse(validation.findings(spec, self.swarm.name))
        return Variant(name, patch if edits else {}, harnesses) if edits or harnesses else None

    def _in_force(self) -> Json:
        """With the prompts and models that promotions have put there."""
        document = self.swarm.spec.as_written()
        promoted = {each.field: each.after for each in self.swarm.status.promoted or ()}
        for agent in document["agents"]:
            for name in ("prompt", "model"):
                if value := promoted.get(f"agents.{agent['id']}.{name}"):
                    agent[name] = value
        return document

    def _change(self, patch: Json) -> Json:
        return {"target": {"kind": "Swarm", "name": self.swarm.name}, "patch": patch}

    def trial(self, number: int, variant: Variant) -> Json:
        """A SwarmRun's spec."""
        case = self.evaluation.cases[number]
        trial: Json = {"case": number} | ({"caseName": case.name} if case.name else {})
        trial |= {"harnesses": variant.harnesses} if variant.harnesses else {}
        spec: Json = {"swarm": self.swarm.name}
        if not self.is_file:
            return spec | {"trial": trial | ({"change": self._change(variant.patch)} if variant.patch else {})}
        # With this case alone, or each run would carry the files of all.
        evaluation = self.evaluation.as_written() | {"agent": self.agent, "cases": [case.as_written()]}
        spec["inline"] = patched(self.swarm.spec.as_written(), variant.patch) | {"evaluation": evaluation}
        if self.children:
            spec["inlineSwarms"] = {name: child.as_written() for name, child in self.children.items()}
        return spec | {"trial": trial | {"case": 0}}


def _apart_from_harnesses(patch: Json, spec: SwarmSpec) -> tuple[Json, dict[str, str]]:
    """No change may hold a harness, so those that differ from the Swarm's travel beside it."""
    entries = patch.get("agents")
    if not isinstance(entries, list):
        return patch, {}
    present = {agent.id: agent.harness or BUILT_IN_LOOP for agent in spec.agents}
    harnesses = {}
    kept = []
    for entry in entries:
        if not (isinstance(entry, dict) and "harness" in entry and str(entry.get("id")) in present):
            kept.append(entry)
            continue
        if (harness := str(entry["harness"] or BUILT_IN_LOOP)) != present[entry["id"]]:
            harnesses[entry["id"]] = harness
        kept.append({name: value for name, value in entry.items() if name != "harness"})
    return patch | {"agents": kept}, harnesses
