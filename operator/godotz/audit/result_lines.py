"""What an entry of the kind `result` says of a run's work, and the table in which reports find its lines."""

from typing import Literal

import sqlalchemy as sql

from godotz.api.values import Json
from godotz.audit.events import Event
from godotz.common.versioned import FrozenModel

Outcome = Literal["accepted", "rejected", "failed", "stopped"]
Work = Literal["reviewed", "unreviewed", "reviewing", "delegated"]
"""`reviewing` is a reviewer's own work. `delegated` is a child swarm's, whose cost is on the child's lines."""


class ResultLine(FrozenModel):
    """How an agent's tasks on one route and model have ended. Without an agent, it is about the run."""

    agent: str = ""
    harness: str = ""
    route: str = ""
    model: str = ""
    """That answered, as its provider names it. Tasks that several have worked on have a line of their own."""
    work: Work
    accepted: int = 0
    rejected: int = 0
    failed: int = 0
    stopped: int = 0
    escalated: int = 0
    """Tasks that it left to the agent's other route, whose line says how they ended."""
    tries: int = 0
    usd: float = 0
    seconds: float = 0


_OF_THE_RUN = ("at", "namespace", "swarm", "topmost_run", "pull_request")
RESULTS = sql.table("godotz_results", *map(sql.column, (*_OF_THE_RUN, *ResultLine.model_fields)))


def rows_for(event: Event) -> list[Json]:
    """Without `at`."""
    details = event.details
    run = {"namespace": event.namespace, "swarm": details["swarm"], "topmost_run": event.lineage[-1][0]}
    run["pull_request"] = details.get("pullRequest", "")
    return [run | ResultLine(**line).model_dump() for line in details["lines"]]
