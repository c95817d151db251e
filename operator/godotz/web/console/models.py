"""The answers of the console's routes. The front end's types are generated from these."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from godotz.api.values import Json
from godotz.web.live.rows import Level
from godotz.web.views import View

T = TypeVar("T")

Kind = Literal[
    "Swarm",
    "SwarmRun",
    "VirtualKey",
    "Repository",
    "Tool",
    "Skill",
    "Mutation",
    "Alert",
    "ModelRoute",
    "GitSource",
    "SecurityGate",
    "Sandbox",
    "Fleet",
    "FleetNode",
]
ItemState = Literal["Failed", "AwaitingApproval", "Running", "Unfinished", "Succeeded"]
EntryKind = Literal["prompt", "instruction", "message", "thought", "model_call", "tool_call", "tool_result", "notice"]


class Page(View, Generic[T]):
    items: list[T]
    total: int
    """How many match, on all pages."""


class Health(View):
    level: Level
    reason: str
    """One word, such as Failed, QuotaExhausted or Revoked."""
    message: str
    command: str | None = None
    """What a person runs to mend it, where the console cannot."""


class Rights(View):
    start: bool
    """Start and retry runs."""
    change: bool
    """Answer, cancel, instruct and pause runs."""
    outputs: bool
    """Read outputs, transcripts and diffs."""


class NamespaceAccess(View):
    name: str
    can: Rights


class Access(View):
    user: str | None
    namespaces: list[NamespaceAccess]
    """Those that are known. A team may also have others, which `?namespace=` tells of."""
    all_namespaces: bool
    """Whether a route may be asked with no namespace, for all of them."""
    can_pause: bool
    """A namespace, or the cluster."""


class Fact(View):
    name: str
    value: str


class Row(View):
    kind: Kind
    namespace: str
    """Empty for a cluster-scoped kind."""
    name: str
    created_at: str | None
    health: Health
    facts: list[Fact]
    """The kind's columns. Every row of a kind has the same names, in the same order."""


class ObjectList(Page[Row]):
    source: Literal["cluster", "report", "forbidden"]
    """`report` is the namespace's godotz-report, for a caller who may not read the kind."""
    levels: dict[Level, int]
    """How many of those that match the search there are at each level."""


class ConditionView(View):
    type: str
    status: str
    reason: str
    message: str
    last_transition_time: str


class Allowance(View):
    """A key's budget as it is in force, or a namespace's quota."""

    kind: Literal["budget", "quota"]
    namespace: str
    name: str
    usd: float | None
    """Absent if no spec is in force."""
    period: str | None
    spent_usd: float
    remaining_usd: float
    """Of a key, what it can still spend: no more than is left of the quota."""
    resets_at: str | None
    health: Health


class ObjectDetail(Row):
    source: Literal["cluster", "report"]
    spec: Json
    """As it is applied."""
    spec_in_force: Json | None
    """The signed spec that counts, if it is another and the caller may read it."""
    status: Json
    conditions: list[ConditionView]
    labels: dict[str, str]
    allowances: list[Allowance]
    """Of a VirtualKey."""


class Waiting(View):
    """A sign-off, a tool call or a question that waits for a person."""

    id: str
    namespace: str
    run: str
    swarm: str
    parent: str | None
    agent: str
    kind: Literal["signOff", "toolCall", "question"]
    message: str | None
    """What a sign-off or an agent asks."""
    tool: str | None
    arguments: str | None
    """Long ones are only in the approval's own route, and this is then their length."""
    expires_at: str | None
    objection: str | None
    """Why an earlier answer does not count."""
    needs_signature: bool
    """Then only the commands can answer it."""
    approve_command: str
    """Of a question, the command that answers it."""
    deny_command: str


class Text(View):
    name: str
    text: str
    """Characters that would be invisible are spelled out in what a person is asked to approve."""
    size: int
    """Of the whole, in bytes."""
    is_cut: bool


class WaitingDetail(Waiting):
    inputs: list[Text]
    more_inputs: int
    patch: Text | None


