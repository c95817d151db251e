"""A Swarm with other harnesses for a comparison. Each agent may edit and use the shell just as it could before."""

from collections.abc import Mapping

from pydantic import ValidationError

from godotz.api.agent import WORKSPACE_TOOLS, Agent
from godotz.api.evaluation import BUILT_IN_LOOP
from godotz.api.findings import explain
from godotz.api.swarm import SwarmSpec
from godotz.errors import StalledError, suggest

_OF_EVERY_HARNESS = ("read", "search")


def with_harnesses(spec: SwarmSpec, harnesses: Mapping[str, str]) -> SwarmSpec:
    agents = {agent.id: agent for agent in spec.agents}
    for id_, harness in harnesses.items():
        if id_ not in agents:
            raise StalledError("InvalidSpec", f"There is no agent '{id_}' to give a harness; {suggest(id_, agents)}")
        agents[id_] = _with_harness(agents[id_], harness)
    return spec.model_copy(update={"agents": list(agents.values())}) if harnesses else spec


def _with_harness(agent: Agent, harness: str) -> Agent:
    if harness == (agent.harness or BUILT_IN_LOOP):
        return agent
    if agent.is_command:
        raise StalledError("InvalidSpec", f"'{agent.id}' is a command, and can have no harness. Name another agent.")
    has_all = agent.harness and not set(agent.tools) & set(WORKSPACE_TOOLS)
    tools = list(dict.fromkeys([*agent.tools, *(WORKSPACE_TOOLS if has_all else _OF_EVERY_HARNESS)]))
    changed = {"harness": None if harness == BUILT_IN_LOOP else harness, "cmd": None, "tools": tools}
    try:
        return Agent.parse(agent.as_written() | changed)
    except ValidationError as error:
        faults = "; ".join(each.message for each in explain(Agent, error))
        raise StalledError("InvalidSpec", f"'{agent.id}' cannot have the harness '{harness}': {faults}") from None
