"""How runs look on a terminal, and in a log where there is none."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from godotz.api import SwarmRun
from godotz.api.swarmrun import AgentProgress
from godotz.api.values import dollars
from godotz.cli.output import complain, printable, shortened, table
from godotz.swarm.run import notes

_PAUSED = "Paused"
_STYLES = {
    "Pending": "dim",
    "Running": "yellow",
    notes.AWAITING_APPROVAL: "magenta",
    "Succeeded": "green",
    "Skipped": "dim",
    "Failed": "red",
    "Cancelled": "red",
}


def headline(run: SwarmRun) -> str:
    status = run.status
    phase = _PAUSED if status.holds(_PAUSED) else status.phase or "Pending"
    return f"{run.name}: {phase}, {dollars(status.cost_usd or 0)}, {status.tokens or 0:,} tokens"


def details(run: SwarmRun) -> str:
    agents = table(
        (f"  {agent.id}", notes.state_of(agent, run), _progress(agent, run)) for agent in run.status.agents or ()
    )
    return "\n".join(filter(None, [headline(run), agents, run.status.summary]))


def listing(runs: list[SwarmRun], with_namespaces: bool = False) -> str:
    rows = [
        (
            run.namespace,
            run.name,
            run.spec.swarm,
            _phase(run),
            dollars(run.status.cost_usd or 0),
            run.metadata.created_at,
        )
        for run in runs
    ]
    heading = ("NAMESPACE", "RUN", "SWARM", "PHASE", "COST", "CREATED")
    pauses = (run.status.condition(_PAUSED) for run in runs if run.status.holds(_PAUSED))
    notes_below = dict.fromkeys(each.message for each in pauses if each)
    return "\n".join([table(row if with_namespaces else row[1:] for row in (heading, *rows)), *notes_below])


def _phase(run: SwarmRun) -> str:
    if run.status.holds(_PAUSED):
        return _PAUSED
    waits = any(approval.is_sign_off or approval.question for approval in run.status.approvals or ())
    return notes.AWAITING_APPROVAL if waits else run.status.phase or "Pending"


def _progress(agent: AgentProgress, run: SwarmRun) -> str:
    items = f"{agent.done}/{agent.total} items" if agent.total != 1 else ""
    return shortened(", ".join(filter(None, [items, notes.note(agent, run)])))


@contextmanager
def live_progress() -> Iterator[Callable[[SwarmRun], None]]:
    """On standard error: a table that redraws itself, or one line for each change."""
    if not sys.stderr.isatty():
        yield _ChangeLog().show
        return

    def show(run: SwarmRun) -> None:
        text = Text(printable(details(run)))
        for phase, style in _STYLES.items():
            text.highlight_regex(rf"\b{phase}\b", style)
        live.update(text, refresh=True)

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
        yield show


class _ChangeLog:
    def __init__(self) -> None:
        self._shown: dict[str, str] = {}

    def show(self, run: SwarmRun) -> None:
        lines = {
            agent.id: f"{notes.state_of(agent, run)} {_progress(agent, run)}"
            for agent in run.status.agents or ()
            if agent.phase != "Pending"
        }
        if run.is_current and (run.status.approvals or run.status.holds(_PAUSED) or not run.is_ready):
            lines[run.name] = run.status.summary
        for subject, line in lines.items():
            if self._shown.get(subject) != line:
                complain(f"{subject}: {line}".rstrip())
        self._shown |= lines
