"""Whether a run is paused, and the log by which its time limits grow."""

from datetime import UTC, datetime, timedelta

from godotz.api import SwarmRun
from godotz.api.base import Ref
from godotz.api.names import PAUSE_NOTE
from godotz.controllers.runtime import pauses
from godotz.controllers.runtime.context import Context, Ready
from godotz.ledger.callers import hash_token
from godotz.pausing.records import Pause
from godotz.swarm.run.grant import LONGEST_WAIT, Grant
from godotz.swarm.run.pauses import PauseLog
from godotz.swarm.run.run_files import RunFiles

# The calls that were in flight have stored their replies by then.
_SECOND_LOOK = timedelta(hours=1)


def pause_of(run: SwarmRun, context: Context) -> Pause | None:
    """The cluster's, its namespace's, its own or that of a run above it. It sets the condition Paused too."""
    found = [pauses.pause_of(run.namespace, context.objects)]
    seen = set()
    name: str | None = run.name
    while name and name not in seen and (raw := context.objects.raw(Ref("SwarmRun", run.namespace, name))):
        seen.add(name)
        if own := Pause.of_run(raw):
            found.append(own)
            context.pauses.note_suspended(own.about)
        name = raw["spec"].get("parent")
    pause = next(filter(None, found), None)
    pauses.show(run, pause)
    return pause


async def drop_stale_note(run: SwarmRun, context: Context) -> None:
    """After a resume with kubectl, it would name the wrong person for the next pause."""
    raw = context.objects.raw(run.ref)
    if raw and not raw["spec"].get("suspend") and PAUSE_NOTE in raw["metadata"].get("annotations", {}):
        metadata = {"resourceVersion": raw["metadata"]["resourceVersion"], "annotations": {PAUSE_NOTE: None}}
        await context.objects.written(context.kube.merge(run.ref, {"metadata": metadata}))


async def updated_log(run: SwarmRun, grant: Grant, pause: Pause | None, context: Context) -> PauseLog:
    files = RunFiles(context.store, run.id)
    log = await files.pause_log(context.seal)
    if bool(pause) == bool(log.since):
        return log
    now = datetime.now(UTC)
    if log.since:
        log = PauseLog(ended=[*log.ended, (log.since, now)])
    else:
        # From when it was asked for, since the work may have stopped well before this reconcile had its turn.
        # Not so for a run's own pause, whose time is the team's word.
        asked_at = pause.at if pause and pause.at and pause.about.kind != "SwarmRun" else now
        log = PauseLog(ended=log.ended, since=min(max(asked_at, log.resumed_at or grant.issued_at), now))
    await files.put_pause_log(log, context.seal)
    return log


async def keep_replies(grant: Grant, log: PauseLog, context: Context) -> None:
    """A worker that was lost with a call in flight comes for its reply only after the pause."""
    await context.replays.extend(hash_token(grant.token), 2 * LONGEST_WAIT)
    is_young = log.since and datetime.now(UTC) - log.since < _SECOND_LOOK
    context.recheck_in((_SECOND_LOOK if is_young else LONGEST_WAIT).total_seconds())


async def in_force(pause: Pause, context: Context) -> Ready:
    await context.pauses.publish()
    return Ready("Paused", pause.message)
