"""A Swarm's `inputSchema`: a run's input with its defaults, and what is wrong with the schema or with an input.

jsonschema is slow to import and most Swarms have no schema, so the functions import what uses it.
"""

import json
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Self

from godotz.api.findings import FieldPath, Finding
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json
from godotz.errors import StalledError

EVENT = "event"
"""The key under which a trigger puts its message."""


class InvalidInputError(StalledError):
    def __init__(self, message: str, findings: Collection[Finding] = ()) -> None:
        super().__init__("InvalidInput", message)
        self.findings = list(findings)
        """The fields at fault, for programs. The message names them too."""

    @classmethod
    def of(cls, *findings: Finding) -> Self:
        return cls("\n".join(map(str, findings)), findings)

    @classmethod
    def at(cls, path: FieldPath, message: str) -> Self:
        return cls.of(Finding(path, "InvalidInput", message))


def completed(spec: SwarmSpec, given: Json, added: Collection[str] = ()) -> Json:
    """The Swarm's input, under `given` and over the defaults. Raises `InvalidInputError`, and may take seconds.

    `added` are keys that godotz has put there. They are checked only if the schema names them.
    """
    run_input = (spec.input or {}) | given
    if spec.input_schema is None:
        return run_input
    from godotz.common.schema_check import UncheckableError, check

    try:
        (checked,) = check([run_input], spec.input_schema, [*added, *_added_by_trigger(spec)])
    except UncheckableError as error:
        message = f"The input cannot be checked against inputSchema: {error}."
        raise InvalidInputError(message, [Finding(("input",), "InvalidInput", message)]) from None
    if checked.mismatches:
        found = [Finding(("input", *path), "InvalidInput", message) for path, message in checked.mismatches]
        raise InvalidInputError("\n".join(["The input does not match inputSchema.", *map(str, found)]), found)
    return dict(checked.value)


def findings(spec: SwarmSpec) -> Iterator[Finding]:
    """Of the schema itself."""
    if spec.input_schema is not None:
        yield from _schema_findings(json.dumps(spec.input_schema))


def input_findings(spec: SwarmSpec) -> Iterator[Finding]:
    """Of the inputs that the spec holds: that of the runs which the Swarm starts itself, and those of its cases."""
    if spec.input_schema is None or any(findings(spec)):
        return
    from godotz.common.schema_check import UncheckableError, check

    own = spec.input or {}
    cases = spec.evaluation.cases if spec.evaluation else []
    try:
        checked = check([own, *(own | case.input for case in cases)], spec.input_schema, _added_by_trigger(spec))
    except UncheckableError as error:
        yield Finding(("inputSchema",), "InvalidInput", f"the Swarm's inputs cannot be checked against it: {error}")
        return
    if spec.input is not None or spec.schedule or spec.trigger:
        for path, message in checked[0].mismatches:
            if spec.schedule or not (spec.trigger and path[:1] in ((), (EVENT,))):  # the message is yet to come
                yield Finding(("input", *path), "InvalidInput", message + _why_needed(spec, path))
    for index, case in enumerate(cases):
        for path, message in checked[index + 1].mismatches:
            is_inherited = bool(path) and path[0] in own and path[0] not in case.input
            if not is_inherited:
                yield Finding(("evaluation", "cases", index, "input", *path), "InvalidInput", message)


def _added_by_trigger(spec: SwarmSpec) -> list[str]:
    return [EVENT] if spec.trigger else []


def _why_needed(spec: SwarmSpec, path: FieldPath) -> str:
    if len(path) != 1 or path[0] in (spec.input or {}):
        return ""
    if spec.schedule or spec.trigger:
        return f", since the runs that the {'schedule' if spec.schedule else 'trigger'} starts get it nowhere else"
    return ", since a Swarm with an input runs by itself; or give these values as defaults in inputSchema"


@lru_cache(maxsize=256)  # each run of the Swarm asks again
def _schema_findings(text: str) -> tuple[Finding, ...]:
    from godotz.common.json_schema import schema_fault
    from godotz.common.schema_check import UncheckableError, broken_defaults

    schema = json.loads(text)
    if fault := schema_fault(schema):
        return (Finding(("inputSchema",), "InvalidSpec", f"is not a usable JSON Schema: {fault}"),)
    types = schema.get("type", "object")
    if "object" not in ([types] if isinstance(types, str) else types):
        return (Finding(("inputSchema", "type"), "InvalidSpec", "a run's input is a mapping; write type: object"),)
    try:
        broken = broken_defaults(schema) if '"default":' in text else []
    except UncheckableError as error:
        return (Finding(("inputSchema",), "InvalidSpec", f"its defaults cannot be checked: {error}"),)
    return tuple(Finding(("inputSchema", *path), "InvalidSpec", message) for path, message in broken)
