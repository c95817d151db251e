"""Records that a task has failed, so that nobody goes on from what it made in earlier rounds."""

from temporalio import activity

from godotz.swarm import payloads
from godotz.swarm.payloads import Failure
from godotz.swarm.run.records import Finished
from godotz.worker.run_context import Runs


class FailureActivities:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    @activity.defn(name=payloads.RECORD_FAILURE)
    async def record_failure(self, failure: Failure) -> None:
        async with self._runs.current(failure.task) as run:
            text = f"{failure.reason}: {failure.message}"
            route = run.grant.step_for(failure.task).alias
            await run.files.put_finished(Finished(task=failure.task, outputs={}, failure=text, route=route))
