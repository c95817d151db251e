"""What passes through Temporal. Histories keep it, so fields may be added with defaults, and never changed.

It holds ids and counts only. Prompts, replies and keys stay out of histories, and out of their size limits.
"""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Literal

from godotz.swarm.assignment import Assignment

VERSION = 2
"""The newest kind of run. One with no flow field or harness has version 1, which any release can take."""

TASK_QUEUE = "godotz-swarms"
SANDBOX_QUEUE = "godotz-sandbox"
"""Polled only by workers whose sandbox works."""
CONTROL_QUEUE = "godotz-control"
"""Polled by the operator."""
WORKFLOW = "SwarmRun"
# How long a workflow task that a worker took with it to its death stays lost.
TASK_TIMEOUT = timedelta(seconds=5)

# Activities.
READ_OUTLINE = "read_outline"
CALL_MODEL = "call_model"
RUN_COMMAND = "run_command"
RUN_SESSION = "run_session"
KEEP_EDITS = "keep_edits"
USE_TOOL = "use_tool"
MERGE = "merge"
COMBINE = "combine"
REJECT = "reject"
FIND_HOST = "find_host"
BRIEF_CHILD = "brief_child"
CREATE_CHILD = "create_child"
AWAIT_CHILD = "await_child"
COLLECT_CHILD = "collect_child"
SELECT_WORK = "select_work"
CHECK_UNTIL = "check_until"
RECORD_FAILURE = "record_failure"
REQUEST_SIGN_OFF = "request_sign_off"
COLLECT_SIGN_OFF = "collect_sign_off"
RECALL_CHOICE = "recall_choice"
ADOPT_ATTEMPT = "adopt_attempt"

# Signals.
DECIDED = "decided"
CHILD_WAITS = "child_waits"
SESSION_WAITS = "session_waits"
LEASE_WANTED = "lease_wanted"
PAUSED_TIME = "paused_time"

PAUSED = "Paused"
"""The type of the failure by which an activity asks to be started again after a pause."""

PROGRESS_MEMO = "progress"

# Scores. Below both, the orchestrator plans again.
ACCEPT_FROM = 0.7
REVISE_FROM = 0.4


def versioned_queue(queue: str, version: int) -> str:
    """An older worker would ignore the fields that it does not know, so it must not poll a newer run's queues."""
    return queue if version == 1 else f"{queue}.v{version}"


def queue_suffix(system: str | None, role: str | None) -> str:
    """Of the queues that only workers of that system and role poll."""
    return (f"@{system}" if system else "") + (f"+{role}" if role else "")


@dataclass(frozen=True)
class Flow:
    """What the workflow needs of an agent's flow fields. The expressions are in the grant."""

    deps: list[str]
    """As they are written, without the reviewers that it also waits for."""
    has_when: bool = False
    has_for_each: bool = False
    named_agents: list[str] = field(default_factory=list)
    """Those that its expressions name."""
    retries: int = 0
    continue_on_error: bool = False
    max_iterations: int = 0
    """0 if it does not repeat."""
    sign_off_seconds: float = 0
    """0 if it is no sign-off."""
    guards_delivery: bool = False
    """A sign-off of edits that the run will deliver, which skipped deps therefore do not skip."""
    escalates: bool = False
    attempts: int = 1
    chooses: bool = False
    """Whether it reviews each attempt of an agent that has several."""
    is_sandboxed: bool = False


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
    is_child: bool = False
    is_shared: bool = False
    """Whether it works in the run's one live workspace."""
    placement: str = ""
    sharers: list[str] = field(default_factory=list)
    """Who takes the items of its list in turn, itself included."""
    later_sharers: list[str] = field(default_factory=list)
    """Those of them that wait for it."""
    flow: Flow | None = None
    """Every node of a run of version 2 has one."""
    is_session: bool = False
    """Whether a coding agent does its work."""

    @property
    def version(self) -> int:
        return 2 if self.flow else 1

    @property
    def most_at_once(self) -> int:
        if self.item_sources or (self.flow and self.flow.chooses):
            return self.max_concurrency
        return min(self.flow.attempts if self.flow else 1, self.max_concurrency)

    @property
    def model_queue(self) -> str:
        return versioned_queue(TASK_QUEUE, self.version) + self.placement

    @property
    def sandbox_queue(self) -> str:
        return versioned_queue(SANDBOX_QUEUE, self.version) + self.placement


