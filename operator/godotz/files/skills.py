"""Reads a skill's folder, and its SKILL.md as people save it. What comes out is the same for every harness."""

import codecs
import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from godotz.api.skill_folder import INSTRUCTIONS, MOST_BYTES, MOST_FILES, TOO_LARGE
from godotz.api.values import Json
from godotz.errors import nearest
from godotz.files.documents import MAX_BYTES, Text, Unreadable, parse
from godotz.files.tree import Tree, is_hidden
from godotz.files.writer import to_yaml
from godotz.swarm.run.skills import Skill

_MOST_DEPTH = 12
_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 1024
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_OPENING = re.compile(r"\s*---[^\S\n]*\n")
_CLOSING = re.compile(r"^(---|\.\.\.)[^\S\n]*$\n?", re.MULTILINE)
_PLAIN_VALUE = re.compile(r"^(description|argument-hint|compatibility):[^\S\n]+([^\s|>].*(?:\n[ \t]+\S.*)*)", re.M)


class Room(NamedTuple):
    bytes: int
    files: int
    too_large: str


IN_SPEC = Room(MOST_BYTES, MOST_FILES, TOO_LARGE)
IN_GIT = Room(16 * 2**20, 1024, "a Skill may hold 16 MiB, and 8 MiB in one file; keep the rest in the workspace")


def folder_named(path: str) -> str:
    """People also name a skill by its SKILL.md."""
    path = posixpath.normpath(path)
    return posixpath.normpath(posixpath.dirname(path)) if posixpath.basename(path) == INSTRUCTIONS else path


def read_folder(tree: Tree, folder: str, room: Room = IN_SPEC, within: Sequence[str] = ()) -> dict[str, bytes]:
    """Its links may also lead into the real folders `within`. Raises `Unreadable`."""
    contents: dict[str, bytes] = {}
    size = 0
    top = tree.look(folder)
    if top.names is None:
        raise Unreadable(0, f"is a file; name a folder that has a {INSTRUCTIONS}")
    _require_instructions(top.names)
    for name in _files_below(tree, folder, [top.real_path, *within], room.files):
        raw = tree.read(f"{folder}/{name}")
        contents[name] = content = raw if len(raw) > MAX_BYTES else _normalised(name, raw)
        size += len(content)
        if size > room.bytes or len(content) > MAX_BYTES:
            raise Unreadable(0, f"{name}: {room.too_large}")
        if content.startswith(_LFS_POINTER):
            raise Unreadable(0, f"{name}: is in Git LFS, which is not fetched; commit the file itself")
    return contents


def _files_below(tree: Tree, folder: str, real_folders: list[str], most: int) -> Iterator[str]:
    """A skill is often someone else's, so no link in it may bring in another file of the repository."""
    names = [""]
    files = 0
    for name in names:  # which grows meanwhile
        try:
            place = tree.look(f"{folder}/{name}")
        except Unreadable as error:
            raise Unreadable(0, f"{name}: {error.message}") from None
        if not any(map(PurePosixPath(place.real_path).is_relative_to, real_folders)):
            raise Unreadable(0, f"{name}: is a link that leads out of the skill's folder; put a copy in its place")
        if name.count("/") >= _MOST_DEPTH:
            raise Unreadable(0, f"{name}: is over {_MOST_DEPTH} folders deep, or behind a link in a circle; move it")
        names += [posixpath.join(name, each) for each in place.names or () if not is_left_out(each)]
        files += place.names is None
        if files > most or len(names) > _MOST_DEPTH * most:
            raise Unreadable(0, f"has more than {most} files; keep the rest in the workspace's repository")
        if place.names is None:
            yield name


def is_left_out(name: str) -> bool:
    """What a checkout has and its commit has not would break the Swarm's signature."""
    return is_hidden(name) or name == "__pycache__"


def skill_of(contents: Mapping[str, bytes], known_as: str, is_renamed: bool = False) -> Skill:
    """`known_as` is its entry in `skills`, which with `is_renamed` replaces its own name. Raises `Unreadable`."""
    _require_instructions(list(contents))
    for path in contents:
        _check_path(path, contents)
    files = {path: _normalised(path, content) for path, content in contents.items()}
    fields, body, is_sound = front_matter(files[INSTRUCTIONS].decode())
    name = name_of(None if is_renamed else fields.get("name"), posixpath.basename(folder_named(known_as)))
    description = _description(fields, body)
    if len(description.strip()) > _LONGEST_DESCRIPTION:  # the whole of it is read with the text
        body = f"{description.strip()}\n\n{body}"
        description = description.strip()[: _LONGEST_DESCRIPTION - 1] + "…"
    # Some harnesses pass over a skill without a word if its front matter is not exactly right.
    if not is_sound or (fields.get("name"), fields.get("description")) != (name, description):
        fields = {"name": name} | fields | {"name": name, "description": description}
        files[INSTRUCTIONS] = f"---\n{to_yaml([fields])}---\n{body}".encode()
    return Skill(name, " ".join(description.split()), files)


