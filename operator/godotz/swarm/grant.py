"""The grant: everything that a run may do, frozen and sealed by the operator. Workers act on nothing else."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from pydantic import Field

from godotz.api.swarm import Role, SwarmSpec
from godotz.api.values import Json, digest
from godotz.stored import Data, Stored
from godotz.swarm.graph import Graph, Output
from godotz.swarm.protocol import Node, Outline
from godotz.trust.seal import Seal

# Editing these starts no run, and supersedes none.
_OPERATIONAL_FIELDS = ("suspend", "serial", "historyLimit")


class Step(Data):
    """An agent with its defaults filled in and its references resolved."""

    node: Node
    role: Role
    alias: str
    prompt: str | None
    inputs: list[Output]
    output: str
    output_schema: Json | None


class Grant(Stored):
    spec_digest: str
    input: Json
    steps: dict[str, Step]
    key_id: str
    token: str = Field(repr=False)
    nano_usd: int
    tokens: int
    seconds: int
    issued_at: datetime

    @property
    def deadline(self) -> datetime:
        return self.issued_at + timedelta(seconds=self.seconds)

    @property
    def outline(self) -> Outline:
        return Outline([step.node for step in self.steps.values()], self.seconds)


def spec_digest(spec: SwarmSpec) -> str:
    return digest({field: value for field, value in spec.as_written().items() if field not in _OPERATIONAL_FIELDS})


def run_token(seal: Seal, run_id: str) -> str:
    """Derived, so that it can be revoked from the run's name alone."""
    return "sk-godotz-run-" + seal.derive(f"token of {run_id}").hex()


def freeze(spec: SwarmSpec, aliases: Mapping[str, str], prompts: Mapping[str, str | None]) -> dict[str, Step]:
    """`aliases` and `prompts` are by agent."""
    graph = Graph(spec)
    sharers = {agent.id: len(agents) for agents in graph.slices().values() for agent in agents}
    return {
        agent.id: Step(
            node=Node(
                id=agent.id,
                deps=agent.deps,
                item_sources=list(graph.item_sources(agent)),
                slice_start=agent.slice or 0,
                slice_step=sharers.get(agent.id, 1),
                max_concurrency=agent.max_concurrency or spec.defaults.max_concurrency,
                timeout_seconds=agent.timeout_seconds or spec.defaults.timeout_seconds,
            ),
            role=agent.effective_role,
            alias=aliases[agent.id],
            prompt=prompts[agent.id],
            inputs=graph.inputs_of(agent),
            output=agent.output,
            output_schema=agent.schema_,
        )
        for agent in spec.agents
    }
