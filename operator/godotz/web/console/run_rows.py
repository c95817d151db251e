"""Runs as rows of a list, from the little that the watch keeps of each."""

from collections import Counter
from dataclasses import replace
from typing import get_args

from godotz.api.values import dollars
from godotz.swarm.run.notes import AWAITING_APPROVAL, CHILD_WAITS
from godotz.web.console.models import Fact, Health, Level, ObjectList, Row
from godotz.web.live.index import RunFilter, RunIndex
from godotz.web.live.rows import RunRow, State

_LEVELS: dict[State, Level] = {
    "Pending": "progressing",
    "Running": "progressing",
    "AwaitingApproval": "waiting",
    "Paused": "warning",
    "Stalled": "failed",
    "Succeeded": "ok",
    "Failed": "failed",
    "Cancelled": "inactive",
}
_UNDER_WAY = ("Pending", "Progressing", "Fetching", "Running", "Delivering")


def row_of_run(run: RunRow) -> Row:
    health = Health(level=_LEVELS[run.state], reason=run.reason or run.state, message=run.message)
    if run.state == "Succeeded" and run.agents_failed:
        health = Health(level="warning", reason="PartlyFailed", message=run.message)
    elif health.level == "progressing" and CHILD_WAITS in run.message:
        health = Health(level="waiting", reason=AWAITING_APPROVAL, message=run.message)
    elif health.level == "progressing" and health.reason not in _UNDER_WAY:
        health = health.model_copy(update={"level": "warning"})
    facts = {"Swarm": run.swarm, "Phase": run.phase, "Cost": dollars(run.cost_usd)}
    return Row(
        kind="SwarmRun",
        namespace=run.namespace,
        name=run.name,
        created_at=run.created_at,
        health=health,
        facts=[Fact(name=name, value=value) for name, value in facts.items()],
    )


def listing_of_runs(index: RunIndex, wanted: RunFilter, level: Level | None, window: slice) -> ObjectList:
    """Newest first. The filter and the counts go by a run's state alone, which the index has."""
    states = [state for state in get_args(State) if _LEVELS[state] == level]
    page = index.page(replace(wanted, states=states), window.stop - window.start, offset=window.start)
    levels: Counter[Level] = Counter()
    for state, number in index.counts(wanted).items():
        levels[_LEVELS[state]] += number
    return ObjectList(items=list(map(row_of_run, page.rows)), total=page.total, source="cluster", levels=levels)
