"""The bodies of answers."""

from dataclasses import asdict
from typing import Literal, Self
from urllib.parse import quote

from pydantic import ConfigDict, Field

from godotz.api import SwarmRun
from godotz.api.swarm import LastRun, Phase
from godotz.api.swarmrun import AgentProgress
from godotz.api.values import Json
from godotz.runs.answers import Waiting
from godotz.runs.outputs import Output
from godotz.swarm.run.notes import how_to_answer
from godotz.web.errors import ErrorBody
from godotz.web.live.rows import RunRow, State
from godotz.web.live.runs import RunState
from godotz.web.rest.parameters import path_of
from godotz.web.views import View


class Answer(View):
    model_config = ConfigDict(use_attribute_docstrings=True)


class RunSummary(Answer):
    namespace: str
    name: str
    uid: str
    swarm: str
    phase: Phase
    state: State
    """The phase, unless a run under way waits for a person."""
    reason: str | None
    """Why it is in that state, in one word."""
    message: str
    """The same for people. A list cuts it to 400 characters."""
    created_at: str
    started_at: str | None
    finished_at: str | None
    cost_usd: float
    """Settled spend, with that of its child runs."""
    tokens: int
    parent: str | None
    retry_of: str | None
    is_trial: bool
    agents_total: int
    agents_done: int
    agents_failed: int
    """A run that has succeeded may have some."""
    pull_request: str | None

    @classmethod
    def of_row(cls, row: RunRow) -> Self:
        return cls.model_validate(_summary(row))


class RunList(Answer):
    items: list[RunSummary]
    """Newest first."""
    total: int
    """How many match, on all pages."""
    next: str | None
    """The cursor of the next page, if there is one."""


class OutputFile(Answer):
    path: str
    """As `omc swarm outputs` writes it."""
    name: str
    agent: str | None
    """Null for changes.patch, which has all of the run's edits."""
    item: int | None
    digest: str
    """SHA-256."""
    size: int | None
    """In bytes. Null once an answer has 1 MiB of outputs."""
    text: str | None
    """Its content, if that is UTF-8 of at most 64 KiB. Otherwise download it."""
    url: str
    """Where to download it, below the server's address."""

    @classmethod
    def of(cls, output: Output, run: SwarmRun) -> Self:
        return cls(**asdict(output), url=f"{path_of(run)}/outputs/{quote(output.path)}")


class OutputList(Answer):
    items: list[OutputFile]
    total: int


class OpenApproval(Answer):
    id: str
    run: str
    """This run, or one below it."""
    run_id: str
    """Of that run, for a signature."""
    kind: Literal["ToolCall", "SignOff", "Question"]
    agent: str
    tool: str | None
    arguments: str | None
    """As JSON, or their length if they are long. `url` has them whole."""
    message: str | None
    """The question of a sign-off."""
    question: str | None
    """What the agent asks with ask_user."""
    request: str | None
    """The digest of all that a sign-off shows, for a signature."""
    signed: bool
    """Whether only a signed answer counts."""
    expires_at: str | None
    objection: str | None
    """Why an earlier answer does not count."""
    command: str
    """That approves or answers it."""
    url: str
    """Where to read it whole, and to post the answer."""

    @classmethod
    def of(cls, waiting: Waiting) -> Self:
        run, approval = waiting.run, waiting.approval
        is_call = not (approval.is_sign_off or approval.question)
        return cls(
            id=approval.id,
            run=run.name,
            run_id=run.id,
            kind="ToolCall" if is_call else "SignOff" if approval.is_sign_off else "Question",
            agent=approval.agent,
            tool=approval.tool if is_call else None,
            arguments=approval.arguments if is_call else None,
            message=approval.message,
            question=approval.question,
            request=approval.request if approval.is_sign_off else None,
            signed=bool(approval.signed),
            expires_at=approval.expires_at,
            objection=approval.objection,
            command=how_to_answer(approval, run),
            url=f"{path_of(run)}/approvals/{quote(approval.id, safe='')}",
        )


class ShownInput(Answer):
    title: str
    digest: str
    text: str


