"""Finds, cancels and retries runs in a user's name, for `omc` and whatever else acts for a person."""

from pydantic import ValidationError

from godotz.api import SwarmRun
from godotz.api.names import API_VERSION, RETRIED_BY
from godotz.api.values import Json
from godotz.audit import marks
from godotz.clients.kube import Kube
from godotz.errors import StalledError


def whole_run(raw: Json) -> SwarmRun:
    """With its spec, but for what the API server has let through and the models refuse."""
    try:
        return SwarmRun.parse(raw)
    except ValidationError:
        return SwarmRun.without_input(raw)


def manifest_of(spec: Json, namespace: str) -> Json:
    metadata = {"generateName": f"{spec['swarm']}-", "namespace": namespace}
    return {"apiVersion": API_VERSION, "kind": "SwarmRun", "metadata": metadata, "spec": spec}


async def start(kube: Kube, manifest: Json) -> SwarmRun:
    return whole_run(await marks.create(kube, manifest))


async def cancel(kube: Kube, run: SwarmRun) -> SwarmRun:
    return SwarmRun.without_input(await marks.merge(kube, run.ref, {"spec": {"cancel": True}}))


async def selected(kube: Kube, namespace: str, selector: str) -> list[SwarmRun]:
    """Oldest first within each namespace. An empty namespace means all."""
    runs = map(SwarmRun.without_input, await kube.list("SwarmRun", namespace, selector))
    return sorted(runs, key=lambda run: (run.namespace, run.order))


async def to_retry(kube: Kube, namespace: str, selector: str) -> list[SwarmRun]:
    """Those that can be retried and have not been. A retry counts also if the selector does not match it."""
    runs = [run for run in await selected(kube, namespace, selector) if not (run.spec.trial or objection_to_retry(run))]
    retried = {
        (raw["metadata"]["namespace"], raw["spec"].get("retryOf"))
        for raw in await kube.list("SwarmRun", namespace)
        if not _never_started(SwarmRun.without_input(raw))
    }
    return [
        run
        for run in runs
        if (run.namespace, run.name) not in retried and RETRIED_BY not in run.metadata.annotations
        if not (_never_started(run) or run.metadata.deletion_timestamp)
    ]


def _never_started(run: SwarmRun) -> bool:
    return run.is_finished and not run.status.started_at


def has_invalid_input(run: SwarmRun) -> bool:
    ending = run.status.condition("Succeeded")
    return bool(ending and ending.reason == "InvalidInput" and not run.status.started_at)


def objection_to_retry(run: SwarmRun) -> str | None:
    if run.status.phase not in ("Failed", "Cancelled"):
        return f"{run.name} is {run.status.phase}. Only a failed or cancelled run can be retried."
    if run.spec.parent:
        return f"{run.name} is a child run. Retry its parent, {run.spec.parent}."
    if has_invalid_input(run):
        return f"A retry would have the same input as {run.name}. {run.status.summary}"
    return None


async def retry_manifest(kube: Kube, earlier: SwarmRun, budget: Json, ttl: int | None = None) -> Json:
    """It keeps the earlier run's ceilings and lifetime, unless they are given."""
    if objection := objection_to_retry(earlier):
        raise StalledError("CannotRetry", objection)
    raw = await kube.get(earlier.ref)
    if raw is None:
        raise StalledError("CannotRetry", f"{earlier.ref} was deleted.")
    kept = ("inline", "inlineSwarms", "ttlSecondsAfterFinished")
    spec = {"swarm": earlier.spec.swarm, "retryOf": earlier.name} | {
        it: raw["spec"][it] for it in kept if it in raw["spec"]
    }
    if budget := raw["spec"].get("budget", {}) | budget:
        spec["budget"] = budget
    return manifest_of(spec | ({} if ttl is None else {"ttlSecondsAfterFinished": ttl}), earlier.namespace)
