"""Rows of runs, kept so that a page costs the same however many runs there are. It does no I/O.

Runs that every filter treats alike share a group, which is sorted by age. A page merges the ends of some groups.
"""

import heapq
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from godotz.api.swarm import Phase
from godotz.web.live.rows import Level, Position, RunRow, State


@dataclass(frozen=True)
class RunFilter:
    """What is empty lets every run through."""

    namespace: str = ""
    swarm: str = ""
    phases: Collection[Phase] = ()
    states: Collection[State] = ()
    only_roots: bool = False
    """Leaves out child runs and trials."""
    since: str = ""
    """Created at that timestamp or later."""
    search: str = ""
    """Words that must all be in its namespace, name, Swarm, state, reason or message, in any case."""
    level: Level | None = None


class Page(NamedTuple):
    rows: list[RunRow]
    """Newest first."""
    total: int
    """Of all pages."""
    has_more: bool


class _Group(NamedTuple):
    namespace: str
    swarm: str
    phase: Phase
    state: State
    level: Level
    is_root: bool

    def matches(self, wanted: RunFilter) -> bool:
        return (
            wanted.namespace in ("", self.namespace)
            and wanted.swarm in ("", self.swarm)
            and (not wanted.phases or self.phase in wanted.phases)
            and (not wanted.states or self.state in wanted.states)
            and wanted.level in (None, self.level)
            and (self.is_root or not wanted.only_roots)
        )


class _Entry(NamedTuple):
    position: Position
    text: str
    row: RunRow


class RunIndex:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], RunRow] = {}
        self._groups: dict[_Group, list[_Entry]] = {}
        self._related: dict[tuple[str, str, str], set[str]] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[RunRow]:
        return iter(self._rows.values())

    def get(self, namespace: str, name: str) -> RunRow | None:
        return self._rows.get((namespace, name))

    def page(self, wanted: RunFilter, limit: int = 50, *, after: Position | None = None, offset: int = 0) -> Page:
        """`after` is the position of the last row of the page before, and holds while runs come and go."""
        groups = [entries for _, entries in self._matching(wanted)]
        total = sum(len(each) - _older(each, (wanted.since, 0, "", "")) for each in groups)
        merged = heapq.merge(*(_newest_first(each, wanted.since, after) for each in groups), reverse=True)
        rows = [each.row for each in islice(merged, offset, offset + limit + 1)]
        return Page(rows[:limit], total, len(rows) > limit)

    def counts(self, wanted: RunFilter) -> Counter[Level]:
        found: Counter[Level] = Counter()
        for group, entries in self._matching(wanted):
            found[group.level] += len(entries) - _older(entries, (wanted.since, 0, "", ""))
        return +found

    def newest_of_each_swarm(self, wanted: RunFilter) -> dict[tuple[str, str], RunRow]:
        """By namespace and Swarm."""
        last = sorted(entries[-1] for _, entries in self._matching(wanted))
        return {(each.row.namespace, each.row.swarm): each.row for each in last if each.row.created_at >= wanted.since}

    def children(self, namespace: str, name: str) -> list[RunRow]:
        """Oldest first."""
        return self._related_to("parent", namespace, name)

    def retries(self, namespace: str, name: str) -> list[RunRow]:
        """Oldest first."""
        return self._related_to("retryOf", namespace, name)

    def descendants(self, namespace: str, name: str) -> list[RunRow]:
        names = [name]
        found = []
        for parent in names:
            below = [each for each in self.children(namespace, parent) if each.name != name]  # users can write a ring
            names += [each.name for each in below]
            found += below
        return found

    def put(self, row: RunRow) -> bool:
        """False if it has that version already, or a later one."""
        earlier = self.get(row.namespace, row.name)
        if earlier and earlier.version >= row.version:
            return False
        if earlier:
            self.remove(earlier)
        self._rows[row.namespace, row.name] = row
        parts = [row.namespace, row.name, row.swarm, row.case, row.state, row.reason, row.message]
        text = " ".join(filter(None, parts)).casefold()
        insort(self._groups.setdefault(_group_of(row), []), _Entry(row.position, text, row))
        for relation in _relations_of(row):
            self._related.setdefault(relation, set()).add(row.name)
        return True

    def remove(self, row: RunRow) -> None:
        """It must be the row that is stored."""
        del self._rows[row.namespace, row.name]
        entries = self._groups[_group_of(row)]
        del entries[_older(entries, row.position)]
        if not entries:
            del self._groups[_group_of(row)]
        for relation in _relations_of(row):
            self._related[relation].remove(row.name)
            if not self._related[relation]:
                del self._related[relation]

    def _matching(self, wanted: RunFilter) -> Iterator[tuple[_Group, list[_Entry]]]:
        words = set(wanted.search.casefold().split())
        for group, entries in self._groups.items():
            if group.matches(wanted):
                for word in words:
                    entries = [each for each in entries if word in each.text]
                if entries:
                    yield group, entries

    def _related_to(self, field: str, namespace: str, name: str) -> list[RunRow]:
        rows = [self._rows[namespace, each] for each in self._related.get((field, namespace, name), ())]
        return sorted(rows, key=lambda row: row.position)


def _group_of(row: RunRow) -> _Group:
    return _Group(row.namespace, row.swarm, row.phase, row.state, row.level, row.is_root)


def _relations_of(row: RunRow) -> list[tuple[str, str, str]]:
    named = {"parent": row.parent, "retryOf": row.retry_of}
    return [(field, row.namespace, name) for field, name in named.items() if name]


def _older(entries: list[_Entry], than: Position) -> int:
    return bisect_left(entries, than, key=lambda each: each.position)


def _newest_first(entries: list[_Entry], since: str, after: Position | None) -> Iterator[_Entry]:
    end = _older(entries, after) if after else len(entries)
    return map(entries.__getitem__, reversed(range(_older(entries, (since, 0, "", "")), end)))
