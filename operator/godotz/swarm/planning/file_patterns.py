"""The paths, folders and globs in an item's `files`. Where it is not sure, two of them overlap."""

import posixpath
import re
import unicodedata
from fnmatch import fnmatchcase
from typing import NamedTuple

# Beyond these, a pattern stands for the folder that it is in.
_MOST_SEGMENTS = 32
_LONGEST_PATH = 500
_MOST_ALTERNATIVES = 32

_WILDCARD = re.compile(r"[*?\[\]]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_BETWEEN_PATHS = re.compile(r"[,;\n]")
_ROOT = re.compile(r"^(file://)?/+(workspace(/|$))?")
_REMARK = re.compile(r"(:\d+([-:]\d+)?|#l\d+(-l?\d+)?|::\w+| \([^()/]*\))$")
_EXTENSION = re.compile(r".\.[^.]+$")
_AROUND = " \t\r`'\""


class Pattern(NamedTuple):
    segments: tuple[str, ...]
    """Up to the first `**`."""
    name_below: str | None = None
    """If it reaches into all folders below those, what the files there are called."""

    @property
    def is_glob(self) -> bool:
        return self.name_below not in (None, "*") or bool(_WILDCARD.search("".join(self.segments)))

    @property
    def widened(self) -> "Pattern":
        """The folder that holds all that it can match."""
        plain = (place for place, segment in enumerate(self.segments) if _WILDCARD.search(segment))
        return Pattern(self.segments[: next(plain, None)], "*")

    def overlaps(self, other: "Pattern") -> bool:
        if not all(map(_may_be_same, self.segments, other.segments)):
            return False
        if self.name_below and other.name_below:
            return _may_be_same(self.name_below, other.name_below)
        deep, flat = (self, other) if self.name_below else (other, self)
        if deep.name_below is None or len(flat.segments) <= len(deep.segments):
            return True
        return _may_be_same(deep.name_below, flat.segments[-1])


def patterns_in(written: str) -> list[Pattern]:
    """A model may put several into one string."""
    text = unicodedata.normalize("NFC", written).casefold().replace("\\", "/")
    paths = (path.strip(_AROUND) for each in _expanded(text) for path in _BETWEEN_PATHS.split(each))
    return [_pattern(path) for path in paths if path]


def _expanded(text: str) -> list[str]:
    """Each alternative of `{a,b}`."""
    done: list[str] = []
    texts = [text]
    while texts:
        each = texts.pop()
        braces = _BRACES.search(each) if len(each) <= _LONGEST_PATH else None
        if braces is None:
            done.append(each)
            continue
        texts += [each[: braces.start()] + choice + each[braces.end() :] for choice in braces[1].split(",")]
        if len(done) + len(texts) > _MOST_ALTERNATIVES:
            return [_BRACES.sub("**", text)]
    return done


def _pattern(path: str) -> Pattern:
    is_cut = len(path) > _LONGEST_PATH
    path = path[:_LONGEST_PATH].rpartition("/")[0] if is_cut else _REMARK.sub("", path).strip(_AROUND)
    segments = [each for each in posixpath.normpath(f"/{_ROOT.sub('', path)}").split("/") if each]
    is_folder = is_cut or path.endswith("/") or not (segments and _EXTENSION.search(segments[-1]))
    if is_folder or len(segments) > _MOST_SEGMENTS:
        segments = [*segments[:_MOST_SEGMENTS], "**", "*"]
    elif "/" not in path and "*" in path:  # as in .gitignore
        segments.insert(0, "**")
    deep = next((place for place, segment in enumerate(segments) if "**" in segment), None)
    return Pattern(tuple(segments[:deep]), None if deep is None else segments[-1])


def _may_be_same(one: str, other: str) -> bool:
    one_parts, other_parts = _WILDCARD.split(one), _WILDCARD.split(other)
    if len(one_parts) == 1:
        return one == other or (len(other_parts) > 1 and fnmatchcase(one, other))
    if len(other_parts) == 1:
        return fnmatchcase(other, one)
    short_start, long_start = sorted((one_parts[0], other_parts[0]), key=len)
    short_end, long_end = sorted((one_parts[-1], other_parts[-1]), key=len)
    return long_start.startswith(short_start) and long_end.endswith(short_end)
