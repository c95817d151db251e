"""The console's routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Path, Query, Request

from godotz.api import KINDS
from godotz.api.base import Ref
from godotz.api.swarmrun import AgentProgress
from godotz.audit.results import DIMENSIONS, Dimension
from godotz.runs import answers
from godotz.web.caller import CurrentCaller
from godotz.web.console import attempts, models, objects
from godotz.web.console.access import access_of, home_of
from godotz.web.console.allowances import allowances_of
from godotz.web.console.health import health_of
from godotz.web.console.items import Work, page_of, work_of
from godotz.web.console.models import Kind, Page
from godotz.web.console.overview import failures_page, overview_of, waiting_page
from godotz.web.console.reads import Reads, Shared, new_shared
from godotz.web.console.results import Results, results_of
from godotz.web.console.run_page import as_stored, page_of_run, related_runs
from godotz.web.console.run_rows import listing_of_runs, row_of_run
from godotz.web.console.stored import Stored
from godotz.web.console.transcripts import CURSOR, transcript_of
from godotz.web.console.trial_answers import TrialAnswer, answers_to
from godotz.web.console.waiting import detail_of
from godotz.web.errors import RequestError
from godotz.web.live.access import CallersRuns, runs_of
from godotz.web.live.index import RunFilter
from godotz.web.live.rows import Level

_RUN = "/namespaces/{namespace}/runs/{name}"
_ITEM = _RUN + "/agents/{agent}/items/{item}"

Limit = Annotated[int, Query(ge=1, le=200)]
AskedNamespace = Annotated[str, Query(alias="namespace", pattern=r"^[-a-z0-9]{0,63}$")]
Name = Annotated[str, Path(pattern=r"^[a-z0-9][-a-z0-9.]{0,252}$")]
ItemKey = Annotated[str, Path(pattern=r"^(all|[0-9]{1,9})$")]


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[dict[str, Shared]]:
    yield {"console_reads": new_shared()}


async def _reads(request: Request, caller: CurrentCaller) -> Reads:
    is_fresh = "no-cache" in request.headers.get("Cache-Control", "")
    return Reads(caller.kube, caller.key, request.state.console_reads, is_fresh=is_fresh)


CallersReads = Annotated[Reads, Depends(_reads)]


async def _namespace(caller: CurrentCaller, reads: CallersReads, asked: AskedNamespace = "") -> str:
    if asked and caller.namespace not in ("", asked):
        raise _not_found(f"This console shows only the namespace '{caller.namespace}'.")
    return asked or await home_of(reads, caller)


async def _window(offset: Annotated[int, Query(ge=0, le=10**9)] = 0, limit: Limit = 50) -> slice:
    return slice(offset, offset + limit)


async def _stored(namespace: str, name: str, caller: CurrentCaller, runs: CallersRuns) -> AsyncIterator[Stored]:
    await related_runs(runs, namespace)
    run = await runs.run(namespace, name)
    async with caller.data.store(namespace) as store:
        yield Stored(run, store)


Namespace = Annotated[str, Depends(_namespace)]
Window = Annotated[slice, Depends(_window)]
StoredRun = Annotated[Stored, Depends(_stored)]


async def _agent(stored: StoredRun, agent: str) -> AgentProgress:
    if found := next((each for each in stored.run.status.agents or () if each.id == agent), None):
        return found
    raise _not_found(f"{stored.run.ref} has no agent '{agent}'.")


Agent = Annotated[AgentProgress, Depends(_agent)]
router = APIRouter(prefix="/api/v1/console", tags=["console"], lifespan=_lifespan)


@router.get("/access")
async def access(reads: CallersReads, caller: CurrentCaller, namespace: AskedNamespace = "") -> models.Access:
    return await access_of(reads, caller, namespace)


@router.get("/overview")
async def overview(reads: CallersReads, runs: CallersRuns, namespace: Namespace, limit: Limit = 50) -> models.Overview:
    return await overview_of(reads, runs, namespace, limit)


@router.get("/waiting")
async def waiting(runs: CallersRuns, namespace: Namespace, window: Window) -> Page[models.Waiting]:
    return await waiting_page(runs, namespace, window)


@router.get("/failures")
async def failures(runs: CallersRuns, namespace: Namespace, window: Window) -> Page[models.FailedRun]:
    return await failures_page(runs, namespace, window)


@router.get("/allowances")
async def allowances(reads: CallersReads, namespace: Namespace) -> list[models.Allowance]:
    keys = await reads.objects("VirtualKey", namespace)
    if keys is None:
        raise RequestError(HTTPStatus.FORBIDDEN, "Forbidden", "You may not list the VirtualKeys there.")
    return allowances_of(keys)


@router.get("/results")
async def results(
    caller: CurrentCaller,
    namespace: Namespace,
    window: Window,
    by: Annotated[list[Dimension], Query(default_factory=lambda: ["swarm"], min_length=1, max_length=len(DIMENSIONS))],
    days: Annotated[int | None, Query(ge=1, le=3660)] = None,
) -> Results:
    since = datetime.now(UTC) - timedelta(days=days) if days else None
    return await results_of(caller, namespace, by, since, window)


@router.get("/objects/{kind}")
async def list_objects(
    request: Request,
    reads: CallersReads,
    kind: Kind,
    namespace: Namespace,
    window: Window,
    q: Annotated[str, Query(max_length=200)] = "",
    level: Level | None = None,
    swarm: Annotated[str, Query(description="Only for runs.")] = "",
) -> models.ObjectList:
    if kind == "SwarmRun":
        return listing_of_runs(
            await runs_of(request).index(namespace), RunFilter(namespace, swarm, search=q), level, window
        )
    return objects.listing(await objects.find(reads, kind, namespace), q, level, window)


@router.get("/objects/{kind}/{name}")
async def read_object(
    reads: CallersReads, runs: CallersRuns, kind: Kind, name: str, namespace: Namespace
) -> models.ObjectDetail:
    if KINDS[kind].namespaced and not namespace:
        message = f"Name the namespace of the {kind}."
        raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, "Invalid", message, {"namespace": message})
    if kind == "SwarmRun":
        raw = as_stored(await runs.run(namespace, name))
        found = objects.Found("cluster", [(raw, health_of(raw))])
    else:
        found = await objects.find(reads, kind, namespace)
    return await objects.detail(reads, found, Ref(kind, namespace if KINDS[kind].namespaced else "", name))


@router.get("/namespaces/{namespace}/mutations/{name}/answers/{swarm}/{case}")
async def trial_answers(
    caller: CurrentCaller, namespace: Name, name: Name, swarm: Name, case: Annotated[int, Path(ge=0, le=10**6)]
) -> list[TrialAnswer]:
    mutation = Ref("Mutation", namespace, name)
    if caller.namespace not in ("", namespace) or await caller.kube.get(mutation) is None:
        raise _not_found(f"There is no {mutation}.")
    return await answers_to(caller, mutation, swarm, case)


@router.get(_RUN)
async def run_page(runs: CallersRuns, namespace: str, name: str) -> models.RunPage:
    return await page_of_run(runs, namespace, name)


@router.get(_RUN + "/children")
async def children(runs: CallersRuns, namespace: str, name: str, window: Window) -> Page[models.Row]:
    index = await runs.index(namespace)
    await runs.run(namespace, name)
    rows = objects.worst_first(list(map(row_of_run, index.children(namespace, name))))
    return Page[models.Row](items=rows[window], total=len(rows))


@router.get(_RUN + "/approvals/{approval}")
async def approval(stored: StoredRun, approval: str) -> models.WaitingDetail:
    return await detail_of(answers.find(stored.run, approval), stored.files)


@router.get(_RUN + "/changes")
async def changes(stored: StoredRun) -> models.Changes:
    return await attempts.changes_of(stored)


@router.get(_RUN + "/setup")
async def setup(stored: StoredRun) -> list[models.Command]:
    return await attempts.setup_log(stored)


@router.get(_RUN + "/agents/{agent}/items")
async def items(
    request: Request, stored: StoredRun, progress: Agent, window: Window, state: models.ItemState | None = None
) -> Page[models.Item]:
    return await page_of(stored, await _work(request, stored, progress), state, window)


@router.get(_ITEM)
async def item(request: Request, stored: StoredRun, progress: Agent, item: ItemKey) -> models.ItemDetail:
    if work := (await _work(request, stored, progress, item)).get(item):
        return await attempts.item_detail(stored, progress, work)
    raise _not_found(f"Agent '{progress.id}' has not begun an item '{item}'.")


@router.get(_ITEM + "/transcript")
async def transcript(
    stored: StoredRun,
    progress: Agent,
    item: ItemKey,
    after: Annotated[str, Query(pattern=CURSOR)] = "",
    limit: Limit = 200,
) -> models.Transcript:
    return await transcript_of(stored, progress, item, after, limit)


async def _work(request: Request, stored: Stored, agent: AgentProgress, key: str = "") -> dict[str, Work]:
    run = stored.run
    index = await related_runs(runs_of(request), run.namespace)
    return await work_of(stored, agent, [each.name for each in index.children(run.namespace, run.name)], key)


def _not_found(message: str) -> RequestError:
    return RequestError(HTTPStatus.NOT_FOUND, "NotFound", message)
