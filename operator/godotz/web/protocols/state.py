"""A run as a caller sees it: how far it is, how it ended, and what it waits for."""

from dataclasses import dataclass
from typing import Self

from godotz.api import SwarmRun
from godotz.api.values import Json
from godotz.errors import count
from godotz.runs.answers import Waiting
from godotz.swarm.run.notes import how_to_answer


def question_as_json(waiting: Waiting) -> Json:
    approval = waiting.approval
    shown = approval.model_dump(
        include={"id", "agent", "message", "question", "signed", "expires_at"}, exclude_none=True
    )
    call = {} if approval.is_sign_off or approval.question else {"tool": approval.tool, "arguments": approval.arguments}
    return shown | call | {"run": waiting.run.name, "command": how_to_answer(approval, waiting.run)}


@dataclass(frozen=True)
class RunState:
    run: SwarmRun
    pending: list[Waiting]
    """The sign-offs, tool calls and questions that nobody has answered, with those of its child runs."""

    @classmethod
    def of(cls, run: SwarmRun, waiting: list[Waiting]) -> Self:
        return cls(run, [] if run.is_finished or run.spec.cancel else waiting)

    @property
    def phase(self) -> str:
        return self.run.status.phase or "Pending"

    @property
    def reason(self) -> str | None:
        condition = self.run.status.condition("Succeeded" if self.run.is_finished else "Ready")
        return condition.reason if condition else None

    @property
    def is_at_rest(self) -> bool:
        """Nothing more will happen unless a person acts."""
        return self.run.is_finished or bool(self.pending)

    @property
    def headline(self) -> str:
        run = self.run
        if self.phase == "Failed":
            return f"The run {run.name} failed ({self.reason}). {run.status.summary}"
        if run.is_finished:
            ending = "succeeded" if self.phase == "Succeeded" else "was cancelled"
            return f"The run {run.name} {ending}. It cost ${run.status.cost_usd or 0:.2f}."
        if run.spec.cancel:
            return f"The run {run.name} is being cancelled."
        if self.pending:
            return f"The run {run.name} waits for a person to answer {count(len(self.pending), 'question')}."
        if self.phase == "Pending" or run.status.holds("Paused"):
            return f"The run {run.name} waits. {run.status.summary}"
        agents = run.status.agents or []
        done = sum(agent.phase not in ("Pending", "Running") for agent in agents)
        return f"The run {run.name} is under way, with {done} of {count(len(agents), 'agent')} done."

    def as_json(self) -> Json:
        status = self.run.status
        fields = {"id", "phase", "reason", "message", "done", "total"}
        return {
            "run": self.run.name,
            "swarm": self.run.spec.swarm,
            "phase": self.phase,
            "reason": self.reason,
            "message": self.headline,
            "costUSD": status.cost_usd or 0,
            "agents": [agent.model_dump(include=fields, exclude_none=True) for agent in status.agents or ()],
            "approvals": [question_as_json(each) for each in self.pending],
        } | status.model_dump(include={"branch", "pull_request"}, exclude_none=True)
