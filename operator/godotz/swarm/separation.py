"""The family rule: a critic must not share weights with what it reviews."""

from collections.abc import Iterator

from godotz.api import ModelRoute
from godotz.api.findings import Finding
from godotz.api.modelroute import Deployment
from godotz.api.swarm import Agent, SwarmSpec
from godotz.gateway.catalog import Catalog
from godotz.gateway.families import family_of, infer_family, weights_of
from godotz.swarm.graph import Graph
from godotz.swarm.panels import panels

_WAY_OUT = "With one provider, set allowSameFamily: true."


def findings(spec: SwarmSpec, catalog: Catalog[ModelRoute]) -> Iterator[Finding]:
    """A model that no route in the catalog serves is judged by its name, if that says anything."""
    graph = Graph(spec)

    def deployments(agent: Agent) -> list[Deployment]:
        name = spec.model_of(agent)
        if agent.checks_schema_only or (agent.cmd and agent.effective_role == "verifier" and not agent.model):
            return []  # a test suite has no opinions to echo
        if route := catalog.resolve(name):
            return [each for candidate in catalog.with_fallbacks(route) for each in candidate.spec.deployments]
        return [Deployment(model=name)] if not name.startswith("omp/") and infer_family(name) else []

    for index, critic in enumerate(spec.agents):
        if critic.effective_role != "critic" or critic.allow_same_family or spec.allow_same_family:
            continue
        subjects = [id_ for panel in panels(spec, graph) if critic.id in panel.critics for id_ in panel.subjects]
        for reviewed in dict.fromkeys([*subjects, *critic.deps, *(output.agent for output in graph.inputs_of(critic))]):
            other = graph.agents[reviewed]
            if conflict := _conflict(critic, deployments(critic), other, deployments(other)):
                yield Finding(("agents", index, "model"), *conflict)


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
    if models := {weights_of(each.model) for each in ours} & {weights_of(each.model) for each in theirs}:
        return "EchoChamber", (
            f"SwarmValidationError: critic '{critic.id}' and {other.effective_role} '{other.id}' share the model "
            f"'{min(models)}'.\nGive the critic another model, in its route and the route's fallbacks. {_WAY_OUT}"
        )
    return None
