"""The SwarmRuns that are a Mutation's trials: creates them, reads how they ended, and deletes them."""

from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus

from godotz.api import Mutation, SwarmRun
from godotz.api.base import Ref
from godotz.api.names import BRAKES, MUTATION
from godotz.api.values import Json, short_hash
from godotz.clients.kube import KubeApiError
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.runs import new_run
from godotz.errors import StalledError
from godotz.evolution import answers
from godotz.evolution.answers import Outcome
from godotz.evolution.overlay import Review
from godotz.evolution.trial_plan import PlannedTrial, TrialResult
from godotz.swarm.run.run_files import RunFiles

# A run's last calls can settle without a change to its status.
_SETTLING_SECONDS = 1


def _name(review: Review, swarm: str, case: int, is_candidate: bool, retry: int = 0) -> str:
    """It must not change between releases, or trials under way would be paid for twice."""
    mutation = review.about
    identity = [f"mutation/{mutation.namespace}/{mutation.name}/{review.attempt}", swarm, case, is_candidate]
    if retry:
        identity.append(retry)
    return f"{mutation.name[:48].rstrip('.-')}-{short_hash(identity, 12)}"


def manifest_of(trial: PlannedTrial, case_name: str | None, mutation: Mutation, review: Review) -> Json:
    name = _name(review, trial.swarm, trial.case, trial.is_candidate, trial.retry)
    manifest = new_run(mutation, trial.swarm, Ref("SwarmRun", mutation.namespace, name))
    manifest["metadata"]["labels"][MUTATION] = mutation.name
    manifest["spec"]["trial"] = {"case": trial.case, "usd": trial.usd} | ({"caseName": case_name} if case_name else {})
    if trial.is_candidate:
        manifest["spec"]["trial"]["change"] = mutation.spec.change.as_written()
    return manifest


async def create(manifests: list[Json], context: Context) -> TrialResult | None:
    """Returns the API server's refusal, such as that of a ResourceQuota."""
    try:
        for manifest in manifests:
            await context.objects.create_if_absent(manifest)
    except KubeApiError as error:
        if error.status == HTTPStatus.CONFLICT:  # the cache is behind
            raise
        return TrialResult(reason=error.reason, message=error.message)
    return None


async def result_of(manifest: Json, context: Context) -> TrialResult | None:
    """None while it runs. The score is read from the store, never from the run's status."""
    wanted = SwarmRun.parse(manifest)
    # After a change of leader, the cache may not have the run yet.
    raw = context.objects.raw(wanted.ref, "readiness") or await context.kube.get(wanted.ref)
    run = SwarmRun.parse(raw) if raw else None
    if run is None or run.spec.model_dump(exclude=set(BRAKES)) != wanted.spec.model_dump(exclude=set(BRAKES)):
        return TrialResult(reason="Cancelled", message=f"{wanted.ref} was deleted or replaced.")
    stall = run.status.condition("Stalled")
    if stall and run.status.holds("Stalled"):
        return TrialResult(reason=stall.reason, message=stall.message)
    if not run.is_finished:
        return None
    result = await RunFiles(context.store, run.id).result()
    if not (result and result.is_settled):
        context.recheck_in(_SETTLING_SECONDS)
        return None
    return TrialResult(score=result.score, cost_usd=result.cost_usd, reason=result.reason, message=result.message)


async def outcome_of(manifest: Json, agent: str, context: Context) -> Outcome | None:
    """Of one that has ended. None if it has left nothing that can be read."""
    raw = context.objects.raw(Ref.of(manifest), "readiness") or await context.kube.get(Ref.of(manifest))
    files = RunFiles(context.store, SwarmRun.without_input(raw).id) if raw else None
    with suppress(StalledError):
        if files and (result := await files.result()):
            return await answers.outcome_of(result, files, agent)
    return None


def have_begun(review: Review, context: Context) -> bool:
    """Whether a trial of this very attempt exists."""
    for raw in _runs_of(review, context):
        swarm, trial = raw["spec"]["swarm"], raw["spec"]["trial"]
        if raw["metadata"]["name"] == _name(review, swarm, trial["case"], "change" in trial):
            return True
    return False


async def delete_all(review: Review | None, context: Context) -> None:
    if not (review and review.base):
        return
    for raw in _runs_of(review, context):
        await context.kube.delete(Ref.of(raw), raw["metadata"]["uid"])


def _runs_of(review: Review, context: Context) -> Iterator[Json]:
    for raw in context.objects.peek_all("SwarmRun"):
        metadata = raw["metadata"]
        is_own = (metadata["namespace"], metadata.get("labels", {}).get(MUTATION)) == review.about[1:]
        if is_own and "trial" in raw["spec"] and not metadata.get("deletionTimestamp"):
            yield raw
