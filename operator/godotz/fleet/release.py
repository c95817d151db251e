"""What one node should run: a revision's output, and the settings that go with it over ssh."""

import hashlib
import shlex
from dataclasses import dataclass, field

from godotz.api.values import short_hash
from godotz.fleet.host import Report

_SHORTEST_REDACTED = 8
_MASK = "[a secret]"


@dataclass(frozen=True)
class Release:
    revision: str
    output: str
    variables: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @property
    def settings(self) -> str:
        return "".join(f"{name}={shlex.quote(value)}\n" for name, value in sorted(self.variables.items()))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.settings.encode()).hexdigest()

    @property
    def id(self) -> str:
        return short_hash([self.revision, self.output, self.digest], 16)

    def stamp(self, path: str) -> str:
        return f"{self.revision} {self.output} {path}"

    def is_on(self, report: Report) -> bool:
        """Whether the node runs the very path that was built for this, with these settings."""
        return bool(report.path) and (report.stamp, report.settings) == (self.stamp(report.path), self.digest)

    def redact(self, text: str) -> str:
        """The node sends a log's last lines, each cut short, so parts of a secret count too."""
        parts = {line.strip() for secret in self.secrets for line in secret.splitlines()}
        for part in sorted((each for each in parts if len(each) >= _SHORTEST_REDACTED), key=len, reverse=True):
            text = "\n".join(_without(part, line) for line in text.split("\n"))
        return text


def _without(secret: str, line: str) -> str:
    line = line.replace(secret, _MASK)
    starts = range(len(line) - _SHORTEST_REDACTED + 1)
    return next((line[:start] + _MASK for start in starts if secret.startswith(line[start:])), line)