@dataclass(frozen=True)
class ReviewGroup:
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
class WorkflowPlan:
    nodes: list[Node]
    seconds: float
    tool_calls: int = 0
    panels: list[ReviewGroup] = field(default_factory=list)
    rivals: dict[str, int] = field(default_factory=dict)
    """For each agent with a child swarm or a harness, how many tasks of others may call tools at the same time."""
    fail_fast: bool = True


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
    """How often it has been done again because its edits conflicted. For an agent's `attempts`, see `candidate`."""
    iteration: int = 0
    """How often `repeat` has sent it back."""
    retry: int = 0
    candidate: int = 0
    """Which of the agent's `attempts` it is or reviews, from 1. The chosen one's result goes on under 0."""
    subject: str | None = None
    """Whose attempt it reviews."""
    is_escalated: bool = field(default=False, compare=False)
    """Whether it runs on the agent's `escalate` route. The other fields already tell it from every other try."""

    @property
    def path(self) -> str:
        name = f"{self.round}.{self.attempt}"
        name += f"_{self.iteration}_{self.retry}" if self.iteration or self.retry else ""
        name += f"c{self.candidate}" if self.candidate else ""
        name += f"-{self.subject}" if self.subject else ""
        return f"{self.agent}/{'all' if self.item is None else self.item}/{name}"

    @property
    def first_try(self) -> "Task":
        return replace(self, retry=0)

    @property
    def order(self) -> tuple[int, int, int]:
        """Among the results that the agent has made of the same item."""
        return self.round, self.iteration, self.attempt

    @property
    def is_repeat(self) -> bool:
        return bool(self.round or self.attempt or self.iteration or self.retry)

    @property
    def is_uncached(self) -> bool:
        """Whether the gateway's cache would give it the answer of another try."""
        return self.is_repeat or bool(self.candidate and not self.subject)

    @property
    def folder(self) -> str:
        return self.agent if self.item is None else f"{self.agent}/{self.item}"

    def __str__(self) -> str:
        return self.agent if self.item is None else f"{self.agent}[{self.item}]"


@dataclass(frozen=True)
class Patch:
    digest: str
    task: Task
    number: int
    built_on: list[list[int]]
    """The numbers of other patches, as ranges."""
    is_shared: bool


@dataclass(frozen=True)
class Turn:
    task: Task
    number: int
    seconds_left: float
    feedback: list[Task] = field(default_factory=list)
    """The reviews that it answers."""
    patches: list[str] = field(default_factory=list)
    """The edits that its workspace starts with."""
    withdrawn: list[Patch] = field(default_factory=list)
    """For the shared workspace: the edits of plans that were given up."""


@dataclass(frozen=True)
class SessionTurn:
    turn: Turn
    tool_calls: int
    """How many the task may have made by the end, with those that it has made before."""


@dataclass(frozen=True)
class Approval:
    """A tool call or a sign-off that waits for a person."""

    id: str
    task: Task
    turn: int
    index: int


@dataclass(frozen=True)
class TurnResult:
    is_final: bool
    seconds: float
    items: int | None = None
    """The length of the output, if that is a list of work items."""
    tool_calls: int = 0
    """How many the model has asked for in this turn. Of a session, how many it has made in all."""
    score: float = 1
    workspace: str | None = None
    """Digest of a command's changes to the workspace."""
    needs: list[list[int]] = field(default_factory=list)
    """Pairs of a work item and one that it depends on."""
    approvals: list[Approval] = field(default_factory=list)
    uncaged: list[int] = field(default_factory=list)
    """Those of the tool calls that run no code, and so need no sandbox."""
    assignment: Assignment | None = None
    outputs_hash: str | None = None
    """Of one of several attempts, so that those with the same result are reviewed once."""


@dataclass(frozen=True)
class ChildEnding:
    task: Task
    run_id: str
    reason: str = ""
    """Of its failure, if it failed."""
    message: str = ""
    tool_calls: int | None = None
    """How many it has made, if it has said so."""


