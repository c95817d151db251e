"""`omc operator`: connects the backends, and runs the watches and the loop until one of them ends."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any

import aiohttp
import prometheus_client

from godotz.audit.recorder import Recorder
from godotz.audit.trail import Trail
from godotz.controllers import (
    fleet,
    fleetnode,
    gitsource,
    modelroute,
    mutation,
    sandbox,
    securitygate,
    swarm,
    swarmrun,
    tool,
    virtualkey,
    watch,
)
from godotz.controllers.audit_keeper import AuditKeeper
from godotz.controllers.control import Control
from godotz.controllers.ledger_keeper import LedgerKeeper
from godotz.controllers.loop import Loop
from godotz.controllers.metrics import ObjectMetrics
from godotz.controllers.outputs import OutputServer
from godotz.controllers.relays import relay
from godotz.controllers.triggers import Triggers
from godotz.controllers.webhooks import Webhooks
from godotz.controllers.world import Backends, Controller
from godotz.errors import Unavailable
from godotz.fleet.services import FleetServices
from godotz.gateway.call_log import CallLog
from godotz.gateway.checkpoints import LedgerState
from godotz.gateway.idempotency import Replays
from godotz.gateway.ledger import Ledger
from godotz.gateway.price_feed import PriceFeed
from godotz.gateway.redis_layout import connect
from godotz.gateway.registry import Registry
from godotz.git.checkouts import Checkouts
from godotz.kube import Kube
from godotz.service import Address, listening
from godotz.settings import Setting, database_url
from godotz.store import Store
from godotz.swarm.engine import Engine
from godotz.swarm.schedules import Schedules
from godotz.tools.advisories import AdvisoryDatabase
from godotz.trust.seal import Seal

CONTROLLERS: list[Controller[Any]] = [
    module.CONTROLLER
    for module in (
        securitygate,
        sandbox,
        fleet,
        fleetnode,
        modelroute,
        virtualkey,
        tool,
        swarm,
        swarmrun,
        mutation,
        gitsource,
    )
]


async def serve(
    outputs_at: Address | None, webhooks_at: Address | None, ready: asyncio.Event, stop: asyncio.Event
) -> None:
    async with AsyncExitStack() as resources:
        backends = await _connect(resources, Setting.OUTPUTS_URL.require() if outputs_at else None)
        loop = Loop(CONTROLLERS, backends)
        await watch.prime(loop.cache, backends.kube)
        control = Control(loop, backends).serve()
        keeper = LedgerKeeper(loop, backends)
        world = loop.world_of(None)
        auditor = AuditKeeper(Trail(database_url()), world.objects, backends)
        triggers = Triggers(world, auditor)
        prometheus_client.REGISTRY.register(ObjectMetrics(loop.cache))
        if outputs_at:
            await resources.enter_async_context(
                listening(OutputServer(loop.cache, backends, auditor.trail).app(), outputs_at)
            )
        if webhooks_at:
            await resources.enter_async_context(listening(Webhooks(world, triggers).app(), webhooks_at))
        jobs = [
            asyncio.create_task(job)
            for job in (
                loop.run(),
                watch.relist_periodically(loop.cache, backends.kube),
                keeper.follow_spend(),
                keeper.keep(),
                control,
                auditor.run(),
                relay(auditor, backends.store),
                triggers.listen(),
            )
        ]
        for job in jobs:
            job.add_done_callback(lambda _: stop.set())
        ready.set()
        try:
            await watch.watch(loop.cache, stop)
        finally:
            for job in jobs:
                job.cancel()
            endings = await asyncio.gather(*jobs, return_exceptions=True)
        # Ending is better than living on with a dead part: whatever supervises us starts afresh.
        if failure := next((ending for ending in endings if isinstance(ending, Exception)), None):
            raise Unavailable("InternalError", f"A part of the operator failed: {failure!r}") from failure


async def _connect(resources: AsyncExitStack, outputs_url: str | None) -> Backends:
    redis = await resources.enter_async_context(connect(Setting.REDIS_URL.require()))
    engine = await Engine.connect()
    store = Store(Setting.STORE_URL.require())
    return Backends(
        kube=await resources.enter_async_context(Kube.connect()),
        registry=Registry(redis),
        ledger=Ledger(redis),
        replays=Replays(redis),
        calls=CallLog(redis),
        audit=Recorder(),
        engine=engine,
        schedules=Schedules(engine.client),
        store=store,
        prices=PriceFeed(store),
        ledger_state=LedgerState(redis),
        outputs_url=outputs_url,
        seal=Seal.from_file(Setting.SEAL_KEY_FILE.require()),
        fleet=FleetServices(store),
        advisories=AdvisoryDatabase(),
        checkouts=resources.enter_context(Checkouts()),
        http=await resources.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10))),
        gateway_url=Setting.GATEWAY_URL.require().rstrip("/"),
    )
