"""Turns a model's reply into an agent's output, or says what the model must correct."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from godotz.api.values import Json

_FENCED = re.compile(r"^```[a-zA-Z]*\r?\n(.*?)\n```\s*$", re.DOTALL | re.MULTILINE)


class Unusable(Exception):
    """The message is for the model."""


def schema_fault(schema: Json) -> str | None:
    if not isinstance(schema.get("$schema", ""), str):
        return "$schema must be a URL"
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return f"{error.json_path}: {error.message}"
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            return f"$ref '{reference}' is not within the schema; nothing is fetched, so move it to $defs"
    return None


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _references(child)


def to_output(reply: str, name: str, schema: Json | None) -> str:
    if not reply.strip():
        raise Unusable("The reply was empty.")
    if not name.endswith(".json"):
        return reply
    try:
        text, value = _json_in(reply)
    except (ValueError, RecursionError) as error:
        raise Unusable(f"The reply is not valid JSON: {error}.") from None
    if schema is not None:
        # An empty registry, or the library would fetch whatever a $ref names.
        validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        if mismatch := best_match(validator.iter_errors(value)):
            raise Unusable(f"The JSON does not match the schema at {mismatch.json_path}: {mismatch.message[:500]}.")
    return text


def work_items(output: str) -> list[Any] | None:
    try:
        value = _json_in(output)[1] if output.lstrip().startswith(("[", "```")) else None
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, list) else None


def _json_in(reply: str) -> tuple[str, Any]:
    """Models like to put a code fence and a sentence around it."""
    fenced = _FENCED.findall(reply)
    text = fenced[0] if len(fenced) == 1 else reply
    return text, json.loads(text, parse_constant=_not_json)


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
