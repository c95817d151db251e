"""How long a run may last, which bounds the life of its key too."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from godotz.swarm.payloads import Approval, Progress
from godotz.swarm.run.grant import LONGEST_WAIT, Grant
from godotz.swarm.run.pauses import PauseLog
from godotz.swarm.run.session_files import SessionFiles
from godotz.trust.seal import Seal

# The workflow times itself out. This much later the operator steps in, for a run that no worker took.
_GRACE = timedelta(seconds=10)
# The workflow first turns their unfinished edits into a patch.
_GRACE_FOR_SESSIONS = timedelta(minutes=2)
_DAY = timedelta(days=1)


class Deadline(NamedTuple):
    at: datetime
    message: str


async def next_deadline(
    grant: Grant, progress: Progress, pauses: PauseLog, files: SessionFiles, seal: Seal
) -> Deadline | None:
    """None while it waits only for sign-offs, questions or children, which time out by themselves."""
    paused = pauses.time_after(grant.issued_at)
    deadlines = []
    grace = _GRACE_FOR_SESSIONS if any(step.harness for step in grant.steps.values()) else _GRACE
    if not progress.is_waiting:
        message = (
            f"The run did not end within {grant.seconds} s. Check that a worker is running, or raise budget.seconds."
        )
        deadlines.append(
            Deadline(grant.deadline + timedelta(seconds=progress.seconds_waited) + paused + grace, message)
        )
    message = f"The run waited {LONGEST_WAIT.days} days for approvals."
    tool_approvals = [each for each in progress.approvals if not grant.steps[each.task.agent].sign_off]
    if not _has_waits_that_time_out(grant):
        deadlines.append(Deadline(grant.last_moment + paused + grace, message))
    elif tool_approvals and (asked_at := await _asked_at(tool_approvals[0], grant, files, seal)):
        deadlines.append(Deadline(asked_at + LONGEST_WAIT + pauses.time_after(asked_at), message))
    return min(deadlines, key=lambda deadline: deadline.at, default=None)


def key_expiry(grant: Grant, pauses: PauseLog) -> datetime:
    """In a pause or with sign-offs or questions a run has no last moment, so each look prolongs its key."""
    if not (pauses.since or _has_waits_that_time_out(grant)):
        return grant.last_moment + pauses.time_after(grant.issued_at) + 2 * _GRACE
    # In whole days, so that Redis is written once a day at most.
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return today + 2 * _DAY + LONGEST_WAIT + timedelta(seconds=grant.seconds)


async def _asked_at(approval: Approval, grant: Grant, files: SessionFiles, seal: Seal) -> datetime | None:
    step = grant.steps[approval.task.agent]
    if step.may_ask and await files.question(approval.task, approval.id, seal):
        return None
    if step.harness:
        return (await files.asked_call(approval, seal)).at
    call = await files.call(approval.task, approval.turn)
    return call.finished_at if call else None


def _has_waits_that_time_out(grant: Grant) -> bool:
    return grant.version > 1 and any(step.sign_off or step.may_ask or step.child for step in grant.steps.values())
