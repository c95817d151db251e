"""What came of each round and try of one item, and of the workspace's set-up."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from cachetools import LRUCache

from godotz.api.swarmrun import AgentProgress
from godotz.swarm.payloads import Standing, Task
from godotz.swarm.run import notes
from godotz.swarm.run.records import Call, Finished, ToolCallRecord
from godotz.swarm.run.session_files import SessionEvent, UnfinishedEdits
from godotz.swarm.spec.graph import CHANGES
from godotz.web.console.items import Work, items_of
from godotz.web.console.models import Attempt, Changes, Command, ItemDetail, UnusableReply
from godotz.web.console.stored import Stored, in_order, key_of
from godotz.web.console.texts import LONGEST_PATCH, end_of, text_of

_MOST_ATTEMPTS = 40
_MOST_OUTPUTS = 50
# A session has thousands of events, which never change. Only a caller who has listed one asks for its cost.
_costs: LRUCache[tuple[str, str], tuple[Task, float]] = LRUCache(100_000)


@dataclass
class _Records:
    finished: list[Finished] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    command: ToolCallRecord | None = None
    unfinished_patch: str | None = None
    cost_usd: float = 0
    standing: Standing | None = None
    is_escalated: bool = False


async def item_detail(stored: Stored, agent: AgentProgress, work: Work) -> ItemDetail:
    tasks = sorted(work.tasks, key=in_order)
    records = await _records(stored, agent, key_of(work.first), tasks)
    shown = [await _attempt(stored, task, records[task.path], work) for task in tasks[-_MOST_ATTEMPTS:]]
    (item,) = await items_of(stored, [work])
    return ItemDetail(**dict(item), attempts=shown, earlier_attempts=len(tasks) - len(shown))


async def setup_log(stored: Stored) -> list[Command]:
    records = sorted(await stored.all(ToolCallRecord, "uses/(workspace)"), key=lambda each: each.finished_at)
    return [await _command(stored, each) for each in records]


async def changes_of(stored: Stored) -> Changes:
    result = await stored.files.result()
    patch = await text_of(CHANGES, result.changes, stored.files, LONGEST_PATCH) if result and result.changes else None
    return Changes(patch=patch, notes=result.delivered.notes if result and result.delivered else [])


async def _records(stored: Stored, agent: AgentProgress, key: str, tasks: list[Task]) -> defaultdict[str, _Records]:
    """By the path of their task."""
    found: defaultdict[str, _Records] = defaultdict(_Records)
    folder = f"{agent.id}/{key}"
    for finished in [*await stored.all(Finished, f"tasks/{folder}"), *await stored.all(Finished, f"attempts/{folder}")]:
        found[finished.task.path].finished.append(finished)
        found[finished.task.path].is_escalated |= finished.task.is_escalated and not finished.choice
        for standing in finished.choice.standings if finished.choice else ():
            of_attempt = [it for it in tasks if (it.round, it.candidate) == (finished.task.round, standing.candidate)]
            if of_attempt:
                found[max(of_attempt, key=in_order).path].standing = standing
    if agent.harness:
        for edits in await stored.all(UnfinishedEdits, f"unfinished/{folder}"):
            found[edits.task.path].unfinished_patch = edits.patch
        for task, cost_usd in await _session_costs(stored, agent.id, key):
            found[task.path].cost_usd += cost_usd
            found[task.path].is_escalated |= task.is_escalated
        return found
    calls = await stored.all(Call, f"calls/{folder}")
    for call in calls:
        found[call.task.path].calls.append(call)
        found[call.task.path].cost_usd += call.cost_usd
        found[call.task.path].is_escalated |= call.task.is_escalated
    for command in [] if calls else await stored.all(ToolCallRecord, f"uses/{folder}"):
        found[command.task.path].command = command
        found[command.task.path].is_escalated |= command.task.is_escalated
    return found


async def _session_costs(stored: Stored, agent: str, key: str) -> list[tuple[Task, float]]:
    known = {path: _costs.get((stored.run.id, path)) for path in await stored.events(agent, key)}
    for path, event in (await stored.read(SessionEvent, [path for path in known if known[path] is None])).items():
        known[path] = _costs[stored.run.id, path] = (event.task, event.cost_usd)
    return list(filter(None, known.values()))


async def _attempt(stored: Stored, task: Task, records: _Records, work: Work) -> Attempt:
    files = stored.files
    # A round of repeat may have both a result and a failure.
    result = next((each for each in records.finished if each.failure is None), None)
    failure = next((each.failure for each in records.finished if each.failure is not None), None)
    standing = records.standing
    failure = failure or (standing.failure if standing else None)
    outputs = dict(result.outputs) if result else {}
    if records.unfinished_patch:
        outputs["unfinished.patch"] = records.unfinished_patch
    last = max((call for call in records.calls if not call.part), key=lambda call: call.turn, default=None)
    unusable = None
    if last and last.complaint:
        unusable = UnusableReply(reply=await text_of("reply", last.reply, files), complaint=last.complaint)
    return Attempt(
        title=notes.title_of(replace(task, is_escalated=records.is_escalated)),
        route=result.route if result else None,
        standing=standing.outcome if standing else None,
        scores=standing.scores if standing else {},
        chosen_attempt=result.choice.candidate if result and result.choice else None,
        outputs=[await text_of(name, digest, files) for name, digest in list(outputs.items())[:_MOST_OUTPUTS]],
        score=result.score if result else None,
        feedback=result.feedback if result else None,
        failure=failure or (work.fatal if task == max(work.tasks, key=in_order) else None),
        command=await _command(stored, records.command) if records.command else None,
        unusable_reply=unusable,
        child_run=work.children.get(task),
        cost_usd=records.cost_usd,
    )


async def _command(stored: Stored, record: ToolCallRecord) -> Command:
    return Command(
        name=record.name,
        command=record.arguments,
        output=await end_of("output", record.result, stored.files),
        exit_status=record.exit_status,
        is_error=record.is_error,
        started_at=record.started_at,
        seconds=record.seconds,
    )
