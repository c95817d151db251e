"""Shows the tool calls, sign-offs and questions that wait for a person, and hands the answers to the run."""

from datetime import datetime

from godotz.api import SwarmRun
from godotz.api.flow import SignOff
from godotz.api.swarmrun import Decision, PendingApproval
from godotz.api.values import timestamp
from godotz.controllers.runtime import audit_events
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.notifications import nearest_settings, notify
from godotz.controllers.shared.parent_runs import is_trial
from godotz.controllers.swarmrun import answers
from godotz.controllers.swarmrun.questions import question_of, reconcile_question
from godotz.errors import GodotzError, StalledError, count
from godotz.swarm.payloads import Approval
from godotz.swarm.run.grant import Grant
from godotz.swarm.run.notes import question_in_brief
from godotz.swarm.run.records import ApprovalDecision, SignOffShown, ToolCall
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.session_files import SessionFiles
from godotz.swarm.run.sign_offs import Question, expiry

_IN_A_TRIAL = Decision(approve=False, reason="This run is an evaluation, and nobody is asked.")
_MOST_SHOWN = 20
_LONGEST_ARGUMENTS = 2000
_LONGEST_OBJECTION = 1000
_RETRY_SECONDS = 5


async def reconcile_approvals(run: SwarmRun, grant: Grant, waiting: list[Approval], context: Context) -> str | None:
    """Says what the run still waits for, if anything."""
    files = SessionFiles(context.store, run.id)
    notified = {each.id for each in run.status.approvals or () if each.notified}
    listed: list[PendingApproval] = []
    has_more = False
    given = await answers.given(run, [approval.id for approval in waiting], context)
    for approval in waiting:
        sign_off = grant.steps[approval.task.agent].sign_off
        answer = _IN_A_TRIAL if is_trial(run, context) else given.get(approval.id)
        if len(listed) >= _MOST_SHOWN and answer is None:
            has_more = True
        elif sign_off:
            listed += await _reconcile_sign_off(run, grant, approval, answer, sign_off, context)
        elif question := await question_of(approval, run, grant, context):
            listed += await reconcile_question(run, grant, question, answer, context)
        elif answer:
            await _decide_tool_call(run, grant, approval, answer, context)
        elif grant.steps[approval.task.agent].harness:
            asked = await files.asked_call(approval, context.seal)
            listed.append(await _described_tool_call(approval, asked.call, files))
        else:
            listed.append(await _described_tool_call(approval, await files.tool_call(approval), files))
    for each in listed:
        each.notified = each.id in notified

    run.status.approvals = listed or None
    if not listed:
        run.status.clear_condition("AwaitingApproval")
        return None
    message = _summary(run, listed, has_more)
    run.status.set_condition("AwaitingApproval", True, "AwaitingApproval", message)
    untold = [each for each in listed if not each.notified]
    if untold and await _tell(run, untold, _summary(run, untold, has_more), context):
        for each in untold:
            each.notified = True
    return message


async def _decide_tool_call(
    run: SwarmRun, grant: Grant, approval: Approval, answer: Decision, context: Context
) -> None:
    files = RunFiles(context.store, run.id)
    sealed = await files.decision(approval.id, context.seal)
    if sealed is None:
        sealed = answers.as_claimed(answer)
        await files.put_decision(approval.id, sealed, context.seal)
    await _hand_over(run, grant, approval, sealed, None, context)


