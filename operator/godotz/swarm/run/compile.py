"""Freezes a Swarm's agents into the steps of a grant."""

from collections.abc import Mapping

from godotz.api import ModelRoute
from godotz.api.agent import BUILT_IN_TOOLS, HARNESS_APPROVALS, WORKSPACE_TOOLS, Agent
from godotz.api.swarm import SwarmSpec
from godotz.api.values import seconds
from godotz.routing.deployments import upstream_of, window_of
from godotz.routing.price_list import PriceList
from godotz.sandbox.permissions import Permissions
from godotz.swarm.payloads import Flow, Node, ReviewGroup, queue_suffix
from godotz.swarm.run.grant import READ_SKILL, Child, Escalation, GrantedHarness, GrantedSkill, Step
from godotz.swarm.run.takers import takers_by_source
from godotz.swarm.spec.expressions import named_agents
from godotz.swarm.spec.graph import Graph, Output, ancestry
from godotz.swarm.spec.review_groups import choosers, waits_for
from godotz.swarm.spec.templates import names_item

# They hold no worker, and a person wants to see them together.
_SIGN_OFFS_AT_ONCE = 50


def freeze(
    spec: SwarmSpec,
    groups: list[ReviewGroup],
    routes: Mapping[str, ModelRoute],
    prices: PriceList,
    prompts: Mapping[str, str | None],
    permissions: Mapping[str, Permissions],
    version: int,
    skills: Mapping[str, list[GrantedSkill]] | None = None,
    escalations: Mapping[str, ModelRoute] | None = None,
) -> dict[str, Step]:
    """The mappings are by agent."""
    graph = Graph(spec)
    steps = {}
    labels = spec.deliver.labels if spec.deliver else None
    judged = {member: group.subjects for group in groups for member in group.members}
    nodes = _nodes(spec, graph, groups, version)
    takers = takers_by_source(graph, groups)
    for agent, node in zip(spec.agents, nodes, strict=True):
        route = routes.get(agent.id)
        prompt_tokens, reply_tokens = window_of(route.spec.deployments, prices) if route else (0, 0)
        reply = str(Output(agent.id, agent.output_names[0]))
        own_skills = (skills or {}).get(agent.id, [])
        reads_skills = own_skills and not (agent.harness or agent.cmd or agent.calls_no_model)
        steps[agent.id] = Step(
            node=node,
            role=agent.effective_role,
            alias=route.alias if route else None,
            prompt_tokens=prompt_tokens,
            reply_tokens=reply_tokens,
            prompt=prompts[agent.id],
            inputs=_inputs(agent, judged.get(agent.id, []), graph),
            outputs=agent.output_names,
            output_schema=agent.schema_,
            isolation=spec.isolation_of(agent),
            cmd=agent.cmd,
            child=_child(agent, spec),
            permissions=permissions.get(agent.id),
            tools=agent.gated_tools,
            built_in_tools=_built_in_tools(agent) + ([READ_SKILL] if reads_skills else []),
            needs_approval=agent.needs_approval,
            judges=judged.get(agent.id, []),
            prints_its_output=node.is_shared and not agent.outputs,
            checks_schema_only=agent.checks_schema_only,
            when=agent.when,
            for_each=agent.for_each,
            until=agent.repeat.until if agent.repeat else None,
            sign_off=agent.approval,
            harness=_harness(agent, route, prices),
            escalation=_escalation(agent, (escalations or {}).get(agent.id), prices),
            skills=own_skills,
            allowed_labels=labels.allow if labels and labels.from_ == reply else [],
            is_posted_as_review=bool(spec.deliver and spec.deliver.review == reply),
            takers=takers.get(agent.id, ()),
            plan=agent.plan,
        )
    return steps


