"""A run's outputs, under the paths that `omc swarm outputs` gives them."""

import re
from dataclasses import dataclass, replace

from godotz.common.parallel import in_parallel
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.spec.graph import CHANGES

LONGEST_TEXT = 2**16
MOST_TEXT = 2**20
_AT_ONCE = 8
_AGENT = re.compile(r"[A-Za-z0-9][-\w]*(?=/)", re.ASCII)


@dataclass(frozen=True)
class Output:
    path: str
    name: str
    digest: str
    """`RunFiles.file` takes it."""
    agent: str | None = None
    """None for the patch with all of the run's edits."""
    item: int | None = None
    size: int | None = None
    text: str | None = None


async def listed(files: RunFiles) -> list[Output]:
    """Those that there are so far. None of their files is read."""
    return [*await _changes(files), *await _of_agents(files)]


async def at(path: str, files: RunFiles) -> Output | None:
    """It looks only at the work of the agent that the path names."""
    agent = _AGENT.match(path)
    candidates = await (_of_agents(files, agent[0]) if agent else _changes(files))
    return next((each for each in candidates if each.path == path), None)


async def _of_agents(files: RunFiles, agent: str = "") -> list[Output]:
    return [
        Output(f"{finished.task.folder}/{name}", name, digest, finished.task.agent, finished.task.item)
        for finished in await files.finished(agent)
        for name, digest in finished.outputs.items()
    ]


async def _changes(files: RunFiles) -> list[Output]:
    result = await files.result()
    return [Output(CHANGES, CHANGES, result.changes)] if result and result.changes else []


async def with_texts(outputs: list[Output], files: RunFiles) -> list[Output]:
    """Each short text is filled in, until `MOST_TEXT` bytes have been read. The others stay as they are."""
    done: list[Output] = []
    while len(done) < len(outputs) and sum(each.size or 0 for each in done) < MOST_TEXT:
        done += await in_parallel([_with_text(each, files) for each in outputs[len(done) : len(done) + _AT_ONCE]])
    return done + outputs[len(done) :]


async def _with_text(output: Output, files: RunFiles) -> Output:
    content = await files.file(output.digest)
    try:
        text = content.decode() if len(content) <= LONGEST_TEXT else None
    except UnicodeDecodeError:
        text = None
    return replace(output, size=len(content), text=text)
