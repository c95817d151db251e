"""The operator's worker on `godotz-control`, through which a Schedule creates SwarmRuns."""

import asyncio
from contextlib import suppress

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from godotz.api import Swarm, SwarmRun
from godotz.api.base import Ref
from godotz.controllers.cache import Cache
from godotz.controllers.objects import Objects
from godotz.controllers.policy import Policy
from godotz.controllers.swarm import new_run
from godotz.kube import Kube, Rejected
from godotz.swarm.schedule_workflow import CANCEL, CONTROL_QUEUE, SEE_THROUGH, ScheduledRun, Tick

_SLOTS = 10_000


class Scheduler:
    def __init__(self, cache: Cache, kube: Kube) -> None:
        self._cache = cache
        self._kube = kube

    async def serve(self, address: str, namespace: str) -> None:
        while True:
            with suppress(RuntimeError):  # Temporal is not there yet, which holds up nothing else
                client = await Client.connect(address, namespace=namespace)
                break
            await asyncio.sleep(1)
        activities = [self.see_through, self.cancel]
        async with Worker(
            client,
            task_queue=CONTROL_QUEUE,
            workflows=[ScheduledRun],
            activities=activities,
            max_concurrent_activities=_SLOTS,
        ):
            await asyncio.Future()

    @activity.defn(name=SEE_THROUGH)
    async def see_through(self, tick: Tick) -> None:
        """The Swarm in force decides whether there is a run, whoever has started this workflow."""
        ref, owner = Ref("SwarmRun", tick.namespace, tick.run), Ref("Swarm", tick.namespace, tick.swarm)
        # After a restart, a run that someone has deleted is not created again.
        if not (self._cache.entry(ref) or activity.info().heartbeat_details):
            swarm = Policy(Objects(self._cache, self._kube, owner)).in_force(Swarm, owner)
            if swarm and swarm.spec.schedule and not swarm.spec.suspend:
                self._cache.observe(await self._kube.create(new_run(swarm, ref)))
        while (entry := self._cache.entry(ref)) and not SwarmRun.parse(entry.raw).is_finished:
            activity.heartbeat(tick.run)
            await asyncio.sleep(0.5)

    @activity.defn(name=CANCEL)
    async def cancel(self, tick: Tick) -> None:
        with suppress(Rejected):
            await self._kube.merge(Ref("SwarmRun", tick.namespace, tick.run), {"spec": {"cancel": True}})
