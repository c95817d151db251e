"""The id of an event says how much of a transcript has been sent, in terms that every replica understands.

An entry may be stored after a later one. So the id has the highest entry and the number of entries up to it. If a
resumed stream finds more than that number, it cannot tell which one came late, and sends them all again.
"""

import re
from dataclasses import dataclass
from typing import Self

from godotz.runs.transcript import Item
from godotz.swarm.spec.input_schema import InvalidInputError

END = "end"
_FORM = re.compile(r"([0-9a-f]{0,28})-([0-9]{1,9})\.([0-9a-f]{0,28})-([0-9]{1,9})")


@dataclass
class _Sent:
    highest: str = ""
    count: int = 0


@dataclass
class Progress:
    by_has_time: dict[bool, _Sent]
    """Entries with a time and those without have an order each."""

    @classmethod
    def of(cls, event_id: str) -> Self:
        found = _FORM.fullmatch(event_id or "-0.-0")
        if found is None:
            raise InvalidInputError.at(("Last-Event-ID",), "is not the id of an event; leave it out to get all")
        return cls({True: _Sent(found[1], int(found[2])), False: _Sent(found[3], int(found[4]))})

    def __str__(self) -> str:
        return ".".join(f"{each.highest}-{each.count}" for each in self.by_has_time.values())

    def resume(self, everything: list[Item]) -> list[Item]:
        """Those of a whole transcript that are still to be sent."""
        for has_time, sent in self.by_has_time.items():
            if sum(each.has_time == has_time and each.id <= sent.highest for each in everything) != sent.count:
                self.by_has_time[has_time] = _Sent()
        return [each for each in everything if each.id > self.by_has_time[each.has_time].highest]

    def add(self, item: Item) -> None:
        sent = self.by_has_time[item.has_time]
        sent.highest = max(sent.highest, item.id)
        sent.count += 1
