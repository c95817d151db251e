"""The time that a report covers."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from godotz.api.values import timestamp
from godotz.cli.output import moment

_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8}")


def _start(text: str) -> datetime:
    """A date is a day in UTC, as a budget's period is."""
    return moment(f"{text}T00:00Z" if _DATE.fullmatch(text) else text)


def _end(text: str) -> datetime:
    try:
        return _start(text) + timedelta(days=1 if _DATE.fullmatch(text) else 0)
    except OverflowError:
        return datetime.max.replace(tzinfo=UTC)


SinceOption = Annotated[
    datetime | None,
    typer.Option(parser=_start, metavar="30d|DATE|TIME", help="Report from then on. A date is a day in UTC."),
]
UntilOption = Annotated[
    datetime | None, typer.Option(parser=_end, metavar="2h|DATE|TIME", help="Report up to then. A date is included.")
]


def check_span(since: datetime | None, until: datetime | None) -> None:
    if since and until and since >= until:
        raise typer.BadParameter(f"it must be later than --since, {timestamp(since)}", param_hint="--until")


def in_words(since: datetime | None, until: datetime | None) -> str:
    return f"from {timestamp(since) if since else 'the beginning'} until {timestamp(until) if until else 'now'}"
