import pytest
from temporalio.exceptions import ApplicationError

from godotz.swarm.workflow.state import Start
from godotz.worker.activities.plans import PlanActivities


async def test_plan_with_flow_is_given_only_to_a_workflow_that_no_older_worker_can_take_over(runs, start):
    run = await start("[{id: ship, approval: {}}]")
    read_outline = PlanActivities(runs).read_outline

    plan = await run.activity(read_outline, Start(2))
    with pytest.raises(ApplicationError) as raised:
        await run.activity(read_outline, Start(1))

    assert ([node.id for node in plan.nodes], raised.value.type) == (["ship"], "NewerFormat")
