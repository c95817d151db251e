"""The kinds of `godotz.ai/v1alpha1` as pydantic models: the only source of `crds/`."""

from godotz.api.alert import Alert
from godotz.api.base import Resource
from godotz.api.fleet import Fleet
from godotz.api.fleetnode import FleetNode
from godotz.api.gitsource import GitSource
from godotz.api.modelroute import ModelRoute
from godotz.api.mutation import Mutation
from godotz.api.repository import Repository
from godotz.api.sandbox import Sandbox
from godotz.api.securitygate import SecurityGate
from godotz.api.skill import Skill
from godotz.api.swarm import Swarm
from godotz.api.swarmrun import SwarmRun
from godotz.api.tool import Tool
from godotz.api.virtualkey import VirtualKey

__all__ = [
    "KINDS",
    "Alert",
    "Fleet",
    "FleetNode",
    "GitSource",
    "ModelRoute",
    "Mutation",
    "Repository",
    "Resource",
    "Sandbox",
    "SecurityGate",
    "Skill",
    "Swarm",
    "SwarmRun",
    "Tool",
    "VirtualKey",
]

# In the order in which one commit's objects are applied: what restricts comes before what spends.
KINDS: dict[str, type[Resource]] = {
    kind.__name__: kind
    for kind in (
        SecurityGate,
        Sandbox,
        Fleet,
        FleetNode,
        ModelRoute,
        Alert,
        VirtualKey,
        Tool,
        Skill,
        Repository,
        Swarm,
        SwarmRun,
        Mutation,
        GitSource,
    )
}
