"""Runs as rows of a list, from the little that the watch keeps of each."""

from dataclasses import replace

from godotz.api.values import dollars
from godotz.swarm.run.notes import AWAITING_APPROVAL
from godotz.web.console.models import Fact, Health, ObjectList, Row
from godotz.web.live.index import RunFilter, RunIndex
from godotz.web.live.rows import Level, RunRow


def row_of_run(run: RunRow) -> Row:
    reason = run.reason or run.state
    if (run.state, run.level) == ("Succeeded", "warning"):
        reason = "PartlyFailed"
    elif run.level == "waiting":
        reason = AWAITING_APPROVAL
    health = Health(level=run.level, reason=reason, message=run.message)
    facts = {"Swarm": run.swarm, "Case": run.case or "", "Phase": run.phase, "Cost": dollars(run.cost_usd)}
    return Row(
        kind="SwarmRun",
        namespace=run.namespace,
        name=run.name,
        created_at=run.created_at,
        health=health,
        facts=[Fact(name=name, value=value) for name, value in facts.items()],
    )


def listing_of_runs(index: RunIndex, wanted: RunFilter, level: Level | None, window: slice) -> ObjectList:
    """Newest first."""
    page = index.page(replace(wanted, level=level), window.stop - window.start, offset=window.start)
    rows = list(map(row_of_run, page.rows))
    return ObjectList(items=rows, total=page.total, source="cluster", levels=index.counts(wanted))
