"""Keeps a task's MCP servers alive between its calls. Losing one costs only a restart, on any worker."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from godotz.clients.object_store import Store
from godotz.errors import GodotzError, StalledError
from godotz.sandbox.runner import SandboxRunner
from godotz.swarm.payloads import Task, Turn
from godotz.swarm.run.grant import GrantedTool
from godotz.tools.connection import Connection, SessionLost, connect
from godotz.tools.jobs import Jobs, Result
from godotz.worker.run_context import Run
from godotz.worker.workspace.workspace import TaskWorkspace, Workspaces

if TYPE_CHECKING:
    from godotz.tools.a2a_client import RemoteAgent

_IDLE_SECONDS = 300
_LONGEST_PAUSE_SECONDS = 60
# For a remote server to confirm the end of a session.
_CLOSE_SECONDS = 5


class Session:
    def __init__(self, workspace: str | None, is_remote: bool) -> None:
        self.is_remote = is_remote
        self.workspace = workspace
        """The state of the workspace that the server sees."""
        self.idle_since: float | None = None
        self.last_paused_at = -math.inf
        self.connected: asyncio.Future[Connection] = asyncio.get_running_loop().create_future()
        self.ending = asyncio.Event()
        self.task_workspace: TaskWorkspace
        self.holder: asyncio.Task[None]

    async def close(self) -> None:
        self.ending.set()
        if not self.connected.done():
            self.holder.cancel()
        await asyncio.wait([self.holder], timeout=_CLOSE_SECONDS if self.is_remote else None)
        self.holder.cancel()
        await asyncio.wait([self.holder])


class Sessions:
    def __init__(self, runner: SandboxRunner, store: Store, workspaces: Workspaces) -> None:
        self._runner = runner
        self._workspaces = workspaces
        self._jobs = Jobs(store)
        self._open: dict[tuple[str, Task, str], Session] = {}

    async def take(self, run: Run, turn: Turn, tool: GrantedTool, workspace: str | None) -> Session:
        """The caller sets `idle_since` when it is done, or closes the session."""
        # A server of a failed try may hold a lock, or still write to a shared workspace.
        await self.close_those_of(run, *(replace(turn.task, retry=retry) for retry in range(turn.task.retry)))
        key = (run.files.id, turn.task, tool.launch.name)
        if session := self._open.get(key):
            is_usable = session.idle_since is not None and not session.ending.is_set()
            if is_usable and (session.is_remote or session.workspace == workspace):
                session.idle_since = None
                return session
            await session.close()
        session = self._open[key] = Session(workspace, is_remote=bool(tool.launch.spec.url))
        # In a task of its own, since the SDK's contexts must be left by the task that entered them.
        session.holder = asyncio.create_task(self._hold(session, run, turn, tool))
        session.holder.add_done_callback(lambda _: self._open.get(key) is session and self._open.pop(key))
        return session

    async def check_descriptions(self, connection: "Connection | RemoteAgent", tool: GrantedTool) -> None:
        try:
            seen = await connection.describe()
        except StalledError as error:
            # After a restart, servers answer the old session with 404 as MCP asks, but also with 400 or worse.
            if tool.launch.spec.url and error.reason == "ToolFailed":
                raise SessionLost(error.message) from None
            raise
        if seen.digest != tool.description.digest:
            approved = await self._jobs.result(tool.described_by) or Result()
            # This blocks the Tool for all.
            await self._jobs.put_result(tool.described_by, Result(description=seen, gate_serial=approved.gate_serial))
            raise StalledError(
                "ToolChanged", f"Tool '{tool.launch.name}' now describes itself differently from when it was approved."
            )

    async def close(self) -> None:
        for session in list(self._open.values()):
            await session.close()

    async def close_those_of(self, run: Run, *tasks: Task) -> None:
        for (run_id, owner, _), session in list(self._open.items()) if tasks else ():
            if run_id == run.files.id and owner in tasks:
                await session.close()

    async def _hold(self, session: Session, run: Run, turn: Turn, tool: GrantedTool) -> None:
        try:
            async with (
                self._workspaces.entered(turn, run, session.workspace) as session.task_workspace,
                connect(self._runner, tool.launch, session.task_workspace.for_tool(turn.task)) as connection,
                run.guarding(connection.process),
            ):
                session.connected.set_result(connection)
                while not await _has_ended(session, connection, run, turn.task):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(session.ending.wait(), _pause(session))
                session.ending.set()
        except Exception as error:
            session.ending.set()
            if not session.connected.done():
                session.connected.set_exception(error)


def _pause(session: Session) -> float:
    """Longer the longer it has been idle, since its run may be waiting for a person."""
    idle = time.monotonic() - session.idle_since if session.idle_since else 0
    return min(max(idle, 1), _LONGEST_PAUSE_SECONDS)


async def _has_ended(session: Session, connection: Connection, run: Run, task: Task) -> bool:
    if await run.pause.holds():  # the server's state must outlast a pause
        session.last_paused_at = time.monotonic()
    if session.ending.is_set() or session.idle_since is None:
        return session.ending.is_set()
    is_over = time.monotonic() - max(session.idle_since, session.last_paused_at) > _IDLE_SECONDS or bool(
        connection.process and not connection.process.is_running
    )
    with suppress(GodotzError):
        is_over = is_over or await _is_try_over(run, task)
    return is_over and session.idle_since is not None  # it may have been taken in the meantime


async def _is_try_over(run: Run, task: Task) -> bool:
    """From the store, since its last step and the next try may be on other workers."""
    files = run.files
    if await files.finished_task(task) or await files.result():
        return True
    if run.grant.version == 1:  # such a run ends at its first failure
        return False
    next_try = replace(task, retry=task.retry + 1)
    return bool(await files.call(next_try, 0) or await files.failed_task(task))
