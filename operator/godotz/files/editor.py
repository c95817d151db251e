"""Changes one value in a YAML text and leaves every other byte alone: comments, order, quotes and line ends."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from godotz.api.findings import FieldPath, spell
from godotz.common import yaml_json
from godotz.errors import StalledError
from godotz.files import json_strings
from godotz.files.documents import Node, Unreadable, parse
from godotz.files.scalars import resolve
from godotz.files.writer import to_yaml

_LINE = re.compile("[^\r\n\x85\u2028\u2029]*(?:\r\n|[\r\n\x85\u2028\u2029]|$)")
# To YAML, a no-break space and its like are text.
_BLANKS = " \t\r\n\x85\u2028\u2029"
_FITS_A_BLOCK = re.compile(r"(?=.*\n)\S(.*\S)?\n?", re.DOTALL)


class _BlockList(list[Any]):
    """Is written with a dash for each item."""


def locate(text: str, node: Node) -> FieldPath:
    """The path of a manifest's node, starting with the number of its document. It outlasts edits."""

    def search(candidate: Node, path: FieldPath) -> FieldPath | None:
        if (candidate.start.line, candidate.start.column) == (node.start.line, node.start.column):
            return path
        items = candidate.child("items")
        children = enumerate(items.value) if items and isinstance(items.value, list) else ()
        return next(filter(None, (search(child, (*path, "items", index)) for index, child in children)), None)

    return next(filter(None, (search(document.root, (number,)) for number, document in enumerate(parse(text)))))


def value_at(text: str, path: FieldPath) -> Any:
    """Each `path` starts with the number of the document."""
    node: Node | None = _documents(text)
    for part in path:
        node = node and node.child(part)
    return node and node.data()


def set_value(text: str, path: FieldPath, value: Any) -> str:
    return _checked(
        text, path, lambda holder: holder.__setitem__(path[-1], value), lambda it, top: it.set(top, path, value)
    )


def insert(text: str, path: FieldPath, value: Any, *, plain: bool = False) -> str:
    """Into a list. It is written as JSON, unless `plain` asks for YAML without needless quotes."""
    entry = _plain(value) if plain and not text.lstrip().startswith("{") else yaml_json.dumps(value)
    return _checked(text, path, lambda holder: holder.insert(path[-1], value), lambda it, top: it.add(top, path, entry))


def append(text: str, path: FieldPath, value: Any) -> str:
    """To the list at the path, which is made if there is none. It is written as a block where YAML allows that."""
    place = (*path, len(value_at(text, path) or ()))
    if not place[-1]:
        with suppress(StalledError):
            return set_value(text, path, _BlockList([value]))
        return set_value(text, path, [value])
    with suppress(StalledError):  # a block scalar at its end can take in the lines that follow
        return _checked(text, place, lambda holder: holder.append(value), lambda it, top: it.append(top, place, value))
    return insert(text, place, value)


def remove(text: str, path: FieldPath) -> str:
    return _checked(text, path, lambda holder: holder.pop(path[-1]), lambda it, top: it.remove(top, path))


def _key(name: str) -> str:
    return name if re.fullmatch(r"\w[-\w./]*", name, re.ASCII) and resolve(name) == name else yaml_json.dumps(name)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(key)}: {_plain(inner)}" for key, inner in value.items()) + "}"
    return _key(value) if isinstance(value, str) else yaml_json.dumps(value)


def _dashed(items: list[Any], margin: str) -> list[str]:
    return [line and margin + line for line in to_yaml([items]).removesuffix("\n").split("\n")]


def _documents(text: str) -> Node:
    return Node([document.root for document in parse(text)], None, None)


def _scalars(node: Node) -> list[Node]:
    if isinstance(node.value, dict):
        return [scalar for name, key in node.keys.items() for scalar in (key, *_scalars(node.value[name]))]
    return [scalar for item in node.value for scalar in _scalars(item)] if isinstance(node.value, list) else [node]


