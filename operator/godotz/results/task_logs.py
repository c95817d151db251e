"""What a run's records say of each task: how its last try ended, and what its tries took on each route."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from sys import intern
from typing import NamedTuple

from godotz.results.files import TallyFiles
from godotz.swarm.payloads import Task
from godotz.swarm.run.grant import Grant
from godotz.swarm.run.records import Call, Finished, ToolCallRecord
from godotz.swarm.run.session_files import SessionEvent, SessionState


class TaskKey(NamedTuple):
    """The same for all of a task's rounds, retries and attempts. Each review is a task of its own."""

    agent: str
    item: int | None
    plan: int = 0
    review: str = ""


class Ending(NamedTuple):
    task: Task
    score: float | None
    reason: str | None
    """Of its failure."""

    @property
    def order(self) -> tuple[int, bool, int, int]:
        """A failure is the last word of its round."""
        return self.task.round, self.reason is not None, self.task.iteration, self.task.attempt


@dataclass(slots=True)
class Effort:
    tries: set[str] = field(default_factory=set)
    seconds: float = 0
    usd: float = 0


@dataclass(slots=True)
class TaskLog:
    efforts: dict[bool, Effort] = field(default_factory=dict)
    """By whether it is on the escalate route. What a retry has taken over is not among them."""
    models: set[tuple[bool, str]] = field(default_factory=set)
    """Those that have answered, each with whether that was on the escalate route."""
    endings: list[Ending] = field(default_factory=list)
    latest: tuple[int, int, int] = (0, 0, 0)
    """The order of the last try that has begun."""

    @property
    def ending(self) -> Ending | None:
        """None if a later try has begun and not ended."""
        last = max(self.endings, key=lambda each: each.order, default=None)
        if last and last.reason is not None:
            return last if last.task.round >= self.latest[0] else None
        return last if last and last.task.order >= self.latest else None

    @property
    def is_escalated(self) -> bool:
        """Whether its last word is from the escalate route. An attempt that has escalated may still lose."""
        ending = self.ending
        return ending.task.is_escalated if ending and ending.reason is None else True in self.efforts


class TaskLogs:
    def __init__(self, grant: Grant) -> None:
        self._grant = grant
        self._subjects = {id_ for group in grant.panels for id_ in group.subjects}
        self.by_key: defaultdict[TaskKey, TaskLog] = defaultdict(TaskLog)

    async def read_endings(self, files: TallyFiles) -> None:
        async for finished in files.each(Finished, "tasks"):
            self._note_ending(finished)

    async def read_efforts(self, files: TallyFiles) -> None:
        steps = self._grant.steps
        async for finished in files.each(Finished, "attempts"):
            if finished.task.subject:
                self._note_ending(finished)
        async for call in files.each(Call, "calls"):
            if self._is_own(call.finished_at):
                self._note_effort(call.task, call.seconds, call.cost_usd)
            self._note_model(call.task, call.model)
        async for use in files.each(ToolCallRecord, "uses"):
            # A session's own time includes its tool calls, and the workspace's set-up is no agent's work.
            if use.task.agent in steps and not steps[use.task.agent].harness and self._is_own(use.finished_at):
                self._note_effort(use.task, use.seconds_at_work)
        await self._read_sessions(files)

    async def _read_sessions(self, files: TallyFiles) -> None:
        sessions = [(state.task, state.seconds) async for state in files.each(SessionState, "sessions")]
        of_attempts = {(task.agent, task.item, seconds) for task, seconds in sessions if task.candidate}
        for task, seconds in sessions:
            # The session of the chosen attempt, and those of its reviews, are stored again as the task's own.
            is_copy = not task.candidate and (task.agent, task.item, seconds) in of_attempts
            if seconds and not is_copy:  # a retry starts them at 0
                self._note_effort(task, seconds)
        async for event in files.each(SessionEvent, "events"):
            if event.kind == "model_call":
                if self._is_own(event.at):
                    self._note_effort(event.task, 0, event.cost_usd)
                self._note_model(event.task, event.name)

    def _is_own(self, moment: datetime) -> bool:
        """And not taken over by a retry."""
        return not self._grant.retry_of or moment >= self._grant.issued_at

    def _key_of(self, task: Task) -> TaskKey:
        if self._grant.steps[task.agent].judges:
            return TaskKey(task.agent, task.item, task.since, f"{task.round}/{task.candidate}/{task.subject or ''}")
        # A new plan has new items, and gives the same whole task again.
        is_of_plan = task.item is not None and task.agent in self._subjects
        return TaskKey(task.agent, task.item, task.since if is_of_plan else 0)

    def _note_model(self, task: Task, model: str) -> None:
        if model and (log := self.by_key.get(self._key_of(task))):
            log.models.add((task.is_escalated, intern(model)))

    def _note_ending(self, finished: Finished) -> None:
        task = finished.task
        reason = None if finished.failure is None else finished.failure.partition(":")[0]
        self.by_key[self._key_of(task)].endings.append(Ending(task, finished.score, reason))

    def _note_effort(self, task: Task, seconds: float, usd: float = 0) -> None:
        log = self.by_key[self._key_of(task)]
        # Attempts repeat on their own, and the chosen one may have needed fewer rounds than another.
        log.latest = max(log.latest, (task.round, 0, 0) if task.candidate else task.order)
        effort = log.efforts.setdefault(task.is_escalated, Effort())
        effort.tries.add(task.path)
        effort.seconds += seconds
        effort.usd += usd
