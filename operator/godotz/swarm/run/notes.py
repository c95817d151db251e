"""The words in which every view tells of skips, failures, rounds, retries, sign-offs and questions."""

from godotz.api import SwarmRun
from godotz.api.swarmrun import AgentProgress, PendingApproval
from godotz.api.values import Json
from godotz.common.visible_text import spelled_out
from godotz.errors import count
from godotz.swarm.payloads import Task

AWAITING_APPROVAL = "AwaitingApproval"
CHILD_WAITS = "A child run waits for a person."
_BRIEF_QUESTION = 300


def waiting_sign_offs(agent: AgentProgress, run: SwarmRun) -> list[PendingApproval]:
    """One for each of its work items that waits."""
    return [each for each in run.status.approvals or () if each.is_sign_off and each.agent_id == agent.id]


def _waiting_for_words(agent: AgentProgress, run: SwarmRun) -> list[PendingApproval]:
    """Its sign-offs, or its questions."""
    questions = [each for each in run.status.approvals or () if each.question and each.agent_id == agent.id]
    return waiting_sign_offs(agent, run) or questions


def question_in_brief(approval: PendingApproval) -> str:
    """A model wrote it, so it is put on one line, in which nothing can hide."""
    text = spelled_out(" ".join((approval.question or "").split()))
    return text if len(text) <= _BRIEF_QUESTION else f"{text[:_BRIEF_QUESTION]}…"


def state_of(agent: AgentProgress, run: SwarmRun) -> str:
    """Its phase, unless it waits for a person."""
    return AWAITING_APPROVAL if agent.phase == "Running" and _waiting_for_words(agent, run) else agent.phase


def is_tolerated(agent: AgentProgress, run: SwarmRun) -> bool:
    """Whether it has failed and the run has gone on. continueOnError does not catch the budget, for example."""
    if not (agent.phase == "Failed" and agent.continue_on_error):
        return False
    ending = run.status.condition("Succeeded")
    return not (ending and ending.reason == agent.reason and ending.message.startswith(agent.message or ""))


def figures(agent: AgentProgress, run: SwarmRun) -> list[str]:
    found = [f"harness {agent.harness}"] if agent.harness else []
    if is_tolerated(agent, run):
        found.append("tolerated")
    if agent.failed and agent.total != 1:
        found.append(f"{agent.failed:,} failed")
    if agent.skipped:
        found.append(f"{agent.skipped:,} skipped")
    if agent.rounds:
        found.append(f"round {agent.rounds}" + (f" of {agent.max_rounds}" if agent.max_rounds else ""))
    if agent.retries:
        found.append("1 retry" if agent.retries == 1 else f"{agent.retries:,} retries")
    if agent.attempts:
        chosen = agent.chosen_attempt
        found.append(f"chose attempt {chosen} of {agent.attempts}" if chosen else f"{agent.attempts} attempts each")
    if agent.escalated:
        found.append("escalated" if agent.total == 1 else f"{agent.escalated:,} escalated")
    return found


def explanation(agent: AgentProgress, run: SwarmRun) -> str:
    """In one line: what it asks, why it has failed or was skipped, or on what it depends whether it will run."""
    if waiting := _waiting_for_words(agent, run):
        others = f" (and {count(len(waiting) - 1, 'other')})" if waiting[1:] else ""
        text = f"{waiting[0].message or question_in_brief(waiting[0])}{others}"
    elif agent.phase == "Failed" and agent.reason:
        text = f"{agent.reason}: {agent.message or ''}"
    elif agent.when and agent.phase == "Pending":
        text = f"Only when {agent.when}"
    elif agent.when and agent.reason == "WhenFalse":
        text = f"{(agent.message or '').rstrip('.')}: {agent.when}"
    else:
        text = agent.message or ""
    return " ".join(text.split())


def note(agent: AgentProgress, run: SwarmRun) -> str:
    return "; ".join(filter(None, [", ".join(figures(agent, run)), explanation(agent, run)]))


def how_to_answer(approval: PendingApproval, run: SwarmRun) -> str:
    if approval.question is not None:
        return f"omc swarm say {run.name} --question {approval.id} -n {run.namespace} 'YOUR ANSWER'"
    return f"omc swarm approve {approval.id} -n {run.namespace}{' --key KEY' if approval.signed else ''}"


def how_to_retry(run: SwarmRun) -> str:
    """Empty unless it has failed with work that a retry would take over."""
    ending = run.status.condition("Succeeded")
    if not (run.status.phase == "Failed" and run.status.started_at and ending) or run.spec.parent or run.spec.trial:
        return ""
    command = f"omc swarm retry {run.name} -n {run.namespace}"
    if ending.reason in ("BudgetExceeded", "TimedOut"):
        return f"A retry goes on from there, with a new budget that --budget can raise. Run: {command}"
    return f"A retry keeps the work that is done. Run: {command}"


def task_fields(task: Task) -> Json:
    """Counted from 0, but for attempts."""
    if_set = {"attempt": task.candidate, "subject": task.subject, "escalated": task.is_escalated}
    return {
        "agent": task.agent,
        "item": task.item,
        "round": task.round,
        "iteration": task.iteration,
        "retry": task.retry,
    } | {name: value for name, value in if_set.items() if value}


def title_of(task: Task) -> str:
    """Tells it from the agent's other work on the same item."""
    parts = [str(task)]
    if task.round:
        parts.append(f"round {task.round + 1}")
    if task.candidate:
        parts.append(f"on attempt {task.candidate} of {task.subject}" if task.subject else f"attempt {task.candidate}")
    if task.iteration:
        parts.append(f"repeat round {task.iteration + 1}")
    if task.retry:
        parts.append(f"retry {task.retry}")
    if task.attempt:
        parts.append("after a conflict")
    if task.is_escalated:
        parts.append("escalated")
    return ", ".join(parts)