def _nodes(spec: SwarmSpec, graph: Graph, groups: list[ReviewGroup], version: int) -> list[Node]:
    deps = {agent.id: waits_for(agent, groups, graph) for agent in spec.agents}
    before = ancestry(deps)
    slices = graph.slices()
    with_attempts = [group for group in groups if any(graph.agents[id_].attempts > 1 for id_ in group.subjects)]
    choosing = {id_ for group in with_attempts for id_ in choosers(group, graph)}
    nodes = []
    for agent in spec.agents:
        sources = graph.item_sources(agent)
        placement = spec.placement_of(agent)
        sharers = [agent] if agent.slice is None else sorted(slices[sources], key=lambda each: each.slice or 0)
        is_test_suite = agent.effective_role == "verifier" and agent.is_command
        nodes.append(
            Node(
                id=agent.id,
                deps=deps[agent.id],
                item_sources=list(sources),
                slice_start=agent.slice or 0,
                slice_step=len(sharers),
                sharers=[each.id for each in sharers if sources],
                later_sharers=[each.id for each in sharers if agent.id in before[each.id]],
                max_concurrency=_concurrency(agent, spec),
                timeout_seconds=spec.timeout_of(agent),
                is_command=agent.is_command,
                is_session=bool(agent.harness),
                is_child=bool(agent.swarm),
                is_shared=spec.shares_workspace(agent),
                placement=queue_suffix(placement.system, placement.role),
                edits=graph.edits(agent),
                ancestors=[a.id for a in spec.agents if a.id in graph.ancestors[agent.id] and graph.edits(a)],
                reviews_whole=is_test_suite and not names_item(agent.template),
                flow=_flow(agent, graph, agent.id in choosing) if version > 1 else None,
            )
        )
    return nodes


def _concurrency(agent: Agent, spec: SwarmSpec) -> int:
    if spec.writes_shared_files(agent):
        return 1
    return agent.max_concurrency or (_SIGN_OFFS_AT_ONCE if agent.approval else spec.defaults.max_concurrency)


def _flow(agent: Agent, graph: Graph, chooses: bool) -> Flow:
    written = filter(None, [agent.when, agent.for_each, agent.repeat.until if agent.repeat else None])
    earlier = graph.ancestors[agent.id]
    return Flow(
        deps=agent.deps,
        has_when=bool(agent.when),
        has_for_each=bool(agent.for_each),
        named_agents=sorted({id_ for expression in written for id_ in named_agents(expression, earlier)}),
        retries=agent.retries,
        continue_on_error=agent.continue_on_error,
        max_iterations=agent.repeat.max if agent.repeat else 0,
        sign_off_seconds=seconds(agent.approval.timeout) if agent.approval else 0,
        guards_delivery=graph.guards_delivery(agent),
        escalates=bool(agent.escalate),
        attempts=agent.attempts,
        chooses=chooses,
        is_sandboxed=agent.is_sandboxed,
    )


def _built_in_tools(agent: Agent) -> list[str]:
    own = WORKSPACE_TOOLS if agent.harness else ()
    return [name for name in BUILT_IN_TOOLS if name in agent.tools and name not in own]


def _harness(agent: Agent, route: ModelRoute | None, prices: PriceList) -> GrantedHarness | None:
    if not agent.harness:
        return None
    name, _, version = agent.harness.partition("@")
    upstream = upstream_of(route.spec.deployments[0], prices) if route else None
    is_limited = any(tool in WORKSPACE_TOOLS for tool in agent.tools)
    return GrantedHarness(
        name=name,
        version=version or None,
        model=(upstream.base_model or upstream.model).rpartition("/")[2] if upstream else "",
        protocol=upstream.protocols[0] if upstream and upstream.protocols else "chat",
        forbidden=[tool for tool in HARNESS_APPROVALS if is_limited and tool not in agent.tools],
    )


def _escalation(agent: Agent, route: ModelRoute | None, prices: PriceList) -> Escalation | None:
    if route is None:
        return None
    prompt_tokens, reply_tokens = window_of(route.spec.deployments, prices)
    harness = _harness(agent, route, prices)
    return Escalation(alias=route.alias, prompt_tokens=prompt_tokens, reply_tokens=reply_tokens, harness=harness)


def _child(agent: Agent, spec: SwarmSpec) -> Child | None:
    if not agent.swarm:
        return None
    return Child(
        swarm=agent.swarm,
        input=agent.input,
        input_from=agent.input_from,
        seconds=agent.timeout_seconds,
        placement=agent.placement or spec.defaults.placement,
    )


def _inputs(agent: Agent, subjects: list[str], graph: Graph) -> list[Output]:
    """A reviewer that names no inputs sees the work, also when it depends on it only through other reviewers."""
    reviewed = [output for id_ in subjects if agent.inputs is None for output in graph.outputs_of(graph.agents[id_])]
    return list(dict.fromkeys([*reviewed, *graph.inputs_of(agent)]))
