"""Runs an agent's `cmd` in the sandbox. Only its declared outputs leave."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime

from temporalio import activity

from godotz.errors import StalledError
from godotz.sandbox.disk import WORKSPACE, Disk
from godotz.sandbox.process import Exit, Process
from godotz.sandbox.runner import SandboxRunner
from godotz.swarm import payloads
from godotz.swarm.payloads import Turn, TurnResult
from godotz.swarm.run.grant import Step
from godotz.swarm.run.records import Finished, ToolCallRecord
from godotz.worker.agent import skill_files
from godotz.worker.command_line import command_line
from godotz.worker.run_context import Run, Runs
from godotz.worker.workspace.workspace import TaskWorkspace, Workspaces

_FEEDBACK_BYTES = 8000


class CommandActivities:
    def __init__(self, runs: Runs, runner: SandboxRunner, workspaces: Workspaces) -> None:
        self._runs = runs
        self._runner = runner
        self._workspaces = workspaces

    @activity.defn(name=payloads.RUN_COMMAND)
    async def run_command(self, turn: Turn) -> TurnResult:
        async with self._runs.current(turn.task) as run:
            finished = await run.files.finished_task(turn.task)
            if finished is None:
                async with self._workspaces.entered(turn, run) as task_workspace:
                    finished = await self._run(turn, run, task_workspace)
            return finished.result

    async def _run(self, turn: Turn, run: Run, task_workspace: TaskWorkspace) -> Finished:
        step = run.grant.steps[turn.task.agent]
        _, token = run.gateway(turn.task)
        initial_files = task_workspace.initial_files
        assert step.cmd
        assert step.permissions
        command, variables = command_line(turn.task, initial_files.given, run)
        config = initial_files.around(await step.permissions.sandbox_config(run.gateway(turn.task)))
        config = await skill_files.mounted(replace(config, environment=config.environment | variables), step, run.files)
        services = task_workspace.services

        await run.until_permitted()
        started_at = datetime.now(UTC)
        result = None
        stamp_before = None

        def populate(disk: Disk) -> None:
            nonlocal stamp_before
            initial_files(disk)
            stamp_before = (initial_files.shared.disk if initial_files.shared else disk).stamp(
                f"{WORKSPACE}/{step.outputs[0]}"
            )

        async with self._runner.start(*services.before(config, command), populate) as process, run.guarding(process):
            try:
                result = await process.finish(seconds=turn.seconds_left)
            except (StalledError, asyncio.CancelledError) as error:
                await _log(turn, run, started_at, process, None)
                if isinstance(error, StalledError):
                    services.explain_timeout(error, process)
                raise
            await _log(turn, run, started_at, process, result)
            if result.status != 0:
                services.require_running(process)
            await services.log_failures(process)
            workspace = (
                await task_workspace.save(process)
                if step.node.is_shared or (step.node.edits and not result.status)
                else None
            )
            if step.judges and step.role == "verifier":
                printed = step.permissions.redact(result.stdout + result.stderr, token)
                feedback = (
                    f"`{step.cmd}` exited with {result.status}:\n{printed[-_FEEDBACK_BYTES:].decode(errors='replace')}"
                )
                return await run.finish(
                    turn.task, {step.outputs[0]: printed}, score=float(result.status == 0), feedback=feedback
                )
            if result.status != 0:
                explanation = process.explain() or result.stdout[-1500:].decode(errors="replace").strip()
                message = f"its command exited with {result.status}. {explanation}"
                raise StalledError("CommandFailed", step.permissions.redact(message.strip(), token))
            outputs = _outputs(step, process, result, stamp_before)
        redacted = {name: step.permissions.redact(content, token) for name, content in outputs.items()}
        return await run.finish_with_files(turn.task, redacted, workspace=workspace)


def _outputs(step: Step, process: Process, result: Exit, stamp_before: object) -> dict[str, bytes]:
    """A lone output that the command has not written is what it printed."""
    limit = process.limits.output_bytes
    outputs = {}
    for name in step.outputs:
        path = f"{WORKSPACE}/{name}"
        is_untouched = len(step.outputs) == 1 and process.disk.stamp(path) in (None, stamp_before)
        is_printed = step.prints_its_output or (is_untouched and (result.stdout or name == "output.md"))
        content = result.stdout if is_printed else process.disk.read(path, limit)
        if content is None:
            raise StalledError(
                "InvalidOutput", f"its command did not write {name}. Write it, or remove it from outputs."
            )
        if len(content) > limit:
            raise StalledError(
                "LimitExceeded", f"{name} is larger than the Sandbox's limits.output of {process.limits.output}."
            )
        outputs[name] = content
    return outputs


async def _log(turn: Turn, run: Run, started_at: datetime, process: Process, result: Exit | None) -> None:
    step = run.grant.steps[turn.task.agent]
    assert step.permissions
    printed = b"\n".join(filter(None, [result.stdout if result else b"", bytes(process.stderr)]))
    record = ToolCallRecord(
        task=turn.task,
        turn=turn.number,
        index=0,
        started_at=started_at,
        finished_at=datetime.now(UTC),
        name="cmd",
        arguments=step.cmd or "",
        result=await run.files.put_file(step.permissions.redact(printed, run.gateway(turn.task)[1])),
        is_error=result is None or result.status != 0,
        seconds_at_work=process.watchdog.seconds,
        workspace=None,
        sandbox_id=process.id,
        exit_status=result.status if result else None,
    )
    await run.report_tool_call(record, printed.decode(errors="replace"))
    await run.files.put_tool_call_record(record)
