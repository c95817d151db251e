"""Tells the audit trail how a finished run's work was received, for `omc report`."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial

from redis import RedisError

from godotz.api.values import Json, short_hash
from godotz.audit.events import Event
from godotz.audit.spend import ModelUse, models_called
from godotz.audit.spool import Spool
from godotz.controllers.runtime.context import Context
from godotz.errors import StalledError, UnavailableError
from godotz.results.files import TallyFiles
from godotz.results.tally import line_of_run, lines_of_agents
from godotz.results.verdicts import outcome_of_run
from godotz.swarm.run.grant import Grant
from godotz.swarm.run.records import Result

log = logging.getLogger(__name__)

# A large run takes a while to read, and whoever waits for its status should not wait for that.
_AFTER_STATUS_SECONDS = 0.2
_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 60


async def record(run_id: str, swarm: str, result: Result, context: Context, *, has_just_ended: bool) -> None:
    """At every reconcile of a settled run, so what a crash loses is told again. It never fails the reconcile."""
    if has_just_ended:
        context.recheck_in(_AFTER_STATUS_SECONDS)
        return
    if context.audit.has(_entry_id(run_id, result)):
        return
    try:
        with _left_out_if_unreadable(run_id):
            if event := await _entry(run_id, swarm, result, context, can_wait=True):
                context.audit.record(event)
    except (UnavailableError, RedisError):
        # By its age, so that in an outage thousands of old runs do not crowd out those under way.
        age = (datetime.now(UTC) - result.finished_at).total_seconds()
        context.recheck_in(min(max(age, _FIRST_RETRY_SECONDS), _LONGEST_RETRY_SECONDS))


async def record_before_deletion(run_id: str, swarm: str, result: Result, context: Context) -> None:
    """Through the spool, since no reconcile will tell of it again."""
    if context.audit.has_written(_entry_id(run_id, result)):
        return
    with _left_out_if_unreadable(run_id):
        if event := await _entry(run_id, swarm, result, context, can_wait=False):
            await Spool(context.store, context.seal).put(event)
            context.audit.record(event)


@contextmanager
def _left_out_if_unreadable(run_id: str) -> Iterator[None]:
    """Records that make no sense must not keep a run from expiring, or from being deleted."""
    try:
        yield
    except (StalledError, LookupError, ValueError) as error:
        log.warning("%s is left out of reports: %r", run_id, error)


def _entry_id(run_id: str, result: Result) -> str:
    """Without the run's uid, which a restore changes."""
    return short_hash([run_id.rpartition("/")[0], "result", result.started_at and result.started_at.timestamp()], 32)


async def _entry(run_id: str, swarm: str, result: Result, context: Context, *, can_wait: bool) -> Event | None:
    """None for a trial, a run that never started, and one whose figures a restore has taken from its status."""
    if result.started_at is None or result.reason == "Interrupted":
        return None
    files = TallyFiles(context.store, run_id)
    if stored := await files.tally(context.seal):
        return stored
    grant = await files.grant(context.seal)
    if grant is None or grant.trial:
        return None
    models_of = partial(_models_of, run_id, grant, result, context, can_wait)
    # First, so that the records are not read in vain while Temporal is away.
    execution = None if grant.parents else await context.temporal.describe(run_id)
    lines = await lines_of_agents(files, grant, result, context.seal, models_of)
    if not grant.parents:
        at_work = await _seconds_since_start(files, grant, result, context)
        if execution is None or execution.progress.is_waiting:  # nobody has noted how long its last wait was
            at_work = min(at_work, sum(line.seconds for line in lines))
        else:
            at_work -= execution.progress.seconds_waited
        lines.insert(0, line_of_run(grant, result, max(at_work, 0)))
    details: Json = {"swarm": swarm, "lines": [line.model_dump(exclude_defaults=True) for line in lines]}
    if result.delivered and result.delivered.pull_request:
        details["pullRequest"] = result.delivered.pull_request
    namespace, name, _ = run_id.split("/")
    event = Event(
        id=_entry_id(run_id, result),
        kind="result",
        outcome=outcome_of_run(result).capitalize(),
        at=result.finished_at,
        namespace=namespace,
        subject=f"SwarmRun/{name}",
        lineage=grant.lineage(run_id),
        details=details,
    )
    await files.put_tally(event, context.seal)
    return event


async def _models_of(
    run_id: str, grant: Grant, result: Result, context: Context, can_wait: bool, agent: str
) -> list[ModelUse]:
    """A call reaches the trail a moment after its end. A deletion makes do with what is there."""
    trail, lineage = context.audit.trail, grant.lineage(run_id, agent)
    if not can_wait:
        with suppress(UnavailableError):
            return await asyncio.to_thread(models_called, trail.engine, lineage) if trail else []
        return []
    unwritten = await context.calls.oldest()
    if trail is None or (unwritten and unwritten.at <= result.finished_at):
        raise UnavailableError("DatabaseUnavailable", "The audit trail does not have the run's model calls yet.")
    return await asyncio.to_thread(models_called, trail.engine, lineage)


async def _seconds_since_start(files: TallyFiles, grant: Grant, result: Result, context: Context) -> float:
    """To its end, without its pauses."""
    pauses = await files.pause_log(context.seal)
    paused = pauses.time_after(grant.issued_at) - pauses.time_after(result.finished_at)
    return (result.finished_at - grant.issued_at - paused).total_seconds()
