"""Whether a Skill may be given to agents: its files, the gate's scan of its text, and what its signature covers."""

import re
from collections.abc import Iterator, Mapping
from typing import Self

from godotz.api.securitygate import SecurityGateSpec
from godotz.api.skill import SkillSpec
from godotz.api.skill_folder import MOST_BYTES
from godotz.common.versioned import FrozenModel
from godotz.errors import StalledError
from godotz.files.documents import Unreadable
from godotz.files.skills import skill_of
from godotz.swarm.run.grant import GrantedSkill, TrustedSkill
from godotz.swarm.run.skills import Skill
from godotz.tools import poisoning
from godotz.tools.gates import trusted_entry
from godotz.tools.model import Finding, Function

_FENCE = re.compile(r"([ \t>]*)(`{3,}|~{3,})")
# A backtick that is escaped, or one of several, opens no such span.
_CODE_SPAN = re.compile(r"\\.|``+|(`[^`]+`(?!`))")


class Examined(FrozenModel):
    """All that is needed of a Skill's files to decide on it."""

    granted: GrantedSkill
    files: int
    findings: list[Finding]

    @classmethod
    def of(cls, folder: Skill) -> Self:
        first_of_each: dict[str | None, Finding] = {}
        for finding in _scanned(folder):
            first_of_each.setdefault(finding.id, finding)
        return cls(granted=folder.granted, files=len(folder.files), findings=list(first_of_each.values()))

    @property
    def digest(self) -> str:
        return f"sha256:{self.granted.archive}"

    def trusted_as(self, name: str) -> TrustedSkill:
        return TrustedSkill(name=name, digest=self.digest, findings=self.findings)

    def objection(self, name: str, gate: SecurityGateSpec) -> str | None:
        """`name` is the Skill's."""
        denied = denials(self.trusted_as(name), gate)
        if not denied:
            return None
        accept = ", ".join(finding.id or "" for finding in self.findings)
        remedy = (
            f'If that is harmless, add {{name: {name}, digest: "{self.digest}", accept: [{accept}]}} to the '
            "SecurityGate's trustedTools, and sign the gate."
        )
        return "\n".join([*map(str, denied), remedy])


def denials(skill: TrustedSkill, gate: SecurityGateSpec) -> list[Finding]:
    entry = trusted_entry(gate, skill.name, skill.digest)
    return [finding for finding in skill.findings if not (entry and finding.is_accepted_by(entry.accept))]


def examine(name: str, contents: Mapping[str, bytes]) -> tuple[Skill, Examined]:
    """Raises `Unreadable`."""
    folder = skill_of(contents, name, is_renamed=True)
    return folder, Examined.of(folder)


def examine_files(name: str, spec: SkillSpec) -> tuple[Skill, Examined]:
    contents = spec.contents
    if sum(map(len, contents.values())) > MOST_BYTES:
        raise StalledError(
            "InvalidSpec", "files: they may hold 512 KiB together; put them in a repository, and set git"
        )
    try:
        return examine(name, contents)
    except Unreadable as error:
        raise StalledError("InvalidSpec", f"files: {error.message}") from None


def check_pinned(spec: SkillSpec, must_be_signed: bool) -> None:
    if must_be_signed and spec.git and not spec.git.is_pinned:
        raise StalledError(
            "Unpinned",
            f"git.ref: Skills must be signed, and '{spec.git.ref}' could move afterwards. Give the full id of its "
            "commit, and sign the Skill.",
        )


def _scanned(folder: Skill) -> Iterator[Finding]:
    """Its scripts are not read, since they can do nothing that the agent cannot."""
    texts = [("description", folder.description)]
    texts += [
        (path, _without_quoted_markup(content.decode(errors="replace")))
        for path, content in sorted(folder.files.items())
        if path.lower().endswith(".md")
    ]
    for name, text in texts:
        yield from poisoning.findings([Function(name=name, description=text, parameters={})])


def _without_quoted_markup(markdown: str) -> str:
    """People see the markup in a sample of code, so it hides nothing there."""
    lines = []
    fence = margin = ""
    for line in markdown.split("\n"):
        marker = found[2] if (found := _FENCE.match(line)) else ""
        # A sample also ends with the list item or the quotation that it is in.
        if fence and (line.startswith(margin) or line.rstrip() == margin.rstrip()):
            lines.append(_plain(line))
            fence = "" if marker.startswith(fence) and line.rstrip().endswith(marker) else fence
        else:
            lines.append(_CODE_SPAN.sub(lambda span: _plain(span[0]) if span[1] else span[0], line))
            margin, fence = found.groups() if found and "`" not in line[found.end() :] else ("", "")
    return "\n".join(lines)


def _plain(code: str) -> str:
    return code.replace("<", "(")
