"""The sandbox in which a harness runs: that of the agent's `cmd`, with the harness and its settings added."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from temporalio import activity

from godotz.api.agent import ANY_HARNESS
from godotz.clients.temporal import WAITS_FOR, set_heartbeat_details
from godotz.common.parallel import in_parallel
from godotz.common.spool import Spool
from godotz.errors import UnavailableError
from godotz.harnesses.catalog import PRESETS
from godotz.harnesses.installer import mounts_for
from godotz.harnesses.preset import Launch, Settings
from godotz.sandbox.config import SandboxConfig
from godotz.sandbox.disk import HOME, Disk
from godotz.sandbox.egress import GATEWAY_PORT
from godotz.sandbox.runner import SandboxRunner
from godotz.swarm.payloads import Task
from godotz.swarm.run.grant import GrantedHarness
from godotz.swarm.run.skills import unpacked
from godotz.worker.agent.agents_md import is_reviewer
from godotz.worker.command_line import command_line
from godotz.worker.run_context import Run
from godotz.worker.session import tool_server
from godotz.worker.workspace.initial_files import InitialFiles

_GATEWAY = f"http://localhost:{GATEWAY_PORT}"
# Coding agents like to commit and to stash. Their commits stay in the sandbox.
_SYSTEM_FILES = {"/etc/gitconfig": "[user]\nname = agent\nemail = agent@godotz.invalid\n"}


def settings_for(task: Task, run: Run, asks_before: frozenset[str], has_tools: bool) -> Settings:
    step = run.grant.step_for(task)
    assert step.harness
    return Settings(
        url=_GATEWAY,
        key=run.gateway(task)[1],
        model=step.harness.model,
        protocol=step.harness.protocol,
        context_tokens=step.prompt_tokens + step.reply_tokens,
        output_tokens=step.reply_tokens,
        asks_before=asks_before,
        mcp_url=_GATEWAY + tool_server.PATH if has_tools else None,
        is_reviewer=is_reviewer(step),
    )


def launch_for(task: Task, run: Run, settings: Settings, initial_files: InitialFiles) -> Launch:
    harness = run.grant.steps[task.agent].harness
    assert harness
    if harness.name == ANY_HARNESS:
        return Launch(*command_line(task, initial_files.given, run))
    return PRESETS[harness.name].launch(settings)


async def sandbox_for(
    task: Task, run: Run, launch: Launch, initial_files: InitialFiles, server_url: str, runner: SandboxRunner
) -> SandboxConfig:
    step = run.grant.steps[task.agent]
    assert step.harness
    assert step.permissions
    config = initial_files.around(await step.permissions.sandbox_config((server_url, run.gateway(task)[1])))
    mounts = {} if step.harness.name == ANY_HARNESS else await _fetched(task, step.harness, runner)
    return replace(
        config,
        environment=config.environment | launch.environment,
        mounts=config.mounts | mounts,  # the toolchain's programs come first on PATH
        files={path: text.encode() for path, text in (_SYSTEM_FILES | launch.system_files).items()},
    )


async def _fetched(task: Task, harness: GrantedHarness, runner: SandboxRunner) -> dict[str, Path]:
    """While a registry is down the activity is tried again, perhaps on a worker that has the harness."""
    try:
        mounts = await mounts_for(runner, harness.name, harness.version)
    except UnavailableError as error:
        set_heartbeat_details({WAITS_FOR: f"Agent '{task.agent}' waits for its harness. {error.message}"})
        raise
    if activity.info().attempt > 1:
        set_heartbeat_details()
    return mounts


async def skill_archives(task: Task, run: Run) -> dict[str, bytes]:
    """By the skills' names."""
    skills = run.grant.steps[task.agent].skills
    archives = await in_parallel([run.files.file(skill.archive) for skill in skills])
    return {skill.name: archive for skill, archive in zip(skills, archives, strict=True)}


def write_home(disk: Disk, launch: Launch, snapshot: Spool | None, skills: dict[str, bytes]) -> None:
    if snapshot:
        disk.restore(snapshot)
    for path, text in launch.home_files.items():
        disk.write(f"{HOME}/{path}", text.encode())
    for name, archive in skills.items():
        for path, content, mode in unpacked(archive):
            with suppress(NotADirectoryError, IsADirectoryError):  # the agent has put something of its own there
                disk.write(f"{HOME}/{launch.skills_folder}/{name}/{path}", content, mode)
