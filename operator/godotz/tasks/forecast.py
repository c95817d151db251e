"""What is ready, the critical path, and when a run will end, by how long its agents took before."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from graphlib import TopologicalSorter
from statistics import median

from godotz.api import SwarmRun
from godotz.api.swarmrun import AgentProgress
from godotz.api.values import Json, timestamp
from godotz.swarm.run import notes

EARLIER_RUNS = 10
_OVER = ("Succeeded", "Failed", "Cancelled", "Skipped")


@dataclass
class Task:
    agent: AgentProgress
    state: str
    """Its phase, but Ready or Blocked in place of Pending, and AwaitingApproval for a sign-off that waits."""
    start: datetime | None
    end: datetime | None
    """Both as they were, or else as they are expected."""
    usual_seconds: float | None
    depth: int = 0
    is_critical: bool = False
    is_tolerated: bool = False
    note: str = ""

    def as_json(self) -> Json:
        times = {"start": self.start and self.start.isoformat(), "end": self.end and self.end.isoformat()}
        own = {"state": self.state, "deps": self.deps, "depth": self.depth, "critical": self.is_critical}
        flow = {"tolerated": self.is_tolerated, "note": self.note}
        return self.agent.model_dump() | own | times | flow | {"usualSeconds": self.usual_seconds}

    @property
    def is_passed_over(self) -> bool:
        """Whether those that wait for it go on without its work."""
        return self.state == "Skipped" or self.is_tolerated

    @property
    def deps(self) -> list[str]:
        return self.agent.deps or []


@dataclass(frozen=True)
class Forecast:
    tasks: list[Task]
    """Each after its deps."""
    eta: datetime | None
    """None if the run has ended, waits for a person, or some of its work has no precedent."""
    earlier_runs: int

    def as_json(self) -> Json:
        return {
            "tasks": [task.as_json() for task in self.tasks],
            "ready": [task.agent.id for task in self.tasks if task.state == "Ready"],
            "criticalPath": self.critical_path,
            "eta": self.eta and timestamp(self.eta),
            "earlierRuns": self.earlier_runs,
        }

    @property
    def critical_path(self) -> list[str]:
        return [task.agent.id for task in self.tasks if task.is_critical]


def forecast(run: SwarmRun, others: list[SwarmRun], now: datetime) -> Forecast:
    alike = (each for each in others if (each.spec.swarm, each.status.phase) == (run.spec.swarm, "Succeeded"))
    earlier = sorted(
        (each for each in alike if each.name != run.name and not each.spec.trial), key=lambda each: each.order
    )[-EARLIER_RUNS:]
    agents = {agent.id: agent for agent in run.status.agents or ()}
    tasks: dict[str, Task] = {}
    for id_ in TopologicalSorter({id_: agent.deps or () for id_, agent in agents.items()}).static_order():
        deps = [tasks[dep] for dep in agents[id_].deps or ()]
        agent = agents[id_]
        tasks[id_] = task = _task(agent, notes.state_of(agent, run), deps, _seconds_taken(id_, earlier), now)
        task.depth = max((dep.depth + 1 for dep in deps), default=0)
        task.is_tolerated = notes.is_tolerated(agent, run)
        task.note = notes.note(agent, run)
    last = _last(list(tasks.values()))
    while last:
        last.is_critical = last.state != "Skipped"
        last = _last([tasks[dep] for dep in last.deps])
    open_ends = [task.end for task in tasks.values() if task.state not in _OVER]
    eta = max(filter(None, open_ends)) if open_ends and all(open_ends) and not run.is_finished else None
    return Forecast(list(tasks.values()), eta, len(earlier))


def _times(agent: AgentProgress) -> list[datetime | None]:
    return [datetime.fromisoformat(text) if text else None for text in (agent.started_at, agent.finished_at)]


def _seconds_taken(id_: str, earlier: list[SwarmRun]) -> list[float | None]:
    """None for a run in which it was skipped."""
    spans = [_times(agent) for run in earlier for agent in run.status.agents or () if agent.id == id_]
    return [(end - start).total_seconds() if start and end else None for start, end in spans]


def _task(agent: AgentProgress, state: str, deps: list[Task], taken: list[float | None], now: datetime) -> Task:
    start, end = _times(agent)
    at_work = [seconds for seconds in taken if seconds is not None]
    usual = median(at_work) if at_work else None
    if state in _OVER:
        return Task(agent, state, start, end, usual)
    if state == notes.AWAITING_APPROVAL:
        return Task(agent, state, start, None, usual)
    if start:
        # Its own pace counts once some of its items have ended.
        ended = agent.done + (agent.failed or 0)
        expected = (now - start).total_seconds() * agent.total / ended if 0 < ended < agent.total else usual
        end = None if expected is None else max(start + timedelta(seconds=expected), now)
        return Task(agent, state, start, end, usual)
    ends = [dep.end for dep in deps if dep.state not in _OVER]
    start = max([now, *filter(None, ends)]) if all(ends) else None
    is_mostly_skipped = 2 * len(at_work) < len(taken)
    expected = 0 if is_mostly_skipped else usual
    end = start + timedelta(seconds=expected) if start and expected is not None else None
    return Task(agent, "Blocked" if ends else "Ready", start, end, usual)


def _last(tasks: list[Task]) -> Task | None:
    """The one that ends last. An end that is unknown lies beyond all others, and the longest chain of those wins."""

    def lateness(task: Task) -> tuple[bool, float, int]:
        return task.end is None and task.state not in _OVER, task.end.timestamp() if task.end else 0, task.depth

    return max(tasks, key=lateness, default=None)
