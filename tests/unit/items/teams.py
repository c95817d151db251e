"""Plans for the agents after an orchestrator `plan`, as a worker would work them out."""

import json

import yaml

from godotz.api.swarm import SwarmSpec
from godotz.swarm.planning.plans import plan_in
from tests.support.in_process.grants import grant_for

PLANNER = {"id": "plan", "role": "orchestrator", "outputs": ["tasks.json"]}
BACK = {"id": "back", "deps": ["plan"], "description": "Python services and SQL."}
FRONT = {"id": "front", "deps": ["plan"], "description": "React pages and CSS."}
PLAIN = {"id": "plain", "deps": ["plan"]}


def spec_of(*agents, **fields):
    return SwarmSpec.parse({"agents": [PLANNER, *agents]} | fields)


def takers_of(*agents):
    return grant_for(spec_of(*agents)).steps["plan"].takers


def assigned(items, *agents):
    return plan_in(json.dumps(items).encode(), takers_of(*agents)).assignment


def plan_for(text, items):
    """Of a Swarm in YAML."""
    takers = grant_for(SwarmSpec.parse(yaml.safe_load(text))).steps["plan"].takers
    return plan_in(json.dumps(items).encode(), takers)
