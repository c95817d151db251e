"""Fills in a JSON Schema's defaults and lists what is wrong with a value, within a limit on processor time.

A pattern can backtrack for years, and references can multiply the work without end. Only a process can be stopped,
so a check that could be slow runs in one. This module imports little, so that the process starts quickly.
"""

import copy
import json
import re
import resource
import signal
import subprocess
import sys
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.jsonschema import DRAFT202012

from godotz.errors import UnavailableError, suggest

PROCESSOR_SECONDS = 5
_MOST_MISMATCHES = 20
_MOST_ADDED_BYTES = 1_000_000
# Without these keywords, the work is at most the size of the schema times that of the value.
_SLOW_KEYWORDS = re.compile(r'"(pattern|patternProperties|uniqueItems|unevaluated\w+|\$\w*[rR]ef)":')
_QUICK_BYTES_SQUARED = 10**7
_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": 'a list such as ["a", "b"]',
    "object": 'a mapping such as {"a": 1}',
    "null": "null",
}
_BOUNDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "minLength": "is too short; the least length is {}",
    "maxLength": "is too long; the greatest length is {}",
    "minItems": "has too few entries; the least is {}",
    "maxItems": "has too many entries; the most is {}",
    "pattern": "must match the pattern {}",
    "const": "must be {}",
}

Path = tuple[str | int, ...]


class Mismatch(NamedTuple):
    path: Path
    message: str


class Checked(NamedTuple):
    value: Any
    """With its defaults."""
    mismatches: list[Mismatch]


class UncheckableError(Exception):
    """Its message says why, as a clause."""


class _Part(NamedTuple):
    """A subschema, with what its references are relative to."""

    schema: dict[str, Any]
    resolver: Any


def check(values: list[Any], schema: dict[str, Any], exempt: Collection[str] = ()) -> list[Checked]:
    """The keys in `exempt` are checked only if the schema names them. Raises `UncheckableError`."""
    answers = _bounded("values", schema, [values, list(exempt)])
    return [Checked(value, _mismatches(found)) for value, found in answers]


def broken_defaults(schema: dict[str, Any]) -> list[Mismatch]:
    """Their paths are within the schema. Raises `UncheckableError`."""
    return _mismatches(_bounded("defaults", schema, []))


def types_of(key: str, schema: dict[str, Any]) -> set[str]:
    """The JSON types that the schema declares for that key of an object."""
    parts = list(_applying(_root(schema), with_alternatives=True))
    declared = [_inner(part, part.schema.get("properties", {}).get(key)) for part in parts]
    if not any(declared):
        declared = [_inner(part, part.schema.get("additionalProperties")) for part in parts]
    types = set()
    for each in (each for part in filter(None, declared) for each in _applying(part, with_alternatives=True)):
        named = each.schema.get("type", [])
        types |= {named} if isinstance(named, str) else set(named)
        choices = [each.schema["const"]] if "const" in each.schema else each.schema.get("enum", [])
        types |= {name for name in _TYPES for choice in choices if _validator({}).is_type(choice, name)}
    return types


def _mismatches(pairs: list[Any]) -> list[Mismatch]:
    return [Mismatch(tuple(path), message) for path, message in pairs]


def _bounded(job: str, schema: dict[str, Any], arguments: list[Any]) -> Any:
    schema_text = json.dumps(schema)
    work = len(schema_text) * len(json.dumps(arguments or schema))
    if work <= _QUICK_BYTES_SQUARED and not _SLOW_KEYWORDS.search(schema_text):
        answer = _answer(job, schema, arguments)
    else:
        answer = _from_process(json.dumps([job, schema, arguments]))
    if "fault" in answer:
        raise UncheckableError(answer["fault"])
    return answer["result"]


def _from_process(request: str) -> Any:
    command = [sys.executable, "-P", "-m", __name__, str(PROCESSOR_SECONDS)]
    ended = subprocess.run(command, input=request.encode(), capture_output=True)
    if ended.returncode == -signal.SIGXCPU:
        return {"fault": f"the check takes more than {PROCESSOR_SECONDS} s; simplify its patterns and each $ref"}
    if ended.returncode:
        raise UnavailableError("InternalError", f"The check of a JSON Schema ended with the status {ended.returncode}.")
    return json.loads(ended.stdout)


