"""An agent's last reply, which becomes its output."""

from godotz.api.values import Json
from godotz.swarm.client.model_client import ModelClient
from godotz.swarm.payloads import Task
from godotz.swarm.planning.plans import plan_in
from godotz.swarm.prompting import delivered_forms
from godotz.swarm.prompting.outputs import to_output, to_review
from godotz.swarm.run.grant import Step
from godotz.swarm.run.records import Finished
from godotz.worker.inputs import given_to
from godotz.worker.run_context import Run

TRIES = 3


def usable(reply: str, step: Step) -> tuple[bytes, Json]:
    """The output and, of a reviewer, its score and feedback. Raises `InvalidReply`."""
    review = dict(zip(("score", "feedback"), to_review(reply), strict=True)) if step.judges else {}
    output = to_output(reply, step.outputs[0], step.output_schema).encode()
    delivered_forms.check(output, step)
    if step.plans_items:
        plan_in(output, step.takers)
    return output, review


async def finish_with(reply: str, task: Task, run: Run, model: ModelClient, **fields: object) -> Finished:
    step = run.grant.steps[task.agent]
    output, review = usable(reply, step)
    if step.judges and step.role == "critic":
        inputs = (await given_to(task, run)).inputs
        for deployment in {each.deployment for each in inputs if each.deployment and each.task.agent in step.judges}:
            await model.report_score(deployment, review["score"])
    return await run.finish(task, {step.outputs[0]: output}, **review, **fields)
