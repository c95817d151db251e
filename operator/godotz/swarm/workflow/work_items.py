"""Which tasks each agent has, and which of them wait for which."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from temporalio import workflow

from godotz.swarm.assignment import Assignment
from godotz.swarm.payloads import Node, Selection, Task, TurnResult
from godotz.swarm.workflow.progress import ProgressTracker
from godotz.swarm.workflow.turns import Turns


class ItemList:
    def __init__(
        self, items: int, needs: list[list[int]], assignment: Assignment | None, nodes: Mapping[str, Node]
    ) -> None:
        self.items = items
        self.needs: dict[int | None, list[int]] = defaultdict(list)
        self.needed_for: dict[int | None, list[int]] = defaultdict(list)
        for item, needed in needs:
            self.needs[item].append(needed)
            self.needed_for[needed].append(item)
        self.assignment = assignment
        self.is_by_name = bool(assignment and assignment.is_by_name)
        self.taken: dict[str, list[int]] = defaultdict(list)
        if assignment:
            for item in range(items):
                for agent in assignment.takers_of(item):
                    self.taken[agent].append(item)
        self.turns = Turns(assignment or Assignment([], []), self.taken, nodes)
        self.since: dict[str, int] = {}
        """By agent. One that starts after the review of a new plan counts its rounds from 0."""

    def items_of(self, node: Node) -> Sequence[int]:
        return self.taken.get(node.id, []) if self.assignment else range(node.slice_start, self.items, node.slice_step)

    def maker_of(self, needed: int, item: int, node: Node) -> str | None:
        if self.assignment:
            return self.assignment.maker_of(needed, item, node.id, node.sharers)
        return node.sharers[needed % len(node.sharers)]


class WorkItems:
    def __init__(self, nodes: Mapping[str, Node], tracker: ProgressTracker) -> None:
        self._nodes = nodes
        self._tracker = tracker
        self._lists: dict[str, ItemList] = {}
        self._no_list = ItemList(0, [], None, nodes)

    def set_list(self, source: str, made: TurnResult | Selection) -> None:
        if made.items is None:
            self._lists.pop(source, None)
            return
        # An older worker ignores the assignment.
        assignment = made.assignment if made.assignment and workflow.patched("item-assignment") else None
        self._lists[source] = ItemList(made.items, made.needs, assignment, self._nodes)

    def list_of(self, task: Task) -> ItemList:
        return self._lists.get(task.source or "", self._no_list)

    def is_by_name(self, node: Node) -> bool:
        """Whether it takes a list whose items go to agents by their names."""
        return any(self._lists[source].is_by_name for source in node.item_sources if source in self._lists)

    def tasks_of(self, node: Node, round_: int, since: int) -> list[Task]:
        sources = [source for source in node.item_sources if source in self._lists]
        if len(sources) > 1:
            message = f"Agent '{node.id}' got work items from both '{sources[0]}' and '{sources[1]}'."
            raise self._tracker.failure(node.id, "AmbiguousItems", f"{message} Name one in inputs.")
        if sources:
            listed = self._lists[sources[0]]
            listed.since[node.id] = since
            return [Task(node.id, sources[0], item, round_, since) for item in listed.items_of(node)]
        if node.slice_step == 1:
            return [Task(node.id, round=round_, since=since)]
        if any(self._tracker.states[source].phase in ("Skipped", "Failed") for source in node.item_sources):
            return []
        message = f"Agent '{node.id}' has a slice, but the output of '{node.item_sources[0]}' is not a JSON array."
        raise self._tracker.failure(node.id, "NoWorkItems", f"{message} Give that agent schema: {{type: array}}.")

    def rank_of(self, task: Task) -> int:
        assignment = self.list_of(task).assignment
        return assignment.rank_of(task.item) if assignment and task.item is not None else 0

    def needed_by(self, node: Node, task: Task) -> set[str]:
        """The names of the tasks of the items that its item depends on, whoever takes those."""
        listed = self.list_of(task)
        if task.item is None or task.item not in listed.needs or not node.sharers:
            return set()
        needed = [
            replace(task, agent=maker, item=item, since=max(task.since, listed.since.get(maker, 0)))
            for item in listed.needs[task.item]
            if (maker := listed.maker_of(item, task.item, node))
        ]
        if late := next((each for each in needed if each.agent in node.later_sharers), None):
            message = f"The item of '{task}' depends on that of '{late}', and that agent waits for this one."
            raise self._tracker.failure(node.id, "DependencyCycle", f"{message} Remove the dep between the slices.")
        return set(map(name_of, needed))

    def may_wait_for(self, task: Task) -> list[str]:
        """The agents with items that depend on its item."""
        listed = self.list_of(task)
        if listed.assignment is None:
            return self._nodes[task.agent].sharers
        return [agent for item in listed.needed_for.get(task.item, ()) for agent in listed.assignment.takers_of(item)]

    def among_peers(self, node: Node, task: Task) -> Node:
        """For a task that builds on other items. It sees its sharers' edits, and here those are all the takers."""
        listed = self.list_of(task)
        return replace(node, sharers=list(listed.taken)) if listed.is_by_name else node


def name_of(task: Task) -> str:
    """The same in each round of one plan."""
    return f"{task.folder}@{task.since}"
