"""What a preset is told about an agent, and what it answers. Plain data, with no I/O."""

import platform
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from godotz.api.values import Json
from godotz.common.binaries import TOOL_RUNTIME

MCP_SERVER = "godotz"
"""The name under which a harness knows the agent's Tools."""

INSTALLED_AT = "/opt/harness"
MODULES = f"{INSTALLED_AT}/node_modules"
NODE = f"{TOOL_RUNTIME}/bin/node"
"""By its path, since the Sandbox's toolchain may put another on PATH."""
CPU = "arm64" if platform.machine() == "aarch64" else "x64"
"""As npm names it. No install script runs, so a preset starts the program in its platform's package."""

_WRITES_AT_LENGTH = re.compile(r"claude|gpt-[5-9]|gemini-(2\.5|[3-9])")
# Such a model's own maximum would reserve most of a default budget.
_LONG_REPLY_TOKENS = 32_000


@dataclass(frozen=True)
class Settings:
    url: str
    """Of the gateway, as the sandbox sees it, without /v1."""
    key: str
    model: str
    """The provider's own name for the route's model, by which a harness picks its prompts and tools. Whatever model
    a request names, it goes to the agent's route."""
    protocol: str
    """That the route relays: chat, responses, messages or gemini. Any other is translated."""
    context_tokens: int
    output_tokens: int
    asks_before: frozenset[str] = frozenset()
    """`shell` and `edit`, if the harness must request permission for each such call."""
    mcp_url: str | None = None
    """Of the agent's Tools, if it has any. It takes the key as a bearer token."""
    is_reviewer: bool = False
    """Then it must load no instructions from the workspace, since the work under review may have changed them."""

    @property
    def reply_tokens(self) -> int:
        """What to ask for: enough to reason and then write a long file. The gateway caps it at the route's limit."""
        is_large = _WRITES_AT_LENGTH.search(self.model) and self.context_tokens >= 4 * _LONG_REPLY_TOKENS
        return max(self.output_tokens, _LONG_REPLY_TOKENS if is_large else 0)


@dataclass(frozen=True)
class Launch:
    command: list[str]
    """It speaks the Agent Client Protocol on its standard input and output."""
    environment: dict[str, str] = field(default_factory=dict)
    home_files: dict[str, str] = field(default_factory=dict)
    """By their paths in the home folder. They are written again at each start."""
    system_files: dict[str, str] = field(default_factory=dict)
    """By their absolute paths. The agent cannot change them."""
    skills_folder: str = ".agents/skills"
    """In the home folder."""
    mode: str | None = None
    """The session mode to switch to."""
    session_meta: Json | None = None
    """Sent as `_meta` when a session is made or loaded."""
    client_capabilities: Json = field(default_factory=dict)
    """Those that the worker declares for this harness alone."""
    needs_title: bool = False
    """True if it would pay a model to name a session that has no title."""
    takes_mcp_servers: bool = True
    """False if its files name the server, because it ignores those that come with a session."""
    log_seconds: float = 0
    """How long after it has called its model its session's log may still lack the last tool call."""
    has_plugin: bool = False
    """True if a plugin posts its tool calls to the worker, which then ignores those of the protocol."""


@dataclass(frozen=True)
class Preset:
    packages: dict[str, str]
    """The tested versions of its npm packages. NAME@VERSION replaces the first."""
    launch: Callable[[Settings], Launch]
    omitted: tuple[str, ...] = ()
    """Patterns for the names of optional packages that it does not need, such as a second copy of its program."""
    excluded_tools: tuple[str, ...] = ()
    """Its own that are turned off, if that hides an MCP server's tool of the same name too."""
    skills_share: float | None = None
    """Of the context window, beyond which it cuts skills' descriptions, if no setting lifts that."""

    @property
    def package(self) -> str:
        return next(iter(self.packages))

    @property
    def version(self) -> str:
        return self.packages[self.package]
