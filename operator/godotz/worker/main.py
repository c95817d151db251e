"""`omc worker`: runs workflows and activities. It holds no Kubernetes, Redis or provider credentials."""

import asyncio
import logging
import os
import socket
import uuid
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

import aiohttp
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import FixedSizeSlotSupplier, UnsandboxedWorkflowRunner, Worker, WorkerTuner

from godotz.clients import temporal
from godotz.clients.object_store import open_store
from godotz.common.settings import Setting
from godotz.errors import StalledError, UnavailableError
from godotz.sandbox.runner import SandboxRunner
from godotz.swarm import payloads
from godotz.swarm.client.cordon import CordonWatch
from godotz.swarm.client.worker_info import WorkerInfo, this_system
from godotz.swarm.payloads import Task
from godotz.swarm.workflow.workflow import SwarmWorkflow
from godotz.tools.workflow import InspectionWorkflow
from godotz.trust.seal import Seal
from godotz.worker.activities.children import ChildActivities
from godotz.worker.activities.choices import ChoiceActivities
from godotz.worker.activities.commands import CommandActivities
from godotz.worker.activities.expressions import ExpressionActivities
from godotz.worker.activities.failures import FailureActivities
from godotz.worker.activities.inspections import InspectionActivities
from godotz.worker.activities.model_calls import ModelActivities
from godotz.worker.activities.plans import PlanActivities
from godotz.worker.activities.sessions import SessionActivities
from godotz.worker.activities.sign_offs import SignOffActivities
from godotz.worker.activities.tool_calls import ToolActivities
from godotz.worker.agent.sandboxed_tools import SandboxedTools
from godotz.worker.agent.tool_sessions import Sessions
from godotz.worker.run_context import Runs
from godotz.worker.slots import QueueSlots, Slots
from godotz.worker.workspace.cache import Sweeper
from godotz.worker.workspace.workspace import Workspaces

log = logging.getLogger(__name__)

_Activities = list[Callable[..., Any]]
# It must take from its own queue at once, or it would pass for dead. Its slots still bound what runs.
_OWN_QUEUE_SIZE = 10_000
_EAGER_ACTIVITIES = 32
_FROZEN_FOR_EACH_SANDBOX = 3
# The SDK's own default.
_OTHER_TASKS = FixedSizeSlotSupplier(100)


@dataclass(frozen=True)
class QueueWorker:
    """One kind of work, which has a queue for all workers and one for each placement."""

    queue: str
    workflow: type
    activities: list[Callable[..., Any]]
    size: int
    slots: Slots
    own_queue: str = ""

    @property
    def queues(self) -> list[str]:
        """One for each version of runs."""
        return [payloads.versioned_queue(self.queue, version) for version in range(1, payloads.VERSION + 1)]


async def serve(
    slots: int, sandboxes: int, roles: list[str], requires_sandbox: bool, ready: asyncio.Event, stop: asyncio.Event
) -> None:
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # a server's faults are reported with its run
    runs = Runs(open_store(Setting.STORE_URL.require()), Seal.from_environment(), Setting.GATEWAY_URL.require())
    runner, info = await _probe(roles)
    client = await _connect(info)
    cordon = CordonWatch()
    async with AsyncExitStack() as resources:
        timeout = aiohttp.ClientTimeout(sock_connect=5)
        connector = aiohttp.TCPConnector(limit=0)
        http = await resources.enter_async_context(aiohttp.ClientSession(timeout=timeout, connector=connector))
        queue_workers = [
            _for_models(runs, http, slots, resources),
            *([_for_sandboxes(runs, http, runner, sandboxes, resources)] if runner else []),
        ]

        def busy() -> int:
            return sum(len(queue_worker.slots.taken) for queue_worker in queue_workers)

        for queue_worker in queue_workers if cordon.node else ():
            # A canary is judged while it is cordoned, so its first pulse must show that it could work.
            trial = f"{queue_worker.queue}/trial"
            async with _worker(client, replace(queue_worker, queue=trial), trial):
                pass
        following = asyncio.create_task(cordon.follow(runs.store, busy, client.service_client.check_health))
        resources.callback(following.cancel)
        resources.callback(asyncio.create_task(Sweeper().keep_swept()).cancel)
        if runner or not requires_sandbox:
            ready.set()
        else:
            log.error("This worker stays unready, since it has no sandbox. `omc doctor --process worker` says why.")
        while not stop.is_set():
            await _either(stop, cordon.is_lifted)
            if not stop.is_set():
                await _poll(client, queue_workers, info, cordon, stop)


def _for_models(runs: Runs, http: aiohttp.ClientSession, size: int, resources: AsyncExitStack) -> QueueWorker:
    models = ModelActivities(runs, http)
    children = ChildActivities(runs)
    choices = ChoiceActivities(runs)
    sign_offs = SignOffActivities(runs)
    expressions = ExpressionActivities(runs)
    resources.push_async_callback(expressions.close)
    activities: _Activities = [
        PlanActivities(runs).read_outline,
        models.call_model,
        models.reject,
        ToolActivities(runs, http).use_tool,
        FailureActivities(runs).record_failure,
        expressions.select_work,
        expressions.check_until,
        sign_offs.request_sign_off,
        sign_offs.collect_sign_off,
        children.brief_child,
        children.collect_child,
        choices.recall_choice,
        choices.adopt_attempt,
    ]
    return QueueWorker(payloads.TASK_QUEUE, SwarmWorkflow, activities, size, Slots(size))


