"""Past spend, which the database sums from the trail's entries for model calls. It needs no storage of its own."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple, Self

import sqlalchemy as sql
from pydantic import AfterValidator, AwareDatetime, Field

from godotz.api.values import Json
from godotz.audit.database import reaching
from godotz.audit.trail import sortable
from godotz.common.versioned import FrozenModel
from godotz.errors import StalledError

Dimension = Literal["day", "namespace", "key", "swarm", "model"]


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("it is outside the calendar") from None


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]

MOST_ROWS = 100_000
_NANO = 10**9
_AUDIT = sql.table(
    "godotz_audit", *(sql.column(name, sql.Text) for name in ("at", "kind", "namespace", "run", "actor", "event"))
)


class TrailQuery(FrozenModel):
    namespace: str | None = None
    since: Moment | None = None
    until: Moment | None = None
    """Itself left out."""

    def not_before(self, created_at: datetime | None) -> Self:
        """Given when its namespace was created, it leaves out what earlier ones of that name have spent."""
        return self.model_copy(update={"since": max(filter(None, [self.since, created_at]), default=None)})


class SpendQuery(TrailQuery):
    by: list[Dimension] = Field(min_length=1, max_length=5)


def sum_spend(engine: sql.Engine, query: SpendQuery) -> list[Json]:
    """A row for each group, with its calls, inputTokens, outputTokens and spentUSD. It blocks."""
    by = list(dict.fromkeys(query.by))
    event = _parsed_event(engine)
    calls = _calls(event, query)
    columns: dict[str, sql.ColumnElement[Any]] = dict(calls.c.items())
    source: sql.FromClause = calls
    if "swarm" in by:
        runs = _swarms_of_runs(event, query)
        columns["swarm"] = runs.c.swarm
        source = calls.outerjoin(runs, calls.c.run == runs.c.run)
    groups = [columns[name] for name in by]
    sums = [sql.func.sum(calls.c[name]) for name in ("input", "output", "nano_usd")]
    summed = sql.select(*groups, sql.func.count(), *sums).select_from(source).group_by(*groups)
    return [
        dict(zip(by, names, strict=True))
        | {"calls": count, "inputTokens": int(input_), "outputTokens": int(output), "spentUSD": int(nano) / _NANO}
        for *names, count, input_, output, nano in rows_of(engine, summed)
    ]


def rows_of(engine: sql.Engine, report: sql.Select[Any]) -> Sequence[Sequence[Any]]:
    with reaching(engine) as connection:
        rows = connection.execute(report.limit(MOST_ROWS + 1)).all()
    if len(rows) > MOST_ROWS:
        message = f"The report has over {MOST_ROWS:,} rows. Choose a shorter time, or fewer --by."
        raise StalledError("TooLarge", message)
    return rows


class ModelUse(NamedTuple):
    route: str
    model: str
    was_charged: bool
    usd: float


def models_called(engine: sql.Engine, lineage: list[tuple[str, str]]) -> list[ModelUse]:
    """By the agent and the run that the lineage begins with. Naming the kind could make SQLite read every call."""
    event = _parsed_event(engine)
    run, agent = lineage[0]
    calls = sql.select(
        event["details", "route"].as_string().label("route"),
        event["subject"].as_string().label("model"),
        event["details", "inputTokens"].as_integer().label("tokens"),
        event["details", "costUSD"].as_float().label("usd"),
    ).where(
        _AUDIT.c.run == lineage[-1][0].split("/")[1],
        _AUDIT.c.actor == agent,
        _run_of(event) == run,
        event["kind"].as_string() == "model",
        event["outcome"].as_string() != "Cached",
    )
    call = calls.subquery().c
    sums = sql.select(call.route, call.model, sql.func.sum(call.tokens), sql.func.sum(call.usd))
    rows = rows_of(engine, sums.group_by(call.route, call.model))
    return [ModelUse(route, model, bool(tokens or usd), usd) for route, model, tokens, usd in rows]


def pull_request_entries(engine: sql.Engine, query: TrailQuery) -> sql.Subquery:
    """The time, namespace, swarm, url and state of each entry about a pull request that a Swarm has opened."""
    event = _parsed_event(engine)
    details = [event["details", name].as_string().label(name) for name in ("swarm", "url", "state")]
    return sql.select(_AUDIT.c.at, _AUDIT.c.namespace, *details).where(*_entries("pull-request", query)).subquery()


def _parsed_event(engine: sql.Engine) -> sql.ColumnElement[Any]:
    if engine.dialect.name == "sqlite":
        return sql.type_coerce(_AUDIT.c.event, sql.JSON)
    # PostgreSQL refuses to look into a document with a NUL, which a run's message may have.
    return sql.cast(sql.func.replace(_AUDIT.c.event, r"\u0000", r"\u0020"), sql.JSON)


def _calls(event: sql.ColumnElement[Any], query: SpendQuery) -> sql.Subquery:
    """Those that were charged, as in the ledger: not the cache's answers, nor what a provider has refused."""
    input_ = event["details", "inputTokens"].as_integer()
    output = event["details", "outputTokens"].as_integer()
    usd = event["details", "costUSD"].as_float()
    calls = sql.select(
        sql.func.substr(_AUDIT.c.at, 1, len("2026-01-31")).label("day"),
        _AUDIT.c.namespace,
        event["details", "key"].as_string().label("key"),
        event["subject"].as_string().label("model"),
        _run_of(event),
        input_.label("input"),
        output.label("output"),
        sql.cast(sql.func.round(usd * _NANO), sql.BigInteger).label("nano_usd"),
    ).where(*_entries("model", query))
    if query.since:
        calls = calls.where(_AUDIT.c.at >= sortable(query.since))
    if query.until:
        calls = calls.where(_AUDIT.c.at < sortable(query.until))
    return calls.where(sql.or_(input_ > 0, output > 0, usd > 0)).subquery()


def _swarms_of_runs(event: sql.ColumnElement[Any], query: SpendQuery) -> sql.Subquery:
    """A call's entry names its run, and the entries for the run's start and end name the Swarm."""
    swarm = (_AUDIT.c.namespace + "/" + event["details", "swarm"].as_string()).label("swarm")
    entries = sql.select(_run_of(event), swarm).where(*_entries("run", query)).subquery()
    return sql.select(entries.c.run, sql.func.max(entries.c.swarm).label("swarm")).group_by(entries.c.run).subquery()


def _run_of(event: sql.ColumnElement[Any]) -> sql.Label[str]:
    run: sql.Label[str] = event["lineage", 0, 0].as_string().label("run")
    return run


def _entries(kind: str, query: TrailQuery) -> list[sql.ColumnElement[bool]]:
    in_namespace = [] if query.namespace is None else [_AUDIT.c.namespace == query.namespace]
    return [_AUDIT.c.kind == kind, *in_namespace]
