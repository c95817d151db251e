"""Whether a change to a Swarm's graph would get around a sign-off, a condition, escalate or attempts."""

from collections.abc import Collection, Iterator
from graphlib import CycleError
from itertools import product

from godotz.api.agent import Agent
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.swarm.spec.graph import Graph, ancestry
from godotz.swarm.spec.review_groups import review_groups, waits_for


class _Order:
    def __init__(self, spec: SwarmSpec) -> None:
        self.graph = graph = Graph(spec)
        groups = review_groups(spec, graph)
        self.waits = ancestry({agent.id: waits_for(agent, groups, graph) for agent in spec.agents})
        self.reviewers = {id_: {*each.verifiers, *each.critics} for each in groups for id_ in each.subjects}
        self.conditions: dict[str, set[str]] = {}
        """The agents whose `when`, if all are false, skips each one. Empty if nothing can."""
        for id_ in graph.ancestors:  # each after its deps
            inherited = [self.conditions[dep] for dep in graph.agents[id_].deps]
            if graph.agents[id_].when:
                self.conditions[id_] = {id_}
            else:
                self.conditions[id_] = set().union(*inherited) if all(inherited) else set()


def safeguards_of(spec: Json, asking: Collection[str]) -> list[str]:
    """Each as `<id>.<field>`. `asking` are child Swarms with a sign-off."""
    agents = spec.get("agents", ())
    sign_offs = (agent for agent in agents if agent.get("approval") is not None or agent.get("swarm") in asking)
    conditions = (agent for agent in agents if agent.get("when"))
    return [
        *(f"{agent['id']}.approval" for agent in sign_offs),
        *(f"{agent['id']}.when" for agent in conditions),
        *(f"{agent['id']}.escalate" for agent in agents if agent.get("escalate")),
        *(f"{agent['id']}.attempts" for agent in agents if agent.get("attempts", 1) != 1),
    ]


def bypass(before: Json, after: Json, asking: Collection[str] = (), ignored: Collection[str] = ()) -> str | None:
    """What would be got around, as a clause. Both are specs that parse. `ignored` are some of `safeguards_of`."""
    safeguards = set(safeguards_of(before, asking)).difference(ignored)
    if not safeguards:
        return None
    try:
        old = _Order(SwarmSpec.parse(before))
        new = _Order(SwarmSpec.parse(after))
    except (CycleError, KeyError):  # such a graph never runs
        return None
    sign_offs = (agent for agent in old.graph.agents.values() if f"{agent.id}.approval" in safeguards)
    found = [fault for sign_off in sign_offs for fault in _around_sign_off(sign_off, old, new)]
    return next(iter([*found, *_around_conditions(old, new, safeguards), *_around_tries(old, new, safeguards)]), None)


def _around_sign_off(sign_off: Agent, old: _Order, new: _Order) -> Iterator[str]:
    """An agent that is removed counts too, since its work could come back under another id."""
    name = f"the sign-off {'within ' * bool(sign_off.swarm)}'{sign_off.id}'"
    now = new.graph.agents[sign_off.id]  # no Mutation can remove it
    for id_ in old.graph.agents:
        if sign_off.id in old.waits[id_] and sign_off.id not in new.waits.get(id_, ()):
            yield f"{name} would no longer come before '{id_}'"
        if id_ in old.waits[sign_off.id] and id_ not in new.waits[sign_off.id]:
            yield f"{name} would no longer come after '{id_}'"
    if hidden := set(old.graph.inputs_of(sign_off)) - set(new.graph.inputs_of(now)):
        yield f"{name} would no longer show {min(hidden)}"
    if old.graph.guards_delivery(sign_off) and not new.graph.guards_delivery(now):
        yield f"{name} would no longer come after all edits that are delivered"


def _around_conditions(old: _Order, new: _Order, safeguards: set[str]) -> Iterator[str]:
    for id_ in old.graph.agents:
        had = old.conditions[id_]
        has = new.conditions.get(id_, set())
        if has != had and any(f"{each}.when" in safeguards for each in had):
            yield f"the condition of '{min(had - has or had)}' would no longer decide whether '{id_}' runs"
        elif has - had and f"{id_}.approval" in safeguards:
            yield f"the condition of '{min(has - had)}' could skip the sign-off '{id_}'"


def _around_tries(old: _Order, new: _Order, safeguards: set[str]) -> Iterator[str]:
    """Both fields work through the agent's reviewers, and count only if others go on from its work."""
    for id_, field in product(old.graph.agents, ("attempts", "escalate")):
        if f"{id_}.{field}" not in safeguards:
            continue
        if gone := old.reviewers.get(id_, set()) - new.reviewers.get(id_, set()):
            yield f"'{min(gone)}' would no longer review '{id_}', which has {field}"
        for other in old.graph.agents:
            if id_ in old.waits[other] and id_ not in new.waits.get(other, {id_}):
                yield f"'{other}' would no longer go on from '{id_}', which has {field}"
