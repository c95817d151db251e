"""A run's workspace, from the operator's real clone through the worker's real activities to the real push.

origin = Origin(tmp_path / "app")
origin.push({"a.txt": "one"})
run = WorkspaceRun(tmp_path, {"git": {"url": origin.url}, "setup": "make"})
assert run.command("cat a.txt; echo two > a.txt") == "one"
assert "+two" in run.patch
run.deliver("fix")
"""

import asyncio
import base64
import json
import os
import subprocess
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest import mock

import aiohttp
from temporalio.testing import ActivityEnvironment

from godotz.api.sandbox import SandboxSpec
from godotz.api.swarm import SwarmSpec
from godotz.clients.object_store import Folder
from godotz.controllers.swarmrun.checkout import Checkout
from godotz.controllers.swarmrun.repository import access_to, grant_workspace, push_commit
from godotz.git.delivery import Commit, Target
from godotz.sandbox.permissions import Permissions
from godotz.sandbox.runner import SandboxRunner
from godotz.swarm.payloads import Merge, Task, ToolUse, Turn
from godotz.swarm.run.compile import freeze
from godotz.swarm.run.pauses import PausedScopes
from godotz.swarm.run.records import Call, PolicyLease, ToolCall
from godotz.swarm.run.run_files import RunFiles
from godotz.trust.seal import Seal
from godotz.worker.main import sandbox_activities
from godotz.worker.run_context import Runs
from tests.support.cluster import unique
from tests.support.in_process.grants import grant_for

_SESSION = unique("tests")  # the worker's cache outlasts them


