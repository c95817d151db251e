"""What a person says to a run: answers to its approvals, and instructions for its coding agents."""

from godotz.api.swarmrun import Decision
from godotz.runs import answers, instructions
from godotz.runs.answers import Waiting
from godotz.runs.questions import Contents
from godotz.swarm.spec.input_schema import InvalidInputError
from godotz.web.caller import CurrentCaller
from godotz.web.live.access import CallersRuns
from godotz.web.live.runs import LiveRuns
from godotz.web.rest.parameters import RUN, EditableRun, Name, Namespace
from godotz.web.rest.requests import AnswerRequest, InstructionRequest
from godotz.web.rest.responses import AnswerOutcome, InstructionOutcome, OpenApproval, WholeApproval
from godotz.web.rest.routers import json_router

router = json_router("answers")
_APPROVAL = RUN + "/approvals/{approval}"


@router.get(_APPROVAL)
async def get_approval(
    namespace: Namespace, name: Name, approval: str, caller: CurrentCaller, runs: CallersRuns
) -> WholeApproval:
    """With a tool call's whole arguments, or a sign-off's inputs and patch."""
    waiting = await _found(runs, namespace, name, approval)
    async with caller.data.files(waiting.run) as files:
        if waiting.approval.is_sign_off:
            whole = (await Contents.fetch(waiting.approval.request or "", files)).as_json()
        elif waiting.approval.question:
            whole = {}
        else:
            whole = {"arguments": await waiting.arguments(files)}
    return WholeApproval.model_validate(OpenApproval.of(waiting).model_dump() | whole)


@router.post(_APPROVAL)
async def answer_approval(
    run: EditableRun, approval: str, body: AnswerRequest, caller: CurrentCaller, runs: CallersRuns
) -> AnswerOutcome:
    """Approves or denies, or answers a question, in the caller's name. The first answer that counts stands."""
    if body.approve is None and body.answer is None:
        raise InvalidInputError.at(("approve",), "is required; add it, or `answer` for a question")
    if body.approve is False and body.answer:
        raise InvalidInputError.at(("answer",), "is not passed on with approve: false; leave one of them out")
    waiting = await _found(runs, run.namespace, run.name, approval)
    decision = Decision(
        approve=body.approve is not False, answer=body.answer, reason=body.reason or None, signature=body.signature
    )
    verdict = await answers.answer(caller.kube, waiting, decision)
    await runs.written(waiting.run.ref)
    return AnswerOutcome.model_validate(verdict._asdict())


@router.post(RUN + "/instructions")
async def give_instruction(
    run: EditableRun, body: InstructionRequest, caller: CurrentCaller, runs: CallersRuns
) -> InstructionOutcome:
    """As `omc swarm say`. The agent may be in a child run."""
    recipient = instructions.recipient_in(run, [] if run.is_finished else await runs.below(run, fresh=True), body.agent)
    told = await instructions.tell(caller.kube, recipient, body.text, caller.data.files)
    await runs.written(recipient.run.ref)
    return InstructionOutcome(
        id=told.id, run=recipient.run.name, agent=recipient.agent.id, accepted=told.is_accepted, message=told.message
    )


async def _found(runs: LiveRuns, namespace: str, name: str, approval: str) -> Waiting:
    """In that run, or in one below it."""
    state = await runs.state(namespace, name, fresh=True)
    listed = next((each for each in state.waiting if each.approval.id == approval), None)
    return listed or answers.find(state.run, approval)
