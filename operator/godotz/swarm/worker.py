"""`omc worker`: runs workflows and activities. It holds no Kubernetes, Redis or provider credentials."""

import asyncio
import logging
import os
import socket
import uuid
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from datetime import timedelta
from functools import partial
from typing import Any

import aiohttp
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from godotz.errors import Refusal, Unavailable
from godotz.sandbox.machine import Machine
from godotz.settings import Setting, temporal_namespace
from godotz.store import Store
from godotz.swarm import protocol
from godotz.swarm.activities import ModelActivities
from godotz.swarm.children import ChildActivities
from godotz.swarm.commands import CommandActivities
from godotz.swarm.inspections import InspectionActivities
from godotz.swarm.protocol import Task
from godotz.swarm.run_context import Runs
from godotz.swarm.slots import Slots
from godotz.swarm.tool_calls import ToolActivities
from godotz.swarm.tool_sessions import Sessions
from godotz.swarm.worker_info import WorkerInfo, this_system
from godotz.swarm.workflow import SwarmWorkflow
from godotz.swarm.workspace import Workspaces
from godotz.tools.workflow import InspectionWorkflow
from godotz.trust.seal import Seal

log = logging.getLogger(__name__)

_Activities = list[Callable[..., Any]]
# It must take from its own queue at once, or it would pass for dead. Its slots still bound what runs.
_OWN_QUEUE_SIZE = 10_000


async def serve(slots: int, sandboxes: int, roles: list[str], ready: asyncio.Event, stop: asyncio.Event) -> None:
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # a server's faults are reported with its run
    runs = Runs(
        Store(Setting.STORE_URL.require()),
        Seal.from_file(Setting.SEAL_KEY_FILE.require()),
        Setting.GATEWAY_URL.require(),
    )
    machine, info = await _probe(roles)
    client = await _connect(info)
    async with AsyncExitStack() as running:
        http = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(sock_connect=5), connector=aiohttp.TCPConnector(limit=0)
        )
        models, children = ModelActivities(runs, await running.enter_async_context(http)), ChildActivities(runs)
        plain: _Activities = [models.read_outline, models.call_model, models.reject]
        plain += [children.brief_child, children.collect_child]
        workers = list(_workers(client, protocol.TASK_QUEUE, info, SwarmWorkflow, plain, slots))
        if machine:
            own_queue, workspaces = f"{protocol.SANDBOX_QUEUE}/{uuid.uuid4().hex}", Workspaces(runs, machine)
            running.push_async_callback((sessions := Sessions(machine, runs.store, workspaces)).close)

            @activity.defn(name=protocol.FIND_HOST)
            async def find_host(_: Task) -> str:
                return own_queue

            caged: _Activities = [
                find_host,
                workspaces.merge,
                workspaces.combine,
                CommandActivities(runs, machine, workspaces).run_command,
                ToolActivities(runs, machine, sessions, workspaces).use_tool,
                InspectionActivities(runs, machine).inspect_tool,
            ]
            workers += _workers(client, protocol.SANDBOX_QUEUE, info, InspectionWorkflow, caged, sandboxes, own_queue)
        for worker in workers:
            await running.enter_async_context(worker)
        ready.set()
        await stop.wait()


def _workers(
    client: Client,
    queue: str,
    info: WorkerInfo,
    workflow: type,
    activities: _Activities,
    slots: int,
    own_queue: str = "",
) -> Iterator[Worker]:
    """One for the common queue, and one for each placement that this worker meets."""
    worker = partial(
        Worker,
        client,
        activities=activities,
        interceptors=[Slots(slots)],
        # A dead worker's runs wait this long before another takes them.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        # A cancellation arrives with the answer to a heartbeat.
        max_heartbeat_throttle_interval=timedelta(seconds=1),
    )
    for suffix in info.placements:
        yield worker(task_queue=queue + suffix, workflows=[] if suffix else [workflow], max_concurrent_activities=slots)
    if own_queue:
        yield worker(task_queue=own_queue, max_concurrent_activities=_OWN_QUEUE_SIZE)


async def _probe(roles: list[str]) -> tuple[Machine | None, WorkerInfo]:
    info = partial(WorkerInfo, name=f"{os.getpid()}@{socket.gethostname()}", system=this_system(), roles=roles)
    try:
        machine = await Machine.probe()
    except Refusal as refusal:
        log.warning("This worker takes model calls only. %s", refusal)
        return None, info(obstacle=refusal.message[:600])
    log.info("The sandbox works, with limits by %s.", machine.enforcement)
    return machine, info(enforcement=machine.enforcement)


async def _connect(info: WorkerInfo) -> Client:
    address = Setting.TEMPORAL_ADDRESS.require()
    try:
        return await Client.connect(address, namespace=temporal_namespace(), identity=info.identity)
    except RuntimeError:
        raise Unavailable("TemporalUnavailable", f"Temporal at {address} did not answer.") from None
