"""`omc swarm graph` and `omc swarm run --dry-run`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from godotz.api import ModelRoute
from godotz.api.base import Ref
from godotz.api.findings import refuse
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json, dollars
from godotz.cli import validate
from godotz.cli.connection import glance, with_cluster
from godotz.cli.output import Format, complain, show, table
from godotz.errors import StalledError
from godotz.routing.catalog import Catalog
from godotz.swarm.planning.validation import findings
from godotz.swarm.spec import family_rule, flow_rules, input_schema
from godotz.swarm.spec.dry_run import dry_run
from godotz.swarm.spec.topology import flow_phrases, mermaid, topology

if TYPE_CHECKING:
    from godotz.teams.access import KnownRoutes


def cluster_routes(namespaces: Iterable[str]) -> "KnownRoutes":
    from godotz.teams.access import KnownRoutes, known_routes

    return glance(lambda kube: known_routes(kube, namespaces)) or KnownRoutes([], {}, "No cluster answers.")


def _spec(target: str, namespace: str) -> tuple[SwarmSpec, dict[str, SwarmSpec]]:
    if validate.names_a_file(target):
        swarm, children = validate.only_swarm(Path(target), namespace)
        return swarm.spec, children
    return applied_spec(Ref("Swarm", namespace, target)), {}


def applied_spec(ref: Ref) -> SwarmSpec:
    raw = with_cluster(lambda kube: kube.get(ref))
    if raw is None:
        raise StalledError("NotFound", f"There is no {ref}, and no such file. `kubectl get swarms` lists them.")
    try:
        spec = SwarmSpec.parse(raw["spec"])
    except ValueError:
        raise StalledError("InvalidSpec", f"{ref} is not valid. `kubectl describe` says why.") from None
    refuse(findings(spec, ref.name))
    return spec


def graph(target: str, namespace: str, output: Format) -> None:
    shape = topology(_spec(target, namespace)[0])
    show(output, shape, mermaid(shape))


def show_dry_run(target: str, given: Json, namespace: str, output: Format) -> None:
    spec, children = _spec(target, namespace)
    known = cluster_routes([namespace])
    catalog = Catalog(known.routes)
    refuse(flow_rules.child_findings(spec, children))
    refuse(family_rule.findings(spec, catalog, children))
    report = dry_run(spec, catalog, _input_of(spec, given))
    report["notServing"] = _not_serving(report, catalog, known.out_of_service)
    if known.unknown:
        report["unchecked"] = f"Routes, prices and the family rule are not checked. {known.unknown}"
        complain(f"note: {report['unchecked']}")
    unserved = "not checked" if known.unknown else "no route found"
    rows = [
        (
            agent["stage"],
            agent["id"],
            "sign-off" if agent["approval"] else agent["role"],
            agent["model"] or "-",
            ", ".join(agent["servedBy"]) or (unserved if agent["model"] else agent["swarm"] or "-"),
            "-" if agent["longestReplyUSD"] is None else dollars(agent["longestReplyUSD"]),
            f"{agent['mostTriesPerItem']:,} per item" if agent["items"] is None else f"{agent['mostTries']:,}",
        )
        for agent in report["agents"]
    ]
    heading = ("STAGE", "AGENT", "ROLE", "MODEL", "SERVED BY", "LONGEST REPLY", "MOST TRIES")
    worst = f"Worst case, by the run's budget: {dollars(report['worstCaseUSD'])}"
    outages = [f"The route {alias} does not serve now ({reason})." for alias, reason in report["notServing"].items()]
    lines = [spec.description, table([heading, *rows]), *outages, *_remarks(report), worst]
    show(output, report, "\n".join(filter(None, lines)))


def _not_serving(report: Json, catalog: Catalog[ModelRoute], reasons: dict[str, str]) -> dict[str, str]:
    """The reason for each route that an agent asks for."""
    models = filter(None, (agent.get(field) for agent in report["agents"] for field in ("model", "escalate")))
    aliases = (route.alias if (route := catalog.resolve(model)) else model for model in models)
    return {alias: reasons[alias] for alias in aliases if alias in reasons}


def _input_of(spec: SwarmSpec, given: Json) -> Json | None:
    """A template's cost can be asked for with no input at all."""
    try:
        return input_schema.completed(spec, given)
    except input_schema.InvalidInputError as error:
        if given:
            raise
        complain(f"note: a run needs --input. {error.message}")
        return None


def _further_tries(agent: Json) -> list[str]:
    phrases = [f"the best of {agent['attempts']} attempts"] if "attempts" in agent else []
    if "escalate" in agent:
        served_by = f" ({', '.join(agent['escalateServedBy'])})" if agent["escalateServedBy"] else ""
        phrases.append(f"may escalate to {agent['escalate']}{served_by}")
    return phrases


def _remarks(report: Json) -> Iterator[str]:
    agents = report["agents"]
    for agent in agents:
        time = [f"up to {agent['timeoutSeconds']:,} s for each try"] if agent["harness"] else []
        if phrases := flow_phrases(agent) + _further_tries(agent) + time:
            yield f"{agent['id']}: {'; '.join(phrases)}"
    if any(agent["harness"] for agent in agents):
        yield "The run may use {tokens:,} tokens, {toolCalls:,} tool calls and {seconds:,} s.".format(
            **report["budget"]
        )
    if "repository" in report:
        yield f"It works on the Repository '{report['repository']}'."
    if "delivers" in report:
        yield f"If it succeeds, it delivers: {', '.join(report['delivers'])}."
    if not report["failFast"]:
        yield "After a failure, the branches that do not need it go on."
    if unknown := ", ".join(agent["id"] for agent in agents if agent["items"] is None):
        yield f"The number of work items is not known before the run, for: {unknown}"
    if any(agent["swarm"] for agent in agents):
        yield "Each try of a child swarm is a whole run of it, which spends from this run's budget."
