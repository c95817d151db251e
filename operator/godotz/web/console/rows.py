"""An object as a row of a list: its health, and the columns that `kubectl get` has for its kind."""

import re
from typing import Any

from godotz.api import KINDS
from godotz.api.base import Column, Metadata
from godotz.api.values import Json, dollars
from godotz.web.console.health import conditions_of, health_of
from godotz.web.console.models import ConditionView, Fact, Health, Row

_DOLLARS = re.compile(r"(USD|\.usd)$")
# The spec's budget may be an edit that nobody has signed.
_IN_FORCE = {".spec.budget.usd": ".status.budget.usd", ".spec.budget.period": ".status.budget.period"}
_FURTHER = {"Swarm": (Column("Schedule", ".spec.schedule"),), "Mutation": (Column("Rationale", ".spec.rationale"),)}
_LONGEST_FACT = 300


def row_of(raw: Json, health: Health | None = None) -> Row:
    kind = raw["kind"]
    metadata = Metadata.parse(raw["metadata"])
    return Row(
        kind=kind,
        namespace=metadata.namespace,
        name=metadata.name,
        created_at=metadata.created_at or None,
        health=health or health_of(raw),
        facts=[_fact(raw, column) for column in (*KINDS[kind].columns, *_FURTHER.get(kind, ()))],
    )


def matches(row: Row, search: str) -> bool:
    """Each of its words must occur somewhere."""
    texts = [row.namespace, row.name, row.health.reason, row.health.message, *(fact.value for fact in row.facts)]
    text = "\n".join(texts).casefold()
    return all(word in text for word in search.casefold().split())


def condition_views(raw: Json) -> list[ConditionView]:
    return list(map(ConditionView.model_validate, conditions_of(raw).values()))


def _fact(raw: Json, column: Column) -> Fact:
    path = _IN_FORCE.get(column.path, column.path)
    value: Any = raw
    for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", path):
        if not value:
            value = None
            break
        value = value.get(name) if name else value[int(index)]
    if value is None:
        text = ""
    elif _DOLLARS.search(path):
        text = dollars(value)
    else:
        text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return Fact(name=column.name, value=text[:_LONGEST_FACT])
