"""Lets the tasks of items that share files run one after another."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from godotz.swarm.assignment import Assignment
from godotz.swarm.payloads import Node, Task


class _Queue:
    """Tasks that take turns with each other, at most one for each item.

    An item waits only for those just before it. So one that ends early, as when it is skipped, hands on the turn only
    once it has got it.
    """

    def __init__(self, agents: dict[int, str], behind: dict[int, list[int]]) -> None:
        self.agents = agents
        self._behind = behind
        self._open: set[int] = set()
        self._ahead: Counter[int] = Counter()
        self.open(set(agents))

    def open(self, items: set[int]) -> None:
        self._open |= items
        self._ahead.clear()
        unseen = list(self._open)
        while unseen:
            for later in self._behind.get(unseen.pop(), ()):
                if later not in self._open and later not in self._ahead:
                    unseen.append(later)
                self._ahead[later] += 1

    def is_due(self, item: int) -> bool:
        return not self._ahead[item]

    def end(self, item: int) -> list[int]:
        """Returns the items whose turn has come."""
        passed = [item] if item in self._open and self.is_due(item) else []
        self._open.discard(item)
        due: list[int] = []
        while passed:
            for later in self._behind.get(passed.pop(), ()):
                self._ahead[later] -= 1
                if self.is_due(later):
                    (due if later in self._open else passed).append(later)
        return due


class Turns:
    """The first takers of all items take turns with each other. Any further taker does so with its own slices."""

    def __init__(self, assignment: Assignment, taken: Mapping[str, list[int]], nodes: Mapping[str, Node]) -> None:
        self._before = assignment.turns
        self._behind = defaultdict(list)
        for item, earlier in enumerate(assignment.turns):
            for each in earlier:
                self._behind[each].append(item)
        self._queues: dict[str, list[_Queue]] = defaultdict(list)
        self.running: set[Task] = set()
        if not assignment.turns:
            return
        self._add({item: assignment.takers_of(item)[0] for item in range(len(assignment.turns))})
        further = (agent for takers in assignment.takers for agent in takers[1:])
        for agents in dict.fromkeys(_peers(nodes[agent], assignment) for agent in further):
            self._add({item: agent for agent in agents for item in taken.get(agent, ())})

    def _add(self, agents: dict[int, str]) -> None:
        queue = _Queue(agents, self._behind)
        for agent in dict.fromkeys(agents.values()):
            self._queues[agent].append(queue)

    def _places(self, task: Task) -> list[tuple[_Queue, int]]:
        item = task.item
        queues = self._queues.get(task.agent, ())
        return [] if item is None else [(queue, item) for queue in queues if queue.agents.get(item) == task.agent]

    def is_due(self, task: Task) -> bool:
        return all(queue.is_due(item) for queue, item in self._places(task))

    def builds_on_others(self, task: Task) -> bool:
        """A revision comes after the first round of the later items too."""
        is_revision = task.round > task.since
        return any(self._before[item] or (is_revision and item in self._behind) for _, item in self._places(task))

    def end(self, task: Task) -> list[tuple[str, int]]:
        """Returns the agents and items whose turn may have come."""
        self.running.discard(task)
        return [(queue.agents[due], due) for queue, item in self._places(task) for due in queue.end(item)]

    def reopen(self, tasks: list[Task]) -> None:
        items = defaultdict(set)
        for queue, item in (place for task in tasks for place in self._places(task)):
            items[queue].add(item)
        for queue, own in items.items():
            queue.open(own)

    @property
    def is_overtaken(self) -> bool:
        """Whether a task is at work on files that an earlier one, which has been sent back, needs again."""
        return not all(map(self.is_due, self.running))


def _peers(node: Node, assignment: Assignment) -> tuple[str, ...]:
    """The order of turns allows for the deps of first takers only, so one that others start after waits for nobody."""
    return (node.id,) if set(node.sharers) & set(assignment.awaited) else tuple(node.sharers)
