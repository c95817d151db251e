"""`omc swarm promote`: a run's plan as a Swarm."""

from pydantic import ValidationError

from godotz.api import Swarm, SwarmRun
from godotz.api.base import Ref
from godotz.api.findings import Finding, explain, spell
from godotz.api.names import API_VERSION, DEFAULT_NAMESPACE
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.cli.masking import MASKED, masked_data
from godotz.cli.output import complain
from godotz.cli.swarm import runs
from godotz.clients.kube import Kube
from godotz.errors import StalledError
from godotz.files.sizes import excess
from godotz.swarm.planning import validation
from godotz.swarm.planning.promotion import MadePlan, planners_of, promoted
from godotz.swarm.prompting.items import work_items
from godotz.swarm.run.grant import spec_digest
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.spec.graph import CHANGES
from godotz.teams.stores import files_of


async def promote(kube: Kube, namespace: str, name: str) -> Json:
    run = await runs.find_whole(kube, namespace, name)
    if run.status.phase != "Succeeded":
        state = "did not succeed" if run.is_finished else "has not ended"
        message = f"{run.name} {state} ({run.status.phase or 'Pending'}), so its plan is not known to be good."
        raise StalledError("NotSucceeded", f"{message} Name a run that has succeeded; `omc swarm status` lists them.")
    spec = run.spec.inline or await _applied(kube, run)
    async with files_of(run, kube) as files:
        return await manifest_of(run, spec, files)


async def _applied(kube: Kube, run: SwarmRun) -> SwarmSpec:
    ref = Ref("Swarm", run.namespace, run.spec.swarm)
    raw = await kube.get(ref)
    if raw is None:
        raise StalledError("NotFound", f"There is no {ref} any more, and {run.name} has only its plan. Apply it again.")
    try:
        spec = SwarmSpec.parse(raw["spec"])
    except ValidationError:
        spec = None
    if spec is None or any(validation.findings(spec, ref.name)):
        raise StalledError("InvalidSpec", f"{ref} is not valid now. `kubectl describe` says why.")
    if spec_digest(spec) != run.status.spec_digest:
        complain(f"warning: {run.name} ran another spec than {ref} now has. This is today's, with that run's plan.")
    return spec


async def manifest_of(run: SwarmRun, spec: SwarmSpec, files: RunFiles) -> Json:
    found = {id_: plan for id_ in planners_of(spec) if (plan := await _plan_of(id_, files))}
    if not found:
        message = f"{run.name} has no plan: no orchestrator in it gave other agents a JSON array of work items."
        raise StalledError("NoPlan", f"{message} Run its Swarm as it is.")
    plans = {id_: plan._replace(items=masked_data(plan.items)) for id_, plan in found.items()}
    whole = promoted(spec, plans, await _input_of(run, spec, files))
    safe = masked_data(whole)
    if safe != whole or plans != found:
        complain(f"warning: what looks like a credential is replaced by {MASKED}. Put it in a Secret, for `secrets`.")
    metadata = {"name": run.spec.swarm} | ({} if run.namespace == DEFAULT_NAMESPACE else {"namespace": run.namespace})
    manifest = {"apiVersion": API_VERSION, "kind": "Swarm", "metadata": metadata, "spec": safe}
    if fault := _fault_of(manifest):
        message = f"With its plan fixed, the Swarm would not be valid. {spell(fault.path)}: {fault.message}"
        raise StalledError("InvalidSpec", message)
    if run.spec.inline_swarms:
        complain(f"note: it needs its child Swarms in the cluster. Apply: {', '.join(run.spec.inline_swarms)}")
    return manifest


async def _plan_of(planner: str, files: RunFiles) -> MadePlan | None:
    """Its last, if it has planned again."""
    for finished in await files.finished(planner):
        name = finished.list_name
        if name and (listed := work_items(await files.file(finished.outputs[name]))) and listed.items:
            if lost := [each for each in finished.outputs if each != name]:
                what = "edits" if lost == [CHANGES] else ", ".join(lost)
                complain(f"warning: a fixed plan is all that '{planner}' makes, so it no longer makes its {what}.")
            return MadePlan(name, listed.items, finished.assignment)
    return None


async def _input_of(run: SwarmRun, spec: SwarmSpec, files: RunFiles) -> Json:
    """That the plan was made for. The operator has taken the run's secrets out of the stored one."""
    result = await files.result()
    if not (result and result.origin):
        return (spec.input or {}) | (run.spec.input or {})
    return await files.input_of(result.origin)


def _fault_of(manifest: Json) -> Finding | None:
    try:
        swarm = Swarm.parse(manifest)
    except ValidationError as error:
        return next(iter(explain(Swarm, error)))
    return next(validation.findings(swarm.spec, swarm.name), None) or excess(manifest)
