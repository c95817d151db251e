"""An item's `agent`, `priority` and `files`.

In a list for specialists, a wrong value is the orchestrator's mistake. In any other it is the item's own data.
"""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from godotz.errors import suggest
from godotz.swarm.prompting.outputs import InvalidReply

_LONGEST_SHOWN = 100


class ItemFields(NamedTuple):
    agent: str | None = None
    priority: float = 0
    files: tuple[str, ...] = ()


def fields_of(item: Any, place: int, agents: Collection[str], is_strict: bool) -> ItemFields:
    if not isinstance(item, dict):
        return ItemFields()
    agent, priority, files = (item.get(field) for field in ItemFields._fields)
    paths = files if isinstance(files, list) else [] if files is None else [files]
    is_agent = isinstance(agent, str) and agent in agents
    is_priority = isinstance(priority, int | float) and not isinstance(priority, bool)
    texts = tuple(path for path in paths if isinstance(path, str))
    if is_strict:
        if not is_agent and agent not in (None, ""):
            hint = suggest(str(agent)[:_LONGEST_SHOWN], agents, "use the name of a specialist, or leave it out.")
            raise _wrong(item, place, "agent", f"takes no work items; {hint}")
        if not is_priority and priority is not None:
            raise _wrong(item, place, "priority", "is no number. Write one such as 2; higher goes first.")
        if len(texts) < len(paths):
            raise _wrong(item, place, "files", 'is no list of paths. Write one such as ["src/app.py", "docs/"].')
    return ItemFields(item["agent"] if is_agent else None, item["priority"] if is_priority else 0, texts)


def title_of(item: Any, place: int) -> str:
    """For the orchestrator, which counts from 1."""
    return _shown(item["id"]) if isinstance(item, dict) and "id" in item else f"number {place + 1}"


def _wrong(item: dict[str, Any], place: int, field: str, problem: str) -> InvalidReply:
    return InvalidReply(f'Work item {title_of(item, place)} has "{field}": {_shown(item[field])}, which {problem}')


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)[:_LONGEST_SHOWN]
