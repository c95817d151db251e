"""What passes through Temporal. Histories keep it, so fields may be added with defaults, and never changed.

It holds ids and counts only. Prompts, replies and keys stay out of histories, and out of their size limits.
"""

from dataclasses import dataclass, field

TASK_QUEUE = "godotz-swarms"
SANDBOX_QUEUE = "godotz-sandbox"
"""Polled only by workers whose sandbox works."""
WORKFLOW = "SwarmRun"
READ_OUTLINE = "read_outline"
CALL_MODEL = "call_model"
RUN_COMMAND = "run_command"
USE_TOOL = "use_tool"
MERGE = "merge"
COMBINE = "combine"
REJECT = "reject"
PROGRESS_MEMO = "progress"

# Scores. Below both, the orchestrator plans again.
ACCEPT_FROM = 0.7
REVISE_FROM = 0.4


@dataclass(frozen=True)
class Start:
    """The workflow's id says which run it is. All else comes from that run's sealed grant."""

    version: int = 1


@dataclass(frozen=True)
class Node:
    id: str
    deps: list[str]
    item_sources: list[str]
    slice_start: int
    slice_step: int
    max_concurrency: int
    timeout_seconds: float
    is_command: bool = False
    edits: bool = False
    """Whether its edits to the workspace are kept."""
    ancestors: list[str] = field(default_factory=list)
    """Those among its ancestors that edit."""
    reviews_whole: bool = False
    """A command that checks all work items together, as a test suite does."""


@dataclass(frozen=True)
class Panel:
    subjects: list[str]
    verifiers: list[str]
    critics: list[str]
    quorum: int
    arbiter: str | None
    planner: str | None
    max_rounds: int

    @property
    def members(self) -> list[str]:
        return [*self.verifiers, *self.critics, *filter(None, [self.arbiter])]


@dataclass(frozen=True)
class Outline:
    nodes: list[Node]
    seconds: float
    tool_calls: int = 0
    panels: list[Panel] = field(default_factory=list)


@dataclass(frozen=True)
class Task:
    """One agent's work on one item of a source's list, or all its work if it has no items."""

    agent: str
    source: str | None = None
    item: int | None = None
    round: int = 0
    since: int = 0
    """The round of the plan that it belongs to. Work for an earlier plan no longer counts."""
    attempt: int = 0
    """1 when it is done again because its edits conflicted."""

    @property
    def path(self) -> str:
        return f"{self.agent}/{'all' if self.item is None else self.item}/{self.round}.{self.attempt}"

    @property
    def folder(self) -> str:
        return self.agent if self.item is None else f"{self.agent}/{self.item}"

    def __str__(self) -> str:
        return self.agent if self.item is None else f"{self.agent}[{self.item}]"


@dataclass(frozen=True)
class Turn:
    task: Task
    number: int
    seconds_left: float
    feedback: list[Task] = field(default_factory=list)
    """The reviews that it answers."""
    patches: list[str] = field(default_factory=list)
    """The edits that its workspace starts with."""


@dataclass(frozen=True)
class TurnResult:
    is_final: bool
    seconds: float
    items: int | None = None
    """The length of the output, if that is a list of work items."""
    tool_calls: int = 0
    """How many the model has asked for in this turn."""
    score: float = 1
    workspace: str | None = None
    """Digest of a command's changes to the workspace."""


@dataclass(frozen=True)
class Merge:
    task: Task
    workspace: str
    changes: str | None
    """Digest of one patch with all of the run's edits so far."""


@dataclass(frozen=True)
class Merged:
    patch: str | None
    changes: str | None
    has_conflict: bool = False


@dataclass(frozen=True)
class ToolUse:
    turn: Turn
    index: int
    workspace: str | None
    """Digest of the task's changes to the workspace so far."""


@dataclass(frozen=True)
class ToolResult:
    seconds: float
    workspace: str | None


@dataclass
class AgentState:
    id: str
    phase: str = "Pending"
    done: int = 0
    total: int = 1


@dataclass
class Progress:
    agents: list[AgentState] = field(default_factory=list)
    reason: str = ""
    message: str = ""
    changes: str | None = None
