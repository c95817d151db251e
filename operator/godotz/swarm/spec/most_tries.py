"""How often each agent can be set to work in one run: for every item, attempt, review, repeat, retry and conflict."""

import json
from contextlib import closing
from typing import NamedTuple

from godotz.api.agent import Agent
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.swarm.payloads import ReviewGroup
from godotz.swarm.spec.cel.evaluator import Evaluator
from godotz.swarm.spec.cel.messages import Evaluate, EvaluationError
from godotz.swarm.spec.graph import Graph
from godotz.swarm.spec.review_groups import choosers, review_groups
from godotz.swarm.spec.templates import names_item

CONFLICT_REDOS = 3


class Tries(NamedTuple):
    items: int | None
    """None if only the run will tell. Work that is not split counts as one item."""
    per_item: int

    @property
    def total(self) -> int | None:
        return None if self.items is None else self.items * self.per_item


def most_tries(spec: SwarmSpec, run_input: Json | None) -> dict[str, Tries]:
    """By agent. Without the input, the length of no list is known."""
    graph = Graph(spec)
    groups = review_groups(spec, graph)
    with closing(Evaluator()) as evaluator:
        items = {agent.id: _items(agent, graph, run_input, evaluator) for agent in spec.agents}
    for group in (group for group in groups if len(group.subjects) == 1):
        reviewed = items[group.subjects[0]]
        items |= {id_: reviewed for id_ in group.members if not _reviews_whole(graph.agents[id_])}
    tries = {}
    for agent in spec.agents:
        reviews = 1 + sum(_further_reviews(agent.id, group, graph) for group in groups)
        plans = max((_plans(group) for group in groups if agent.id in group.subjects), default=1)
        tries[agent.id] = Tries(items[agent.id], _per_item(agent, reviews, plans, spec, graph))
    for group in groups:
        for subject in (graph.agents[id_] for id_ in group.subjects if graph.agents[id_].attempts > 1):
            for reviewer in (graph.agents[id_] for id_ in choosers(group, graph)):
                more = _plans(group) * subject.attempts * (1 + reviewer.retries + bool(reviewer.escalate))
                has_same_items = len(group.subjects) == 1 and not _reviews_whole(reviewer)
                tries[reviewer.id] = _with(tries[reviewer.id], more, 1 if has_same_items else items[subject.id])
    return tries


def _per_item(agent: Agent, reviews: int, plans: int, spec: SwarmSpec, graph: Graph) -> int:
    """`reviews` is how often the item can be given to it, and `plans` how many of those can begin a plan."""
    own = (agent.repeat.max if agent.repeat else 1) * (1 + agent.retries)
    may_conflict = graph.edits(agent) and not spec.shares_workspace(agent)
    with_redos = 1 + CONFLICT_REDOS * may_conflict
    after_invalid_output = with_redos if agent.escalate else 0
    if agent.attempts == 1:
        return reviews * own * with_redos + after_invalid_output
    # A single try follows the attempts if the best one conflicts, or to escalate if all have failed.
    if may_conflict:
        return plans * agent.attempts * own + reviews * own * with_redos + after_invalid_output
    return (plans * agent.attempts + reviews - plans + bool(agent.escalate)) * own


def _plans(group: ReviewGroup) -> int:
    return 1 + (group.max_rounds if group.planner else 0)


def _with(tries: Tries, more: int, times: int | None) -> Tries:
    """So many more tries for each of `times` work items, which need not be its own."""
    return Tries(None, tries.per_item + more) if times is None else Tries(tries.items, tries.per_item + more * times)


def _items(agent: Agent, graph: Graph, run_input: Json | None, evaluator: Evaluator) -> int | None:
    if not graph.item_sources(agent):
        return 1
    if not agent.for_each or run_input is None:
        return None
    if any(reference.path[0] != "input" for reference in evaluator.analyse(agent.for_each).references):
        return None
    try:
        return len(json.loads(evaluator.evaluate(Evaluate(agent.for_each, {"input": run_input}, gives_list=True))))
    except EvaluationError:
        return None


def _reviews_whole(reviewer: Agent) -> bool:
    return reviewer.effective_role == "verifier" and reviewer.is_command and not names_item(reviewer.template)


def _further_reviews(id_: str, group: ReviewGroup, graph: Graph) -> int:
    if id_ in (*group.subjects, group.planner):
        return group.max_rounds
    if id_ not in group.members:
        return 0
    # What is left after rejected work has been given up is reviewed once more.
    may_give_up = all(graph.agents[subject].continue_on_error for subject in group.subjects)
    return (0 if id_ == group.arbiter else group.max_rounds) + may_give_up