def _for_sandboxes(
    runs: Runs, http: aiohttp.ClientSession, runner: SandboxRunner, size: int, resources: AsyncExitStack
) -> QueueWorker:
    own_queue = f"{payloads.SANDBOX_QUEUE}/{uuid.uuid4().hex}"

    @activity.defn(name=payloads.FIND_HOST)
    async def find_host(_: Task) -> str:
        return own_queue

    activities = [find_host, *sandbox_activities(runs, http, runner, resources)]
    slots = Slots(size, most_frozen=_FROZEN_FOR_EACH_SANDBOX * size)
    return QueueWorker(payloads.SANDBOX_QUEUE, InspectionWorkflow, activities, size, slots, own_queue)


def sandbox_activities(
    runs: Runs, http: aiohttp.ClientSession, runner: SandboxRunner, resources: AsyncExitStack
) -> _Activities:
    workspaces = Workspaces(runs, runner)
    tool_sessions = Sessions(runner, runs.store, workspaces)
    resources.push_async_callback(tool_sessions.close)
    tools = ToolActivities(runs, http, SandboxedTools(runner, tool_sessions, workspaces))
    sessions = SessionActivities(runs, http, runner, workspaces, tools, tool_sessions)
    return [
        workspaces.merge,
        workspaces.combine,
        CommandActivities(runs, runner, workspaces).run_command,
        sessions.run_session,
        sessions.keep_edits,
        tools.use_tool,
        InspectionActivities(runs, runner).inspect_tool,
    ]


async def _poll(
    client: Client, queue_workers: list[QueueWorker], info: WorkerInfo, cordon: CordonWatch, stop: asyncio.Event
) -> None:
    """Polls until it is told not to. Work under way is then finished, unless the process is to stop."""
    common = [
        _worker(client, queue_worker, queue + suffix)
        for queue_worker in queue_workers
        for queue in queue_worker.queues
        for suffix in info.placements
    ]
    own = [
        _worker(client, queue_worker, queue_worker.own_queue)
        for queue_worker in queue_workers
        if queue_worker.own_queue
    ]
    cordon.is_polling = True
    async with asyncio.TaskGroup() as group:
        for worker in (*common, *own):
            group.create_task(worker.run())
        await _either(stop, cordon.is_cordoned)
        giving_up = group.create_task(_give_up_on(stop, queue_workers))
        await asyncio.gather(*(worker.shutdown() for worker in common))
        # The agents of a shared workspace may wait for each other, so all stay here until none is at work.
        while any(queue_worker.slots.taken for queue_worker in queue_workers) and not stop.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        await asyncio.gather(*(worker.shutdown() for worker in own))
        giving_up.cancel()
    cordon.is_polling = False


async def _give_up_on(stop: asyncio.Event, queue_workers: list[QueueWorker]) -> None:
    await stop.wait()
    while True:  # a poll that was open may still bring a task
        for queue_worker in queue_workers:
            queue_worker.slots.give_up()
        await asyncio.sleep(1)


async def _either(*events: asyncio.Event) -> None:
    _, pending = await asyncio.wait(
        [asyncio.create_task(each.wait()) for each in events], return_when=asyncio.FIRST_COMPLETED
    )
    for task in pending:
        task.cancel()


def _worker(client: Client, queue_worker: QueueWorker, queue: str) -> Worker:
    return Worker(
        client,
        task_queue=queue,
        workflows=[queue_worker.workflow] if queue in queue_worker.queues else [],
        activities=queue_worker.activities,
        interceptors=[queue_worker.slots],
        workflow_runner=UnsandboxedWorkflowRunner(),  # import-linter keeps the workflows pure, at no cost for each run
        **_limits(queue_worker, queue),
        # Each one that starts with its workflow's task saves Temporal a trip through the queue, and a write.
        max_eager_activity_reservations_per_workflow_task=_EAGER_ACTIVITIES,
        graceful_shutdown_timeout=timedelta(days=31),
        # A dead worker's runs wait this long before another takes them.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        # A cancellation arrives with the answer to a heartbeat.
        max_heartbeat_throttle_interval=timedelta(seconds=1),
    )


def _limits(queue_worker: QueueWorker, queue: str) -> dict[str, Any]:
    if queue == queue_worker.own_queue:
        return {"max_concurrent_activities": _OWN_QUEUE_SIZE}
    if not queue_worker.slots.most_frozen:
        return {"max_concurrent_activities": queue_worker.size}
    tuner = WorkerTuner.create_composite(
        activity_supplier=QueueSlots(queue_worker.slots),
        workflow_supplier=_OTHER_TASKS,
        local_activity_supplier=_OTHER_TASKS,
        nexus_supplier=_OTHER_TASKS,
    )
    return {"tuner": tuner}


async def _probe(roles: list[str]) -> tuple[SandboxRunner | None, WorkerInfo]:
    name = f"{os.getpid()}@{socket.gethostname()}"
    info = partial(WorkerInfo, name=name, system=this_system(), roles=roles, version=payloads.VERSION)
    try:
        runner = await SandboxRunner.probe()
    except StalledError as error:
        log.warning("This worker takes model calls only. %s", error)
        return None, info(obstacle=error.message[:600])
    log.info("The sandbox works, with limits by %s.", runner.enforcement)
    if runner.why_in_memory:
        log.warning("Each sandbox's limits.disk comes out of this worker's memory: %s.", runner.why_in_memory)
    return runner, info(enforcement=runner.enforcement)


async def _connect(info: WorkerInfo) -> Client:
    address = Setting.TEMPORAL_ADDRESS.require()
    try:
        return await temporal.connect(identity=info.identity)
    except RuntimeError as error:  # also for a wrong API key or certificate
        cause = str(error)[:300]
        raise UnavailableError("TemporalUnavailable", f"Temporal at {address} did not answer. {cause}") from None
