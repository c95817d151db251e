"""Whether a Swarm's spec may run, and with what. Asked for the Swarm's status, and again as each run starts."""

import hashlib
from dataclasses import dataclass

from godotz.api import ModelRoute, VirtualKey
from godotz.api.base import Ref
from godotz.api.findings import refuse
from godotz.api.sandbox import SandboxSpec
from godotz.api.swarm import Agent, SwarmSpec, is_prompt_path
from godotz.controllers.dependencies import require, sandbox_for, with_secrets
from godotz.controllers.tool import grant_tool, still_trusted
from godotz.controllers.world import World
from godotz.errors import Refusal, Waiting, suggest
from godotz.gateway.catalog import Catalog
from godotz.git.forges import Forge
from godotz.sandbox.permissions import Permissions, is_provider_key
from godotz.swarm import separation, validation
from godotz.swarm.grant import Grant, GrantedTool, Step, freeze
from godotz.swarm.prompts import ROLE_PROMPTS


@dataclass(frozen=True)
class Admitted:
    steps: dict[str, Step]
    tools: dict[str, GrantedTool]
    setup: Permissions
    key: VirtualKey
    suspended: list[Ref]
    """What a run would have to wait for, although nothing is wrong."""


async def admit(spec: SwarmSpec, name: str, namespace: str, world: World) -> Admitted:
    """What only a person can mend is reported before what may still arrive."""
    refuse(validation.findings(spec, name))
    if spec.workspace and spec.deliver and spec.deliver.pull_request:
        Forge.of(spec.workspace.git.url, spec.deliver)  # so that no run is paid for that could not be delivered
    sandbox = sandbox_for(spec.sandbox, namespace, world) if spec.sandbox else SandboxSpec()
    asked = {agent.id: _permissions(agent, spec, sandbox) for agent in spec.agents}
    _check_permissions(spec, sandbox, asked)
    catalog = Catalog(world.policy.all_in_force(ModelRoute))
    refuse(separation.findings(spec, catalog))
    prompts = {agent.id: _with_skills(index, agent, namespace, world) for index, agent in enumerate(spec.agents)}
    routes = {
        agent.id: _route(index, spec.model_of(agent), catalog, world)
        for index, agent in enumerate(spec.agents)
        # A command need not call a model at all.
        if not agent.checks_schema_only and (not agent.cmd or agent.model or catalog.resolve(spec.model_of(agent)))
    }
    key = require(VirtualKey, Ref("VirtualKey", namespace, spec.virtual_key), "virtualKey", world)
    for agent, route in routes.items():
        if key.spec.models is not None and route.alias not in key.spec.models:
            raise Refusal(
                "ModelNotAllowed", f"agent '{agent}': {key.ref} may not use {route.alias}. Add it to the key's models."
            )

    names = dict.fromkeys(tool for agent in spec.agents for tool in agent.gated_tools)
    tools = {tool: await grant_tool(Ref("Tool", namespace, tool), sandbox, world) for tool in names}
    permissions = {
        agent.id: await with_secrets(asked[agent.id], namespace, world)
        for agent in spec.agents
        if agent.cmd or set(agent.tools) - set(agent.gated_tools)
    }
    needed: list[ModelRoute | VirtualKey] = [key, *routes.values()]
    steps = freeze(spec, {agent: route.alias for agent, route in routes.items()}, prompts, permissions)
    setup = Permissions.asking(sandbox, None, [name for name in spec.secrets if not is_provider_key(name)], spec.env)
    if spec.workspace and spec.workspace.setup:
        setup = await with_secrets(setup, namespace, world)
    return Admitted(steps, tools, setup, key, [resource.ref for resource in needed if resource.spec.suspend])


def still_permitted(grant: Grant, namespace: str, world: World) -> None:
    """Raises `Refusal` if the policy has taken back something that a run was granted, and `Waiting` if that is open."""
    if grant.sandbox is None:
        return
    sandbox = sandbox_for(grant.sandbox, namespace, world)
    excesses = [permissions.beyond(sandbox) for permissions in grant.permissions]
    excesses += [
        f"does not list {step.isolation} in isolation"
        for step in grant.steps.values()
        if step.isolation not in sandbox.isolation
    ]
    if excess := next(filter(None, excesses), None):
        raise Refusal("Blocked", f"Sandbox '{grant.sandbox}' {excess}.")
    for name, tool in grant.tools.items():
        still_trusted(Ref("Tool", namespace, name), tool, world)


def _permissions(agent: Agent, spec: SwarmSpec, sandbox: SandboxSpec) -> Permissions:
    secrets = ["OPENAI_API_KEY", *spec.secrets, *agent.secrets]
    return Permissions.asking(sandbox, None, list(dict.fromkeys(secrets)), spec.env | agent.env)


def _check_permissions(spec: SwarmSpec, sandbox: SandboxSpec, asked: dict[str, Permissions]) -> None:
    holder = f"Sandbox '{spec.sandbox}'" if spec.sandbox else "a Swarm without a sandbox"
    for index, agent in enumerate(spec.agents):
        if (isolation := agent.isolation or spec.defaults.isolation) not in sandbox.isolation:
            field = f"agents[{index}].isolation" if agent.isolation else "defaults.isolation"
            message = f"{field}: {holder} permits only {', '.join(sandbox.isolation)}."
            raise Refusal("Blocked", f"{message} Name a signed Sandbox that lists '{isolation}'.")
        if excess := asked[agent.id].beyond(sandbox):
            raise Refusal("Blocked", f"agents[{index}]: {holder} {excess}. Name a signed Sandbox that does.")


def _with_skills(index: int, agent: Agent, namespace: str, world: World) -> str | None:
    prompt, field, texts = _prompt(index, agent, namespace, world), f"agents[{index}].skills", []
    if agent.skills and world.policy.must_be_signed("Swarm"):
        raise Refusal(
            "Blocked", f"{field}: a ConfigMap is not signed, and Swarms must be. Move the text into the prompt."
        )
    for ref in (Ref("ConfigMap", namespace, name) for name in agent.skills):
        if (config_map := world.objects.raw(ref)) is None:
            raise Waiting("PromptNotFound", f"{field}: no {ref}; apply it.")
        texts += [text for _, text in sorted(config_map.get("data", {}).items())]
    return "\n\n".join([prompt or ROLE_PROMPTS[agent.effective_role], *texts]) if texts else prompt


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
