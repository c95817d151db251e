import asyncio
import json

import pytest

from godotz.clients.object_store import Folder
from godotz.swarm.payloads import Task
from godotz.swarm.run.retry_files import RetryFiles
from godotz.worker.run_context import Run
from tests.support.in_process.grants import grant_for


class Stored:
    """A run's files, written as a worker writes them."""

    def __init__(self, spec, store):
        self.spec, self.files = spec, RetryFiles(store, "team/job-1/uid")
        self.run = Run(grant_for(spec, input=spec.input or {}), self.files, None, "", store, None)

    def made(self, task, content):
        task = Task(task) if isinstance(task, str) else task
        text = content if isinstance(content, str) else json.dumps(content)
        return asyncio.run(self.run.finish(task, {self.run.grant.steps[task.agent].outputs[0]: text.encode()}))


@pytest.fixture
def stored(tmp_path):
    return lambda spec: Stored(spec, Folder(f"file://{tmp_path}/store"))
