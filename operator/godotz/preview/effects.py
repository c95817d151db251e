"""What a change does to objects, runs, routes and nodes, and which signatures it lacks. No I/O."""

from collections.abc import Iterator

from godotz.api import Fleet, FleetNode, ModelRoute, Mutation, SecurityGate, Swarm, SwarmRun
from godotz.api.base import Ref
from godotz.api.fleetnode import WORKER_ROLE
from godotz.api.names import ORIGIN
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.controllers.shared.runs import Trigger
from godotz.errors import StalledError
from godotz.evolution.classify import fault_of
from godotz.evolution.edits import between, document_of, ref_of
from godotz.git.plan import drift
from godotz.preview.change import Change, once_applied
from godotz.routing.catalog import Catalog
from godotz.swarm.run.grant import spec_digest
from godotz.swarm.spec.dry_run import dry_run
from godotz.trust.records import GATE

_DEPLOYED_FIELDS = {"system", "roles", "attribute", "slots"}


def objects(change: Change) -> Iterator[Json]:
    for ref, manifest in change.declared.items():
        live = change.now.raw(ref)
        if live is None:
            yield {"action": "create", **ref._asdict(), "fields": []}
        elif fields := _fields(live, manifest):
            yield {"action": "change", **ref._asdict(), "fields": fields}
    for ref in change.pruned:
        yield {"action": "prune", **ref._asdict(), "fields": []}


def _fields(live: Json, manifest: Json) -> list[Json]:
    applied = once_applied(live, manifest)
    changed = [(edit.field, edit.before, edit.after) for edit in between(document_of(live), document_of(applied))]
    if not changed and applied != live:  # such as the order of the agents, or binaryData
        changed = [(part, live.get(part), value) for part, value in drift(live, manifest).items()]
    for part in ("labels", "annotations"):
        had = live["metadata"].get(part, {})
        wanted = manifest["metadata"].get(part, {})
        changed += [(f"metadata.{part}.{key}", had.get(key), new) for key, new in wanted.items() if had.get(key) != new]
    return [{"field": field, "before": before, "after": after} for field, before, after in changed]


def runs(change: Change) -> Iterator[Json]:
    """`when` is now, or else what will start a run each time."""
    catalog = Catalog(change.after(ModelRoute).values())
    swarms = change.after(Swarm)
    earlier = change.before(Swarm)

    def run(ref: Ref, when: str, cause: str, usd: float) -> Json:
        return {**ref._asdict(), "when": when, "cause": cause, "worstCaseUSD": usd}

    def run_of(spec: SwarmSpec, ref: Ref, when: str, cause: str) -> Json:
        harnesses = sorted({agent.harness for agent in spec.agents if agent.harness})
        usd = float(dry_run(spec, catalog)["worstCaseUSD"])
        return run(ref, when, cause, usd) | ({"harnesses": harnesses} if harnesses else {})

    for ref, swarm in swarms.items():
        if ref not in change.declared or (spec := swarm.spec).suspend:
            continue
        if spec.schedule or spec.trigger:
            if ref not in earlier or earlier[ref].spec != spec:
                cause = f"each time at '{spec.schedule}'" if spec.schedule else _triggered_by(spec)
                yield run_of(spec, ref, "schedule" if spec.schedule else "trigger", cause)
        elif spec.input is not None and _is_triggered(change, ref):
            yield run_of(spec, ref, "now", "this spec has not had its run")
    for ref, asked in change.after(SwarmRun).items():
        if not (change.now.raw(ref) or asked.spec.cancel):
            named = swarms.get(Ref("Swarm", ref.namespace, asked.spec.swarm))
            if wanted := asked.spec.inline or (named.spec if named else None):
                yield run_of(wanted, ref, "now", f"a run of '{asked.spec.swarm}'")
    for ref, mutation in change.after(Mutation).items():
        live = change.now.get(Mutation, ref)
        if not (mutation.spec.rollback or (live and live.spec.change == mutation.spec.change)):
            # A shared target is measured on those that use it, which are at most all of its namespace.
            target = ref_of(mutation.spec.change.target, ref.namespace)
            near = [each for at, each in swarms.items() if at.namespace == ref.namespace]
            users = [each for each in near if target.kind != "Swarm" or each.ref == target]
            if budgets := [each.spec.evaluation.budget.usd for each in users if each.spec.evaluation]:
                yield run(ref, "now", "its verification", sum(budgets))


