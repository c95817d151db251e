"""Tells the audit trail how a finished run's work was received, for `omc report`."""

import asyncio
import logging

from godotz.api.values import Json, short_hash
from godotz.audit.events import Event
from godotz.audit.spend import spend_on_route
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
_RETRY_SECONDS = 5


async def record(run_id: str, swarm: str, result: Result, context: Context, *, has_just_ended: bool) -> None:
    """At every reconcile of a settled run, so what a crash loses is told again. It never fails the reconcile."""
    if has_just_ended:
        context.recheck_in(_AFTER_STATUS_SECONDS)
        return
    try:
        if not context.audit.has_id(_entry_id(run_id, result)) and (
            event := await _entry(run_id, swarm, result, context)
        ):
            context.audit.record(event)
    except UnavailableError:
        context.recheck_in(_RETRY_SECONDS)
    except StalledError as error:
        log.warning("%s is left out of reports: %s", run_id, error)


async def record_before_deletion(run_id: str, swarm: str, result: Result, context: Context) -> None:
    """Through the spool, since no reconcile will tell of it again."""
    if context.audit.has_written(_entry_id(run_id, result)):
        return
    if event := await _entry(run_id, swarm, result, context):
        await Spool(context.store, context.seal).put(event)
        context.audit.record(event)


def _entry_id(run_id: str, result: Result) -> str:
    """Without the run's uid, which a restore changes."""
    return short_hash([run_id.rpartition("/")[0], "result", result.started_at and result.started_at.timestamp()], 32)


async def _entry(run_id: str, swarm: str, result: Result, context: Context) -> Event | None:
    """None for a trial, a run that never started, and one whose figures a restore has taken from its status."""
    if result.started_at is None or result.reason == "Interrupted":
        return None
    files = TallyFiles(context.store, run_id)
    if stored := await files.tally(context.seal):
        return stored
    grant = await files.grant(context.seal)
    if grant is None or grant.trial:
        return None
    lines = await lines_of_agents(files, grant, result, context.seal, await _before_escalating(run_id, grant, context))
    if not grant.parents:
        at_work = await _seconds_at_work(files, grant, result, sum(line.seconds for line in lines), context)
        lines.insert(0, line_of_run(grant, result, at_work))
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


async def _before_escalating(run_id: str, grant: Grant, context: Context) -> dict[str, float]:
    """What commands have spent on their first route. Those calls came first, so the trail has them by now."""
    trail = context.audit.trail
    return {
        id_: await asyncio.to_thread(spend_on_route, trail.engine, grant.lineage(run_id, id_), step.alias)
        for id_, step in grant.steps.items()
        if trail and step.cmd and step.alias and step.escalation
    }


async def _seconds_at_work(
    files: TallyFiles, grant: Grant, result: Result, of_agents: float, context: Context
) -> float:
    """From its start to its end, without its pauses and its waits for a person."""
    pauses = await files.pause_log(context.seal)
    paused = pauses.time_after(grant.issued_at) - pauses.time_after(result.finished_at)
    seconds = (result.finished_at - grant.issued_at - paused).total_seconds()
    execution = await context.temporal.describe(files.id)
    if execution is None or execution.progress.is_waiting:  # nobody has noted how long its last wait was
        return max(min(seconds, of_agents), 0)
    return max(seconds - execution.progress.seconds_waited, 0)
