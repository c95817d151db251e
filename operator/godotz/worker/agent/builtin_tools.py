"""The built-in tools. Read, search, edit and shell run in the sandbox, as the agent's own `cmd` would."""

import re
from collections.abc import Awaitable, Callable

from godotz.api.agent import ASK_USER, CODE_GRAPH, PROPOSE_MUTATION
from godotz.api.values import Json
from godotz.swarm.prompting.input_files import FOLDER
from godotz.swarm.run.grant import Grant, Step
from godotz.tools.model import Answer, Function
from godotz.worker.agent import skill_files
from godotz.worker.agent.text_files import NoSinglePlace, TextFile

Shell = Callable[[list[str], bytes], Awaitable[tuple[bytes, str | None]]]
"""Takes a command and its input. Returns what it printed and, if it failed, why."""

# An escaped character, a bracket expression, or a `$` that is in neither.
_PATTERN_PART = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|[^\]])*\]?|\$")


def _function(name: str, description: str, required: Json, optional: Json | None = None) -> Function:
    properties = {key: {"type": kind} for key, kind in (required | (optional or {})).items()}
    return Function(
        name=name,
        description=description,
        parameters={"type": "object", "properties": properties, "required": list(required)},
    )


FUNCTIONS = {
    function.name: function
    for function in (
        _function(
            "read",
            "Reads a file of the workspace, or lists a folder. Lines count from 1.",
            {"path": "string"},
            {"first_line": "integer", "last_line": "integer"},
        ),
        _function(
            "search",
            "Finds the lines that match an extended regular expression, in a file or folder.",
            {"pattern": "string"},
            {"path": "string"},
        ),
        _function(
            "edit",
            "Replaces the one place where `old` stands in a file. Without `old`, writes the whole file.",
            {"path": "string", "new": "string"},
            {"old": "string"},
        ),
        _function(
            "shell",
            "Runs a command with /bin/sh in the workspace. Only files in the workspace outlast it.",
            {"command": "string"},
        ),
        _function(
            CODE_GRAPH,
            "Answers from an index of the workspace's code. Ask: where is X defined, who calls X, what does X call, "
            "who imports X, subclasses of X, what is in X; or give any words to search for.",
            {"question": "string"},
        ),
        _function(
            ASK_USER,
            "Asks the person who runs you, and waits for the answer, which can take hours. Ask only what you cannot "
            "find out and must not guess. They see nothing but the question, so give the context and the choices.",
            {"question": "string"},
        ),
        skill_files.FUNCTION,
        _function("memory_recall", "Finds what this team's agents have remembered.", {"query": "string"}),
        _function(
            "memory_remember",
            "Remembers a short fact for later runs, in place of what had that key. Importance is from 0.1 to 1.",
            {"key": "string", "text": "string"},
            {"importance": "number", "this_run_only": "boolean"},
        ),
        _function("vault_search", "Finds the team's longer notes, and the recaps of its runs.", {"query": "string"}),
        _function(
            "vault_write",
            "Keeps a longer note in Markdown, for agents and people.",
            {"topic": "string", "title": "string", "text": "string"},
        ),
        _function(
            PROPOSE_MUTATION,
            'Proposes a change to this swarm for later runs, such as {"agents": [{"id": "writer", "prompt": "..."}]}. '
            "It is measured, and may need a person's approval. Only your last proposal of a run counts.",
            {"patch": "object", "rationale": "string"},
        ),
    )
}


def offered_functions(step: Step, grant: Grant) -> dict[str, Function]:
    """The agent's built-in ones and those of its Tools, by the names that its model calls."""
    built_in = {name: FUNCTIONS[name] for name in step.built_in_tools}
    return built_in | {name: function for name, (_, function) in grant.functions(step).items()}


async def call(name: str, arguments: Json, shell: Shell) -> Answer:
    if any("\0" in str(value) for key, value in arguments.items() if key not in ("old", "new")):
        return Answer("An argument holds a NUL character.", is_error=True)
    if name == "edit":
        return await _edit(arguments["path"], arguments.get("old"), arguments["new"], shell)
    if name == "read" and arguments["path"].startswith(f"/inputs/{FOLDER}/") and "last_line" in arguments:
        return await _read_part(arguments, shell)
    commands = {
        "read": ['if [ -d "$1" ]; then ls -Ap -- "$1"; else cat -- "$1"; fi', arguments.get("path")],
        "search": [
            'grep -rnIE --exclude-dir=.git -e "$1" -- "$2" || [ $? = 1 ]',
            _for_crlf_too(arguments.get("pattern", "")),
            arguments.get("path", "."),
        ],
        "shell": ['exec sh -c "$(cat)" 2>&1 </dev/null'],
    }
    script, *values = commands[name]
    printed, failure = await shell(
        ["sh", "-c", script, "sh", *values], arguments.get("command", "").encode(errors="replace")
    )
    if name == "read":
        last_line = int(arguments["last_line"]) if "last_line" in arguments else None
        text = TextFile.of(printed).lines(int(arguments.get("first_line", 1)), last_line)
    else:
        text = printed.decode(errors="replace")
    return Answer(f"{text}\n{failure}".strip(), is_error=True) if failure else Answer(text)


async def _read_part(arguments: Json, shell: Shell) -> Answer:
    """Of an input, which is known to be UTF-8, and may be larger than the Sandbox lets a command print."""
    first, last = (max(int(arguments.get(name, 1)), 1) for name in ("first_line", "last_line"))
    printed, failure = await shell(["sed", "-n", f"{first},{last}p;{last}q", arguments["path"]], b"")
    return Answer(failure, is_error=True) if failure else Answer(printed.decode(errors="replace"))


def _for_crlf_too(pattern: str) -> str:
    """To grep, the carriage return of a CRLF file is a part of the line."""
    return _PATTERN_PART.sub(lambda part: "\r?$" if part[0] == "$" else part[0], pattern)


async def _edit(path: str, old: str | None, new: str, shell: Shell) -> Answer:
    current, failure = await shell(["cat", "--", path], b"")
    if failure and old:
        return Answer(failure, is_error=True)
    try:
        content = TextFile.of(b"" if failure else current).edited(old, new)
    except NoSinglePlace as error:
        return Answer(
            f"`old` stands in {error.places} places of {path}. Quote enough to match exactly one.", is_error=True
        )
    _, failure = await shell(["sh", "-c", 'mkdir -p -- "$(dirname -- "$1")" && cat > "$1"', "sh", path], content)
    return Answer(failure, is_error=True) if failure else Answer(f"Wrote {path}.")
