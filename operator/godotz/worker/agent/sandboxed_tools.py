"""The tool calls that run code: built-in ones on the workspace, scripts, MCP servers and remote agents."""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from godotz.api.agent import CODE_GRAPH
from godotz.api.values import Json
from godotz.common.parallel import in_parallel
from godotz.errors import StalledError
from godotz.sandbox.runner import SandboxRunner
from godotz.swarm.payloads import ToolUse
from godotz.swarm.run.grant import GrantedTool
from godotz.tools.connection import SessionLost, start_script
from godotz.tools.model import Answer
from godotz.worker.agent import builtin_tools, code_graph, skill_files
from godotz.worker.agent.a2a_calls import AgentCall
from godotz.worker.agent.tool_sessions import Sessions
from godotz.worker.run_context import Run
from godotz.worker.workspace.services import Services
from godotz.worker.workspace.workspace import TaskWorkspace, Workspaces


class Outcome(NamedTuple):
    answer: Answer
    workspace: str | None
    seconds: float = 0
    sandbox_id: str | None = None
    """Of a server that an earlier call has started."""


class SandboxedTools:
    def __init__(self, runner: SandboxRunner, sessions: Sessions, workspaces: Workspaces) -> None:
        self._runner = runner
        self._sessions = sessions
        self._workspaces = workspaces

    async def call(self, tool: GrantedTool | None, name: str, arguments: Json, request: ToolUse, run: Run) -> Outcome:
        await run.until_permitted()
        if tool and tool.launch.spec.is_agent:
            began = time.monotonic()
            check = partial(self._sessions.check_descriptions, tool=tool)
            answer = await AgentCall(tool, arguments, request, run).answer(check)
            return Outcome(answer, request.workspace, time.monotonic() - began)
        if tool and not tool.launch.spec.script:
            with suppress(SessionLost):  # the second try has a new session
                return await self._call_server(tool, name, arguments, request, run)
            return await self._call_server(tool, name, arguments, request, run)
        async with self._workspaces.entered(request.turn, run, request.workspace) as task_workspace:
            if tool:
                return await self._run_script(tool, arguments, request, task_workspace)
            if name == CODE_GRAPH:
                return Outcome(
                    await code_graph.ask(arguments["question"], task_workspace, self._runner), request.workspace
                )
            return await self._run_built_in(name, arguments, request, task_workspace)

    async def _run_built_in(
        self, name: str, arguments: Json, request: ToolUse, task_workspace: TaskWorkspace
    ) -> Outcome:
        run = task_workspace.run
        task = request.turn.task
        workspace = request.workspace
        seconds = 0.0
        permissions = run.grant.steps[task.agent].permissions
        assert permissions
        initial_files = task_workspace.initial_files
        initial_files = replace(initial_files, fixed=initial_files.fixed | await _input_files(request, run))
        config = initial_files.around(await permissions.sandbox_config(run.gateway(task)))
        config = await skill_files.mounted(config, run.grant.steps[task.agent], run.files)
        services = task_workspace.services if name == "shell" else Services(run, [])

        async def shell(command: list[str], stdin: bytes) -> tuple[bytes, str | None]:
            nonlocal workspace, seconds
            async with (
                self._runner.start(*services.before(config, command), initial_files) as process,
                run.guarding(process),
            ):
                try:
                    result = await process.finish(stdin, request.turn.seconds_left - seconds)
                except StalledError as error:
                    services.explain_timeout(error, process)
                    if error.reason != "LimitExceeded":
                        raise
                    return (
                        b"",
                        f"{'Stopped' if task_workspace.live else 'Undone'}: {error}",
                    )  # it can try something smaller
                finally:
                    seconds += process.watchdog.seconds
                services.require_started(process)
                workspace = await task_workspace.save(process)
                failures = await services.log_failures(process)
                explanation = "\n".join(filter(None, [process.explain(), failures]))
                return result.stdout, f"Exit status {result.status}. {explanation}" if result.status else None

        answer = await builtin_tools.call(name, arguments, shell)
        return Outcome(answer, workspace, seconds)

    async def _run_script(
        self, tool: GrantedTool, arguments: Json, request: ToolUse, task_workspace: TaskWorkspace
    ) -> Outcome:
        surroundings = task_workspace.for_tool(request.turn.task)
        async with (
            start_script(self._runner, tool.launch, surroundings) as process,
            task_workspace.run.guarding(process),
        ):
            result = await process.finish(json.dumps(arguments).encode(), request.turn.seconds_left)
            printed = result.stdout.decode(errors="replace")
            answer = (
                Answer(f"{printed}\n{process.explain()}".strip(), is_error=True) if result.status else Answer(printed)
            )
            return Outcome(answer, await task_workspace.save(process), process.watchdog.seconds)

    async def _call_server(self, tool: GrantedTool, name: str, arguments: Json, request: ToolUse, run: Run) -> Outcome:
        session = await self._sessions.take(run, request.turn, tool, request.workspace)
        try:
            connection = await asyncio.shield(session.connected)
            await self._sessions.check_descriptions(connection, tool)
            began = connection.clock()
            answer = await connection.call(name, arguments, request.turn.seconds_left)
            session.workspace = (
                await session.task_workspace.save(connection.process) if connection.process else request.workspace
            )
        except BaseException:
            await session.close()
            raise
        session.idle_since = time.monotonic()
        return Outcome(
            answer, session.workspace, connection.clock() - began, connection.process.id if connection.process else None
        )


async def _input_files(request: ToolUse, run: Run) -> dict[str, bytes]:
    """Those that the model has been given in place of texts."""
    call = await run.files.call(request.turn.task, request.turn.number)
    digests = call.input_files if call else {}
    return dict(zip(digests, await in_parallel([run.files.file(each) for each in digests.values()]), strict=True))
