"""A Swarm is checked against what it needs, and starts one run for each change of its spec."""

from collections.abc import Awaitable
from dataclasses import replace
from datetime import timedelta

from godotz.api import GitSource, Swarm, SwarmRun
from godotz.api import swarm as api
from godotz.api.base import Metadata, Ref
from godotz.api.names import FINALIZER, SOURCE, SPEC_DIGEST
from godotz.api.swarm import LastRun, SwarmSpec
from godotz.api.values import timestamp
from godotz.audit import bus
from godotz.controllers.runtime import overlays
from godotz.controllers.runtime.cache import shown_cost
from godotz.controllers.runtime.context import Context, Controller, Ready
from godotz.controllers.runtime.objects import Objects
from godotz.controllers.runtime.policy import Policy
from godotz.controllers.shared import retention
from godotz.controllers.shared.forge_record import listener_id, record_of
from godotz.controllers.shared.notifications import notify
from godotz.controllers.shared.preflight import admit
from godotz.controllers.shared.runs import Trigger, live_runs, new_run
from godotz.errors import GodotzError, StalledError, WaitingError, count
from godotz.evolution import divergence
from godotz.evolution.overlay import Overlay, Review
from godotz.swarm.run.grant import spec_digest


async def reconcile(swarm: Swarm, context: Context) -> Ready:
    swarm.status.promoted = [edit.shown for edit in overlays.differences(swarm.ref, context)] or None
    _report_divergence(swarm, context)
    record = record_of(swarm, context)
    swarm.status.pull_requests = record.pull_requests if record and record.pull_requests.opened else None
    try:
        await _schedule(swarm, context)
        for ref in overlays.texts_of(swarm):
            await overlays.settle(ref, context)
        await _preflight(swarm, context)
        if swarm.spec.suspend:
            return Ready("Suspended", "It starts no run. Clear spec.suspend to resume.")
        if not (swarm.spec.schedule or swarm.spec.trigger):
            await _trigger(swarm, context)
        swarm.status.clear_condition("Notified")
    except StalledError as error:
        if error.reason == "Blocked":
            await _tell_blocked(swarm, error.message, context)
        raise
    finally:
        runs = live_runs(swarm, context)
        _report_last_run(swarm, runs)
    await retention.trim(swarm, runs, context)
    agents = count(len(swarm.spec.agents), "agent")
    if swarm.spec.schedule:
        return Ready("Scheduled", f"{agents}. It runs at '{swarm.spec.schedule}', {swarm.spec.time_zone}.")
    if swarm.spec.trigger:
        return await _listening(swarm.spec.trigger, swarm, context)
    if swarm.spec.input is None:
        return Ready("Template", f"{agents}. It has no input; start it with: omc swarm run {swarm.name} --input JSON")
    return Ready("Triggered", f"{agents}. This spec has had its run; a change to it starts the next.")


def _report_divergence(swarm: Swarm, context: Context) -> None:
    found: list[tuple[str, str]] = []
    for target in (swarm.ref, *overlays.texts_of(swarm)):
        if (overlay := context.objects.state(Overlay, target)) and context.policy.declared(target):
            differences = overlays.differences(target, context)
            found += divergence.explained(overlay, differences, lambda ref: context.objects.state(Review, ref))
    if found:
        swarm.status.set_condition(
            "InSync", False, max(reason for reason, _ in found), "\n".join(text for _, text in found[:10])
        )
    else:
        swarm.status.clear_condition("InSync")


async def _preflight(swarm: Swarm, context: Context) -> None:
    """Not again for each cent that its run spends. A run is checked by itself as it starts."""

    def check(objects: Objects, policy: Policy) -> Awaitable[object]:
        return admit(swarm.spec, swarm.name, swarm.namespace, replace(context, objects=objects, policy=policy), {})

    try:
        await context.checks.run(swarm.ref, hash(swarm.spec.model_dump_json()), check)
    finally:
        if expires_at := context.checks.expires_at(swarm.ref):
            context.recheck_at(expires_at)


