"""Turns the parts of a prompt that are too long into files, for an agent that can search and read them."""

import re
from typing import NamedTuple

from godotz.errors import count
from godotz.swarm.prompting.context_window import Section, beginning_of, size_of

FILE_TOOLS = ("read", "search", "shell")
FOLDER = ".sections"
"""Below /inputs, where no agent's outputs can be, and nothing goes into a patch."""
_UNBROKEN_FOLDER = ".unbroken"
# Tools read and search by the line, and coding agents cut a line at 2,000 characters.
_LONGEST_LINE = 500
_LONG_LINE = re.compile(rf"^[^\n]{{{_LONGEST_LINE + 1},}}", re.MULTILINE)
# The best place to break a line first, so that few phrases are parted. The first is a line's end within JSON.
_BREAKS = ("\\n", ". ", "},", ", ", ",", " ")
_BEGINNING_BYTES = 400
# About what it takes to say where a file is. A shorter text is not worth a file of its own.
_POINTER_BYTES = 400


class Filed(NamedTuple):
    sections: list[Section]
    files: dict[str, bytes]
    """By their paths below /inputs."""


def as_files(sections: list[Section], room: int, prefix: str = "") -> Filed:
    """A long text gets a file that is named for its place, and so is the same in the next round.

    Short ones that still do not fit share one file. Images stay.
    """
    files: dict[str, bytes] = {}
    longest = max(room // 4, 2 * _POINTER_BYTES)
    beginning = min(_BEGINNING_BYTES, room // 16)
    shown = []
    for number, section in enumerate(sections, 1):
        is_long = section.size > longest and not section.is_image
        shown.append(_filed(section, f"{prefix}{number}.txt", beginning, files) if is_long else section)
    texts = [index for index, each in enumerate(shown) if not each.is_image]
    if sum(shown[index].size for index in texts) <= room:
        return Filed(shown, files)

    room -= _POINTER_BYTES + beginning
    left_out = set()
    for index in sorted(texts, key=lambda index: not shown[index].is_brief):
        if shown[index].size <= room:
            room -= shown[index].size
        else:
            left_out.add(index)
    together = "\n\n".join(f"=== {shown[index].title} ===\n{shown[index].text}" for index in sorted(left_out))
    more = Section(f"{count(len(left_out), 'more input')}, each under a line '=== title ==='", together)
    kept = [each for index, each in enumerate(shown) if index not in left_out]
    return Filed([*kept, _filed(more, f"{prefix}more.txt", beginning, files)], files)


def _filed(section: Section, name: str, beginning: int, files: dict[str, bytes]) -> Section:
    """Adds it to `files`, and returns what stands for it."""
    text = _LONG_LINE.sub(lambda line: _broken(line[0]), section.text)
    files[f"{FOLDER}/{name}"] = text.encode(errors="replace")
    lines = count(text.count("\n") + (not text.endswith("\n")), "line")
    where = f"it is in the file /inputs/{FOLDER}/{name} ({size_of(text):,} bytes, {lines})"
    if text != section.text:
        files[f"{_UNBROKEN_FOLDER}/{name}"] = section.text.encode(errors="replace")
        where += f", with its long lines broken. For programs, /inputs/{_UNBROKEN_FOLDER}/{name} has them whole"
    title = f"{section.title}. This is too long to show, so {where}. Search it, and read it in parts. It begins"
    return Section(title, beginning_of(section.text, beginning), is_brief=section.is_brief)


def _broken(line: str) -> str:
    parts = []
    start = 0
    while len(line) - start > _LONGEST_LINE:
        limit = start + _LONGEST_LINE
        places = ((line.rfind(mark, start + _LONGEST_LINE // 2, limit), mark) for mark in _BREAKS)
        end = next((place + len(mark) for place, mark in places if place >= 0), limit)
        parts.append(line[start:end])
        start = end
    return "\n".join([*parts, line[start:]])
