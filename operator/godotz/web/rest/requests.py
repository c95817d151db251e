"""The bodies and queries of requests. An unknown field is refused, since it is mostly a misspelt one."""

import base64
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from godotz.api.base import Model
from godotz.api.swarm import LONGEST_TTL, Phase, RunBudget
from godotz.api.swarmrun import LONGEST_ANSWER, LONGEST_INSTRUCTION, LONGEST_REASON
from godotz.api.values import Json
from godotz.audit.spend import Dimension, Moment
from godotz.pausing import records
from godotz.swarm.spec.input_schema import InvalidInputError
from godotz.web.live.rows import Position, State, position

MOST_ON_A_PAGE = 500


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is blank; write the instruction")
    return text.rstrip()


def _as_written(text: object) -> object:
    """Pydantic would take the year 2026 for seconds since 1970."""
    try:
        return datetime.fromisoformat(text) if isinstance(text, str) else text
    except ValueError:
        raise ValueError("write a time such as 2026-01-31T09:00:00Z") from None


Time = Annotated[Moment, BeforeValidator(_as_written)]


class Body(Model):
    model_config = ConfigDict(defer_build=False)


class StartRequest(Body):
    input: Json = Field(default_factory=dict)
    """Replaces keys of the Swarm's input. It must match the Swarm's inputSchema."""
    ttl_seconds_after_finished: int | None = Field(None, ge=0, le=LONGEST_TTL)
    """How long after its end the run is deleted, with its outputs."""


class RetryRequest(Body):
    budget: RunBudget | None = None
    """Replaces those ceilings that it names."""
    ttl_seconds_after_finished: int | None = Field(None, ge=0, le=LONGEST_TTL)
    """Default: that of the earlier run."""


class AnswerRequest(Body):
    approve: bool | None = None
    """Whether the tool call or the run may go ahead. False declines a question. Required unless there is an answer."""
    answer: Annotated[str, Field(min_length=1, max_length=LONGEST_ANSWER), AfterValidator(_not_blank)] | None = None
    """To a question of ask_user."""
    reason: str | None = Field(None, max_length=LONGEST_REASON)
    """For the audit trail. A model is told it if its tool call is refused."""
    signature: str | None = Field(None, min_length=1, max_length=16_384)
    """For a signed sign-off: what `ssh-keygen -Y sign` has made of this answer."""


class InstructionRequest(Body):
    text: Annotated[str, Field(min_length=1, max_length=LONGEST_INSTRUCTION), AfterValidator(_not_blank)]
    """What the coding agent is told before its next model call."""
    agent: str | None = Field(None, min_length=1, max_length=253)
    """Default: the only coding agent at work."""


class PauseRequest(Body):
    reason: str = Field("", max_length=records.LONGEST_REASON)
    """It is shown to all whom the pause concerns."""


class Parameters(Body):
    model_config = ConfigDict(strict=False, use_attribute_docstrings=True)


class PageQuery(Parameters):
    limit: int = Field(50, ge=1, le=MOST_ON_A_PAGE)
    """The most on one page."""
    offset: int = Field(0, ge=0, le=10**9)
    """How many to pass over."""


class ListQuery(PageQuery):
    search: str = Field("", max_length=200)
    """Words that must all occur, in any case."""
    cursor: str = Field("", max_length=1000)
    """The `next` of the page before. Unlike an offset, it holds while objects come and go."""

    @property
    def after(self) -> Position | None:
        if not self.cursor:
            return None
        try:
            created_at, namespace, name = base64.urlsafe_b64decode(self.cursor + "==").decode().split("/")
        except ValueError:
            raise InvalidInputError.at(("cursor",), "is not the `next` of a page; leave it out for the first") from None
        return position(created_at, namespace, name)


def cursor_of(last: Position) -> str:
    created_at, _, name, namespace = last
    return base64.urlsafe_b64encode(f"{created_at}/{namespace}/{name}".encode()).decode().rstrip("=")


class RunQuery(ListQuery):
    swarm: str = Field("", max_length=63)
    """Only the runs of this Swarm."""
    phase: list[Phase] = Field(default_factory=list)
    """Only those in one of these phases."""
    state: list[State] = Field(default_factory=list)
    """Only those in one of these states."""
    roots_only: bool = False
    """Leaves out child runs and trials."""
    since: Time | None = None
    """Only those created then or later."""


class SwarmQuery(ListQuery):
    exposed: bool | None = None
    """Only those that have, or do not have, `expose: true`."""


class HistoryQuery(Parameters):
    by: list[Dimension] = Field(["day"], min_length=1, max_length=5)
    """What to sum by. A day is in UTC."""
    since: Time | None = None
    """Default: from the beginning."""
    until: Time | None = None
    """Itself left out. Default: until now."""
