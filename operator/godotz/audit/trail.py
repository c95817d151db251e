"""The append-only table. Every method blocks."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import cache, partial

import sqlalchemy as sql

from godotz.audit.database import engine_for, reaching, take_turn
from godotz.audit.entries import Anchor, Entry, Filter, link
from godotz.audit.events import Event
from godotz.audit.result_lines import RESULTS, rows_for
from godotz.errors import StalledError

_INDEXED = ("id", "at", "kind", "namespace", "run", "actor")
AUDIT = sql.table("godotz_audit", *map(sql.column, ("seq", *_INDEXED, "event", "hash")))
CURSORS = sql.table("godotz_cursors", sql.column("name"), sql.column("seq"))
_ENTRIES = sql.select(AUDIT.c.seq, AUDIT.c.hash, AUDIT.c.event)


class Trail:
    def __init__(self, url: str) -> None:
        self.engine = engine_for(url)

    def append(self, events: Iterable[Event]) -> tuple[int, str]:
        """Those that it does not have yet. Returns the number and hash of its last entry."""
        new = {event.id: event for event in sorted(events, key=lambda event: event.at)}
        with reaching(self.engine) as connection:
            take_turn(connection)
            known = set(connection.scalars(sql.select(AUDIT.c.id).where(AUDIT.c.id.in_(new))))
            seq, hash_ = head(connection)
            added = [event.masked() for id_, event in new.items() if id_ not in known]
            rows = []
            for event in added:
                seq += 1
                text = event.dump()
                hash_ = link(hash_, text)
                rows.append(_index(event) | {"seq": seq, "event": text, "hash": hash_})
            if rows:
                connection.execute(AUDIT.insert(), rows)
                index_results(connection, added)
        return seq, hash_

    def has(self, id_: str) -> bool:
        with reaching(self.engine) as connection:
            return connection.scalar(sql.select(AUDIT.c.seq).where(AUDIT.c.id == id_)) is not None

    def holds(self, anchor: Anchor) -> bool:
        with reaching(self.engine) as connection:
            return bool(connection.scalar(sql.select(AUDIT.c.hash).where(AUDIT.c.seq == anchor.seq)) == anchor.hash)

    def find(self, wanted: Filter, created_at: datetime | None = None) -> list[Entry]:
        """With the time at which the namespace was created, it leaves out what earlier ones of its name did."""
        if created_at is None:
            return self._find(wanted)
        most = wanted.last
        wanted = wanted.model_copy(update={"since": max(wanted.since or created_at, created_at)})
        began_earlier = cache(partial(self._began_before, created_at))
        found: list[Entry] = []
        while page := self._find(wanted):
            # A call or a run of a deleted namespace may end after the next one has been created.
            own = [each for each in page if each.event.at - timedelta(seconds=each.event.seconds) >= created_at]
            found[:0] = [each for each in own if not (each.event.lineage and began_earlier(each.event.lineage[-1][0]))]
            if most is None or len(found) >= most:
                break
            wanted = wanted.model_copy(update={"before": page[0].seq})
        return found[-most:] if most else found

    def _began_before(self, moment: datetime, run_id: str) -> bool:
        namespace, name, _ = run_id.split("/")
        query = sql.select(AUDIT.c.seq).filter_by(run=name, namespace=namespace).limit(1)
        query = query.where(AUDIT.c.at < sortable(moment), AUDIT.c.event.contains(run_id, autoescape=True))
        with reaching(self.engine) as connection:
            return connection.scalar(query) is not None

    def _find(self, wanted: Filter) -> list[Entry]:
        query = _ENTRIES.filter_by(**wanted.model_dump(include={"namespace", "run", "actor"}, exclude_none=True))
        query = query.where(AUDIT.c.kind.in_(wanted.kinds)) if wanted.kinds else query
        query = query.where(AUDIT.c.at >= sortable(wanted.since)) if wanted.since else query
        query = query.where(AUDIT.c.seq < wanted.before) if wanted.before else query
        return self._entries(query.order_by(AUDIT.c.seq.desc()).limit(wanted.last))[::-1]

    def unsent(self, receiver: str, most: int) -> list[Entry]:
        """A receiver that is new starts at the end."""
        with reaching(self.engine) as connection:
            seq = connection.scalar(sql.select(CURSORS.c.seq).filter_by(name=receiver))
            if seq is None:
                seq = head(connection)[0]
                connection.execute(CURSORS.insert().values(name=receiver, seq=seq))
        return self._entries(_ENTRIES.where(AUDIT.c.seq > seq).order_by(AUDIT.c.seq).limit(most))

    def mark_sent(self, receiver: str, seq: int) -> None:
        with reaching(self.engine) as connection:
            connection.execute(CURSORS.update().filter_by(name=receiver).values(seq=seq))

    def verify(self, anchor: Anchor | None) -> tuple[int, str]:
        """Returns the number and hash of the last entry, or raises `StalledError`."""
        seq = 0
        hash_ = ""
        with reaching(self.engine) as connection:
            rows = connection.execute(sql.select(AUDIT).order_by(AUDIT.c.seq).execution_options(yield_per=1000))
            for row in rows.mappings():
                seq += 1
                hash_ = link(hash_, row["event"])
                if (row["seq"], row["hash"]) != (seq, hash_) or _index(Event.load(row["event"])).items() - row.items():
                    raise _broken(f"entry {seq} has been {'changed' if row['seq'] == seq else 'removed'}")
        if anchor and not self.holds(anchor):
            raise _broken(f"it lacks entry {anchor.seq} as the cluster remembers it, so it was cut or rewritten")
        return seq, hash_

    def _entries(self, query: sql.Executable) -> list[Entry]:
        with reaching(self.engine) as connection:
            return [Entry(row.seq, row.hash, Event.load(row.event)) for row in connection.execute(query)]


def head(connection: sql.Connection) -> tuple[int, str]:
    row = connection.execute(_ENTRIES.order_by(AUDIT.c.seq.desc()).limit(1)).first()
    return (row.seq, row.hash) if row else (0, "")


def index_results(connection: sql.Connection, events: Iterable[Event]) -> None:
    """In the transaction that adds the entries, so each counts exactly once."""
    results = (event for event in events if event.kind == "result")
    if rows := [row | {"at": sortable(event.at)} for event in results for row in rows_for(event)]:
        connection.execute(RESULTS.insert(), rows)


def _index(event: Event) -> dict[str, str]:
    return {name: getattr(event, name) for name in _INDEXED} | {"at": sortable(event.at)}


def sortable(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def _broken(what: str) -> StalledError:
    return StalledError("BrokenChain", f"The audit trail is broken: {what}. Compare it with a backup.")
