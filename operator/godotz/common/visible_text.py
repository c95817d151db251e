"""Text for a person who must approve it, in which no character can hide."""

import re

# What Python takes for printable, and Unicode lets a terminal draw as nothing: variation selectors and fillers.
_INVISIBLE = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def spelled_out(line: str) -> str:
    if _is_visible(line):
        return line
    return "".join(each if _is_visible(each) else each.encode("unicode_escape").decode() for each in line)


def _is_visible(text: str) -> bool:
    return text.replace("\t", " ").isprintable() and not _INVISIBLE.search(text)
