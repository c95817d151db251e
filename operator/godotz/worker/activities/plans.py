"""Gives a workflow the graph of its run."""

from temporalio import activity

from godotz.errors import StalledError
from godotz.swarm import payloads
from godotz.swarm.payloads import WorkflowPlan
from godotz.swarm.workflow.state import Start
from godotz.worker.run_context import Runs


class PlanActivities:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    @activity.defn(name=payloads.READ_OUTLINE)
    async def read_outline(self, start: Start) -> WorkflowPlan:
        async with self._runs.current() as run:
            if run.grant.version > start.version:  # its workflow is on a queue that older workers poll
                message = (
                    f"it has version {run.grant.version}, and its workflow was started for version {start.version}."
                )
                raise StalledError("NewerFormat", f"{message} Start it again from a SwarmRun.")
            return run.grant.workflow_plan(start.tool_calls)
