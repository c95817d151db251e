"""Sums the lines of runs' results, with the products from which intervals are worked out. Every function blocks."""

from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sql
from pydantic import Field

from godotz.api.values import Json
from godotz.audit.database import reaching
from godotz.audit.result_lines import RESULTS
from godotz.audit.spend import TrailQuery, pull_request_entries, rows_of
from godotz.audit.trail import sortable

Dimension = Literal["swarm", "agent", "harness", "route", "model"]
DIMENSIONS: tuple[Dimension, ...] = ("swarm", "agent", "harness", "route", "model")

_FIGURES = ("accepted", "rejected", "failed", "stopped", "tries", "usd", "seconds")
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
    by: list[Dimension] = Field(min_length=1, max_length=len(DIMENSIONS))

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
    clusters = (_of_runs(engine, query) if query.counts_runs else _of_tasks(query)).subquery()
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
    sums: _Columns = {name: sql.func.sum(_LINE[name]) for name in (*_FIGURES, "escalated")}
    results = sums["accepted"] + sums["rejected"] + sums["failed"]
    # A task that went on to another route is a miss for the first. For its agent it is still one task.
    sums["results"] = results + sums["escalated"] if {"route", "model"} & set(query.by) else results
    names = [*query.names, "work"]
    shown = {name: _qualified_swarm(RESULTS) if name == "swarm" else _LINE[name] for name in names}
    clusters = sql.select(*_labelled(shown | sums)).where(_LINE.agent != "", *_within(query))
    return clusters.group_by(_LINE.topmost_run, _LINE.namespace, *(_LINE[name] for name in names))


def _of_runs(engine: sql.Engine, query: ResultQuery) -> sql.Select[Any]:
    """The runs on one pull request share its fate, so they are one cluster."""
    both = _runs_and_pull_requests(engine, query)
    last_news, work = sql.func.max(both.c.news), sql.func.max(both.c.work)
    sums: _Columns = {name: sql.func.sum(both.c[name]) for name in _FIGURES}
    sums |= {state: sql.case((last_news.endswith(state), 1), else_=0) for state in ("merged", "closed")}
    sums["results"] = sums["accepted"] + sums["rejected"] + sums["failed"]
    turned_down = sums["accepted"] * sums["closed"]
    sums |= {"accepted": sums["accepted"] - turned_down, "rejected": sums["rejected"] + turned_down}
    clusters = sql.select(*_labelled({"swarm": _qualified_swarm(both), "work": work} | sums))
    return clusters.group_by(both.c.cluster, both.c.namespace, both.c.swarm).having(work != "")


def _runs_and_pull_requests(engine: sql.Engine, query: ResultQuery) -> sql.Subquery:
    """Not a join, for which SQLite would compare each run with each pull request. News sorts by its time."""
    nothing, zero = sql.literal_column("''", sql.Text), sql.literal_column("0", sql.Integer)
    cluster = sql.func.coalesce(sql.func.nullif(_LINE.pull_request, nothing), _LINE.topmost_run).label("cluster")
    figures = [_LINE[name] for name in _FIGURES]
    runs = sql.select(_LINE.namespace, _LINE.swarm, cluster, _LINE.work, nothing.label("news"), *figures)
    entry = pull_request_entries(engine, query).c
    news = sql.select(entry.namespace, entry.swarm, entry.url, nothing, entry.at + entry.state, *[zero] * len(figures))
    return sql.union_all(runs.where(_LINE.agent == "", *_within(query)), news).subquery()


def _qualified_swarm(source: sql.FromClause) -> sql.ColumnElement[str]:
    return source.c.namespace.concat("/").concat(source.c.swarm)


def _labelled(columns: _Columns) -> list[sql.Label[Any]]:
    return [column.label(name) for name, column in columns.items()]


def _within(query: TrailQuery) -> list[sql.ColumnElement[bool]]:
    conditions = [] if query.namespace is None else [_LINE.namespace == query.namespace]
    conditions += [_LINE.at >= sortable(query.since)] if query.since else []
    return conditions + ([_LINE.at < sortable(query.until)] if query.until else [])
