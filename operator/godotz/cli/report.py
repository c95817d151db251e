"""`omc report`."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Annotated

import typer

from godotz.api.names import DEFAULT_NAMESPACE
from godotz.api.values import Json, dollars
from godotz.cli.output import Format, NamespaceOption, show, table
from godotz.cli.spend.report import ReportFormat, write_csv
from godotz.cli.spend.span import SinceOption, UntilOption, check_span, in_words
from godotz.results.rows import COUNTS, ESTIMATES, rows_of

commands = typer.Typer()

_BOUNDS = {"value": "", "low": "Low", "high": "High"}
_NOTES = {
    "unreviewed": "Nobody has judged unreviewed work, so there accepted only means that it was finished.",
    "reviewing": "Reviewing is a reviewer's own work, and there accepted means that it gave a verdict.",
    "delegated": "What delegated work takes is in the rows of the child swarm's agents.",
}


class Grouping(StrEnum):
    SWARM = "swarm"
    AGENT = "agent"
    HARNESS = "harness"
    ROUTE = "route"
    MODEL = "model"


@commands.command()
def report(
    by: Annotated[
        list[Grouping] | None,
        typer.Option(help="What to group by; may be repeated. swarm alone counts runs, not tasks. Default: all."),
    ] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    everywhere: Annotated[bool, typer.Option("--all-namespaces", "-A")] = False,
    output: Annotated[
        ReportFormat, typer.Option("--output", "-o", help="How to print the result.")
    ] = ReportFormat.TEXT,
) -> None:
    """Report how often work is accepted, and the cost and time for each accepted result."""
    check_span(since, until)
    from godotz.audit.results import ResultQuery, sum_results
    from godotz.cli.spend.history import past_lines
    from godotz.teams.stores import Served

    asked = {"by": [each.value for each in Grouping if each in (by or Grouping)], "since": since, "until": until}
    query = ResultQuery.model_validate(asked | {"namespace": None if everywhere else namespace or None})
    rows = rows_of(past_lines(query, sum_results, Served.results), query.names)
    if output is ReportFormat.CSV:
        estimates = [name + suffix for name in ESTIMATES for suffix in _BOUNDS.values()]
        write_csv([*query.names, "work", *COUNTS, "spentUSD", "seconds", *estimates], list(map(_flat, rows)))
        return
    scope = f"ended {in_words(since, until)}" + (f" in the namespace '{query.namespace}'" if query.namespace else "")
    if not rows:
        show(Format(output), rows, f"No run has {scope}. Trials do not count.")
        return
    subject = "the runs" if query.counts_runs else "the tasks of the runs"
    notes = [f"These are {subject} that {scope}.", "In brackets are 95% intervals, which are wide after few runs."]
    if any(" + " in (row.get("model") or "") for row in rows):
        notes.append("Models that are joined by + have both worked on the same tasks, as after a fallback.")
    notes += [note for work, note in _NOTES.items() if any(row["work"] == work for row in rows)]
    show(Format(output), rows, "\n".join([_table(rows, query.names), "", *notes]))


def _flat(row: Json) -> Json:
    return row | {name + end: (row[name] or {}).get(bound) for name in ESTIMATES for bound, end in _BOUNDS.items()}


def _table(rows: list[Json], names: Sequence[str]) -> str:
    rare = [name for name in ("escalated", "stopped", "merged", "closed") if any(row[name] for row in rows)]
    heading = [*names, "work", "accepted", "share", "cost per accepted", "time per accepted", "tries", *rare, "spent"]
    cells = [
        [
            *(row[name] or "-" for name in (*names, "work")),
            f"{row['accepted']:,} of {row['results']:,}",
            _estimate(row["acceptedShare"], _percent),
            _estimate(row["perAcceptedUSD"], _about_dollars),
            _estimate(row["perAcceptedSeconds"], _duration),
            *(f"{row[name]:,}" for name in ("tries", *rare)),
            dollars(row["spentUSD"]),
        ]
        for row in rows
    ]
    return table([list(map(str.upper, heading)), *cells])


def _estimate(interval: Json | None, shown: Callable[[float], str]) -> str:
    if interval is None:
        return "-"
    if interval["low"] is None:
        return f"{shown(interval['value'])} (too few runs)"
    bounds = f" ({shown(interval['low'])} to {shown(interval['high'])})" if interval["high"] else ""
    return shown(interval["value"]) + bounds


def _percent(share: float) -> str:
    """Only all and none are 100% and 0%."""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.01), 0.99):.0%}"


def _about_dollars(usd: float) -> str:
    return dollars(round(usd, 2) if usd >= 0.1 else float(f"{usd:.2g}"))


def _duration(seconds: float) -> str:
    amount, unit = (
        (seconds / 3600, "h") if seconds >= 5400 else (seconds / 60, "min") if seconds >= 90 else (seconds, "s")
    )
    return f"{amount:,.{0 if amount >= 10 else 1}f} {unit}"
