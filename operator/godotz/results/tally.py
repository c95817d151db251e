"""Sums a finished run's tasks by agent and route, so that its entry is small however many items it had."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from godotz.api.swarmrun import AgentProgress
from godotz.audit.result_lines import Outcome, ResultLine, Work
from godotz.results.files import TallyFiles
from godotz.results.task_logs import Ending, TaskKey, TaskLog, TaskLogs
from godotz.results.verdicts import Verdicts, outcome_of_failure, outcome_of_run
from godotz.swarm.payloads import Task
from godotz.swarm.run.grant import Grant, Step
from godotz.swarm.run.records import Result
from godotz.trust.seal import Seal

_BLAMED_ITEM = re.compile(r"Agent '[^'\[]+\[(\d+)\]'")


class _LineKey(NamedTuple):
    is_escalated: bool
    work: Work


_Figures = defaultdict[_LineKey, defaultdict[str, float]]
_Counted = set[tuple[TaskKey, Outcome]]


async def lines_of_agents(
    files: TallyFiles, grant: Grant, result: Result, seal: Seal, before_escalating: dict[str, float]
) -> list[ResultLine]:
    """`before_escalating` is what each command has spent on its first route, since its calls leave no records."""
    logs = TaskLogs(grant)
    await logs.read_endings(files)
    await logs.read_efforts(files)
    for agent in result.agents:
        _note_fatal_failure(agent, grant.steps[agent.id], logs.by_key)
    counted = await _counted_earlier(files, grant, seal)
    # In a thread, since the operator must go on renewing its Lease beside a run of 400,000 tasks.
    figures = await asyncio.to_thread(_figures_by_agent, grant, logs.by_key, counted)
    return [
        line
        for agent in result.agents
        for line in _lines(agent, grant, figures[agent.id], before_escalating.get(agent.id))
    ]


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
    figures[_LineKey(log.is_escalated, work)][outcome] += 1
    if log.is_escalated and False in log.efforts:
        figures[_LineKey(False, work)]["escalated"] += 1
    if work == "delegated":
        figures[_LineKey(log.is_escalated, work)]["tries"] += len(log.endings)
    for is_escalated, effort in log.efforts.items():
        line = figures[_LineKey(is_escalated, work)]
        line["tries"] += len(effort.tries)
        line["seconds"] += effort.seconds
        line["usd"] += effort.usd


def _lines(agent: AgentProgress, grant: Grant, figures: _Figures, first_usd: float | None) -> Iterator[ResultLine]:
    """The ledger knows the whole cost, with that of calls that left no record. The records say how it divides."""
    step = grant.steps[agent.id]
    usd = 0 if step.child else agent.cost_usd or 0
    if usd and not figures:
        is_reviewed = any(agent.id in group.subjects for group in grant.panels)
        figures[_LineKey(False, "reviewing" if step.judges else "reviewed" if is_reviewed else "unreviewed")][
            "stopped"
        ] = 1
    if first_usd is not None:
        for key, line in figures.items():
            line["usd"] = max(usd - first_usd, 0) if key.is_escalated else first_usd
    totals: Counter[str] = sum(map(Counter, figures.values()), Counter())
    measure = "usd" if totals["usd"] else "tries"
    for (is_escalated, work), line in sorted(figures.items()):
        share = line[measure] / totals[measure] if totals[measure] else 1 / len(figures)
        alias = step.escalation.alias if is_escalated and step.escalation else step.alias
        alias = None if step.cmd and not agent.calls else alias  # it has a route by default, and may not use it
        names = {"agent": agent.id, "harness": _harness(step), "model": alias or "", "work": work}
        amounts = {"usd": round(usd * share, 9), "seconds": round(line["seconds"], 3)}
        yield ResultLine.model_validate(names | line | amounts)


def _harness(step: Step) -> str:
    if step.harness:
        return step.harness.name
    return "swarm" if step.child else "cmd" if step.cmd else "built-in"
