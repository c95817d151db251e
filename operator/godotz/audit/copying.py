"""Copies the trail's rows out of one database and into another, for a backup. Every function blocks."""

from collections.abc import Iterator

import sqlalchemy as sql

from godotz.audit.database import reaching, take_turn
from godotz.audit.entries import link
from godotz.audit.events import Event
from godotz.audit.trail import AUDIT, CURSORS, Trail, head, index_results
from godotz.common.versioned import FrozenModel, Versioned

_ROWS = 200


class Row(FrozenModel):
    seq: int
    id: str
    at: str
    kind: str
    namespace: str
    run: str
    actor: str
    event: str
    hash: str


class Page(Versioned):
    after: tuple[int, str]
    """The number and the hash of the entry before its first."""
    rows: list[Row]
    sent: dict[str, int]
    """How far each receiver had been served."""


def pages(trail: Trail) -> Iterator[Page]:
    after = (0, "")
    while True:
        with reaching(trail.engine) as connection:
            query = sql.select(AUDIT).where(AUDIT.c.seq > after[0]).order_by(AUDIT.c.seq).limit(_ROWS)
            rows = [Row(**row) for row in connection.execute(query).mappings()]
            sent = {row.name: row.seq for row in connection.execute(sql.select(CURSORS))}
        if not rows:
            return
        yield Page(after=after, rows=rows, sent=sent)
        after = rows[-1].seq, rows[-1].hash


def namespaces(trail: Trail) -> set[str]:
    with reaching(trail.engine) as connection:
        return set(connection.scalars(sql.select(AUDIT.c.namespace).distinct())) - {""}


def take_in(trail: Trail, page: Page) -> int:
    """Appends the entries that it lacks, and returns how many of them have got a new place in the chain.

    A row that follows on the same end as in the copy is taken as it is, so a break in the chain still shows.
    """
    with reaching(trail.engine) as connection:
        take_turn(connection)
        known = set(connection.scalars(sql.select(AUDIT.c.id).where(AUDIT.c.id.in_(row.id for row in page.rows))))
        end = first_end = head(connection)
        before = page.after
        added: dict[int, Row] = {}  # by their numbers in the copy
        moved = 0
        for row in page.rows:
            if row.id not in known:
                place = (row.seq, row.hash) if end == before else (end[0] + 1, link(end[1], row.event))
                moved += end != before
                added[row.seq] = row.model_copy(update={"seq": place[0], "hash": place[1]})
                end = place
            before = row.seq, row.hash
        if added:
            connection.execute(AUDIT.insert(), [row.model_dump() for row in added.values()])
            index_results(connection, (Event.load(row.event) for row in added.values() if row.kind == "result"))
            _pass_over_what_was_sent(connection, first_end[0], {old: row.seq for old, row in added.items()}, page.sent)
    return moved


def _pass_over_what_was_sent(
    connection: sql.Connection, end: int, places: dict[int, int], sent: dict[str, int]
) -> None:
    """For receivers that have had all of this trail. One that the copy does not know is owed none of it."""
    for name in connection.scalars(sql.select(CURSORS.c.name).filter_by(seq=end)).all():
        served = [new for old, new in places.items() if old <= sent.get(name, old)]
        connection.execute(CURSORS.update().filter_by(name=name).values(seq=max(served, default=end)))
