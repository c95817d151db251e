"""What a reviewer of one of several attempts is given in place of the agents' results."""

from dataclasses import replace

from godotz.swarm.payloads import Task
from godotz.swarm.run.records import Finished
from godotz.worker.run_context import Run


async def work_for_review(agent: str, review: Task, run: Run) -> list[Finished] | None:
    """None for an agent that comes before the review. The panel's other subjects may not have finished."""
    judged = run.grant.steps[review.agent].judges
    if agent == review.subject:
        return [await run.files.finished_attempt(replace(review, agent=agent, subject=None))]
    if run.grant.steps[agent].judges == judged:
        found = await run.files.finished_task(replace(review, agent=agent))
        return [found] if found else []
    return [] if agent in judged else None
