"""An agent's work items, and how each stands."""

import asyncio
import re
from dataclasses import dataclass, field, replace
from typing import get_args

from godotz.api.swarmrun import AgentProgress
from godotz.swarm.payloads import Task
from godotz.swarm.run.records import Finished
from godotz.swarm.run.run_files import child_name
from godotz.web.console.models import Item, ItemState, Page
from godotz.web.console.stored import Named, Stored, in_order, key_of

_STATES = get_args(ItemState)
_FAILED = ".failed.json"


@dataclass
class Work:
    """What the names of an item's files, and the run's status, say of it."""

    first: Task
    tasks: set[Task] = field(default_factory=set)
    endings: list[Named] = field(default_factory=list)
    children: dict[Task, str] = field(default_factory=dict)
    fatal: str | None = None
    """A failure that ends the run has no record."""
    state: ItemState = "Running"

    @property
    def last_ending(self) -> Named | None:
        """None if there has been work since. A failure is the last word of its round."""
        last = max(self.endings, key=lambda it: (it.task.round, it.path.endswith(_FAILED), it.task.order), default=None)
        if last and last.path.endswith(_FAILED):
            return last if all(task.round <= last.task.round for task in self.tasks) else None
        return last if last and all(in_order(task.first_try) <= in_order(last.task) for task in self.tasks) else None


async def work_of(stored: Stored, agent: AgentProgress, children: list[str], key: str = "") -> dict[str, Work]:
    """By the item's key. With a key, only that item's files are listed."""
    found: dict[str, Work] = {}

    def work(task: Task) -> Work:
        return found.setdefault(key_of(task), Work(Task(agent.id, item=task.item)))

    folders = ("tasks", "attempts", *(["sessions"] if agent.harness else ["calls", "uses"]))
    endings, *others = await asyncio.gather(*(stored.named(f"{it}/{agent.id}/{key}".rstrip("/")) for it in folders))
    for each in endings:
        work(each.task).endings.append(each)
    for each in (named for listed in (endings, *others) for named in listed):
        work(each.task).tasks.add(each.task)
    known = [task for each in found.values() for task in each.tasks]
    for task, child in _children_by_task(stored.run.id, agent, known, children).items():
        work(task).tasks.add(task)
        work(task).children[task] = child
    waiting = set(filter(None, (_task_named(each.agent, agent) for each in stored.run.status.approvals or ())))
    for task in waiting:
        work(task)
    blamed = re.match(r"Agent '([^']+)'", agent.message or "") if agent.phase == "Failed" else None
    culprit = _task_named(blamed[1], agent) if blamed else None
    if not (found or culprit) and agent.phase != "Pending" and agent.total == 1 and not agent.for_each:
        work(Task(agent.id))
    if agent.phase == "Failed" and not culprit and found.keys() == {"all"}:
        culprit = Task(agent.id)
    if culprit:
        work(culprit).fatal = f"{agent.reason}: {agent.message}"
    for item in found.values():
        item.state = _state(item, item.first in waiting, agent.phase == "Running" and not stored.run.is_finished)
    return found


async def page_of(stored: Stored, work: dict[str, Work], state: ItemState | None, window: slice) -> Page[Item]:
    chosen = [each for each in work.values() if state in (None, each.state)]
    chosen.sort(key=lambda each: (_STATES.index(each.state), each.first.item or 0))
    return Page[Item](items=await items_of(stored, chosen[window]), total=len(chosen))


async def items_of(stored: Stored, shown: list[Work]) -> list[Item]:
    failed = {each.first: last.path for each in shown if (last := each.last_ending) and last.path.endswith(_FAILED)}
    records = await stored.read(Finished, list(failed.values()))
    return [
        Item(
            key=key_of(each.first),
            title=str(each.first),
            state=each.state,
            failure=record.failure if (record := records.get(failed.get(each.first, ""))) else each.fatal,
            child_run=each.children[max(each.children, key=in_order)] if each.children else None,
        )
        for each in shown
    ]


def _state(work: Work, is_waiting: bool, is_at_work: bool) -> ItemState:
    last = work.last_ending
    if work.fatal or (last and last.path.endswith(_FAILED)):
        return "Failed"
    if is_waiting:
        return "AwaitingApproval"
    return "Succeeded" if last else "Running" if is_at_work else "Unfinished"


def _task_named(text: str, agent: AgentProgress) -> Task | None:
    found = re.fullmatch(rf"{re.escape(agent.id)}(?:\[(\d+)\])?", text)
    return Task(agent.id, item=int(found[1]) if found[1] else None) if found else None


def _children_by_task(run_id: str, agent: AgentProgress, known: list[Task], children: list[str]) -> dict[Task, str]:
    """A child's name ends in a hash of its task, and the record that says so is sealed."""
    by_ending = {name[name.rfind("-") :]: name for name in children}
    items = [None, *range(agent.total + (agent.skipped or 0))] if children else []
    candidates = range((agent.attempts or 0) + 1)
    untried = [*known, *(Task(agent.id, item=it, candidate=n) for it in items for n in candidates)] if children else []
    seen = set(untried)
    found = {}
    while untried:
        task = untried.pop()
        if child := by_ending.get(child_name(run_id, task, "")):
            found[task] = child
            next_round = Task(agent.id, item=task.item, round=task.round + 1)
            following = {replace(task, retry=task.retry + 1), replace(task, iteration=task.iteration + 1, retry=0)}
            untried += (following | {next_round}) - seen
            seen |= following | {next_round}
    return found
