"""Keeps each target's promotions in step with what people declare."""

from godotz.api import Swarm
from godotz.api.base import Ref
from godotz.api.skill_folder import is_skill_path, is_skill_pattern
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.controllers.runtime import audit_events
from godotz.controllers.runtime.context import Context
from godotz.errors import WaitingError
from godotz.evolution.classify import fault_of
from godotz.evolution.edits import MUTABLE_KINDS, Edit, between, document_of
from godotz.evolution.overlay import Overlay
from godotz.swarm.run.grant import spec_digest
from godotz.swarm.spec import validation


def declared(target: Ref, context: Context) -> Json:
    raw = context.policy.declared(target)
    if raw is None:
        raise WaitingError("TargetNotFound", f"target: no {target} is in force; apply it.")
    return document_of(raw)


def effective(target: Ref, context: Context) -> Json:
    return context.policy.overlay(target).over(declared(target, context))


def differences(target: Ref, context: Context) -> list[Edit]:
    return (
        between(declared(target, context), effective(target, context)) if context.objects.state(Overlay, target) else []
    )


def texts_of(swarm: Swarm) -> list[Ref]:
    """The ConfigMaps of its prompts and skills."""
    prompts = (agent.prompt_from.name for agent in swarm.spec.agents if agent.prompt_from)
    skills = (name for agent in swarm.spec.agents for name in agent.skills)
    names = {*prompts, *(name for name in skills if not (is_skill_path(name) or is_skill_pattern(name)))}
    return [Ref("ConfigMap", swarm.namespace, name) for name in sorted(names)]


def trigger_digest(swarm: Ref, context: Context) -> str:
    written = declared(swarm, context)
    original = context.policy.overlay(swarm).as_people_wrote(written)
    return spec_digest(SwarmSpec.parse(written if original == written or fault_of("Swarm", original) else original))


def children_with_sign_offs(target: Ref, context: Context) -> set[str]:
    """Their own, or those of Swarms further down. It reads what is declared, since no Mutation adds or removes one."""
    if target.kind != "Swarm":
        return set()

    def agents_of(name: str) -> list[Json]:
        raw = context.policy.declared(Ref("Swarm", target.namespace, name))
        return list(raw["spec"].get("agents", ())) if raw else []

    def asks(name: str, seen: set[str]) -> bool:
        seen.add(name)
        agents = agents_of(name)
        below = (agent["swarm"] for agent in agents if agent.get("swarm") and agent["swarm"] not in seen)
        return any(agent.get("approval") is not None for agent in agents) or any(asks(each, seen) for each in below)

    return {agent["swarm"] for agent in agents_of(target.name) if agent.get("swarm") and asks(agent["swarm"], set())}


async def settle(target: Ref, context: Context) -> None:
    def is_valid(document: Json) -> bool:
        if fault_of(target.kind, document):
            return False
        return target.kind != "Swarm" or not any(validation.findings(SwarmSpec.parse(document), target.name))

    if target.kind in MUTABLE_KINDS and (overlay := context.objects.state(Overlay, target)):
        audit_events.promotions(overlay, context)
        raw = context.policy.declared(target)
        asking = children_with_sign_offs(target, context)
        if raw and (settled := overlay.settled(document_of(raw), is_valid, asking)) != overlay:
            await context.objects.put_state(settled)
