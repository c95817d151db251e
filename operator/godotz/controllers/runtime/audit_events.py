"""What the controllers tell the audit trail. Each may say the same at every reconcile."""

import asyncio
from contextlib import suppress
from datetime import datetime

from godotz.api import SwarmRun, Tool, VirtualKey
from godotz.api.base import Metadata, Ref
from godotz.api.names import ROTATE, SIGNATURES
from godotz.api.swarmrun import Decision, GivenInstruction, run_id
from godotz.api.values import Json, digest
from godotz.audit.actors import Actor
from godotz.audit.events import Event
from godotz.audit.settings import ACCEPTED, RUN
from godotz.audit.spool import Spool
from godotz.controllers.runtime.context import Context
from godotz.errors import GodotzError, StalledError
from godotz.evolution.overlay import Overlay, Review
from godotz.ledger.checkpoints import Checkpoint
from godotz.swarm.payloads import Approval
from godotz.swarm.run.grant import Grant
from godotz.swarm.run.question_files import AskedQuestion
from godotz.swarm.run.records import ApprovalDecision, Result
from godotz.swarm.run.session_files import Instruction
from godotz.swarm.run.sign_offs import Question
from godotz.tools.model import GATES
from godotz.tools.verdicts import Verdict
from godotz.trust.root import TRUST_ROOT

_STORE_SECONDS = 1


def signature(raw: Json, refusal: StalledError | None, context: Context) -> None:
    metadata = raw["metadata"]
    standing = None if refusal else context.policy.standing(raw)
    signers = ", ".join(standing[1]) if standing else ""
    spec = standing[0].spec if standing else raw["spec"]
    details = {"serial": spec.get("serial"), "specDigest": digest(spec)}
    details |= {"message": refusal.message} if refusal else {}
    # A suspension and its lifting raise the generation too, and are not the signers' doing.
    generation = metadata["generation"] if refusal else 1
    occasion = [metadata["uid"], generation, metadata.get("annotations", {}).get(SIGNATURES), signers]
    occasion += [(context.objects.raw(TRUST_ROOT) or {}).get("data")]  # under another root, it is another verdict
    outcome = refusal.reason if refusal else "Accepted"
    context.audit.record(Event.about(Ref.of(raw), "signature", outcome, occasion, actor=signers, details=details))


def verdict(tool: Tool, found: Verdict, context: Context) -> None:
    conditions = filter(None, map(tool.status.condition, GATES))
    details = {"digest": found.digest} | {each.type: f"{each.reason}: {each.message}" for each in conditions}
    if found.state != "undecided" and (record := context.objects.raw(Verdict.location(tool.ref))):
        occasion = record["metadata"]["resourceVersion"]
        context.audit.record(Event.about(tool.ref, "gate", found.state.capitalize(), occasion, details=details))


async def run_started(run: SwarmRun, grant: Grant, context: Context) -> None:
    details = {"swarm": run.spec.swarm, "specDigest": grant.spec_digest, "key": grant.key_id, "sandbox": grant.sandbox}
    details |= {"retryOf": run.spec.retry_of} if run.spec.retry_of else {}
    event = Event.about(run.ref, "run", "Started", run.id, at=grant.issued_at, lineage=grant.lineage(run.id))
    if not context.audit.has(event.id):
        actor = await context.objects.actor_of(run.ref, RUN)
        context.audit.record(event.model_copy(update=actor.fields(details)))


async def run_cancelled(run: SwarmRun, grant: Grant | None, context: Context) -> None:
    lineage = grant.lineage(run.id) if grant else [(run.id, "")]
    event = Event.about(run.ref, "cancel", "CancelRequested", run.id, lineage=lineage)
    if not context.audit.has(event.id):
        actor = await context.objects.actor_of(run.ref, "cancel")
        await _keep(event.model_copy(update=actor.fields({"swarm": run.spec.swarm})), context)


async def checkpoint_accepted(checkpoint: Checkpoint, context: Context) -> None:
    event = Event.about(checkpoint.about, "ledger", "Accepted", [checkpoint.serial, checkpoint.taken_at.isoformat()])
    if not context.audit.has(event.id):
        actor = await context.objects.actor_of(checkpoint.location(checkpoint.about), ACCEPTED)
        await _keep(event.model_copy(update=actor.fields({"takenAt": checkpoint.taken_at.isoformat()})), context)


async def key_rotated(key: VirtualKey, issued_at: datetime, is_asked: bool, context: Context) -> None:
    """Before the new token is stored. `issued_at` is of the old one, so a repeat is the same event."""
    actor = await context.objects.actor_of(key.ref, ROTATE) if is_asked else Actor.controller_of(key.ref)
    fields = actor.fields({"message": "It was asked for." if is_asked else "It was due by rotateEvery."})
    await _keep(
        Event.about(key.ref, "rotation", "Rotated", [key.metadata.uid, issued_at.isoformat()], **fields), context
    )


async def token_replaced(key: VirtualKey, at: datetime, context: Context) -> None:
    fields = Actor().fields({"message": "Its Secret was deleted or changed."})
    await _keep(
        Event.about(key.ref, "rotation", "Rotated", [key.metadata.uid, "lost", at.isoformat()], **fields), context
    )


async def _keep(event: Event, context: Context) -> None:
    """Also through the spool, since no reconcile tells of it again. The act does not wait for a store that is down."""
    context.audit.record(event)
    with suppress(GodotzError, TimeoutError):
        async with asyncio.timeout(_STORE_SECONDS):
            await Spool(context.store, context.seal).put(event)


