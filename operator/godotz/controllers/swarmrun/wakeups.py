"""When a run is looked at again. One that only waits is woken by its history, its spec, its policy or a deadline."""

from datetime import UTC, datetime
from functools import partial

from godotz.api import SwarmRun
from godotz.api.base import Ref
from godotz.controllers.runtime.context import Context
from godotz.swarm.client.history_watch import QUIET_AFTER_SECONDS
from godotz.swarm.client.temporal_client import Execution
from godotz.swarm.payloads import progress_seconds
from godotz.swarm.run.grant import LONGEST_WAIT, Grant

# A command spends, and needs its policy lease, with no event in the history.
_COMMAND_SECONDS = 2
_LONGEST_PAUSE_BEFORE_START_SECONDS = 30


def plan_next_look(run: SwarmRun, grant: Grant, execution: Execution | None, context: Context) -> None:
    soonest = progress_seconds(len(grant.steps))
    if execution is None:  # a child whose parent is about to start it has no history to watch
        age = (datetime.now(UTC) - grant.issued_at).total_seconds()
        context.recheck_in(min(max(soonest, age), _LONGEST_PAUSE_BEFORE_START_SECONDS))
        return
    quiet_seconds = context.temporal.watch(execution, partial(context.wake, run.ref))
    context.recheck_in(LONGEST_WAIT.total_seconds())  # before its key expires
    if quiet_seconds < QUIET_AFTER_SECONDS:
        context.recheck_in(soonest)
    elif execution.activities.has_command and not run.status.holds("Paused"):
        context.recheck_in(max(soonest, _COMMAND_SECONDS))
    elif execution.activities.has_unexplained:
        # No event says that a worker has taken one, or that it has met an outage. Each pause is twice the last.
        context.recheck_in(max(soonest, quiet_seconds))


def follow_parent(run: SwarmRun, context: Context) -> None:
    """A parent that ends wakes its children, which end with it."""
    if run.spec.parent:
        context.objects.raw(Ref("SwarmRun", run.namespace, run.spec.parent), "readiness")


def wake_parent(run: SwarmRun, context: Context) -> None:
    """What a child spends is its parent's cost too. After a pause, so that many children cause one look."""
    if run.spec.parent:
        context.wake(Ref("SwarmRun", run.namespace, run.spec.parent), after=progress_seconds(1))
