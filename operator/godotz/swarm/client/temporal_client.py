"""The operator's side of Temporal: starts a run's workflow, looks at it and stops it."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Self, TypeVar

from temporalio.api.enums.v1 import PendingActivityState, TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflow.v1 import PendingActivityInfo
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from godotz.api.swarm import Phase
from godotz.clients import temporal
from godotz.errors import UnavailableError
from godotz.swarm import payloads
from godotz.swarm.client.history_watch import History, HistoryWatches
from godotz.swarm.client.worker_info import WorkerInfo
from godotz.swarm.payloads import ChildEnding, PausedTime, Progress
from godotz.swarm.workflow.children import ending_of
from godotz.swarm.workflow.state import Start
from godotz.tools.workflow import WORKFLOW as INSPECTION

T = TypeVar("T")

RPC_TIMEOUT = timedelta(seconds=5)
# A worker's long poll lasts a minute, and Temporal remembers a dead one for five.
_POLLER_AGE_SECONDS = 75
_WORKERS_SECONDS = 2
_STARTED = PendingActivityState.PENDING_ACTIVITY_STATE_STARTED
_SANDBOXED = (
    payloads.RUN_COMMAND,
    payloads.RUN_SESSION,
    payloads.KEEP_EDITS,
    payloads.USE_TOOL,
    payloads.MERGE,
    payloads.COMBINE,
)
_ENDINGS: dict[WorkflowExecutionStatus | None, tuple[Phase, str, str]] = {
    WorkflowExecutionStatus.COMPLETED: ("Succeeded", "Succeeded", "Every agent finished."),
    WorkflowExecutionStatus.FAILED: ("Failed", "Failed", "The workflow failed. Its history on Temporal says why."),
    WorkflowExecutionStatus.CANCELED: ("Cancelled", "Cancelled", "The workflow was cancelled on Temporal."),
    WorkflowExecutionStatus.TERMINATED: ("Cancelled", "Cancelled", "The workflow was terminated on Temporal."),
}


@dataclass(frozen=True)
class PendingActivities:
    has_command: bool = False
    """Whether one is at work that may run a sandbox."""
    has_unexplained: bool = False
    """Whether one does not say that it waits."""
    waits_for: str = ""
    """What most of the others say."""

    @classmethod
    def of(cls, pending: Sequence[PendingActivityInfo]) -> Self:
        own = [each for each in pending if each.activity_type.name != payloads.AWAIT_CHILD]
        started = {each.activity_type.name for each in own if each.state == _STARTED}
        sentences = Counter(map(temporal.waits_for, own))
        unexplained = sentences.pop("", 0)
        commonest = max(sorted(sentences), key=sentences.__getitem__, default="")
        return cls(not started.isdisjoint(_SANDBOXED), bool(unexplained), commonest)


@dataclass(frozen=True)
class Execution:
    phase: Phase
    reason: str
    message: str
    progress: Progress
    closed_at: datetime | None
    history: History
    activities: PendingActivities = field(default_factory=PendingActivities)


class MissingWorkerError(UnavailableError):
    def __init__(self, reason: str, message: str, workers: list[WorkerInfo]) -> None:
        super().__init__(reason, message)
        self.workers = workers
        """Those that would not do."""


class TemporalClient:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._histories = HistoryWatches(client)
        self._unread_decisions: dict[str, set[str]] = {}
        self._told_pauses: dict[str, PausedTime] = {}
        self._waiting_for_workers: dict[str, tuple[set[str], Callable[[], None]]] = {}
        self._watching_workers: asyncio.Task[None] | None = None

    @classmethod
    async def connect(cls) -> Self:
        return cls(await temporal.connect(lazy=True))

    async def start(self, run_id: str, version: int) -> Execution | None:
        """None if it has been started before."""
        with reaching_temporal(), suppress(WorkflowAlreadyStartedError):
            handle = await self.client.start_workflow(
                payloads.WORKFLOW,
                Start(version),
                id=run_id,
                task_queue=payloads.versioned_queue(payloads.TASK_QUEUE, version),
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                task_timeout=payloads.TASK_TIMEOUT,
                rpc_timeout=RPC_TIMEOUT,
            )
            return Execution("Running", "Running", "", Progress(), None, History(run_id, handle.result_run_id or "", 0))
        return None

    def watch(self, execution: Execution, on_change: Callable[[], None]) -> float:
        """As `HistoryWatches.watch`."""
        return self._histories.watch(execution.history, on_change)

    def watch_workers(self, run_id: str, seen: list[WorkerInfo], on_change: Callable[[], None]) -> None:
        """Calls it once there are others. Temporal reports no new worker, so one question serves all runs that wait."""
        self._waiting_for_workers[run_id] = (_identities(seen), on_change)
        if self._watching_workers is None or self._watching_workers.done():
            self._watching_workers = asyncio.create_task(self._report_new_workers())

    async def _report_new_workers(self) -> None:
        while self._waiting_for_workers:
            await asyncio.sleep(_WORKERS_SECONDS)
            with suppress(UnavailableError):
                current = _identities(await self.workers())
                for run_id, (seen, on_change) in list(self._waiting_for_workers.items()):
                    if seen != current:
                        del self._waiting_for_workers[run_id]
                        on_change()

    async def wait_for_child(self, child: ChildEnding) -> ChildEnding:
        with reaching_temporal(missing_is_fine=True):
            try:
                return ending_of(child, await self.client.get_workflow_handle(child.run_id).result())
            except WorkflowFailureError as error:
                return ending_of(child, error.cause)
        return ending_of(child, None)

    async def inspect(self, job: str) -> None:
        await self.require_workers({"": True})
        with reaching_temporal(), suppress(WorkflowAlreadyStartedError):
            await self.client.start_workflow(
                INSPECTION,
                id=job,
                task_queue=payloads.SANDBOX_QUEUE,
                task_timeout=payloads.TASK_TIMEOUT,
                rpc_timeout=RPC_TIMEOUT,
            )

    async def workers(self) -> list[WorkerInfo]:
        """Those that have polled lately. A worker says what it can do in its identity, which costs no writes."""
        request = DescribeTaskQueueRequest(
            namespace=self.client.namespace,
            task_queue=TaskQueue(name=payloads.TASK_QUEUE),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        with reaching_temporal():
            pollers = (await self.client.workflow_service.describe_task_queue(request, timeout=RPC_TIMEOUT)).pollers
        recent = (poller for poller in pollers if time.time() - poller.last_access_time.seconds < _POLLER_AGE_SECONDS)
        return [WorkerInfo.parse(poller.identity) for poller in recent]

    async def require_workers(self, needs: dict[str, bool], version: int = 1) -> None:
        """`needs` are placements, each with whether it needs a sandbox. With no worker at all, a run just waits."""
        workers = await self.workers() if any(needs) or any(needs.values()) or version > 1 else []
        for placement, needs_sandbox in needs.items() if workers else ():
            meeting = [worker for worker in workers if placement in worker.placements]
            if not meeting:
                system, _, role = placement.removeprefix("@").partition("+")
                how = " ".join(filter(None, ["omc worker", role and f"--role {role}", system and f"(on {system})"]))
                raise MissingWorkerError("NoWorker", f"No worker meets an agent's placement. Start one: {how}", workers)
            meeting = [worker for worker in meeting if worker.version >= version]
            if not meeting:
                message = "The workers that could take it are too old for the Swarm's fields. Upgrade one."
                raise MissingWorkerError("NoWorker", message, workers)
            if needs_sandbox and not any(worker.enforcement for worker in meeting):
                message = f"No worker has a sandbox, and nothing runs without one. {meeting[0].obstacle}"
                raise MissingWorkerError("NoSandbox", message, workers)

    async def tell_decided(self, run_id: str, approval: str) -> None:
        """Not again until a worker has read it, or the history would grow for as long as there is none."""
        if approval in self._unread_decisions.get(run_id, ()):
            return
        with reaching_temporal(missing_is_fine=True):
            await self.client.get_workflow_handle(run_id).signal(payloads.DECIDED, approval, rpc_timeout=RPC_TIMEOUT)
            self._unread_decisions.setdefault(run_id, set()).add(approval)

    async def tell_paused(self, run_id: str, paused: PausedTime) -> None:
        """Only news. After a restart, a run that has had a pause is told once more."""
        if paused != self._told_pauses.get(run_id, PausedTime()):
            with reaching_temporal(missing_is_fine=True):
                handle = self.client.get_workflow_handle(run_id)
                await handle.signal(payloads.PAUSED_TIME, paused, rpc_timeout=RPC_TIMEOUT)
                self._told_pauses[run_id] = paused

    async def describe(self, run_id: str) -> Execution | None:
        with reaching_temporal(missing_is_fine=True):
            described = await self.client.get_workflow_handle(run_id).describe(rpc_timeout=RPC_TIMEOUT)
            progress = await described.memo_value(payloads.PROGRESS_MEMO, Progress(), type_hint=Progress)
            phase, reason, message = _ENDINGS.get(described.status, ("Running", "Running", ""))
            if not described.raw_description.HasField("pending_workflow_task"):
                self._unread_decisions.pop(run_id, None)
            return Execution(
                phase,
                progress.reason or reason,
                progress.message or message,
                progress,
                described.close_time,
                History(run_id, described.run_id, described.history_length),
                PendingActivities.of(described.raw_description.pending_activities),
            )
        return None

    async def start_in_operator(self, workflow: str, argument: object, id_: str) -> None:
        with reaching_temporal(), suppress(WorkflowAlreadyStartedError):
            await self.client.start_workflow(
                workflow,
                argument,
                id=id_,
                task_queue=payloads.CONTROL_QUEUE,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                task_timeout=payloads.TASK_TIMEOUT,
                rpc_timeout=RPC_TIMEOUT,
            )

    async def look_at(self, id_: str, memo: str, kind: type[T]) -> tuple[Phase, T] | None:
        with reaching_temporal(missing_is_fine=True):
            described = await self.client.get_workflow_handle(id_).describe(rpc_timeout=RPC_TIMEOUT)
            phase = _ENDINGS[described.status][0] if described.status in _ENDINGS else "Running"
            return phase, await described.memo_value(memo, kind(), type_hint=kind)
        return None

    async def cancel(self, run_id: str) -> None:
        self._histories.forget(run_id)
        self._unread_decisions.pop(run_id, None)
        self._told_pauses.pop(run_id, None)
        self._waiting_for_workers.pop(run_id, None)
        with reaching_temporal(missing_is_fine=True):
            await self.client.get_workflow_handle(run_id).cancel(rpc_timeout=RPC_TIMEOUT)


def _identities(workers: list[WorkerInfo]) -> set[str]:
    return {worker.identity for worker in workers}


@contextmanager
def reaching_temporal(missing_is_fine: bool = False) -> Iterator[None]:
    try:
        yield
    except (RPCError, RuntimeError) as error:  # the first connection fails with a RuntimeError
        is_missing = isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND
        # A missing Temporal namespace has the same code as a missing workflow.
        if not (missing_is_fine and is_missing and not str(error).startswith("Namespace")):
            raise UnavailableError("TemporalUnavailable", f"Temporal did not answer: {str(error)[:200]}") from None