def _answer(job: str, schema: dict[str, Any], arguments: list[Any]) -> dict[str, Any]:
    try:
        if job == "defaults":
            return {"result": list(islice(_broken_defaults(schema), _MOST_MISMATCHES))}
        values, exempt = arguments
        return {"result": [_check_one(value, schema, exempt) for value in values]}
    except UncheckableError as error:
        return {"fault": str(error)}
    except RecursionError:
        return {"fault": "it cannot be applied, since a $ref or a default leads back to itself; break that loop"}
    except Exception as error:  # the libraries let through whatever an odd $ref or number causes
        return {"fault": f"it cannot be applied ({type(error).__name__}); check its $schema and each $ref"}


def _check_one(value: Any, schema: dict[str, Any], exempt: list[str]) -> Checked:
    root = _root(schema)
    filled = copy.deepcopy(value)
    _Defaults().fill(filled, root)
    checked = filled
    if exempt:
        parts = [part.schema for part in _applying(root, with_alternatives=True)]
        unnamed = set(exempt).difference(*(part.get(word, ()) for part in parts for word in ("properties", "required")))
        checked = {key: each for key, each in filled.items() if key not in unnamed}
    found = (mismatch for error in _validator(schema).iter_errors(checked) for mismatch in _explained(error))
    return Checked(filled, list(dict.fromkeys(islice(found, _MOST_MISMATCHES))))


def _broken_defaults(schema: dict[str, Any]) -> Iterator[Mismatch]:
    validator = _validator(schema)
    paths = dict(_paths(schema, ()))
    unread = [_root(schema)]
    for part in unread:
        inner = Resource.from_contents(part.schema, DRAFT202012).subresources()
        unread += filter(None, (_inner(part, each.contents) for each in inner))
        # Generators write `default: null` for what may be left out, whatever its type.
        if part.schema.get("default") is None:
            continue
        value = copy.deepcopy(part.schema["default"])
        _Defaults().fill(value, part)
        for error in validator.descend(value, part.schema, resolver=part.resolver):  # type: ignore[attr-defined]
            for path, message in _explained(error):
                yield Mismatch((*paths[id(part.schema)], "default", *path), message)


def _paths(node: Any, path: Path) -> Iterator[tuple[int, Path]]:
    """By the identity of each mapping."""
    if isinstance(node, dict):
        yield id(node), path
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield from _paths(child, (*path, key))


class _Defaults:
    """As in Kubernetes: an object's defaults are filled in if it is there, or has a default of its own."""

    def __init__(self) -> None:
        self._added_bytes = 0

    def fill(self, value: Any, outer: _Part | None) -> None:
        if outer is None or not isinstance(value, dict | list):
            return
        parts = list(_applying(outer))
        if isinstance(value, dict):
            for part in parts:
                for key, schema in part.schema.get("properties", {}).items():
                    if key not in value and (inner := _inner(part, schema)):
                        self._add(value, key, inner)
        for part in parts:
            for key, child in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(child, dict | list):
                    self.fill(child, _inner(part, _schema_at(key, part.schema)))

    def _add(self, value: dict[str, Any], key: str, declared: _Part) -> None:
        schemas = [part.schema for part in _applying(declared)]
        defaults = [schema["default"] for schema in schemas if "default" in schema]
        if not defaults or (defaults[0] is None and not _permits_null(declared)):
            return
        self._added_bytes += len(key) + len(json.dumps(defaults[0]))
        if self._added_bytes > _MOST_ADDED_BYTES:
            raise UncheckableError("its defaults add more than 1 MB; make them smaller")
        value[key] = copy.deepcopy(defaults[0])


def _permits_null(part: _Part) -> bool:
    errors = _validator({}).descend(None, part.schema, resolver=part.resolver)  # type: ignore[attr-defined]
    return next(errors, None) is None


def _schema_at(key: str | int, schema: dict[str, Any]) -> Any:
    if isinstance(key, int):
        items = schema.get("items")
        first = items if isinstance(items, list) else schema.get("prefixItems", [])
        return first[key] if key < len(first) else items
    if key in schema.get("properties", {}):
        return schema["properties"][key]
    matching = (inner for pattern, inner in schema.get("patternProperties", {}).items() if re.search(pattern, key))
    return next(matching, schema.get("additionalProperties"))


