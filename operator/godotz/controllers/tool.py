"""A Tool goes through the three gates. The verdicts show in its status, and count only from the operator's note."""

from functools import partial

from godotz.api import Tool
from godotz.api.base import Ref
from godotz.api.findings import refuse
from godotz.api.sandbox import SandboxSpec
from godotz.api.values import digest
from godotz.controllers import history
from godotz.controllers.dependencies import sandbox_for, with_secrets
from godotz.controllers.world import Controller, Ready, World
from godotz.errors import GodotzError, Refusal, Waiting, count, suggest
from godotz.swarm.grant import GrantedTool
from godotz.tools import checks
from godotz.tools.gates import Assessment, permissions_of, trusted_entry
from godotz.tools.jobs import RETRY_AFTER, Jobs, RemoteInspector, Request
from godotz.tools.model import GATES, Launch, Source
from godotz.tools.verdicts import Pins, Verdict

# New advisories appear, and a dump grows stale, without any object changing.
_RECHECK_SECONDS = 600
_POLL_SECONDS = 0.25
_MAX_FINDINGS_SHOWN = 8
_PASSED = {
    "Evaluated": "Its version is pinned, its digest trusted and its permissions within the Sandbox.",
    "Scanned": "No advisory denies it, and its descriptions are pinned.",
    "Sandboxed": "It runs in the sandbox.",
}


async def reconcile(tool: Tool, world: World) -> Ready:
    world.recheck_in(_RECHECK_SECONDS)
    earlier = world.objects.note(Verdict, tool.ref)
    pinned = world.objects.note(Pins, everywhere := tool.ref._replace(namespace=""))
    pins = pinned.descriptions if pinned else {}

    async def start(job: str) -> None:
        await world.engine.inspect(job)
        world.recheck_in(_POLL_SECONDS)

    inspector = RemoteInspector(Jobs(world.store), world.seal, start, world.policy.gate().serial or 0)
    secrets = partial(with_secrets, namespace=tool.namespace, world=world, url=tool.spec.url)
    assessment = Assessment(tool, SandboxSpec(), world.policy.gate(), inspector, world.advisories, secrets, pins.get)
    obstacle: GodotzError | None = None
    try:
        refuse(checks.findings(tool.spec))
        assessment.sandbox = sandbox_for(tool.spec.sandbox, tool.namespace, world)
        await assessment.run()
    except GodotzError as error:
        obstacle = error
    if not (obstacle and obstacle.reason == "Inspecting") and (denials := assessment.denials()):
        world.recheck_in(RETRY_AFTER.total_seconds() + 1)
        obstacle = Refusal(denials[0].reason, _summary(list(map(str, denials))))

    _report(tool, assessment, obstacle)
    if not obstacle and assessment.digest and assessment.description and assessment.digest not in pins:
        await world.objects.put_note(
            Pins(about=everywhere, descriptions=pins | {assessment.digest: assessment.description.digest})
        )
    verdict = Verdict(
        about=tool.ref,
        uid=tool.metadata.uid,
        spec_digest=digest(tool.spec.as_written()),
        state="denied" if isinstance(obstacle, Refusal) else "undecided" if obstacle else "passed",
        digest=assessment.digest,
        described_by=Request(step="describe", launch=assessment.launch).id if assessment.launch else None,
        descriptions=tool.status.descriptions,
    )
    if verdict != earlier:
        await world.objects.put_note(verdict)
    history.verdict(tool, verdict, world)
    if obstacle:
        raise obstacle
    return Ready(
        "Approved", f"It passed the three gates, and offers {count(len(tool.status.functions or ()), 'function')}."
    )


def _summary(lines: list[str]) -> str:
    more = len(lines) - _MAX_FINDINGS_SHOWN
    return "\n".join(lines[:_MAX_FINDINGS_SHOWN] + [f"And {more} more; `omc tool inspect` lists all."] * (more > 0))