class FailedRun(View):
    namespace: str
    name: str
    swarm: str
    finished_at: str | None
    cost_usd: float
    reason: str
    message: str
    agents: list[str]
    """Those that failed."""
    failed_children: int
    can_retry: bool


class PauseView(View):
    namespace: str | None
    """Absent for the cluster."""
    message: str


class Overview(View):
    waiting: Page[Waiting]
    problems: Page[Row]
    """Objects that are stalled, unsigned or unwell, and Mutations that await approval, worst first."""
    allowances: list[Allowance]
    """The budgets and quotas that are low or spent."""
    pauses: list[PauseView]
    failures: Page[FailedRun]
    """Newest first. Children, trials and runs that have been retried are left out."""
    running: Page[Row]
    """Without children and trials."""
    unreadable: list[Kind]
    """Kinds that the caller may not list, and of which this therefore says nothing."""


class AgentView(View):
    """A node of the graph, and a bar of the timeline."""

    id: str
    state: str
    """Its phase, but Ready or Blocked in place of Pending, or AwaitingApproval."""
    level: Level
    deps: list[str]
    depth: int
    critical: bool
    tolerated: bool
    note: str
    reason: str | None
    message: str | None
    harness: str | None
    sign_off: bool
    start: datetime | None
    end: datetime | None
    """Both as they were, or else as they are expected."""
    usual_seconds: float | None
    done: int
    total: int
    failed: int
    cost_usd: float
    input_tokens: int
    output_tokens: int


class RunPage(View):
    namespace: str
    name: str
    uid: str
    swarm: str
    parent: str | None
    retry_of: str | None
    phase: str
    health: Health
    created_at: str
    started_at: str | None
    finished_at: str | None
    now: datetime
    eta: datetime | None
    earlier_runs: int
    """How many the forecast rests on."""
    cost_usd: float
    tokens: int
    branch: str | None
    pull_request: str | None
    """Always an http or https address."""
    is_paused: bool
    """By a pause of its own, which a resume lifts."""
    can_retry: bool
    agents: list[AgentView]
    """Each after its deps."""
    waiting: list[Waiting]
    """Its own, and those of the runs below it."""
    children: int
    conditions: list[ConditionView]


class Item(View):
    key: str
    """Its number, or `all` for an agent that has no items."""
    title: str
    state: ItemState
    failure: str | None
    child_run: str | None


class Command(View):
    name: str
    command: str
    output: Text
    exit_status: int | None
    """Absent if it was stopped, or for a set-up."""
    is_error: bool
    started_at: datetime
    seconds: float


class UnusableReply(View):
    reply: Text
    complaint: str


class Attempt(View):
    """One round, try or attempt of an item."""

    title: str
    route: str | None
    """That it ran on, once it has a result."""
    standing: Literal["Chosen", "PassedOver", "Rejected", "Failed"] | None
    """Of one of several attempts, once the choice is made."""
    scores: dict[str, float]
    """That reviewers gave that attempt."""
    chosen_attempt: int | None
    """The attempt that it goes on from."""
    outputs: list[Text]
    """One that is named changes.patch is a diff."""
    score: float | None
    feedback: str | None
    failure: str | None
    command: Command | None
    unusable_reply: UnusableReply | None
    child_run: str | None
    cost_usd: float


class ItemDetail(Item):
    attempts: list[Attempt]
    """Oldest first."""
    earlier_attempts: int
    """How many before those are left out."""


class TranscriptEntry(View):
    id: str
    at: datetime
    attempt: str
    kind: EntryKind
    heading: str
    text: str
    is_cut: bool
    is_error: bool
    cost_usd: float


class Transcript(View):
    entries: list[TranscriptEntry]
    cursor: str
    """Pass it as `after` to get what follows."""
    has_more: bool
    """Whether more can be read at once."""
    is_reset: bool
    """Whether these begin at the start again, because an entry has been stored late. Drop what you have."""


class Changes(View):
    patch: Text | None
    """All of the run's edits, once it has ended."""
    notes: list[str]
    """On what its delivery left out."""
