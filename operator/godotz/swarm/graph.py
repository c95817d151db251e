"""A Swarm's agents as a graph: who waits for whom, who reads what, and what is wrong with it."""

from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from godotz.api.findings import Finding
from godotz.api.swarm import Agent, SwarmSpec
from godotz.errors import suggest
from godotz.swarm import templates

CHANGES = "changes.patch"


class Output(NamedTuple):
    agent: str
    name: str

    def __str__(self) -> str:
        return f"{self.agent}.outputs.{self.name}"

    def matches(self, pattern: str) -> bool:
        return fnmatchcase(self.name, pattern) or fnmatchcase(str(self), pattern)

    def answers_to(self, reference: str) -> bool:
        """In {{outputs.NAME}}: the file's name, with or without its suffix, or the agent's id and that."""
        names = (self.name, self.name.rpartition(".")[0])
        return reference in (*names, *(f"{self.agent}.{name}" for name in names), self.name != CHANGES and self.agent)


class Graph:
    """Of a spec whose ids are distinct and whose deps exist. Raises `CycleError`."""

    def __init__(self, spec: SwarmSpec) -> None:
        self.agents = {agent.id: agent for agent in spec.agents}
        self._has_workspace = spec.workspace is not None
        self.ancestors: dict[str, set[str]] = {}
        for id_ in TopologicalSorter({agent.id: agent.deps for agent in spec.agents}).static_order():
            deps = self.agents[id_].deps
            self.ancestors[id_] = set(deps).union(*(self.ancestors[dep] for dep in deps))

    def edits(self, agent: Agent) -> bool:
        """What a reviewer does to its workspace is thrown away."""
        return self._has_workspace and agent.is_sandboxed and agent.effective_role in ("worker", "orchestrator")

    def outputs_of(self, agent: Agent) -> list[Output]:
        return [Output(agent.id, name) for name in dict.fromkeys(agent.output_names + [CHANGES] * self.edits(agent))]

    def available_to(self, agent: Agent) -> list[Output]:
        return [
            output for a in self.agents.values() if a.id in self.ancestors[agent.id] for output in self.outputs_of(a)
        ]

    def inputs_of(self, agent: Agent) -> list[Output]:
        mentioned = templates.output_references(agent.cmd or "")
        return [
            output
            for output in self.available_to(agent)
            if (output.agent in agent.deps if agent.inputs is None else any(map(output.matches, agent.inputs)))
            or any(map(output.answers_to, mentioned))
        ]

    def item_sources(self, agent: Agent) -> tuple[str, ...]:
        """The orchestrators whose output, if it is a JSON array, is this agent's list of work items."""
        if agent.effective_role != "worker":
            return ()
        producers = dict.fromkeys(output.agent for output in self.inputs_of(agent))
        return tuple(id_ for id_ in producers if self.agents[id_].effective_role == "orchestrator")

    def slices(self) -> dict[tuple[str, ...], list[Agent]]:
        """The agents that share each list of work items."""
        sharing = defaultdict(list)
        for agent in self.agents.values():
            if agent.slice is not None:
                sharing[self.item_sources(agent)].append(agent)
        return sharing


def findings(spec: SwarmSpec, name: str) -> Iterator[Finding]:
    if spec.name not in (None, name):
        yield Finding(("name",), "InvalidSpec", f"'{spec.name}' differs from the Swarm's name '{name}'; remove it")
    yield from _schemas(spec)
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
    yield from _slices(graph, position)


def _references(spec: SwarmSpec) -> Iterator[Finding]:
    ids = [agent.id for agent in spec.agents]
    for index, agent in enumerate(spec.agents):
        if (first := ids.index(agent.id)) != index:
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
        if agent.is_sandboxed and not spec.sandbox:
            message = "it runs only under a signed Sandbox; name one, as in sandbox: default"
            yield Finding(("agents", index, "cmd" if agent.cmd else "tools"), "Blocked", message)
        if stranded := templates.in_quoted_here_document(agent.cmd or ""):
            message = (
                f"{{{{{stranded}}}}} has no value in a quoted here-document; pass it as an argument, or read /inputs"
            )
            yield Finding(("agents", index, "cmd"), "InvalidSpec", message)
        critics = sum(
            other.effective_role == "critic" and set(other.deps) & set(agent.deps) != set() for other in spec.agents
        )
        if agent.quorum and agent.quorum > critics * (agent.effective_role == "critic"):
            message = "is more than the critics that share a dep with it; lower it, or add critics"
            yield Finding(("agents", index, "quorum"), "InvalidSpec", message)
        available = graph.available_to(agent)
        for reference in templates.output_references(agent.cmd or ""):
            meant = [output for output in available if output.answers_to(reference)]
            if len(meant) > 1:
                hint = f"is ambiguous; write outputs.{meant[0].agent}.{meant[0].name}"
            elif not meant:
                names = [output.name for output in available]
                hint = (
                    f"is no earlier agent's output; {suggest(reference, names) if names else 'add its maker to deps'}"
                )
            else:
                continue
            yield Finding(("agents", index, "cmd"), "UnknownInput", f"{{{{outputs.{reference}}}}} {hint}")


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
        from godotz.schemas import schema_fault  # jsonschema is slow to import, and seldom needed

        if not (agent.checks_schema_only or any(name.endswith(".json") for name in agent.outputs)):
            message = f"only a .json output can match a schema; declare one, as in outputs: [{agent.id}.json]"
            yield Finding(("agents", index, "schema"), "InvalidSpec", message)
        elif fault := schema_fault(agent.schema_):
            yield Finding(("agents", index, "schema"), "InvalidSpec", f"is not a usable JSON Schema: {fault}")
