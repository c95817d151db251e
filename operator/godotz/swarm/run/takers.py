"""The agents that take the items of a list, as the grant of its maker has them."""

from collections import defaultdict
from collections.abc import Mapping

from godotz.api.agent import Agent
from godotz.common.versioned import FrozenModel
from godotz.swarm.payloads import Node, ReviewGroup
from godotz.swarm.spec.graph import ancestry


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


def takers_by_source(
    agents: Mapping[str, Agent], nodes: list[Node], groups: list[ReviewGroup]
) -> dict[str, tuple[Taker, ...]]:
    readers = defaultdict(list)
    for node in nodes:
        for source in node.item_sources:
            readers[source].append(node)
    before = _waits(nodes, groups) if readers else {}
    return {
        source: tuple(
            _taker(agents[node.id], node, [other.id for other in own if other.id in before[node.id]]) for node in own
        )
        for source, own in readers.items()
    }


def _taker(agent: Agent, node: Node, starts_after: list[str]) -> Taker:
    return Taker(
        id=agent.id,
        description=None if agent.for_each else agent.description,
        slice_start=node.slice_start,
        sharers=() if agent.slice is None else tuple(node.sharers),
        starts_after=tuple(starts_after),
        has_when=bool(agent.when),
    )


def _waits(nodes: list[Node], groups: list[ReviewGroup]) -> dict[str, set[str]]:
    """A review group starts and ends as one."""
    deps = {node.id: node.deps for node in nodes}
    for group in groups:
        outside = {dep for member in group.members for dep in deps[member]} - set(group.members)
        deps |= dict.fromkeys(group.members, sorted(outside))
    return ancestry(deps)
