"""Tool calls that wait for a person. The answer reaches a worker only under the operator's seal."""

from godotz.api.values import short_hash
from godotz.swarm.payloads import Approval
from godotz.swarm.run.records import Call
from godotz.worker.agent.questions import Questions
from godotz.worker.run_context import Run


def _approval(call: Call, index: int, run: Run) -> Approval | None:
    """Its id covers the run and the arguments, so no answer serves for another call."""
    asked = call.tool_calls[index]
    if not run.grant.needs_approval(run.grant.steps[call.task.agent], asked.name):
        return None
    identity = [run.files.id, call.task.path, call.turn, index, call.reply, asked.model_dump_json()]
    return Approval(short_hash(identity, 16), call.task, call.turn, index)


async def undecided(call: Call, run: Run) -> list[Approval]:
    """With its questions, which are put to a person here."""
    needed = filter(None, (_approval(call, index, run) for index in range(len(call.tool_calls))))
    waiting = [each for each in needed if await run.files.decision(each.id, run.seal) is None]
    for index, asked in enumerate(call.tool_calls):
        if id_ := await Questions(call.task, run).put(asked):
            waiting.append(Approval(id_, call.task, call.turn, index))
    return waiting


async def objection(call: Call, index: int, run: Run) -> str | None:
    """For the model, if the call may not go ahead. An approval is good for one try."""
    approval = _approval(call, index, run)
    if approval is None:
        return None
    decision = await run.files.decision(approval.id, run.seal)
    if decision and decision.approve:
        is_first = await run.files.use_up(approval.id)
        return None if is_first else "The call was interrupted, and may or may not have taken effect. Find out first."
    return f"A person has not approved this call. {decision.reason if decision else ''}".strip()
