"""Lists, reads, cancels and retries runs."""

from typing import Annotated, Any

from fastapi import Query, Request, Response

from godotz.api import SwarmRun
from godotz.runs import commands, starting
from godotz.runs.answers import waiting_in
from godotz.runs.starting import Started
from godotz.web.addresses import public_url
from godotz.web.caller import CurrentCaller
from godotz.web.live.access import CallersRuns
from godotz.web.live.index import RunFilter
from godotz.web.live.runs import LiveRuns, RunState
from godotz.web.rest.outputs import with_outputs
from godotz.web.rest.parameters import IN_NAMESPACE, RUN, EditableRun, IdempotencyKey, Name, Namespace, path_of
from godotz.web.rest.requests import RetryRequest, RunQuery, cursor_of
from godotz.web.rest.responses import RunDetail, RunList, RunProgress, RunSummary
from godotz.web.rest.routers import json_router

router = json_router("runs")
REPEATED: dict[int | str, dict[str, Any]] = {
    200: {"model": RunProgress, "description": "The run that an earlier request with this Idempotency-Key has started."}
}


@router.get("/runs")
async def list_all_runs(query: Annotated[RunQuery, Query()], caller: CurrentCaller, runs: CallersRuns) -> RunList:
    return await _listed(runs, caller.namespace, query)


@router.get(IN_NAMESPACE + "/runs")
async def list_runs(namespace: Namespace, query: Annotated[RunQuery, Query()], runs: CallersRuns) -> RunList:
    return await _listed(runs, namespace, query)


@router.get(RUN)
async def get_run(namespace: Namespace, name: Name, caller: CurrentCaller, runs: CallersRuns) -> RunDetail:
    return await with_outputs(await runs.state(namespace, name, fresh=True), caller)


@router.post(RUN + "/cancel")
async def cancel_run(run: EditableRun, caller: CurrentCaller, runs: CallersRuns) -> RunProgress:
    """Answers without waiting for the run to stop. One that has ended stays as it is."""
    if not run.is_finished:
        await commands.cancel(caller.kube, run)
    return await progress_after_write(run, runs)


@router.post(RUN + "/retry", status_code=201, responses=REPEATED)
async def retry_run(
    namespace: Namespace,
    name: Name,
    request: Request,
    response: Response,
    caller: CurrentCaller,
    runs: CallersRuns,
    body: RetryRequest | None = None,
    key: IdempotencyKey = None,
) -> RunProgress:
    """Starts a new run, which takes over what a failed or cancelled one has finished."""
    body = body or RetryRequest()
    earlier = await runs.run(namespace, name, fresh=True)
    budget = body.budget.as_written() if body.budget else {}
    started = await starting.retry(caller.kube, earlier, budget, key=key, ttl=body.ttl_seconds_after_finished)
    return await answer_to_start(started, request, response, runs)


async def answer_to_start(started: Started, request: Request, response: Response, runs: LiveRuns) -> RunProgress:
    await runs.written(started.run.ref)
    response.status_code = 201 if started.is_new else 200
    response.headers["Location"] = public_url(request) + path_of(started.run)
    return RunProgress.of(RunState(started.run, waiting_in(started.run)))


async def progress_after_write(run: SwarmRun, runs: LiveRuns) -> RunProgress:
    return RunProgress.of(await runs.state(run.namespace, run.name, fresh=True))


async def _listed(runs: LiveRuns, namespace: str, query: RunQuery) -> RunList:
    after = query.after
    since = query.since.isoformat(timespec="seconds").replace("+00:00", "Z") if query.since else ""
    wanted = RunFilter(namespace, query.swarm, query.phase, query.state, query.roots_only, since, query.search)
    page = (await runs.index(namespace)).page(wanted, query.limit, after=after, offset=query.offset)
    cursor = cursor_of(page.rows[-1].position) if page.has_more else None
    return RunList(items=list(map(RunSummary.of_row, page.rows)), total=page.total, next=cursor)
