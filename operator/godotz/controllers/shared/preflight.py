"""Whether a Swarm's spec may run, and with what. Asked for the Swarm's status, and again as each run starts."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import ValidationError

from godotz.api import ModelRoute, Repository, Swarm, VirtualKey
from godotz.api.agent import CODE_GRAPH, MEMORY_TOOLS, WORKSPACE_TOOLS, Agent, Placement
from godotz.api.base import Ref
from godotz.api.findings import explain, refuse
from godotz.api.sandbox import SandboxSpec
from godotz.api.swarm import Memory, RunBudget, SwarmSpec
from godotz.api.values import Json
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.dependencies import require, sandbox_for, with_secrets
from godotz.controllers.shared.prompts import prompt_of
from godotz.controllers.shared.routes import RoutesInForce, applied_route
from godotz.controllers.shared.skill_contents import Content
from godotz.controllers.shared.skills import check_room, check_still_trusted, skills_by_agent, skills_need_version_2
from godotz.controllers.shared.tools import grant_tool, still_trusted
from godotz.errors import StalledError, WaitingError, suggest
from godotz.routing.catalog import Catalog
from godotz.sandbox.permissions import Permissions, is_provider_key
from godotz.swarm.payloads import ReviewGroup
from godotz.swarm.planning import validation
from godotz.swarm.run.compile import freeze
from godotz.swarm.run.grant import Grant, GrantedTool, Step
from godotz.swarm.spec import family_rule, flow_rules, harness_limits
from godotz.swarm.spec.graph import Graph
from godotz.swarm.spec.review_groups import review_groups


@dataclass(frozen=True)
class Admitted:
    version: int
    steps: dict[str, Step]
    review_groups: list[ReviewGroup]
    tools: dict[str, GrantedTool]
    setup: Permissions
    key: VirtualKey
    memory: Memory | None
    suspended: list[Ref]
    """What a run would have to wait for, although nothing is wrong."""
    skill_folders: list[Content]
    """The steps name them by digest."""
    budget: RunBudget


async def admit(
    spec: SwarmSpec,
    name: str,
    namespace: str,
    context: Context,
    inline: Mapping[str, Json],
    least_version: int = 1,
    *,
    is_trial: bool = False,
) -> Admitted:
    """With every Swarm that it may start, so that no run is paid for that would fail at a child."""
    children = children_of(spec, namespace, context, inline)
    # A child's workflow runs on its parent's queue, so all of a tree have the same version.
    tree = (spec, *children.values())
    is_newer = any(each.needs_version_2 or skills_need_version_2(each, namespace, context) for each in tree)
    version = 2 if is_newer else least_version
    admitted = await _admit_one(spec, name, namespace, context, children, version, is_trial)
    for child_name, child in children.items():
        try:
            await _admit_one(
                within(spec.virtual_key, spec.sandbox_name, child),
                child_name,
                namespace,
                context,
                children,
                version,
                is_trial,
            )
        except (StalledError, WaitingError) as error:
            raise type(error)(error.reason, f"its child swarm '{child_name}': {error.message}") from None
    return admitted


def without_secrets(admitted: Admitted) -> Admitted:
    """For a fork's code. It could steer an agent, so Tools that have a secret and the team's memory go too."""

    def bare(permissions: Permissions) -> Permissions:
        return permissions.model_copy(update={"secrets": {}})

    tools = {name: tool for name, tool in admitted.tools.items() if not tool.launch.permissions.secrets}
    steps = {}
    for id_, step in admitted.steps.items():
        left = {
            "permissions": step.permissions and bare(step.permissions),
            "tools": [name for name in step.tools if name in tools],
            "built_in_tools": [name for name in step.built_in_tools if name not in MEMORY_TOOLS],
        }
        steps[id_] = step.model_copy(update=left)
    return replace(admitted, steps=steps, tools=tools, setup=bare(admitted.setup), memory=None)


def within(virtual_key: str, sandbox: str | None, child: SwarmSpec, placement: Placement | None = None) -> SwarmSpec:
    """A child's spec as it runs: on its parent's key, and under no other Sandbox."""
    wanted = child.sandbox if sandbox else child.sandbox_name
    if wanted not in (None, sandbox):
        raise StalledError("Blocked", f"sandbox: a child runs under its parent's. Name '{wanted}' in both.")
    defaults = child.defaults.model_copy(update={"placement": child.defaults.placement or placement})
    return child.model_copy(update={"virtual_key": virtual_key, "sandbox": sandbox, "defaults": defaults})


def spec_named(name: str, namespace: str, context: Context, inline: Mapping[str, Json]) -> SwarmSpec:
    if name not in inline:
        ref = Ref("Swarm", namespace, name)
        # Not through its readiness: admitting the spec gives the cause itself, and with the same reason.
        return (context.policy.in_force(Swarm, ref) or require(Swarm, ref, "swarm", context)).spec
    if context.policy.must_be_signed("Swarm"):
        raise StalledError(
            "Blocked", "inline: the SecurityGate wants Swarms signed. Sign and apply it, then run it by name."
        )
    try:
        return SwarmSpec.parse(inline[name])
    except ValidationError as error:
        refuse(finding._replace(path=("inlineSwarms", name, *finding.path)) for finding in explain(SwarmSpec, error))
        raise


def children_of(spec: SwarmSpec, namespace: str, context: Context, inline: Mapping[str, Json]) -> dict[str, SwarmSpec]:
    children = {}
    unread = [spec]
    for parent in unread:
        for name in (agent.swarm for agent in parent.agents):
            if name and name not in children:
                children[name] = spec_named(name, namespace, context, inline)
                unread.append(children[name])
    return children


async def _admit_one(
    spec: SwarmSpec,
    name: str,
    namespace: str,
    context: Context,
    children: Mapping[str, SwarmSpec],
    version: int,
    is_trial: bool,
) -> Admitted:
    """What only a person can mend is reported before what may still arrive."""
    findings = validation.findings(spec, name)
    # The check of a user's JSON Schema, expression or plan may take seconds.
    may_be_slow = spec.uses_flow or spec.trigger or spec.evaluation or any(a.schema_ or a.plan for a in spec.agents)
    refuse(await asyncio.to_thread(list, findings) if may_be_slow else findings)
    sandbox = sandbox_for(spec.sandbox_name, namespace, context) if spec.sandbox_name else SandboxSpec()
    asked = {agent.id: _permissions(agent, spec, sandbox) for agent in spec.agents}
    _check_permissions(spec, sandbox, asked)
    refuse(harness_limits.findings(spec, sandbox.limits))
    catalog = RoutesInForce(context.policy)
    refuse(flow_rules.child_findings(spec, children))
    refuse(family_rule.findings(spec, catalog, children))
    skills = await skills_by_agent(spec, namespace, context)
    prompts = {
        agent.id: prompt_of(index, agent, skills[agent.id].texts, namespace, context)
        for index, agent in enumerate(spec.agents)
    }
    routes = {
        agent.id: _route(f"agents[{index}].model", spec.model_of(agent), catalog, context)
        for index, agent in enumerate(spec.agents)
        # A command need not call a model at all.
        if not agent.calls_no_model and (not agent.is_command or agent.model or catalog.resolve(spec.model_of(agent)))
    }
    escalations = {
        agent.id: _route(f"agents[{index}].escalate", agent.escalate, catalog, context)
        for index, agent in enumerate(spec.agents)
        if agent.escalate
    }
    key = require(VirtualKey, Ref("VirtualKey", namespace, spec.virtual_key), "virtualKey", context)
    if spec.repository_name and not is_trial:  # a trial delivers nothing, so the forge need not answer
        require(Repository, Ref("Repository", namespace, spec.repository_name), "workspace.repository", context)
    for agent, route in [*routes.items(), *escalations.items()]:
        if key.spec.models is not None and route.alias not in key.spec.models:
            raise StalledError(
                "ModelNotAllowed", f"agent '{agent}': {key.ref} may not use {route.alias}. Add it to the key's models."
            )

    names = dict.fromkeys(tool for agent in spec.agents for tool in agent.gated_tools)
    tools = {tool: await grant_tool(Ref("Tool", namespace, tool), sandbox, context) for tool in names}
    permissions = {
        agent.id: await with_secrets(asked[agent.id], namespace, context)
        for agent in spec.agents
        if agent.cmd or agent.harness or set(agent.tools) & {*WORKSPACE_TOOLS, CODE_GRAPH}
    }
    needed: list[ModelRoute | VirtualKey] = [key, *routes.values(), *escalations.values()]
    _check_approvals(spec, tools)
    groups = review_groups(spec, Graph(spec))
    steps = freeze(
        spec,
        groups,
        routes,
        await context.prices.current(context.policy.gate().prices),
        prompts,
        permissions,
        version,
        {id_: [folder.granted for folder in each.folders] for id_, each in skills.items()},
        escalations=escalations,
    )
    check_room(steps)
    setup = Permissions.asking(
        sandbox.during_setup, None, [name for name in spec.secrets if not is_provider_key(name)], spec.env
    )
    if spec.workspace and spec.workspace.setup:
        setup = await with_secrets(setup, namespace, context)
    memory = _memory(spec.memory, name, key, catalog, context) if spec.memory else None
    return Admitted(
        version,
        steps,
        groups,
        tools,
        setup,
        key,
        memory,
        [resource.ref for resource in needed if resource.spec.suspend],
        [folder for each in skills.values() for folder in each.folders],
        # A child spends from its parent's budget.
        spec.harness_budget if any(child.has_harness for child in children.values()) else spec.effective_budget,
    )


def still_permitted(grant: Grant, namespace: str, context: Context) -> None:
    """Raises `StalledError` if the policy has taken back a part of the grant, and `WaitingError` if it may have."""
    check_still_trusted(grant.skills, namespace, context)
    if grant.sandbox is None:
        return
    sandbox = sandbox_for(grant.sandbox, namespace, context)
    excesses = [permissions.beyond(sandbox) for permissions in grant.permissions]
    excesses += (
        [grant.workspace.permissions.beyond(sandbox.during_setup)] if grant.workspace and grant.is_sandboxed else []
    )
    excesses += [
        f"does not list {step.isolation} in isolation"
        for step in grant.steps.values()
        if step.isolation not in sandbox.isolation
    ]
    if excess := next(filter(None, excesses), None):
        raise StalledError("Blocked", f"Sandbox '{grant.sandbox}' {excess}.")
    for name, tool in grant.tools.items():
        still_trusted(Ref("Tool", namespace, name), tool, context)


def _permissions(agent: Agent, spec: SwarmSpec, sandbox: SandboxSpec) -> Permissions:
    secrets = ["OPENAI_API_KEY", *spec.secrets, *agent.secrets]
    return Permissions.asking(sandbox, None, list(dict.fromkeys(secrets)), spec.env | agent.env)


def _check_permissions(spec: SwarmSpec, sandbox: SandboxSpec, asked: dict[str, Permissions]) -> None:
    holder = f"Sandbox '{spec.sandbox_name}'" if spec.sandbox_name else "a Swarm without a sandbox"
    for index, agent in enumerate(spec.agents):
        isolation = spec.isolation_of(agent)
        if isolation not in sandbox.isolation:
            field = f"agents[{index}].isolation" if agent.isolation else "defaults.isolation"
            message = f"{field}: {holder} permits only {', '.join(sandbox.isolation)}."
            raise StalledError("Blocked", f"{message} Name a signed Sandbox that lists '{isolation}'.")
        if excess := asked[agent.id].beyond(sandbox):
            raise StalledError("Blocked", f"agents[{index}]: {holder} {excess}. Name a signed Sandbox that does.")


def _check_approvals(spec: SwarmSpec, tools: dict[str, GrantedTool]) -> None:
    """A slip in a function's name would let it run unasked."""
    offered = [f"{name}/{function.name}" for name, tool in tools.items() for function in tool.description.functions]
    for index, agent in enumerate(spec.agents):
        for entry in agent.needs_approval:
            if "/" in entry and entry not in offered:
                raise StalledError(
                    "InvalidSpec", f"agents[{index}].needsApproval: no function '{entry}'; {suggest(entry, offered)}"
                )


def _memory(memory: Memory, swarm: str, key: VirtualKey, catalog: Catalog[ModelRoute], context: Context) -> Memory:
    field = "memory.embeddingModel"
    alias = _route(field, memory.embedding_model, catalog, context).alias if memory.embedding_model else None
    if alias and key.spec.models is not None and alias not in key.spec.models:
        raise StalledError("ModelNotAllowed", f"{field}: {key.ref} may not use {alias}. Add it to the key's models.")
    return memory.model_copy(update={"project": memory.project or swarm.replace(".", "-"), "embedding_model": alias})


def _route(field: str, model: str, catalog: Catalog[ModelRoute], context: Context) -> ModelRoute:
    if route := catalog.resolve(model):
        return require(ModelRoute, route.ref, field, context)
    if (ref := applied_route(model, context.objects)) and not context.policy.in_force(ModelRoute, ref):
        return require(ModelRoute, ref, field, context)  # applied but not in force, which this explains
    raise WaitingError(
        "RouteNotFound",
        f"{field}: no route serves '{model}'; {suggest(model, catalog.by_alias, 'apply a ModelRoute for it.')}",
    )
