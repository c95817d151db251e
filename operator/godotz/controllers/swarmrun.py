"""A SwarmRun becomes a sealed grant, a key of its own and a workflow, whose progress shows in its status.

How far a run has come is read from the object store and Temporal, never from its status.
"""

from dataclasses import asdict
from datetime import UTC, datetime, timedelta

from godotz.api import Swarm, SwarmRun
from godotz.api.base import Metadata, Ref
from godotz.api.names import SWARM
from godotz.api.swarm import Phase
from godotz.api.swarmrun import AgentProgress, run_id
from godotz.api.values import timestamp
from godotz.controllers import granting
from godotz.controllers.delivery import deliver
from godotz.controllers.notifications import notify
from godotz.controllers.world import Controller, Ready, World
from godotz.errors import GodotzError, Refusal, Waiting
from godotz.gateway.ledger import Account
from godotz.gateway.prices import to_usd
from godotz.gateway.registry import RunAllowance, hash_token
from godotz.swarm.engine import Execution
from godotz.swarm.grant import Grant, run_token
from godotz.swarm.run_files import Result, RunFiles

_POLL_SECONDS = 0.5
# The workflow times itself out. This much later the operator steps in, for a run that no worker took.
_GRACE = timedelta(seconds=10)
# For a forge or a webhook that is down.
_RETRY_SECONDS = 5
_KEEP_TRYING = timedelta(minutes=15)
_UNFINISHED = {"Pending": "Skipped", "Running": "Cancelled"}


async def reconcile(run: SwarmRun, world: World) -> Ready:
    if run.metadata.labels.get(SWARM) != run.spec.swarm:
        await world.objects.written(world.kube.merge(run.ref, {"metadata": {"labels": {SWARM: run.spec.swarm}}}))
    files = RunFiles(world.store, run.id)
    if (result := await files.result()) is None:
        run.status.clear_condition("Succeeded")
        if isinstance(outcome := await _advance(run, world), Ready):
            world.recheck_in(_POLL_SECONDS)
            return outcome
        await files.put_result(result := outcome)
    if not result.is_settled:
        await withdraw(run.metadata, world)
        await files.put_result(result := await _with_cost(result, run, world))
    if result.notification is None:
        result = await _notified(run, result, world)
    _report(run, result)
    return Ready(result.phase, result.message)


async def withdraw(metadata: Metadata, world: World) -> None:
    token = run_token(world.seal, run_id(metadata))
    try:
        await world.engine.cancel(run_id(metadata))
    finally:
        await world.registry.revoke(token)  # spending stops whether or not Temporal is there
    await world.replays.forget(hash_token(token))


async def finalize(metadata: Metadata, world: World) -> None:
    await withdraw(metadata, world)
    await world.ledger.forget(*_accounts(run_id(metadata)))
    await RunFiles(world.store, run_id(metadata)).delete()


async def _advance(run: SwarmRun, world: World) -> Ready | Result:
    files = RunFiles(world.store, run.id)
    if (grant := await files.grant(world.seal)) is None:
        run.status.phase = "Pending"
        if run.spec.cancel:
            return _ending(None, None, "Cancelled", "Cancelled", "It was cancelled before it started.")
        if granting.is_superseded(run, world):
            return _ending(None, None, "Cancelled", "Superseded", "Its Swarm changed before it could start.")
        await files.put_grant(grant := await granting.issue(run, world), world.seal)

    if run.spec.cancel:
        await world.registry.revoke(grant.token)
    execution = await world.engine.describe(run.id)
    if run.spec.cancel and not (execution and execution.phase == "Succeeded"):
        return _ending(grant, execution, "Cancelled", "Cancelled", "It was cancelled.")
    if execution and execution.phase == "Succeeded":
        return await _delivered(run, grant, execution, world)
    if execution and execution.phase != "Running":
        for name in grant.tools if execution.reason == "ToolChanged" else ():
            world.wake(Ref("Tool", run.namespace, name))
        return _ending(grant, execution, execution.phase, execution.reason, execution.message)
    if datetime.now(UTC) > grant.deadline + _GRACE:
        message = (
            f"The run did not end within {grant.seconds} s. Check that a worker is running, or raise budget.seconds."
        )
        return _ending(grant, execution, "Failed", "TimedOut", message)
    try:
        pause = await granting.renew_permit(run, grant, world)
    except Refusal as refusal:
        return _ending(grant, execution, "Failed", "Blocked", f"It was stopped. {refusal.message}")
    if execution is None:
        aliases = sorted({step.alias for step in grant.steps.values() if step.alias})
        allowance = RunAllowance(id=run.id, nano_usd=grant.nano_usd, tokens=grant.tokens, models=aliases)
        await world.registry.admit_run(grant.token, grant.key_id, allowance, until=grant.deadline + 2 * _GRACE)
        await world.engine.start(run.id)
    progress = await _report_progress(run, grant, execution, world)
    return Ready("Paused", f"Its sandboxed work will pause until this is settled. {pause}") if pause else progress