def name_of(*written: str | None) -> str:
    """The first that can be made a skill's name."""
    return next(filter(None, map(_as_name, written)), "skill")


def clash(names: list[str]) -> str | None:
    """Of one agent's skills, which all go into one folder."""
    twice = next((name for name, uses in Counter(names).items() if uses > 1), None)
    return twice and f"two are named '{twice}'; rename one in its {INSTRUCTIONS}"


def front_matter(text: str) -> tuple[Json, str, bool]:
    """Its fields, the text after it, and whether it is as the format wants it. Raises `Unreadable`."""
    opening = _OPENING.match(text)
    if opening is None:
        return {}, text, False
    closing = _CLOSING.search(text, opening.end())
    if closing is None:
        raise Unreadable(0, f"{INSTRUCTIONS}: its front matter has no end; close it with a line of ---")
    # With the lines above it, so that an error has the right number.
    source = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    try:
        fields = _fields(source)
        is_as_written = [fields] == [document.root.data() for document in parse(source)]
        return fields, text[closing.end() :], is_as_written and opening[0] == closing[0] == "---\n"
    except Unreadable as error:
        try:  # The commonest slip is a description with a colon and no quotes.
            return _fields(_PLAIN_VALUE.sub(_quoted, source)), text[closing.end() :], False
        except Unreadable:
            raise Unreadable(0, f"{INSTRUCTIONS}:{error.line}: its front matter {error.message}") from None


def _quoted(field: re.Match[str]) -> str:
    value = " ".join(field[2].split())
    is_quoted = value[0] in "\"'" and value.endswith(value[0])
    return field[0] if is_quoted else f"{field[1]}: {json.dumps(value, ensure_ascii=False)}"


def _fields(source: str) -> Json:
    for document in parse(source):
        for line, message in document.faults:
            raise Unreadable(line, f"has a fault: {message}")
        if not isinstance(document.root.value, dict):
            raise Unreadable(document.root.line, "is no mapping; write a name: and a description: there")
        fields: Json = document.root.data()
        for field in ("name", "description"):
            node = document.root.child(field)
            if node and not isinstance(node.value, str | None):  # such as `name: 404`
                fields[field] = source[node.start.index : node.end.index].strip()
        return fields
    return {}


def _as_name(written: str | None) -> str:
    return "-".join(re.findall("[a-z0-9]+", (written or "").lower()))[:_LONGEST_NAME].rstrip("-")


def _description(fields: Json, body: str) -> str:
    """Without one, its first line says what it is for, as in Claude Code."""
    description = str(fields.get("description") or "")
    if "description" not in fields and (slip := nearest("description", fields)):
        raise Unreadable(0, f"{INSTRUCTIONS}: its front matter has '{slip}'; did you mean 'description'?")
    if not description.strip():
        description = body.lstrip("# \t\n").partition("\n")[0].strip()[:_LONGEST_DESCRIPTION]
    if not description:
        raise Unreadable(0, f"{INSTRUCTIONS}: is empty; write a description and the instructions")
    return description


def _normalised(path: str, content: bytes) -> bytes:
    """Line ends depend on who checked a file out, and no script starts with a CR or a BOM in its first line."""
    if path == INSTRUCTIONS:
        try:
            text = Text.decode(content).content
        except Unreadable as error:
            raise Unreadable(0, f"{path}: {error.message}") from None
        if "\0" in text:
            raise Unreadable(0, f"{path}: holds a NUL character; remove it, or save the file as UTF-8")
        return re.sub("\r\n?", "\n", text).encode()
    bare = content.removeprefix(codecs.BOM_UTF8)
    is_script_or_prose = bare.startswith(b"#!") or path.endswith((".md", ".sh", ".py"))
    return bare.replace(b"\r\n", b"\n") if is_script_or_prose and b"\0" not in bare else content


def _require_instructions(names: list[str]) -> None:
    if INSTRUCTIONS not in names:
        similar = next((name for name in names if name.upper().startswith(INSTRUCTIONS.upper())), None)
        fix = f"rename {similar}" if similar else "add one, or name the folder of a single skill"
        raise Unreadable(0, f"has no {INSTRUCTIONS}; {fix}")


def _check_path(path: str, contents: Mapping[str, bytes]) -> None:
    parts = path.split("/")
    is_spelt_well = not re.search("[\x00-\x1f\ud800-\udfff]", path) and not {"", ".", ".."} & set(parts)
    if not is_spelt_well or len(parts) > _MOST_DEPTH or any(len(part.encode()) > 255 for part in parts):
        raise Unreadable(0, f"{path!a} is not a path inside the folder, such as scripts/check.sh; rename it")
    if folder := next((str(each) for each in PurePosixPath(path).parents if str(each) in contents), None):
        raise Unreadable(0, f"{folder} is both a file and a folder; rename one")