@dataclass(frozen=True)
class Merge:
    task: Task
    workspace: str
    changes: str | None
    """Digest of one patch with all of the run's edits so far."""
    merged: list[str] = field(default_factory=list)
    """For the shared workspace: all patches so far, in order."""
    own: list[str] = field(default_factory=list)
    """Those of them that came from the shared workspace."""
    withdrawn: list[Patch] = field(default_factory=list)


@dataclass(frozen=True)
class Merged:
    patch: str | None
    changes: str | None
    has_conflict: bool = False
    built_on: list[str] = field(default_factory=list)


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
    began: float | None = None
    ended: float | None = None
    reason: str | None = None
    message: str | None = None
    failed: int | None = None
    skipped: int | None = None
    rounds: int | None = None
    retries: int | None = None
    attempts: int | None = None
    escalated: int | None = None
    chosen_attempt: int | None = None


@dataclass(frozen=True)
class Evaluation:
    """Asks for the value of an agent's expressions."""

    task: Task
    agents: list[AgentState]
    """Those that the expressions name."""
    items: list[list[int]] = field(default_factory=list)
    """Those of the list of `task.source` that `when` is to filter, as ranges."""


@dataclass(frozen=True)
class Selection:
    """What `when` and `forEach` leave an agent to do."""

    is_skipped: bool = False
    items: int | None = None
    """The length of the list that `forEach` gave."""
    needs: list[list[int]] = field(default_factory=list)
    skipped: list[list[int]] = field(default_factory=list)
    """The items that `when` has left out, as ranges."""
    assignment: Assignment | None = None


@dataclass(frozen=True)
class Failure:
    task: Task
    reason: str
    message: str


@dataclass(frozen=True)
class SignOffRequest:
    task: Task
    changes: str | None
    """Digest of the run's patch so far."""


@dataclass(frozen=True)
class SignOffWait:
    approval: Approval
    is_overdue: bool


@dataclass
class Progress:
    agents: list[AgentState] = field(default_factory=list)
    reason: str = ""
    message: str = ""
    changes: str | None = None
    approvals: list[Approval] = field(default_factory=list)
    """The first of them."""
    is_waiting: bool = False
    """For a person, here or in a child. The run's clock stands still meanwhile."""
    seconds_waited: float = 0
    denied: str | None = None
    """A sign-off that showed the run's edits and was not approved. Then they are not delivered."""


@dataclass(frozen=True)
class Standing:
    """What has become of one attempt. Whether the chosen one is accepted, the reviews of its task say."""

    candidate: int
    outcome: Literal["Chosen", "PassedOver", "Rejected", "Failed"]
    scores: dict[str, float] = field(default_factory=dict)
    """By reviewer."""
    failure: str | None = None
    is_escalated: bool = False


@dataclass(frozen=True)
class Choice:
    candidate: int
    standings: list[Standing]
    patches: list[str]
    """The chosen attempt's edits, one for each round of `repeat`."""


@dataclass(frozen=True)
class EarlierChoice:
    """What a retried run has taken over of a task with attempts. It must go on from the same one."""

    is_finished: bool = False
    choice: Choice | None = None
    """None if all attempts had failed, and an escalated try has done the work."""


@dataclass(frozen=True)
class Adoption:
    """Makes the chosen attempt's result that of its task."""

    task: Task
    choice: Choice
    reviews: list[Task]
    """Those of its reviews that hold for the task too."""
    has_conflict: bool


@dataclass(frozen=True)
class PausedTime:
    """All of a run's pauses so far, so that it does no harm to send it twice."""

    seconds: float = 0
    """Of those that have ended."""
    since: float | None = None
    """When the present one began."""


def progress_seconds(agents: int) -> float:
    """How often a run's progress is published and copied to its status. Each time costs in proportion to its agents."""
    return min(max(agents / 20, 0.5), 5)


def to_ranges(numbers: list[int]) -> list[list[int]]:
    """Rising numbers as pairs of a start and a stop, which take less room in a history."""
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][1] == number:
            ranges[-1][1] += 1
        else:
            ranges.append([number, number + 1])
    return ranges


def from_ranges(ranges: list[list[int]]) -> list[int]:
    return [number for start, stop in ranges for number in range(start, stop)]
