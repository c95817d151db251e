"""The family rule: a critic must not share weights with what it reviews."""

from collections.abc import Iterator, Mapping

from godotz.api import ModelRoute
from godotz.api.agent import Agent
from godotz.api.findings import Finding
from godotz.api.modelroute import Deployment
from godotz.api.swarm import SwarmSpec
from godotz.routing.catalog import Catalog
from godotz.routing.families import family_of, infer_family, weights_of
from godotz.swarm.spec.graph import Graph
from godotz.swarm.spec.review_groups import review_groups

_WAY_OUT = "With one provider, set allowSameFamily: true."


def findings(spec: SwarmSpec, catalog: Catalog[ModelRoute], children: Mapping[str, SwarmSpec]) -> Iterator[Finding]:
    """A model that no route in the catalog serves is judged by its name, if that says anything."""
    graph = Graph(spec)
    groups = review_groups(spec, graph)

    def deployments(agent: Agent) -> list[Deployment]:
        return [each for pair in _doers(agent, spec, children) for each in _deployments(*pair, catalog)]

    for index, critic in enumerate(spec.agents):
        if critic.effective_role != "critic" or critic.allow_same_family or spec.allow_same_family:
            continue
        subjects = [id_ for group in groups if critic.id in group.critics for id_ in group.subjects]
        for reviewed in dict.fromkeys([*subjects, *critic.deps, *(output.agent for output in graph.inputs_of(critic))]):
            other = graph.agents[reviewed]
            if conflict := _conflict(critic, deployments(critic), other, deployments(other)):
                reason, message = conflict
                note = " The route that escalate names counts too." if critic.escalate or other.escalate else ""
                yield Finding(("agents", index, "model"), reason, message + note)


def judge_conflict(
    model: str, spec: SwarmSpec, catalog: Catalog[ModelRoute], children: Mapping[str, SwarmSpec]
) -> tuple[str, str] | None:
    """An evaluation's judge is held apart from everybody who makes the work."""
    judge = Agent(id="judge", model=model)
    makers = [each for each in spec.agents if each.effective_role in ("worker", "orchestrator")]
    conflicts = (
        _conflict(judge, _deployments(judge, spec, catalog), Agent(id=agent.id), _deployments(agent, within, catalog))
        for maker in makers * (not spec.allow_same_family)
        for agent, within in _doers(maker, spec, children)
    )
    return next(filter(None, conflicts), None)


def _doers(agent: Agent, spec: SwarmSpec, children: Mapping[str, SwarmSpec]) -> list[tuple[Agent, SwarmSpec]]:
    """The agent, and those who do its work in child swarms."""
    doers = [(agent, spec)]
    seen = set()
    for each, _ in doers:
        if each.swarm and each.swarm not in seen and (child := children.get(each.swarm)):
            seen.add(each.swarm)
            roles = ("worker", "orchestrator", agent.effective_role)
            doers += [(other, child) for other in child.agents if other.effective_role in roles]
    return doers


def _deployments(agent: Agent, spec: SwarmSpec, catalog: Catalog[ModelRoute]) -> list[Deployment]:
    is_test_suite = agent.is_command and agent.effective_role == "verifier" and not (agent.model or agent.escalate)
    if agent.calls_no_model or is_test_suite:  # which has no opinions to echo
        return []
    return [each for name in spec.models_of(agent) for each in _served_by(name, catalog)]


def _served_by(name: str, catalog: Catalog[ModelRoute]) -> list[Deployment]:
    if route := catalog.resolve(name):
        return [
            each
            for candidate in catalog.with_fallbacks(route, for_images_too=True)
            for each in candidate.spec.deployments
        ]
    return [Deployment(model=name)] if not name.startswith("omp/") and infer_family(name) else []


def _conflict(critic: Agent, ours: list[Deployment], other: Agent, theirs: list[Deployment]) -> tuple[str, str] | None:
    if not ours or not theirs:
        return None
    if other.effective_role == "worker":
        families = {family_of(deployment) for deployment in ours} & {family_of(deployment) for deployment in theirs}
        if shared := sorted(filter(None, families)):
            return "EchoChamber", (
                f"SwarmValidationError: critic '{critic.id}' and actor '{other.id}' share model family '{shared[0]}'.\n"
                f"Use a different family for the critic role to prevent echo-chamber bias. {_WAY_OUT}"
            )
        if unknown := [deployment.model for deployment in (*ours, *theirs) if not family_of(deployment)]:
            return "UnknownFamily", (
                f"cannot tell whether critic '{critic.id}' and actor '{other.id}' share a model family, because "
                f"that of '{unknown[0]}' is unknown. Set family on its deployment in the ModelRoute."
            )
    our_weights = {weights_of(each.base_model or each.model) for each in ours}
    if models := our_weights & {weights_of(each.base_model or each.model) for each in theirs}:
        return "EchoChamber", (
            f"SwarmValidationError: critic '{critic.id}' and {other.effective_role} '{other.id}' share the model "
            f"'{min(models)}'.\nGive the critic another model, in its route and the route's fallbacks. {_WAY_OUT}"
        )
    return None
