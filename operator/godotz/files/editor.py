"""Sets one value in a YAML text and leaves every other byte alone: comments, order, quotes and line ends."""

import json
import re
from typing import Any

from godotz.api.findings import FieldPath, spell
from godotz.errors import Refusal
from godotz.files.documents import Node, Unreadable, parse

_LINE = re.compile("[^\r\n\x85\u2028\u2029]*(?:\r\n|[\r\n\x85\u2028\u2029]|$)")


def locate(text: str, node: Node) -> FieldPath:
    """The path of a manifest's node, starting with the number of its document. It outlasts edits."""

    def search(candidate: Node, path: FieldPath) -> FieldPath | None:
        if (candidate.start.line, candidate.start.column) == (node.start.line, node.start.column):
            return path
        items = candidate.child("items")
        children = enumerate(items.value) if items and isinstance(items.value, list) else ()
        return next(filter(None, (search(child, (*path, "items", index)) for index, child in children)), None)

    return next(filter(None, (search(document.root, (number,)) for number, document in enumerate(parse(text)))))


def set_value(text: str, path: FieldPath, value: str | int) -> str:
    """`path` starts with the number of the document."""
    if not text.endswith(("\n", "\r")):  # a block scalar on the last line needs a line end
        text += "\r\n" if "\r\n" in text else "\n"
    roots = [document.root for document in parse(text)]
    expected = [root.data() for root in roots]
    holder: Any = expected
    for part in path[:-1]:
        if isinstance(holder, dict) and holder.get(part) is None:
            holder[part] = {}
        holder = holder[part]
    holder[path[-1]] = value

    edited = _Editor(text).set(Node(roots, None, None), path, value)
    try:
        if [document.root.data() for document in parse(edited)] == expected:
            return edited
    except Unreadable:
        pass
    raise Refusal(
        "CannotEdit",
        f"{spell(path[1:])} cannot be set without changing other values, as happens with YAML anchors. "
        "Write that part out in full.",
    )


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text
        self._line_starts = [match.start() for match in _LINE.finditer(text)]
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def set(self, parent: Node, path: FieldPath, value: str | int) -> str:
        key, rest = path[0], path[1:]
        child = parent.child(key)
        if child and rest and isinstance(child.value, dict | list):
            return self.set(child, rest, value)
        nested: Any = value
        for part in reversed(rest):
            nested = {part: nested}
        if child and key in parent.keys:
            return self._replace(parent, str(key), child, nested)
        return self._insert(parent, str(key), nested)

    def _replace(self, parent: Node, key: str, old: Node, value: Any) -> str:
        start = self._text.index(":", self._offset(parent.keys[key].end)) + 1
        # A block scalar's span includes the line ends after it.
        end = max(start, len(self._text[: self._offset(old.end)].rstrip()))
        if parent.is_flow:
            return f"{self._text[:start]} {json.dumps(value)}{self._text[end:]}"
        line_end = self._line_end(end)
        first, *more = self._block(value, parent.keys[key].start.column)
        lines = [first + self._text[end:line_end], *more]  # a comment stays on the key's line
        return self._text[:start] + self._newline.join(lines) + self._text[line_end:]

    def _insert(self, parent: Node, key: str, value: Any) -> str:
        if parent.is_flow:
            is_json = self._text.lstrip().startswith("{")
            entry = f"{json.dumps(key) if is_json else key}: {json.dumps(value)}"
            if not parent.keys:
                at = self._offset(parent.end) - 1
                return self._text[:at] + entry + self._text[at:]
            at = self._offset(next(iter(parent.keys.values())).start)
            return f"{self._text[:at]}{entry}, {self._text[at:]}"

        anchor = self._anchor(parent)
        indent = anchor.start.column if anchor else parent.start.column
        first, *more = self._block(value, indent)
        entry = self._newline.join([f"{key}:{first}", *more])
        if anchor and anchor.value == "name":
            at = self._line_end(self._offset(anchor.end))
            return f"{self._text[:at]}{self._newline}{' ' * indent}{entry}{self._text[at:]}"
        line = anchor.start.line if anchor else parent.start.line
        # Above the first key's own comments, which stay with it.
        while line and self._text[self._line_starts[line - 1] :].startswith(" " * indent + "#"):
            line -= 1
        at = self._line_starts[line]
        return f"{self._text[:at]}{' ' * indent}{entry}{self._newline}{self._text[at:]}"

    def _anchor(self, parent: Node) -> Node | None:
        """The key that a new one goes next to: below `name`, or else above the first."""
        name, value = parent.keys.get("name"), parent.child("name")
        return name if name and value and value.end.line == name.start.line else next(iter(parent.keys.values()), None)

    def _block(self, value: Any, indent: int) -> list[str]:
        """What follows a key's colon, and the lines below it."""
        margin = " " * (indent + 2)
        if isinstance(value, dict):
            ((key, inner),) = value.items()
            first, *more = self._block(inner, indent + 2)
            return ["", f"{margin}{key}:{first}", *more]
        if isinstance(value, str) and value.endswith("\n"):
            return [" |", *(margin + line for line in value.splitlines())]
        return [f" {json.dumps(value)}"]

    def _offset(self, mark: Any) -> int:
        starts = self._line_starts
        return int(starts[mark.line] + mark.column) if mark.line < len(starts) else len(self._text)

    def _line_end(self, offset: int) -> int:
        match = re.compile(r"[\r\n]|\Z").search(self._text, offset)
        assert match
        return match.start()
