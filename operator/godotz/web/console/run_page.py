"""A run's page, as far as the watch has it. What is in the store has routes of its own."""

from datetime import UTC, datetime

from godotz.api import SwarmRun
from godotz.api.values import Json
from godotz.errors import GodotzError
from godotz.runs import answers
from godotz.runs.commands import objection_to_retry
from godotz.swarm.run import notes
from godotz.tasks.forecast import EARLIER_RUNS, Task, forecast
from godotz.web.console.health import health_of
from godotz.web.console.models import AgentView, RunPage
from godotz.web.console.rows import condition_views
from godotz.web.console.waiting import view_of, waiting_in, whole
from godotz.web.live.index import RunFilter, RunIndex
from godotz.web.live.rows import Level
from godotz.web.live.runs import LiveRuns
from godotz.web.live.watches import is_forbidden

_LEVELS: dict[str, Level] = {
    "Succeeded": "ok",
    "Failed": "failed",
    "Running": "progressing",
    notes.AWAITING_APPROVAL: "waiting",
}


async def related_runs(runs: LiveRuns, namespace: str) -> RunIndex:
    """It starts the watch, after which reading a run costs the API server nothing."""
    try:
        return await runs.index(namespace, only_first_page=True)
    except GodotzError as error:
        if is_forbidden(error):  # one may read a run and not list them
            return RunIndex()
        raise


def as_stored(run: SwarmRun) -> Json:
    return {"kind": "SwarmRun"} | run.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def can_retry(run: SwarmRun) -> bool:
    return not (run.spec.trial or objection_to_retry(run))


async def page_of_run(runs: LiveRuns, namespace: str, name: str) -> RunPage:
    index = await related_runs(runs, namespace)
    run = await runs.run(namespace, name)
    alike = RunFilter(namespace, run.spec.swarm, phases=["Succeeded"], only_roots=not run.spec.parent)
    earlier = await whole(runs, index.page(alike, EARLIER_RUNS + 1).rows)
    now = datetime.now(UTC)
    outlook = forecast(run, earlier, now)
    own = [] if run.is_finished else list(map(view_of, answers.waiting_in(run)))
    below = await waiting_in(runs, index.descendants(namespace, name))
    asking = {each.agent.partition("[")[0] for each in own}
    raw, status = as_stored(run), run.status
    health = health_of(raw)
    if below and health.level == "progressing":
        health = health.model_copy(update={"level": "waiting", "reason": notes.AWAITING_APPROVAL})
    return RunPage(
        namespace=namespace,
        name=name,
        uid=run.metadata.uid,
        swarm=run.spec.swarm,
        parent=run.spec.parent,
        retry_of=run.spec.retry_of,
        phase=status.phase or "Pending",
        health=health,
        created_at=run.metadata.created_at,
        started_at=status.started_at,
        finished_at=status.finished_at,
        now=now,
        eta=None if own or below else outlook.eta,
        earlier_runs=outlook.earlier_runs,
        cost_usd=status.cost_usd or 0,
        tokens=status.tokens or 0,
        branch=status.branch,
        pull_request=status.pull_request if (status.pull_request or "").startswith(("https://", "http://")) else None,
        is_paused=run.spec.suspend and not run.is_finished,
        can_retry=can_retry(run),
        agents=[_agent(task, task.agent.id in asking) for task in outlook.tasks],
        waiting=[*own, *below],
        children=len(index.children(namespace, name)),
        conditions=condition_views(raw),
    )


def _agent(task: Task, is_asking: bool) -> AgentView:
    agent = task.agent
    state = notes.AWAITING_APPROVAL if is_asking and task.state == "Running" else task.state
    level = _LEVELS.get(state, "inactive")
    return AgentView(
        **agent.model_dump(include={"id", "reason", "message", "harness", "done", "total"}),
        state=state,
        level="warning" if task.is_tolerated or (agent.failed and level in ("ok", "progressing")) else level,
        deps=task.deps,
        depth=task.depth,
        critical=task.is_critical,
        tolerated=task.is_tolerated,
        note=task.note,
        sign_off=bool(agent.sign_off),
        start=task.start,
        end=task.end,
        usual_seconds=task.usual_seconds,
        failed=agent.failed or 0,
        cost_usd=agent.cost_usd or 0,
        input_tokens=agent.input_tokens or 0,
        output_tokens=agent.output_tokens or 0,
    )
