"""A skill in the Agent Skills format, as a run keeps it and as a prompt names it."""

import hashlib
import io
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from godotz.swarm.run.grant import READ_SKILL, GrantedSkill, Step

IN_SANDBOX = "/opt/agent/skills"
"""Where a command and the built-in tools find an agent's skills. A harness has them in its home."""


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    files: dict[str, bytes]
    """By their paths in its folder."""

    @cached_property
    def archive(self) -> bytes:
        """The same files give the same bytes."""
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w", encoding="utf-8") as archive:
            for path, content in sorted(self.files.items()):
                member = tarfile.TarInfo(path)
                member.size = len(content)
                member.mode = 0o755 if is_program(path, content) else 0o644
                archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()

    @property
    def granted(self) -> GrantedSkill:
        digest = hashlib.sha256(self.archive).hexdigest()
        return GrantedSkill(name=self.name, description=self.description, archive=digest)


def listing(step: Step) -> str:
    """All that the built-in loop's prompt has of its skills. Empty if it has none."""
    if READ_SKILL not in step.built_in_tools:
        return ""
    lead = f"You have these skills. When one fits the work, read it with {READ_SKILL} first, and follow it."
    if "shell" in step.built_in_tools:
        lead += f" The shell finds a skill's scripts and other files in {IN_SANDBOX}/NAME, which is read-only."
    return "\n".join([lead, *(f"- {skill.name}: {skill.description}" for skill in step.skills)])


def is_program(path: str, content: bytes) -> bool:
    """Not by its mode, which a ConfigMap lacks and which differs between checkouts."""
    return content.startswith((b"#!", b"\x7fELF")) or path.startswith(("scripts/", "bin/")) or path.endswith(".sh")


def path_of_key(key: str) -> str:
    """A ConfigMap's key cannot hold a slash, so two dots stand for one."""
    return key.replace("..", "/")


def unpacked(archive: bytes) -> Iterator[tuple[str, bytes, int]]:
    """Each file's path, content and mode."""
    with tarfile.open(fileobj=io.BytesIO(archive), encoding="utf-8") as opened:
        for member in opened:
            if file := opened.extractfile(member):
                yield member.name, file.read(), member.mode
