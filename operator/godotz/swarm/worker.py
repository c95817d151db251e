"""`omc worker`: runs workflows and activities. It holds no Kubernetes, Redis or provider credentials."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack
from datetime import timedelta
from functools import partial
from typing import Any

import aiohttp
from temporalio.client import Client
from temporalio.worker import Worker

from godotz.errors import Refusal, Unavailable
from godotz.sandbox.machine import Machine
from godotz.settings import Setting, temporal_namespace
from godotz.store import Store
from godotz.swarm import protocol
from godotz.swarm.activities import ModelActivities
from godotz.swarm.commands import CommandActivities
from godotz.swarm.inspections import InspectionActivities
from godotz.swarm.run_context import Runs
from godotz.swarm.tool_calls import ToolActivities
from godotz.swarm.tool_sessions import Sessions
from godotz.swarm.worker_info import WorkerInfo
from godotz.swarm.workflow import SwarmWorkflow
from godotz.swarm.workspace import Workspaces
from godotz.tools.workflow import InspectionWorkflow
from godotz.trust.seal import Seal

log = logging.getLogger(__name__)


async def serve(slots: int, sandboxes: int, ready: asyncio.Event, stop: asyncio.Event) -> None:
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # a server's faults are reported with its run
    runs = Runs(
        Store(Setting.STORE_URL.require()),
        Seal.from_file(Setting.SEAL_KEY_FILE.require()),
        Setting.GATEWAY_URL.require(),
    )
    machine, info = await _probe()
    worker = partial(
        Worker,
        await _connect(info),
        # A dead worker's runs wait this long before another takes them.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        # A cancellation arrives with the answer to a heartbeat.
        max_heartbeat_throttle_interval=timedelta(seconds=1),
    )
    async with AsyncExitStack() as running:
        http = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(sock_connect=5), connector=aiohttp.TCPConnector(limit=0)
        )
        models = ModelActivities(runs, await running.enter_async_context(http))
        await running.enter_async_context(
            worker(
                task_queue=protocol.TASK_QUEUE,
                workflows=[SwarmWorkflow],
                activities=[models.read_outline, models.call_model, models.reject],
                max_concurrent_activities=slots,
            )
        )
        if machine:
            workspaces = Workspaces(runs, machine)
            running.push_async_callback((sessions := Sessions(machine, runs.store, workspaces)).close)
            activities: list[Callable[..., Any]] = [
                workspaces.merge,
                workspaces.combine,
                CommandActivities(runs, machine, workspaces).run_command,
                ToolActivities(runs, machine, sessions, workspaces).use_tool,
                InspectionActivities(runs, machine).inspect_tool,
            ]
            await running.enter_async_context(
                worker(
                    task_queue=protocol.SANDBOX_QUEUE,
                    workflows=[InspectionWorkflow],
                    activities=activities,
                    max_concurrent_activities=sandboxes,
                )
            )
        ready.set()
        await stop.wait()


async def _probe() -> tuple[Machine | None, WorkerInfo]:
    name = f"{os.getpid()}@{socket.gethostname()}"
    try:
        machine = await Machine.probe()
    except Refusal as refusal:
        log.warning("This worker takes model calls only. %s", refusal)
        return None, WorkerInfo(name=name, obstacle=refusal.message[:600])
    log.info("The sandbox works, with limits by %s.", machine.enforcement)
    return machine, WorkerInfo(name=name, enforcement=machine.enforcement)


async def _connect(info: WorkerInfo) -> Client:
    address = Setting.TEMPORAL_ADDRESS.require()
    try:
        return await Client.connect(address, namespace=temporal_namespace(), identity=info.identity)
    except RuntimeError:
        raise Unavailable("TemporalUnavailable", f"Temporal at {address} did not answer.") from None
