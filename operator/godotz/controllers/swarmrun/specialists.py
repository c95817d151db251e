"""Freezes the record of each specialist into a run's steps, where an orchestrator has more than it can be shown."""

from godotz.api import SwarmRun
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.agent_records import records_of
from godotz.swarm.planning.specialists import MOST_SHOWN, specialists_among
from godotz.swarm.run.grant import Step
from godotz.swarm.run.takers import Taker


async def with_records(steps: dict[str, Step], run: SwarmRun, context: Context) -> dict[str, Step]:
    planners = {id_: step for id_, step in steps.items() if len(specialists_among(step.takers)) > MOST_SHOWN}
    records = await records_of(run.namespace, run.spec.swarm, context) if planners else {}

    def with_record(taker: Taker) -> Taker:
        accepted, tried = records.get(taker.id, (0, 0))
        return taker.model_copy(update={"accepted": accepted, "tried": tried})

    return steps | {
        id_: step.model_copy(update={"takers": tuple(map(with_record, step.takers))}) for id_, step in planners.items()
    }
