"""Carries out the tool calls that a model asks for. A mistake of the model's goes back to it as the result."""

import asyncio
import json
import time
from datetime import UTC, datetime
from typing import NamedTuple

from temporalio import activity

from godotz.api.agent import PROPOSE_MUTATION
from godotz.api.values import Json
from godotz.errors import Refusal, suggest
from godotz.sandbox.machine import Machine
from godotz.schemas import mismatch
from godotz.swarm import approvals, builtin_tools, protocol
from godotz.swarm.grant import GrantedTool
from godotz.swarm.protocol import ToolResult, ToolUse
from godotz.swarm.records import Proposal, ToolCall, Use
from godotz.swarm.run_context import Run, Runs
from godotz.swarm.tool_sessions import Sessions
from godotz.swarm.workspace import Workplace, Workspaces
from godotz.tools.connection import start_script
from godotz.tools.model import Answer

_LARGEST_PROPOSAL = 100_000


class _Outcome(NamedTuple):
    answer: Answer
    workspace: str | None
    seconds: float = 0


class ToolActivities:
    def __init__(self, runs: Runs, machine: Machine, sessions: Sessions, workspaces: Workspaces) -> None:
        self._runs = runs
        self._machine = machine
        self._sessions = sessions
        self._workspaces = workspaces

    @activity.defn(name=protocol.USE_TOOL)
    async def use_tool(self, request: ToolUse) -> ToolResult:
        task, number = request.turn.task, request.turn.number
        async with self._runs.current(task) as run:
            if (use := await run.files.use(task, number, request.index)) is None:
                call, started_at = await run.files.call(task, number), datetime.now(UTC)
                assert call
                asked = call.tool_calls[request.index]
                if objection := await approvals.objection(call, request.index, run):
                    outcome = _Outcome(Answer(objection, is_error=True), request.workspace)
                else:
                    outcome = await self._answer(asked, request, run)
                use = Use(
                    task=task,
                    turn=number,
                    index=request.index,
                    started_at=started_at,
                    finished_at=datetime.now(UTC),
                    name=asked.name,
                    arguments=asked.arguments,
                    result=await run.files.put_file(outcome.answer.text),
                    is_error=outcome.answer.is_error,
                    seconds_at_work=outcome.seconds,
                    workspace=outcome.workspace,
                )
                await run.files.put_use(use)
            return ToolResult(use.seconds_at_work, use.workspace)

    async def _answer(self, asked: ToolCall, request: ToolUse, run: Run) -> _Outcome:
        def mistake(text: str) -> _Outcome:
            return _Outcome(Answer(text, is_error=True), request.workspace)

        step = run.grant.steps[request.turn.task.agent]
        functions = {name: (None, builtin_tools.FUNCTIONS[name]) for name in step.built_in_tools} | run.grant.functions(
            step
        )
        if asked.name not in functions:
            return mistake(f"There is no function '{asked.name[:100]}'; {suggest(asked.name, functions)}")
        try:
            arguments = json.loads(asked.arguments)
            json.dumps(arguments, ensure_ascii=False).encode()  # half a surrogate pair cannot be sent on
        except (ValueError, RecursionError) as error:
            return mistake(f"The arguments are not JSON: {error}.")
        if not isinstance(arguments, dict):
            return mistake("The arguments must be a JSON object.")
        tool, function = functions[asked.name]
        if (tool is None or tool.launch.spec.script) and (fault := mismatch(arguments, function.parameters)):
            return mistake(f"The arguments do not match the schema at {fault}.")

        await run.until_permitted()
        if tool is None and function.name == PROPOSE_MUTATION:
            return _Outcome(await self._propose(step.node.id, arguments, run), request.workspace)
        if tool and not tool.launch.spec.script:
            outcome = await self._call_server(tool, function.name, arguments, request, run)
        else:
            async with self._workspaces.entered(request.turn, run, request.workspace) as place:
                if tool:
                    outcome = await self._run_script(tool, arguments, request, place)
                else:
                    outcome = await self._run_built_in(function.name, arguments, request, place)
        permissions = tool.launch.permissions if tool else step.permissions
        assert permissions
        text = permissions.redact(outcome.answer.text, run.gateway(request.turn.task)[1])
        return outcome._replace(answer=Answer(text, outcome.answer.is_error))

    async def _propose(self, agent: str, arguments: Json, run: Run) -> Answer:
        """The operator makes the Mutation when the run ends, so that the worker needs no way into the cluster."""
        if len(text := json.dumps(arguments)) > _LARGEST_PROPOSAL or run.grant.holds_secret(text.encode()):
            return Answer("The proposal is too long, or holds a secret.", is_error=True)
        proposal = Proposal(agent=agent, patch=arguments["patch"], rationale=arguments["rationale"])
        await run.files.put_proposal(proposal, self._runs.seal)
        return Answer("It is submitted when this run ends, unless there have been too many proposals lately.")

    async def _run_built_in(self, name: str, arguments: Json, request: ToolUse, place: Workplace) -> _Outcome:
        run, task, workspace, seconds = place.run, request.turn.task, request.workspace, 0.0
        permissions = run.grant.steps[task.agent].permissions
        assert permissions
        cage = place.furnishings.around(await permissions.cage(run.gateway(task)))

        async def shell(command: list[str], stdin: bytes) -> tuple[bytes, str | None]:
            nonlocal workspace, seconds
            async with self._machine.start(cage, command, place.furnishings) as process, run.guarding(process):
                try:
                    result = await process.finish(stdin, request.turn.seconds_left - seconds)
                except Refusal as refusal:
                    if refusal.reason != "LimitExceeded":
                        raise
                    return b"", f"{'Stopped' if place.live else 'Undone'}: {refusal}"  # it can try something smaller
                finally:
                    seconds += process.watchdog.seconds
                workspace = await place.save(process)
                return result.stdout, f"Exit status {result.status}. {process.explain()}" if result.status else None

        answer = await builtin_tools.call(name, arguments, shell)
        return _Outcome(answer, workspace, seconds)

    async def _run_script(self, tool: GrantedTool, arguments: Json, request: ToolUse, place: Workplace) -> _Outcome:
        surroundings = place.for_tool(request.turn.task)
        async with start_script(self._machine, tool.launch, surroundings) as process, place.run.guarding(process):
            result = await process.finish(json.dumps(arguments).encode(), request.turn.seconds_left)
            printed = result.stdout.decode(errors="replace")
            answer = (
                Answer(f"{printed}\n{process.explain()}".strip(), is_error=True) if result.status else Answer(printed)
            )
            return _Outcome(answer, await place.save(process), process.watchdog.seconds)

    async def _call_server(self, tool: GrantedTool, name: str, arguments: Json, request: ToolUse, run: Run) -> _Outcome:
        session = await self._sessions.take(run, request.turn, tool, request.workspace)
        try:
            connection = await asyncio.shield(session.connected)
            await self._sessions.check_descriptions(connection, tool)
            began = connection.clock()
            answer = await connection.call(name, arguments, request.turn.seconds_left)
            session.workspace = (
                await session.place.save(connection.process) if connection.process else request.workspace
            )
        except BaseException:
            await session.close()
            raise
        session.idle_since = time.monotonic()
        return _Outcome(answer, session.workspace, connection.clock() - began)