def _triggered_by(spec: SwarmSpec) -> str:
    assert spec.trigger
    types = ", ".join(dict.fromkeys(each.type for each in spec.trigger.events or ()))
    causes = [f"for each new event of the Repository '{spec.repository_name}' that matches ({types})"] if types else []
    causes += ["for each message"] if spec.trigger.subject or spec.trigger.webhook_secret_ref else []
    return ", and ".join(causes)


def _is_triggered(change: Change, ref: Ref) -> bool:
    """As the Swarm's controller decides: a promotion that is written back is no change."""
    written = change.declared[ref]["spec"]
    original = change.policy.overlay(ref).as_people_wrote(written)
    digest = spec_digest(SwarmSpec.parse(written if fault_of("Swarm", original) else original))
    last = change.now.state(Trigger, ref)
    return last is None or last.spec_digest != digest


def routes(change: Change) -> Iterator[Json]:
    before, after = (
        {alias: route for alias, route in Catalog(found.values()).by_alias.items() if not route.spec.suspend}
        for found in (change.before(ModelRoute), change.after(ModelRoute))
    )
    for alias in sorted(before.keys() | after.keys()):
        old = before.get(alias)
        new = after.get(alias)
        if not (old and new and old.spec == new.spec):
            yield {
                "action": "change" if old and new else "create" if new else "prune",
                "alias": alias,
                "before": old.models if old else [],
                "after": new.models if new else [],
                "fallbacks": new.fallbacks if new else [],
            }


def nodes(change: Change) -> Iterator[Json]:
    old_fleets = change.before(Fleet)
    fleets = change.after(Fleet)
    old_nodes = change.before(FleetNode)
    for ref, node in change.after(FleetNode).items():
        at = Ref("Fleet", "", node.spec.fleet)
        fleet = fleets.get(at)
        if not (fleet and (flake := fleet.spec.flake) and node.spec.ssh) or fleet.spec.suspend or node.spec.suspend:
            continue
        old_fleet = old_fleets.get(at)
        old = old_nodes.get(ref)
        is_same_flake = old_fleet is not None and old_fleet.spec.flake == flake
        revision = (fleet.status.revision if is_same_flake else None) or flake.rev or f"the head of {flake.ref}"
        if old is None or old_fleet is None:
            cause = "it is new to the fleet"
        elif node.status.revision != revision:
            cause = "it is behind" if is_same_flake else "the flake changes"
        elif any(getattr(old.spec, field) != getattr(node.spec, field) for field in _DEPLOYED_FIELDS):
            cause = "its output or settings change"
        elif old_fleet.spec.worker != fleet.spec.worker and WORKER_ROLE in node.spec.roles:
            cause = "the workers' settings change"
        else:
            continue
        yield {
            "name": node.name,
            "fleet": fleet.name,
            "before": node.status.revision,
            "after": revision,
            "cause": cause,
        }


async def signatures(change: Change) -> list[Json]:
    """Those that are missing or do not verify, under the gate in force and the one in the files."""
    gate = change.after(SecurityGate).get(GATE)
    lacking = []
    for manifest in change.files.manifests:
        kind = manifest.ref.kind
        if manifest.ref not in change.declared:
            continue
        if manifest.resource and (change.policy.must_be_signed(kind) or (gate and kind in gate.spec.kinds_to_sign)):
            annotations = manifest.resource.metadata.annotations | {ORIGIN: manifest.origin}
            metadata = manifest.data["metadata"] | {"uid": "", "annotations": annotations}
            try:
                await change.policy.admit(manifest.data | {"metadata": metadata})
            except StalledError as error:
                lacking.append({**manifest.ref._asdict(), "reason": error.reason, "message": error.message})
    return lacking
