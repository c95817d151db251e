"""The grant: everything that a run may do, frozen and sealed by the operator. Workers act on nothing else."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta

from pydantic import Field

from godotz.api.swarm import BUILT_IN_TOOLS, Agent, Delivery, Role, SwarmSpec, WorkspaceRepository
from godotz.api.values import Isolation, Json, digest, short_hash
from godotz.sandbox.permissions import Permissions
from godotz.stored import Data, Stored
from godotz.swarm.graph import Graph, Output
from godotz.swarm.panels import panels, waits_for
from godotz.swarm.protocol import Node, Outline, Panel
from godotz.swarm.templates import references
from godotz.tools.model import Description, Function, Launch
from godotz.trust.seal import Seal

# Editing these starts no run, and supersedes none.
_OPERATIONAL_FIELDS = ("suspend", "serial", "historyLimit", "notify")


class Step(Data):
    """An agent with its defaults filled in and its references resolved."""

    node: Node
    role: Role
    alias: str | None
    """None for a command that has no route."""
    prompt: str | None
    inputs: list[Output]
    outputs: list[str]
    output_schema: Json | None
    isolation: Isolation
    cmd: str | None
    permissions: Permissions | None
    """Of its command or built-in tools."""
    tools: list[str]
    built_in_tools: list[str]
    judges: list[str]
    """The agents whose work it gives a score."""
    checks_schema_only: bool


class GrantedWorkspace(Data):
    repository: WorkspaceRepository
    commit: str
    archive: str
    setup: str | None
    permissions: Permissions
    """Of the setup."""


class GrantedTool(Data):
    digest: str
    launch: Launch
    description: Description
    described_by: str
    """The job whose result the descriptions are. A worker that meets others reports them there."""


class Grant(Stored):
    spec_digest: str
    work_digest: str
    """Of the spec without its budget. A retry must have the same."""
    input: Json
    steps: dict[str, Step]
    sandbox: str | None
    tools: dict[str, GrantedTool]
    panels: list[Panel]
    workspace: GrantedWorkspace | None
    deliver: Delivery | None
    key_id: str
    token: str = Field(repr=False)
    nano_usd: int
    tokens: int
    tool_calls: int
    seconds: int
    issued_at: datetime

    @property
    def is_sandboxed(self) -> bool:
        return any(step.permissions or step.tools for step in self.steps.values())

    @property
    def permissions(self) -> list[Permissions]:
        held = [step.permissions for step in self.steps.values()] + [
            tool.launch.permissions for tool in self.tools.values()
        ]
        return list(filter(None, [*held, self.workspace.permissions if self.workspace and self.is_sandboxed else None]))

    def holds_secret(self, content: bytes) -> bool:
        return any(permissions.redact(content, self.token) != content for permissions in self.permissions)

    def functions(self, step: Step) -> dict[str, tuple[GrantedTool, Function]]:
        """By the name that the model calls: the function's own, unless two of the agent's tools share it."""
        offered = [
            (self.tools[name], function) for name in step.tools for function in self.tools[name].description.functions
        ]
        uses = Counter([*step.built_in_tools, *(_callable(function.name) for _, function in offered)])
        return {
            _callable(
                function.name if uses[_callable(function.name)] == 1 else f"{tool.launch.name}_{function.name}"
            ): (tool, function)
            for tool, function in offered
        }

    @property
    def deadline(self) -> datetime:
        return self.issued_at + timedelta(seconds=self.seconds)

    @property
    def outline(self) -> Outline:
        return Outline([step.node for step in self.steps.values()], self.seconds, self.tool_calls, self.panels)


def _callable(name: str) -> str:
    """As providers want a function's name."""
    plain = re.sub(r"[^-A-Za-z0-9_]", "_", name)
    return plain if len(plain) <= 64 else f"{plain[:55]}_{short_hash(name, 8)}"


def spec_digest(spec: SwarmSpec) -> str:
    return digest({field: value for field, value in spec.as_written().items() if field not in _OPERATIONAL_FIELDS})


def run_token(seal: Seal, run_id: str) -> str:
    """Derived, so that it can be revoked from the run's name alone."""
    return "sk-godotz-run-" + seal.derive(f"token of {run_id}").hex()


def freeze(
    spec: SwarmSpec,
    aliases: Mapping[str, str],
    prompts: Mapping[str, str | None],
    permissions: Mapping[str, Permissions],
) -> dict[str, Step]:
    """The mappings are by agent."""
    graph = Graph(spec)
    all_panels = panels(spec, graph)
    judged = {member: panel.subjects for panel in all_panels for member in panel.members}
    sharers = {agent.id: len(agents) for agents in graph.slices().values() for agent in agents}
    return {
        agent.id: Step(
            node=Node(
                id=agent.id,
                deps=waits_for(agent, all_panels, graph),
                item_sources=list(graph.item_sources(agent)),
                slice_start=agent.slice or 0,
                slice_step=sharers.get(agent.id, 1),
                max_concurrency=agent.max_concurrency or spec.defaults.max_concurrency,
                timeout_seconds=agent.timeout_seconds or spec.defaults.timeout_seconds,
                is_command=bool(agent.cmd),
                edits=graph.edits(agent),
                ancestors=[a.id for a in spec.agents if a.id in graph.ancestors[agent.id] and graph.edits(a)],
                reviews_whole=agent.effective_role == "verifier"
                and bool(agent.cmd)
                and "item" not in references(agent.cmd or ""),
            ),
            role=agent.effective_role,
            alias=aliases.get(agent.id),
            prompt=prompts[agent.id],
            inputs=_inputs(agent, judged.get(agent.id, []), graph),
            outputs=agent.output_names,
            output_schema=agent.schema_,
            isolation=agent.isolation or spec.defaults.isolation,
            cmd=agent.cmd,
            permissions=permissions.get(agent.id),
            tools=agent.gated_tools,
            built_in_tools=[name for name in BUILT_IN_TOOLS if name in agent.tools],
            judges=judged.get(agent.id, []),
            checks_schema_only=agent.checks_schema_only,
        )
        for agent in spec.agents
    }


def _inputs(agent: Agent, subjects: list[str], graph: Graph) -> list[Output]:
    """A reviewer that names no inputs sees the work, also when it depends on it only through other reviewers."""
    reviewed = [output for id_ in subjects if agent.inputs is None for output in graph.outputs_of(graph.agents[id_])]
    return list(dict.fromkeys([*reviewed, *graph.inputs_of(agent)]))
