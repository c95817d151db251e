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
PROGRESS_MEMO = "progress"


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


@dataclass(frozen=True)
class Outline:
    nodes: list[Node]
    seconds: float
    tool_calls: int = 0


@dataclass(frozen=True)
class Task:
    """One agent's work on one item of a source's list, or all its work if it has no items."""

    agent: str
    source: str | None = None
    item: int | None = None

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


@dataclass(frozen=True)
class TurnResult:
    is_final: bool
    seconds: float
    items: int | None = None
    """The length of the output, if that is a list of work items."""
    tool_calls: int = 0
    """How many the model has asked for in this turn."""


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
