"""The list that a task's work item is from."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from cachetools import TTLCache

from godotz.swarm.assignment import Assignment
from godotz.swarm.payloads import Task
from godotz.swarm.prompting.items import work_items
from godotz.worker.run_context import Run

_CACHED_BYTES = 64 * 2**20
_LEAST_CACHED_BYTES = 2**16  # so that small lists are limited in number too
_CACHED_SECONDS = 600


class StoredList(NamedTuple):
    name: str | None
    """Of the orchestrator's output. None for the list of a forEach."""
    items: list[Any]
    needs: dict[int, list[int]]
    assignment: Assignment | None
    size: int


# Each of thousands of tasks asks for the same list.
_lists: TTLCache[Hashable, StoredList] = TTLCache(
    _CACHED_BYTES, _CACHED_SECONDS, getsizeof=lambda each: min(max(each.size, _LEAST_CACHED_BYTES), _CACHED_BYTES)
)


async def list_for(task: Task, run: Run) -> StoredList:
    """With the agent in the key, since one that starts after a new plan's review counts its rounds from 0."""
    key = (run.store, run.files.id, task.agent, task.source, task.since)
    listed = _lists.get(key)
    if listed is None:
        listed = _lists[key] = await _read(task.source or "", task.since, run)
    return listed


async def _read(source: str, since: int, run: Run) -> StoredList:
    name = assignment = None
    if run.grant.steps[source].for_each:
        stored = await run.files.item_list(source, since)
        assert stored
        digest = stored.digest
    else:
        (plan,) = await run.files.finished(source)
        name, assignment = plan.list_name or "", plan.assignment
        digest = plan.outputs[name]
    content = await run.files.file(digest)
    listed = work_items(content)
    assert listed
    return StoredList(name, listed.items, listed.needs, assignment, len(content))
