"""JSON Schemas for editors. `python -m godotz.api.editor_schemas DIR` writes them."""

import json

from godotz.api import KINDS, Swarm, generated
from godotz.api.base import Resource
from godotz.api.crd import root_schema
from godotz.api.names import API_VERSION
from godotz.api.values import SUBDOMAIN, Json, plain_numbers

_HEADER = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "$comment": "Generated from operator/godotz/api by `make crds`. Do not edit.",
}
_TEXTS = {"type": "object", "additionalProperties": {"type": "string"}}


def _of_kind(kind: type[Resource]) -> Json:
    root = root_schema(kind)
    name = {"type": "string", "pattern": f"^{SUBDOMAIN}$", "maxLength": kind.max_name_length}
    metadata = {"name": name, "namespace": {"type": "string"}, "labels": _TEXTS, "annotations": _TEXTS}
    return {
        "title": kind.__name__,
        "description": root["description"],
        "type": "object",
        "required": ["apiVersion", "kind", "metadata"],
        "additionalProperties": False,
        "properties": {
            "apiVersion": {"const": API_VERSION},
            "kind": {"const": kind.__name__},
            "metadata": {"type": "object", "required": ["name"], "properties": metadata},
            "spec": _closed(root["properties"]["spec"]),
            "status": {"type": "object"},
        },
    }


def _closed(node: Json) -> Json:
    """The API server drops an unknown field, but an editor should mark it."""
    node = {key: value for key, value in node.items() if not key.startswith("x-kubernetes-")}
    for key in node.keys() & {"items", "additionalProperties"}:
        node[key] = _closed(node[key])
    if "properties" in node:
        node["properties"] = {name: _closed(inner) for name, inner in node["properties"].items()}
        node["additionalProperties"] = False
    return node


def _any_manifest() -> Json:
    """Leaves other groups' documents alone, so that it can be set for a whole folder."""
    choices = [
        {
            "if": {"required": ["kind"], "properties": {"kind": {"const": kind}}},
            "then": {"$ref": f"{kind.lower()}.json"},
        }
        for kind in KINDS
    ]
    return {
        "title": "A godotz manifest",
        "if": {"type": "object", "required": ["apiVersion"], "properties": {"apiVersion": {"const": API_VERSION}}},
        "then": {"required": ["kind"], "properties": {"kind": {"enum": list(KINDS)}}, "allOf": choices},
    }


def files() -> dict[str, str]:
    schemas = {name.lower(): _of_kind(kind) for name, kind in KINDS.items()}
    schemas["swarm-file"] = {"title": "A bare swarm file", **_of_kind(Swarm)["properties"]["spec"]}
    schemas["godotz"] = _any_manifest()
    return {
        f"{name}.json": json.dumps(plain_numbers(_HEADER | each), indent=1) + "\n" for name, each in schemas.items()
    }


if __name__ == "__main__":
    generated.main(files(), "*.json")
