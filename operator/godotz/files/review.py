"""The checks that need more than one manifest, or the price list. In a cluster, each object's status has them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from godotz.api import ModelRoute, Sandbox, SecurityGate, Skill, Swarm, Tool
from godotz.api.names import SIGNATURES
from godotz.api.securitygate import SecurityGateSpec
from godotz.errors import StalledError, nearest
from godotz.files.documents import Problem
from godotz.files.loader import Loaded, Manifest
from godotz.files.skill_checks import check_pinned, examine_files
from godotz.routing.catalog import Catalog
from godotz.routing.deployments import upstream_of
from godotz.routing.openrouter.entry import PricePending
from godotz.swarm.spec import delivery_rules, expression_checks, family_rule, harness_limits
from godotz.tools import checks
from godotz.trust.records import ALWAYS_SIGNED, GATE


def review(loaded: Loaded, applied_routes: Iterable[ModelRoute] = (), *, signatures: bool = True) -> None:
    """Adds to the problems and warnings. A route in the files replaces the applied one of its name."""
    routes = {route.name: route for route in applied_routes}
    routes |= {m.resource.name: m.resource for m in loaded.manifests if isinstance(m.resource, ModelRoute)}
    catalog = Catalog(routes.values())
    gate = _gate_of(loaded)
    signed_kinds = {*ALWAYS_SIGNED, *gate.kinds_to_sign} if signatures else set()
    swarms_in = cache(loaded.swarms)
    sandboxes = {m.resource.name: m.resource for m in loaded.manifests if isinstance(m.resource, Sandbox)}
    names = defaultdict(list)
    for manifest in loaded.manifests:
        names[manifest.ref.kind].append(manifest.ref.name)
    for manifest in loaded.manifests:
        resource = manifest.resource
        if isinstance(resource, ModelRoute):
            loaded.problems += _route_problems(manifest, resource, catalog)
        elif isinstance(resource, Swarm):
            loaded.problems += manifest.problems(
                family_rule.findings(resource.spec, catalog, swarms_in(resource.namespace))
            )
            if sandbox := sandboxes.get(resource.spec.sandbox_name or ""):
                loaded.problems += manifest.problems(harness_limits.findings(resource.spec, sandbox.spec.limits))
            loaded.warnings += _likely_slips(manifest, resource, catalog, names)
            loaded.warnings += manifest.problems(expression_checks.warnings(resource.spec))
            loaded.warnings += manifest.problems(delivery_rules.warnings(resource.spec))
        elif isinstance(resource, Tool):
            loaded.problems += manifest.problems(checks.findings(resource.spec))
        elif isinstance(resource, Skill):
            _review_skill(manifest, resource, loaded, gate)
        if resource and resource.ref.kind in signed_kinds and SIGNATURES not in resource.metadata.annotations:
            message = (
                f"{resource.ref} is not signed, so it will have no effect. Run: omc sign {manifest.file} --key KEY"
            )
            loaded.warnings.append(manifest.problem((), message))


def _gate_of(loaded: Loaded) -> SecurityGateSpec:
    gates = (
        each.resource.spec for each in loaded.manifests if isinstance(each.resource, SecurityGate) and each.ref == GATE
    )
    return next(gates, SecurityGateSpec())


def _review_skill(manifest: Manifest, skill: Skill, loaded: Loaded, gate: SecurityGateSpec) -> None:
    try:
        check_pinned(skill.spec, "Skill" in gate.kinds_to_sign)
        examined = None if skill.spec.git else examine_files(skill.name, skill.spec)[1]
    except StalledError as error:
        loaded.problems.append(manifest.problem(("spec",), error.message))
        return
    # Only a warning, since the cluster's gate may accept it.
    if examined and (objection := examined.objection(skill.name, gate)):
        loaded.warnings.append(manifest.problem(("spec", "files"), objection))


def _route_problems(manifest: Manifest, route: ModelRoute, catalog: Catalog[ModelRoute]) -> Iterator[Problem]:
    holder = catalog.by_alias[route.alias]
    if holder is not route:
        yield manifest.problem(("spec", "alias"), f"{holder.ref} also claims {route.alias}; choose another")
    for index, deployment in enumerate(route.spec.deployments):
        try:
            upstream_of(deployment)
        except PricePending:
            pass  # the operator will fetch it
        except StalledError as error:
            if not route.spec.suspend:
                yield manifest.problem(("spec", "deployments", index), error.message)


def _likely_slips(
    manifest: Manifest, swarm: Swarm, catalog: Catalog[ModelRoute], names: dict[str, list[str]]
) -> Iterator[Problem]:
    """Only warnings, since what is not in these files may be in the cluster."""
    for index, agent in enumerate(swarm.spec.agents):
        if agent.calls_no_model or (agent.is_command and not agent.model):  # a command need not call a model at all
            continue
        for field, model in zip(("model", "escalate"), swarm.spec.models_of(agent), strict=False):
            if not catalog.resolve(model) and (similar := nearest(model, catalog.by_alias)):
                message = f"no route here serves '{model}'; did you mean '{similar}'?"
                yield manifest.problem(("spec", "agents", index, field), message)
    for path, kind, name in (
        (("virtualKey",), "VirtualKey", swarm.spec.virtual_key),
        (("sandbox",), "Sandbox", swarm.spec.sandbox_name),
        (("workspace", "repository"), "Repository", swarm.spec.repository_name),
    ):
        if name and name not in names[kind] and (similar := nearest(name, names[kind])):
            yield manifest.problem(("spec", *path), f"no {kind} '{name}' here; did you mean '{similar}'?")
