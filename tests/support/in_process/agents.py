"""One agent at work in the worker's real activities. This plays the workflow and Temporal, and skips each pause.

agent = Agent(gateway.url, gateway.run(route), route.alias, tmp_path, timeoutSeconds=60)
assert agent.work() == "done"
assert agent.pauses == []
"""

import asyncio
import json
from dataclasses import replace

import aiohttp
import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from godotz.api.swarm import Memory, SwarmSpec
from godotz.clients.object_store import Folder
from godotz.swarm.payloads import Task, ToolUse, Turn
from godotz.swarm.run import pauses
from godotz.swarm.run.run_files import RunFiles
from godotz.trust.seal import Seal
from godotz.worker.activities.model_calls import ModelActivities
from godotz.worker.activities.tool_calls import ToolActivities
from godotz.worker.run_context import Runs
from tests.support.cluster import unique
from tests.support.in_process.grants import grant_for

LOOK_UP = ("memory_recall", {"query": "salt"})


class CountingFolder(Folder):
    reads = 0

    async def get(self, path):
        self.reads += path != pauses.PATH  # which is read by the clock
        return await super().get(path)


class Agent:
    def __init__(self, url, token, alias, folder, run_seconds=10**6, prompt_tokens=10**6, **fields):
        spec = SwarmSpec.parse({"agents": [{"id": "coder", "tools": [LOOK_UP[0]]} | fields]})
        grant = grant_for(spec, 1, input={"goal": "win"}, token=token, memory=Memory(top=0), seconds=run_seconds)
        route = {"prompt": "coder", "alias": alias, "prompt_tokens": prompt_tokens, "reply_tokens": 100}
        self._grant = grant.model_copy(update={"steps": {"coder": grant.steps["coder"].model_copy(update=route)}})
        self.store = CountingFolder(f"file://{folder}")
        self._runs = Runs(self.store, Seal(b"k" * 32), url)
        self.files = RunFiles(self.store, f"team/{unique('job')}/uid")
        self.pauses, self.sentences, self.reads = [], [], []
        self.on_pause = lambda: None

    def work(self, worker_for=lambda turn: 0, **of_task):
        """Returns its output. `worker_for` names the worker that gets each turn."""
        return asyncio.run(self._work(Task("coder", **of_task), worker_for))

    def failure(self):
        with pytest.raises(ApplicationError) as raised:
            self.work()
        return raised.value.type, raised.value.message

    async def _work(self, task, worker_for):
        await self.files.put_grant(self._grant, self._runs.seal)
        turn = Turn(task, 0, self._grant.steps["coder"].node.timeout_seconds)
        workers = {}
        async with aiohttp.ClientSession() as session:
            while True:
                worker = workers.setdefault(worker_for(turn.number), ModelActivities(self._runs, session))
                before = self.store.reads
                result = await self._execute(worker.call_model, turn)
                self.reads.append(self.store.reads - before)
                if result.is_final:
                    (digest,) = (await self.files.finished_task(turn.task)).outputs.values()
                    return await self.files.text(digest)
                for index in range(result.tool_calls):
                    await self._execute(ToolActivities(self._runs, session).use_tool, ToolUse(turn, index, None))
                turn = replace(turn, number=turn.number + 1, seconds_left=turn.seconds_left - result.seconds)

    async def _execute(self, function, argument):
        environment, beats = ActivityEnvironment(), [[]]
        environment.on_heartbeat = lambda *details: beats.append(json.loads(json.dumps(details)))
        while True:
            environment.info = replace(environment.info, workflow_id=self.files.id, heartbeat_details=beats[-1])
            try:
                return await environment.run(function, argument)
            except ApplicationError as error:
                if not error.next_retry_delay:
                    raise
                self.pauses.append(error.next_retry_delay.total_seconds())
                self.sentences.append(beats[-1][0]["waitsFor"])
                await asyncio.to_thread(self.on_pause)
