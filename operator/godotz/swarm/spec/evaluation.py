"""What is wrong with a Swarm's evaluation on its face, and whose output it scores."""

import re
from collections.abc import Iterator

from godotz.api.evaluation import CaseWorkspace
from godotz.api.findings import FieldPath, Finding
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.errors import suggest
from godotz.swarm.spec.input_schema import EVENT

SCORER = "godotz-scorer"
_LONGEST_PART = 255
_LONGEST_PATH = 1024


def subject_of(spec: SwarmSpec) -> str:
    workers = [agent for agent in spec.agents if not agent.approval] or spec.agents
    makers = [agent for agent in workers if agent.effective_role in ("worker", "orchestrator")] or workers
    return (spec.evaluation and spec.evaluation.agent) or makers[-1].id


def base_branch(run_input: Json) -> str:
    """Of a case that is a pull request."""
    event = run_input.get(EVENT)
    base = event.get("base") if isinstance(event, dict) else None
    return base if base and isinstance(base, str) else "main"


def findings(spec: SwarmSpec) -> Iterator[Finding]:
    if spec.evaluation is None:
        return
    subject = subject_of(spec)
    ids = [agent.id for agent in spec.agents]
    if subject not in ids:
        yield Finding(("evaluation", "agent"), "InvalidSpec", f"no agent '{subject}'; {suggest(subject, ids)}")
    elif spec.agents[ids.index(subject)].approval:
        message = f"'{subject}' is a sign-off, which passes unasked in a trial; name an agent that does the work"
        yield Finding(("evaluation", "agent"), "InvalidSpec", message)
    named: dict[str, int] = {}
    for index, case in enumerate(spec.evaluation.cases):
        place = ("evaluation", "cases", index)
        if case.name and named.setdefault(case.name, index) != index:
            yield Finding((*place, "name"), "InvalidSpec", f"case {named[case.name]} has the same name; rename one")
        for field, message in _workspace_faults(case.workspace, spec) if case.workspace else ():
            yield Finding((*place, "workspace", *field), "InvalidSpec", message)
    for index, expect in enumerate(case.expect for case in spec.evaluation.cases):
        path = ("evaluation", "cases", index, "expect")
        if expect.cmd and not spec.sandbox_name:
            yield Finding(
                (*path, "cmd"), "Blocked", "it runs only under a signed Sandbox; name one, as in sandbox: default"
            )
        if expect.schema_ is not None:
            from godotz.common.json_schema import schema_fault  # jsonschema is slow to import, and seldom needed

            if fault := schema_fault(expect.schema_):
                yield Finding((*path, "schema"), "InvalidSpec", f"is not a usable JSON Schema: {fault}")
        try:
            re.compile(expect.regex or "")
        except (re.error, OverflowError, RecursionError) as error:
            yield Finding((*path, "regex"), "InvalidSpec", f"is not a regular expression: {error}")


def _workspace_faults(workspace: CaseWorkspace, spec: SwarmSpec) -> Iterator[tuple[FieldPath, str]]:
    for field in ("commit", "changes"):
        if getattr(workspace, field) and not spec.has_checkout:
            yield (field,), f"the Swarm has no repository; add workspace.git or workspace.repository, or remove {field}"
    if workspace.setup and not spec.sandbox_name:
        yield ("setup",), "it runs only under a signed Sandbox; name one, as in sandbox: default"
    paths = {path: field for field in ("changes", "files") for path in getattr(workspace, field) or ()}
    for path, field in paths.items():
        parts = path.split("/")
        if len(path) > _LONGEST_PATH or not all(map(_is_file_name, parts)):
            yield (field, path), "is not a file's path inside the workspace; write one such as src/app.py"
        elif folder := next((it for end in range(len(parts)) if (it := "/".join(parts[:end])) in paths), None):
            yield (field, path), f"'{folder}' is a file, and cannot be a folder too; rename one"


def _is_file_name(part: str) -> bool:
    is_special = part.lower() in ("", ".", "..", ".git")
    return not is_special and part.isprintable() and len(part.encode()) <= _LONGEST_PART
