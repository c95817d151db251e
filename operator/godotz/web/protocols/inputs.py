"""What a caller is told to send, and how its words and files become a run's input."""

import json
from contextlib import suppress

from godotz.api import Swarm
from godotz.api.values import Json
from godotz.swarm.prompting.context_window import image_url
from godotz.swarm.spec.input_schema import InvalidInputError

_USUAL_KEYS = ("goal", "task", "prompt", "question", "query", "message", "text")


def description_of(swarm: Swarm) -> str:
    return swarm.spec.description or f"Runs the Swarm {swarm.name}."


def offered_schema(swarm: Swarm) -> Json:
    """A key that the Swarm fills in by itself is not required of the caller."""
    schema, own = swarm.spec.input_schema, swarm.spec.input or {}
    if schema is None:
        texts = [key for key, value in own.items() if isinstance(value, str)] or [_USUAL_KEYS[0]]
        return {"type": "object", "properties": {key: {"type": "string"} for key in texts}}
    properties = _properties(schema)
    filled = own.keys() | {key for key, each in properties.items() if "default" in each}
    # Clients refuse the whole list of tools if one property's schema is a bare true or false.
    offered = schema | {"type": "object", "properties": properties}
    if "required" in schema:
        offered["required"] = [key for key in schema["required"] if key not in filled]
    return offered


def from_message(swarm: Swarm, text: str, data: Json) -> Json:
    """Text that is a JSON object gives its keys. Any other goes under the key that is most likely meant."""
    if not text.strip():
        return data
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(text), dict):
            json.dumps(parsed, allow_nan=False)
            return parsed | data
    key = _key_for_text(offered_schema(swarm), data)
    if key is None and not data:
        keys = ", ".join(offered_schema(swarm)["properties"]) or "none"
        raise InvalidInputError(f"No key of {swarm.name}'s input stands out for text. Send a JSON object; keys: {keys}")
    return data if key is None else data | {key: text}


def from_file(name: str, content: bytes) -> str:
    try:
        return image_url(content) or content.decode()
    except UnicodeDecodeError:
        raise InvalidInputError(f"The file '{name}' is no UTF-8 text, PNG, JPEG, GIF or WebP.") from None


def _properties(schema: Json) -> dict[str, Json]:
    declared = schema.get("properties", {})
    return {key: {} if each is True else each for key, each in declared.items() if each is not False}


def _key_for_text(schema: Json, taken: Json) -> str | None:
    properties = schema["properties"]
    free: list[str] = [key for key in dict.fromkeys([*properties, *schema.get("required", ())]) if key not in taken]
    texts = [key for key in free if _takes_text(properties.get(key, {}))]
    required = [key for key in texts if key in schema.get("required", ())]
    candidates = required or texts
    if len(candidates) == 1:
        return candidates[0]
    if schema.get("additionalProperties") is not False and not required:
        candidates = [*candidates, *(key for key in _USUAL_KEYS if key not in properties and key not in taken)]
    return min((key for key in _USUAL_KEYS if key in candidates), key=lambda key: key not in texts, default=None)


def _takes_text(schema: Json) -> bool:
    types = schema.get("type", "string")
    return "string" in ([types] if isinstance(types, str) else types) and not {"enum", "const"} & schema.keys()
