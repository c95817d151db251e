"""Prints lines of spend, summed by group, as a table, as JSON or as CSV."""

import calendar
import csv
import re
import sys
from collections.abc import Sequence
from enum import StrEnum

from godotz.api.values import Json, dollars
from godotz.cli.output import Format, printable, show, table
from godotz.runs.spend import FIGURES, summed

_FORMULA = r"[-=+@\s].*"
_NUMBER = r"[-\d.,/: ]+|[\d.]+e[-+]?\d+"
_MONTH = "|".join([*calendar.month_abbr[1:], *calendar.month_name[1:]])
_DATE = rf"[-\d/]*({_MONTH})[-/]?\d[-\d/]*|\d+[-/]?({_MONTH})"
_NOT_TEXT_TO_A_SPREADSHEET = re.compile(f"{_FORMULA}|{_NUMBER}|{_DATE}|true|false", re.IGNORECASE | re.DOTALL)


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


def show_report(lines: list[Json], groupings: Sequence[str], output: ReportFormat, footer: str = "") -> None:
    rows = summed(lines, groupings)
    if output is ReportFormat.CSV:
        write_csv([*groupings, *FIGURES], rows)
        return
    cells = [
        [
            *(row[each] or "-" for each in groupings),
            *(f"{row[name]:,}" for name in FIGURES[:-1]),
            dollars(row["spentUSD"]),
        ]
        for row in rows
    ]
    total = ["TOTAL", *[""] * (len(groupings) + 2), dollars(sum(row["spentUSD"] for row in rows))]
    text = table([[*map(str.upper, groupings), "CALLS", "IN", "OUT", "SPENT"], *cells, total])
    show(Format(output), rows, f"{text}\n\n{footer}" if footer else text)


def write_csv(columns: Sequence[str], rows: list[Json]) -> None:
    """With no row for the total, which a sum over a column would count twice."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(column, row[column]) for column in columns] for row in rows)


def _cell(column: str, value: str | float | None) -> str | float | None:
    if value is not None and "USD" in column:
        return f"{value:.9f}".rstrip("0").rstrip(".")
    if not isinstance(value, str) or column == "day":
        return value
    text = printable(value)
    return f"'{text}" if _NOT_TEXT_TO_A_SPREADSHEET.fullmatch(text) else text
