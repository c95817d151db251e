"""Which of the Mutations that are measured together are rivals, and which of those is offered. It does no I/O."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from godotz.common.versioned import FrozenModel
from godotz.evolution.edits import Edit, overlap


class Entrant(FrozenModel):
    """One patch of a Mutation, as it is measured against one base."""

    attempt: str
    name: str
    place: int
    """In the order of arrival."""
    edits: list[Edit]
    """Without their values."""

    @classmethod
    def after(cls, others: Iterable[Self], attempt: str, name: str, edits: list[Edit]) -> Self:
        place = 1 + max((each.place for each in others), default=0)
        bare = [Edit(path=edit.path, before=None, after=None) for edit in edits]
        return cls(attempt=attempt, name=name, place=place, edits=bare)

    def is_rival_of(self, other: Self) -> bool:
        return other.attempt != self.attempt and overlap(self.edits, other.edits)


class Standing(NamedTuple):
    entrant: Entrant
    gain: float
    passes: bool


def beaten_by(own: Entrant, standings: Iterable[Standing]) -> Entrant | None:
    """The best rival that is offered. One that is beaten itself beats nobody, and the earlier wins a tie."""
    offered: list[Entrant] = []
    for each in sorted(standings, key=lambda each: (-each.gain, each.entrant.place, each.entrant.attempt)):
        if each.passes and not any(map(each.entrant.is_rival_of, offered)):
            offered.append(each.entrant)
    return next(filter(own.is_rival_of, offered), None)