def _validator(schema: dict[str, Any]) -> Validator:
    # An empty registry, or the library would fetch whatever a $ref names.
    return validator_for(schema, Draft202012Validator)(schema, registry=Registry())


def _root(schema: dict[str, Any]) -> _Part:
    return _Part(schema, Registry().resolver_with_root(Resource.from_contents(schema, DRAFT202012)))


def _inner(outer: _Part, schema: Any) -> _Part | None:
    if not isinstance(schema, dict):
        return None
    return _Part(schema, outer.resolver.in_subresource(Resource.from_contents(schema, DRAFT202012)))


def _applying(first: _Part, *, with_alternatives: bool = False) -> Iterator[_Part]:
    """It, and the subschemas that describe the same value."""
    keywords = ("allOf", "anyOf", "oneOf") if with_alternatives else ("allOf",)
    seen = set()
    parts = [first]
    for part in parts:
        if id(part.schema) in seen:
            continue
        seen.add(id(part.schema))
        yield part
        if isinstance(reference := part.schema.get("$ref"), str):
            found = part.resolver.lookup(reference)
            parts += [_Part(found.contents, found.resolver)] if isinstance(found.contents, dict) else []
        parts += filter(None, (_inner(part, each) for word in keywords for each in part.schema.get(word, ())))


def _explained(error: ValidationError) -> Iterator[Mismatch]:
    error = best_match([error])  # within anyOf and oneOf, the alternative that comes nearest
    path = tuple(error.absolute_path)
    value: Any = error.instance
    wanted: Any = error.validator_value
    schema = error.schema if isinstance(error.schema, dict) else {}
    properties = schema.get("properties", {})
    if _lacks_a_key(error):
        key = _missing_key(error)
        yield Mismatch((*path, key), f"is required; add it{_about(key, properties)}")
    elif error.context and all(_lacks_a_key(each) and not each.relative_path for each in error.context):
        alternatives: dict[str | int, list[str]] = {}
        for each in error.context:
            key = _missing_key(each)
            alternatives.setdefault(each.relative_schema_path[0], []).append(f"'{key}'{_about(key, properties)}")
        yield Mismatch(path, f"needs {' or '.join(map(' and '.join, alternatives.values()))[:500]}; add one")
    elif error.validator == "additionalProperties":
        for key in (key for key in value if _schema_at(key, schema) is False):
            hint = suggest(key[:200], properties) if properties else "remove it"
            yield Mismatch((*path, key[:200]), f"unknown field; {hint[:500]}")
    elif error.validator == "type":
        names = [wanted] if isinstance(wanted, str) else wanted
        expected = " or ".join(_TYPES.get(name, name) for name in names)
        yield Mismatch(path, f"expected {expected}, found {_shown(value)}")
    elif error.validator == "enum":
        yield Mismatch(path, f"{_shown(value)} is not allowed; choose from: {', '.join(map(_shown, wanted))[:500]}")
    elif error.validator in _BOUNDS:
        yield Mismatch(path, f"{_shown(value)} {_BOUNDS[error.validator].format(_shown(wanted, 200))}")
    else:
        yield Mismatch(path, error.message.replace(repr(value), _shown(value), 1)[:500])


def _lacks_a_key(error: ValidationError) -> bool:
    return error.validator == "required" and isinstance(error.validator_value, list)


def _missing_key(error: ValidationError) -> str:
    """The library reports each missing key apart, and names it only in its message."""
    wanted: Any = error.validator_value
    return next(str(key) for key in wanted if error.message.startswith(repr(key)))


def _about(key: str, properties: dict[str, Any]) -> str:
    about = properties[key].get("description") if isinstance(properties.get(key), dict) else None
    return f" ({about[:200]})" if about else ""


def _shown(value: Any, most: int = 60) -> str:
    text = f"'{value}'" if isinstance(value, str) and value.isprintable() else json.dumps(value)
    return text if len(text) <= most else f"{text[: most - 1]}…"


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv[1]), int(sys.argv[1]) + 1))
    json.dump(_answer(*json.load(sys.stdin)), sys.stdout)
