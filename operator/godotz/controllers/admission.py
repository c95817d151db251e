"""Whether a Swarm's spec may run, and with what. Asked for the Swarm's status, and again as each run starts."""

import hashlib
from dataclasses import dataclass
from typing import TypeVar

from godotz.api import ModelRoute, Resource, Sandbox, VirtualKey
from godotz.api.base import Ref
from godotz.api.findings import refuse
from godotz.api.swarm import Agent, SwarmSpec, is_prompt_path
from godotz.controllers.world import World
from godotz.errors import GodotzError, Refusal, Waiting, suggest
from godotz.gateway.catalog import Catalog
from godotz.swarm import graph, separation
from godotz.swarm.grant import Step, freeze

R = TypeVar("R", bound=Resource)


@dataclass(frozen=True)
class Admitted:
    steps: dict[str, Step]
    key: VirtualKey
    suspended: list[Ref]
    """What a run would have to wait for, although nothing is wrong."""


def admit(spec: SwarmSpec, name: str, namespace: str, world: World) -> Admitted:
    """What only a person can mend is reported before what may still arrive."""
    refuse(graph.findings(spec, name))
    _check_sandbox(spec, namespace, world)
    catalog = Catalog(world.policy.all_in_force(ModelRoute))
    refuse(separation.findings(spec, catalog))
    prompts = {agent.id: _prompt(index, agent, namespace, world) for index, agent in enumerate(spec.agents)}
    routes = {agent.id: _route(index, spec.model_of(agent), catalog, world) for index, agent in enumerate(spec.agents)}
    key = require(VirtualKey, Ref("VirtualKey", namespace, spec.virtual_key), "virtualKey", world)
    for index, route in enumerate(routes.values()):
        if key.spec.models is not None and route.alias not in key.spec.models:
            message = f"agents[{index}].model: {key.ref} may not use {route.alias}. Add it to the key's models."
            raise Refusal("ModelNotAllowed", message)
    needed: list[ModelRoute | VirtualKey] = [key, *routes.values()]
    steps = freeze(spec, {agent: route.alias for agent, route in routes.items()}, prompts)
    return Admitted(steps, key, [resource.ref for resource in needed if resource.spec.suspend])


def require(kind: type[R], ref: Ref, field: str, world: World) -> R:
    """An object that is in force and that its own backend has confirmed."""
    applied = world.objects.get(kind, ref, "readiness")
    if applied is None or applied.metadata.deletion_timestamp:
        siblings = [
            other.name for other in world.objects.refs(ref.kind) if other.namespace == ref.namespace and other != ref
        ]
        raise Waiting(f"{ref.kind}NotFound", f"{field}: no {ref}; {suggest(ref.name, siblings, 'apply it.')}")
    resource = world.policy.in_force(kind, ref)
    if resource is None:
        raise _blocked(applied, field)
    if not applied.is_current:
        raise Waiting("DependencyNotReady", f"{field}: {ref} has not been reconciled yet.")
    # An edit that nobody signed stalls an object, while its last signed spec goes on serving.
    if not applied.is_ready and resource.spec == applied.spec:
        raise Waiting("DependencyNotReady", f"{field}: {ref} is not ready: {applied.status.summary}")
    return resource


def _blocked(applied: Resource, field: str) -> GodotzError:
    if applied.is_current and (applied.status.holds("Stalled") or applied.spec.revoked):
        return Refusal("Blocked", f"{field}: {applied.ref} is not in force: {applied.status.summary}")
    return Waiting("Blocked", f"{field}: {applied.ref} has not been verified yet.")


def _check_sandbox(spec: SwarmSpec, namespace: str, world: World) -> None:
    permitted, holder = ["rcopy"], "a Swarm without a sandbox"
    if spec.sandbox:
        ref = Ref("Sandbox", "", spec.sandbox)
        if (applied := world.objects.get(Sandbox, ref, "status")) is None:
            hint = suggest(ref.name, (other.name for other in world.objects.refs("Sandbox")), "sign and apply it.")
            raise Refusal("Blocked", f"sandbox: no {ref}; {hint}")
        if (sandbox := world.policy.in_force(Sandbox, ref)) is None:
            raise _blocked(applied, "sandbox")
        if sandbox.spec.namespaces is not None and namespace not in sandbox.spec.namespaces:
            raise Refusal(
                "Blocked", f"sandbox: {ref} is not for the namespace '{namespace}'. Add it there and sign again."
            )
        permitted, holder = list(sandbox.spec.isolation), str(ref)
    for index, agent in enumerate(spec.agents):
        if (isolation := agent.isolation or spec.defaults.isolation) not in permitted:
            field = f"agents[{index}].isolation" if agent.isolation else "defaults.isolation"
            message = f"{field}: {holder} permits only {permitted}. Name a signed Sandbox that lists '{isolation}'."
            raise Refusal("Blocked", message)


def _prompt(index: int, agent: Agent, namespace: str, world: World) -> str | None:
    if agent.prompt and is_prompt_path(agent.prompt):
        raise Refusal(
            "PromptNotFound",
            f"agents[{index}].prompt: {agent.prompt.strip()} is a path, which only GitSource and omc can read. "
            "Run `omc render PATH | kubectl apply -f -`, or use promptFrom.",
        )
    if not (source := agent.prompt_from):
        return agent.prompt
    ref, field = Ref("ConfigMap", namespace, source.name), f"agents[{index}].promptFrom"
    if (config_map := world.objects.raw(ref)) is None:
        raise Waiting("PromptNotFound", f"{field}: no {ref}; apply it.")
    data: dict[str, str] = config_map.get("data", {})
    key = source.key or (next(iter(data)) if len(data) == 1 else "")
    if key not in data:
        problem = f"has no key '{key}'" if key else "does not have exactly one key, so promptFrom needs a key"
        raise Refusal("PromptNotFound", f"{field}: {ref} {problem}; {suggest(key, data) if data else 'add one.'}")
    found = "sha256:" + hashlib.sha256(data[key].encode()).hexdigest()
    if source.digest != found and (source.digest or world.policy.must_be_signed("Swarm")):
        message = f'{field}: no digest pins the text now in {ref}. Read it, set digest: "{found}", and sign the Swarm.'
        raise Refusal("Blocked", message)
    return data[key]


def _route(index: int, model: str, catalog: Catalog[ModelRoute], world: World) -> ModelRoute:
    field = f"agents[{index}].model"
    if route := catalog.resolve(model):
        return require(ModelRoute, route.ref, field, world)
    for ref in world.objects.refs("ModelRoute", group=model):
        return require(ModelRoute, ref, field, world)  # applied but not in force, which this explains
    raise Waiting(
        "RouteNotFound",
        f"{field}: no route serves '{model}'; {suggest(model, catalog.by_alias, 'apply a ModelRoute for it.')}",
    )
