"""What a run would do, worked out with no model call: its models, its most tries and the most that it can cost."""

from contextlib import suppress

from godotz.api import ModelRoute
from godotz.api.agent import Agent
from godotz.api.delivery import Delivery
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.errors import StalledError
from godotz.routing import reporting
from godotz.routing.catalog import Catalog
from godotz.routing.deployments import upstream_of
from godotz.routing.prices import to_usd
from godotz.routing.routes import Upstream
from godotz.swarm.spec.most_tries import most_tries
from godotz.swarm.spec.topology import topology


def dry_run(spec: SwarmSpec, catalog: Catalog[ModelRoute], run_input: Json | None = None) -> Json:
    """One try can make any number of calls, so the worst case is the budget, from which child swarms spend too."""
    tries = most_tries(spec, run_input)
    budget = spec.effective_budget
    agents = []
    embedding_model = spec.memory.embedding_model if spec.memory else None
    is_free = not embedding_model or _is_free(embedding_model, catalog)
    for agent, described in zip(spec.agents, topology(spec)["agents"], strict=True):
        upstreams = [] if agent.calls_no_model else _upstreams(spec.model_of(agent), catalog)
        needs_route = described["model"] or agent.model  # a command need not call a model at all
        if agent.swarm or ((upstreams or needs_route) and not _is_free(spec.model_of(agent), catalog)):
            is_free = False
        escalated = _upstreams(agent.escalate, catalog) if agent.escalate else []
        if agent.escalate and not _is_free(agent.escalate, catalog):
            is_free = False
        models: Json = {
            "servedBy": [each.model for each in upstreams],
            "longestReplyUSD": _longest_reply(agent, [*upstreams, *escalated]),
        }
        if agent.escalate:
            models |= {"escalate": agent.escalate, "escalateServedBy": [each.model for each in escalated]}
        if agent.attempts > 1:
            models["attempts"] = agent.attempts
        if agent.harness:
            models["timeoutSeconds"] = min(spec.timeout_of(agent), budget.seconds)
        own = tries[agent.id]
        agents.append(
            described | models | {"items": own.items, "mostTriesPerItem": own.per_item, "mostTries": own.total}
        )
    # Cache reads cost money and count against no limit on tokens, so only the budget in dollars bounds the cost.
    worst = 0.0 if is_free else budget.usd
    return {
        "description": spec.description,
        "failFast": spec.fail_fast,
        "agents": sorted(agents, key=lambda agent: agent["stage"]),
        "budget": budget.model_dump(include={"usd", "tokens", "seconds", "tool_calls"}),
        "worstCaseUSD": round(worst, 9),
        **({"repository": spec.repository_name} if spec.repository_name else {}),
        **({"delivers": _delivered(spec.deliver)} if spec.deliver else {}),
    }


def _delivered(delivery: Delivery) -> list[str]:
    parts = {"branch": delivery.pushes, "pullRequest": delivery.pull_request}
    parts |= {field: field in delivery.outputs for field in ("comment", "labels", "review")}
    return [part for part, is_delivered in parts.items() if is_delivered]


def _longest_reply(agent: Agent, upstreams: list[Upstream]) -> float | None:
    """A harness sets its own limit, which only a cap of the deployment or the model lowers."""
    costs = []
    for each in upstreams:
        limit = each.output_cap if agent.harness else each.max_output_tokens
        if limit is None:
            return None
        costs.append(to_usd(each.tariff.cost(0, limit + each.max_reasoning_tokens)))
    return max(costs, default=None)


def _upstreams(model: str, catalog: Catalog[ModelRoute]) -> list[Upstream]:
    route = catalog.resolve(model)
    upstreams = []
    for each in catalog.with_fallbacks(route, for_images_too=True) if route else ():
        with suppress(StalledError):  # such a route serves nothing
            upstreams += [upstream_of(deployment) for deployment in each.spec.deployments]
    return upstreams


def _is_free(model: str, catalog: Catalog[ModelRoute]) -> bool:
    """With no route, the price is not known."""
    route = catalog.resolve(model)
    return route is not None and reporting.is_free(catalog.with_fallbacks(route, for_images_too=True))
