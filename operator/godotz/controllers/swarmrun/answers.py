"""Whether an answer in `spec.decisions` counts, and whose an answer or an instruction is."""

from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus

from godotz.api import SwarmRun
from godotz.api.flow import SignOff
from godotz.api.swarmrun import Decision, GivenInstruction
from godotz.api.values import Json, timestamp
from godotz.clients.kube import KubeApiError
from godotz.controllers.runtime.context import Context
from godotz.errors import StalledError
from godotz.swarm.run.records import ApprovalDecision, SignOffShown
from godotz.swarm.run.sign_offs import Question, SignedAnswer

_REFUSED_BY_POLICY = "ValidatingAdmissionPolicy 'decisions.godotz.ai'"
_NOBODY = "godotz:nobody"


async def given(run: SwarmRun, ids: list[str], context: Context) -> dict[str, Decision]:
    """The answers to those approvals. A name that anybody could have written is marked as such."""
    found = {id_: run.spec.decisions[id_] for id_ in ids if id_ in run.spec.decisions}
    named = {id_: answer for id_, answer in found.items() if answer.by}
    if not named:
        return found
    false = Decision(approve=False, by=_NOBODY)
    if await _refuses_false_names(run, {"decisions": {next(iter(named)): false.model_dump()}}, context):
        return found
    return found | {id_: answer.model_copy(update={"by": f"unverified:{answer.by}"}) for id_, answer in named.items()}


async def author_of(instruction: GivenInstruction, key: str, run: SwarmRun, context: Context) -> str:
    if not instruction.by:
        return ""
    false = instruction.model_copy(update={"by": _NOBODY})
    is_verified = await _refuses_false_names(run, {"instructions": {key: false.model_dump()}}, context)
    return instruction.by if is_verified else f"unverified:{instruction.by}"


async def _refuses_false_names(run: SwarmRun, false_spec: Json, context: Context) -> bool:
    """Kubernetes does not tell a controller who wrote a field, so only the admission policy vouches for `by`.

    A dry run shows whether it is enforced for this very run, and needs no right to read policies.
    """
    try:
        await context.kube.merge(run.ref, {"spec": false_spec}, dry_run=True)
    except KubeApiError as error:
        return error.status == HTTPStatus.FORBIDDEN and _REFUSED_BY_POLICY in error.message
    return False


def as_claimed(answer: Decision) -> ApprovalDecision:
    return ApprovalDecision(approve=answer.approve, reason=answer.reason or "", actor=answer.by or "")


def to_sign_off(
    run: SwarmRun,
    approval: str,
    answer: Decision,
    shown: SignOffShown,
    sign_off: SignOff,
    expires_at: datetime,
    context: Context,
) -> ApprovalDecision:
    """Raises `StalledError` for an answer that does not count."""
    if datetime.now(UTC) > expires_at:
        raise StalledError("Expired", f"The answer is too late: the sign-off expired at {timestamp(expires_at)}.")
    signed = SignedAnswer.to(run, approval, Question.of(shown), answer)
    if sign_off.signed:
        return _as_signed(answer, signed, context)
    if answer.signature:
        with suppress(StalledError):  # it needs none, so a bad one only fails to prove a name
            return _as_signed(answer, signed, context)
    return as_claimed(answer)


def _as_signed(answer: Decision, signed: SignedAnswer, context: Context) -> ApprovalDecision:
    signers = ", ".join(context.policy.verify(signed))
    return as_claimed(answer).model_copy(update={"actor": signers, "signature": answer.signature})
