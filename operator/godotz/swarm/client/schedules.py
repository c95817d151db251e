"""A Swarm's schedule on Temporal, under the id `<namespace>/<name>`."""

import math
from datetime import UTC, datetime, timedelta

from cachetools import TTLCache
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleState,
    ScheduleUpdate,
)
from temporalio.service import RPCError, RPCStatusCode

from godotz.api import Swarm
from godotz.api.values import digest
from godotz.errors import StalledError
from godotz.swarm.client.temporal_client import RPC_TIMEOUT, reaching_temporal
from godotz.swarm.payloads import CONTROL_QUEUE
from godotz.swarm.workflow.schedule_workflow import WORKFLOW, Tick

_OVERLAPS = {
    "Skip": ScheduleOverlapPolicy.SKIP,
    "Queue": ScheduleOverlapPolicy.BUFFER_ONE,
    "Replace": ScheduleOverlapPolicy.CANCEL_OTHER,
    "Allow": ScheduleOverlapPolicy.ALLOW_ALL,
}
# Temporal's default would make up for a year of downtime, with real money.
_CATCH_UP = timedelta(minutes=10)
# After this long, a Schedule that someone has deleted or paused on Temporal is put back at the next reconcile.
_CONFIRMED_SECONDS = 30


def cron_expressions(schedule: str) -> list[str]:
    """What makes Temporal run at the times at which a Kubernetes CronJob would.

    If both days are restricted, a CronJob runs on either, and Temporal only where they coincide.
    """
    schedule = schedule.replace("?", "*")  # which Temporal does not know
    if schedule.startswith("@"):
        return [schedule]
    minute, hour, day, month, weekday = schedule.split()
    if _is_any(day) or _is_any(weekday):
        return [schedule]
    return [f"{minute} {hour} {day} {month} *", f"{minute} {hour} * {month} {weekday}"]


def _is_any(field: str) -> bool:
    """To a CronJob, `*/2` and `1-31` are restrictions."""
    return any(part in ("*", "*/1") for part in field.split(","))


def _overlap(swarm: Swarm) -> str:
    """During a pause, which this reconcile has just noted, runs must neither pile up nor replace a paused one."""
    return "Skip" if swarm.status.holds("Paused") and swarm.spec.overlap != "Queue" else swarm.spec.overlap


class Schedules:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._confirmed: TTLCache[str, tuple[object, datetime]] = TTLCache(math.inf, _CONFIRMED_SECONDS)

    async def put(self, swarm: Swarm) -> datetime | None:
        """Returns the time of the next run. It does not ask Temporal about what that has just confirmed."""
        spec = swarm.spec
        id_ = f"{swarm.namespace}/{swarm.name}"
        settings = (swarm.metadata.generation, spec.schedule, spec.time_zone, _overlap(swarm), spec.suspend)
        confirmed, next_run = self._confirmed.get(id_, (None, None))
        if confirmed == settings and next_run and next_run > datetime.now(UTC):
            return next_run
        self._confirmed.pop(id_, None)
        next_run = await self._write(id_, swarm)
        if next_run:
            self._confirmed[id_] = (settings, next_run)
        return next_run

    async def _write(self, id_: str, swarm: Swarm) -> datetime | None:
        """Only if something differs."""
        spec = swarm.spec
        expressions = cron_expressions(spec.schedule or "")
        wanted = Schedule(
            ScheduleActionStartWorkflow(WORKFLOW, Tick(swarm.namespace, swarm.name), id=id_, task_queue=CONTROL_QUEUE),
            ScheduleSpec(cron_expressions=expressions, time_zone_name=spec.time_zone),
            SchedulePolicy(overlap=_OVERLAPS[_overlap(swarm)], catchup_window=_CATCH_UP),
            # Temporal rewrites a cron string, so the note says what it was made from.
            ScheduleState(note=digest([*expressions, spec.time_zone, _overlap(swarm)]), paused=spec.suspend),
        )
        handle = self._client.get_schedule_handle(id_)
        found = None
        with reaching_temporal(missing_is_fine=True):
            found = await handle.describe(rpc_timeout=RPC_TIMEOUT)
        if not found or (found.schedule.state.note, found.schedule.state.paused) != (wanted.state.note, spec.suspend):
            with reaching_temporal():
                try:
                    if found:
                        await handle.update(lambda _: ScheduleUpdate(wanted), rpc_timeout=RPC_TIMEOUT)
                    else:
                        await self._client.create_schedule(id_, wanted, rpc_timeout=RPC_TIMEOUT)
                except RPCError as error:
                    if error.status != RPCStatusCode.INVALID_ARGUMENT:
                        raise
                    await self.delete(id_)  # or the schedule that git no longer has would go on
                    raise StalledError("InvalidSchedule", f"schedule: {error}. Correct it or timeZone.") from None
                found = await handle.describe(rpc_timeout=RPC_TIMEOUT)
        return None if spec.suspend else next(iter(found.info.next_action_times), None)

    async def delete(self, id_: str) -> None:
        self._confirmed.pop(id_, None)
        with reaching_temporal(missing_is_fine=True):
            await self._client.get_schedule_handle(id_).delete(rpc_timeout=RPC_TIMEOUT)