async def _delivered(run: SwarmRun, grant: Grant, execution: Execution, world: World) -> Result:
    changes = execution.progress.changes if grant.deliver else None
    if changes and run.spec.cancel:
        return _ending(
            grant, execution, "Cancelled", "Cancelled", "It was cancelled while its edits were being delivered."
        )
    try:
        # What the policy has withdrawn, or has not settled, delivers nothing.
        if changes and (undecided := await granting.renew_permit(run, grant, world)):
            raise Waiting("Paused", undecided)
        delivered = await deliver(run, grant, changes, world)
    except GodotzError as error:
        if not isinstance(error, Refusal) and _is_recent(execution.closed_at):
            world.recheck_in(_RETRY_SECONDS)
            raise
        return _ending(
            grant, execution, "Failed", "DeliveryFailed", f"{error.message} `omc swarm outputs` has the patch."
        )
    where = f" Its edits are at {delivered.pull_request or f'the branch {delivered.branch}'}" if delivered else ""
    nothing = " Nothing was delivered." if grant.deliver and not delivered else ""
    ending = _ending(grant, execution, "Succeeded", execution.reason, execution.message + where + nothing)
    return ending.model_copy(update={"delivered": delivered})


async def _notified(run: SwarmRun, result: Result, world: World) -> Result:
    """By the Swarm's settings as they are now, since changing those starts no run."""
    swarm = world.policy.in_force(Swarm, Ref("Swarm", run.namespace, run.spec.swarm))
    inline = None if world.policy.must_be_signed("Swarm") else run.spec.inline
    settings = inline.notify if inline else swarm.spec.notify if swarm else None
    outcome = ("NotWanted", "")
    if settings and {result.phase, result.reason} & set(settings.events):
        details = {"swarm": run.spec.swarm, "reason": result.reason, "costUSD": result.cost_usd}
        try:
            await notify(settings, run.ref, result.phase, result.message, details, world)
            outcome = ("Sent", "The webhook was told.")
        except GodotzError as error:
            run.status.set_condition("Notified", False, error.reason, error.message)
            if _is_recent(result.finished_at):
                world.recheck_in(_RETRY_SECONDS)
                return result
            outcome = (error.reason, error.message)
    await RunFiles(world.store, run.id).put_result(result := result.model_copy(update={"notification": outcome}))
    return result


def _is_recent(moment: datetime | None) -> bool:
    return moment is None or datetime.now(UTC) - moment < _KEEP_TRYING


def _agents(grant: Grant | None, execution: Execution | None) -> list[AgentProgress]:
    if execution and execution.progress.agents:
        return [AgentProgress.model_validate(asdict(state)) for state in execution.progress.agents]
    return [AgentProgress(id=agent) for agent in grant.steps] if grant else []


def _ending(grant: Grant | None, execution: Execution | None, phase: Phase, reason: str, message: str) -> Result:
    agents = _agents(grant, execution)
    return Result(
        phase=phase,
        reason=reason,
        message=message,
        agents=[agent.model_copy(update={"phase": _UNFINISHED.get(agent.phase, agent.phase)}) for agent in agents],
        spec_digest=grant.spec_digest if grant else None,
        changes=execution.progress.changes if execution else None,
        started_at=grant.issued_at if grant else None,
        finished_at=(execution.closed_at if execution else None) or datetime.now(UTC),
    )


def _accounts(run: str) -> tuple[Account, Account]:
    return Account("run", run), Account("run-tokens", run)


async def _with_cost(result: Result, run: SwarmRun, world: World) -> Result:
    money, tokens = [await world.ledger.balance(account) for account in _accounts(run.id)]
    if tokens.held:
        world.recheck_in(4 * _POLL_SECONDS)
    return result.model_copy(
        update={"cost_usd": to_usd(money.settled), "tokens": tokens.settled, "is_settled": not tokens.held}
    )


async def _report_progress(run: SwarmRun, grant: Grant, execution: Execution | None, world: World) -> Ready:
    status = run.status
    money, tokens = [await world.ledger.balance(account) for account in _accounts(run.id)]
    status.phase, status.cost_usd, status.tokens = "Running", to_usd(money.settled), tokens.settled
    status.spec_digest, status.workflow_id, status.agents = grant.spec_digest, run.id, _agents(grant, execution)
    status.started_at, status.finished_at = timestamp(grant.issued_at), None
    working = [agent.id for agent in status.agents if agent.phase == "Running"]
    return Ready("Running", f"At work: {', '.join(working)}." if working else "Waiting for a worker.")


def _report(run: SwarmRun, result: Result) -> None:
    status = run.status
    status.phase, status.cost_usd, status.tokens = result.phase, result.cost_usd, result.tokens
    status.spec_digest, status.agents = result.spec_digest, result.agents
    status.workflow_id = run.id if result.started_at else None
    status.started_at = timestamp(result.started_at) if result.started_at else None
    status.finished_at = timestamp(result.finished_at)
    status.branch, status.pull_request = (
        (result.delivered.branch, result.delivered.pull_request) if result.delivered else (None, None)
    )
    if result.notification and result.notification[1]:
        status.set_condition("Notified", result.notification[0] == "Sent", *result.notification)
    status.set_condition("Succeeded", result.phase == "Succeeded", result.reason, result.message)


CONTROLLER = Controller(SwarmRun, reconcile, withdraw=withdraw, finalize=finalize)
