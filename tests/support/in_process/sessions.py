"""A coding agent in the worker's real activities and a real sandbox. This plays the workflow and the operator.

agent = CodingAgent(gateway, route, tmp_path, harness="codex", files={"a.txt": "one"})
assert agent.work().is_final
assert agent.output == "done"
assert "+two" in agent.patch
"""

import asyncio
import json
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from unittest import mock

import aiohttp
import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from godotz.api.sandbox import SandboxSpec
from godotz.api.swarm import SwarmSpec
from godotz.clients.object_store import Folder
from godotz.files.skills import skill_of
from godotz.routing.price_list import bundled
from godotz.sandbox import archives
from godotz.sandbox.permissions import Permissions
from godotz.sandbox.runner import SandboxRunner
from godotz.swarm.payloads import Merge, SessionTurn, Task, Turn
from godotz.swarm.run.compile import freeze
from godotz.swarm.run.grant import GrantedWorkspace
from godotz.swarm.run.pauses import PausedScopes
from godotz.swarm.run.records import ApprovalDecision, Finished, PolicyLease
from godotz.swarm.run.retry_files import RetryFiles
from godotz.swarm.run.session_files import Instruction, SessionFiles
from godotz.trust.seal import Seal
from godotz.worker.main import sandbox_activities
from godotz.worker.run_context import Runs
from godotz.worker.session.saved import snapshot_of
from tests.support.cluster import unique
from tests.support.in_process.grants import grant_for
from tests.support.waiting import eventually

TASK = Task("coder")


