"""`omc eval capture`: a run that has ended, as a case."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import typer
from pydantic import ValidationError

from godotz.api import Swarm, SwarmRun
from godotz.api.base import Ref
from godotz.api.evaluation import SCORERS, Case
from godotz.api.findings import explain, spell
from godotz.api.names import SIGNATURES
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.cli import validate
from godotz.cli.evaluation.variants import text_of
from godotz.cli.masking import MASKED, masked_data
from godotz.cli.output import complain
from godotz.cli.swarm import runs
from godotz.clients.kube import Kube
from godotz.errors import StalledError, suggest
from godotz.evolution.answers import Outcome, outcome_of
from godotz.files import editor
from godotz.files.documents import Text
from godotz.files.loader import Manifest
from godotz.files.replacing import replace_file
from godotz.swarm.spec import validation
from godotz.swarm.spec.evaluation import subject_of
from godotz.teams.stores import files_of

_LONGEST_EXACT = 80
_LONGEST_REFERENCE = 20_000
# All of a Swarm must fit in one object of the API server.
_LARGEST_CASE = 256 * 2**10
_RUBRIC = (
    "Give 1 if the work agrees in substance with the accepted answer below, 0 if it contradicts that or misses its "
    "main points, and a score in between if it has only some. The wording does not matter.\n\nThe accepted answer:\n"
)


class Recorded(NamedTuple):
    run: SwarmRun
    spec: SwarmSpec
    input: Json
    workspace: Json
    outcome: Outcome


async def recorded(kube: Kube, namespace: str, name: str | None) -> Recorded:
    run = await runs.find_whole(kube, namespace, name)
    if run.spec.trial:
        raise StalledError("InvalidSpec", f"{run.name} is a trial, which has a case already. Name a real run.")
    spec = run.spec.inline or await _applied(kube, Ref("Swarm", namespace, run.spec.swarm))
    async with files_of(run, kube) as files:
        result = await files.result()
        if not (result and result.started_at):
            raise StalledError("NotFinished", f"{run.name} has not run to an end. Wait for it, or name another run.")
        agent = subject_of(spec)
        if agent not in (each.id for each in result.agents):
            raise StalledError("NotFound", f"{run.name} had no agent '{agent}', which is scored now. Name a later run.")
        outcome = await outcome_of(result, files, agent)
        origin = result.origin
        if origin is None:
            complain("note: an earlier release ran it, so it has no commit, and the Swarm's input is today's.")
            return Recorded(run, spec, (spec.input or {}) | (run.spec.input or {}), {}, outcome)
        run_input = await files.input_of(origin)
    commits = {"commit": origin.commit, "baseCommit": origin.base_commit}
    return Recorded(run, spec, run_input, {field: commit for field, commit in commits.items() if commit}, outcome)


async def _applied(kube: Kube, ref: Ref) -> SwarmSpec:
    raw = await kube.get(ref)
    if raw is None:
        raise StalledError("NotFound", f"There is no {ref} any more, which says whose output counts. Apply it.")
    return Swarm.parse(raw).spec


def case_of(found: Recorded, name: str | None, expect: str | None, held_out: bool) -> Json:
    own_name = re.sub("[^a-z0-9]+", "-", found.run.name if found.run.name[0].isalpha() else f"run-{found.run.name}")
    told = {"input": found.input, "expect": _expectation(found, expect)}
    safe = {"input": masked_data(told["input"]), "expect": masked_data(told["expect"])}
    if safe != told:
        complain(
            f"warning: what looks like a credential has been replaced by {MASKED}. Check that the case still works."
        )
    case: Json = {"name": name or own_name[:63].rstrip("-"), "input": safe["input"]}
    case |= {"workspace": found.workspace} if found.workspace else {}
    case |= {"expect": safe["expect"]} | ({"heldOut": True} if held_out else {})
    if (size := len(json.dumps(case))) > _LARGEST_CASE:
        message = f"The case would have {size:,} bytes, and may have {_LARGEST_CASE:,}. Capture a run with less input."
        raise StalledError("InvalidInput", message)
    try:
        Case.parse(case)
    except ValidationError as error:
        faults = "; ".join(f"{spell(each.path)}: {each.message}" for each in explain(Case, error))
        raise StalledError("InvalidSpec", f"The case would not be valid. {faults}") from None
    return case


def _expectation(found: Recorded, written: str | None) -> Json:
    scorer, has_value, value = (written or "").partition("=")
    if written is not None and scorer not in SCORERS:
        raise typer.BadParameter(f"no scorer '{scorer}'; {suggest(scorer, SCORERS)}", param_hint="--expect")
    if has_value:
        text = text_of(value, "--expect")
        return {scorer: _schema(text) if scorer == "schema" else text}
    answer = found.outcome.output.strip()
    check = _verifiers_command(found.spec)
    is_short = len(answer) <= _LONGEST_EXACT and "\n" not in answer
    # What an agent says of its edits, such as "Done.", tells nothing of them.
    scorer = scorer or ("cmd" if found.outcome.patch else "exact" if is_short else "judge")
    if scorer == "cmd" and check:
        return {"cmd": check}
    if scorer == "cmd":
        cause = "edits are scored by a command, and no verifier has one that works by itself"
    elif found.run.status.phase != "Succeeded":
        cause = f"{found.run.name} has not succeeded, so its answer is no example"
    elif scorer == "exact":
        return {"exact": answer}
    elif scorer == "judge" and len(answer) <= _LONGEST_REFERENCE:
        return {"judge": _RUBRIC + answer}
    else:
        cause = f"the run gives no value for {scorer}"
    raise typer.BadParameter(
        f"{cause}; say what is right, as in --expect {scorer}=TEXT or =@FILE", param_hint="--expect"
    )


def _schema(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise typer.BadParameter("give the schema as JSON", param_hint="--expect") from None


def _verifiers_command(spec: SwarmSpec) -> str | None:
    """One that needs nothing of its own agent."""
    for agent in spec.agents:
        has_own = agent.env or agent.secrets or agent.skills or re.search(r"\{\{|/inputs", agent.cmd or "")
        if agent.is_command and agent.effective_role == "verifier" and not has_own:
            return agent.cmd
    return None


def add_to(path: Path, case: Json, swarm: str, namespace: str) -> None:
    """The file stays as it is unless it is valid with the case."""
    manifest = _swarm_in(path, swarm, namespace)
    spec = manifest.data["spec"]
    evaluation = spec.get("evaluation") or {}
    cases = evaluation.get("cases") or []
    if any(each.get("name") == case["name"] for each in cases):
        raise StalledError("InvalidSpec", f"{path} has a case '{case['name']}' already. Give another --name.")
    try:
        extended = SwarmSpec.parse(spec | {"evaluation": evaluation | {"cases": [*cases, case]}})
        faults = list(validation.findings(extended, manifest.ref.name))
    except ValidationError as error:
        faults = list(explain(SwarmSpec, error))
    if faults:
        raise StalledError("InvalidSpec", f"With the case, {spell(faults[0].path)}: {faults[0].message}")
    text = Text.decode(path.read_bytes())
    place = (*editor.locate(text.content, manifest.node), *(() if manifest.is_bare else ("spec",)))
    content = editor.append(text.content, (*place, "evaluation", "cases"), case)
    replace_file(path.resolve(), text._replace(content=content).encode())
    if manifest.resource and SIGNATURES in manifest.resource.metadata.annotations:
        complain(f"note: its signature does not cover the new case. Run: omc sign {path}")


def _swarm_in(path: Path, name: str, namespace: str) -> Manifest:
    """Its only one, or that of the run."""
    manifests = validate.read([path], namespace).valid()
    swarms = [each for each in manifests if each.ref.kind == "Swarm" and Path(each.file) == path]
    wanted = swarms if len(swarms) == 1 else [each for each in swarms if each.ref.name == name]
    if len(wanted) != 1:
        raise StalledError("NotFound", f"{path} is not the file of one Swarm '{name}'. Name the file that has it.")
    return wanted[0]
