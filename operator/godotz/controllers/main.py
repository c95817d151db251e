"""`omc operator`: connects the backends, and runs the watches and the loop until one of them ends."""

import asyncio
import gc
import socket
import sys
import uuid
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

import aiohttp
import prometheus_client

from godotz.audit import bus
from godotz.audit.recorder import Recorder
from godotz.audit.trail import Trail
from godotz.clients.api_server import ApiServer
from godotz.clients.kube import Kube
from godotz.clients.object_store import open_store
from godotz.common.extras import Extra
from godotz.common.process import Address, listening
from godotz.common.settings import Setting, database_url
from godotz.controllers import modelroute, sandbox, securitygate, skill, swarm, tool
from godotz.controllers.alert import alert
from godotz.controllers.fleet import fleet, fleetnode
from godotz.controllers.gitsource import gitsource
from godotz.controllers.mutation import mutation
from godotz.controllers.repository import repository
from godotz.controllers.runtime import watch
from godotz.controllers.runtime.background import persist
from godotz.controllers.runtime.context import Backends, Controller
from godotz.controllers.runtime.leadership import Leadership
from godotz.controllers.runtime.listing import BUILT_IN, Lister
from godotz.controllers.runtime.loop import Loop
from godotz.controllers.runtime.metrics import ObjectMetrics
from godotz.controllers.services import restore_pause
from godotz.controllers.services.act_recorder import ActRecorder
from godotz.controllers.services.audit_writer import AuditWriter
from godotz.controllers.services.exporters import export
from godotz.controllers.services.ledger_checkpoints import LedgerCheckpointWriter
from godotz.controllers.services.output_readers import OutputReaders
from godotz.controllers.services.outputs_server import OutputServer
from godotz.controllers.services.team_reports import TeamReports
from godotz.controllers.services.temporal_worker import serve_control_queue
from godotz.controllers.services.tool_collector import keep_collected
from godotz.controllers.services.triggers import Triggers
from godotz.controllers.services.webhooks import Webhooks
from godotz.controllers.swarmrun import swarmrun
from godotz.controllers.virtualkey import virtualkey
from godotz.fleet.services import FleetServices
from godotz.forges.connections import Forges
from godotz.git import cache as git_cache
from godotz.git.checkouts import Checkouts
from godotz.ledger.call_log import CallLog
from godotz.ledger.checkpoints import LedgerState
from godotz.ledger.idempotency import Replays
from godotz.ledger.ledger import Ledger
from godotz.ledger.redis_layout import connect
from godotz.ledger.registry import Registry
from godotz.routing.price_feed import PriceFeed
from godotz.swarm.client.schedules import Schedules
from godotz.swarm.client.temporal_client import TemporalClient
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
        skill,
        repository,
        swarm,
        swarmrun,
        mutation,
        gitsource,
        alert,
    )
]
_STOP_SECONDS = 3


class Addresses(NamedTuple):
    health: Address | None
    outputs: Address | None
    webhooks: Address | None


async def serve(at: Addresses, ready: asyncio.Event, stop: asyncio.Event) -> None:
    """Every replica watches and answers requests. Only the leader acts."""
    _keep_pauses_short()
    if bus.url():
        Extra.NATS.require()
    trail = Trail(database_url())
    async with AsyncExitStack() as resources:
        backends = await _connect(resources, Setting.OUTPUTS_URL.require() if at.outputs else None)
        if not await restore_pause.wait_until_over(backends.kube, ready, stop):
            return
        loop = Loop(CONTROLLERS, backends)
        lister = Lister(loop.cache, backends.kube)
        await lister.prime()
        context = loop.context_of(None)
        audit_writer = AuditWriter(trail, context.objects, backends)
        triggers = Triggers(context, audit_writer)
        if at.outputs:
            readers = OutputReaders(await resources.enter_async_context(ApiServer(backends.kube.configuration)))
            outputs = OutputServer(loop.cache, backends, audit_writer.trail, readers)
            await resources.enter_async_context(listening(outputs.app(), at.outputs))
        if at.webhooks:
            await resources.enter_async_context(listening(Webhooks(context, triggers).app(), at.webhooks))
        # Only one process of a host can have that port.
        leadership = Leadership(backends.kube, f"{socket.gethostname()}/{at.health[1] if at.health else uuid.uuid4()}")
        resources.push_async_callback(leadership.release)
        ready.set()
        await _until_one_ends(
            watch.watch(loop.cache, lister, stop),
            *(watch.follow(selection, loop.cache, lister, backends.kube) for selection in BUILT_IN),
            audit_writer.write_own(),
            restore_pause.raise_when_begun(loop.cache),
            _lead(leadership, loop, backends, audit_writer, triggers),
        )


def _keep_pauses_short() -> None:
    # Among 10,000 objects, a collection of the young then takes 20 ms. A full one takes 0.4 s, so it is made rare.
    gc.set_threshold(20_000, 2, 200)
    # While a thread parses a commit, the event loop waits this long after each of its system calls.
    sys.setswitchinterval(0.001)


async def _lead(
    leadership: Leadership, loop: Loop, backends: Backends, audit_writer: AuditWriter, triggers: Triggers
) -> None:
    await leadership.acquire()
    prometheus_client.REGISTRY.register(ObjectMetrics(loop.cache))
    checkpoint_writer = LedgerCheckpointWriter(loop, backends)
    await _until_one_ends(
        leadership.keep(),
        ActRecorder(loop).record(),
        loop.run(),
        persist("pauses", loop.context_of(None).pauses.follow),
        checkpoint_writer.follow_spend(),
        checkpoint_writer.keep(),
        serve_control_queue(loop),
        audit_writer.collect(),
        export(audit_writer, backends.store, backends.seal),
        triggers.listen(),
        git_cache.keep_swept(),
        TeamReports(loop.cache, backends).keep(),
        keep_collected(loop.context_of(None)),
    )


async def _until_one_ends(*jobs: Coroutine[Any, Any, None]) -> None:
    """Ending is better than living on with a dead part: whatever supervises us starts afresh."""
    tasks = list(map(asyncio.create_task, jobs))
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=_STOP_SECONDS)  # one may miss its cancellation, and gets another at the exit
    for task in ended:
        task.result()


async def _connect(resources: AsyncExitStack, outputs_url: str | None) -> Backends:
    redis = await resources.enter_async_context(connect(Setting.REDIS_URL.require()))
    temporal = await TemporalClient.connect()
    store = open_store(Setting.STORE_URL.require())
    return Backends(
        kube=await resources.enter_async_context(Kube.connect()),
        registry=Registry(redis),
        ledger=Ledger(redis),
        replays=Replays(redis),
        calls=CallLog(redis),
        audit=Recorder(),
        temporal=temporal,
        schedules=Schedules(temporal.client),
        store=store,
        prices=PriceFeed(store),
        ledger_state=LedgerState(redis),
        outputs_url=outputs_url,
        seal=Seal.from_file(Setting.SEAL_KEY_FILE.require()),
        fleet=FleetServices(store),
        advisories=AdvisoryDatabase(),
        checkouts=resources.enter_context(Checkouts()),
        forges=await resources.enter_async_context(Forges()),
        http=await resources.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10))),
        gateway_url=Setting.GATEWAY_URL.require().rstrip("/"),
    )
