"""The variables of an expression. Of the input and the outputs, only what it names is read."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import astuple
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from cachetools import TTLCache

from godotz.common.parallel import in_parallel
from godotz.swarm.payloads import AgentState, Evaluation, Task
from godotz.swarm.run.records import Finished
from godotz.swarm.spec.cel.messages import EvaluationError, Reference
from godotz.swarm.spec.expressions import COUNTS, keys_read, uses_item
from godotz.worker.item_lists import list_for
from godotz.worker.run_context import Run

_MOST_BYTES = 32 * 2**20
_TOO_LARGE = f"the outputs that it names are larger than {_MOST_BYTES // 2**20} MiB; let an agent sum them up first"
_LEAST_CACHED_BYTES = 2**16  # so that small entries are limited in number too
_CACHED_SECONDS = 600


class _Read(NamedTuple):
    value: Any
    size: int


class Variables:
    def __init__(self) -> None:
        # Each of thousands of items asks for the same after each of its rounds.
        self._cache: TTLCache[Hashable, _Read | None] = TTLCache(2 * _MOST_BYTES, _CACHED_SECONDS, getsizeof=_weight)
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def of(self, references: Sequence[Reference], evaluation: Evaluation, run: Run) -> dict[str, Any]:
        """Without `item`."""
        states = {state.id: state for state in evaluation.agents}
        outputs = {}
        size = 0
        for id_ in sorted(keys_read(references, ("outputs",), states)):
            if read := await self._output(states[id_], references, evaluation.task, run):
                outputs[id_] = read.value
                size += read.size
            if size > _MOST_BYTES:
                raise EvaluationError(_TOO_LARGE)
        return {
            "input": {key: run.grant.input[key] for key in keys_read(references, ("input",), run.grant.input)},
            "agents": {id_: _fields(state) for id_, state in states.items()},
            "outputs": outputs,
        }

    async def after_round(self, references: Sequence[Reference], evaluation: Evaluation, run: Run) -> dict[str, Any]:
        """With the task's own item and output."""
        task = evaluation.task
        variables = await self.of(references, evaluation, run)
        variables["agents"].setdefault(task.agent, _fields(AgentState(task.agent, "Running")))
        if keys_read(references, ("outputs",), [task.agent]) and (own := await run.files.finished_task(task)):
            names = _files_read(task.agent, references, run)
            variables["outputs"][task.agent] = (await _contents([own], names, run)).value[0]
        if uses_item(references) and task.item is not None:
            variables["item"] = (await self.items(task, run))[task.item]
        return variables

    async def items(self, task: Task, run: Run) -> list[Any]:
        return (await list_for(task, run)).items

    async def _output(self, state: AgentState, references: Sequence[Reference], task: Task, run: Run) -> _Read | None:
        if state.phase == "Skipped":
            return None
        names = _files_read(state.id, references, run)

        async def read() -> _Read | None:
            if state.phase == "Failed" and _has_failed_as_whole(await run.files.all_finished(state.id)):
                return None
            results = await run.files.finished(state.id)
            contents = await _contents(results, names, run)
            is_one = len(results) == 1 and results[0].task.item is None
            return _Read(contents.value[0], contents.size) if is_one else contents

        return await self._once((run.files.id, task.agent, task.since, task.round, astuple(state), names), read)

    async def _once(self, key: Hashable, read: Callable[[], Awaitable[_Read | None]]) -> _Read | None:
        async with self._locks.setdefault(key, asyncio.Lock()):
            try:
                return self._cache[key]
            except KeyError:
                found = self._cache[key] = await read()
                return found


def _weight(read: _Read | None) -> int:
    return max(read.size if read else 0, _LEAST_CACHED_BYTES)


def _fields(state: AgentState) -> dict[str, str | int]:
    counts = {name: getattr(state, name) or 0 for name in COUNTS}
    return {"phase": state.phase} | counts | ({"total": 0} if state.phase == "Skipped" else {})


def _has_failed_as_whole(records: list[Finished]) -> bool:
    last_round = max(((each.task.since, each.task.round) for each in records), default=None)
    last = [each for each in records if (each.task.since, each.task.round) == last_round]
    return not last or any(each.task.item is None and each.failure is not None for each in last)


def _files_read(agent: str, references: Sequence[Reference], run: Run) -> tuple[str, ...]:
    """None, if the expression only asks whether there is an output."""
    declared = run.grant.steps[agent].outputs
    parent = ("outputs", agent)
    inner = [each.path[2] for each in references if each.path[:2] == parent and len(each.path) > 2]
    if inner and (len(declared) == 1 or not set(inner) <= set(declared)):
        return tuple(declared)
    return tuple(sorted(keys_read(references, parent, declared)))


async def _contents(results: list[Finished], names: tuple[str, ...], run: Run) -> _Read:
    """A list with the output of each. JSON stays bytes, for the evaluator to parse within its limits."""
    size = 0

    async def content(result: Finished, name: str) -> bytes | str:
        nonlocal size
        data = await run.files.file(result.outputs[name])
        size += len(data)
        if size > _MOST_BYTES:
            raise EvaluationError(_TOO_LARGE)
        return data if name.endswith(".json") else data.decode(errors="replace")

    async def output(result: Finished) -> object:
        files = {name: await content(result, name) for name in names if name in result.outputs}
        declared = run.grant.steps[result.task.agent].outputs
        return files if len(declared) > 1 else files.get(declared[0])

    return _Read(await in_parallel([output(each) for each in results], at_once=8), size)
