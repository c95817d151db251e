"""Lets a run outlast Temporal's limit on a history.

When the history has grown long, no further step begins. Once those under way have ended, the workflow starts
again with a checkpoint, and walks the graph from the top, passing over what the checkpoint says is done.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio import workflow

from godotz.swarm.protocol import Checkpoint, Task, TurnResult

# Temporal allows a workflow 2,000 pending activities.
_STEPS_AT_ONCE = 1000


class Journal:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self._room = asyncio.Semaphore(_STEPS_AT_ONCE)
        self._under_way = 0

    @asynccontextmanager
    async def step(self) -> AsyncIterator[None]:
        """What a step changes must be in the checkpoint before anything else is awaited."""
        async with self._room:
            if workflow.info().is_continue_as_new_suggested():
                await asyncio.Future()
            self._under_way += 1
            try:
                yield
            finally:
                self._under_way -= 1

    async def until_due(self) -> None:
        await workflow.wait_condition(lambda: workflow.info().is_continue_as_new_suggested() and not self._under_way)

    def record(self, task: Task, result: TurnResult) -> None:
        scores, place = self.checkpoint.scores.setdefault(_batch(task), []), _place(task)
        scores += [None] * (place + 1 - len(scores))
        scores[place] = result.score
        if result.items is not None:
            self.checkpoint.plans[_batch(task)] = result

    def recall(self, task: Task) -> TurnResult | None:
        scores, place = self.checkpoint.scores.get(_batch(task), []), _place(task)
        if place >= len(scores) or (score := scores[place]) is None:
            return None
        return self.checkpoint.plans.get(_batch(task)) or TurnResult(is_final=True, seconds=0, score=score)


def _batch(task: Task) -> str:
    return f"{task.agent}/{task.round}"


def _place(task: Task) -> int:
    return 0 if task.item is None else task.item + 1
