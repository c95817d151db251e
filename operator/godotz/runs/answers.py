"""Answers the tool calls, sign-offs and questions that wait for a person, in that person's name."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Literal, NamedTuple

from godotz.api import SwarmRun
from godotz.api.swarmrun import Decision, PendingApproval
from godotz.clients.kube import Kube, KubeApiError
from godotz.errors import StalledError
from godotz.swarm.run.notes import how_to_answer
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.sign_offs import SignedAnswer
from godotz.swarm.spec.input_schema import InvalidInputError

_POLL_SECONDS = 0.1
_VERDICT_SECONDS = 5


@dataclass(frozen=True)
class Waiting:
    run: SwarmRun
    approval: PendingApproval

    def within(self, run: SwarmRun) -> "Waiting | None":
        """The same approval in a later state of the run, if that still lists it."""
        return next((Waiting(run, each) for each in run.status.approvals or () if each.id == self.approval.id), None)

    @property
    def answer(self) -> Decision | None:
        return self.run.spec.decisions.get(self.approval.id)

    @property
    def is_answered(self) -> bool:
        """As far as the status says. An objection may be to an earlier answer than the one in the spec."""
        return self.answer is not None and not (self.approval.objection and self.run.is_current)

    @property
    def needs_more_signers(self) -> bool:
        return self.approval.objection_reason == "TooFewSigners"

    @property
    def heading(self) -> str:
        kind = "a signed sign-off" if self.approval.signed else "a sign-off"
        return f"{self.approval.id}  {self.run.name}: {self.approval.agent} waits for {kind}"

    @property
    def see_status(self) -> str:
        return f"See: omc swarm status {self.run.name} -n {self.run.namespace}"

    async def arguments(self, files: RunFiles) -> str:
        """Of a tool call, whole."""
        return await files.text(self.stored_arguments) if self.stored_arguments else self.approval.arguments

    @property
    def stored_arguments(self) -> str | None:
        """Their digest, if they are too long for the status."""
        return None if self.approval.is_sign_off else self.approval.request

    def __str__(self) -> str:
        what = "the sign-off" if self.approval.is_sign_off else f"the call of {self.approval.tool} by"
        what = "the question of" if self.approval.question else what
        return f"{what} {self.approval.agent} in {self.run.name}"


class Verdict(NamedTuple):
    outcome: Literal["Counted", "Stored", "MoreSignersNeeded", "NotCounted"]
    """Stored means that the operator has not looked at it yet."""
    message: str


def waiting_in(run: SwarmRun) -> list[Waiting]:
    """What has no answer yet, without that of its child runs. The run must have its whole spec."""
    return [each for approval in run.status.approvals or () if not (each := Waiting(run, approval)).is_answered]


def find(run: SwarmRun, approval: str) -> Waiting:
    """Only the operator can tell whether a signed one's answer counts, so that answer blocks no other."""
    listed = next((Waiting(run, each) for each in run.status.approvals or () if each.id == approval), None)
    if listed and (listed.approval.signed or not listed.is_answered):
        return listed
    if earlier := run.spec.decisions.get(approval):
        by = f" by {earlier.by}" if earlier.by else ""
        raise StalledError("AlreadyAnswered", f"'{approval}' in {run.name} has been {verb_of(earlier).lower()}{by}.")
    raise StalledError("NotFound", f"No tool call or sign-off with the id '{approval}' waits in {run.ref}.")


async def answer(kube: Kube, waiting: Waiting, decision: Decision) -> Verdict:
    """`decision` may have a signature that was made elsewhere. Raises `StalledError` unless the answer stands."""
    check_form(waiting, decision, is_signed=bool(decision.signature))
    signed = _checked_signature(waiting, decision) if decision.signature else None
    decision = decision.model_copy(update={"by": await kube.user_name()})
    written = await store(kube, waiting, decision, signed)
    verdict = verdict_on(waiting, decision, await once_seen(written, kube, has_seen_answers))
    if verdict.outcome == "NotCounted":
        raise StalledError("NotCounted", verdict.message)
    return verdict