class WholeApproval(OpenApproval):
    inputs: list[ShownInput] = Field([])
    """What a sign-off shows of earlier agents' work."""
    patch: str | None = None
    """The run's edits so far."""


class RunProgress(RunSummary):
    cancel_requested: bool
    pause_requested: bool
    """Whether the run has a pause of its own. Its state says whether any is in force."""
    branch: str | None
    agents: list[AgentProgress]
    approvals: list[OpenApproval]
    """What waits for a person in it, or else in its child runs."""
    url: str

    @classmethod
    def of(cls, state: RunState, **more: object) -> Self:
        run = state.run
        ending = run.status.condition("Succeeded") if run.is_finished else None
        own = {
            "message": ending.message if ending else run.status.summary,
            "cancel_requested": run.spec.cancel,
            "pause_requested": run.spec.suspend,
            "branch": run.status.branch,
            "agents": run.status.agents or [],
            "approvals": list(map(OpenApproval.of, state.waiting)),
            "url": path_of(run),
        }
        waits = {"state": "AwaitingApproval"} if state.waiting and not run.status.holds("Paused") else {}
        return cls.model_validate(_summary(RunRow.of_run(run)) | own | waits | more)


class RunDetail(RunProgress):
    outputs: list[OutputFile]
    """The first 100 that it has made so far."""
    outputs_total: int
    outputs_error: ErrorBody | None
    """Why the outputs cannot be read, if they cannot. They are then empty."""


class RunName(Answer):
    namespace: str
    name: str


class RunChanges(Answer):
    changed: list[RunSummary]
    deleted: list[RunName]


class AnswerOutcome(Answer):
    outcome: Literal["Counted", "Stored", "MoreSignersNeeded"]
    """Stored means that the operator has not looked at it within 5 s."""
    message: str


class InstructionOutcome(Answer):
    id: str
    run: str
    agent: str
    accepted: bool
    """False if the operator has not looked at it within 5 s."""
    message: str


class PauseOutcome(Answer):
    changed: bool
    """False if it was so already."""
    message: str
    other_pauses: list[str] = Field([])
    """After a resume, those that still hold."""


class SwarmSummary(Answer):
    namespace: str
    name: str
    description: str | None
    created_at: str
    ready: bool
    reason: str | None
    message: str
    exposed: bool
    suspended: bool
    last_run: LastRun | None


class SwarmDetail(SwarmSummary):
    input_schema: Json | None
    """The JSON Schema of a run's input."""
    input: Json | None
    """What a run's input is laid over."""


class SwarmList(Answer):
    items: list[SwarmSummary]
    """Newest first."""
    total: int
    next: str | None


class SpendRow(Answer):
    """What is not summed by is null."""

    day: str | None = None
    namespace: str | None = None
    key: str | None = None
    swarm: str | None = None
    model: str | None = None
    calls: int
    input_tokens: int
    output_tokens: int
    spent_usd: float


class SpendReport(Answer):
    spent_usd: float
    """Of all rows."""
    rows: list[SpendRow]
    """By day, and then the most expensive first."""

    @classmethod
    def of(cls, rows: list[Json], **more: object) -> Self:
        return cls.model_validate({"spentUSD": round(sum(row["spentUSD"] for row in rows), 9), "rows": rows} | more)


class SpendHistory(SpendReport):
    left_out: dict[str, str]
    """The namespaces whose spend could not be read, and why."""


class Ceiling(Answer):
    namespace: str
    name: str
    """Of the VirtualKey, or of the namespace for a quota."""
    usd: float | None = None
    """As it is in force. Null for a key that has no spec in force."""
    period: str | None = None
    spent_usd: float = 0
    remaining_usd: float = 0
    """Of a key, no more than is left of the quota."""
    resets_at: str | None = None


class CurrentSpend(SpendReport):
    budgets: list[Ceiling]
    quotas: list[Ceiling]


def _summary(row: RunRow) -> Json:
    return {name: getattr(row, name) for name in RunRow.__slots__} | {"agents_total": row.agents}
