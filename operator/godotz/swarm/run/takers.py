"""The agents that take the items of a list, as the grant of its maker has them."""

from collections import defaultdict

from godotz.api.agent import Agent
from godotz.common.versioned import FrozenModel
from godotz.swarm.payloads import ReviewGroup
from godotz.swarm.spec.graph import Graph, ancestry
from godotz.swarm.spec.review_groups import waits_for


class Taker(FrozenModel):
    id: str
    description: str | None = None
    """With one it is a specialist."""
    slice_start: int = 0
    sharers: tuple[str, ...] = ()
    """Empty unless it has a slice."""
    starts_after: tuple[str, ...] = ()
    """The other takers that must have ended first."""
    has_when: bool = False
    accepted: int = 0
    tried: int = 0
    """Both are of the Swarm's earlier runs."""


def takers_by_source(graph: Graph, groups: list[ReviewGroup]) -> dict[str, tuple[Taker, ...]]:
    readers = defaultdict(list)
    for agent in graph.agents.values():
        for source in graph.item_sources(agent):
            readers[source].append(agent)
    before = _waits(graph, groups) if readers else {}
    slices = graph.slices()

    def taker(agent: Agent, others: list[Agent]) -> Taker:
        sharers = [] if agent.slice is None else slices[graph.item_sources(agent)]
        return Taker(
            id=agent.id,
            description=None if agent.for_each else agent.description,
            slice_start=agent.slice or 0,
            sharers=tuple(each.id for each in sorted(sharers, key=lambda each: each.slice or 0)),
            starts_after=tuple(other.id for other in others if other.id in before[agent.id]),
            has_when=bool(agent.when),
        )

    return {source: tuple(taker(agent, own) for agent in own) for source, own in readers.items()}


def _waits(graph: Graph, groups: list[ReviewGroup]) -> dict[str, set[str]]:
    """A review group starts and ends as one."""
    deps = {agent.id: waits_for(agent, groups, graph) for agent in graph.agents.values()}
    for group in groups:
        outside = {dep for member in group.members for dep in deps[member]} - set(group.members)
        deps |= dict.fromkeys(group.members, sorted(outside))
    return ancestry(deps)