async def _reconcile_sign_off(
    run: SwarmRun, grant: Grant, approval: Approval, answer: Decision | None, sign_off: SignOff, context: Context
) -> list[PendingApproval]:
    """Its entry for the status, unless it has an answer that counts."""
    files = RunFiles(context.store, run.id)
    shown = await files.sign_off(approval.id, context.seal)
    if shown is None:
        raise StalledError("DamagedState", f"The question of '{approval.task}' is missing from the object store.")
    # First, since the answer may have been taken out of the spec after it counted and before the run was told.
    sealed = await files.decision(approval.id, context.seal)
    if sealed is None:
        expires_at = expiry(shown, sign_off, await files.pause_log(context.seal))
        if answer is None:
            return [_described_sign_off(approval, shown, sign_off, expires_at, None)]
        try:
            sealed = answers.to_sign_off(run, approval.id, answer, shown, sign_off, expires_at, context)
        except StalledError as error:
            audit_events.answer_not_counted(run, grant, approval, answer, error, context)
            return [_described_sign_off(approval, shown, sign_off, expires_at, error)]
        await files.put_decision(approval.id, sealed, context.seal)
    await _hand_over(run, grant, approval, sealed, Question.of(shown), context)
    return []


async def _hand_over(
    run: SwarmRun,
    grant: Grant,
    approval: Approval,
    decision: ApprovalDecision,
    question: Question | None,
    context: Context,
) -> None:
    await audit_events.approval_decided(run, grant, approval, decision, question, context)
    await context.temporal.tell_decided(run.id, approval.id)


def _described_sign_off(
    approval: Approval, shown: SignOffShown, sign_off: SignOff, expires_at: datetime, objection: StalledError | None
) -> PendingApproval:
    return PendingApproval(
        id=approval.id,
        agent=str(approval.task),
        tool="",
        arguments="",
        request=Question.of(shown).digest,
        message=shown.message,
        changes=shown.changes,
        signed=sign_off.signed,
        expires_at=timestamp(expires_at),
        objection=objection.message[:_LONGEST_OBJECTION] if objection else None,
        objection_reason=objection.reason if objection else None,
    )


async def _described_tool_call(approval: Approval, asked: ToolCall, files: RunFiles) -> PendingApproval:
    is_long = len(asked.arguments) > _LONGEST_ARGUMENTS
    return PendingApproval(
        id=approval.id,
        agent=str(approval.task),
        tool=asked.name,
        arguments=f"({len(asked.arguments):,} characters)" if is_long else asked.arguments,
        request=await files.put_file(asked.arguments) if is_long else None,
    )


def _summary(run: SwarmRun, approvals: list[PendingApproval], has_more: bool) -> str:
    first = next((each for each in approvals if each.objection), approvals[0])
    noun = "other approval" if any(each.is_sign_off for each in approvals) else "other call"
    noun = "other request" if any(each.question for each in approvals) else noun
    others = f", and {count(len(approvals) - 1, noun)}" if approvals[1:] else ""
    if has_more:
        others = f", and more than {count(len(approvals) - 1, noun)}" if approvals[1:] else ", and others"
    advice = f"Run: omc swarm approvals {run.name} -n {run.namespace}"
    if first.question:
        return f"Agent '{first.agent}' asks \"{question_in_brief(first)}\"{others}. {first.objection or advice}"
    if not first.is_sign_off:
        return f"Agent '{first.agent}' waits for approval to call {first.tool}{others}. {advice}"
    kind = "a signed sign-off" if first.signed else "a sign-off"
    question = " ".join((first.message or "").split())
    return f"Agent '{first.agent}' waits for {kind} of \"{question}\"{others}. {first.objection or advice}"


async def _tell(run: SwarmRun, approvals: list[PendingApproval], message: str, context: Context) -> bool:
    """False if it is worth another try."""
    settings = nearest_settings(run, context)
    if not (settings and "AwaitingApproval" in settings.events):
        return True
    # Without a tool call's arguments, which may hold what no chat should.
    fields = {"id", "agent", "message", "question", "signed", "expires_at"}
    listed = [each.model_dump(include=fields, exclude_none=True) for each in approvals]
    details = {"swarm": run.spec.swarm, "reason": "AwaitingApproval", "approvals": listed}
    try:
        await notify(settings, run.ref, "AwaitingApproval", message, details, context)
    except GodotzError as error:
        run.status.set_condition("Notified", False, error.reason, error.message)
        if isinstance(error, StalledError):
            return True
        context.recheck_in(_RETRY_SECONDS)
        return False
    run.status.clear_condition("Notified")
    return True
