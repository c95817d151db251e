"""The figures of `omc report`."""

from datetime import datetime

from godotz.audit.result_lines import Work
from godotz.audit.results import Dimension, ResultQuery
from godotz.results.rows import rows_of
from godotz.runs.spend import past_lines
from godotz.web.caller import Caller
from godotz.web.views import View


class Estimate(View):
    value: float
    low: float | None
    """The bounds of its 95% interval. They are absent if there are too few runs."""
    high: float | None


class ResultRow(View):
    swarm: str | None = None
    agent: str | None = None
    harness: str | None = None
    route: str | None = None
    model: str | None = None
    work: Work
    results: int
    accepted: int
    rejected: int
    failed: int
    escalated: int
    stopped: int
    tries: int
    merged: int
    closed: int
    spent_usd: float
    accepted_share: Estimate | None
    per_accepted_usd: Estimate | None
    per_accepted_seconds: Estimate | None


class Results(View):
    names: list[Dimension]
    """What the rows are grouped by."""
    rows: list[ResultRow]
    total: int
    left_out: dict[str, str]
    """The namespaces that could not be read, and why."""


async def results_of(
    caller: Caller, namespace: str, by: list[Dimension], since: datetime | None, window: slice
) -> Results:
    query = ResultQuery(by=by, namespace=namespace or None, since=since)
    lines, left_out = await past_lines(caller.kube, query, caller.data.results)
    rows = rows_of(lines, query.names)
    shown = list(map(ResultRow.model_validate, rows[window]))
    return Results(names=query.names, rows=shown, total=len(rows), left_out=left_out)
