"""Sums a finished run's tasks by agent, route and model, so that its entry is small however many items it had."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import NamedTuple

from godotz.api.swarmrun import AgentProgress
from godotz.audit.result_lines import Outcome, ResultLine, Work
from godotz.audit.spend import ModelUse
from godotz.results.files import TallyFiles
from godotz.results.task_logs import Ending, TaskKey, TaskLog, TaskLogs
from godotz.results.verdicts import Verdicts, outcome_of_failure, outcome_of_run
from godotz.swarm.payloads import Task
from godotz.swarm.run.grant import Grant, Step
from godotz.swarm.run.records import Result
from godotz.trust.seal import Seal

_BLAMED_ITEM = re.compile(r"Agent '[^'\[]+\[(\d+)\]'")
# A route with many deployments could otherwise give a line for each of thousands of combinations.
_MOST_NAMED_MODELS = 2


class _LineKey(NamedTuple):
    is_escalated: bool
    model: str
    work: Work


_Figures = defaultdict[_LineKey, defaultdict[str, float]]
_Counted = set[tuple[TaskKey, Outcome]]


async def lines_of_agents(
    files: TallyFiles,
    grant: Grant,
    result: Result,
    seal: Seal,
    models_called: Callable[[str], Awaitable[list[ModelUse]]],
) -> list[ResultLine]:
    """`models_called` is asked where an agent's records name no model, as for a command or a call that failed."""
    logs = TaskLogs(grant)
    await logs.read_endings(files)
    await logs.read_efforts(files)
    for agent in result.agents:
        _note_fatal_failure(agent, grant.steps[agent.id], logs.by_key)
    counted = await _counted_earlier(files, grant, seal)
    # In a thread, since the operator must go on renewing its Lease beside a run of 400,000 tasks.
    figures = await asyncio.to_thread(_figures_by_agent, grant, logs.by_key, counted)
    lines: list[ResultLine] = []
    for agent in result.agents:
        step, own = grant.steps[agent.id], figures[agent.id]
        if agent.cost_usd and not own and not step.child:
            own[_LineKey(False, "", _usual_work(agent.id, grant))]["stopped"] = 1
        if _uses_route(agent, step) and not all(key.model for key in own):
            own = _with_models(own, step, await models_called(agent.id))
        lines += _lines(agent, step, own)
    return lines


def line_of_run(grant: Grant, result: Result, seconds: float) -> ResultLine:
    """Its cost includes that of its child runs."""
    reviewers = {id_ for id_, step in grant.steps.items() if step.judges or step.sign_off}
    figures = {outcome_of_run(result): 1, "tries": 1, "usd": result.cost_usd, "seconds": round(seconds, 3)}
    return ResultLine.model_validate({"work": "reviewed" if reviewers else "unreviewed", **figures})


def _figures_by_agent(
    grant: Grant, logs: dict[TaskKey, TaskLog], counted: _Counted | None
) -> defaultdict[str, _Figures]:
    verdicts = Verdicts(grant, logs)
    figures: defaultdict[str, _Figures] = defaultdict(lambda: defaultdict(lambda: defaultdict(float)))
    for key, log in logs.items():
        step = grant.steps[key.agent]
        work, outcome = verdicts.of(key, log)
        is_new = counted is not None and outcome != "stopped" and (key, outcome) not in counted
        # A review that it has made no call for is a copy of an attempt's, or a check of the schema.
        if step.sign_off or (step.child and work != "reviewed") or not (log.efforts or (is_new and not key.review)):
            continue
        _add(figures[key.agent], log, "delegated" if step.child else work, outcome)
    return figures


def _note_fatal_failure(agent: AgentProgress, step: Step, logs: defaultdict[TaskKey, TaskLog]) -> None:
    """A failure that ends the run may have no record. A reviewer that rejects has not failed."""
    outcome = outcome_of_failure(agent.reason)
    if agent.phase != "Failed" or outcome == "stopped" or (step.judges and outcome == "rejected"):
        return
    blamed = _BLAMED_ITEM.match(agent.message or "")
    item = int(blamed[1]) if blamed else None
    known = [key for key in logs if (key.agent, key.item) == (agent.id, item)]
    if not known and (agent.failed or step.judges):
        return
    log = logs[max(known, key=lambda key: logs[key].latest, default=TaskKey(agent.id, item))]
    if log.ending is None:
        log.endings.append(Ending(Task(agent.id, item=item, round=log.latest[0]), None, agent.reason))


