"""From the settings that the trail last knew of an object to those that it has now, one act at a time."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import Field

from godotz.api.base import Ref
from godotz.api.values import Json
from godotz.audit.actors import Actor
from godotz.audit.events import Event, Kind
from godotz.audit.marks import Mark
from godotz.audit.settings import ON, PAUSE, SIGNER, Settings, between, is_lasting
from godotz.clients.state_configmaps import StateRecord
from godotz.trust.root import TRUST_ROOT


class Audited(StateRecord):
    """What the trail has been told of an object. By it, an act is found after an outage, and only once."""

    name_prefix = "audited"

    uid: str
    settings: Settings = Field(default_factory=dict)
    marks: list[str] = Field(default_factory=list)
    acts: int = 0


class Act(NamedTuple):
    setting: str
    before: str | None
    after: str | None
    mark: str | None = None


def acts_since(known: Settings, marks: Mapping[str, Mark], now: Settings) -> list[Act]:
    """Each mark says what it found. What differs before one, or after the last, was done by somebody else."""
    current = dict(known)
    acts = []
    for name, mark in marks.items():
        for setting, (before, after) in mark.changes.items():
            if is_lasting(setting):
                acts += [Act(setting, current.get(setting), before), Act(setting, before, after, name)]
                current.pop(setting, None)
                current |= {} if after is None else {setting: after}
    acts += [Act(setting, before, after) for setting, (before, after) in between(current, now).items()]
    return [act for act in acts if act.before != act.after]


def event_of(ref: Ref, uid: str, number: int, act: Act, actor: Actor, details: Json) -> Event:
    """`number` counts the acts on that object."""
    subject, kind, outcome, own = _described(ref, act)
    lineage = [(f"{ref.namespace}/{ref.name}/{uid}", "")] if ref.kind == "SwarmRun" else []
    occasion = [act.setting, act.mark or [uid, number, act.after]]
    return Event.about(subject, kind, outcome, occasion, lineage=lineage, **actor.fields(details | own))


def _described(ref: Ref, act: Act) -> tuple[Ref, Kind, str, Json]:
    values = {"before": act.before, "after": act.after}
    if ref == TRUST_ROOT and act.setting.startswith(SIGNER):
        name, _, key = act.setting.removeprefix(SIGNER).rpartition(" ")
        outcome = "SignerAdded" if act.before is None else "SignerRemoved" if act.after is None else "SignerChanged"
        return Ref("Signer", "", name), "trust", outcome, values | {"key": key}
    if ref == TRUST_ROOT:
        return Ref("TrustRoot", "", act.setting), "trust", "SettingChanged", values
    if ref.kind == "ConfigMap":
        kind, _, name = act.setting.removeprefix(PAUSE).partition("/")
        paused = Ref(kind, name if kind == "Namespace" else "", name)
        return (
            paused,
            "pause",
            "Paused" if act.after else "Resumed",
            {} if act.after in (None, ON) else {"message": act.after},
        )
    if ref.kind == "SwarmRun":
        return ref, "pause", "Paused" if act.after else "Resumed", {}
    return ref, "suspension", "Suspended" if act.after else "Resumed", {}
