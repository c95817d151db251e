"""An agent's `cmd` as a program's arguments. The values of its placeholders go in variables, and so stay text."""

from godotz.errors import StalledError
from godotz.swarm.payloads import Task
from godotz.swarm.prompting.prompts import as_text
from godotz.swarm.spec import templates
from godotz.worker.inputs import Given, is_foreign, value_of
from godotz.worker.run_context import Run

# The kernel's limit for one variable.
_MAX_VALUE_BYTES = 128 * 1024 - 64


def command_line(task: Task, given: Given, run: Run) -> tuple[list[str], dict[str, str]]:
    """With the variables that it needs."""
    step = run.grant.step_for(task)
    assert step.cmd
    references = [each for each in templates.references(step.cmd) if not is_foreign(each, given)]
    names = {reference: f"GODOTZ_VALUE_{index}" for index, reference in enumerate(references)}
    variables = {name: _variable(reference, task, given, run) for reference, name in names.items()}
    variables |= {"OPENAI_MODEL": step.alias} if step.alias else {}
    return ["/bin/sh", "-c", templates.to_shell(step.cmd, names.get)], variables


def _variable(reference: str, task: Task, given: Given, run: Run) -> str:
    text = as_text(value_of(reference, task, given, run)).encode(errors="replace")
    if len(text) > _MAX_VALUE_BYTES or b"\0" in text:
        raise StalledError(
            "InvalidInput", f"{{{{{reference}}}}} is too long for a command, or not text. Read it from /inputs."
        )
    return text.decode()
