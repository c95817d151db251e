from typing import Literal, Self

from pydantic import Field

from godotz.api.agent import AgentId
from godotz.api.base import Column, Metadata, Model, Observed, Resource, Rule, Spec, Status
from godotz.api.evaluation import Trial
from godotz.api.swarm import LONGEST_TTL, Phase, RunBudget, SwarmSpec
from godotz.api.values import FreeForm, Json, ObjectName

FINAL_PHASES = ("Succeeded", "Failed", "Cancelled")
LONGEST_REASON = 2000
LONGEST_INSTRUCTION = 8000
LONGEST_ANSWER = LONGEST_INSTRUCTION
MOST_INSTRUCTIONS = 50


def run_id(metadata: Metadata) -> str:
    """Names the workflow, the ledger's account and the files. A recreated SwarmRun is another run."""
    return f"{metadata.namespace}/{metadata.name}/{metadata.uid}"


def _immutable(field: str) -> Rule:
    unchanged = f"has(self.{field}) == has(oldSelf.{field}) && (!has(self.{field}) || self.{field} == oldSelf.{field})"
    message = "a SwarmRun is immutable but for cancel, suspend, decisions and instructions; create another run"
    return Rule(message, unchanged, field=field)


class Decision(Model):
    approve: bool
    """Whether the tool call or the run may go ahead. For a question of ask_user, false declines to answer."""
    answer: str | None = Field(None, max_length=LONGEST_ANSWER)
    """The answer to a question of ask_user, with approve: true."""
    reason: str | None = Field(None, max_length=LONGEST_REASON)
    """Why. The model is told it if its tool call is refused, and a sign-off has it in its output or its failure."""
    by: str | None = Field(None, max_length=512)
    """The Kubernetes user who answers, for the audit trail. An admission policy refuses any other name."""
    signature: str | None = Field(None, max_length=32_768)
    """The SSH signatures of an answer to a sign-off, as `omc swarm approve --key` makes them."""


class GivenInstruction(Model):
    agent: AgentId
    """An agent of this run that has a harness."""
    text: str = Field(min_length=1, max_length=LONGEST_INSTRUCTION)
    """What it is told, before its next model call."""
    by: str | None = Field(None, max_length=512)
    """The Kubernetes user who says it, for the audit trail. An admission policy refuses any other name."""


class SwarmRunSpec(Spec):
    swarm: ObjectName = Field(max_length=63)
    """The Swarm to run, in the same namespace. Its spec is frozen when the run starts."""
    input: FreeForm | None = None
    """Replaces keys of the Swarm's input."""
    inline: SwarmSpec | None = None
    """A spec to run in place of the Swarm's, as `omc swarm run FILE` sends. Refused where Swarms must be
    signed."""
    inline_swarms: dict[str, FreeForm] | None = Field(None, max_length=64)
    """Specs to run in place of child Swarms of these names. Refused where Swarms must be signed."""
    parent: ObjectName | None = None
    """The run whose agent has started this one. Only the operator can make a run that has one start."""
    decisions: dict[str, Decision] = Field(default_factory=dict, max_length=10_000)
    """Answers to status.approvals, by id. The first answer to each that counts stands."""
    instructions: dict[str, GivenInstruction] = Field(default_factory=dict, max_length=MOST_INSTRUCTIONS)
    """What `omc swarm say` tells coding agents, under ids of your choice. New ones are taken in the order of their
    ids. Changing or removing one that has been accepted has no effect."""
    retry_of: ObjectName | None = None
    """An ended run of the same spec, whose input, commit and finished work this one takes over."""
    budget: RunBudget | None = None
    """For a retry: replaces those ceilings of the Swarm's budget that it names. Refused where Swarms must be
    signed."""
    trial: Trial | None = None
    """Makes it a scored run of one evaluation case: uncached, with no network, secrets, delivery or notification."""
    ttl_seconds_after_finished: int | None = Field(None, ge=0, le=LONGEST_TTL)
    """How long after its end it is deleted, with its files. It replaces the Swarm's, and can be changed."""
    cancel: bool = False
    """Stops the run for good. What it has produced stays."""
    suspend: bool = False
    """Pauses the run and its child runs, with their clocks stopped, until it is cleared."""

    rules = (
        _immutable("swarm"),
        _immutable("input"),
        _immutable("inline"),
        _immutable("inlineSwarms"),
        _immutable("parent"),
        _immutable("retryOf"),
        _immutable("budget"),
        _immutable("trial"),
        Rule(
            "only a retry has a budget of its own; set the Swarm's, or add retryOf",
            "!has(self.budget) || has(self.retryOf)",
            lambda spec: not spec.budget or bool(spec.retry_of),
            field="budget",
        ),
        Rule(
            "a trial takes its input from its case, and resumes nothing; remove input and retryOf",
            "!has(self.trial) || !(has(self.input) || has(self.retryOf))",
            lambda spec: not (spec.trial and {"input", "retryOf"} & spec.as_written().keys()),
            field="trial",
        ),
        Rule(
            "trial.change is for what is applied; make the change in inline, or remove that",
            "!has(self.trial) || !has(self.trial.change) || !(has(self.inline) || has(self.inlineSwarms))",
            lambda spec: not (spec.trial and spec.trial.change and (spec.inline or spec.inline_swarms is not None)),
            field="trial",
        ),
        Rule(
            "a cancelled run stays cancelled; create another run",
            "!has(oldSelf.cancel) || !oldSelf.cancel || (has(self.cancel) && self.cancel)",
            field="cancel",
        ),
    )


