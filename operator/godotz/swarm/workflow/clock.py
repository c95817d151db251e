"""A run's own time, which stands still while the run is paused."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar

from temporalio import workflow

from godotz.swarm.workflow import timed_wait
from godotz.swarm.workflow.state import Checkpoint

CLOCK = ContextVar["Clock"]("clock")
"""That of the workflow under way."""


class Clock:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint

    @property
    def is_paused(self) -> bool:
        return self._checkpoint.paused.since is not None

    def now(self) -> float:
        """By the operator's times, since no worker may have been there when the pause began or ended."""
        paused = self._checkpoint.paused
        return (workflow.time() if paused.since is None else paused.since) - paused.seconds

    async def wait_condition(self, holds: Callable[[], bool], timeout: float | None) -> None:
        """Raises `TimeoutError`. A pause leaves the timer alone, and is made up for when that fires."""
        deadline = self.now() + (timeout or 0)
        while True:
            before = self._checkpoint.paused
            try:
                return await timed_wait.wait_condition(holds, timeout)
            except TimeoutError:
                if before == self._checkpoint.paused and not self.is_paused:
                    raise
            await workflow.wait_condition(lambda: holds() or not self.is_paused)
            if holds():
                return None
            timeout = max(deadline - self.now(), 0.001)

    async def until_resumed(self) -> None:
        while self.is_paused:
            await workflow.wait_condition(lambda: not self.is_paused)

    async def until_paused(self, timeout: float) -> None:
        with suppress(TimeoutError):
            await timed_wait.wait_condition(lambda: self.is_paused, timeout)