def check_form(waiting: Waiting, decision: Decision, *, is_signed: bool) -> None:
    """Only a question takes words, and only a sign-off a signature."""
    approval = waiting.approval
    if approval.question and decision.approve and not (decision.answer or "").strip():
        message = f"Approving does not answer {waiting}. Give the answer in words, or deny it to decline."
        raise StalledError("InvalidInput", f"{message} Run: {how_to_answer(approval, waiting.run)}")
    if decision.answer is not None and not approval.question:
        message = f"Words answer only a question, and this is {waiting}. Approve or deny it."
        raise StalledError("InvalidInput", f"{message} Run: {how_to_answer(approval, waiting.run)}")
    command = f"omc swarm {'approve' if decision.approve else 'deny'} {approval.id} -n {waiting.run.namespace}"
    if approval.signed and not is_signed:
        raise StalledError("Unsigned", f"Only a signed answer counts for {waiting}. Run: {command} --key KEY")
    if is_signed and not approval.is_sign_off:
        raise StalledError("NotASignOff", f"Only sign-offs are signed, and this is {waiting}. Run: {command}")


def _checked_signature(waiting: Waiting, decision: Decision) -> SignedAnswer:
    """Only that it covers this answer, so that a mistake displaces no other signer. The operator checks whose it is."""
    signed = SignedAnswer.to_request(waiting.run, waiting.approval.id, waiting.approval.request or "", decision)
    if signed.intact():
        return signed
    message = f"is no SSH signature, in the namespace {signed.namespace}, of {signed.payload().decode()}"
    raise InvalidInputError.at(("signature",), message)


async def store(kube: Kube, waiting: Waiting, decision: Decision, signed: SignedAnswer | None) -> SwarmRun:
    """The run with the answer in it. Raises AlreadyAnswered if another came first while this person was reading."""
    while raw := await kube.get(waiting.run.ref):
        current = waiting.within(SwarmRun.parse(raw))
        # An earlier answer may be replaced only once the operator has found that it does not count.
        if current and current.answer and not current.run.is_ready:
            if await once_seen(current.run, kube, has_seen_answers) is None:
                break
            continue
        if current is None or current.is_answered:
            break
        given = _with_signatures(decision, signed, current.answer) if signed else decision
        patch = {
            "metadata": {"resourceVersion": raw["metadata"]["resourceVersion"]},
            # With its nulls, which remove what an earlier answer has left.
            "spec": {"decisions": {waiting.approval.id: given.model_dump()}},
        }
        try:
            return SwarmRun.parse(await kube.merge(current.run.ref, patch))
        except KubeApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
    message = f"Your answer was not given: {waiting} has another answer by now, or has ended. {waiting.see_status}"
    raise StalledError("AlreadyAnswered", message)


def _with_signatures(decision: Decision, signed: SignedAnswer, earlier: Decision | None) -> Decision:
    """Those of other signers stay if they cover the same."""
    others = earlier.signature if earlier else None
    both = replace(signed, signatures=(others or "") + signed.signatures)
    by_key = {each.key.fingerprint: each.armoured for each in both.intact()}
    return decision.model_copy(update={"reason": signed.spec["reason"] or None, "signature": "".join(by_key.values())})


def has_seen_answers(run: SwarmRun) -> bool:
    return run.is_ready or (run.is_current and not run.status.approvals)


async def once_seen(run: SwarmRun, kube: Kube, is_seen: Callable[[SwarmRun], bool]) -> SwarmRun | None:
    """The run when the operator has dealt with its spec. None if that takes long."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_VERDICT_SECONDS):
            while raw := await kube.get(run.ref):
                run = SwarmRun.parse(raw)
                if is_seen(run):
                    return run
                await asyncio.sleep(_POLL_SECONDS)
    return None


def verdict_on(waiting: Waiting, decision: Decision, seen: SwarmRun | None) -> Verdict:
    """`seen` is what `once_seen` has given."""
    if seen is None:
        message = f"The answer to {waiting} is stored, and the operator has not counted it so far."
        return Verdict("Stored", f"{message} {waiting.see_status}")
    still = waiting.within(seen)
    if still is None:
        return counted(waiting, decision)
    if still.needs_more_signers:
        return Verdict("MoreSignersNeeded", f"Signed {waiting}. {still.approval.objection}")
    why = still.approval.objection or "Somebody has removed it; answer again."
    return Verdict("NotCounted", f"The answer to {waiting} does not count. {why}")


def counted(waiting: Waiting, decision: Decision) -> Verdict:
    verb = "Declined" if waiting.approval.question and not decision.approve else verb_of(decision)
    return Verdict("Counted", f"{verb} {waiting}.")


def verb_of(decision: Decision) -> str:
    if not decision.approve:
        return "Denied"
    return "Answered" if decision.answer else "Approved"
