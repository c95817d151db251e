"""Answers a question in words from the code's index. Names are matched as written, and not resolved to types."""

import re
import sqlite3
from itertools import combinations
from typing import NamedTuple

from godotz.memory.code_index import tail_of
from godotz.memory.words import words_of

_NAME = r"(?:the )?(?:(?:function|method|class|module|file) )?[`'\"]?(?P<name>[\w./:@-]*\w)"
_RELATIONS = {
    "calls": ("call|use|invoke", "callers?|uses|usages?"),
    "imports": ("import|depend on", "importers?|dependents"),
    "inherits": ("extend|inherit from|subclass|implement", "subclass(?:es)?|implementations?"),
}
_FOUND = "SELECT s.path, s.line, s.kind, s.name, s.summary FROM symbols s"
_REFERRING = (
    "SELECT s.path, r.line, s.kind, s.name, r.relation || ' ' || r.name FROM symbols s JOIN refs r ON r.symbol = s.id"
)
_IS_NAMED = """s.tail = :tail AND (
  s.name LIKE :name OR s.name LIKE '%.' || :name OR s.kind = 'file' AND s.path LIKE '%' || :path || '%')"""
_ASKING = frozenset(("code", "defined", "find", "function", "handle", "handled", "handles", "implemented", "show"))
_MOST_WORDS = 5


class Finding(NamedTuple):
    path: str
    line: int
    kind: str
    name: str
    remark: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.kind} {self.name}{f': {self.remark}' if self.remark else ''}"


def answer(index: sqlite3.Connection, question: str, most: int = 20) -> list[Finding]:
    question = " ".join(question[:1000].split())
    for pattern, query in _patterns():
        if found := re.search(pattern, question, re.IGNORECASE):
            name = re.sub(r"\.(py|[jt]sx?|go|rs|rb|java|c|h|cpp|sh)$", "", found["name"])
            values = {"name": name, "tail": tail_of(name), "path": name.replace(".", "/"), "most": most}
            if rows := index.execute(f"{query} ORDER BY 1, 2 LIMIT :most", values).fetchall():
                return list(map(Finding._make, rows))
            if "refs" in query:
                return []
    return _search(index, question, most)


def _patterns() -> list[tuple[str, str]]:
    patterns = []
    for relation, (verbs, nouns) in _RELATIONS.items():
        third_person = "|".join(re.sub(r"^(\w+)", r"\1(?:e?s)?", verb) for verb in verbs.split("|"))
        outward = f"{_REFERRING} WHERE r.relation = '{relation}' AND {_IS_NAMED}"
        inward = f"{_REFERRING} WHERE r.relation = '{relation}' AND r.tail = :tail"
        patterns += [
            (rf"^what (?:\w+ )?does {_NAME}\S* (?:{verbs})\b", outward),
            (rf"^(?:who|what|which)(?: \w+)? (?:{third_person}) {_NAME}", inward),
            (rf"\b(?:{nouns}) of {_NAME}", inward),
        ]
    in_class = "s.path IN (SELECT path FROM symbols WHERE tail = :tail) AND s.name LIKE :tail || '.%'"
    in_file = f"s.path IN (SELECT path FROM symbols s WHERE kind = 'file' AND {_IS_NAMED})"
    return [
        *patterns,
        (rf"^where is {_NAME}\S* (?:called|used)", f"{_REFERRING} WHERE r.tail = :tail"),
        (rf"^(?:what is in|methods of|members of) {_NAME}", f"{_FOUND} WHERE ({in_class}) OR {in_file}"),
        (rf"^(?:where is )?{_NAME}\S*(?: defined\??)?$", f"{_FOUND} WHERE {_IS_NAMED}"),
    ]


def _search(index: sqlite3.Connection, question: str, most: int) -> list[Finding]:
    """Those with all of its words, or else with as many as there are."""
    words = list(dict.fromkeys(word for word in words_of(question) if word not in _ASKING))[:_MOST_WORDS]
    best = "SELECT rowid, bm25(words, 8, 2, 3) AS score FROM words WHERE words MATCH ? ORDER BY score LIMIT ?"
    for size in range(len(words), 0, -1):
        match = " OR ".join("(" + " ".join(f'"{word}"' for word in some) + ")" for some in combinations(words, size))
        query = f"{_FOUND} JOIN ({best}) found ON found.rowid = s.id ORDER BY found.score"
        if rows := index.execute(query, [match, most]).fetchall():
            return list(map(Finding._make, rows))
    return []
