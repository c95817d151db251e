"""A change as the fields that it really alters. A document is a spec, or a ConfigMap's `{"data": ...}`."""

import copy
import json
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, Self

from godotz.api.base import Ref
from godotz.api.evaluation import Target
from godotz.api.mutation import FieldChange
from godotz.api.values import Json
from godotz.common.versioned import FrozenModel
from godotz.errors import StalledError

MUTABLE_KINDS = ("Swarm", "ModelRoute", "ConfigMap")

Path = tuple[str, ...]
"""An agent is named by its id."""


class Edit(FrozenModel):
    path: Path
    before: Any
    """None where there is no value."""
    after: Any
    position: int = 0
    """Of an agent that is added or removed."""

    @property
    def field(self) -> str:
        return ".".join(self.path)

    @property
    def is_of_graph(self) -> bool:
        return self.path[0] == "agents" and self.path[2:] not in (("prompt",), ("model",), ("skills",))

    @property
    def reverse(self) -> Self:
        return self.model_copy(update={"before": self.after, "after": self.before})

    @property
    def shown(self) -> FieldChange:
        return FieldChange(field=self.field, before=_text(self.before), after=_text(self.after))

    def value_in(self, document: Json) -> Any:
        value: Any = document
        for part in self.path:
            value = _child(value, part)
        return value

    def fits(self, document: Json) -> bool:
        is_orphan = self.path[0] == "agents" and self.path[2:] and not _child(document.get("agents"), self.path[1])
        return not is_orphan and bool(self.value_in(document) == self.before)


def overlap(edits: list[Edit], others: list[Edit]) -> bool:
    """Any change to the graph may rest on any other."""
    pairs = product(edits, others)
    return any(a.path[: len(b.path)] == b.path[: len(a.path)] or a.is_of_graph & b.is_of_graph for a, b in pairs)


def ref_of(target: Target, namespace: str) -> Ref:
    return Ref(target.kind, "" if target.kind == "ModelRoute" else namespace, target.name)


def document_of(manifest: Json) -> Json:
    if manifest["kind"] == "ConfigMap":
        return {"data": manifest["data"]} if manifest.get("data") else {}
    return dict(manifest["spec"])


def applied(document: Json, edits: Iterable[Edit]) -> Json:
    """With those of the edits, in turn, whose field still has the value that they replace."""
    document = copy.deepcopy(document)
    for edit in edits:
        if edit.fits(document):
            _set(document, edit.path, copy.deepcopy(edit.after), edit.position)
    return document


def patched(document: Json, patch: Json) -> Json:
    """RFC 7386, but that agents merge by id."""
    entries = patch.get("agents")
    if not isinstance(entries, list) or "agents" not in document:
        return dict(_merged(document, patch))
    agents = {agent["id"]: agent for agent in document["agents"]}
    for entry in entries:
        if not (isinstance(entry, dict) and isinstance(id_ := entry.get("id"), str)):
            raise StalledError("InvalidPatch", "patch.agents: agents merge by id, so give each entry one.")
        agents[id_] = None if entry.get("$patch") == "delete" else _merged(agents.get(id_), entry)
    return dict(_merged(document, patch | {"agents": list(filter(None, agents.values()))}))


def between(before: Json, after: Json) -> list[Edit]:
    return list(_differences((), before, after))


def _differences(path: Path, before: Json, after: Json) -> Iterator[Edit]:
    for key in sorted(before.keys() | after.keys()):
        old = before.get(key)
        new = after.get(key)
        here = (*path, key)
        if old == new:
            continue
        if here == ("agents",):
            yield from _of_agents({each["id"]: each for each in old or ()}, {each["id"]: each for each in new or ()})
        elif here in (("defaults",), ("data",)):
            yield from _differences(here, old or {}, new or {})
        else:
            yield Edit(path=here, before=old, after=new)


def _of_agents(before: dict[str, Json], after: dict[str, Json]) -> Iterator[Edit]:
    """Removals go from the end, so that each position holds both when they are made and when they are undone."""
    for position, id_ in reversed(list(enumerate(before))):
        if id_ not in after:
            yield Edit(path=("agents", id_), before=before[id_], after=None, position=position)
    for position, id_ in enumerate(after):
        if id_ in before:
            yield from _differences(("agents", id_), before[id_], after[id_])
        else:
            yield Edit(path=("agents", id_), before=None, after=after[id_], position=position)


def _merged(value: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    old = value if isinstance(value, dict) else {}
    return {
        key: _merged(old.get(key), patch[key]) if key in patch else old[key]
        for key in old | patch
        if patch.get(key, True) is not None
    }


def _child(holder: Any, part: str) -> Any:
    if isinstance(holder, list):
        return next((each for each in holder if each["id"] == part), None)
    return holder.get(part) if isinstance(holder, dict) else None


def _set(holder: Any, path: Path, value: Any, position: int) -> None:
    key = path[0]
    rest = path[1:]
    if isinstance(holder, list) and not rest:
        holder[:] = [each for each in holder if each["id"] != key]
        holder[position:position] = [value] if value else []
    elif isinstance(holder, list):
        _set(_child(holder, key), rest, value, position)
    elif rest:
        _set(holder.setdefault(key, {}), rest, value, position)
        if not holder[key]:
            del holder[key]
    elif value is None:
        holder.pop(key, None)
    else:
        holder[key] = value


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
