from dataclasses import replace

import pytest
import yaml
from temporalio.testing import ActivityEnvironment

from godotz.api.swarm import SwarmSpec
from godotz.clients.object_store import Folder
from godotz.swarm.run.records import Finished
from godotz.swarm.run.retry_files import RetryFiles
from godotz.trust.seal import Seal
from godotz.worker.run_context import Runs
from tests.support.cluster import unique
from tests.support.in_process.grants import grant_for


class Run:
    """A run's files, with no workflow."""

    def __init__(self, runs, grant):
        self.grant, self.files = grant, RetryFiles(runs.store, f"team/{unique('run')}/uid")

    async def made(self, task, text):
        outputs = {self.grant.steps[task.agent].outputs[0]: await self.files.put_file(text)}
        await self.files.put_finished(Finished(task=task, outputs=outputs))

    async def failed(self, task):
        await self.files.put_finished(Finished(task=task, outputs={}, failure="CommandFailed: It went wrong."))

    async def texts(self, agent=""):
        finished = await self.files.finished(agent)
        return [await self.files.text(digest) for each in finished for digest in each.outputs.values()]

    async def activity(self, function, argument):
        environment = ActivityEnvironment()
        environment.info = replace(environment.info, workflow_id=self.files.id)
        return await environment.run(function, argument)


@pytest.fixture
def runs(tmp_path):
    return Runs(Folder(f"file://{tmp_path}"), Seal(b"k" * 32), "")


@pytest.fixture
def start(runs):
    async def start(agents, **spec):
        run = Run(runs, grant_for(SwarmSpec.parse({"agents": yaml.safe_load(agents), **spec})))
        await run.files.put_grant(run.grant, runs.seal)
        return run

    return start