class CodingAgent:
    def __init__(
        self, gateway, route, folder, files=None, sandbox=None, usd=10, spec=None, input=None, folders=(), **fields
    ):
        """`files` are its repository's, `sandbox` a Sandbox's spec, `folders` its Skills, and `fields` the agent's."""
        folder = folder / unique("agent")
        self._runs = Runs(Folder(f"file://{folder}/store"), Seal(b"k" * 32), gateway.url)
        self.files = SessionFiles(self._runs.store, f"team/{unique('job')}/uid")
        self.client = mock.Mock(**{"get_workflow_handle.return_value": mock.AsyncMock()})
        self.result = None
        written = {"agents": [{"id": "coder"} | fields], "workspace": {"git": {"url": "/origin"}}} | (spec or {})
        swarm = SwarmSpec.parse(written)
        (agent,) = swarm.agents
        permissions = Permissions.asking(SandboxSpec.parse(sandbox or {}), None, ["OPENAI_API_KEY"], agent.env)
        commit, archive = _packed(files or {"README.md": "Hello\n"}, folder)
        workspace = GrantedWorkspace(
            repository=swarm.repository,
            commit=commit,
            archive=asyncio.run(self.files.put_file(archive)),
            setup=None,
            services=swarm.workspace.services,
            permissions=permissions,
        )
        gateway.key(usd=1000)
        skills = [*folders, *(skill_of(each.contents, each.path) for each in swarm.skill_folders)]
        for skill in skills:
            asyncio.run(self.files.put_file(skill.archive))
        granted = [skill.granted for skill in skills]
        routes, prompts = {"coder": route.written}, {"coder": agent.prompt}
        self._grant = grant_for(
            swarm,
            input=input or {"goal": "win"},
            token=gateway.run(route, usd, tokens=10**8),
            workspace=workspace,
            memory=swarm.memory,
            steps=freeze(swarm, [], routes, bundled(), prompts, {"coder": permissions}, 2, {"coder": granted}),
        )
        asyncio.run(self.files.put_grant(self._grant, self._runs.seal))

    def grant(self, secrets=None, **fields):
        """Adds what the operator would have looked up: the values of secrets, or `tools`."""
        step = self._grant.steps["coder"]
        step = step.model_copy(update={"permissions": step.permissions.model_copy(update={"secrets": secrets or {}})})
        self._grant = self._grant.model_copy(update=fields | {"steps": {"coder": step}})
        asyncio.run(self.files.put_grant(self._grant, self._runs.seal))

    def make_reviewer(self, agents_md):
        """Whose output is posted as a review. `agents_md` has the texts that the operator would have read."""
        digests = {path: asyncio.run(self.files.put_file(text)) for path, text in agents_md.items()}
        self._grant.steps["coder"] = self._grant.steps["coder"].model_copy(update={"is_posted_as_review": True})
        self.grant(workspace=self._grant.workspace.model_copy(update={"agents_md": digests}))

    def retry(self):
        """Becomes the run that `omc swarm retry` makes of it."""
        earlier, self.files = self.files, RetryFiles(self._runs.store, f"team/{unique('job')}/uid")
        asyncio.run(self.files.put_grant(self._grant, self._runs.seal))
        asyncio.run(self.files.take_over(earlier, self._grant))
        asyncio.run(self.files.take_over_sessions(earlier, self._grant))

    def work(self, tool_calls=1000, task=TASK, **of_turn):
        """One run of the activity, on a new worker."""
        with self.working(tool_calls, task, **of_turn) as future:
            return future.result()

    @contextmanager
    def working(self, tool_calls=1000, task=TASK, **of_turn):
        """Yields the future of its result. Leaving before that is done ends the worker, as a crash would."""
        asked = SessionTurn(Turn(task, 0, 0, **of_turn), tool_calls)
        environment = self.environment()
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(asyncio.run, self._execute(environment, "run_session", asked))
            try:
                yield future
            finally:
                if not future.done():
                    with suppress(RuntimeError):  # it has ended meanwhile
                        environment.loop.call_soon_threadsafe(environment.cancel)
            if future.done() and not future.exception():
                self.result = future.result()

    def revise(self, feedback, **options):
        """The next round, after a critic has sent its work back."""
        patch, review = self._merge().patch, Task("critic")
        asyncio.run(self.files.put_finished(Finished(task=review, outputs={}, score=0.5, feedback=feedback)))
        return self.work(task=replace(TASK, round=1), feedback=[review], patches=[patch] if patch else [], **options)

    def failure(self, **options):
        with pytest.raises(ApplicationError) as raised:
            self.work(**options)
        return raised.value.type, raised.value.message

    def say(self, text, agent="coder"):
        instruction = Instruction(id=unique("said"), agent=agent, text=text, at=datetime.now(UTC))
        asyncio.run(self.files.put_instruction(instruction, self._runs.seal))

    def pause(self, is_paused=True):
        asyncio.run(PausedScopes(scopes=[self.files.id] * is_paused).write(self._runs.store))

    def asked(self, working=None):
        """Waits until a call waits for a person, and returns its approval, name and arguments."""

        def undecided():
            assert not (working and working.done()), working.result()
            state = asyncio.run(self.files.state(TASK))
            asked = state.asked if state else []
            return [each for each in asked if not asyncio.run(self.files.decision(each.id, self._runs.seal))]

        approval = eventually(undecided)[0]
        call = asyncio.run(self.files.asked_call(approval, self._runs.seal)).call
        return approval, call.name, json.loads(call.arguments)

    def decide(self, approval, approve=True, reason=""):
        decision = ApprovalDecision(approve=approve, reason=reason)
        asyncio.run(self.files.put_decision(approval.id, decision, self._runs.seal))

    def has_saved(self, text):
        """Whether a file of its home folder had that text at the last save."""
        home = asyncio.run(snapshot_of(asyncio.run(self.files.state(TASK)).home, self.files))
        return any(content and text.encode() in content.read() for _, content in archives.members(home))

    def events(self, *kinds):
        return [each for each in asyncio.run(self.files.events()) if each.kind in kinds or not kinds]

    @property
    def output(self):
        (finished,) = asyncio.run(self.files.finished("coder"))
        return asyncio.run(self.files.text(finished.outputs[self._grant.steps["coder"].outputs[0]]))

    @property
    def patch(self):
        """Of its last round."""
        return self._text(self._merge().patch)

    @property
    def kept_patch(self):
        """Of a session that has not ended."""
        return self._text(asyncio.run(self._execute(self.environment(), "keep_edits", Merge(TASK, "", None))).patch)

    def _merge(self):
        (finished,) = asyncio.run(self.files.finished("coder"))
        changes = next(iter(asyncio.run(self.files.state(finished.task)).patches), None)
        return asyncio.run(
            self._execute(self.environment(), "merge", Merge(finished.task, finished.workspace, changes))
        )

    def _text(self, digest):
        return asyncio.run(self.files.text(digest)) if digest else ""

    def environment(self):
        environment = ActivityEnvironment(self.client)
        environment.info = replace(environment.info, workflow_id=self.files.id)
        return environment

    async def _execute(self, environment, name, argument):
        environment.loop = asyncio.get_running_loop()
        async with self.worker() as activities:
            return await environment.run(activities[name], argument)

    @asynccontextmanager
    async def worker(self):
        """Yields its activities by their names."""
        async with AsyncExitStack() as resources:
            http = await resources.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()))
            activities = sandbox_activities(self._runs, http, await SandboxRunner.probe(), resources)
            renewing = asyncio.create_task(self._renew_lease())
            resources.callback(renewing.cancel)
            yield {each.__name__: each for each in activities}

    async def _renew_lease(self):
        while True:
            await self.files.put_policy_lease(PolicyLease(issued_at=datetime.now(UTC)), self._runs.seal)
            await asyncio.sleep(10)


def _packed(files, folder):
    """The commit and the archive of a repository with those files."""
    tree = folder / "tree"
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    script = (
        "git init -qb main --template= && git add . && git -c user.name=a -c user.email=a@example.org commit -qm One"
    )
    commit = subprocess.check_output(f"{script} && git rev-parse HEAD", shell=True, cwd=tree, text=True).strip()
    with tarfile.open(folder / "tree.tar", "w") as archive:
        archive.add(tree, ".")
    return commit, (folder / "tree.tar").read_bytes()
