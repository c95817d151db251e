"""Who reviews whom. A review group is the verifiers, critics and arbiter of the same piece of work."""

from godotz.api.agent import Agent
from godotz.api.swarm import SwarmSpec
from godotz.swarm.payloads import ReviewGroup
from godotz.swarm.spec.graph import Graph

_REVIEWING = ("critic", "verifier")


def review_groups(spec: SwarmSpec, graph: Graph) -> list[ReviewGroup]:
    groups: list[tuple[set[str], set[str]]] = []
    for agent in spec.agents:
        if agent.effective_role in _REVIEWING and (subjects := subjects_of(agent, graph)):
            reviewers = {agent.id}
            for other in [group for group in groups if group[0] & subjects]:
                groups.remove(other)
                subjects = subjects | other[0]
                reviewers = reviewers | other[1]
            groups.append((subjects, reviewers))
    return [_review_group(subjects, reviewers, spec, graph) for subjects, reviewers in groups]


def subjects_of(reviewer: Agent, graph: Graph) -> set[str]:
    """The last work that it depends on, looking through other reviewers. Earlier deps are only its context."""
    found: set[str] = set()
    for dep in (graph.agents[id_] for id_ in reviewer.deps):
        found |= subjects_of(dep, graph) if dep.is_reviewer else {dep.id}
    return {id_ for id_ in found if not any(id_ in graph.ancestors[other] for other in found)}


def _review_group(subjects: set[str], reviewers: set[str], spec: SwarmSpec, graph: Graph) -> ReviewGroup:
    members = [graph.agents[id_] for id_ in graph.ancestors if id_ in reviewers]  # in the order of their deps
    critics = [agent for agent in members if agent.effective_role == "critic"]
    arbiters = (a.id for a in spec.agents if a.effective_role == "arbiter" and {c.id for c in critics} & set(a.deps))
    rounds = [agent.max_rounds for agent in members if agent.max_rounds is not None]
    return ReviewGroup(
        subjects=[agent.id for agent in spec.agents if agent.id in subjects],
        verifiers=[agent.id for agent in members if agent.effective_role == "verifier"],
        critics=[agent.id for agent in critics],
        quorum=max((critic.quorum for critic in critics if critic.quorum), default=len(critics) // 2 + 1),
        arbiter=next(arbiters, None),
        planner=_planner(subjects, reviewers, graph),
        max_rounds=max(rounds, default=spec.max_rounds),
    )


def _planner(subjects: set[str], reviewers: set[str], graph: Graph) -> str | None:
    """The orchestrator that may plan again: one whose plan no other work has already been built on."""
    for candidate in graph.agents.values():
        followers = {agent.id for agent in graph.agents.values() if candidate.id in agent.deps}
        others = (id_ for id_ in followers - subjects - reviewers if not graph.ancestors[id_] & (subjects | reviewers))
        if (
            candidate.effective_role == "orchestrator"
            and not (candidate.for_each or candidate.plan)
            and subjects <= followers
            and not any(others)
        ):
            return candidate.id
    return None


def choosers(group: ReviewGroup, graph: Graph) -> list[str]:
    """The verifiers and critics that choose among attempts. A `when` may read the chosen work, so it comes later."""
    conditional = {id_ for id_ in group.members if graph.agents[id_].when}
    return [id_ for id_ in (*group.verifiers, *group.critics) if not conditional & {id_, *graph.ancestors[id_]}]


def waits_for(agent: Agent, groups: list[ReviewGroup], graph: Graph) -> list[str]:
    """Its deps, and their reviewers, so that nothing is built on work that may yet be revised."""
    deps = list(agent.deps)
    if graph.guards_delivery(agent):  # the person must see all that will be delivered
        deps += [each.id for each in graph.agents.values() if graph.edits(each)]
    work = set(deps)
    for group in groups:
        involved = {*group.members, *group.subjects}
        needed_by_group = any(agent.id in graph.ancestors[id_] for id_ in involved)
        if work & set(group.subjects) and agent.id not in involved and not needed_by_group:
            deps += group.members
    return list(dict.fromkeys(deps))