def _report(tool: Tool, assessment: Assessment, obstacle: GodotzError | None) -> None:
    status, description = tool.status, assessment.description
    status.digest = assessment.digest
    status.descriptions = description.digest if description else None
    status.functions = [function.name for function in description.functions] if description else None
    for gate in GATES:
        if denials := assessment.denials(gate):
            status.set_condition(gate, False, denials[0].reason, _summary(list(map(str, denials))))
        elif gate in assessment.passed:
            notes = [f"Noted: {finding}" for finding in assessment.findings if finding.gate == gate]
            status.set_condition(gate, True, "Passed", _summary([_PASSED[gate], *notes]))
        elif obstacle and gate == assessment.at and not assessment.denials():
            status.set_condition(
                gate, None if isinstance(obstacle, Waiting) else False, obstacle.reason, obstacle.message
            )
        else:
            status.set_condition(gate, None, "NotReached", "It was stopped before this gate could decide.")


async def grant_tool(ref: Ref, sandbox: SandboxSpec, world: World) -> GrantedTool:
    """With the permissions that the gates judged, which the Swarm's Sandbox must permit too."""
    if (applied := world.objects.get(Tool, ref, "status")) is None:
        siblings = [other.name for other in world.objects.refs("Tool") if other.namespace == ref.namespace]
        raise Waiting("ToolNotFound", f"tools: no {ref}; {suggest(ref.name, siblings, 'apply it.')}")
    tool, verdict = world.policy.in_force(Tool, ref), world.objects.note(Verdict, ref)
    is_current = (
        tool and verdict and (verdict.uid, verdict.spec_digest) == (tool.metadata.uid, digest(tool.spec.as_written()))
    )
    if not (
        tool
        and verdict
        and is_current
        and verdict.state == "passed"
        and trusted_entry(world.policy.gate(), ref.name, verdict.digest)
    ):
        kind = Refusal if applied.is_current and applied.status.holds("Stalled") else Waiting
        raise kind("Blocked", f"tools: {ref} has not passed the gates: {applied.status.summary}")

    own = sandbox_for(tool.spec.sandbox, ref.namespace, world)
    permissions, jobs = permissions_of(tool.spec, own), Jobs(world.store)
    if excess := permissions.beyond(sandbox):
        raise Refusal("Blocked", f"tools: for {ref}, the Swarm's Sandbox {excess}. Add it there and sign again.")
    network = own.network.allow if tool.spec.registry else []
    source = Source.of(tool.spec)
    resolved = await jobs.result(Request(step="resolve", source=source).id) if source else None
    described = await jobs.result(verdict.described_by or "")
    launch = Launch(
        name=ref.name,
        spec=tool.spec,
        lock=resolved.lock if resolved else None,
        permissions=await with_secrets(permissions, ref.namespace, world, tool.spec.url),
        registry_network=network,
    )
    description = described.description if described else None
    if not description or (launch.digest, description.digest) != (verdict.digest, verdict.descriptions):
        world.wake(ref)
        raise Waiting("Blocked", f"tools: {ref} has changed since it passed the gates, and is being checked again.")
    return GrantedTool(
        digest=launch.digest, launch=launch, description=description, described_by=verdict.described_by or ""
    )


def still_trusted(ref: Ref, granted: GrantedTool, world: World) -> None:
    """A run keeps the version that it started with, for as long as the gate lists it."""
    own = granted.launch.spec.sandbox
    if excess := granted.launch.permissions.beyond(sandbox_for(own, ref.namespace, world)):
        raise Refusal("Blocked", f"Sandbox '{own}' {excess}.")
    if not (tool := world.policy.in_force(Tool, ref)):
        raise Refusal("Blocked", f"{ref} has been withdrawn.")
    if not trusted_entry(world.policy.gate(), ref.name, granted.digest):
        raise Refusal("Blocked", f"The SecurityGate no longer trusts {ref} at {granted.digest}.")
    verdict = world.objects.note(Verdict, ref)
    if verdict and verdict.state != "passed" and verdict.digest in (granted.digest, None):
        kind = Refusal if verdict.state == "denied" else Waiting
        raise kind("Blocked", f"{ref} no longer passes the gates: {tool.status.summary}")


async def rescan(granted: GrantedTool, world: World) -> None:
    """The Tool's own verdict may be about another version by now."""
    gate, lock = world.policy.gate(), granted.launch.lock
    entry = trusted_entry(gate, granted.launch.name, granted.digest)
    for finding in await world.advisories.findings(gate.advisories, lock.packages) if lock else ():
        if finding.denies and not (entry and finding.id in entry.accept):
            raise Refusal("Blocked", f"Tool '{granted.launch.name}' no longer passes the gates: {finding}")


CONTROLLER = Controller(Tool, reconcile)
