"""The optional groups of packages that pyproject.toml declares: whether one is installed, and how to add it."""

import importlib.util
import shlex
import sys
from enum import StrEnum
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from godotz.errors import StalledError


class Extra(StrEnum):
    GATEWAY = "gateway"
    CODEGRAPH = "codegraph"
    DEMO = "demo"
    POSTGRES = "postgres"
    NATS = "nats"
    AWS = "aws"
    EVOLVE = "evolve"
    SERVE = "serve"

    @property
    def requirements(self) -> list[Requirement]:
        wanted = [each for each in declared() if each.marker and each.marker.evaluate({"extra": self.value})]
        for requirement in wanted:
            requirement.marker = None
        return wanted

    @property
    def is_installed(self) -> bool:
        """By version, since the environment may hold another LiteLLM than the pinned one."""
        return all(map(_is_met, self.requirements))

    @property
    def install_command(self) -> str:
        """It names the packages and never godotz, which on PyPI would be a stranger's."""
        return shlex.join([*installer(), *map(str, self.requirements)])

    def require(self) -> None:
        if not self.is_installed:
            raise StalledError(
                "MissingExtra",
                f"{_PURPOSES[self]} needs godotz's extra '{self}', which is not installed. Run: {self.install_command}",
            )


_PURPOSES = {
    Extra.GATEWAY: "The gateway",
    Extra.CODEGRAPH: "The code graph",
    Extra.DEMO: "Converting the small model",
    Extra.POSTGRES: "An audit trail in PostgreSQL",
    Extra.NATS: "NATS_URL",
    Extra.AWS: "An object store with AWS_PROFILE",
    Extra.EVOLVE: "The search for better prompts",
    Extra.SERVE: "Serving or calling agents over A2A and AG-UI",
}


def declared() -> list[Requirement]:
    """Those of an extra have a marker."""
    try:
        return [Requirement(line) for line in metadata.requires("godotz") or ()]
    except metadata.PackageNotFoundError:  # the flake runs the bare source, beside every locked package
        return []


def installer() -> list[str]:
    """An environment without pip is most likely uv's, so uv has the user's index settings."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    return ["uv", "pip", "install", "--python", sys.executable]


def folder_of(distribution: str) -> Path:
    """Where it is installed, for a Python that does not have this one's search path."""
    return Path(str(metadata.distribution(distribution).locate_file(""))).absolute()


def _is_met(requirement: Requirement) -> bool:
    try:
        return requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False
