"""Matching by words."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[\u3040-\u30ff\u4e00-\u9fff]|[^\W\d_]+")
_ENDING = re.compile(r"(?<=\w{3})(ing|ed|es|e|(?<!s)s)$")
_FILLER_LIST = (
    "a about an and are as at be by can do does for from has have how i in is it its me of on or our that the this "
    "to was we what when where which who why will with you "
)
_FILLER = frozenset(_FILLER_LIST.split())


def words_of(text: str) -> list[str]:
    """Also the parts of camelCase and snake_case."""
    return [word for word in map(str.casefold, _WORD.findall(text)) if word not in _FILLER]


@lru_cache(maxsize=10_000)
def _stems(text: str) -> frozenset[str]:
    return frozenset(_ENDING.sub("", word) for word in words_of(text))


class Texts:
    """Texts that many queries are held against."""

    def __init__(self, texts: Sequence[str]) -> None:
        documents = list(map(_stems, texts))
        self._count = len(documents)
        self._holders = defaultdict(list)
        for place, stems in enumerate(documents):
            for stem in stems:
                self._holders[stem].append(place)
        self._weights = [self._weight(stems) for stems in documents]

    def likeness(self, query: str) -> list[float]:
        """From 0 to 1: how much of the shorter side the other has, with rare words weighing more."""
        asked = _stems(query)
        shared = defaultdict(list)
        for stem in asked:
            for place in self._holders.get(stem, ()):
                shared[place].append(stem)
        whole = self._weight(asked)
        found = [0.0] * self._count
        for place, stems in shared.items():
            found[place] = math.sqrt(self._weight(stems) / min(whole, self._weights[place]))
        return found

    def _weight(self, stems: Iterable[str]) -> float:
        """With fsum, since the order of a set differs between processes."""
        return math.fsum(math.log(1 + self._count / (len(self._holders.get(stem, ())) or 1)) for stem in stems)


def likeness(query: str, texts: Sequence[str]) -> list[float]:
    return Texts(texts).likeness(query)
