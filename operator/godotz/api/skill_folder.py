"""A skill's folder as it travels inside a Swarm's spec, where the Swarm's signature covers it."""

import base64
import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from godotz.api.base import Model, Rule
from godotz.api.values import SUBDOMAIN, matching, published

INSTRUCTIONS = "SKILL.md"
MOST_SKILLS = 1024
MOST_FOLDERS = 64
MOST_FILES = 256
# A signed spec is kept in a ConfigMap, which holds 1 MiB, and base64 adds a third.
MOST_BYTES = 512 * 2**10
TOO_LARGE = "a Swarm's skill folders may hold 512 KiB together; keep large files in the workspace's repository"

_PATH = r"[^/\\\n]+/[^\\\n]*"
_PATTERN = r"[-a-z0-9.]*\*[-a-z0-9.*]*"
_NAME_OR_PATH = f"{SUBDOMAIN}|{_PATTERN}|{_PATH}"
SkillPath = Annotated[str, published(_PATH, 253), matching(_PATH, "a relative path such as skills/house-style")]
SkillReference = Annotated[
    str,
    published(_NAME_OR_PATH, 253),
    matching(_NAME_OR_PATH, "a Skill's or ConfigMap's name, a pattern such as team-*, or a folder's relative path"),
]
# JSON spells these with six characters each.
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def is_skill_path(skill: str) -> bool:
    return "/" in skill


def is_skill_pattern(skill: str) -> bool:
    return "*" in skill and not is_skill_path(skill)


def _base64(files: dict[str, str]) -> dict[str, str]:
    for path, encoded in files.items():
        try:
            base64.b64decode(encoded, validate=True)
        except ValueError:
            raise ValueError(f"{path!r} is not in base64; encode it, or move it to files") from None
    return files


BinaryFiles = Annotated[dict[str, str], Field(max_length=MOST_FILES), AfterValidator(_base64)]


class SkillFolder(Model):
    path: SkillPath
    """As it is written in an agent's skills."""
    files: dict[str, str] = Field(max_length=MOST_FILES)
    """SKILL.md and the other texts, by their paths in the folder."""
    binary_files: BinaryFiles = Field(default_factory=dict)
    """The files that are not text, in base64."""

    rules = (
        Rule(
            f"a skill needs a {INSTRUCTIONS}; add it as text",
            f"'{INSTRUCTIONS}' in self.files",
            lambda folder: INSTRUCTIONS in folder.files,
            field="files",
        ),
    )

    @classmethod
    def of(cls, path: str, contents: Mapping[str, bytes]) -> Self:
        return cls.parse({"path": path} | as_fields(contents))

    @property
    def contents(self) -> dict[str, bytes]:
        return contents_of(self.files, self.binary_files)


def as_fields(contents: Mapping[str, bytes]) -> dict[str, dict[str, str]]:
    """`files`, and `binaryFiles` if there are any."""
    texts = {name: each.decode() for name, each in contents.items() if name == INSTRUCTIONS or _is_text(each)}
    others = {name: base64.b64encode(content).decode() for name, content in contents.items() if name not in texts}
    return {"files": texts} | ({"binaryFiles": others} if others else {})


def contents_of(texts: Mapping[str, str], encoded: Mapping[str, str]) -> dict[str, bytes]:
    decoded = {name: base64.b64decode(content) for name, content in encoded.items()}
    return decoded | {name: text.encode(errors="replace") for name, text in texts.items()}


def _is_text(content: bytes) -> bool:
    return not _CONTROL.search(content) and content.decode(errors="replace").encode() == content
