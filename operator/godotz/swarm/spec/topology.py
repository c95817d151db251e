"""A Swarm's agents, edges and flow as plain data, and as a Mermaid flowchart."""

import re

from godotz.api.agent import Agent
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.errors import count
from godotz.swarm.spec.graph import Graph
from godotz.swarm.spec.review_groups import review_groups, waits_for

_ARROWS = {"depends": "-->", "delegates": "-- work items -->", "reviews": "-. reviews .->"}
_MERMAID_SYNTAX = re.compile(r"[^\w .,=!?'()\[\]+/-]")
_LONGEST_LABEL = 120


def topology(spec: SwarmSpec) -> Json:
    graph = Graph(spec)
    groups = review_groups(spec, graph)
    stages = dict.fromkeys(graph.agents, 1)
    edges = []
    for _ in spec.agents:  # reviewers hold others back, so the order of deps alone will not do
        stages = {a.id: 1 + max((stages[dep] for dep in waits_for(a, groups, graph)), default=0) for a in spec.agents}
    for agent in spec.agents:
        sources = () if agent.for_each else graph.item_sources(agent)
        edges += [
            (dep, agent.id, "delegates" if dep in sources else "depends")
            for dep in dict.fromkeys([*agent.deps, *sources])
        ]
    edges += [
        (member, subject, "reviews") for group in groups for member in group.members for subject in group.subjects
    ]
    return {
        "description": spec.description,
        "inputSchema": spec.input_schema,
        "failFast": spec.fail_fast,
        "agents": [
            {
                "id": a.id,
                "role": a.effective_role,
                "description": a.description,
                "stage": stages[a.id],
                "model": None if a.is_command or a.calls_no_model else spec.model_of(a),
                "swarm": a.swarm,
                "harness": a.harness,
                "isSpecialist": bool(a.description and graph.item_sources(a) and not a.for_each),
                "hasFixedPlan": bool(a.plan),
                **_flow(a),
            }
            for a in spec.agents
        ],
        "edges": [{"from": source, "to": target, "kind": kind} for source, target, kind in edges],
    }


def _flow(agent: Agent) -> Json:
    return {
        "when": agent.when,
        "forEach": agent.for_each,
        "retries": agent.retries,
        "continueOnError": agent.continue_on_error,
        "repeat": agent.repeat and agent.repeat.model_dump(),
        "approval": agent.approval and agent.approval.model_dump(),
    }


def flow_phrases(agent: Json) -> list[str]:
    """Of an agent in a topology. Each is one line."""
    phrases = []
    if approval := agent["approval"]:
        phrases.append(f"waits up to {approval['timeout']} for {'a signed' if approval['signed'] else 'an'} answer")
    if agent["harness"]:
        phrases.append(f"harness {agent['harness']}")
    if agent["isSpecialist"]:
        phrases.append(f"specialist for {agent['description'].rstrip('. ')}")
    if agent["hasFixedPlan"]:
        phrases.append("fixed plan")
    if agent["forEach"]:
        phrases.append(f"for each of {agent['forEach']}")
    if agent["when"]:
        phrases.append(f"when {agent['when']}")
    if repeat := agent["repeat"]:
        phrases.append(f"up to {count(repeat['max'], 'round')}, until {repeat['until']}")
    if agent["retries"]:
        phrases.append(f"up to {agent['retries'] + 1} tries")
    if agent["continueOnError"]:
        phrases.append("may fail")
    return [" ".join(phrase.split()) for phrase in phrases]


def _kind_of(agent: Json) -> str:
    return "sign-off" if agent["approval"] else f"swarm {agent['swarm']}" if agent["swarm"] else agent["role"]


def mermaid(shape: Json) -> str:
    # Numbered, since an id such as `end` is a word of Mermaid's.
    nodes = {agent["id"]: f"a{index}" for index, agent in enumerate(shape["agents"])}
    lines = [f"%% {_as_text(shape['description'])}"] if shape["description"] else []
    for agent in shape["agents"]:
        phrases = [
            each if len(each) <= _LONGEST_LABEL else f"{each[:_LONGEST_LABEL]}..." for each in flow_phrases(agent)
        ]
        label = "<br/>".join([f"{agent['id']} ({_kind_of(agent)})", *map(_as_text, phrases)])
        opening, closing = ("{{", "}}") if agent["approval"] else ("[", "]")
        lines.append(f'{nodes[agent["id"]]}{opening}"{label}"{closing}')
    lines += [f"{nodes[edge['from']]} {_ARROWS[edge['kind']]} {nodes[edge['to']]}" for edge in shape["edges"]]
    return "\n  ".join(["flowchart TD", *lines])


def _as_text(text: str) -> str:
    """With Mermaid's entity codes for all that could end a label, or be read as markup or a directive."""
    return _MERMAID_SYNTAX.sub(lambda match: f"#{ord(match[0])};", " ".join(text.split()))
