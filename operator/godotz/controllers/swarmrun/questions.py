"""Settles what an agent has asked with `ask_user`: with a person's answer, or without one when its time is up."""

from datetime import UTC, datetime

from godotz.api import SwarmRun
from godotz.api.agent import ASK_USER
from godotz.api.swarmrun import Decision, PendingApproval
from godotz.api.values import timestamp
from godotz.controllers.runtime import audit_events
from godotz.controllers.runtime.context import Context
from godotz.controllers.swarmrun import answers
from godotz.swarm.payloads import Approval
from godotz.swarm.run.grant import Grant
from godotz.swarm.run.question_files import AskedQuestion, QuestionFiles
from godotz.swarm.run.records import ApprovalDecision

_EXPIRED = ApprovalDecision(approve=False, reason="", has_expired=True)
_NO_ANSWER = "It is a question, so approving it needs an answer too. Give one with `omc swarm say`."


async def question_of(approval: Approval, run: SwarmRun, grant: Grant, context: Context) -> AskedQuestion | None:
    if not grant.steps[approval.task.agent].may_ask:
        return None
    return await QuestionFiles(context.store, run.id).question(approval.task, approval.id, context.seal)


async def reconcile_question(
    run: SwarmRun, grant: Grant, asked: AskedQuestion, given: Decision | None, context: Context
) -> list[PendingApproval]:
    """Its entry for the status, unless it is settled."""
    files = QuestionFiles(context.store, run.id)
    sealed = await files.decision(asked.id, context.seal)
    if sealed is None:
        expires_at = asked.expiry(await files.pause_log(context.seal))
        if given and (not given.approve or (given.answer or "").strip()):
            answer = grant.redact(given.answer or "") if given.approve else None
            sealed = answers.as_claimed(given).model_copy(update={"answer": answer})
        elif expires_at <= datetime.now(UTC):
            sealed = _EXPIRED
        else:
            context.recheck_at(expires_at)
            return [_described(asked, expires_at, has_no_answer=given is not None)]
        await files.put_decision(asked.id, sealed, context.seal)
    await audit_events.question_settled(run, grant, asked, sealed, context)
    await context.temporal.tell_decided(run.id, asked.id)
    return []


def _described(asked: AskedQuestion, expires_at: datetime, *, has_no_answer: bool) -> PendingApproval:
    return PendingApproval(
        id=asked.id,
        agent=str(asked.task),
        tool=ASK_USER,
        arguments="",
        question=asked.text,
        expires_at=timestamp(expires_at),
        objection=_NO_ANSWER if has_no_answer else None,
        objection_reason="NoAnswer" if has_no_answer else None,
    )
