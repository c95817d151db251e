"""Waits out an outage between an activity's attempts, where it holds no worker's slot and survives any restart.

Temporal keeps the pause, and hands the heartbeat's details to the next attempt. None of this enters a history.
"""

import math
import time
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta

from pydantic import TypeAdapter
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from godotz.clients.temporal import WAITS_FOR, set_heartbeat_details
from godotz.errors import GodotzError
from godotz.swarm.client.backoff import Backoff, TemporaryError
from godotz.swarm.payloads import Task, Turn
from godotz.swarm.run.records import Call
from godotz.worker.agent.model_request import ModelRequest
from godotz.worker.pause_watch import PausedError
from godotz.worker.run_context import Run

_BACKOFF = TypeAdapter(Backoff)
_LONGEST_SENTENCE = 400
# To fail in the provider's words before the workflow ends the run in its own.
_RUN_MARGIN_SECONDS = 2


class RetryLater(Exception):
    def __init__(self, sentence: str, pause: float) -> None:
        self.failure = ApplicationError(
            sentence,
            type="Waiting",
            next_retry_delay=timedelta(seconds=pause),
            category=ApplicationErrorCategory.BENIGN,
        )
        """For the activity to raise."""


async def ask_or_retry_later(request: ModelRequest, turn: Turn, run: Run) -> Call:
    backoff = Backoff()
    if details := activity.info().heartbeat_details:
        set_heartbeat_details(*details)
        backoff = _BACKOFF.validate_python(details[0].get("backoff", {}))
    began = time.monotonic()
    try:
        return await request.ask(backoff)
    except TemporaryError as error:
        if error.is_pause:
            raise PausedError from None
        seconds = time.monotonic() - began
        if request.has_progressed:
            backoff = replace(backoff, failures=0, paid_tries=0)
        agent_left = turn.seconds_left - backoff.seconds - seconds
        backoff = backoff.after(error, seconds, agent_left, await seconds_left_of(run))
        sentence = waiting_sentence(turn.task, error, backoff)
        set_heartbeat_details({WAITS_FOR: sentence, "backoff": asdict(backoff)})
        raise RetryLater(sentence, backoff.pause) from None


def waiting_sentence(task: Task, error: TemporaryError, backoff: Backoff) -> str:
    return f"Agent '{task.agent}' waits for {error.waits_for}. {backoff.last_answer}"[:_LONGEST_SENTENCE]


async def seconds_left_of(run: Run) -> float:
    """Of the run, if a worker can tell. Only the workflow knows how long it has waited for a person, or to start."""
    grant = run.grant
    try:
        paused = (await run.files.pause_log(run.seal)).time_after(grant.issued_at)
    except GodotzError:
        return math.inf
    left = (grant.deadline + paused - datetime.now(UTC)).total_seconds()
    return left - _RUN_MARGIN_SECONDS if left > 0 and grant.last_moment == grant.deadline else math.inf