async def _listening(trigger: api.Trigger, swarm: Swarm, context: Context) -> Ready:
    if trigger.subject and not bus.url():
        raise StalledError(
            "NotConfigured", "trigger.subject: the operator has no NATS_URL. Set it, or remove the field."
        )
    ways = [f"{bus.TRIGGERS}.{swarm.namespace}.{trigger.subject}"] if trigger.subject else []
    if secret := trigger.webhook_secret_ref:
        if "token" not in await context.objects.secret_keys(swarm.namespace, secret.name):
            remedy = f"kubectl -n {swarm.namespace} create secret generic {secret.name} --from-literal=token=VALUE"
            raise WaitingError("SecretNotFound", f"trigger.webhookSecretRef: it needs the key token. Run: {remedy}")
        ways.append(f"the operator's /hooks/swarms/{swarm.namespace}/{swarm.name}")
    occasions = [f"each message on {' or '.join(ways)}"] if ways else []
    if trigger.events:
        repository = Ref("Repository", swarm.namespace, swarm.spec.repository_name or "")
        uid = (context.objects.raw(repository) or {}).get("metadata", {}).get("uid", "")
        record = record_of(swarm, context)
        if not (record and record.listener == listener_id(swarm, uid)):
            raise WaitingError("DependencyNotReady", f"trigger.events: {repository} has not looked at its forge yet.")
        occasions.append(f"{', '.join(dict.fromkeys(each.type for each in trigger.events))} on {repository}")
    return Ready("Listening", f"It runs for {', and for '.join(occasions)}.")


async def _schedule(swarm: Swarm, context: Context) -> None:
    swarm.status.next_run_at = None
    if not swarm.spec.schedule:
        await withdraw(swarm.metadata, context)
    elif next_run := await context.schedules.put(swarm):
        swarm.status.next_run_at = timestamp(next_run)
        context.recheck_at(next_run + timedelta(seconds=1))


async def withdraw(metadata: Metadata, context: Context) -> None:
    if FINALIZER in metadata.finalizers:  # only a Swarm that has had a schedule has one
        await context.schedules.delete(f"{metadata.namespace}/{metadata.name}")


async def _tell_blocked(swarm: Swarm, message: str, context: Context) -> None:
    """Once for each time that it becomes blocked. Forging this condition can only silence one's own Swarm."""
    if swarm.spec.notify and "Blocked" in swarm.spec.notify.events and not swarm.status.holds("Notified"):
        try:
            await notify(
                swarm.spec.notify, swarm.ref, "Blocked", message, {"swarm": swarm.name, "reason": "Blocked"}, context
            )
            swarm.status.set_condition("Notified", True, "Sent", "The webhook was told that it is blocked.")
        except GodotzError as error:
            swarm.status.set_condition("Notified", False, error.reason, error.message)
            context.recheck_in(60)


async def _trigger(swarm: Swarm, context: Context) -> None:
    """The run comes before its record: after a crash in between, the same run is found again."""
    last = context.objects.state(Trigger, swarm.ref)
    if last is None and swarm.spec.input is None:
        return
    digest = overlays.trigger_digest(swarm.ref, context)
    if last and last.spec_digest == digest:
        return
    _check_not_drifted(swarm, context)
    number = last.number if last else 0
    while swarm.spec.input is not None:
        number += 1
        ref = Ref("SwarmRun", swarm.namespace, f"{swarm.name}-{number}")
        run = await context.objects.create_if_absent(new_run(swarm, swarm.name, ref, digest))
        if run["metadata"].get("annotations", {}).get(SPEC_DIGEST) == digest:
            break
    await context.objects.put_state(Trigger(about=swarm.ref, spec_digest=digest, number=number))


def _check_not_drifted(swarm: Swarm, context: Context) -> None:
    """Or an edit with kubectl would be paid for twice: once when it is made, and once when it is undone."""
    digest = spec_digest(SwarmSpec.parse(overlays.declared(swarm.ref, context)))
    source = context.policy.in_force(GitSource, Ref("GitSource", "", swarm.metadata.labels.get(SOURCE, "")))
    if (
        source
        and source.spec.apply
        and not source.spec.suspend
        and swarm.metadata.annotations.get(SPEC_DIGEST, digest) != digest
    ):
        context.recheck_in(2)  # git may come to agree, which changes only the annotation
        raise WaitingError(
            "Drifted", f"The spec differs from that in {source.ref}, so it starts no run. Change it in git."
        )


def _report_last_run(swarm: Swarm, runs: list[SwarmRun]) -> None:
    status = swarm.status
    # Each write of a Swarm's status is costly, and a run that another has created will have a phase in a moment.
    last = next((run for run in reversed(runs) if run.status.phase or retention.is_own(run, swarm)), None)
    status.last_run = None
    if last:
        cost = shown_cost(last.status.cost_usd, last.is_finished)
        status.last_run = LastRun(name=last.name, phase=last.status.phase or "Pending", cost_usd=cost)
    if last and (ending := last.status.condition("Succeeded")):
        status.set_condition(
            "LastRunSucceeded", ending.status == "True", ending.reason, f"{last.name}: {ending.message}"
        )
    else:
        status.clear_condition("LastRunSucceeded")


CONTROLLER = Controller(Swarm, reconcile, withdraw, withdraw, has_outside_state=lambda swarm: bool(swarm.spec.schedule))
