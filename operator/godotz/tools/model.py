"""What the gates learn about a Tool, step by step."""

import json
import re
from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple, Self

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pydantic import Field, PlainSerializer
from semver import Version as SemanticVersion

from godotz.api.tool import ToolSpec
from godotz.api.values import Json, digest
from godotz.common.versioned import FrozenModel
from godotz.errors import StalledError
from godotz.sandbox.permissions import Permissions

Ecosystem = Literal["npm", "PyPI"]
Gate = Literal["Evaluated", "Scanned", "Sandboxed"]
GATES: tuple[Gate, ...] = ("Evaluated", "Scanned", "Sandboxed")


class Package(NamedTuple):
    ecosystem: Ecosystem
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}{'@' if self.ecosystem == 'npm' else '=='}{self.version}"


class Source(FrozenModel):
    """The part of a Tool's spec that decides its dependency tree."""

    package: Package
    extras: str
    registry: str | None
    resolved_before: str | None

    @classmethod
    def of(cls, spec: ToolSpec) -> Self | None:
        """None for a url or a script. Raises `StalledError` unless the version is one exact version."""
        if spec.npm:
            name, _, version = spec.npm[1:].partition("@")
            package = Package("npm", spec.npm[0] + name, version)
            extras = ""
            is_pinned = SemanticVersion.is_valid(version)
        elif spec.pypi:
            match = re.fullmatch(r"([-\w.]+)(\[.*\])?(?:==|@)?(.*)", spec.pypi)
            assert match
            package = Package("PyPI", canonicalize_name(match[1]), match[3])
            extras = match[2] or ""
            is_pinned = _is_python_version(match[3])
        else:
            return None
        if not is_pinned:
            example = package._replace(version="1.2.3")
            raise StalledError("Unpinned", f"'{spec.npm or spec.pypi}' is not one exact version; write it as {example}")
        return cls(package=package, extras=extras, registry=spec.registry, resolved_before=spec.resolved_before)


def _is_python_version(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return True


class Lock(FrozenModel):
    source: Source
    packages: list[Package]
    file: str
    """package-lock.json, or requirements with hashes."""
    digest: str
    """Of every package's name, version and content, whichever mirror serves them."""


class Finding(FrozenModel):
    gate: Gate
    reason: str
    message: str
    id: str | None = None
    """Under which the gate's trustedTools can accept it."""
    denies: bool = True
    aliases: list[frozenset[str]] = Field(default_factory=list, exclude=True)
    """Other ways to accept it, each by listing all of its ids. Only advisories have any, and those are not stored."""

    def is_accepted_by(self, accept: Collection[str]) -> bool:
        return self.id in accept or any(ids.issubset(accept) for ids in self.aliases)

    def __str__(self) -> str:
        return f"{self.id}: {self.message}" if self.id else self.message


class Function(FrozenModel):
    name: str
    description: str
    parameters: Json


class Answer(NamedTuple):
    text: str
    is_error: bool = False


class Refusal(StalledError):
    """A remote agent has understood a request, and said no."""


class Unanswered(StalledError):
    """A request to a remote agent has had no usable answer. The next one may."""


class Description(FrozenModel):
    functions: list[Function]
    denials: dict[str, str]
    """The hosts that it tried to reach while starting and was denied."""
    card: Json | None = None
    """Of an A2A agent."""

    @property
    def digest(self) -> str:
        ordered = sorted(self.functions, key=lambda function: function.name)
        # As text, since a schema may hold numbers that have no canonical form.
        texts = [function.model_dump_json() for function in ordered]
        # An agent's one function is made from its card, in words that a later release may change.
        return digest(texts if self.card is None else [json.dumps(self.card, sort_keys=True)])


class Launch(FrozenModel):
    """All that a worker needs to start a Tool."""

    name: str
    spec: Annotated[ToolSpec, PlainSerializer(ToolSpec.as_written)]
    lock: Lock | None
    permissions: Permissions
    registry_network: list[str]
    """What the installer may reach, if the Tool names a registry of its own."""

    @property
    def digest(self) -> str:
        return tool_digest(self.spec, self.lock)


def tool_digest(spec: ToolSpec, lock: Lock | None) -> str:
    """Covers arguments, variables and permissions as well as code, so none of them can change unsigned."""
    written = {field: value for field, value in spec.as_written().items() if field != "serial"}
    return digest({"version": 1, "spec": written, "packages": lock.digest if lock else None})
