"""What is stored about a run. `run_files` says where."""

from datetime import datetime

from pydantic import Field

from godotz.api.swarm import Phase
from godotz.api.swarmrun import AgentProgress
from godotz.api.values import Json, short_hash
from godotz.common.versioned import FrozenModel, Versioned
from godotz.swarm.assignment import Assignment
from godotz.swarm.payloads import Choice, Patch, Task, TurnResult
from godotz.swarm.spec.graph import CHANGES


class Timed(Versioned):
    task: Task
    turn: int
    started_at: datetime
    finished_at: datetime

    @property
    def seconds(self) -> float:
        return (self.finished_at - self.started_at).total_seconds()


class ToolCall(FrozenModel):
    id: str
    name: str
    arguments: str


class Call(Timed):
    request: str
    """Digest of the messages that this turn added."""
    reply: str
    """Digest of the reply's text."""
    model: str
    input_tokens: int
    output_tokens: int
    cost_usd: float
    was_cut: bool
    """Whether the reply ran into its token limit."""
    complaint: str | None
    """Why the reply could not become the output."""
    tool_calls: list[ToolCall]
    part: str = ""
    """Set if it condensed a part of the turn's input."""
    starts_afresh: bool = False
    """Whether its messages stand for all that came before."""
    deployment: str | None = None
    reasoning: str | None = None
    """Digest of what the model must get back with its reply."""
    seconds_waited: float = 0
    """Of the agent's time, that failed tries and pauses took before it."""
    input_files: dict[str, str] = Field(default_factory=dict)
    """The digests of the inputs that its conversation has as files, by their paths below /inputs."""


class ToolCallRecord(Timed):
    index: int
    name: str
    arguments: str
    result: str
    """Digest of what it answered or printed."""
    is_error: bool
    seconds_at_work: float
    workspace: str | None
    """Digest of the task's changes to the workspace afterwards."""
    sandbox_id: str | None = None
    exit_status: int | None = None
    """Of an agent's command that has come to its end."""


class RemoteTask(Versioned):
    """The task of a remote A2A agent. It is stored before the message is sent, and again with the id."""

    id: str = ""
    context_id: str = ""
    question: str = ""
    """Tells what it has last asked from what it asks next."""


class PolicyLease(Versioned):
    """The operator's word that the policy, as it stood at that moment, permits all that the grant holds."""

    issued_at: datetime


class ApprovalDecision(Versioned):
    approve: bool
    reason: str
    actor: str = ""
    """Who answered."""
    signature: str | None = None
    answer: str | None = None
    """To a question of ask_user."""
    has_expired: bool = False
    """Nobody has answered that question in time."""


class SignOffShown(Versioned):
    """What a person is asked to sign off. Files are given by their digests."""

    task: Task
    message: str
    inputs: dict[str, str]
    changes: str | None
    asked_at: datetime


class ItemList(Versioned):
    digest: str
    """Of the JSON array that an agent's forEach gave."""


class ChildInput(Versioned):
    task: Task
    input: Json


class Proposal(Versioned):
    agent: str
    patch: Json
    rationale: str


class Recalled(Versioned):
    text: str


class SharedState(Versioned):
    snapshot: str
    applied: list[str]
    """The patches of other workspaces that it has taken in."""
    withdrawals: int = 0
    """How many of the run's withdrawn patches it has dealt with."""

    def holds(self, withdrawn: list[Patch]) -> list[str]:
        """Those of them that are still in it."""
        return [each.digest for each in withdrawn[self.withdrawals :] if each.is_shared or each.digest in self.applied]


class Finished(Versioned):
    task: Task
    outputs: dict[str, str]
    list_name: str | None = None
    """The output that is a list of work items."""
    items: int | None = None
    score: float | None = None
    feedback: str | None = None
    workspace: str | None = None
    needs: list[list[int]] = Field(default_factory=list)
    assignment: Assignment | None = None
    deployment: str | None = None
    """That answered, if its route wants to hear the critics' scores."""
    failure: str | None = None
    """Why it has no outputs, and why those of its earlier rounds no longer count."""
    route: str | None = None
    """The alias that it ran on."""
    choice: Choice | None = None
    """If it is the result of one of several attempts."""

    @property
    def result(self) -> TurnResult:
        own = {name: digest for name, digest in self.outputs.items() if name != CHANGES}
        return TurnResult(
            is_final=True,
            seconds=0,
            items=self.items,
            score=1 if self.score is None else self.score,
            workspace=self.workspace,
            needs=self.needs,
            assignment=self.assignment,
            outputs_hash=short_hash(own, 16) if self.task.candidate else None,
        )


class Delivered(Versioned):
    branch: str = ""
    commit: str = ""
    pull_request: str | None = None
    number: int | None = None
    """Of the pull request, if this run has opened it."""
    notes: list[str] = Field(default_factory=list)
    """Sentences on what was left out."""


class Origin(FrozenModel):
    """What a run has started from, for `omc eval capture`, which cannot open its grant."""

    input: str | None
    """Digest of its whole input as JSON, without the values of its secrets. None if it was empty."""
    commit: str = ""
    base_commit: str = ""


class Result(Versioned):
    phase: Phase
    reason: str
    message: str
    agents: list[AgentProgress]
    spec_digest: str | None
    started_at: datetime | None
    finished_at: datetime
    changes: str | None = None
    """Digest of one patch with all of its edits."""
    delivered: Delivered | None = None
    notification: tuple[str, str] | None = None
    """The reason and message of how telling the team went, once that is over."""
    score: float | None = None
    origin: Origin | None = None
    above: list[tuple[str, str]] = Field(default_factory=list)
    """The id and the agent of each run above it."""
    cost_usd: float = 0
    tokens: int = 0
    is_settled: bool = False
    """False while calls that the run left behind may still add to the cost."""
    is_in_trail: bool = False
    """Set by a restore, if the audit trail has its end under the id that it had before."""
