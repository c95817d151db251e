"""What a run has come to, from its workflow and the ledger, as a stored result and as status."""

from datetime import UTC, datetime

from godotz.api import SwarmRun
from godotz.api.swarm import Phase
from godotz.api.swarmrun import AgentProgress
from godotz.api.values import Json, timestamp
from godotz.controllers.runtime.context import Context, Ready
from godotz.errors import count
from godotz.ledger.ledger import Account
from godotz.routing.prices import to_usd
from godotz.swarm.client.temporal_client import Execution
from godotz.swarm.payloads import AgentState, Progress
from godotz.swarm.run.grant import Grant, Step
from godotz.swarm.run.notes import CHILD_WAITS
from godotz.swarm.run.records import Result

_SETTLING_SECONDS = 2
_MOST_NAMED = 5
_LONGEST_EXPRESSION = 200
_UNFINISHED = {"Pending": "Skipped", "Running": "Cancelled"}


def _agents(grant: Grant | None, execution: Execution | None) -> list[AgentProgress]:
    states = {state.id: state for state in execution.progress.agents} if execution else {}
    agents = []
    for id_, step in grant.steps.items() if grant else ():
        state = states.get(id_) or AgentState(id_)
        times = {"started_at": _moment(state.began), "finished_at": _moment(state.ended)}
        declared = {"deps": step.node.deps or None, "harness": step.harness and step.harness.name} | _flow_fields(step)
        agents.append(AgentProgress.model_validate(vars(state) | times | declared))
    return agents


def _flow_fields(step: Step) -> Json:
    """So that every view can show what this run was started with, whatever its Swarm has become."""
    flow = step.node.flow
    if flow is None:
        return {}
    expressions = {"when": step.when, "for_each": step.for_each, "until": step.until}
    return {name: _shortened(text) for name, text in expressions.items() if text} | {
        "max_rounds": flow.max_iterations or None,
        "continue_on_error": flow.continue_on_error or None,
        "sign_off": bool(step.sign_off) or None,
    }


def _shortened(expression: str) -> str:
    return expression if len(expression) <= _LONGEST_EXPRESSION else f"{expression[: _LONGEST_EXPRESSION - 1]}…"


def _moment(seconds: float | None) -> str | None:
    return None if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"


def _concluded(agent: AgentProgress, at: datetime) -> AgentProgress:
    finished_at = agent.started_at and (agent.finished_at or _moment(at.timestamp()))
    return agent.model_copy(update={"phase": _UNFINISHED.get(agent.phase, agent.phase), "finished_at": finished_at})


def ending(grant: Grant | None, execution: Execution | None, phase: Phase, reason: str, message: str) -> Result:
    finished_at = (execution.closed_at if execution else None) or datetime.now(UTC)
    return Result(
        phase=phase,
        reason=reason,
        message=message,
        agents=[_concluded(agent, finished_at) for agent in _agents(grant, execution)],
        spec_digest=grant.spec_digest if grant else None,
        above=grant.lineage("")[1:] if grant else [],
        changes=execution.progress.changes if execution else None,
        started_at=grant.issued_at if grant else None,
        finished_at=finished_at,
    )


def shortfalls(progress: Progress) -> str:
    """What a run that has succeeded went without, if anything."""
    failures = [_failure(state) for state in progress.agents if state.phase == "Failed"]
    skips = [_skip(state) for state in progress.agents if state.skipped or (state.phase == "Skipped" and state.reason)]
    clauses = failures + skips
    if len(clauses) > _MOST_NAMED:
        clauses[_MOST_NAMED:] = [f"status.agents has {len(clauses) - _MOST_NAMED:,} more"]
    return f"It finished; {'; '.join(clauses)}." if clauses else ""


def _failure(state: AgentState) -> str:
    items = f" for {state.failed:,} of {count(state.total, 'item')}" if state.failed and state.total > 1 else ""
    return f"'{state.id}' failed{items}" + (f" ({state.reason})" if state.reason else "")


def _skip(state: AgentState) -> str:
    if state.phase == "Skipped" or not state.skipped:
        return f"'{state.id}' was skipped"
    return f"'{state.id}' skipped {state.skipped:,} of {count(state.total + state.skipped, 'item')}"


async def with_cost(result: Result, run: SwarmRun, context: Context) -> Result:
    money_account, token_account = Account.of_run(run.id)
    # In this order: once no tokens are reserved, every figure that is read afterwards is final.
    tokens = await context.ledger.balance(token_account)
    money = await context.ledger.balance(money_account)
    if tokens.held:
        context.recheck_in(_SETTLING_SECONDS)
    figures = {"cost_usd": to_usd(money.settled), "tokens": tokens.settled, "is_settled": not tokens.held}
    return result.model_copy(update=figures | {"agents": await _with_spend(result.agents, run, context)})


async def _with_spend(agents: list[AgentProgress], run: SwarmRun, context: Context) -> list[AgentProgress]:
    breakdown = await context.ledger.breakdown(Account("run", run.id).name)
    for agent in agents:
        if tally := breakdown.get(agent.id):
            agent.cost_usd = to_usd(tally.nano_usd)
            agent.calls = tally.calls
            agent.input_tokens = tally.input_tokens
            agent.output_tokens = tally.output_tokens
    return agents


async def report_progress(run: SwarmRun, grant: Grant, execution: Execution | None, context: Context) -> Ready:
    status = run.status
    money, tokens = [await context.ledger.balance(account) for account in Account.of_run(run.id)]
    status.phase = "Running"
    status.cost_usd = to_usd(money.settled)
    status.tokens = tokens.settled
    status.spec_digest = grant.spec_digest
    status.workflow_id = run.id
    status.agents = await _with_spend(_agents(grant, execution), run, context)
    status.started_at = timestamp(grant.issued_at)
    status.finished_at = None
    if execution and execution.activities.waits_for:
        return Ready("Waiting", execution.activities.waits_for)
    working = [agent.id for agent in status.agents if agent.phase == "Running"]
    message = f"At work: {', '.join(working)}." if working else "Waiting for a worker."
    if execution and execution.progress.is_waiting and not execution.progress.approvals:
        message += f" {CHILD_WAITS} Run: omc swarm approvals {run.name} -n {run.namespace}"
        message += ". If that lists nothing, the child is paused."
    return Ready("Running", message)


def report_result(run: SwarmRun, result: Result) -> None:
    status = run.status
    status.phase = result.phase
    status.cost_usd = result.cost_usd
    status.tokens = result.tokens
    status.spec_digest = result.spec_digest
    status.agents = result.agents
    status.approvals = None
    status.score = result.score
    status.clear_condition("AwaitingApproval")
    status.clear_condition("Paused")
    status.workflow_id = run.id if result.started_at else None
    status.started_at = timestamp(result.started_at) if result.started_at else None
    status.finished_at = timestamp(result.finished_at)
    status.branch = (result.delivered and result.delivered.branch) or None
    status.pull_request = result.delivered.pull_request if result.delivered else None
    if result.notification and result.notification[1]:
        status.set_condition("Notified", result.notification[0] == "Sent", *result.notification)
    status.set_condition("Succeeded", result.phase == "Succeeded", result.reason, result.message)
