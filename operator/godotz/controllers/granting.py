"""Issues a run's grant, and renews its permit for as long as the policy still allows what was granted."""

import asyncio
from datetime import UTC, datetime, timedelta

from godotz.api import Swarm, SwarmRun
from godotz.api.base import Ref
from godotz.api.names import SPEC_DIGEST
from godotz.api.swarm import RunBudget, SwarmSpec, Workspace
from godotz.controllers.admission import admit, still_permitted
from godotz.controllers.dependencies import require, with_secrets
from godotz.controllers.swarm import Trigger
from godotz.controllers.tool import rescan
from godotz.controllers.virtualkey import key_id
from godotz.controllers.world import World
from godotz.errors import Refusal, Unavailable, Waiting
from godotz.gateway.prices import to_nano
from godotz.git import credentials, workspace
from godotz.sandbox.permissions import Permissions
from godotz.swarm.grant import Grant, GrantedWorkspace, run_token, spec_digest
from godotz.swarm.graph import Graph
from godotz.swarm.panels import panels
from godotz.swarm.run_files import Permit, RunFiles
from godotz.trust.hosts import release

_RENEW_AFTER = timedelta(seconds=10)


def is_superseded(run: SwarmRun, world: World) -> bool:
    """A run that a change started is for that very spec. It gives way once a later change has a run of its own."""
    ref, wanted = Ref("Swarm", run.namespace, run.spec.swarm), run.metadata.annotations.get(SPEC_DIGEST)
    swarm = world.policy.in_force(Swarm, ref)
    if not (wanted and swarm and spec_digest(swarm.spec) != wanted):
        return False
    if (trigger := world.objects.note(Trigger, ref)) and trigger.spec_digest != wanted:
        return True
    raise Waiting("DependencyNotReady", f"{ref} has changed, and the change has not started a run of its own yet.")


def _spec_to_run(run: SwarmRun, world: World) -> SwarmSpec:
    if run.spec.inline is None:
        ref = Ref("Swarm", run.namespace, run.spec.swarm)
        # Not through its readiness: admitting the spec here gives the cause itself, and with the same reason.
        return (world.policy.in_force(Swarm, ref) or require(Swarm, ref, "swarm", world)).spec
    if world.policy.must_be_signed("Swarm"):
        raise Refusal(
            "Blocked", "inline: the SecurityGate wants Swarms signed. Sign and apply it, then run it by name."
        )
    return run.spec.inline


async def issue(run: SwarmRun, world: World) -> Grant:
    spec = _spec_to_run(run, world)
    admitted = await admit(spec, run.spec.swarm, run.namespace, world)
    suspended = [Ref("Swarm", run.namespace, run.spec.swarm)] if spec.suspend else admitted.suspended
    if suspended:
        raise Waiting("Suspended", f"{suspended[0]} is suspended. Clear its spec.suspend to let this run start.")
    if any(agent.is_sandboxed for agent in spec.agents):
        await world.engine.require_sandbox()
    if earlier := await _taken_over(run, spec, world):
        run_input, repository = (
            earlier.input,
            earlier.workspace and earlier.workspace.model_copy(update={"permissions": admitted.setup}),
        )
    else:
        run_input = (spec.input or {}) | (run.spec.input or {})
        repository = await _workspace(spec.workspace, admitted.setup, run, world) if spec.workspace else None
    return Grant(
        sandbox=spec.sandbox,
        tools=admitted.tools,
        workspace=repository,
        deliver=spec.deliver,
        panels=panels(spec, Graph(spec)),
        tool_calls=spec.budget.tool_calls,
        spec_digest=spec_digest(spec),
        work_digest=_work_digest(spec),
        input=run_input,
        steps=admitted.steps,
        key_id=key_id(admitted.key.metadata),
        token=run_token(world.seal, run.id),
        nano_usd=to_nano(spec.budget.usd),
        tokens=spec.budget.tokens,
        seconds=spec.budget.seconds,
        issued_at=datetime.now(UTC),
    )


def _work_digest(spec: SwarmSpec) -> str:
    """Without the budget, since raising that is the usual cause of a retry."""
    return spec_digest(spec.model_copy(update={"budget": RunBudget()}))


async def _taken_over(run: SwarmRun, spec: SwarmSpec, world: World) -> Grant | None:
    if not run.spec.retry_of:
        return None
    ref = Ref("SwarmRun", run.namespace, run.spec.retry_of)
    earlier = world.objects.get(SwarmRun, ref, "status")
    files = RunFiles(world.store, earlier.id) if earlier else None
    if not (files and await files.result() and (grant := await files.grant(world.seal))):
        raise Refusal("CannotRetry", f"retryOf: {ref} is gone, never started or has not ended. Start a new run.")
    if grant.work_digest != _work_digest(spec):
        raise Refusal("CannotRetry", f"retryOf: more than the budget has changed since {ref}. Start a new run.")
    # Edits may merge in another order this time, so no verdict on them is taken over.
    has_edits = any(step.node.edits for step in grant.steps.values())
    reviewers = {member for panel in grant.panels for member in panel.members if has_edits}
    await RunFiles(world.store, run.id).take_over(files, redo=reviewers)
    return grant


async def _workspace(wanted: Workspace, permissions: Permissions, run: SwarmRun, world: World) -> GrantedWorkspace:
    repository, secret = wanted.git, {}
    if (host := credentials.host_of(repository.url)) is None and not world.policy.is_local:
        raise Refusal(
            "Blocked", "workspace.git.url: a path would read the operator's own machine. Give an HTTPS or SSH URL."
        )
    if host and repository.secret_ref:
        secret = release(await world.objects.required_secret(run.namespace, repository.secret_ref.name), host)
    commit, archive = await asyncio.to_thread(workspace.archive, repository.url, repository.ref, secret)
    digest = await RunFiles(world.store, run.id).put_file(archive)
    return GrantedWorkspace(
        repository=repository, commit=commit, archive=digest, setup=wanted.setup, permissions=permissions
    )


async def renew_permit(run: SwarmRun, grant: Grant, world: World) -> str | None:
    """Raises `Refusal` if the run must stop. Returns why the permit is left to lapse, if it is."""
    swarm = Ref("Swarm", run.namespace, run.spec.swarm)
    if world.policy.must_be_signed("Swarm") and not world.policy.in_force(Swarm, swarm):
        raise Refusal("Blocked", f"No signed spec of {swarm} is in force.")
    files, now = RunFiles(world.store, run.id), datetime.now(UTC)
    try:
        still_permitted(grant, run.namespace, world)
        if grant.is_sandboxed and (
            (permit := await files.permit(world.seal)) is None or now - permit.issued_at > _RENEW_AFTER
        ):
            await _check_outside(grant, run.namespace, world)
            await files.put_permit(Permit(issued_at=now), world.seal)
    except (Waiting, Unavailable) as undecided:
        if undecided.reason == "SecretNotFound":
            raise Refusal("Blocked", undecided.message) from None
        return undecided.message
    return None


async def _check_outside(grant: Grant, namespace: str, world: World) -> None:
    """What costs a request, and so is checked only at each renewal."""
    for tool in grant.tools.values():
        await rescan(tool, world)
        await with_secrets(tool.launch.permissions, namespace, world, tool.launch.spec.url)
    for permissions in filter(None, (step.permissions for step in grant.steps.values())):
        await with_secrets(permissions, namespace, world)
