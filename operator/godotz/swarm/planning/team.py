"""Which of a list's takers an item goes to."""

import json
from typing import Any

from godotz.swarm.planning.specialists import descriptions_of, specialists_among
from godotz.swarm.run.takers import Taker

_LONGEST_ITEM = 2000


class Team:
    """A taker with no description is a stage of those that it starts after or before, and takes their items too."""

    def __init__(self, takers: tuple[Taker, ...]) -> None:
        self.takers = {taker.id: taker for taker in takers}
        self.specialists = specialists_among(takers)
        self._related = {taker.id: set(taker.starts_after) for taker in takers}
        for taker in takers:
            for earlier in taker.starts_after:
                self._related[earlier].add(taker.id)
        self.generalists = self._generalists()
        # A condition could drop an item that nobody has meant for its agent.
        is_alone = len(self.specialists) == 1
        self._candidates = [each for each in self.specialists if is_alone or not each.has_when]
        self._descriptions = descriptions_of(self._candidates)
        self._slices = {len(taker.sharers) for taker in takers if taker.sharers}
        self._found: dict[object, tuple[str, ...]] = {}

    def _generalists(self) -> list[Taker]:
        """They take the items that name nobody. Slices are first, since files must take turns across them."""
        specialists = {each.id for each in self.specialists}
        ids = set[str]()
        for taker in self.takers.values():
            if taker.sharers if taker.description else not self._related[taker.id] & specialists:
                ids.update(taker.sharers or [taker.id])
        found = [taker for taker in self.takers.values() if taker.id in ids]
        return sorted(found, key=lambda taker: not taker.sharers)

    def best_for(self, item: Any) -> str | None:
        """The specialist whose description is most like the item."""
        if len(self._candidates) < 2:
            return next((each.id for each in self._candidates), None)
        text = item if isinstance(item, str) else json.dumps(_values(item), ensure_ascii=False)
        fits = self._descriptions.likeness(text[:_LONGEST_ITEM])
        return self._candidates[fits.index(max(fits))].id

    def takers_of(self, place: int, named: str | None) -> tuple[str, ...]:
        key = (named, *(place % slices for slices in self._slices))
        if key not in self._found:
            self._found[key] = self._takers_of(place, named)
        return self._found[key]

    def _takers_of(self, place: int, named: str | None) -> tuple[str, ...]:
        own = [self.takers[named]] if named else [each for each in self.generalists if _is_in_slice(place, each)]
        related = set[str]().union(*(self._related[each.id] for each in own))
        related -= {id_ for each in own for id_ in each.sharers}
        stages = (each for each in self.takers.values() if each.id in related and not each.description)
        return tuple(dict.fromkeys(each.id for each in (*own, *(it for it in stages if _is_in_slice(place, it)))))

    def waits(self) -> dict[str, set[str]]:
        """The takers that each starts after. To an outsider slices end together, as they may wait for each other."""
        return {
            taker.id: {
                each
                for earlier in taker.starts_after
                for each in ([] if earlier in taker.sharers else self.takers[earlier].sharers) or [earlier]
                if taker.id not in self.takers[each].starts_after
            }
            for taker in self.takers.values()
        }


def _is_in_slice(place: int, taker: Taker) -> bool:
    return not taker.sharers or place % len(taker.sharers) == taker.slice_start


def _values(item: Any) -> Any:
    return list(item.values()) if isinstance(item, dict) else item
