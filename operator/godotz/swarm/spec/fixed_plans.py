"""What is wrong with an orchestrator whose plan is written in the Swarm."""

import json
from collections.abc import Iterator

from godotz.api.agent import Agent
from godotz.api.findings import Finding
from godotz.api.swarm import SwarmSpec
from godotz.swarm.spec.graph import Graph
from godotz.swarm.spec.review_groups import subjects_of

FIELDS = ("id", "role", "description", "deps", "when", "outputs", "plan")
"""Any other would do nothing."""


def findings(spec: SwarmSpec, graph: Graph) -> Iterator[Finding]:
    if not any(agent.plan for agent in spec.agents):
        return
    for index, agent in enumerate(spec.agents):
        for field, message in _of_planner(agent, agent.plan) if agent.plan else _of_reviewer(agent, graph):
            yield Finding(("agents", index, field), "InvalidSpec", message)


def _of_planner(agent: Agent, plan: str) -> Iterator[tuple[str, str]]:
    if agent.effective_role != "orchestrator":
        yield "plan", "only an orchestrator has a plan; add role: orchestrator, or use forEach"
    for field in agent.model_dump(exclude_defaults=True):
        if field not in FIELDS:
            yield field, "an orchestrator with a fixed plan does no work, so this would do nothing; remove either"
    try:
        if not isinstance(json.loads(plan, parse_constant=int), list):
            yield "plan", 'is no JSON array; write one such as [{"task": "..."}]'
    except (ValueError, RecursionError) as error:
        yield "plan", f"is not valid JSON: {error}"


def _of_reviewer(agent: Agent, graph: Graph) -> Iterator[tuple[str, str]]:
    subjects = subjects_of(agent, graph) if agent.is_reviewer else set()
    if subjects and all(graph.agents[id_].plan for id_ in subjects):
        yield "deps", f"it would review the plan of '{min(subjects)}', which is fixed and cannot be revised; remove it"