async def _counted_earlier(files: TallyFiles, grant: Grant, seal: Seal) -> _Counted | None:
    """The verdicts of the runs that it resumes. None if the last of them is gone, and so anything may be among them."""
    counted: _Counted = set()
    earlier_id = grant.retry_of
    while earlier_id:
        earlier = files.of_run(earlier_id)
        earlier_grant = await earlier.grant(seal)
        if earlier_grant is None:
            return None if earlier_id == grant.retry_of else counted
        logs = TaskLogs(earlier_grant)
        await logs.read_endings(earlier)
        counted |= await asyncio.to_thread(_outcomes, earlier_grant, logs.by_key)
        earlier_id = earlier_grant.retry_of
    return counted


def _outcomes(grant: Grant, logs: dict[TaskKey, TaskLog]) -> _Counted:
    verdicts = Verdicts(grant, logs)
    return {(key, verdicts.of(key, log)[1]) for key, log in logs.items()}


def _add(figures: _Figures, log: TaskLog, work: Work, outcome: Outcome) -> None:
    def line(is_escalated: bool) -> defaultdict[str, float]:
        models = (model for on_route, model in log.models if on_route == is_escalated)
        return figures[_LineKey(is_escalated, _joined(models), work)]

    line(log.is_escalated)[outcome] += 1
    if log.is_escalated and False in log.efforts:
        line(False)["escalated"] += 1
    if work == "delegated":
        line(log.is_escalated)["tries"] += len(log.endings)
    for is_escalated, effort in log.efforts.items():
        sums = line(is_escalated)
        sums["tries"] += len(effort.tries)
        sums["seconds"] += effort.seconds
        sums["usd"] += effort.usd


def _joined(models: Iterable[str]) -> str:
    """No one model gets the credit or the blame for work that it has shared."""
    names = sorted(models)
    return " + ".join(names) if len(names) <= _MOST_NAMED_MODELS else "several"


def _with_models(figures: _Figures, step: Step, uses: list[ModelUse]) -> _Figures:
    """Gives a line without a model those that answered on its route, or else those that were tried."""
    named: _Figures = defaultdict(lambda: defaultdict(float))
    for key, line in figures.items():
        on_route = [use for use in uses if use.route == _route(step, key)]
        answering = [use for use in on_route if use.was_charged] or on_route
        if step.cmd and not step.harness:
            line["usd"] = sum(use.usd for use in on_route)
        for figure, amount in line.items():
            named[key._replace(model=key.model or _joined(use.model for use in answering))][figure] += amount
    return named


def _lines(agent: AgentProgress, step: Step, figures: _Figures) -> Iterator[ResultLine]:
    """The ledger knows the whole cost, with that of calls that left no record. The records say how it divides."""
    usd = 0 if step.child else agent.cost_usd or 0
    totals: Counter[str] = sum(map(Counter, figures.values()), Counter())
    measure = "usd" if totals["usd"] else "tries"
    for key, line in sorted(figures.items()):
        share = line[measure] / totals[measure] if totals[measure] else 1 / len(figures)
        route = _route(step, key) if _uses_route(agent, step) else ""
        names = {"agent": agent.id, "harness": _harness(step), "route": route, "model": key.model, "work": key.work}
        amounts = {"usd": round(usd * share, 9), "seconds": round(line["seconds"], 3)}
        yield ResultLine.model_validate(names | line | amounts)


def _usual_work(agent: str, grant: Grant) -> Work:
    if grant.steps[agent].judges:
        return "reviewing"
    return "reviewed" if any(agent in group.subjects for group in grant.panels) else "unreviewed"


def _uses_route(agent: AgentProgress, step: Step) -> bool:
    """A command has one by default, and may make no call."""
    return bool(step.alias and not step.child and (agent.calls or step.harness or not step.cmd))


def _route(step: Step, key: _LineKey) -> str:
    return step.escalation.alias if key.is_escalated and step.escalation else step.alias or ""


def _harness(step: Step) -> str:
    if step.harness:
        return step.harness.name
    return "swarm" if step.child else "cmd" if step.cmd else "built-in"