class Origin:
    """A repository and a working copy of it. Without a `url`, the repository is a bare one beside that."""

    def __init__(self, directory, url=None, **variables):
        self.directory, self.url = directory, url or f"{directory}.git"
        identity = {f"GIT_{role}_{part}": "a" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
        self._variables = {"PATH": os.environ["PATH"], "HOME": str(directory.parent)} | identity | variables
        directory.mkdir(parents=True)
        self.shell(f"git init -qb main; git remote add origin {self.url}")
        if not url:
            self.shell(f"git init -qb main --bare {self.url}")

    def shell(self, script):
        result = subprocess.run(["sh", "-ec", script], cwd=self.directory, env=self._variables, capture_output=True)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout.decode().strip()

    def push(self, files, branch="main"):
        """Takes text, or None to delete, by path. Returns the commit."""
        for name, text in files.items():
            (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / name).unlink() if text is None else (self.directory / name).write_text(text)
        self.shell(f"git add -A; git commit -q --allow-empty -m change; git push -q origin HEAD:refs/heads/{branch}")
        return self.shell("git rev-parse HEAD")

    def link(self, path, url, commit):
        """Declares a submodule, for the next push."""
        self.shell(f"mkdir -p {path}; git update-index --add --cacheinfo 160000,{commit},{path}")
        for key, value in {"path": path, "url": url}.items():
            self.shell(f"git config -f .gitmodules submodule.{path}.{key} {value}")


def secret(hosts, **values):
    data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
    metadata = {"name": "repo", "namespace": "team", "annotations": {"godotz.ai/allow-hosts": hosts}}
    return {"kind": "Secret", "metadata": metadata, "data": data}


class WorkspaceRun:
    """Each agent depends on all before it. `checkout` are further fields of its `Checkout`."""

    def __init__(self, folder, workspace, sandbox=None, git_secret=None, secrets=None, namespace="team", **checkout):
        self.name = unique("job")
        self._started_at = datetime.now(UTC)
        self._runs = Runs(Folder(f"file://{folder}/store"), Seal(b"k" * 32), "http://127.0.0.1:1")
        self._files = RunFiles(self._runs.store, f"{namespace}-{_SESSION}/{self.name}/uid")
        self._written, self._secret = workspace, git_secret
        self._patches, self._changes = [], None
        self.patch = ""
        """Of the last agent."""
        permissions = Permissions.asking(SandboxSpec.parse(sandbox or {}), None, [], {})
        self._permissions = permissions.model_copy(update={"secrets": secrets or {}})
        context = mock.Mock(store=self._runs.store)
        context.objects.required_secret = mock.AsyncMock(return_value=git_secret)
        context.slow_work.outcome = lambda ref, key, work, meanwhile: work()
        run = SimpleNamespace(id=self._files.id, ref=None, namespace=namespace)
        checkout = Checkout(self._spec(cmd=":").workspace, None, **checkout)
        self._context = context
        self._version = 2 if checkout.workspace.needs_version_2 else 1
        self.granted = asyncio.run(grant_workspace(checkout, self._permissions, run, context, self._version == 2))

    def command(self, cmd, seconds=60, **fields):
        """Returns what it printed, and merges its edits."""
        turn = self._turn(seconds, cmd=cmd, **fields)
        self._merge(turn, self._execute("run_command", turn).workspace)
        finished = asyncio.run(self._files.finished_task(turn.task))
        return self._text(finished.outputs["output.md"]).strip()

    def tool_calls(self, *calls):
        """Takes the names and arguments of built-in tools. Returns their results, and merges their edits."""
        turn, now, workspace = self._turn(60, tools=sorted({name for name, _ in calls})), datetime.now(UTC), None
        asked = [ToolCall(id="call", name=name, arguments=json.dumps(arguments)) for name, arguments in calls]
        call = Call.model_construct(task=turn.task, turn=0, started_at=now, finished_at=now, tool_calls=asked)
        with mock.patch.object(RunFiles, "call", mock.AsyncMock(return_value=call)):
            for index in range(len(calls)):
                workspace = self._execute("use_tool", ToolUse(turn, index, workspace)).workspace
        with mock.patch("godotz.worker.run_context.Run.add_patch"):
            self._merge(turn, workspace)
        return [self._text(each.result) for each in self._records(turn.task.agent)]

    def pause(self, is_paused=True):
        """Its namespace."""
        namespace = self._files.id.partition("/")[0]
        asyncio.run(PausedScopes(scopes=[namespace] * is_paused).write(self._runs.store))

    def deliver(self, branch, **target):
        patch = asyncio.run(self._files.file(self._changes))
        commit = Commit(self.granted.commit, patch, f"Edit by {self.name}", self._started_at)
        access = asyncio.run(access_to(self.granted.repository.url, self._secret, None, self._context))
        asyncio.run(push_commit(commit, self.granted.archive, self._files, access, Target(branch, **target)))

    @property
    def log(self):
        """What `omc swarm logs` shows of the workspace."""
        return [self._text(each.result).strip() for each in self._records("(workspace)")]

    def _records(self, agent):
        records = [each for each in asyncio.run(self._files.tool_call_records()) if each.task.agent == agent]
        return sorted(records, key=lambda each: each.finished_at)

    def _spec(self, id="agent", **fields):
        return SwarmSpec.parse({"agents": [{"id": id} | fields], "workspace": self._written})

    def _turn(self, seconds, **fields):
        agent = unique("agent")
        spec = self._spec(agent, **fields)
        steps = freeze(spec, [], {}, None, {agent: None}, {agent: self._permissions}, 2)
        grant = grant_for(spec, workspace=self.granted, steps=steps, version=self._version, token="sk-godotz-run-test")
        asyncio.run(self._files.put_grant(grant, self._runs.seal))
        return Turn(Task(agent), 0, seconds, patches=list(self._patches))

    def _merge(self, turn, workspace):
        if workspace and self.granted.repository:
            merged = self._execute("merge", Merge(turn.task, workspace, self._changes))
            assert not merged.has_conflict
            self._patches += filter(None, [merged.patch])
            self._changes, self.patch = merged.changes, self._text(merged.patch) if merged.patch else ""

    def _text(self, digest):
        return asyncio.run(self._files.text(digest))

    def _execute(self, name, argument):
        async def execute():
            environment = ActivityEnvironment()
            environment.info = replace(environment.info, workflow_id=self._files.id)
            await self._files.put_policy_lease(PolicyLease(issued_at=datetime.now(UTC)), self._runs.seal)
            async with AsyncExitStack() as resources:
                http = await resources.enter_async_context(aiohttp.ClientSession())
                activities = sandbox_activities(self._runs, http, await SandboxRunner.probe(), resources)
                return await environment.run(next(each for each in activities if each.__name__ == name), argument)

        return asyncio.run(execute())