def run_ended(run: SwarmRun, result: Result, context: Context) -> None:
    details = {"swarm": run.spec.swarm, "reason": result.reason, "message": result.message, "costUSD": result.cost_usd}
    details |= {"agents": [agent.model_dump(exclude_none=True, exclude={"deps"}) for agent in result.agents]}
    took = (result.finished_at - (result.started_at or result.finished_at)).total_seconds()
    fields = {
        "at": result.finished_at,
        "seconds": took,
        "lineage": [(run.id, ""), *result.above],
        "details": details,
    }
    context.audit.record(Event.about(run.ref, "run", result.phase, run.id, **fields))


def run_deleted(run: Metadata, above: list[tuple[str, str]], context: Context) -> None:
    ref = Ref("SwarmRun", run.namespace, run.name)
    id_ = run_id(run)
    context.audit.record(Event.about(ref, "run", "Deleted", id_, lineage=[(id_, ""), *above]))


async def approval_decided(
    run: SwarmRun,
    grant: Grant,
    approval: Approval,
    given: ApprovalDecision,
    question: Question | None,
    context: Context,
) -> None:
    """Also through the spool, since no reconcile would tell of it again after a crash."""
    details: Json = {"approval": approval.id, "reason": given.reason, "signed": given.signature is not None}
    details |= question.audit_details if question else {"agent": str(approval.task)}
    details |= {"signature": given.signature} if given.signature else {}
    fields = {"actor": given.actor, "lineage": grant.lineage(run.id, approval.task.agent), "details": details}
    outcome = "Approved" if given.approve else "Denied"
    event = Event.about(run.ref, "approval", outcome, [run.id, approval.id], **fields)
    await Spool(context.store, context.seal).put(event)
    context.audit.record(event)


async def question_settled(
    run: SwarmRun, grant: Grant, asked: AskedQuestion, given: ApprovalDecision, context: Context
) -> None:
    """Through the spool, as an approval is."""
    details: Json = {"approval": asked.id, "agent": str(asked.task), "question": asked.text, "answer": given.answer}
    details |= {"reason": grant.redact(given.reason), "signed": False}
    fields = {"actor": given.actor, "lineage": grant.lineage(run.id, asked.task.agent), "details": details}
    outcome = "TimedOut" if given.has_expired else "Answered" if given.approve else "Declined"
    event = Event.about(run.ref, "approval", outcome, [run.id, asked.id], **fields)
    await Spool(context.store, context.seal).put(event)
    context.audit.record(event)


def answer_not_counted(
    run: SwarmRun, grant: Grant, approval: Approval, answer: Decision, why: StalledError, context: Context
) -> None:
    details = {"approval": approval.id, "approve": answer.approve, "signed": False, "message": why.message}
    fields = {"actor": answer.by or "", "lineage": grant.lineage(run.id, approval.task.agent), "details": details}
    occasion = [run.id, approval.id, answer.as_written(), why.reason]
    context.audit.record(Event.about(run.ref, "approval", "NotCounted", occasion, **fields))


async def instruction_accepted(run: SwarmRun, grant: Grant, key: str, given: Instruction, context: Context) -> None:
    """Through the spool, as an approval is."""
    details = {"instruction": key, "agent": given.agent, "text": grant.redact(given.text)}
    fields = {"at": given.at, "actor": given.actor, "lineage": grant.lineage(run.id, given.agent), "details": details}
    event = Event.about(run.ref, "instruction", "Accepted", [run.id, details, given.actor], **fields)
    await Spool(context.store, context.seal).put(event)
    context.audit.record(event)


def instruction_not_counted(
    run: SwarmRun, grant: Grant, key: str, given: GivenInstruction, why: str, context: Context
) -> None:
    """Its name is not checked, since that would take a request at every reconcile."""
    details = {"instruction": key, "agent": given.agent, "text": grant.redact(given.text), "message": why}
    actor = f"unverified:{given.by}" if given.by else ""
    fields = {"actor": actor, "lineage": grant.lineage(run.id), "details": details}
    context.audit.record(Event.about(run.ref, "instruction", "NotCounted", [run.id, details, actor], **fields))


def review(found: Review, phase: str, message: str, context: Context, actor: Actor | None = None) -> None:
    details = {"target": f"{found.target.kind}/{found.target.name}", "message": message}
    fields = actor.fields(details) if actor else {"details": details}
    context.audit.record(Event.about(found.about, "mutation", phase, [found.uid, found.patch, found.base], **fields))


def promotions(overlay: Overlay, context: Context) -> None:
    for each in overlay.promotions:
        target = {"target": f"{overlay.about.kind}/{overlay.about.name}", "version": each.version}
        details = target | {"message": each.summary, "changes": [edit.shown.model_dump() for edit in each.edits[:10]]}
        fields = {"at": each.at, "actor": ", ".join(each.approvers), "details": details}
        context.audit.record(Event.about(each.mutation, "mutation", "Promoted", each.uid, **fields))
        if each.rollback:
            fields = {"at": each.rolled_back_at or each.at} | each.rolled_back_by.fields(
                target | {"message": each.rollback[1]}
            )
            context.audit.record(Event.about(each.mutation, "mutation", "RolledBack", each.uid, **fields))
