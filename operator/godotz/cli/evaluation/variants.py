"""From the options of `omc eval compare` to its variants."""

import re
from pathlib import Path

import typer

from godotz.api.values import Json
from godotz.cli.evaluation.subject import BASELINE, Subject, Variant
from godotz.cli.mutation.actions import patch_of
from godotz.cli.output import complain, one_line, shortened
from godotz.errors import StalledError, suggest
from godotz.files.documents import Text, Unreadable

MOST_VARIANTS = 8
_LONGEST_NAME = 48


def text_of(value: str, option: str) -> str:
    """Itself, or the content of @FILE."""
    if not value.startswith("@"):
        return value
    try:
        return Text.decode(Path(value[1:]).read_bytes()).content
    except Unreadable as error:
        raise typer.BadParameter(f"{value[1:]} {error.message}", param_hint=option) from None


def variants_of(subject: Subject, fields: dict[str, list[str]], patches: list[str]) -> list[Variant]:
    """The baseline first. `fields` has the values to try of an agent's model, prompt and harness."""
    wanted = [(f"{name} {value}", _patch_for(name, value, subject)) for name in fields for value in fields[name]]
    wanted += [(f"patch {value}", patch_of(value)) for value in patches]
    if len(wanted) > MOST_VARIANTS:
        raise typer.BadParameter(f"compare at most {MOST_VARIANTS} variants at once")
    variants = [BASELINE]
    for written, patch in wanted:
        name = shortened(one_line(written), _LONGEST_NAME)
        if any(each.name == name for each in variants):
            name += f" ({len(variants)})"
        if variant := subject.variant(name, patch):
            variants.append(variant)
        else:
            complain(f"note: {name} is the baseline, and is run once.")
    if len(variants) == 1:
        raise typer.BadParameter("give a --model, --prompt, --harness or --patch that differs from the Swarm")
    return variants


def _patch_for(field: str, written: str, subject: Subject) -> Json:
    agents = {agent.id: agent for agent in subject.swarm.spec.agents}
    named = re.fullmatch(r"([-\w]+)=(.*)", written, re.DOTALL | re.ASCII)
    id_, value = named.groups() if named else (subject.agent, written)
    if id_ not in agents:
        raise StalledError("NotFound", f"--{field}: {subject.swarm.ref} has no agent '{id_}'; {suggest(id_, agents)}")
    value = text_of(value, "--prompt") if field == "prompt" else value
    if not value.strip():
        raise typer.BadParameter("it is empty", param_hint=f"--{field}")
    if field == "prompt":
        replaced = {"promptFrom": None} if agents[id_].prompt_from else {}
        return {"agents": [{"id": id_, "prompt": value} | replaced]}
    is_promoted = any(each.field.endswith(".model") for each in subject.swarm.status.promoted or ())
    if field == "model" and value == subject.swarm.spec.model_of(agents[id_]) and not is_promoted:
        return {}
    return {"agents": [{"id": id_, field: value}]}
