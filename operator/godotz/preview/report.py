"""A plan as data, as text, and as Markdown."""

import re
from collections.abc import Iterator

from godotz.api.base import Ref
from godotz.api.values import Json, dollars
from godotz.errors import count
from godotz.evolution import divergence
from godotz.evolution.edits import MUTABLE_KINDS
from godotz.preview import differences, effects, tailnet
from godotz.preview.change import Change

_MARKS = {"create": "+", "change": "~", "prune": "-"}
# GitHub takes 65,536 characters in a comment, and there are eight sections.
_LONGEST_SECTION = 7800


async def gather(change: Change) -> Json:
    runs = list(effects.runs(change))
    return {
        "source": change.source.name if change.source else None,
        "objects": list(effects.objects(change)),
        "runs": runs,
        "worstCaseUSD": round(sum(run["worstCaseUSD"] for run in runs if run["when"] == "now"), 9),
        "routes": list(effects.routes(change)),
        "tailnets": [each async for each in tailnet.policies(change)],
        "nodes": list(effects.nodes(change)),
        "signatures": await effects.signatures(change),
        "warnings": [*map(str, change.files.warnings), *_divergences(change)],
        "unchecked": list(change.now.unchecked(each.ref for each in change.files.manifests)),
    }


def _divergences(change: Change) -> Iterator[str]:
    """Where runs use, or would use, another value than the files have."""
    mutations = change.now.peek_all("Mutation")
    for ref, manifest in change.declared.items():
        live = change.now.raw(ref) if ref.kind in MUTABLE_KINDS else None
        if live and ref.kind == "Swarm":
            yield from (f"At present: {each}" for each in divergence.warnings(live))
        if live:
            said = divergence.revived(live, mutations) if ref.kind == "Swarm" else []
            yield from (each for each in divergence.revived(manifest, mutations) if each not in said)


def as_text(plan: Json) -> str:
    sections = ("\n  ".join([f"{title}:", *lines]) for title, lines in _sections(plan).items())
    return "\n\n".join([*sections, _summary(plan)])


def as_markdown(plan: Json) -> str:
    """All that a user wrote stands in code blocks, where it can be no link, image, mention or HTML."""
    sections = (f"#### {title}\n\n{_fenced(lines)}" for title, lines in _sections(plan).items())
    return "\n\n".join(["### godotz plan", _summary(plan), *sections])


def _fenced(lines: list[str]) -> str:
    text = "\n".join(lines)
    if len(text) > _LONGEST_SECTION:
        rest = text[_LONGEST_SECTION:]
        text = text[:_LONGEST_SECTION]
        text += f"…\n({count(len(rest.splitlines()), 'more line')}; run omc plan for all)"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}diff\n{text}\n{fence}"


def _summary(plan: Json) -> str:
    actions = [each["action"] for each in plan["objects"]]
    parts = [", ".join(f"{actions.count(action):,} to {action}" for action in _MARKS) + "."] if actions else []
    if runs := sum(run["when"] == "now" for run in plan["runs"]):
        parts.append(f"It starts {count(runs, 'run')}, for at most {dollars(plan['worstCaseUSD'])}.")
    if not parts:
        parts.append("No object changes.")
    if unsigned := len(plan["signatures"]):
        parts.append(f"Until signed, {count(unsigned, 'object')} will have no effect; the plan shows them as signed.")
    if plan["source"] is None:
        parts.append("No GitSource is known to apply this path, so pruning is not shown; name one with --source.")
    if plan.get("unchecked"):
        parts.append("Not all could be checked.")
    return " ".join(parts)


def _sections(plan: Json) -> dict[str, list[str]]:
    sections = {
        "Objects": [line for each in plan["objects"] for line in _object(each)],
        "Runs": list(map(_run, plan["runs"])),
        "Routes": list(map(_route, plan["routes"])),
        "Tailnet policy": [line for each in plan["tailnets"] for line in _tailnet(each)],
        "Nodes to deploy": [
            f"~ {node['name']}: {node['before'] or 'nothing'} -> {node['after']}, since {node['cause']}"
            for node in plan["nodes"]
        ],
        "Signatures": [f"! {each['reason']}: {each['message']}" for each in plan["signatures"]],
        "Warnings": [f"! {warning}" for warning in plan["warnings"]],
        "Not checked": [f"? {line}" for line in plan.get("unchecked", ())],
    }
    # A line break in a file's name must not pass for a line of the plan.
    return {title: [" ".join(line.splitlines()) for line in lines] for title, lines in sections.items() if lines}


def _ref(entry: Json) -> Ref:
    return Ref(entry["kind"], entry["namespace"], entry["name"])


def _object(entry: Json) -> Iterator[str]:
    yield f"{_MARKS[entry['action']]} {_ref(entry)}"
    for each in entry["fields"]:
        yield from (f"    {line}" for line in differences.lines(each["field"], each["before"], each["after"]))


def _run(run: Json) -> str:
    harnesses = "".join(f"; harness {name}" for name in run.get("harnesses", ()))
    return f"+ {_ref(run)}: {run['cause']}{harnesses}; at most {dollars(run['worstCaseUSD'])}"


def _route(route: Json) -> str:
    before = ", ".join(route["before"])
    after = ", ".join(route["after"])
    models = f"{before} -> {after}" if before and after and before != after else after or before
    fallbacks = f"; falls back to {', '.join(route['fallbacks'])}" if route["fallbacks"] else ""
    return f"{_MARKS[route['action']]} {route['alias']}: {models}{fallbacks}"


def _tailnet(entry: Json) -> Iterator[str]:
    yield f"Fleet '{entry['fleet']}':"
    if entry["unread"]:
        yield f"! The policy could not be read, so this compares only the Fleet's own entries. {entry['unread']}"
    yield from (f"{line[0]} {line[1:].strip()}" for line in entry["diff"])
