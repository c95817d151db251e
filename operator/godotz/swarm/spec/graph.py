"""A Swarm's agents as a graph: who waits for whom, and who reads what."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from graphlib import TopologicalSorter
from typing import NamedTuple

from godotz.api.agent import Agent
from godotz.api.swarm import SwarmSpec
from godotz.swarm.spec import templates
from godotz.swarm.spec.value_paths import parts_of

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


def split_reference(reference: str, outputs: Sequence[Output]) -> tuple[str, list[str]]:
    """In {{outputs.NAME.PATH}}: the longest NAME that an output answers to, and the parts of the path in it."""
    parts = parts_of(reference)
    for end in range(len(parts), 0, -1):
        name = ".".join(parts[:end])
        if any(output.answers_to(name) for output in outputs):
            return name, parts[end:]
    return reference, []


def ancestry(deps: dict[str, list[str]]) -> dict[str, set[str]]:
    """All that each one waits for, with those that wait for less first. Raises `CycleError`."""
    ancestors: dict[str, set[str]] = {}
    for id_ in _in_order(tuple((id_, tuple(own)) for id_, own in deps.items())):
        ancestors[id_] = set(deps[id_]).union(*(ancestors[dep] for dep in deps[id_]))
    return ancestors


# One check of a Swarm sorts the same agents many times.
@functools.lru_cache(maxsize=16)
def _in_order(deps: tuple[tuple[str, tuple[str, ...]], ...]) -> tuple[str, ...]:
    return tuple(TopologicalSorter(dict(deps)).static_order())


class Graph:
    """Of a spec whose ids are distinct and whose deps exist. Raises `CycleError`."""

    def __init__(self, spec: SwarmSpec) -> None:
        self.agents = {agent.id: agent for agent in spec.agents}
        self._has_repository = spec.has_checkout
        self._delivers = spec.deliver is not None
        self.ancestors = ancestry({agent.id: agent.deps for agent in spec.agents})

    def edits(self, agent: Agent) -> bool:
        """What a reviewer does to its workspace is thrown away."""
        return self._has_repository and agent.is_sandboxed and agent.effective_role in ("worker", "orchestrator")

    def guards_delivery(self, agent: Agent) -> bool:
        """Whether it is a sign-off that no edit follows, in a Swarm that delivers its edits."""
        if not (agent.approval and self._delivers):
            return False
        return not any(self.edits(each) and agent.id in self.ancestors[each.id] for each in self.agents.values())

    def outputs_of(self, agent: Agent) -> list[Output]:
        return [Output(agent.id, name) for name in dict.fromkeys(agent.output_names + [CHANGES] * self.edits(agent))]

    def available_to(self, agent: Agent) -> list[Output]:
        return [
            output for a in self.agents.values() if a.id in self.ancestors[agent.id] for output in self.outputs_of(a)
        ]

    def inputs_of(self, agent: Agent) -> list[Output]:
        available = self.available_to(agent)
        mentioned = [split_reference(each, available)[0] for each in templates.output_references(agent.template)]
        return [
            output
            for output in available
            if (output.agent in agent.deps if agent.inputs is None else any(map(output.matches, agent.inputs)))
            or any(map(output.answers_to, mentioned))
        ]

    def item_sources(self, agent: Agent) -> tuple[str, ...]:
        """The orchestrators whose output, if it is a JSON array, is this agent's list of work items.

        With forEach it is its own source. A person is asked about each item only with forEach.
        """
        if agent.for_each:
            return (agent.id,)
        if agent.effective_role != "worker" or agent.approval:
            return ()
        producers = dict.fromkeys(output.agent for output in self.inputs_of(agent))
        makers = (self.agents[id_] for id_ in producers)
        return tuple(each.id for each in makers if each.effective_role == "orchestrator" and not each.for_each)

    def slices(self) -> dict[tuple[str, ...], list[Agent]]:
        """The agents that share each list of work items."""
        sharing = defaultdict(list)
        for agent in self.agents.values():
            if agent.slice is not None:
                sharing[self.item_sources(agent)].append(agent)
        return sharing
