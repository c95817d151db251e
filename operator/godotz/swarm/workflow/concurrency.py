"""Starts activities, and runs branches of the workflow side by side."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from godotz.swarm.payloads import PAUSED, Task
from godotz.swarm.workflow.clock import CLOCK, Clock
from godotz.swarm.workflow.state import Checkpoint

# A killed worker is noticed only when its heartbeat stops.
_HEARTBEAT = timedelta(seconds=5)
# For a lost worker or store. An activity retries the gateway by itself, within the agent's time.
_RETRY = RetryPolicy(initial_interval=timedelta(milliseconds=200), maximum_interval=timedelta(seconds=5))
# Activities keep their own time, and the run has a deadline.
_LONGEST_ACTIVITY = timedelta(days=31)
_LONGEST_LOCAL_ACTIVITY = timedelta(minutes=30)
_LONGEST_WAIT_FOR_SIGNAL_SECONDS = 60


async def run_activity(
    name: str,
    argument: object,
    result: type,
    task: Task | None = None,
    queue: str | None = None,
    queue_timeout: timedelta | None = None,
    heartbeat: timedelta = _HEARTBEAT,
) -> Any:
    """`queue_timeout` is how long it may lie in its queue. During a pause it waits here, and so holds no worker."""
    clock = CLOCK.get(Clock(Checkpoint()))
    patience = 1
    while True:
        await clock.until_resumed()
        try:
            with _own_failures():
                return await workflow.execute_activity(
                    name,
                    argument,
                    result_type=result,
                    task_queue=queue,
                    schedule_to_start_timeout=queue_timeout,
                    start_to_close_timeout=_LONGEST_ACTIVITY,
                    heartbeat_timeout=heartbeat,
                    retry_policy=_RETRY,
                    summary=str(task) if task else None,
                )
        except ApplicationError as error:
            if error.type != PAUSED:
                raise
        await clock.until_paused(patience)  # the worker may have heard of it first
        patience = min(2 * patience, _LONGEST_WAIT_FOR_SIGNAL_SECONDS)


async def run_local_activity(name: str, argument: object, result: type, task: Task) -> Any:
    """For what takes milliseconds: it runs in the workflow's own worker, with no trip through a queue."""
    with _own_failures():
        return await workflow.execute_local_activity(
            name,
            argument,
            result_type=result,
            start_to_close_timeout=_LONGEST_LOCAL_ACTIVITY,
            local_retry_threshold=timedelta(seconds=1),  # a longer pause is a timer, which holds up no other branch
            retry_policy=_RETRY,
            summary=str(task),
        )


@contextmanager
def _own_failures() -> Iterator[None]:
    try:
        yield
    except ActivityError as error:
        if isinstance(error.cause, ApplicationError):
            raise error.cause from None
        raise


async def gather_or_cancel(branches: Iterable[Awaitable[object]]) -> None:
    """The first failure stops the others."""
    await _until(asyncio.FIRST_EXCEPTION, branches)


async def race(*branches: Awaitable[object]) -> None:
    """The first to end stops the others."""
    await _until(asyncio.FIRST_COMPLETED, branches)


async def _until(ending: str, branches: Iterable[Awaitable[object]]) -> None:
    tasks = [asyncio.ensure_future(branch) for branch in branches]
    if not tasks:
        return
    try:
        done, pending = await workflow.wait(tasks, return_when=ending)
        for task in done:
            task.result()
    except (Exception, asyncio.CancelledError):  # not `finally`, which would also run when a worker drops the run
        await _stop(tasks)
        raise
    if pending:
        await _stop(tasks)


async def _stop(tasks: list[asyncio.Task[object]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
