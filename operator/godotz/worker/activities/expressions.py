"""Evaluates `when`, `forEach` and `repeat.until`. The history records each answer, so a replay evaluates nothing."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, TypeVar

from temporalio import activity

from godotz.errors import StalledError
from godotz.swarm import payloads
from godotz.swarm.payloads import Evaluation, Selection, from_ranges, to_ranges
from godotz.swarm.planning.plans import Plan, plan_in
from godotz.swarm.prompting.outputs import InvalidReply
from godotz.swarm.run.records import Finished, ItemList
from godotz.swarm.run.takers import Taker
from godotz.swarm.spec.cel.evaluator import EVALUATION_SECONDS, Evaluator
from godotz.swarm.spec.cel.messages import Evaluate, EvaluationError, Path, Reference, is_name, spell
from godotz.swarm.spec.expressions import uses_item
from godotz.worker.expression_variables import Variables
from godotz.worker.run_context import Run, Runs

A = TypeVar("A")
T = TypeVar("T")

_AT_ONCE = 2  # so that one slow expression holds up no other
_LONGEST_SHOWN = 200
_NO_ITEMS = "it uses item, and the agent got no work items from forEach or an orchestrator"


class ExpressionActivities:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._variables = Variables()
        self._evaluator = Evaluator(analysis_seconds=EVALUATION_SECONDS)  # it may be slower than the operator
        self._threads = ThreadPoolExecutor(_AT_ONCE, "expressions")

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._evaluator.close()

    @activity.defn(name=payloads.SELECT_WORK)
    async def select_work(self, evaluation: Evaluation) -> Selection:
        task = evaluation.task
        async with self._runs.current(task) as run:
            selection = await self._select(evaluation, run)
            offered = len(from_ranges(evaluation.items)) if selection.items is None else selection.items
            has_items = selection.items is not None or task.source is not None
            is_idle = selection.is_skipped or (has_items and len(from_ranges(selection.skipped)) == offered)
            if task.since and is_idle:  # or what it made for the earlier plan would still count
                await run.files.put_finished(Finished(task=task, outputs={}, failure="The new plan gave it no work."))
            return selection

    @activity.defn(name=payloads.CHECK_UNTIL)
    async def check_until(self, evaluation: Evaluation) -> bool:
        task = evaluation.task
        async with self._runs.current(task) as run:
            until = run.grant.steps[task.agent].until
            assert until
            async with _explained("repeat.until", until, evaluation, run):
                references = await self._references(until)
                if uses_item(references) and task.item is None:
                    raise EvaluationError(_NO_ITEMS)
                variables = await self._variables.after_round(references, evaluation, run)
                return bool(await self._in_thread(self._evaluator.evaluate, Evaluate(until, variables)))

    async def _select(self, evaluation: Evaluation, run: Run) -> Selection:
        task = evaluation.task
        step = run.grant.steps[task.agent]
        async with _explained("when", step.when or "", evaluation, run):
            filters = bool(step.when and uses_item(await self._references(step.when)))
            if step.when and not filters and not await self._evaluate(step.when, evaluation, run):
                return Selection(is_skipped=True)
            if filters and not (step.for_each or task.source):
                raise EvaluationError(_NO_ITEMS)
        selection = Selection()
        if step.for_each:
            listed = await self._list(step.for_each, evaluation, run)
            selection = Selection(items=len(listed.items), needs=listed.needs, assignment=listed.assignment)
        if not (step.when and filters):
            return selection
        items = listed.items if step.for_each else await self._variables.items(task, run)
        numbers = list(range(len(items))) if step.for_each else from_ranges(evaluation.items)
        async with _explained("when", step.when, evaluation, run, numbers):
            answers = await self._evaluate(step.when, evaluation, run, items=[items[number] for number in numbers])
        skipped = [number for number, holds in zip(numbers, answers, strict=True) if not holds]
        return replace(selection, skipped=to_ranges(skipped))

    async def _list(self, for_each: str, evaluation: Evaluation, run: Run) -> Plan:
        """Once it is stored it stands, since a macro over a map may give another order next time."""
        task = evaluation.task
        takers = run.grant.steps[task.agent].takers
        async with _explained("forEach", for_each, evaluation, run):
            if stored := await run.files.item_list(task.agent, task.since):
                return await _as_plan(await run.files.file(stored.digest), takers)
            content = await self._evaluate(for_each, evaluation, run, gives_list=True)
            listed = await _as_plan(content, takers)
        await run.files.put_item_list(task.agent, task.since, ItemList(digest=await run.files.put_file(content)))
        return listed

    async def _evaluate(
        self, expression: str, evaluation: Evaluation, run: Run, *, gives_list: bool = False, items: Any = None
    ) -> Any:
        variables = await self._variables.of(await self._references(expression), evaluation, run)
        return await self._in_thread(self._evaluator.evaluate, Evaluate(expression, variables, gives_list, items))

    async def _references(self, expression: str) -> tuple[Reference, ...]:
        analysis = await self._in_thread(self._evaluator.analyse, expression)
        if analysis.fault:  # or it would be evaluated without its variables
            raise EvaluationError(analysis.fault)
        return analysis.references

    async def _in_thread(self, function: Callable[[A], T], argument: A) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, argument)


async def _as_plan(content: bytes, takers: tuple[Taker, ...]) -> Plan:
    try:
        listed = await asyncio.to_thread(plan_in, content, takers)
    except InvalidReply as error:
        raise EvaluationError(f"its list cannot be carried out. {str(error).rstrip('.')}") from None
    if listed is None:
        raise EvaluationError("a value is nested too deeply")
    return listed


@asynccontextmanager
async def _explained(
    field: str, expression: str, evaluation: Evaluation, run: Run, numbers: list[int] | None = None
) -> AsyncIterator[None]:
    """`numbers` are those of the items that are being filtered."""
    try:
        yield
    except EvaluationError as error:
        where = f" for item {numbers[error.position]}" if numbers and error.position is not None else ""
        written = _abridged(" ".join(expression.split()), run)
        message = f"{field} `{written}` cannot be evaluated{where}: {_cause(error, evaluation, run)}."
        raise StalledError("ExpressionFailed", message) from None


def _cause(error: EvaluationError, evaluation: Evaluation, run: Run) -> str:
    if not error.missing:
        values = [
            f"{spell(path)} is {_abridged(value, run)}" if path else f"it gave {_abridged(value, run)}"
            for path, value in error.values.items()
        ]
        return "; ".join([_abridged(error.cause, run), *values])
    parent, key = error.missing[:-1], error.missing[-1]
    guard = f"guard it with {_guard(error.missing)}"
    if parent == ("outputs",):
        phase = next((state.phase for state in evaluation.agents if state.id == key), None)
        return f"'{key}' {'was skipped' if phase == 'Skipped' else 'has failed'}, so it has no output; {guard}"
    value = json.dumps(run.grant.input, ensure_ascii=False) if parent == ("input",) else error.values[parent]
    lacks = f"no element {key}" if isinstance(key, int) else f"no key {key!r}"
    found = f"{spell(parent)} has {lacks}; it is {_abridged(value, run)}"
    return f"{found}. If that may be so, {guard}" if value.startswith("{") else found


def _guard(path: Path) -> str:
    key = path[-1]
    return f"has({spell(path)})" if isinstance(key, str) and is_name(key) else f"{key!r} in {spell(path[:-1])}"


def _abridged(text: str, run: Run) -> str:
    redacted = run.grant.redact(text)
    return redacted if len(redacted) <= _LONGEST_SHOWN else f"{redacted[:_LONGEST_SHOWN]}..."
