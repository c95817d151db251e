"""One stretch of a session on one worker: starts the harness, and sees it to its reply or to whatever stops it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from aiohttp import web

from godotz.api.values import Json
from godotz.errors import StalledError
from godotz.harnesses.client import AcpClient, HarnessError
from godotz.harnesses.plugin import CALLS_PATH
from godotz.harnesses.preset import Launch, Settings
from godotz.sandbox.disk import Disk
from godotz.sandbox.process import Process
from godotz.sandbox.runner import SandboxRunner
from godotz.swarm.client.model_client import ModelClient
from godotz.swarm.payloads import SessionTurn
from godotz.swarm.run.records import Finished, ToolCall
from godotz.swarm.run.session_files import SessionFiles, SessionState
from godotz.tools.model import Answer
from godotz.worker.agent.replies import finish_with
from godotz.worker.pause_watch import PausedError
from godotz.worker.run_context import Run
from godotz.worker.session import launching, tool_server
from godotz.worker.session.approvals import Approvals, AwaitingApproval
from godotz.worker.session.conversation import Conversation
from godotz.worker.session.model_proxy import ModelProxy
from godotz.worker.session.pausing import SessionPauses
from godotz.worker.session.progress import ProgressWatch
from godotz.worker.session.saved import SessionSaver, snapshot_of
from godotz.worker.session.server import serving
from godotz.worker.session.tool_calls import ToolCalls
from godotz.worker.session.transcript import Transcript
from godotz.worker.workspace.services import Services
from godotz.worker.workspace.workspace import TaskWorkspace

_LONGEST_CAUSE = 1000


@dataclass(frozen=True)
class FirstPrompt:
    """Which one is sent depends on whether the harness can load its earlier session."""

    if_loaded: str
    if_new: str
    files: dict[str, bytes]
    """That they refer to, below /inputs."""


class Session:
    _process: Process
    _conversation: Conversation
    _services: Services
    _log_seconds: float

    def __init__(
        self,
        asked: SessionTurn,
        run: Run,
        state: SessionState,
        model: ModelClient,
        carry_out: Callable[[ToolCall], Awaitable[Answer]],
    ) -> None:
        self._task = task = asked.turn.task
        self._run = run
        self._model = model
        self._seconds_before = state.seconds
        self._files = files = SessionFiles(run.store, run.files.id)
        self._progress = ProgressWatch()
        self.saver = SessionSaver(state, files, self._progress.note_edits)
        self._transcript = Transcript(task, run, files)
        self._approvals = Approvals(task, run, files, self.saver)
        self._tool_calls = ToolCalls(
            asked, run, self.saver, self._transcript, self._approvals, self._progress, self.off_the_clock, carry_out
        )
        self._pauses = SessionPauses(run.pause, files, self.saver, self._tool_calls.updates)
        self._proxy = ModelProxy(task, run, model, self._transcript, self, self._pauses)
        self._ending: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    async def run(self, runner: SandboxRunner, task_workspace: TaskWorkspace, first: FirstPrompt) -> Finished:
        """Raises `AwaitingApproval`, `ShareSpent` or `PausedError` if it can go on later."""
        task, run, tool_calls = self._task, self._run, self._tool_calls
        initial_files = replace(task_workspace.initial_files, fixed=task_workspace.initial_files.fixed | first.files)
        settings = launching.settings_for(task, run, tool_calls.asks_before, bool(tool_calls.server.functions))
        launch = launching.launch_for(task, run, settings, initial_files)
        self._services = task_workspace.services
        self._log_seconds = launch.log_seconds
        home = await snapshot_of(self.saver.state.home, self._files)
        skills = await launching.skill_archives(task, run)

        def populate(disk: Disk) -> None:
            initial_files(disk)
            launching.write_home(disk, launch, home, skills)

        async with AsyncExitStack() as resources:
            resources.push_async_callback(self._transcript.flush)
            url = await resources.enter_async_context(serving(settings.key, self._answer))
            config = await launching.sandbox_for(task, run, launch, initial_files, url, runner)
            await run.until_permitted()
            self._process = process = await resources.enter_async_context(
                runner.start(*self._services.before(config, launch.command), populate)
            )
            await resources.enter_async_context(run.guarding(process))
            self._transcript.sandbox_id = process.id
            save_shared = partial(task_workspace.save, process) if task_workspace.live else None
            self.saver.watch(process.own_disk, process.disk, save_shared)
            resources.push_async_callback(self.saver.close)

            reply = await self._saved_at_end(self._supervise(self._converse(launch, settings, first)))
            await self._services.log_failures(process)
            workspace = await task_workspace.snapshot(process) if run.grant.steps[task.agent].node.edits else None
        return await finish_with(reply, task, run, self._model, workspace=workspace, deployment=self._proxy.deployment)

    def seconds_left(self) -> float:
        allowed = min(self._run.grant.steps[self._task.agent].node.timeout_seconds, self._process.limits.seconds)
        return allowed - self._seconds_before - self._process.watchdog.seconds

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        self._process.watchdog.waits += 1
        try:
            yield
        finally:
            self._process.watchdog.waits -= 1

    async def before_model_call(self) -> bool:
        """All that the last reply has led to is saved first, so a crash loses this one call at most."""
        is_interrupted = await self._conversation.is_interrupted()
        if self._proxy.replies:
            await asyncio.sleep(self._log_seconds)
        await self._save()
        self.saver.save_soon()
        self._progress.check_model_call(self._tool_calls.updates.is_within_tool_call)
        return not is_interrupted

    async def _converse(self, launch: Launch, settings: Settings, first: FirstPrompt) -> None:
        updates = self._tool_calls.updates
        take = updates.take_message if launch.has_plugin else updates.take
        client = AcpClient(self._process, partial(self._take_update, take), self._permits)
        self._conversation = Conversation(
            self._task, self._run, self._files, client, self._proxy, self._tool_calls, self.saver, self._transcript
        )
        async with client.connected(launch):
            is_loaded = await client.open_session(self.saver.state.session_id, launch, settings)
            self._pauses.can_be_loaded = client.can_load_session
            if not is_loaded and self.saver.state.tool_calls:  # a new session can use only a first reply
                self._pauses.drop_kept_reply()
            prompt = first.if_loaded if is_loaded else first.if_new
            told = self.saver.state.told if is_loaded else []
            self.saver.note(session_id=client.session_id, unanswered=prompt, told=told)
            reply = await self._conversation.hold(prompt)
            await self.saver.settle()
            self._ending.set_result(reply)

    async def _supervise(self, conversation: Coroutine[Any, Any, None]) -> str:
        """Until the first of the session's parts ends it, or the sandbox does."""
        parts = (
            conversation,
            self.saver.keep_saving(),
            self._transcript.keep_writing(),
            self._tool_calls.updates.keep_flushing(),
            self._approvals.keep_telling(),
            self._pauses.keep_watching(),
        )
        tasks = [asyncio.create_task(self._watched(part)) for part in parts]
        try:
            return await self._process.within_limits(self._ending, self.seconds_left())
        except HarnessError as error:
            if self._pauses.has_met_long_pause:  # a timer of its own may have run out, so it gets another start
                raise PausedError from None
            self._services.require_started(self._process)
            cause = self._run.grant.redact(str(error))[:_LONGEST_CAUSE].strip().rstrip(".")
            message = f"its harness failed: {cause}. {self._process.explain()}"
            raise StalledError("HarnessFailed", self._run.grant.redact(message.strip())) from None
        except StalledError as error:
            self._services.explain_timeout(error, self._process)
            timeout = self._run.grant.steps[self._task.agent].node.timeout_seconds
            if error.reason == "TimedOut" and self.seconds_left() <= 0 and self._process.limits.seconds < timeout:
                self._process.exceed("seconds")  # with those of its earlier stretches
                self._process.check()
            raise
        finally:
            self._process.kill()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _saved_at_end(self, work: Awaitable[str]) -> str:
        """Not if it was cancelled, since another worker may have it, nor after a tool call that was not counted."""
        try:
            reply = await work
        except AwaitingApproval as waiting:
            self.saver.note(asked=waiting.approvals)
            await self._save()
            raise
        except (StalledError, PausedError):
            with suppress(StalledError):  # a call that was cut off belongs in the audit trail too
                self._tool_calls.updates.end_turn()
            await self._save()
            raise
        self.saver.note(unanswered=None)
        await self._save()
        return reply

    async def _save(self) -> None:
        self.saver.note(seconds=self._seconds_before + self._process.watchdog.seconds)
        await self.saver.save()

    async def _watched(self, part: Awaitable[None]) -> None:
        with self._ending_on_error():
            await part

    def _take_update(self, take: Callable[[Json], None], update: Json) -> None:
        if not self._ending.done():
            with self._ending_on_error():
                take(update)

    async def _permits(self, call: Json) -> bool:
        with self._ending_on_error():
            return await self._tool_calls.permits(call)
        return False

    async def _answer(self, request: web.Request) -> web.Response:
        by_path = {tool_server.PATH: self._tool_calls.server.answer, CALLS_PATH: self._tool_calls.answer_plugin}
        if not self._ending.done():
            with self._ending_on_error():
                return await by_path.get(request.path, self._proxy.answer)(request)
        raise web.HTTPGone(text="The session has ended.")

    @contextmanager
    def _ending_on_error(self) -> Iterator[None]:
        """The harness is stopped at once, and so never sees the error."""
        try:
            yield
        except (web.HTTPException, web.RequestPayloadError):
            raise
        except Exception as error:
            if not self._ending.done():
                self._ending.set_exception(error)
            if not isinstance(error, HarnessError):  # its last words may still be on their way
                self._process.kill()
