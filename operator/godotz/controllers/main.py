"""`omc operator`: connects the backends, and runs the watches and the loop until one of them ends."""

import asyncio
from contextlib import AsyncExitStack, suppress
from typing import Any

import aiohttp
from redis import RedisError

from godotz.api.base import Ref
from godotz.controllers import gitsource, modelroute, sandbox, securitygate, swarm, swarmrun, tool, virtualkey, watch
from godotz.controllers.control import Control
from godotz.controllers.loop import Loop
from godotz.controllers.world import Backends, Controller
from godotz.errors import Unavailable
from godotz.gateway.idempotency import Replays
from godotz.gateway.ledger import Ledger
from godotz.gateway.redis_layout import connect
from godotz.gateway.registry import Registry
from godotz.git.checkouts import Checkouts
from godotz.kube import Kube
from godotz.settings import Setting, temporal_namespace
from godotz.store import Store
from godotz.swarm.engine import Engine
from godotz.swarm.schedules import Schedules
from godotz.tools.advisories import AdvisoryDatabase
from godotz.trust.seal import Seal

CONTROLLERS: list[Controller[Any]] = [
    module.CONTROLLER for module in (securitygate, sandbox, modelroute, virtualkey, tool, swarm, swarmrun, gitsource)
]
# A busy key's status is written at most this often.
_SPEND_REPORT_SECONDS = 1


async def serve(ready: asyncio.Event, stop: asyncio.Event) -> None:
    async with AsyncExitStack() as resources:
        backends = await _connect(resources)
        loop = Loop(CONTROLLERS, backends)
        await watch.prime(loop.cache, backends.kube)
        control = Control(loop.cache, backends).serve(Setting.TEMPORAL_ADDRESS.require(), temporal_namespace())
        jobs = [
            asyncio.create_task(job)
            for job in (
                loop.run(),
                watch.relist_periodically(loop.cache, backends.kube),
                _follow_spend(loop, backends),
                control,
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


async def _connect(resources: AsyncExitStack) -> Backends:
    redis = await resources.enter_async_context(connect(Setting.REDIS_URL.require()))
    engine = await Engine.connect(Setting.TEMPORAL_ADDRESS.require(), temporal_namespace())
    return Backends(
        kube=await resources.enter_async_context(Kube.connect()),
        registry=Registry(redis),
        ledger=Ledger(redis),
        replays=Replays(redis),
        engine=engine,
        schedules=Schedules(engine.client),
        store=Store(Setting.STORE_URL.require()),
        seal=Seal.from_file(Setting.SEAL_KEY_FILE.require()),
        advisories=AdvisoryDatabase(),
        checkouts=resources.enter_context(Checkouts()),
        http=await resources.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10))),
        gateway_url=Setting.GATEWAY_URL.require().rstrip("/"),
    )


async def _follow_spend(loop: Loop, backends: Backends) -> None:
    while True:
        with suppress(RedisError):
            async for key_id in backends.ledger.settled_keys():
                for ref in [Ref("VirtualKey", *key_id.split("/"))] if key_id else loop.cache.refs("VirtualKey"):
                    loop.wake(ref, after=_SPEND_REPORT_SECONDS)
        await asyncio.sleep(1)