class AgentProgress(Observed):
    id: str
    """The agent."""
    phase: Literal[Phase, "Skipped"] = "Pending"
    """Skipped means that its when was false, that its deps were skipped, that it needed an agent that failed, that
    the run ended first, or that an arbiter was not needed. It is Failed if any of its work items has failed."""
    reason: str | None = None
    """Why it failed or was skipped, in one word."""
    message: str | None = None
    """The same in a sentence."""
    deps: list[str] | None = None
    """The agents that it waits for."""
    harness: str | None = None
    """The coding agent that does its work."""
    when: str | None = None
    """Its condition, cut to 200 characters."""
    for_each: str | None = None
    """The expression that gives its work items, likewise."""
    until: str | None = None
    """The expression that ends its repeat, likewise."""
    max_rounds: int | None = None
    """The max of its repeat."""
    continue_on_error: bool | None = None
    """Whether the run goes on if it fails."""
    sign_off: bool | None = None
    """Whether it is a sign-off."""
    started_at: str | None = None
    """When it first had work, to the millisecond."""
    finished_at: str | None = None
    """When it last finished."""
    done: int = 0
    """Work items finished."""
    total: int = 1
    """Work items in all, without those that when has left out."""
    failed: int | None = None
    """Work items that have failed."""
    skipped: int | None = None
    """Work items that when has left out."""
    rounds: int | None = None
    """The most rounds that repeat has begun for one task."""
    retries: int | None = None
    """Further tries that its tasks have needed."""
    attempts: int | None = None
    """How many attempts each of its tasks gets, if more than one."""
    chosen_attempt: int | None = None
    """The one that went on, from 1. For work items, `omc swarm logs` has each choice."""
    escalated: int | None = None
    """Work items that have moved to its escalate route."""
    cost_usd: float | None = None
    """What it has spent, with its programs and child swarms."""
    input_tokens: int | None = None
    """Likewise."""
    output_tokens: int | None = None
    """Likewise."""
    calls: int | None = None
    """Its requests to the gateway that were charged."""


class PendingApproval(Observed):
    id: str
    """What spec.decisions and `omc swarm approve` know it by."""
    agent: str
    """Who asks."""
    tool: str
    """The function that it would call. Empty for a sign-off."""
    arguments: str
    """As JSON, or their length if they are too long for here. Empty for a sign-off."""
    request: str | None = None
    """The digest in the object store of long arguments, or of the list of all that a sign-off shows.
    `omc swarm approvals` reads them there."""
    message: str | None = None
    """The question of a sign-off. Absent for a tool call."""
    question: str | None = None
    """What the agent asks with ask_user. `omc swarm say` answers it."""
    changes: str | None = None
    """The digest of the patch that the sign-off shows, if the run has edits."""
    signed: bool | None = None
    """Whether only an answer that a trusted signer has signed counts."""
    expires_at: str | None = None
    """When, if nobody has answered, the sign-off fails as Denied, or the agent that asks a question goes on."""
    objection: str | None = None
    """Why the answer in spec.decisions does not count. Another may take its place."""
    objection_reason: str | None = None
    """The same in one word: Unsigned, BadSignature, UnknownSigner, TooFewSigners, NoTrustRoot, Expired or NoAnswer."""
    notified: bool = False
    """Whether the Swarm's webhook is done with it."""

    @property
    def agent_id(self) -> str:
        """Without the number of its work item."""
        return self.agent.partition("[")[0]

    @property
    def is_sign_off(self) -> bool:
        return self.message is not None


class InstructionStatus(Observed):
    id: str
    """Its key in spec.instructions."""
    accepted: bool
    """Whether the operator has handed it to the run."""
    objection: str | None = None
    """Why not."""


class SwarmRunStatus(Status):
    phase: Phase | None = None
    """Pending, Running, Succeeded, Failed or Cancelled. The condition Succeeded has the reason."""
    cost_usd: float | None = None
    """Settled spend, from the ledger."""
    tokens: int | None = None
    """What counts against budget.tokens: input and output tokens, without cache reads."""
    spec_digest: str | None = None
    """Digest of the Swarm's spec as it was frozen."""
    workflow_id: str | None = None
    """The workflow on Temporal."""
    started_at: str | None = None
    """When the run started."""
    finished_at: str | None = None
    """When the run ended."""
    agents: list[AgentProgress] | None = None
    """Progress of each agent."""
    approvals: list[PendingApproval] | None = None
    """The first tool calls, sign-offs and questions that wait for a person."""
    instructions: list[InstructionStatus] | None = None
    """What has become of spec.instructions."""
    score: float | None = None
    """Of a trial, from 0 to 1. Absent if it ended for a cause that says nothing of the Swarm's work."""
    branch: str | None = None
    """Where its edits were delivered."""
    pull_request: str | None = None
    """The address of their pull request."""


class SwarmRun(Resource):
    """One execution of a Swarm: a Temporal workflow with its own key and budget."""

    namespaced = True
    columns = (
        Column("Swarm", ".spec.swarm"),
        Column("Phase", ".status.phase"),
        Column("Cost", ".status.costUSD", "number"),
    )

    spec: SwarmRunSpec
    """What to run. Immutable but for cancel, suspend, decisions and instructions."""
    status: SwarmRunStatus = Field(default_factory=SwarmRunStatus)
    """Progress and cost."""

    @classmethod
    def without_input(cls, raw: Json) -> Self:
        """For listings, so that one run with a bad spec hides no other."""
        return cls.parse(raw | {"spec": {field: raw["spec"].get(field) for field in ("swarm", "parent", "trial")}})

    @property
    def id(self) -> str:
        return run_id(self.metadata)

    @property
    def is_finished(self) -> bool:
        return self.status.phase in FINAL_PHASES

    @property
    def order(self) -> tuple[str, int, str]:
        """Oldest first. Timestamps have whole seconds; within one, numbered names decide."""
        return self.metadata.created_at, len(self.name), self.name
