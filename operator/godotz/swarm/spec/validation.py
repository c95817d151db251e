"""What is wrong with a Swarm's spec on its face. Files and the operator are held to the same checks."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import combinations

from godotz.api.agent import ASK_USER, HARNESS_APPROVALS, MEMORY_TOOLS, WORKSPACE_TOOLS
from godotz.api.findings import Finding
from godotz.api.skill_folder import MOST_BYTES, MOST_FOLDERS, TOO_LARGE
from godotz.api.swarm import SwarmSpec
from godotz.errors import suggest
from godotz.swarm.spec import (
    delivery_rules,
    evaluation,
    expression_checks,
    fixed_plans,
    flow_rules,
    input_schema,
    templates,
)
from godotz.swarm.spec.graph import Graph, split_reference
from godotz.swarm.spec.review_groups import review_groups, waits_for


def findings(spec: SwarmSpec, name: str) -> Iterator[Finding]:
    if spec.name not in (None, name):
        yield Finding(("name",), "InvalidSpec", f"'{spec.name}' differs from the Swarm's name '{name}'; remove it")
    yield from _schemas(spec)
    yield from _skill_folders(spec)
    yield from input_schema.findings(spec)
    yield from input_schema.input_findings(spec)
    yield from evaluation.findings(spec)
    if broken := list(_references(spec)):
        yield from broken
        return
    position = {agent.id: index for index, agent in enumerate(spec.agents)}
    try:
        graph = Graph(spec)
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"the agents wait for each other in a cycle: {' -> '.join(cycle)}; remove one of these deps"
        yield Finding(("agents", position[cycle[0]], "deps"), "DependencyCycle", message)
        return
    yield from _inputs(graph)
    yield from _needs(graph, spec)
    yield from _approvals(spec)
    yield from _sharing(graph, spec)
    yield from _slices(graph, position)
    yield from _reviews(graph, spec, position)
    yield from fixed_plans.findings(spec, graph)
    yield from flow_rules.findings(spec, graph)
    yield from delivery_rules.findings(spec, graph)
    yield from expression_checks.findings(spec, graph)


def _skill_folders(spec: SwarmSpec) -> Iterator[Finding]:
    paths = [folder.path for folder in spec.skill_folders]
    if len(paths) > MOST_FOLDERS:
        yield Finding(("skillFolders",), "InvalidSpec", f"a Swarm may have {MOST_FOLDERS} skill folders; name fewer")
    elif twice := next((path for path in paths if paths.count(path) > 1), None):
        yield Finding(("skillFolders",), "InvalidSpec", f"{twice} is there twice; keep one")
    if sum(len(content) for folder in spec.skill_folders for content in folder.contents.values()) > MOST_BYTES:
        yield Finding(("skillFolders",), "InvalidSpec", TOO_LARGE)


def _references(spec: SwarmSpec) -> Iterator[Finding]:
    ids = [agent.id for agent in spec.agents]
    for index, agent in enumerate(spec.agents):
        first = ids.index(agent.id)
        if first != index:
            message = f"'{agent.id}' is also the id of agents[{first}]; rename one"
            yield Finding(("agents", index, "id"), "InvalidSpec", message)
        for dep in agent.deps:
            if dep not in ids:
                others = [id_ for id_ in ids if id_ != agent.id]
                hint = suggest(dep, others) if others else "add it, or remove the dep"
                yield Finding(("agents", index, "deps"), "UnknownDependency", f"no agent '{dep}'; {hint}")


def _inputs(graph: Graph) -> Iterator[Finding]:
    for index, agent in enumerate(graph.agents.values()):
        available = graph.available_to(agent)
        for pattern in agent.inputs or ():
            if any(output.matches(pattern) for output in available):
                continue
            makers = [
                a.id
                for a in graph.agents.values()
                if a is not agent and any(o.matches(pattern) for o in graph.outputs_of(a))
            ]
            names = [str(output) if ".outputs" in pattern else output.name for output in available]
            if makers:
                hint = f"add '{makers[0]}' to deps"
            else:
                hint = suggest(pattern, names) if names else "add the agent that makes it to deps"
            yield Finding(("agents", index, "inputs"), "UnknownInput", f"no earlier agent makes '{pattern}'; {hint}")


def _needs(graph: Graph, spec: SwarmSpec) -> Iterator[Finding]:
    for index, agent in enumerate(graph.agents.values()):
        if agent.is_sandboxed and not spec.sandbox_name:
            message = "it runs only under a signed Sandbox; name one, as in sandbox: default"
            field = "harness" if agent.harness else "cmd" if agent.cmd else "tools"
            yield Finding(("agents", index, field), "Blocked", message)
        if not spec.memory and (tool := next((name for name in agent.tools if name in MEMORY_TOOLS), None)):
            yield Finding(
                ("agents", index, "tools"), "InvalidSpec", f"{tool} needs the Swarm's memory; add memory: {{}}"
            )
        if stranded := templates.in_quoted_here_document(agent.cmd or ""):
            message = (
                f"{{{{{stranded}}}}} has no value in a quoted here-document; pass it as an argument, or read /inputs"
            )
            yield Finding(("agents", index, "cmd"), "InvalidSpec", message)
        available = graph.available_to(agent)
        for reference in templates.output_references(agent.template):
            name, parts = split_reference(reference, available)
            meant = [output for output in available if output.answers_to(name)]
            if parts and not any(output.name.endswith(".json") for output in meant):  # only JSON has parts
                meant = []
            if len(meant) > 1:
                hint = f"is ambiguous; write outputs.{meant[0].agent}.{meant[0].name}"
            elif not meant:
                names = [output.name for output in available]
                hint = (
                    f"is no earlier agent's output; {suggest(reference, names) if names else 'add its maker to deps'}"
                )
            else:
                continue
            yield Finding(
                ("agents", index, agent.template_field), "UnknownInput", f"{{{{outputs.{reference}}}}} {hint}"
            )


def _approvals(spec: SwarmSpec) -> Iterator[Finding]:
    for index, agent in enumerate(spec.agents):
        known = agent.tools
        if agent.harness:
            known = [*HARNESS_APPROVALS, *(name for name in agent.tools if name not in WORKSPACE_TOOLS)]
        for entry in agent.needs_approval:
            if entry == ASK_USER:
                message = f"{ASK_USER} waits for a person anyway; take it out of needsApproval"
                yield Finding(("agents", index, "needsApproval"), "InvalidSpec", message)
            elif entry not in known and entry.partition("/")[0] not in agent.gated_tools:
                hint = suggest(entry, known) if known else "add it to tools"
                problem = (
                    "a harness cannot ask before" if agent.harness and entry in WORKSPACE_TOOLS else "it has no tool"
                )
                yield Finding(("agents", index, "needsApproval"), "InvalidSpec", f"{problem} '{entry}'; {hint}")


def _sharing(graph: Graph, spec: SwarmSpec) -> Iterator[Finding]:
    sharers = list(filter(spec.shares_workspace, spec.agents))
    for agent in sharers:
        if spec.placement_of(agent) != spec.placement_of(sharers[0]):
            message = f"it shares a workspace, and so a worker, with '{sharers[0].id}'; give both the same placement"
            yield Finding(("agents", spec.agents.index(agent), "placement"), "InvalidSpec", message)
    for one, other in combinations(filter(spec.writes_shared_files, sharers), 2):
        is_ordered = one.id in graph.ancestors[other.id] or other.id in graph.ancestors[one.id]
        if not is_ordered and (both := set(one.outputs) & set(other.outputs)):
            message = f"'{one.id}' may write {min(both)} in the shared workspace at the same time; rename one"
            yield Finding(("agents", spec.agents.index(other), "outputs"), "InvalidSpec", message)


def _slices(graph: Graph, position: dict[str, int]) -> Iterator[Finding]:
    for sources, agents in graph.slices().items():
        path = ("agents", position[agents[-1].id], "slice")
        taken = sorted(agent.slice or 0 for agent in agents)
        if not sources:
            message = (
                "only a worker that reads an orchestrator's output has work items; add that input, or remove slice"
            )
            yield Finding(path, "InvalidSpec", message)
        elif taken != list(range(len(agents))):
            message = (
                f"the slices of '{sources[0]}' are {taken}, which would skip or repeat items; "
                f"number them from 0 to {len(agents) - 1}"
            )
            yield Finding(path, "InvalidSpec", message)


def _schemas(spec: SwarmSpec) -> Iterator[Finding]:
    for index, agent in enumerate(spec.agents):
        if agent.schema_ is None:
            continue
        from godotz.common.json_schema import schema_fault  # jsonschema is slow to import, and seldom needed

        if not (agent.checks_schema_only or any(name.endswith(".json") for name in agent.outputs)):
            message = f"only a .json output can match a schema; declare one, as in outputs: [{agent.id}.json]"
            yield Finding(("agents", index, "schema"), "InvalidSpec", message)
        elif fault := schema_fault(agent.schema_):
            yield Finding(("agents", index, "schema"), "InvalidSpec", f"is not a usable JSON Schema: {fault}")


def _reviews(graph: Graph, spec: SwarmSpec, position: dict[str, int]) -> Iterator[Finding]:
    groups = review_groups(spec, graph)
    for agent in spec.agents:
        own_groups = [group for group in groups if agent.id in group.members]
        if len(own_groups) > 1:
            message = "it would rule on two separate reviews; give each an arbiter of its own"
            yield Finding(("agents", position[agent.id], "deps"), "InvalidSpec", message)
        if agent.quorum and agent.quorum > sum(len(group.critics) for group in own_groups if agent.id in group.critics):
            message = "is more than the critics that review the same work; lower it, or add critics"
            yield Finding(("agents", position[agent.id], "quorum"), "InvalidSpec", message)

    # A review group starts and ends as one, so it can wait for itself where no single agent does.
    waits = {agent.id: set(waits_for(agent, groups, graph)) for agent in spec.agents}
    for group in groups:
        waits |= dict.fromkeys(group.members, set().union(*(waits[id_] for id_ in group.members)) - set(group.members))
    try:
        TopologicalSorter(waits).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"reviews would wait for each other: {' -> '.join(cycle)}; let a reviewer depend on less"
        yield Finding(("agents", position[cycle[0]], "deps"), "DependencyCycle", message)
