"""What needs a person, and what has failed."""

import asyncio
from typing import get_args

from godotz.api import SwarmRun
from godotz.api.names import SYSTEM_NAMESPACE
from godotz.api.values import Json
from godotz.pausing.records import CLUSTER, Pause, scope_of
from godotz.web.console import objects, reported
from godotz.web.console.access import namespace_names
from godotz.web.console.allowances import OF_BUDGETS, OF_QUOTAS, scarce
from godotz.web.console.health import NEEDS_A_PERSON, health_of
from godotz.web.console.models import FailedRun, Kind, Overview, Page, PauseView, Row, Waiting
from godotz.web.console.reads import Reads
from godotz.web.console.rows import row_of
from godotz.web.console.run_page import as_stored, can_retry
from godotz.web.console.run_rows import row_of_run
from godotz.web.console.waiting import waiting_in, whole
from godotz.web.live.index import RunFilter, RunIndex
from godotz.web.live.rows import RunRow, failed_agents
from godotz.web.live.runs import LiveRuns

_KINDS: list[Kind] = [kind for kind in get_args(Kind) if kind != "SwarmRun"]
# Each of these has a section of its own.
_TOLD_ELSEWHERE = {*OF_BUDGETS, *OF_QUOTAS, "LastRunFailed"}


async def overview_of(reads: Reads, runs: LiveRuns, namespace: str, limit: int) -> Overview:
    index = await runs.index(namespace)
    found = dict(zip(_KINDS, await asyncio.gather(*(objects.find(reads, it, namespace) for it in _KINDS)), strict=True))
    under_way = _under_way(index, namespace)
    held_up = [row_of_run(run) for run in under_way if not run.is_trial and run.state != "Paused"]
    problems = _problems(list(found.values())) + [row for row in held_up if row.health.level in ("failed", "warning")]
    running = [run for run in under_way if run.is_root]
    return Overview(
        waiting=await waiting_page(runs, namespace, slice(limit)),
        problems=Page[Row](items=objects.worst_first(problems)[:limit], total=len(problems)),
        allowances=scarce([raw for raw, _ in found["VirtualKey"].objects]),
        pauses=await _pauses(reads, namespace),
        failures=await failures_page(runs, namespace, slice(limit)),
        running=Page[Row](items=list(map(row_of_run, running[:limit])), total=len(running)),
        unreadable=[kind for kind in _KINDS if found[kind].source == "forbidden"],
    )


async def waiting_page(runs: LiveRuns, namespace: str, window: slice) -> Page[Waiting]:
    """Those of the oldest run first."""
    waiting = await waiting_in(runs, reversed(_under_way(await runs.index(namespace), namespace)))
    return Page[Waiting](items=waiting[window], total=len(waiting))


async def failures_page(runs: LiveRuns, namespace: str, window: slice) -> Page[FailedRun]:
    index = await runs.index(namespace)
    failed = index.page(RunFilter(namespace, phases=["Failed"], only_roots=True), len(index)).rows
    open_ = [run for run in failed if not index.retries(run.namespace, run.name)]
    return Page[FailedRun](items=[_failure(run, index) for run in await whole(runs, open_[window])], total=len(open_))


def _under_way(index: RunIndex, namespace: str) -> list[RunRow]:
    return index.page(RunFilter(namespace, phases=["Pending", "Running"]), len(index)).rows


def _failure(run: SwarmRun, index: RunIndex) -> FailedRun:
    ending = run.status.condition("Succeeded")
    return FailedRun(
        namespace=run.namespace,
        name=run.name,
        swarm=run.spec.swarm,
        finished_at=run.status.finished_at,
        cost_usd=run.status.cost_usd or 0,
        reason=ending.reason if ending else "Failed",
        message=ending.message if ending else run.status.summary,
        agents=failed_agents(as_stored(run)),
        failed_children=sum(each.phase == "Failed" for each in index.children(run.namespace, run.name)),
        can_retry=can_retry(run),
    )


def _problems(found: list[objects.Found]) -> list[Row]:
    judged = [
        (raw, health_of(raw, _TOLD_ELSEWHERE) if health.reason in _TOLD_ELSEWHERE else health)
        for each in found
        for raw, health in each.objects
    ]
    rows = [row_of(raw, health) for raw, health in judged if health.level in NEEDS_A_PERSON]
    of_ledger = [row for row in rows if row.health.reason == "LedgerLost"]  # every key says so
    return [row for row in rows if row.health.reason != "LedgerLost"] + of_ledger[:1]


async def _pauses(reads: Reads, namespace: str) -> list[PauseView]:
    """From their records, or for a team from its report."""
    names = [namespace] if namespace else await namespace_names(reads)
    scopes = [CLUSTER, *map(scope_of, names)]
    records = await _pause_records(reads)
    if records is None:
        report = await reported.report_of(reads, namespace)
        message = report.policy.paused if report else None
        is_of_cluster = bool(message and message.startswith("The cluster"))
        return [PauseView(namespace=None if is_of_cluster else namespace, message=message)] if message else []
    pauses = [Pause.of_config_map(scope, records.get(Pause.location(scope).name)) for scope in scopes]
    return [
        PauseView(namespace=None if each.about == CLUSTER else each.about.name, message=each.message)
        for each in pauses
        if each and each.is_paused
    ]


async def _pause_records(reads: Reads) -> dict[str, Json] | None:
    """By name. The namespace has many large records of other kinds, so only the names of all are listed."""
    names = await reads.names("ConfigMap", SYSTEM_NAMESPACE)
    if names is None:
        return None
    location = Pause.location(CLUSTER)
    own = [location._replace(name=name) for name in names if name.startswith(f"{Pause.name_prefix}-")]
    return {raw["metadata"]["name"]: raw for raw in await asyncio.gather(*map(reads.record, own)) if raw}
