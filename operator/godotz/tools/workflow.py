"""Carries one job of `jobs` to a worker that has a sandbox. The workflow's id names the job."""

from datetime import timedelta

from temporalio import workflow

WORKFLOW = "InspectTool"
ACTIVITY = "inspect_tool"


@workflow.defn(name=WORKFLOW)
class InspectionWorkflow:
    @workflow.run
    async def run(self) -> None:
        await workflow.execute_activity(
            ACTIVITY, start_to_close_timeout=timedelta(hours=1), heartbeat_timeout=timedelta(seconds=10)
        )
