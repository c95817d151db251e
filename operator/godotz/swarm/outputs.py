"""Turns a model's reply into an agent's output, or says what the model must correct."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from godotz.api.values import Json

_FENCED = re.compile(r"^```[a-zA-Z]*\r?\n(.*?)\n```\s*$", re.DOTALL | re.MULTILINE)


class Unusable(Exception):
    """The message is for the model."""


def schema_fault(schema: Json) -> str | None:
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
        resolver = Registry().resolver_with_root(Resource.from_contents(schema, DRAFT202012))
        for reference in _references(schema):
            resolver.lookup(reference)
        mismatch(None, schema)
    except SchemaError as error:
        return f"{error.json_path}: {error.message}"
    except Unresolvable as error:
        return f"$ref '{error.ref}' is not within the schema; nothing is fetched, so move it to $defs"
    except Exception as error:  # the libraries let through whatever an odd $ref causes
        return f"it cannot be applied ({type(error).__name__}); check its $schema and each $ref"
    return None


def mismatch(value: Any, schema: Json) -> str | None:
    # An empty registry, or the library would fetch whatever a $ref names.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    found = best_match(validator.iter_errors(value))
    return f"{found.json_path}: {found.message[:500]}" if found else None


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
    try:
        fault = None if schema is None else mismatch(value, schema)
    except Exception as error:  # such as 1e999 against multipleOf
        fault = f"a value that cannot be checked ({type(error).__name__})"
    if fault:
        raise Unusable(f"The JSON does not match the schema at {fault}.")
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
