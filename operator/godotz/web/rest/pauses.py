"""Pauses and resumes a run, a namespace or the cluster. Each answers once that is in force."""

from godotz.errors import StalledError
from godotz.pausing import actions
from godotz.pausing.records import scope_of, subject_of
from godotz.web.caller import Caller, CurrentCaller
from godotz.web.live.access import CallersRuns
from godotz.web.rest.parameters import IN_NAMESPACE, RUN, EditableRun, Namespace
from godotz.web.rest.requests import PauseRequest
from godotz.web.rest.responses import PauseOutcome, RunProgress
from godotz.web.rest.routers import json_router
from godotz.web.rest.runs import progress_after_write

router = json_router("pauses")


@router.post(RUN + "/pause")
async def pause_run(
    run: EditableRun, caller: CurrentCaller, runs: CallersRuns, body: PauseRequest | None = None
) -> RunProgress:
    """With its child runs, and with their clocks stopped."""
    await actions.pause_run(caller.kube, run.ref, body.reason if body else "")
    return await progress_after_write(run, runs)


@router.post(RUN + "/resume")
async def resume_run(run: EditableRun, caller: CurrentCaller, runs: CallersRuns) -> RunProgress:
    """Its state stays Paused if its parent, its namespace or the cluster is paused."""
    await actions.resume_run(caller.kube, run.ref)
    return await progress_after_write(run, runs)


@router.post(IN_NAMESPACE + "/pause")
async def pause_namespace(
    namespace: Namespace, caller: CurrentCaller, body: PauseRequest | None = None
) -> PauseOutcome:
    """Stops all of its work and spending. It takes an administrator."""
    return await _pause(caller, namespace, body)


@router.post(IN_NAMESPACE + "/resume")
async def resume_namespace(namespace: Namespace, caller: CurrentCaller) -> PauseOutcome:
    return await _resume(caller, namespace)


@router.post("/pause")
async def pause_cluster(caller: CurrentCaller, body: PauseRequest | None = None) -> PauseOutcome:
    """Stops all work and spending. It takes an administrator."""
    _check_unconfined(caller)
    return await _pause(caller, None, body)


@router.post("/resume")
async def resume_cluster(caller: CurrentCaller) -> PauseOutcome:
    _check_unconfined(caller)
    return await _resume(caller, None)


def _check_unconfined(caller: Caller) -> None:
    if caller.namespace:
        message = f"This console is only for the namespace '{caller.namespace}'. Use `omc pause -A` or `omc resume -A`."
        raise StalledError("Forbidden", message)


async def _pause(caller: Caller, namespace: str | None, body: PauseRequest | None) -> PauseOutcome:
    paused = await actions.pause(caller.kube, namespace, body.reason if body else "")
    return PauseOutcome(changed=paused.is_new, message=paused.pause.message)


async def _resume(caller: Caller, namespace: str | None) -> PauseOutcome:
    was_paused = await actions.resume(caller.kube, namespace)
    message = f"{subject_of(scope_of(namespace))} {'is resumed' if was_paused else 'has no pause of its own'}."
    others = await actions.messages(caller.kube, namespace)
    return PauseOutcome(changed=was_paused, message=message, other_pauses=others)
