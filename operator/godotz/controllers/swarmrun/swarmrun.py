"""A SwarmRun becomes a sealed grant, a key of its own and a workflow, whose progress shows in its status.

How far a run has come is read from the object store and Temporal, never from its status.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from godotz.api import SwarmRun
from godotz.api.base import Metadata, Ref
from godotz.api.names import SWARM
from godotz.api.swarmrun import run_id
from godotz.controllers.runtime import audit_events, metrics
from godotz.controllers.runtime.context import Context, Controller, Ready
from godotz.controllers.runtime.slow_work import UnderWay
from godotz.controllers.shared import parent_runs, retention, trials
from godotz.controllers.shared.notifications import notify, settings_of
from godotz.controllers.shared.runs import offer_outputs
from godotz.controllers.swarmrun import approvals, daily_note, pausing, proposals, results, wakeups
from godotz.controllers.swarmrun.deadlines import key_expiry, next_deadline
from godotz.controllers.swarmrun.delivery import deliver, has_something
from godotz.controllers.swarmrun.grant import is_superseded, issue_grant, renew_policy_lease
from godotz.controllers.swarmrun.instructions import reconcile_instructions
from godotz.controllers.swarmrun.origin import with_origin
from godotz.controllers.swarmrun.run_status import ending, report_progress, report_result, shortfalls, with_cost
from godotz.errors import GodotzError, StalledError, WaitingError
from godotz.forges.rate_limit import RateLimited
from godotz.ledger.callers import RunAllowance, hash_token
from godotz.ledger.ledger import Account
from godotz.pausing.records import Pause
from godotz.swarm.client.temporal_client import Execution, MissingWorkerError
from godotz.swarm.payloads import Progress
from godotz.swarm.run.grant import Grant, run_token
from godotz.swarm.run.pauses import PauseLog
from godotz.swarm.run.records import Delivered, Result
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.session_files import SessionFiles
from godotz.swarm.spec.input_schema import InvalidInputError

# For a forge or a webhook that is down.
_RETRY_SECONDS = 5
_KEEP_TRYING = timedelta(minutes=15)


async def reconcile(run: SwarmRun, context: Context) -> Ready:
    await offer_outputs(run.namespace, context, check_address=run.status.phase is None)
    files = RunFiles(context.store, run.id)
    result = await files.result()
    if result is None:
        run.status.clear_condition("Succeeded")
        wakeups.follow_parent(run, context)
        await pausing.drop_stale_note(run, context)
        outcome = await _advance(run, context)
        if isinstance(outcome, Ready):
            return outcome
        await proposals.submit(run, context)
        result = await trials.scored(await with_origin(outcome, files, context), files, context)
        await files.put_result(result)
        if not parent_runs.is_trial(run, context):
            metrics.RUNS_ENDED.labels(run.namespace, run.spec.swarm, result.phase).inc()
    has_just_ended = not result.is_settled
    if has_just_ended:
        await withdraw(run.metadata, context)
        result = await with_cost(result, run, context)
        wakeups.wake_parent(run, context)
        await daily_note.write(run, result, context)
        await files.put_result(result)
    if result.is_settled and not result.is_in_trail:
        audit_events.run_ended(run, result, context)
    if result.notification is None:
        result = await _notified(run, result, context)
    report_result(run, result)
    if result.is_settled:
        await results.record(run.id, run.spec.swarm, result, context, has_just_ended=has_just_ended)
    await retention.expire(run, result, context)
    return Ready(result.phase, result.message)


async def withdraw(metadata: Metadata, context: Context) -> None:
    token = run_token(context.seal, run_id(metadata))
    context.slow_work.cancel(Ref("SwarmRun", metadata.namespace, metadata.name))
    try:
        await context.temporal.cancel(run_id(metadata))
    finally:
        await context.registry.revoke(token)  # spending stops whether or not Temporal is there
    await context.replays.forget(hash_token(token))


async def finalize(metadata: Metadata, context: Context) -> None:
    await withdraw(metadata, context)
    await _tell_of_deletion(metadata, context)
    await context.ledger.forget(*Account.of_run(run_id(metadata)))
    await RunFiles(context.store, run_id(metadata)).delete()


async def _tell_of_deletion(metadata: Metadata, context: Context) -> None:
    files = RunFiles(context.store, run_id(metadata))
    above = []
    with suppress(StalledError):  # what cannot be read must still be deletable
        result = await files.result()
        grant = await files.grant(context.seal)
        raw = context.objects.raw(Ref("SwarmRun", metadata.namespace, metadata.name))
        if raw and grant and not (result and result.is_settled):
            run = SwarmRun.without_input(raw)
            result = result or ending(
                grant, await context.temporal.describe(run.id), "Cancelled", "Deleted", "It was deleted."
            )
            result = await with_cost(result, run, context)
            audit_events.run_ended(run, result, context)
        above = result.above if result else []
        if raw and result:
            await results.record_before_deletion(files.id, raw["spec"]["swarm"], result, context)
    audit_events.run_deleted(metadata, above, context)


async def _advance(run: SwarmRun, context: Context) -> Ready | Result:
    files = SessionFiles(context.store, run.id)
    pause = pausing.pause_of(run, context)
    grant = await files.grant(context.seal)
    if run.spec.cancel:
        await audit_events.run_cancelled(run, grant, context)
    if grant is None:
        run.status.phase = "Pending"
        if run.spec.cancel:
            return ending(None, None, "Cancelled", "Cancelled", "It was cancelled before it started.")
        if await parent_runs.is_orphan(run, context):
            return ending(None, None, "Cancelled", "Cancelled", "Its parent run has ended.")
        if is_superseded(run, context):
            return ending(None, None, "Cancelled", "Superseded", "Its Swarm changed before it could start.")
        if pause:
            return await pausing.in_force(pause, context)
        try:
            grant = await issue_grant(run, context)
        except InvalidInputError as error:  # the input is immutable, so nothing that a person does would mend this run
            return ending(None, None, "Failed", error.reason, error.message)
        except MissingWorkerError as missing:
            context.temporal.watch_workers(run.id, missing.workers, partial(context.wake, run.ref))
            raise WaitingError(missing.reason, missing.message) from None
        await files.put_grant(grant, context.seal)
        pause = pausing.pause_of(run, context)

    await audit_events.run_started(run, grant, context)
    if run.spec.cancel:
        await context.registry.revoke(grant.token)
    pauses = await pausing.updated_log(run, grant, pause, context)
    execution = await context.temporal.describe(run.id)
    if run.spec.cancel and not (execution and execution.phase == "Succeeded"):
        return ending(grant, execution, "Cancelled", "Cancelled", "It was cancelled.")
    if execution and execution.phase == "Succeeded":
        return await _delivered(run, grant, execution, pause, pauses, context)
    if execution and execution.phase != "Running":
        for name in grant.tools if execution.reason == "ToolChanged" else ():
            context.wake(Ref("Tool", run.namespace, name))
        return ending(grant, execution, execution.phase, execution.reason, execution.message)
    if await parent_runs.is_orphan(run, context):
        return ending(grant, execution, "Cancelled", "Cancelled", "Its parent run has ended.")
    progress = execution.progress if execution else Progress()
    if not pause and (deadline := await next_deadline(grant, progress, pauses, files, context.seal)):
        if deadline.at < datetime.now(UTC):
            return ending(grant, execution, "Failed", "TimedOut", deadline.message)
        context.recheck_at(deadline.at)
    try:
        undecided = await renew_policy_lease(run, grant, context, is_paused=bool(pause))
    except StalledError as error:
        return ending(grant, execution, "Failed", "Blocked", f"It was stopped. {error.message}")
    if pause:
        return await _paused(run, grant, execution, pause, pauses, context)
    await _admit_key(run, grant, pauses, context)  # each time, since a Redis that has lost its data wakes every run
    await reconcile_instructions(run, grant, context)
    if execution is None and not grant.parents:  # a child's workflow is started by its parent's
        execution = await context.temporal.start(run.id, grant.version)
    if execution and pauses.ended:
        await context.pauses.publish()  # or the run would go on into a pause that is only just being lifted
        await context.temporal.tell_paused(run.id, pauses.for_workflow)
    try:
        return await _report(run, grant, execution, undecided, context)
    finally:
        wakeups.plan_next_look(run, grant, execution, context)


async def _paused(
    run: SwarmRun, grant: Grant, execution: Execution | None, pause: Pause, pauses: PauseLog, context: Context
) -> Ready:
    if execution:
        await context.temporal.tell_paused(run.id, pauses.for_workflow)
    outcome = await pausing.in_force(pause, context)
    await _admit_key(run, grant, pauses, context)
    await pausing.keep_replies(grant, pauses, context)
    await reconcile_instructions(run, grant, context)
    if execution or grant.parents:
        wakeups.plan_next_look(run, grant, execution, context)
    await _report(run, grant, execution, None, context)
    return outcome


async def _report(
    run: SwarmRun, grant: Grant, execution: Execution | None, undecided: str | None, context: Context
) -> Ready:
    cost = run.status.cost_usd, run.status.tokens
    progress = await report_progress(run, grant, execution, context)
    if cost != (run.status.cost_usd, run.status.tokens):
        wakeups.wake_parent(run, context)
    if waiting := await approvals.reconcile_approvals(
        run, grant, execution.progress.approvals if execution else [], context
    ):
        return Ready("AwaitingApproval", waiting)
    if undecided:
        return Ready("Paused", f"Its sandboxed work will pause until this is settled. {undecided}")
    return progress


async def _admit_key(run: SwarmRun, grant: Grant, pauses: PauseLog, context: Context) -> None:
    allowance = RunAllowance(
        id=run.id,
        nano_usd=grant.nano_usd,
        tokens=grant.tokens,
        models=grant.aliases,
        agents=list(grant.steps),
        parents=grant.parents,
        swarm=run.spec.swarm,
        is_uncached=grant.is_uncached,
        rerouted=grant.trial.rerouted if grant.trial else {},
    )
    await context.registry.admit_run(grant.token, grant.key_id, allowance, until=key_expiry(grant, pauses))


async def _delivered(
    run: SwarmRun, grant: Grant, execution: Execution, pause: Pause | None, pauses: PauseLog, context: Context
) -> Ready | Result:
    denied = execution.progress.denied
    changes = execution.progress.changes
    delivered = None
    if has_something(grant, changes) and not denied:
        if run.spec.cancel:
            message = "It was cancelled while its edits were being delivered."
            return await _undelivered(run, ending(grant, execution, "Cancelled", "Cancelled", message), context)
        if pause:
            context.slow_work.cancel(run.ref)
            await report_progress(run, grant, execution, context)
            return await pausing.in_force(pause, context)
        try:
            delivered = await _deliver(run, grant, changes, context)
        except UnderWay as under_way:
            await report_progress(run, grant, execution, context)
            return Ready(under_way.reason, under_way.message)
        except RateLimited as limited:
            context.recheck_at(limited.until)
            raise
        except GodotzError as error:
            if not isinstance(error, StalledError) and _is_recent(_first_try(run, execution, pauses, context)):
                context.recheck_in(_RETRY_SECONDS)
                raise
            message = f"{error.message} `omc swarm outputs` has {'the patch' if changes else 'what it has made'}."
            return await _undelivered(run, ending(grant, execution, "Failed", "DeliveryFailed", message), context)
    sentences = [shortfalls(execution.progress) or execution.message, *(delivered.notes if delivered else ())]
    if delivered and delivered.branch:
        sentences.append(f"Its edits are at {delivered.pull_request or f'the branch {delivered.branch}'}")
    elif grant.deliver and not delivered:
        why = f", because the sign-off '{denied}' was not approved" if denied else ""
        sentences.append(f"Nothing was delivered{why}.")
    elif grant.deliver and grant.deliver.pushes and not changes:
        sentences.append("It has made no edits.")
    result = ending(grant, execution, "Succeeded", execution.reason, " ".join(sentences))
    return result.model_copy(update={"delivered": delivered})


async def _deliver(run: SwarmRun, grant: Grant, changes: str | None, context: Context) -> Delivered:
    # What the policy has withdrawn, or has not settled, delivers nothing.
    if undecided := await renew_policy_lease(run, grant, context):
        context.slow_work.cancel(run.ref)
        raise WaitingError("Paused", undecided)
    work = partial(deliver, run, grant, changes, context)
    try:
        return await context.slow_work.outcome(
            run.ref, run.id, work, UnderWay("Delivering", "Its edits are being delivered.")
        )
    except RateLimited as limited:
        context.kept[run.ref] = limited.until
        raise


def _first_try(run: SwarmRun, execution: Execution, pauses: PauseLog, context: Context) -> datetime | None:
    """Neither a pause nor the wait for a rate limit uses up the time for an outage."""
    moments = (context.kept.get(run.ref), pauses.resumed_at, execution.closed_at)
    return max((each for each in moments if isinstance(each, datetime)), default=None)


async def _undelivered(run: SwarmRun, result: Result, context: Context) -> Result:
    """With the branch and the pull request that it has got as far as."""
    return result.model_copy(update={"delivered": await RunFiles(context.store, run.id).delivered()})


async def _notified(run: SwarmRun, result: Result, context: Context) -> Result:
    settings = settings_of(run, context)
    outcome = ("NotWanted", "")
    if settings and {result.phase, result.reason} & set(settings.events):
        details = {"swarm": run.spec.swarm, "reason": result.reason, "costUSD": result.cost_usd}
        try:
            await notify(settings, run.ref, result.phase, result.message, details, context)
            outcome = ("Sent", "The webhook was told.")
        except GodotzError as error:
            run.status.set_condition("Notified", False, error.reason, error.message)
            if _is_recent(result.finished_at):
                context.recheck_in(_RETRY_SECONDS)
                return result
            outcome = (error.reason, error.message)
    result = result.model_copy(update={"notification": outcome})
    await RunFiles(context.store, run.id).put_result(result)
    return result


def _is_recent(moment: datetime | None) -> bool:
    return moment is None or datetime.now(UTC) - moment < _KEEP_TRYING


CONTROLLER = Controller(
    SwarmRun,
    reconcile,
    withdraw=withdraw,
    finalize=finalize,
    labels=lambda run: {SWARM: run.spec.swarm},
    holds_up_others_seconds=1,
)
