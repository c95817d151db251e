"""The work items of a run whose lists say who takes each, or in which order."""

from pathlib import PurePosixPath
from typing import NamedTuple

from godotz.api import SwarmRun
from godotz.api.swarmrun import AgentProgress
from godotz.api.values import Json
from godotz.common.parallel import in_parallel
from godotz.swarm.assignment import Assignment
from godotz.swarm.payloads import Task
from godotz.swarm.planning.item_fields import fields_of
from godotz.swarm.planning.plans import in_order, plan_in
from godotz.swarm.prompting.items import work_items
from godotz.swarm.run.records import ItemList
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.run.takers import Taker
from godotz.swarm.spec.graph import ancestry


class AssignedList(NamedTuple):
    source: AgentProgress
    content: bytes
    assignment: Assignment
    since: int


async def assigned_lists(run: SwarmRun, files: RunFiles) -> list[AssignedList]:
    agents = run.status.agents or []
    awaited = {dep for agent in agents for dep in agent.deps or ()}
    sources = [each for each in agents if each.for_each or (each.id in awaited and each.done == each.total == 1)]
    return list(filter(None, await in_parallel([_list_of(source, files) for source in sources])))


async def _list_of(source: AgentProgress, files: RunFiles) -> AssignedList | None:
    if source.for_each:
        since = await _last_list(source.id, files)
        stored = await files.item_list(source.id, since)
        content = await files.file(stored.digest) if stored else b""
        plan = plan_in(content, (Taker(id=source.id),))
        return AssignedList(source, content, plan.assignment, since) if plan and plan.assignment else None
    for finished in await files.finished(source.id):
        if finished.assignment and finished.list_name:
            content = await files.file(finished.outputs[finished.list_name])
            return AssignedList(source, content, finished.assignment, finished.task.since)
    return None


async def _last_list(agent: str, files: RunFiles) -> int:
    """A forEach gives a list for each plan, and plans are numbered by their round."""
    paths: set[str] = set()
    await files.unread(ItemList, f"items/{agent}", paths)
    return max((int(PurePosixPath(path).stem) for path in paths), default=0)


async def items_of(listed: AssignedList, run: SwarmRun, files: RunFiles) -> list[Json]:
    """One for each agent's task, in the order that dependsOn, the agents' deps, priority and files give."""
    parsed, assignment = work_items(listed.content), listed.assignment
    assert parsed
    agents = {agent.id: agent for agent in run.status.agents or ()}
    takers = {id_ for each in assignment.takers for id_ in each}
    before = ancestry({id_: agent.deps or [] for id_, agent in agents.items()})
    places = range(len(parsed.items))
    turns = dict(enumerate(assignment.turns))
    order = in_order(
        {item: [*parsed.needs.get(item, ()), *turns.get(item, ())] for item in places},
        [assignment.rank_of(item) for item in places],
        [assignment.takers_of(item)[0] for item in places],
        {id_: before[id_] & takers for id_ in sorted(takers)},
    )
    endings = {id_: await _endings(agents[id_], listed, files) for id_ in takers}
    return [
        {
            "task": str(Task(id_, item=item)),
            "agent": id_,
            "source": listed.source.id,
            "item": item,
            "state": endings[id_].get(item) or _without_ending(agents[id_]),
            "priority": fields_of(parsed.items[item], item, (), is_strict=False).priority,
            "dependsOn": parsed.needs.get(item, []),
            "sharesFilesWith": turns.get(item, []),
            "work": parsed.items[item],
        }
        for item in order
        for id_ in assignment.takers_of(item)
    ]


async def _endings(agent: AgentProgress, listed: AssignedList, files: RunFiles) -> dict[int | None, str]:
    """An agent that has started after a new plan counts its rounds from 0."""
    is_later = agent is not listed.source and (agent.started_at or "") > (listed.source.finished_at or "")
    records = [each for each in await files.all_finished(agent.id) if is_later or each.task.since == listed.since]
    records.sort(key=lambda each: (each.task.round, each.failure is not None))
    return {each.task.item: "Succeeded" if each.failure is None else "Failed" for each in records}


def _without_ending(agent: AgentProgress) -> str:
    return "Skipped" if agent.phase in ("Succeeded", "Skipped") else "Unfinished"
