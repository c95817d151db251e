"""An agent's tasks, in the order that their items' dependencies and priorities give."""

import heapq
from collections import defaultdict
from collections.abc import Callable
from itertools import count

from godotz.swarm.payloads import Task


class Backlog:
    def __init__(self, blockers: dict[Task, set[str]], rank_of: Callable[[Task], int]) -> None:
        """Each task with the names of what it still waits for. Of the same rank, the one that was ready first goes."""
        self._rank_of = rank_of
        self._arrivals = count()
        self._ready: list[tuple[int, int, Task]] = []
        self._blocked: dict[Task, set[str]] = {}
        self._waiting: dict[str, list[Task]] = defaultdict(list)
        for task, names in blockers.items():
            self.add(task, names)

    @property
    def is_empty(self) -> bool:
        return not (self._ready or self._blocked)

    @property
    def is_stuck(self) -> bool:
        return bool(self._blocked) and not self._ready

    def add(self, task: Task, names: set[str]) -> None:
        if not names:
            heapq.heappush(self._ready, (self._rank_of(task), next(self._arrivals), task))
            return
        self._blocked[task] = names
        for name in names:
            self._waiting[name].append(task)

    def take(self) -> Task:
        return heapq.heappop(self._ready)[-1]

    def release(self, name: str) -> None:
        for task in self._waiting.pop(name, ()):
            self._blocked[task].remove(name)
            if not self._blocked[task]:
                self.add(task, self._blocked.pop(task))
