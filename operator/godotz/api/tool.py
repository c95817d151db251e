from typing import Annotated, Literal

from pydantic import Field

from godotz.api.base import Column, Resource, Rule, Spec, Status
from godotz.api.values import (
    Endpoint,
    Environment,
    FreeForm,
    HttpUrl,
    ObjectName,
    VariableName,
    matching,
    published,
)

_NPM = r"(@[a-z0-9][-a-z0-9._]*/)?[a-z0-9][-a-z0-9._]*(@[-0-9A-Za-z.+^~*<>=]+)?"
_PYPI = r"[A-Za-z0-9][-A-Za-z0-9._]*(\[[-A-Za-z0-9._,]+\])?((@|[=<>!~]=?)[-0-9A-Za-z.+!*,<>=]+)?"
_COMMAND = r"[A-Za-z0-9_][-A-Za-z0-9._]*"
_DATE = r"20[0-9]{2}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T00:00:00Z"

NpmPackage = Annotated[str, published(_NPM, 300), matching(_NPM, "an npm package such as @scope/server@1.2.3")]
PyPiPackage = Annotated[str, published(_PYPI, 300), matching(_PYPI, "a PyPI package such as server==1.2.3")]
Command = Annotated[str, published(_COMMAND, 128), matching(_COMMAND, "the name of one of the package's commands")]
Midnight = Annotated[str, published(_DATE, 20), matching(_DATE, "a midnight such as 2026-06-01T00:00:00Z")]


def _only_with(field: str, *sources: str) -> Rule:
    return Rule(
        f"{field} is only for {' and '.join(sources)} tools; remove it",
        f"!has(self.{field}) || {' || '.join(f'has(self.{source})' for source in sources)}",
        lambda spec: field not in (written := spec.as_written()) or any(source in written for source in sources),
        field=field,
    )


class ToolSpec(Spec):
    npm: NpmPackage | None = None
    """An MCP server from npm, as name@version."""
    pypi: PyPiPackage | None = None
    """An MCP server from PyPI, as name==version."""
    url: HttpUrl | None = None
    """An MCP server over streamable HTTP. Or, with protocol, an A2A agent or its card."""
    script: str | None = Field(None, min_length=1, max_length=200_000)
    """A plug-in: Python, or another language by its #! line. It gets its arguments as JSON on standard input,
    and prints its result. Or the path of a .py, .sh or .js file that GitSource and omc read beside the YAML."""

    args: list[Annotated[str, Field(max_length=4096)]] = Field(default_factory=list, max_length=64)
    """Arguments of the server or script."""
    command: Command | None = None
    """Which of the package's commands to start. Absent: its only one, or the one named like the package."""
    registry: HttpUrl | None = None
    """An npm registry or Python index in place of the public one. The Sandbox must allow its host."""
    resolved_before: Midnight | None = None
    """Takes only dependencies published before this time, so that every cluster arrives at the same digest."""
    protocol: Literal["MCP", "A2A"] | None = None
    """What the server at url speaks. Absent: MCP."""
    headers: dict[str, Annotated[str, Field(max_length=4096)]] = Field(default_factory=dict, max_length=32)
    """HTTP headers for url. {{secrets.NAME}} stands for one of its secrets."""
    description: str | None = Field(None, max_length=10_000)
    """What the model is told that the script does."""
    parameters: FreeForm | None = None
    """A JSON Schema for the script's arguments. Absent: any object."""

    needs_approval: bool = False
    """Makes each call wait for a person, whichever Swarm makes it. The trusted digest covers this."""
    sandbox: ObjectName = "default"
    """The Sandbox that it is checked under. A Swarm's own Sandbox must permit it too."""
    network: list[Endpoint] | None = Field(None, max_length=256)
    """The hosts that it may reach, within the Sandbox's. Absent: its url's, or else all of the Sandbox's."""
    secrets: list[VariableName] = Field(default_factory=list, max_length=64)
    """Keys of Secrets in its namespace, within the Sandbox's. It gets them as variables; agents do not."""
    env: Environment = Field(default_factory=dict)
    """Its variables. It sees none of a Swarm's."""

    rules = (
        Rule(
            "a Tool has one source; set exactly one of npm, pypi, url and script",
            "[has(self.npm), has(self.pypi), has(self.url), has(self.script)].exists_one(set, set)",
            lambda spec: sum(map(bool, (spec.npm, spec.pypi, spec.url, spec.script))) == 1,
        ),
        _only_with("args", "npm", "pypi", "script"),
        _only_with("env", "npm", "pypi", "script"),
        _only_with("command", "npm", "pypi"),
        _only_with("registry", "npm", "pypi"),
        _only_with("resolvedBefore", "npm", "pypi"),
        _only_with("protocol", "url"),
        _only_with("headers", "url"),
        _only_with("description", "script"),
        _only_with("parameters", "script"),
    )

    @property
    def is_agent(self) -> bool:
        return self.protocol == "A2A"


def is_script_path(script: str) -> bool:
    return len(script.split()) == 1 and script.strip().endswith((".py", ".sh", ".js"))


class ToolStatus(Status):
    digest: str | None = None
    """Of the spec and the whole dependency tree. The gate's trustedTools must list it."""
    descriptions: str | None = None
    """Digest of what the tool tells models about itself."""
    functions: list[str] | None = None
    """What agents can call."""


class Tool(Resource):
    """An MCP server, a remote A2A agent or a script that agents may call once it has passed three gates. Each
    gate's verdict is a condition: Evaluated, Scanned and Sandboxed."""

    namespaced = True
    max_name_length = 63
    columns = (Column("Digest", ".status.digest"),)

    spec: ToolSpec
    """What it is, and what it needs."""
    status: ToolStatus = Field(default_factory=ToolStatus)
    """The three verdicts."""
