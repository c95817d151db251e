"""What is kept of every run: enough for a line in a list."""

from dataclasses import dataclass
from sys import intern
from typing import Literal, Self, cast

from godotz.api import SwarmRun
from godotz.api.base import Metadata
from godotz.api.evaluation import case_label
from godotz.api.swarm import Phase
from godotz.api.swarmrun import FINAL_PHASES
from godotz.api.values import Json
from godotz.swarm.run.notes import CHILD_WAITS

State = Literal["Pending", "Running", "AwaitingApproval", "Paused", "Stalled", "Succeeded", "Failed", "Cancelled"]
"""The phase, unless a run under way waits for a person."""
Level = Literal["failed", "waiting", "warning", "progressing", "inactive", "ok"]
"""Worst first. `waiting` is for a person, and only `ok` may be drawn green."""
Position = tuple[str, int, str, str]
"""Oldest first, as `SwarmRun.order`."""

_HELD_UP: tuple[State, ...] = ("Stalled", "Paused", "AwaitingApproval")
_LEVELS: dict[State, Level] = {
    "Pending": "progressing",
    "Running": "progressing",
    "AwaitingApproval": "waiting",
    "Paused": "warning",
    "Stalled": "failed",
    "Succeeded": "ok",
    "Failed": "failed",
    "Cancelled": "inactive",
}
_UNDER_WAY = ("Pending", "Progressing", "Fetching", "Running", "Delivering")
_LONGEST_MESSAGE = 400


def position(created_at: str, namespace: str, name: str) -> Position:
    return created_at, len(name), name, namespace


@dataclass(frozen=True, slots=True)
class RunRow:
    namespace: str
    name: str
    uid: str
    version: int
    swarm: str
    phase: Phase
    state: State
    level: Level
    reason: str | None
    message: str
    """Cut short."""
    created_at: str
    started_at: str | None
    finished_at: str | None
    cost_usd: float
    tokens: int
    parent: str | None
    retry_of: str | None
    is_trial: bool
    case: str | None
    """Of a trial: its name, or else its number."""
    approvals: int
    """How many its status lists."""
    agents: int
    agents_done: int
    agents_failed: int
    """A run that has succeeded may have some."""
    pull_request: str | None

    @classmethod
    def of(cls, raw: Json) -> Self:
        metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status") or {}
        conditions = {each["type"]: each for each in status.get("conditions") or ()}
        phase = cast(Phase, intern(status.get("phase") or "Pending"))
        holding = [each for each in _HELD_UP if conditions.get(each, {}).get("status") == "True"]
        is_finished = phase in FINAL_PHASES
        cause = (is_finished and conditions.get("Succeeded")) or conditions.get("Ready") or {}
        phases = [each.get("phase", "Pending") for each in status.get("agents") or ()]
        state = holding[0] if holding and not is_finished else phase
        return cls(
            namespace=intern(metadata["namespace"]),
            name=metadata["name"],
            uid=metadata["uid"],
            version=int(metadata["resourceVersion"]),
            swarm=intern(spec["swarm"]),
            phase=phase,
            state=state,
            level=_level(state, cause, raw),
            reason=cause.get("reason"),
            message=_shortened(cause.get("message", "")),
            created_at=Metadata.parse(metadata).created_at,
            started_at=status.get("startedAt"),
            finished_at=status.get("finishedAt"),
            cost_usd=status.get("costUSD") or 0,
            tokens=status.get("tokens") or 0,
            parent=spec.get("parent"),
            retry_of=spec.get("retryOf"),
            is_trial="trial" in spec,
            case=case_label(trial["case"], trial.get("caseName")) if (trial := spec.get("trial")) else None,
            approvals=len(status.get("approvals") or ()),
            agents=len(phases),
            agents_done=sum(each not in ("Pending", "Running") for each in phases),
            agents_failed=phases.count("Failed"),
            pull_request=status.get("pullRequest"),
        )

    @classmethod
    def of_run(cls, run: SwarmRun) -> Self:
        """It has no version, so it is not for an index."""
        parts = {"metadata": True, "status": True, "spec": {"swarm", "parent", "retry_of", "trial"}}
        raw = run.model_dump(include=parts, exclude_none=True)  # type: ignore[arg-type]
        return cls.of(raw | {"metadata": raw["metadata"] | {"resourceVersion": "0"}})

    @property
    def position(self) -> Position:
        return position(self.created_at, self.namespace, self.name)

    @property
    def is_root(self) -> bool:
        return not (self.parent or self.is_trial)

    @property
    def is_finished(self) -> bool:
        return self.phase in FINAL_PHASES


def failed_agents(run: Json) -> list[str]:
    """With those of which only some items have failed."""
    agents = run["status"].get("agents") or ()
    return [each["id"] for each in agents if each.get("phase") == "Failed" or each.get("failed")]


def _level(state: State, cause: Json, raw: Json) -> Level:
    if state == "Succeeded" and failed_agents(raw):
        return "warning"
    if _LEVELS[state] != "progressing":
        return _LEVELS[state]
    if CHILD_WAITS in cause.get("message", ""):
        return "waiting"
    return "progressing" if cause.get("reason", state) in _UNDER_WAY else "warning"


def _shortened(message: str) -> str:
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[: _LONGEST_MESSAGE - 1]}…"
