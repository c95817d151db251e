"""Runs an agent's `cmd` in the sandbox. Only its declared outputs leave."""

from dataclasses import replace
from datetime import UTC, datetime

from temporalio import activity

from godotz.errors import Refusal, suggest
from godotz.sandbox.disk import WORKSPACE
from godotz.sandbox.machine import Machine
from godotz.sandbox.process import Exit, Process
from godotz.swarm import protocol, templates
from godotz.swarm.grant import Step
from godotz.swarm.graph import Output
from godotz.swarm.outputs import Unusable, to_output, to_review
from godotz.swarm.prompts import as_text
from godotz.swarm.protocol import Turn, TurnResult
from godotz.swarm.run_context import Run, Runs
from godotz.swarm.run_files import Finished, Use
from godotz.swarm.workspace import Furnishings, Workspaces

# The kernel's limit for one variable.
_MAX_VALUE_BYTES = 128 * 1024 - 64
_FEEDBACK_BYTES = 8000


class CommandActivities:
    def __init__(self, runs: Runs, machine: Machine, workspaces: Workspaces) -> None:
        self._runs = runs
        self._machine = machine
        self._workspaces = workspaces

    @activity.defn(name=protocol.RUN_COMMAND)
    async def run_command(self, turn: Turn) -> TurnResult:
        async with self._runs.current(turn.task) as run:
            finished = await run.files.finished_task(turn.task) or await self._run(turn, run)
            return finished.result

    async def _run(self, turn: Turn, run: Run) -> Finished:
        step, token = run.grant.steps[turn.task.agent], run.grant.token
        assert step.cmd
        assert step.permissions
        furnishings = await self._workspaces.furnishings(turn, run)
        names = {reference: f"GODOTZ_VALUE_{index}" for index, reference in enumerate(templates.references(step.cmd))}
        variables = {name: _value(reference, turn, run, furnishings) for reference, name in names.items()}
        variables |= {"OPENAI_MODEL": step.alias} if step.alias else {}
        cage = furnishings.around(await step.permissions.cage((run.gateway_url, token)))
        cage = replace(cage, environment=cage.environment | variables)
        command = ["/bin/sh", "-c", templates.to_shell(step.cmd, names.__getitem__)]

        await run.until_permitted()
        started_at, result = datetime.now(UTC), None
        async with self._machine.start(cage, command, furnishings) as process, run.guarding(process):
            try:
                result = await process.finish(seconds=turn.seconds_left)
            except Refusal:
                await _log(turn, run, started_at, process, None)
                raise
            await _log(turn, run, started_at, process, result)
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
                raise Refusal("CommandFailed", step.permissions.redact(message.strip(), token))
            outputs = _outputs(step, process, result, furnishings, token)
            workspace = await run.save_workspace(process) if step.node.edits else None
        return await run.finish(turn.task, outputs, workspace=workspace, **_review(step, outputs))


def _review(step: Step, outputs: dict[str, bytes]) -> dict[str, object]:
    try:
        score, feedback = to_review(outputs[step.outputs[0]].decode(errors="replace")) if step.judges else (None, None)
    except Unusable as error:
        raise Refusal("InvalidOutput", f"a {step.role}'s output is JSON with a score and feedback. {error}") from None
    return {"score": score, "feedback": feedback}


def _value(reference: str, turn: Turn, run: Run, furnishings: Furnishings) -> str:
    kind, _, name = reference.partition(".")
    if kind == "run":
        value: object = run.files.id.split("/")[1]
    elif kind == "item":
        if turn.task.item is None:
            raise Refusal(
                "InvalidInput", "its cmd has {{item}}, and it got no list of work items from an orchestrator."
            )
        value = furnishings.item
    elif kind == "input":
        if name and name not in run.grant.input:
            raise Refusal(
                "InvalidInput", f"the run's input has no '{name}'; {suggest(name, run.grant.input, 'add it.')}"
            )
        value = run.grant.input[name] if name else run.grant.input
    else:
        texts = [
            each.content.decode(errors="replace")
            for each in furnishings.inputs
            if Output(each.task.agent, each.name).answers_to(name)
        ]
        # For an agent that runs once per item, the list is that item.
        value = "\n".join(texts) if texts or turn.task.item is None else furnishings.item
    text = as_text(value).encode(errors="replace")
    if len(text) > _MAX_VALUE_BYTES or b"\0" in text:
        raise Refusal(
            "InvalidInput", f"{{{{{reference}}}}} is too long for a command, or not text. Read it from /inputs."
        )
    return text.decode()


def _outputs(step: Step, process: Process, result: Exit, furnishings: Furnishings, token: str) -> dict[str, bytes]:
    """A lone output that the command has not written is what it printed."""
    limit, given = process.limits.output_bytes, {(each.name, each.content) for each in furnishings.inputs}
    outputs = {}
    for name in step.outputs:
        content = process.disk.read(f"{WORKSPACE}/{name}", limit)
        if (
            len(step.outputs) == 1
            and (content is None or (name, content) in given)
            and (result.stdout or name == "output.md")
        ):
            content = result.stdout
        if content is None:
            raise Refusal("InvalidOutput", f"its command did not write {name}. Write it, or remove it from outputs.")
        if len(content) > limit:
            raise Refusal(
                "LimitExceeded", f"{name} is larger than the Sandbox's limits.output of {process.limits.output}."
            )
        assert step.permissions
        content = step.permissions.redact(content, token)  # before a complaint can quote it
        try:
            if name.endswith(".json"):
                content = to_output(content.decode(errors="replace"), name, step.output_schema).encode()
        except Unusable as error:
            raise Refusal("InvalidOutput", f"{name}: {error}") from None
        outputs[name] = content
    return outputs


async def _log(turn: Turn, run: Run, started_at: datetime, process: Process, result: Exit | None) -> None:
    step = run.grant.steps[turn.task.agent]
    assert step.permissions
    printed = b"\n".join(filter(None, [result.stdout if result else b"", bytes(process.stderr)]))
    use = Use(
        task=turn.task,
        turn=turn.number,
        index=0,
        started_at=started_at,
        finished_at=datetime.now(UTC),
        name="cmd",
        arguments=step.cmd or "",
        result=await run.files.put_file(step.permissions.redact(printed, run.grant.token)),
        is_error=result is None or result.status != 0,
        seconds_at_work=process.watchdog.seconds,
        workspace=None,
    )
    await run.files.put_use(use)
