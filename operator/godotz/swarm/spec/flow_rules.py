"""Where a sign-off, escalate and attempts may stand, and what would do nothing. `Agent.rules` has simpler checks."""

from collections.abc import Iterator, Mapping

from godotz.api.agent import Agent
from godotz.api.findings import Finding
from godotz.api.swarm import SwarmSpec
from godotz.swarm.spec import templates
from godotz.swarm.spec.graph import Graph
from godotz.swarm.spec.review_groups import choosers, review_groups, subjects_of

_FOR_WORK = ("skills", "env", "secrets", "isolation", "placement", "allowSameFamily", "maxRounds")
_FOR_TRIES = ("escalate", "attempts")


def findings(spec: SwarmSpec, graph: Graph) -> Iterator[Finding]:
    has_sign_off = any(agent.approval for agent in spec.agents)
    for index, agent in enumerate(spec.agents):
        if agent.approval:
            faults = [*_of_sign_off(agent)]
        else:
            faults = [*(_of_reviewer(agent, graph) if has_sign_off else ()), *_of_escalate(agent)]
            faults += [("attempts", message) for message in _of_attempts(agent, spec, graph)]
        for field, message in faults:
            yield Finding(("agents", index, field), "InvalidSpec", message)


def child_findings(spec: SwarmSpec, children: Mapping[str, SwarmSpec]) -> Iterator[Finding]:
    """A child delivers as it ends, and so before anybody has chosen among the attempts."""
    for index, agent in enumerate(spec.agents):
        below = [agent.swarm] if agent.swarm and agent.attempts > 1 else []
        for name in below:
            child = children.get(name)
            if child and child.deliver:
                message = f"Swarm '{name}' would deliver every attempt; move attempts to its agents, or remove deliver"
                yield Finding(("agents", index, "attempts"), "InvalidSpec", message)
            below += sorted({each.swarm for each in (child.agents if child else ()) if each.swarm} - {*below})


def _of_sign_off(agent: Agent) -> Iterator[tuple[str, str]]:
    written = agent.model_dump(exclude_defaults=True)
    for field in filter(written.__contains__, (*_FOR_WORK, *_FOR_TRIES)):
        yield field, "a sign-off only waits for a person, so this would do nothing; remove it"
    if agent.timeout_seconds:
        yield "timeoutSeconds", "a sign-off waits for as long as approval.timeout says; set that instead"
    if agent.max_concurrency and not agent.for_each:
        yield "maxConcurrency", "a sign-off asks once unless it has forEach; add that, or remove this"
    if "item" in templates.references(agent.template) and not agent.for_each:
        yield "approval", "{{item}} has no value, since a sign-off has work items only from forEach; add that"


def _of_reviewer(agent: Agent, graph: Graph) -> Iterator[tuple[str, str]]:
    subjects = subjects_of(agent, graph) if agent.is_reviewer else set()
    for id_ in sorted(id_ for id_ in subjects if graph.agents[id_].approval):
        fix = f"let '{agent.id}' depend on the work, and the sign-off on '{agent.id}'"
        yield "deps", f"it would review the sign-off '{id_}', and a person's answer cannot be revised; {fix}"


def _of_escalate(agent: Agent) -> Iterator[tuple[str, str]]:
    if agent.escalate and agent.swarm:
        yield "escalate", f"a child swarm's agents have their own models; set escalate on those of '{agent.swarm}'"
    elif agent.escalate and agent.checks_schema_only:
        yield "escalate", "a verifier with only a schema calls no model; move escalate to the agent that it checks"


def _of_attempts(agent: Agent, spec: SwarmSpec, graph: Graph) -> Iterator[str]:
    if agent.attempts == 1 or agent.plan:  # `fixed_plans` refuses that
        return
    if agent.is_reviewer:
        yield "nobody could choose among a reviewer's verdicts; move attempts to the work, or add critics and a quorum"
        return
    groups = [group for group in review_groups(spec, graph) if agent.id in group.subjects]
    choosing = [graph.agents[id_] for group in groups for id_ in choosers(group, graph)]
    if not groups:
        yield f"nobody would choose among them; add a verifier or a critic with deps: [{agent.id}], or remove attempts"
    elif not choosing:
        yield "a reviewer with when, or after one, judges only the chosen attempt; add a verifier or critic without it"
    for each in filter(spec.shares_workspace, [agent, *choosing]):
        yield (
            f"each attempt has a workspace of its own, and '{each.id}' works in the shared one; "
            f"give '{each.id}' isolation: rcopy"
        )
