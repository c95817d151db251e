"""A Swarm's faults, with those of the items in a fixed plan. A run would meet these only at the plan's turn."""

from collections.abc import Iterator

from godotz.api.findings import Finding
from godotz.api.swarm import SwarmSpec
from godotz.swarm.spec import validation
from godotz.swarm.spec.graph import Graph
from godotz.swarm.spec.review_groups import review_groups


def findings(spec: SwarmSpec, name: str) -> Iterator[Finding]:
    """Who takes an item can be told only in a Swarm with no other fault."""
    is_valid = True
    for finding in validation.findings(spec, name):
        is_valid = False
        yield finding
    if is_valid and any(agent.plan for agent in spec.agents):
        yield from _of_items(spec)


def _of_items(spec: SwarmSpec) -> Iterator[Finding]:
    # These are slow to import, and seldom needed.
    from godotz.swarm.planning.plans import plan_in
    from godotz.swarm.prompting.outputs import InvalidReply
    from godotz.swarm.run.takers import takers_by_source

    graph = Graph(spec)
    takers = takers_by_source(graph, review_groups(spec, graph))
    for index, agent in enumerate(spec.agents):
        try:
            if agent.plan:
                plan_in(agent.plan.encode(), takers.get(agent.id, ()))
        except InvalidReply as error:
            yield Finding(("agents", index, "plan"), "InvalidSpec", str(error))
