"""Issues a run's grant, and renews its policy lease for as long as the policy allows what was granted."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from godotz.api import Swarm, SwarmRun
from godotz.api.base import Ref
from godotz.api.names import SPEC_DIGEST
from godotz.api.swarm import RunBudget, SwarmSpec
from godotz.api.values import Json
from godotz.controllers.runtime import overlays
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared import trials
from godotz.controllers.shared.dependencies import with_secrets
from godotz.controllers.shared.keys import key_id
from godotz.controllers.shared.parent_runs import Parent, parent_of
from godotz.controllers.shared.preflight import admit, spec_named, still_permitted, within, without_secrets
from godotz.controllers.shared.prompts import with_input
from godotz.controllers.shared.repositories import event_of
from godotz.controllers.shared.runs import Trigger
from godotz.controllers.shared.skills import copy_to_run, trusted_among
from godotz.controllers.shared.tools import rescan
from godotz.controllers.swarmrun import trial_workspace
from godotz.controllers.swarmrun.checkout import checkout_for
from godotz.controllers.swarmrun.repository import grant_workspace
from godotz.controllers.swarmrun.specialists import with_records
from godotz.errors import StalledError, UnavailableError, WaitingError
from godotz.memory import incarnations
from godotz.routing.prices import to_nano
from godotz.swarm.run.grant import Grant, Step, run_token, spec_digest
from godotz.swarm.run.records import PolicyLease
from godotz.swarm.run.retry_files import RetryFiles
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.session_files import SessionFiles
from godotz.swarm.spec import input_schema

_RENEW_AFTER = timedelta(seconds=10)


def is_superseded(run: SwarmRun, context: Context) -> bool:
    """A run that a change started is for that very spec. It gives way once a later change has a run of its own."""
    ref = Ref("Swarm", run.namespace, run.spec.swarm)
    wanted = run.metadata.annotations.get(SPEC_DIGEST)
    swarm = context.policy.in_force(Swarm, ref)
    if not (wanted and swarm and overlays.trigger_digest(ref, context) != wanted):
        return False
    trigger = context.objects.state(Trigger, ref)
    if trigger and trigger.spec_digest != wanted:
        return True
    raise WaitingError("DependencyNotReady", f"{ref} has changed, and the change has not started a run of its own yet.")


async def issue_grant(run: SwarmRun, context: Context) -> Grant:
    parent = await parent_of(run, context)
    inline = parent.grant.inline_swarms if parent else _inline_swarms(run)
    trial, context = trials.prepare(run, parent, context, inline)
    spec = written = spec_named(run.spec.swarm, run.namespace, context, inline)
    if run.spec.budget:
        spec = _with_budget(spec, run.spec.budget, context)
    if trial and run.spec.trial:
        spec = trials.for_case(spec, run.spec.trial, trial, run.namespace, context, inline)
    if parent:
        spec = within(parent.grant.key_id.partition("/")[2], parent.grant.sandbox, written, parent.child.placement)
    if trial:
        spec = trial_workspace.with_workspace_of_case(spec, trial)
    # A worker of version 1 would give one case's files to another, since it knows a workspace only by its commit.
    own_version = 2 if trial and trial.workspace else 1
    least_version = parent.grant.version if parent else own_version
    admitted = await admit(spec, run.spec.swarm, run.namespace, context, inline, least_version, is_trial=bool(trial))
    if parent and admitted.version > parent.grant.version:  # it would run on its parent's queue, among older workers
        message = (
            f"Swarm '{run.spec.swarm}' has got fields of version 2 since its parent run started. Retry the parent."
        )
        raise StalledError("InvalidSpec", message)
    run_input = await _checked_input(run, spec, parent)
    admitted = trials.sealed_off(admitted) if trial else admitted
    suspended = [Ref("Swarm", run.namespace, run.spec.swarm)] if spec.suspend else admitted.suspended
    if suspended:
        raise WaitingError("Suspended", f"{suspended[0]} is suspended. Clear its spec.suspend to let this run start.")
    await context.temporal.require_workers(_placements(admitted.steps), admitted.version)

    earlier_id, earlier = await _taken_over(run, spec, parent, run_input, context) or (None, None)
    event = earlier.event if earlier else event_of(run, context)
    event = trials.event_in(run_input, spec) if run.spec.trial else event
    is_for_fork = bool((event and event.head and event.head.is_fork) or (parent and parent.grant.is_for_fork))
    admitted = without_secrets(admitted) if is_for_fork else admitted
    steps = with_input(admitted.steps, spec, earlier.input if earlier else run_input)
    steps = await with_records(steps, run, context)
    if earlier:
        workspace = earlier.workspace and earlier.workspace.model_copy(update={"permissions": admitted.setup})
    elif trial:
        workspace = await trial_workspace.grant(spec, trial, admitted.setup, is_for_fork, run, context)
    else:
        checkout = checkout_for(spec, event, run.namespace, context)
        workspace = (
            await grant_workspace(checkout, admitted.setup, run, context, spec.needs_version_2) if checkout else None
        )
    if event and event.earlier_run:
        await _continue_sessions(run, event.earlier_run, admitted.steps, context)
    await copy_to_run(admitted.skill_folders, RunFiles(context.store, run.id), context)
    budget = admitted.budget
    has_child_attempts = any(agent.swarm and agent.attempts > 1 for agent in spec.agents)  # whose notes it passes on
    return Grant(
        version=admitted.version,
        fail_fast=spec.fail_fast,
        sandbox=spec.sandbox_name,
        tools=admitted.tools,
        skills=trusted_among(admitted.skill_folders),
        workspace=workspace,
        deliver=None if trial else spec.deliver,
        trial=trial,
        memory=admitted.memory,
        memory_folder=await _memory_folder(run, context) if admitted.memory or has_child_attempts else None,
        held_notes=parent.held_notes if parent else None,
        panels=admitted.review_groups,
        tool_calls=budget.tool_calls,
        spec_digest=spec_digest(written),
        work_digest=_work_digest(spec),
        input=earlier.input if earlier else run_input,
        steps=steps,
        key_id=key_id(admitted.key.metadata),
        token=run_token(context.seal, run.id),
        nano_usd=to_nano(budget.usd),
        tokens=budget.tokens,
        seconds=min(budget.seconds, (parent and parent.child.seconds) or budget.seconds),
        issued_at=datetime.now(UTC),
        parents=parent.shares if parent else [],
        levels_left=min(spec.max_depth, parent.grant.levels_left - 1) if parent else spec.max_depth,
        inline_swarms=inline if any(agent.swarm for agent in spec.agents) else {},
        retry_of=earlier_id,
        repository_name=spec.repository_name,
        event=event,
        is_for_fork=is_for_fork,
        is_uncached=bool(
            trial or earlier or (parent and (parent.grant.is_uncached or parent.child_input.task.is_uncached))
        ),
    )


async def _memory_folder(run: SwarmRun, context: Context) -> str:
    return (await incarnations.resolve(context.kube, context.store, run.namespace)).memory_folder


async def _continue_sessions(run: SwarmRun, name: str, steps: dict[str, Step], context: Context) -> None:
    """An agent starts afresh if that run is gone, or had another harness for it. So does each reviewer."""
    raw = context.objects.raw(Ref("SwarmRun", run.namespace, name))
    earlier = SessionFiles(context.store, SwarmRun.without_input(raw).id) if raw else None
    with suppress(StalledError):
        if earlier and (grant := await earlier.grant(context.seal)):
            had = {id_: step.harness.name for id_, step in grant.steps.items() if step.harness}
            same = [id_ for id_, step in steps.items() if step.harness and step.harness.name == had.get(id_)]
            agents = [id_ for id_ in same if not steps[id_].judges]
            await SessionFiles(context.store, run.id).continue_sessions(earlier, agents)


def _with_budget(spec: SwarmSpec, budget: RunBudget, context: Context) -> SwarmSpec:
    if context.policy.must_be_signed("Swarm"):
        raise StalledError("Blocked", "budget: the SecurityGate wants Swarms signed. Raise the Swarm's, and sign it.")
    return spec.model_copy(update={"budget": RunBudget.parse(spec.budget.as_written() | budget.as_written())})


async def _checked_input(run: SwarmRun, spec: SwarmSpec, parent: Parent | None) -> Json:
    """Raises `InvalidInputError`."""
    given = parent.child_input.input if parent else run.spec.input or {}
    # A retry takes over an input that has been checked against this very schema.
    if spec.input_schema is None or run.spec.retry_of:
        return (spec.input or {}) | given
    return await asyncio.to_thread(input_schema.completed, spec, given, _added_by(parent) if parent else set())


def _added_by(parent: Parent) -> set[str]:
    """The keys of a child's input that nobody has written for it, such as the parent's own input or a review."""
    keys = set(parent.child_input.input)
    if parent.child.input_from:
        # Only a later round has notes, and they cannot be told from the rest.
        return keys if parent.child_input.task.first_try.is_repeat else set()
    return keys - set(parent.child.input or {})


def _inline_swarms(run: SwarmRun) -> dict[str, Json]:
    own = {run.spec.swarm: run.spec.inline.as_written()} if run.spec.inline else {}
    return (run.spec.inline_swarms or {}) | own


def _placements(steps: dict[str, Step]) -> dict[str, bool]:
    sandboxed = {step.node.placement for step in steps.values() if step.permissions or step.tools}
    return {step.node.placement: step.node.placement in sandboxed for step in steps.values() if not step.child}


def _work_digest(spec: SwarmSpec) -> str:
    """Without the budget, since raising that is the usual cause of a retry."""
    return spec_digest(spec.model_copy(update={"budget": RunBudget()}))


async def _taken_over(
    run: SwarmRun, spec: SwarmSpec, parent: Parent | None, run_input: Json, context: Context
) -> tuple[str, Grant] | None:
    """The id and grant of the run that it resumes. A child that cannot resume its counterpart starts afresh."""
    name = parent.earlier_child if parent else run.spec.retry_of
    if not name:
        return None
    ref = Ref("SwarmRun", run.namespace, name)
    earlier = context.objects.get(SwarmRun, ref, "status")
    files = RunFiles(context.store, earlier.id) if earlier else None
    grant = await files.grant(context.seal) if files and await files.result() else None
    if parent and not (grant and (grant.work_digest, grant.input) == (_work_digest(spec), run_input)):
        return None
    if not (files and grant):
        raise StalledError("CannotRetry", f"retryOf: {ref} is gone, never started or has not ended. Start a new run.")
    if grant.trial or grant.work_digest != _work_digest(spec):
        raise StalledError("CannotRetry", f"retryOf: more than the budget has changed since {ref}. Start a new run.")
    own = RetryFiles(context.store, run.id)
    await own.take_over(files, grant)
    if spec.has_harness:
        await own.take_over_sessions(SessionFiles(context.store, files.id), grant)
    return files.id, grant


async def renew_policy_lease(run: SwarmRun, grant: Grant, context: Context, is_paused: bool = False) -> str | None:
    """Raises `StalledError` if the run must stop. Returns why the lease is left to lapse, unless that is a pause."""
    swarm = Ref("Swarm", run.namespace, run.spec.swarm)
    if context.policy.must_be_signed("Swarm") and not context.policy.in_force(Swarm, swarm):
        raise StalledError("Blocked", f"No signed spec of {swarm} is in force.")
    files = RunFiles(context.store, run.id)
    now = datetime.now(UTC)
    try:
        still_permitted(grant, run.namespace, context)
        if (
            grant.is_sandboxed
            and not is_paused
            and ((lease := await files.policy_lease(context.seal)) is None or now - lease.issued_at > _RENEW_AFTER)
        ):
            await _check_outside(grant, run.namespace, context)
            await files.put_policy_lease(PolicyLease(issued_at=now), context.seal)
    except (WaitingError, UnavailableError) as undecided:
        if undecided.reason == "SecretNotFound":
            raise StalledError("Blocked", undecided.message) from None
        return undecided.message
    return None


async def _check_outside(grant: Grant, namespace: str, context: Context) -> None:
    """What costs a request, and so is checked only at each renewal."""
    for tool in grant.tools.values():
        await rescan(tool, context)
        await with_secrets(tool.launch.permissions, namespace, context, tool.launch.spec.url)
    for permissions in filter(None, (step.permissions for step in grant.steps.values())):
        await with_secrets(permissions, namespace, context)
