"""What a workflow starts with, and carries from one history into the next.

As with `payloads`, fields may be added with defaults, and never changed.
"""

from dataclasses import dataclass, field

from godotz.swarm.payloads import Approval, EarlierChoice, Failure, Patch, PausedTime, Selection, Task, Turn, TurnResult


@dataclass(frozen=True)
class Position:
    """The next turn of a task that is under way."""

    turn: Turn
    workspace: str | None = None
    result: TurnResult | None = None
    """Of its last turn, if only the merge is left."""
    tool_calls: int = 0
    """That its session has made."""
    needs_tool_calls: bool = False
    """Whether its session has stopped at the end of its share."""


@dataclass(frozen=True)
class RunningChild:
    run_id: str
    tool_calls: int
    """Set aside for it, so that children side by side cannot pass the budget together."""


@dataclass
class Tries:
    """Where a task that may be repeated or retried stands."""

    iteration: int = 0
    retry: int = 0
    result: TurnResult | None = None
    """Of this iteration, if only `until` is left."""
    failure: Failure | None = None
    """If only recording it is left."""
    is_escalated: bool = False
    free_retries: int = 0
    """The try after an invalid output that escalates does not count against `retries`."""


@dataclass
class Candidate:
    patches: list[str] = field(default_factory=list)
    is_done: bool = False
    is_escalated: bool = False
    outputs_hash: str | None = None
    failure: Failure | None = None
    scores: dict[str, float | None] = field(default_factory=dict)
    """By reviewer. None if the review has failed."""


@dataclass
class BestOf:
    """Where a task with several attempts stands."""

    seen: list[str]
    """The edits that each attempt's workspace starts with."""
    candidates: list[Candidate]
    earlier: EarlierChoice | None = None
    """None until it has been asked for."""
    is_over: bool = False
    """Whether what is left is the work of a single try."""
    is_escalated: bool = False


@dataclass(frozen=True)
class OpenSignOff:
    approval: Approval
    deadline: float
    shows_changes: bool


@dataclass(frozen=True)
class Squash:
    """Several of the run's patches as one."""

    digest: str | None
    """None if they conflict, or undo each other."""
    numbers: list[list[int]]
    """Of those patches, as ranges."""


@dataclass
class Checkpoint:
    """All that a run carries from one history into the next."""

    scores: dict[str, list[float | None]] = field(default_factory=dict)
    """Of the finished tasks of each agent and round: the whole work's, and then each item's."""
    plans: dict[str, TurnResult] = field(default_factory=dict)
    positions: dict[str, Position] = field(default_factory=dict)
    patches: list[Patch] = field(default_factory=list)
    withdrawn: list[Patch] = field(default_factory=list)
    changes: str | None = None
    children: dict[str, RunningChild] = field(default_factory=dict)
    waiting_children: list[str] = field(default_factory=list)
    tool_calls: int = 0
    seconds: float = 0
    seconds_waited: float = 0
    times: dict[str, list[float | None]] = field(default_factory=dict)
    """When each agent began and ended."""
    conflicts: dict[str, int] = field(default_factory=dict)
    """The attempt that is due for each task whose edits have conflicted."""
    selections: dict[str, Selection] = field(default_factory=dict)
    tries: dict[str, Tries] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    """The first of each agent and round."""
    sign_offs: dict[str, OpenSignOff] = field(default_factory=dict)
    denied: str | None = None
    rounds: dict[str, int] = field(default_factory=dict)
    retries: dict[str, int] = field(default_factory=dict)
    stopped_sessions: list[Task] = field(default_factory=list)
    """Those whose failure fails the run."""
    paused: PausedTime = field(default_factory=PausedTime)
    best_of: dict[str, BestOf] = field(default_factory=dict)
    chosen: dict[str, int] = field(default_factory=dict)
    """The attempt that went on, for each agent that has no work items."""
    escalated: list[str] = field(default_factory=list)
    """The folders of the tasks that have escalated."""
    squashes: list[Squash] = field(default_factory=list)


@dataclass(frozen=True)
class Start:
    """The workflow's id says which run it is. What it may do comes from that run's sealed grant."""

    version: int = 1
    tool_calls: int | None = None
    """A child's share of its parent's."""
    checkpoint: Checkpoint | None = None
