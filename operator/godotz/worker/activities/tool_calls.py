"""Carries out the tool calls that a model asks for. A mistake of the model's goes back to it as the result."""

import asyncio
import json
from datetime import UTC, datetime

import aiohttp
from temporalio import activity

from godotz.api.agent import ASK_USER, PROPOSE_MUTATION
from godotz.api.values import Json
from godotz.common.json_schema import mismatch
from godotz.errors import GodotzError, suggest
from godotz.sandbox.process import STARTED
from godotz.swarm import payloads
from godotz.swarm.client.model_client import ModelClient
from godotz.swarm.payloads import Task, ToolResult, ToolUse
from godotz.swarm.run.grant import READ_SKILL
from godotz.swarm.run.records import Proposal, ToolCall, ToolCallRecord
from godotz.tools.model import Answer
from godotz.worker.agent import approvals, builtin_tools, skill_files
from godotz.worker.agent.a2a_calls import record_name
from godotz.worker.agent.memory_tools import MemoryTools
from godotz.worker.agent.questions import Questions
from godotz.worker.agent.sandboxed_tools import Outcome, SandboxedTools
from godotz.worker.run_context import Run, Runs

_LARGEST_ARGUMENTS = 200_000


class ToolActivities:
    def __init__(self, runs: Runs, session: aiohttp.ClientSession, sandboxed: SandboxedTools | None = None) -> None:
        self._runs = runs
        self._session = session
        self._sandboxed = sandboxed

    @activity.defn(name=payloads.USE_TOOL)
    async def use_tool(self, request: ToolUse) -> ToolResult:
        task = request.turn.task
        async with self._runs.current(task) as run:
            record = await run.files.tool_call_record(
                task, request.turn.number, request.index
            ) or await self._call_tool(request, run)
            return ToolResult(record.seconds_at_work, record.workspace)

    async def _call_tool(self, request: ToolUse, run: Run) -> ToolCallRecord:
        call = await run.files.call(request.turn.task, request.turn.number)
        started_at = datetime.now(UTC)
        assert call
        asked = call.tool_calls[request.index]
        sandboxes = list[str]()
        STARTED.set(sandboxes)

        async def reported(outcome: Outcome) -> ToolCallRecord:
            record = ToolCallRecord(
                task=call.task,
                turn=call.turn,
                index=request.index,
                started_at=started_at,
                finished_at=datetime.now(UTC),
                name=asked.name,
                arguments=asked.arguments,
                result=await run.files.put_file(outcome.answer.text),
                is_error=outcome.answer.is_error,
                seconds_at_work=outcome.seconds,
                workspace=outcome.workspace,
                sandbox_id=outcome.sandbox_id or next(reversed(sandboxes), None),
            )
            await run.report_tool_call(record, outcome.answer.text)
            return record

        try:
            # A task that a remote agent already has is only followed, which needs no second approval.
            is_resumed = _is_agent(asked, request, run) and await run.files.remote_task(record_name(request), run.seal)
            objection = None if is_resumed else await approvals.objection(call, request.index, run)
            outcome = _mistake(objection, request) if objection else await self.answer(asked, request, run)
        except (GodotzError, asyncio.CancelledError) as error:
            await reported(_mistake(run.grant.redact(str(error)) or "It was interrupted.", request))
            raise
        record = await reported(outcome)
        await run.files.put_tool_call_record(record)
        return record

    async def answer(self, asked: ToolCall, request: ToolUse, run: Run) -> Outcome:
        task = request.turn.task
        step = run.grant.steps[task.agent]
        built_in = {name: (None, builtin_tools.FUNCTIONS[name]) for name in step.built_in_tools}
        functions = built_in | run.grant.functions(step)
        if asked.name not in functions:
            return _mistake(f"There is no function '{asked.name[:100]}'; {suggest(asked.name, functions)}", request)
        try:
            arguments = json.loads(asked.arguments)
            json.dumps(arguments, ensure_ascii=False).encode()  # half a surrogate pair cannot be sent on
        except (ValueError, RecursionError) as error:
            return _mistake(f"The arguments are not JSON: {error}.", request)
        if not isinstance(arguments, dict):
            return _mistake("The arguments must be a JSON object.", request)
        tool, function = functions[asked.name]
        has_own_check = tool and not (tool.launch.spec.script or tool.launch.spec.is_agent)
        if not has_own_check and (fault := mismatch(arguments, function.parameters)):
            return _mistake(f"The arguments do not match the schema at {fault}.", request)

        if asked.name == ASK_USER and step.may_ask:
            return Outcome(await Questions(task, run).answer(asked), request.workspace)
        if not step.needs_sandbox_for(asked.name):
            return Outcome(await self._without_sandbox(asked.name, arguments, task, run), request.workspace)
        assert self._sandboxed
        outcome = await self._sandboxed.call(tool, function.name, arguments, request, run)
        permissions = tool.launch.permissions if tool else step.permissions
        assert permissions
        text = permissions.redact(outcome.answer.text, run.gateway(task)[1])
        return outcome._replace(answer=Answer(text, outcome.answer.is_error))

    async def _without_sandbox(self, name: str, arguments: Json, task: Task, run: Run) -> Answer:
        texts = [value if isinstance(value, str) else json.dumps(value) for value in arguments.values()]
        if sum(map(len, texts)) > _LARGEST_ARGUMENTS or any(run.grant.holds_secret(each.encode()) for each in texts):
            return Answer("The arguments are too long, or hold a secret.", is_error=True)
        if name == READ_SKILL:
            return await skill_files.read(arguments, run.grant.steps[task.agent], run.files)
        if name != PROPOSE_MUTATION:
            return await MemoryTools(task, run, ModelClient(self._session, *run.gateway(task))).call(name, arguments)
        # The operator makes the Mutation when the run ends, so that the worker needs no way into the cluster.
        proposal = Proposal(agent=task.agent, patch=arguments["patch"], rationale=arguments["rationale"])
        await run.files.put_proposal(proposal, run.seal)
        return Answer("It is submitted when this run ends, unless there have been too many proposals lately.")


def _is_agent(asked: ToolCall, request: ToolUse, run: Run) -> bool:
    found = run.grant.functions(run.grant.steps[request.turn.task.agent]).get(asked.name)
    return bool(found and found[0].launch.spec.is_agent)


def _mistake(text: str, request: ToolUse) -> Outcome:
    return Outcome(Answer(text, is_error=True), request.workspace)
