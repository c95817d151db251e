"""Turns a list of work items into who takes each, and in which order."""

import heapq
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from godotz.swarm.assignment import Assignment
from godotz.swarm.planning.file_patterns import patterns_in
from godotz.swarm.planning.item_fields import ItemFields, fields_of, title_of
from godotz.swarm.planning.team import Team
from godotz.swarm.planning.turns import turns
from godotz.swarm.prompting.items import WorkItems, work_items
from godotz.swarm.prompting.outputs import InvalidReply
from godotz.swarm.run.takers import Taker

_MOST_NAMED = 10


class Plan(NamedTuple):
    items: list[Any]
    needs: list[list[int]]
    """Pairs of an item and one that it depends on."""
    assignment: Assignment | None


class _Boundary(NamedTuple):
    """The start or the end of all of an agent's work."""

    agent: str
    is_end: bool


@lru_cache(maxsize=8)  # a reply is checked before it is kept
def plan_in(output: bytes, takers: tuple[Taker, ...]) -> Plan | None:
    """None if the output is no JSON array. Raises `InvalidReply`."""
    listed = work_items(output)
    if listed is None:
        return None
    needs = [[item, needed] for item, all_needed in listed.needs.items() for needed in all_needed]
    return Plan(listed.items, needs, _assignment(listed, Team(takers)) if takers and listed.items else None)


def _assignment(listed: WorkItems, team: Team) -> Assignment | None:
    fields = [fields_of(item, place, team.takers, bool(team.specialists)) for place, item in enumerate(listed.items)]
    if not team.specialists and all(each == ItemFields() for each in fields):
        return None
    named = [each.agent or _by_default(listed.items[place], place, team) for place, each in enumerate(fields)]
    try:
        return _assigned(listed, team, fields, named)
    except CycleError as error:
        if team.specialists:
            raise InvalidReply(_explained(error.args[1], listed)) from None
        return None  # it runs as if those fields were data


def _by_default(item: Any, place: int, team: Team) -> str | None:
    if team.generalists:
        return None
    if best := team.best_for(item):
        return best
    raise InvalidReply(f'Work item {title_of(item, place)} has no "agent". Name the specialist who is to do it.')


def _assigned(listed: WorkItems, team: Team, fields: list[ItemFields], named: list[str | None]) -> Assignment:
    takers = [team.takers_of(place, name) for place, name in enumerate(named)]
    numbers = {each: number for number, each in enumerate(dict.fromkeys(takers))}
    priorities = {value: rank for rank, value in enumerate(sorted({each.priority for each in fields}, reverse=True))}
    ranks = [priorities[each.priority] for each in fields]
    waits = team.waits()
    order = in_order(listed.needs, ranks, [each[0] for each in takers], waits)
    patterns = {path: patterns_in(path) for path in {path for each in fields for path in each.files}}
    files = {item: [each for path in fields[item].files for each in patterns[path]] for item in order}
    before = turns({item: own for item, own in files.items() if own})
    return Assignment(
        takers=list(map(list, numbers)),
        taken_by=[numbers[each] for each in takers],
        is_by_name=bool(team.specialists) or any(named),
        ranks=ranks if len(priorities) > 1 else [],
        turns=[before.get(item, []) for item in range(len(fields))] if before else [],
        awaited=sorted(set[str]().union(*waits.values())),
    )


def in_order(needs: dict[int, list[int]], ranks: list[int], agents: list[str], waits: dict[str, set[str]]) -> list[int]:
    """An order that dependsOn and the agents' deps allow. Turns follow it, so they can never wait in a circle."""
    graph: TopologicalSorter[int | _Boundary] = TopologicalSorter()
    for agent, earlier in waits.items():
        graph.add(_Boundary(agent, False), *(_Boundary(each, True) for each in sorted(earlier)))
    for item, agent in enumerate(agents):
        graph.add(item, _Boundary(agent, False), *needs.get(item, ()))
        graph.add(_Boundary(agent, True), item)
    graph.prepare()
    order = []
    ready: list[tuple[int, int]] = []
    while graph.is_active():
        found = graph.get_ready()
        for each in found:
            if isinstance(each, int):
                heapq.heappush(ready, (ranks[each], each))
            else:
                graph.done(each)
        if not found:
            order.append(heapq.heappop(ready)[1])
            graph.done(order[-1])
    return order


def _explained(cycle: list[int | _Boundary], listed: WorkItems) -> str:
    steps = [
        f"item {title_of(listed.items[each], each)}"
        if isinstance(each, int)
        else f"the {'end' if each.is_end else 'start'} of agent '{each.agent}'"
        for each in reversed(cycle)
    ]
    shown = steps if len(steps) <= _MOST_NAMED else [*steps[:_MOST_NAMED], "..."]
    return (
        f"The work items would wait for ever, since some agents start only after others: {' -> '.join(shown)}. "
        "Remove one of these dependencies, or give an item to another agent."
    )
