"""A Swarm in which the plans of a run stand in place of the orchestrators' work."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.common import yaml_json
from godotz.errors import StalledError
from godotz.swarm.assignment import Assignment
from godotz.swarm.spec import fixed_plans
from godotz.swarm.spec.graph import Graph
from godotz.swarm.spec.review_groups import subjects_of

# A signature's serial and the cases of other inputs do not hold for it.
_LEFT_OUT = ("serial", "evaluation")


class MadePlan(NamedTuple):
    output: str
    items: list[Any]
    assignment: Assignment | None


def planners_of(spec: SwarmSpec) -> list[str]:
    """The orchestrators whose list some agent would take."""
    graph = Graph(spec)
    return list(dict.fromkeys(id_ for agent in spec.agents if not agent.for_each for id_ in graph.item_sources(agent)))


def promoted(spec: SwarmSpec, plans: Mapping[str, MadePlan], run_input: Json) -> Json:
    """Without the reviewers of the plans, which have been accepted."""
    graph = Graph(spec)
    subjects = {agent.id: subjects_of(agent, graph) for agent in spec.agents if agent.is_reviewer}
    removed = {id_ for id_, own in subjects.items() if own and own <= plans.keys()}
    agents = []
    for agent in (each for each in spec.agents if each.id not in removed):
        written = agent.as_written()
        if removed.intersection(agent.deps):
            written["deps"] = _without(agent.deps, removed, graph)
        agents.append(_fixed(written, plans[agent.id], graph) if agent.id in plans else written)
    kept = {field: value for field, value in spec.as_written().items() if field not in _LEFT_OUT}
    return kept | ({"input": run_input} if run_input else {}) | {"agents": agents}


def _without(deps: list[str], removed: set[str], graph: Graph) -> list[str]:
    """Each of those gives way to its own deps."""
    found = (_without(graph.agents[dep].deps, removed, graph) if dep in removed else [dep] for dep in deps)
    return list(dict.fromkeys(dep for own in found for dep in own))


def _fixed(planner: Json, plan: MadePlan, graph: Graph) -> Json:
    takers = {id_: agent for id_, agent in graph.agents.items() if planner["id"] in graph.item_sources(agent)}
    items = plan.items
    if (assignment := plan.assignment) and assignment.is_by_name:
        if gone := {each[0] for each in assignment.takers} - takers.keys():
            message = f"The plan has work for '{min(gone)}', which no longer takes the list of '{planner['id']}'."
            raise StalledError("InvalidSpec", f"{message} Promote a run of today's Swarm.")
        specialists = {id_ for id_, agent in takers.items() if agent.description and agent.slice is None}
        items = [_named(item, assignment.takers_of(place)[0], specialists) for place, item in enumerate(items)]
    lines = ",".join(f"\n  {yaml_json.dumps(item)}" for item in items)
    own = {"id": planner["id"], "role": "orchestrator", "outputs": [plan.output], "plan": f"[{lines}\n]\n"}
    return {field: (planner | own)[field] for field in fixed_plans.FIELDS if field in planner | own}


def _named(item: Any, agent: str, specialists: set[str]) -> Any:
    """So that it stays with its specialist when a description changes."""
    return item | {"agent": agent} if isinstance(item, dict) and agent in specialists else item
