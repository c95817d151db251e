"""A changed field as short lines of text: one for each value in it that differs."""

import json
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

_LONGEST_VALUE = 120
# What tells the entries of a list apart. The first that every entry has, with no value twice, is used.
_KEYS = (("id",), ("name",), ("namespace",), ("path",), ("model",), ("endpoint",), ("from", "to"), ("type",))


def lines(field: str, before: Any, after: Any) -> Iterator[str]:
    if before == after:
        return
    if field == "quotas":
        before, after = _quotas(before), _quotas(after)
        for namespace in sorted(before.keys() | after.keys()):
            yield from _quota(f"quotas.{namespace}", before.get(namespace), after.get(namespace))
    elif _are(list, before, after) and any(isinstance(each, dict) for each in (*(before or ()), *(after or ()))):
        yield from _of_entries(field, before or [], after or [])
    elif _are(dict, before, after) and ((before and after) or _is_long(before, after)):
        before, after = before or {}, after or {}
        for key in sorted(before.keys() | after.keys()):
            yield from lines(f"{field}.{key}", before.get(key), after.get(key))
    elif _are(list, before, after) and _is_long(before, after):
        yield from _of_values(field, before or [], after or [])
    else:
        yield _line(field, before, after)


def _are(type_: type, *values: Any) -> bool:
    return all(value is None or isinstance(value, type_) for value in values)


def _is_long(*values: Any) -> bool:
    return any(len(_shown(value)) > _LONGEST_VALUE for value in values)


def _quotas(entries: list[Any] | None) -> dict[str, Any]:
    return {entry["namespace"]: entry["budget"] for entry in entries or ()}


def _quota(field: str, before: Any, after: Any) -> Iterator[str]:
    if before and after and before.get("period") == after.get("period"):
        yield from lines(field, before["usd"], after["usd"])
    elif before != after:
        old, new = (f"{it['usd']} per {it.get('period', 'life')}" if it else "(none)" for it in (before, after))
        yield f"{field}: {old} -> {new}"


def _of_entries(field: str, before: list[Any], after: list[Any]) -> Iterator[str]:
    for key in _KEYS:
        old, new = _by_key(before, key), _by_key(after, key)
        if old is not None and new is not None:
            for name in old | new:
                yield from lines(f"{field}.{name}", old.get(name), new.get(name))
            yield from _order(field, list(old), list(new))
            return
    for index, pair in enumerate(zip_longest(before, after)):
        yield from lines(f"{field}[{index}]", *pair)


def _by_key(entries: list[Any], key: tuple[str, ...]) -> dict[str, Any] | None:
    if not all(isinstance(entry, dict) and all(isinstance(entry.get(it), str) for it in key) for entry in entries):
        return None
    found = {">".join(entry[part] for part in key): entry for entry in entries}
    return found if len(found) == len(entries) else None


def _of_values(field: str, before: list[Any], after: list[Any]) -> Iterator[str]:
    old, new = (dict.fromkeys(map(_shown, values)) for values in (before, after))
    if old.keys() == new.keys():
        yield _line(field, before, after)
        return
    yield from (f"{field}: - {_excerpt(value, 0)}" for value in old if value not in new)
    yield from (f"{field}: + {_excerpt(value, 0)}" for value in new if value not in old)


def _order(field: str, before: list[str], after: list[str]) -> Iterator[str]:
    kept = set(before) & set(after)
    if [name for name in before if name in kept] != [name for name in after if name in kept]:
        yield f"{field}: the order becomes {', '.join(after)}"


def _line(field: str, old: Any, new: Any) -> str:
    before, after = _shown(old), _shown(new)
    # Of two long values, the place where they differ.
    same = next((at for at, pair in enumerate(zip_longest(before, after)) if pair[0] != pair[1]), 0)
    start = max(same - _LONGEST_VALUE // 4, 0) if _is_long(old, new) else 0
    return f"{field}: {_excerpt(before, start)} -> {_excerpt(after, start)}"


def _shown(value: Any) -> str:
    return "(none)" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _excerpt(text: str, start: int) -> str:
    return "…" * bool(start) + text[start : start + _LONGEST_VALUE] + "…" * (len(text) > start + _LONGEST_VALUE)
