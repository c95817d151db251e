"""The input of `omc swarm run`: read from its options, given the declared types, and checked before a run is made."""

import json
from pathlib import Path
from typing import NamedTuple

import typer
from pydantic import ValidationError

from godotz.api.base import Ref
from godotz.api.findings import explain, spell
from godotz.api.swarm import RunBudget, SwarmSpec
from godotz.api.values import Json
from godotz.cli import validate
from godotz.cli.connection import glance
from godotz.files.documents import Text, Unreadable
from godotz.runs.starting import checkable_spec
from godotz.swarm.spec import input_schema

_LARGEST_FILE = 1_000_000
_FORMS = 'write KEY=VALUE, or a JSON object such as \'{"goal": "..."}\''


class _Untyped(NamedTuple):
    """The VALUE of a KEY=VALUE."""

    text: str


def checked_input(target: str, entries: list[str], files: list[str], namespace: str, *, is_dry_run: bool) -> Json:
    """Without the defaults, which the operator fills in."""
    given: Json = {}
    for entry in entries:
        given |= _entry(entry)
    given |= dict(map(_file_input, files))
    spec = _spec(target, namespace)
    schema = spec.input_schema if spec else None
    given = {key: _typed(key, each.text, schema) if isinstance(each, _Untyped) else each for key, each in given.items()}
    if spec and not is_dry_run:  # a dry run has a check of its own
        input_schema.completed(spec, given)
    return given


def checked_budget(entries: list[str]) -> Json:
    budget = {}
    for entry in entries:
        key, _, text = entry.partition("=")
        try:
            budget[key] = json.loads(text)
        except ValueError:
            raise typer.BadParameter(f"'{entry}' is not KEY=NUMBER, such as usd=10.", param_hint="--budget") from None
    try:
        return RunBudget.parse(budget).as_written()
    except ValidationError as error:
        faults = (f"{spell(each.path)}: {each.message}" for each in explain(RunBudget, error))
        raise typer.BadParameter("; ".join(faults), param_hint="--budget") from None


def _spec(target: str, namespace: str) -> SwarmSpec | None:
    """None leaves the check to the operator. Who may start runs need not be allowed to read Swarms."""
    if validate.names_a_file(target):
        return validate.only_swarm(Path(target), namespace)[0].spec
    return checkable_spec(glance(lambda kube: kube.get(Ref("Swarm", namespace, target))))


def _entry(text: str) -> Json:
    key, is_pair, value = text.partition("=")
    if key and is_pair and not key.lstrip().startswith(("{", "[", '"')):
        return {key: _Untyped(value)}
    try:
        parsed = _parsed(text)
    except ValueError as error:
        raise typer.BadParameter(f"not JSON ({error}); {_FORMS}", param_hint="--input") from None
    if not isinstance(parsed, dict):
        raise typer.BadParameter(f"must be a JSON object; {_FORMS}", param_hint="--input")
    return parsed


def _typed(key: str, text: str, schema: Json | None) -> object:
    """What does not parse stays text, so that the schema's check says what was expected."""
    if schema is None:
        return text
    from godotz.common.schema_check import types_of

    types = types_of(key, schema)
    try:
        return _parsed(text) if types and "string" not in types else text
    except ValueError:
        return text


def _parsed(text: str) -> object:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value


def _file_input(entry: str) -> tuple[str, str]:
    from godotz.swarm.prompting.context_window import image_url

    key, _, path = entry.partition("=")
    if not (key and Path(path).is_file()):
        raise typer.BadParameter(f"'{entry}' names no file; write KEY=PATH", param_hint="--file")
    if Path(path).stat().st_size > _LARGEST_FILE:
        message = f"{path} is larger than the 1 MB that a SwarmRun can carry; shrink it, or put it in the workspace"
        raise typer.BadParameter(message, param_hint="--file")
    try:
        content = Path(path).read_bytes()
        return key, image_url(content) or Text.decode(content).content
    except (OSError, Unreadable):
        raise typer.BadParameter(f"{path} is no readable text, PNG, JPEG, GIF or WebP", param_hint="--file") from None
