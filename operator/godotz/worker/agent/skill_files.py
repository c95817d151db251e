"""An agent's skills outside a harness: the function that reads them, and the folder that has them in a sandbox."""

import asyncio
import posixpath
from dataclasses import replace
from pathlib import Path

from godotz.api.skill_folder import INSTRUCTIONS
from godotz.api.values import Json, short_hash
from godotz.common.parallel import in_parallel
from godotz.errors import suggest
from godotz.sandbox import folders
from godotz.sandbox.config import SandboxConfig
from godotz.swarm.run.grant import READ_SKILL, GrantedSkill, Step
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.skills import IN_SANDBOX, unpacked
from godotz.tools.model import Answer, Function

# With the list of files, below the length at which a tool's result is abridged.
_PAGE = 40_000
_LONGEST_LIST = 15_000
_KEEP_DAYS = 7
_AT_ONCE = 16

FUNCTION = Function(
    name=READ_SKILL,
    description="Reads a skill's instructions, and lists its files. With `path`, reads that file of the skill.",
    parameters={
        "type": "object",
        "properties": {"name": {"type": "string"}, "path": {"type": "string"}, "page": {"type": "integer"}},
        "required": ["name"],
    },
)


async def read(arguments: Json, step: Step, files: RunFiles) -> Answer:
    skills = {skill.name: skill for skill in step.skills}
    name = arguments["name"].strip()
    if name not in skills:
        hint = suggest(name[:100], skills, "name one from the list in your instructions.")
        return Answer(f"There is no skill '{name[:100]}'; {hint}", is_error=True)
    contents = {path: content for path, content, _ in unpacked(await files.file(skills[name].archive))}
    written = arguments.get("path", "").removeprefix(f"{IN_SANDBOX}/{name}")
    path = posixpath.normpath(written.lstrip("/") or INSTRUCTIONS)
    if path not in contents:
        below = [each for each in contents if path == "." or each.startswith(f"{path}/")]
        if below:
            return Answer(_listed(below))
        return Answer(f"'{name}' has no file '{path[:300]}'. It has:\n{_listed(list(contents))}", is_error=True)
    if b"\0" in contents[path]:
        return Answer(f"{path} is not text. It has {len(contents[path]):,} bytes.", is_error=True)

    text = contents[path].decode(errors="replace")
    page = int(arguments.get("page", 1))
    pages = max(-(-len(text) // _PAGE), 1)
    if not 1 <= page <= pages:
        return Answer(f"{path} has the pages 1 to {pages}.", is_error=True)
    parts = [text[(page - 1) * _PAGE : page * _PAGE]]
    if page < pages:
        parts.append(f"[This is page {page} of {pages}. Ask for page {page + 1} to read on.]")
    if path == INSTRUCTIONS and page == 1 and len(contents) > 1:
        parts.append(f"[The skill's other files:]\n{_listed([each for each in contents if each != path])}")
    return Answer("\n\n".join(parts))


def _listed(paths: list[str]) -> str:
    text = "\n".join(paths)
    return text if len(text) <= _LONGEST_LIST else f"{text[:_LONGEST_LIST]}\n[There are more. Give a folder's path.]"


async def mounted(config: SandboxConfig, step: Step, files: RunFiles) -> SandboxConfig:
    """With the agent's skills, read-only. The worker unpacks a set of them once, for all its tasks and runs."""
    if not step.skills:
        return config
    # One level above them, since a mount's `bin` goes on PATH and a skill may have that name.
    mount, subfolder = posixpath.split(IN_SANDBOX)

    async def build(folder: Path) -> None:
        async def add(skill: GrantedSkill) -> None:
            await asyncio.to_thread(_unpack, await files.file(skill.archive), folder / subfolder / skill.name)

        await in_parallel([add(skill) for skill in step.skills], _AT_ONCE)

    key = short_hash(" ".join(f"{skill.name}={skill.archive}" for skill in step.skills), 40)
    return replace(config, mounts=config.mounts | {mount: await folders.cached("skills", key, build, _KEEP_DAYS)})


def _unpack(archive: bytes, folder: Path) -> None:
    for path, content, mode in unpacked(archive):
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        file.chmod(mode)
