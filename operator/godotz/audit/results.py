"""Sums the lines of runs' results, with the products from which intervals are worked out. Every function blocks."""

from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sql
from pydantic import Field

from godotz.api.values import Json
from godotz.audit.database import reaching
from godotz.audit.result_lines import RESULTS
from godotz.audit.spend import TrailQuery, pull_request_states, rows_of
from godotz.audit.trail import sortable

Dimension = Literal["swarm", "agent", "harness", "model"]
DIMENSIONS: tuple[Dimension, ...] = ("swarm", "agent", "harness", "model")

# Each is also summed as a product, such as `results*usd`.
_PAIRS = (
    *(("results", other) for other in ("results", "accepted", "usd", "seconds")),
    *(("accepted", other) for other in ("accepted", "usd", "seconds")),
    ("usd", "usd"),
    ("seconds", "seconds"),
)
_RUNS_IN_A_RECORD = 100

_Columns = dict[str, sql.ColumnElement[Any]]
_LINE = RESULTS.c


class ResultQuery(TrailQuery):
    by: list[Dimension] = Field(min_length=1, max_length=4)

    @property
    def names(self) -> list[Dimension]:
        """An agent's id says nothing without its Swarm."""
        return [name for name in DIMENSIONS if name in self.by or (name == "swarm" and "agent" in self.by)]

    @property
    def counts_runs(self) -> bool:
        """And not tasks."""
        return self.names == ["swarm"]


def sum_results(engine: sql.Engine, query: ResultQuery) -> list[Json]:
    """A line for each group and kind of work. Those of several namespaces can be added."""
    names = [*query.names, "work"]
    clusters = (_of_runs(engine, query) if query.counts_runs else _of_tasks(query)).where(*_within(query)).subquery()
    columns = clusters.c
    sums = {name: sql.func.sum(column) for name, column in columns.items() if name not in names}
    sums |= {f"{a}*{b}": sql.func.sum(sql.cast(columns[a], sql.Double) * columns[b]) for a, b in _PAIRS}
    groups = [columns[name] for name in names]
    rows = rows_of(engine, sql.select(*groups, *sums.values()).group_by(*groups))
    return [
        dict(zip(names, row, strict=False)) | dict(zip(sums, map(float, row[len(names) :]), strict=True))
        for row in rows
    ]


def agent_records(engine: sql.Engine, namespace: str, swarm: str, since: datetime | None) -> dict[str, tuple[int, int]]:
    """How many of each agent's tasks were accepted, and of how many, in the Swarm's latest runs."""
    own = [*_within(TrailQuery(namespace=namespace, since=since)), _LINE.swarm == swarm]
    times = sql.select(_LINE.at).where(*own).distinct().order_by(_LINE.at.desc()).limit(_RUNS_IN_A_RECORD).subquery()
    is_recent = _LINE.at >= sql.select(sql.func.min(times.c.at)).scalar_subquery()
    sums = map(sql.func.sum, (_LINE.accepted, _LINE.accepted + _LINE.rejected + _LINE.failed))
    records = sql.select(_LINE.agent, *sums).where(*own, is_recent, _LINE.agent != "").group_by(_LINE.agent)
    with reaching(engine) as connection:
        return {agent: (accepted, tried) for agent, accepted, tried in connection.execute(records) if tried}


def _of_tasks(query: ResultQuery) -> sql.Select[Any]:
    """The tasks of a run, and of the runs below it, share an input and a plan, so they are one cluster."""
    # A task that went on to another route is a miss for the first. For its agent it is still one task.
    missed = _LINE.escalated if "model" in query.by else sql.literal(0)
    figures: _Columns = {"accepted": _LINE.accepted, "rejected": _LINE.rejected, "escalated": _LINE.escalated}
    figures["results"] = _LINE.accepted + _LINE.rejected + _LINE.failed + missed
    return _clusters(query, figures, _LINE.topmost_run).where(_LINE.agent != "")


def _of_runs(engine: sql.Engine, query: ResultQuery) -> sql.Select[Any]:
    """The runs on one pull request share its fate, so they are one cluster."""
    known = pull_request_states(engine, query)
    is_its = (
        (known.c.namespace == _LINE.namespace) & (known.c.swarm == _LINE.swarm) & (known.c.url == _LINE.pull_request)
    )
    is_in = {state: sql.case((known.c.state == state, 1), else_=0) for state in ("merged", "closed")}
    turned_down = _LINE.accepted * is_in["closed"]
    figures: _Columns = {"accepted": _LINE.accepted - turned_down, "rejected": _LINE.rejected + turned_down}
    figures["results"] = _LINE.accepted + _LINE.rejected + _LINE.failed
    clusters = _clusters(query, figures, sql.func.coalesce(known.c.url, _LINE.topmost_run))
    fates = [sql.func.max(column).label(state) for state, column in is_in.items()]
    return clusters.add_columns(*fates).select_from(RESULTS.outerjoin(known, is_its)).where(_LINE.agent == "")


def _clusters(query: ResultQuery, figures: _Columns, cluster: sql.ColumnElement[Any]) -> sql.Select[Any]:
    names = [_LINE[name] for name in (*query.names, "work")]
    labelled = [
        _LINE.namespace.concat("/").concat(each).label("swarm") if each.name == "swarm" else each for each in names
    ]
    figures = figures | {name: _LINE[name] for name in ("failed", "stopped", "tries", "usd", "seconds")}
    sums = [sql.func.sum(column).label(name) for name, column in figures.items()]
    return sql.select(*labelled, *sums).group_by(cluster, _LINE.namespace, *names)


def _within(query: TrailQuery) -> list[sql.ColumnElement[bool]]:
    conditions = [] if query.namespace is None else [_LINE.namespace == query.namespace]
    conditions += [_LINE.at >= sortable(query.since)] if query.since else []
    return conditions + ([_LINE.at < sortable(query.until)] if query.until else [])