def _checked(
    text: str, path: FieldPath, intent: Callable[[Any], object], edit: Callable[["_Editor", Node], str]
) -> str:
    """Makes the same change to the data and to the text, and compares the two."""
    if not text.endswith(("\n", "\r")):  # a block scalar on the last line needs a line end
        text += "\r\n" if "\r\n" in text else "\n"
    top = _documents(text)
    holder = expected = top.data()
    for part in path[:-1]:
        if isinstance(holder, dict) and holder.get(part) is None:
            holder[part] = {}
        holder = holder[part]
    intent(holder)
    with suppress(Unreadable, LookupError):
        edited = edit(_Editor(text), top)
        if _documents(edited).data() == expected:
            return edited
    raise StalledError(
        "CannotEdit",
        f"{spell(path[1:])} cannot be set without changing other values, as happens with YAML anchors. "
        "Write that part out in full.",
    )


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text
        as_parsed, _ = json_strings.masked(text)
        self._line_starts = [match.start() for match in _LINE.finditer(as_parsed)]
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def set(self, parent: Node, path: FieldPath, value: Any) -> str:
        key = path[0]
        rest = path[1:]
        child = parent.child(key)
        if child and rest and isinstance(child.value, dict | list):
            return self.set(child, rest, value)
        nested: Any = value
        for part in reversed(rest):
            nested = {part: nested}
        if child and key in parent.keys:
            return self._replace(parent, str(key), child, nested)
        return self._insert(parent, str(key), nested)

    def add(self, top: Node, path: FieldPath, entry: str) -> str:
        parent, spans = self._spans(top, path)
        index = int(path[-1])
        column = spans[0][0] - self._line_start(spans[0][0])
        margin = self._text[spans[0][0] - column : spans[0][0]]
        joint = ", " if parent.is_flow else self._newline + margin
        if index < len(spans):
            return self._text[: spans[index][0]] + entry + joint + self._text[spans[index][0] :]
        at = spans[-1][1] if parent.is_flow else self._line_end(spans[-1][1])
        return self._text[:at] + joint + entry + self._text[at:]

    def append(self, top: Node, path: FieldPath, value: Any) -> str:
        parent, spans = self._spans(top, path)
        if parent.is_flow:
            return self.add(top, path, yaml_json.dumps(value))
        at = self._line_end(spans[-1][1])
        lines = _dashed([value], " " * parent.start.column)
        return self._text[:at] + self._newline.join(["", *lines]) + self._text[at:]

    def remove(self, top: Node, path: FieldPath) -> str:
        parent, spans = self._spans(top, path)
        index = path[-1] if isinstance(path[-1], int) else list(parent.keys).index(path[-1])
        start, end = spans[index]
        has_own_lines = not self._text[self._line_start(start) : start].strip(
            " -" if isinstance(path[-1], int) else " "
        )
        if has_own_lines and not parent.is_flow:
            start = self._line_start(start)
            end = self._line_end(end) + len(self._newline)
        elif index + 1 < len(spans):
            end = spans[index + 1][0]
        elif index:
            start = spans[index - 1][1]
        return self._text[:start] + self._text[end:]

    def _spans(self, parent: Node, path: FieldPath) -> tuple[Node, list[tuple[int, int]]]:
        """The collection that holds the path's last part, and where each of its entries starts and ends."""
        for part in path[:-1]:
            parent = cast(Node, parent.child(part))
        if isinstance(parent.value, dict):
            entries = [(key, parent.value[name]) for name, key in parent.keys.items()]
        else:
            entries = [(item, item) for item in cast(list[Node], parent.value)]
        return parent, [(self._offset(first.start), self._end(last)) for first, last in entries]

    def _end(self, node: Node) -> int:
        """A block collection's own mark lies past the comments after it, and a block scalar's past its line ends."""
        while isinstance(node.value, dict | list) and not node.is_flow:
            node = list(node.value.values())[-1] if isinstance(node.value, dict) else node.value[-1]
        return len(self._text[: self._offset(node.end)].rstrip(_BLANKS))

    def _line_start(self, offset: int) -> int:
        return max(start for start in self._line_starts if start <= offset)

    def _replace(self, parent: Node, key: str, old: Node, value: Any) -> str:
        start = self._text.index(":", self._offset(parent.keys[key].end)) + 1
        end = max(start, self._end(old))
        if parent.is_flow:
            return f"{self._text[:start]} {yaml_json.dumps(value)}{self._text[end:]}"
        line_end = self._line_end(end)
        first, *more = self._block(value, parent.keys[key].start.column)
        lines = [first + self._text[end:line_end], *more]  # a comment stays on the key's line
        above = self._line_starts[parent.keys[key].start.line]
        margin = " " * parent.keys[key].start.column
        rescued = "".join(margin + comment + self._newline for comment in self._comments(old, start, end))
        return (
            self._text[:above] + rescued + self._text[above:start] + self._newline.join(lines) + self._text[line_end:]
        )

    def _comments(self, node: Node, start: int, end: int) -> list[str]:
        """Those between the scalars of a value, and after the header of a block scalar."""
        gaps = []
        for scalar in _scalars(node):
            at = self._offset(scalar.start)
            gaps.append(self._text[start : self._line_end(at) if self._text[at : at + 1] in ("|", ">") else at])
            start = self._offset(scalar.end)
        return re.findall(r"#[^\r\n]*", "\n".join([*gaps, self._text[start:end]]))

    def _insert(self, parent: Node, key: str, value: Any) -> str:
        if parent.is_flow:
            is_json = self._text.lstrip().startswith("{")
            entry = f"{yaml_json.dumps(key) if is_json else _key(key)}: {yaml_json.dumps(value)}"
            if not parent.keys:
                at = self._offset(parent.end) - 1
                return self._text[:at] + entry + self._text[at:]
            at = self._offset(next(iter(parent.keys.values())).start)
            return f"{self._text[:at]}{entry}, {self._text[at:]}"

        anchor = self._anchor(parent)
        indent = anchor.start.column if anchor else parent.start.column
        first, *more = self._block(value, indent)
        entry = self._newline.join([f"{_key(key)}:{first}", *more])
        follows_a_dash = (
            anchor and self._text[self._line_starts[anchor.start.line] : self._offset(anchor.start)].strip()
        )
        if anchor and (anchor.value == "name" or follows_a_dash):
            at = self._line_end(self._offset(anchor.end) if anchor.value == "name" else self._end(parent))
            return f"{self._text[:at]}{self._newline}{' ' * indent}{entry}{self._text[at:]}"
        line = anchor.start.line if anchor else parent.start.line
        # Above the first key's own comments, which stay with it.
        while line and self._text[self._line_starts[line - 1] :].startswith(" " * indent + "#"):
            line -= 1
        at = self._line_starts[line]
        return f"{self._text[:at]}{' ' * indent}{entry}{self._newline}{self._text[at:]}"

    def _anchor(self, parent: Node) -> Node | None:
        """The key that a new one goes next to: below `name`, or else above the first."""
        name = parent.keys.get("name")
        value = parent.child("name")
        return name if name and value and value.end.line == name.start.line else next(iter(parent.keys.values()), None)

    def _block(self, value: Any, indent: int) -> list[str]:
        """What follows a key's colon, and the lines below it."""
        margin = " " * (indent + 2)
        if isinstance(value, _BlockList):
            return ["", *_dashed(list(value), margin)]
        if isinstance(value, dict) and len(value) == 1:
            ((key, inner),) = value.items()
            first, *more = self._block(inner, indent + 2)
            return ["", f"{margin}{_key(key)}:{first}", *more]
        if isinstance(value, str) and _FITS_A_BLOCK.fullmatch(value) and value.replace("\n", "").isprintable():
            return [" |" if value.endswith("\n") else " |-", *(line and margin + line for line in value.splitlines())]
        return [f" {yaml_json.dumps(value)}"]

    def _offset(self, mark: Any) -> int:
        starts = self._line_starts
        return int(starts[mark.line] + mark.column) if mark.line < len(starts) else len(self._text)

    def _line_end(self, offset: int) -> int:
        match = re.compile(r"[\r\n]|\Z").search(self._text, offset)
        assert match
        return match.start()
