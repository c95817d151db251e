"""Lets a run outlast Temporal's limit on a history.

When the history has grown long, no further step begins. Once those under way have ended, the workflow starts
again with a checkpoint, and walks the graph from the top, passing over what the checkpoint says is done.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio import workflow

from godotz.swarm.payloads import Task, TurnResult
from godotz.swarm.workflow import timed_wait
from godotz.swarm.workflow.state import Checkpoint

FAILED = -1.0
"""In place of the score of a task that has failed."""

# Temporal allows a workflow 2,000 pending activities.
_STEPS_AT_ONCE = 1000
_DRAIN_SECONDS = 60
# Temporal's own limits are four times these, but a worker must replay a history within the task's timeout.
_MOST_EVENTS = 12_000
_MOST_BYTES = 12 * 2**20


class Checkpointer:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.is_closing = False
        self._room = asyncio.Semaphore(_STEPS_AT_ONCE)
        self._under_way: set[object] = set()
        self._places: dict[tuple[str, int], dict[int | None, int]] = {}

    @asynccontextmanager
    async def step(self) -> AsyncIterator[None]:
        """What a step changes must be in the checkpoint before anything else is awaited."""
        async with self._room:
            while self.is_closing:
                await workflow.wait_condition(lambda: not self.is_closing)
            step = object()
            self._under_way.add(step)
            try:
                yield
            finally:
                self._under_way.remove(step)

    async def until_due(self) -> None:
        """A slow step holds up no other for as long as the history has room."""
        await workflow.wait_condition(lambda: workflow.info().is_continue_as_new_suggested())
        while not await self._drained():
            await self._outlast(set(self._under_way))

    async def _drained(self) -> bool:
        self.is_closing = True
        try:
            await timed_wait.wait_condition(lambda: not self._under_way, None if _is_full() else _DRAIN_SECONDS)
        except TimeoutError:
            self.is_closing = False
        return self.is_closing

    async def _outlast(self, slow: set[object]) -> None:
        await workflow.wait_condition(lambda: slow.isdisjoint(self._under_way) or _is_full())

    def expect(self, agents: list[str], tasks: list[Task]) -> None:
        """Those agents get only the items of these tasks, so their scores need no room for the rest of the list."""
        places = {task.item: place for place, task in enumerate(tasks, 1)}
        self._places |= {(agent, tasks[0].since): places for agent in agents}

    def _place(self, task: Task) -> int:
        if task.item is None:
            return 0
        places = self._places.get((task.agent, task.since))
        return places[task.item] if places else task.item + 1

    def record(self, task: Task, result: TurnResult) -> None:
        scores = self.checkpoint.scores.setdefault(batch_of(task), [])
        place = self._place(task)
        scores += [None] * (place + 1 - len(scores))
        scores[place] = result.score
        if result.items is not None:
            self.checkpoint.plans[batch_of(task)] = result

    def recall(self, task: Task) -> TurnResult | None:
        scores = self.checkpoint.scores.get(batch_of(task), [])
        place = self._place(task)
        if place >= len(scores) or (score := scores[place]) is None:
            return None
        return self.checkpoint.plans.get(batch_of(task)) or TurnResult(is_final=True, seconds=0, score=score)


def _is_full() -> bool:
    info = workflow.info()
    return info.get_current_history_length() > _MOST_EVENTS or info.get_current_history_size() > _MOST_BYTES


def batch_of(task: Task) -> str:
    return f"{task.agent}/{task.round}"
