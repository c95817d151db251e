"""Runs the chosen cases in each variant. All trials of a case go on at once, so a provider's bad minute hits all."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from godotz.api.values import dollars
from godotz.cli.evaluation import results
from godotz.cli.evaluation.results import NOT_RUN, Results
from godotz.cli.evaluation.subject import Subject, Variant
from godotz.cli.evaluation.trials import Trials, interruptible, trial_of
from godotz.cli.output import complain
from godotz.clients.kube import Kube
from godotz.errors import GodotzError, count
from godotz.evolution.answers import Answer, Outcome

_NOT_RUN = Outcome(reason=NOT_RUN, message="It was not run.")


@dataclass(frozen=True)
class Plan:
    subject: Subject
    cases: list[int]
    variants: list[Variant]
    usd: float
    keep_seconds: int | None
    folder: Path


async def measure(kube: Kube, plan: Plan) -> Results:
    """What has been measured is saved, whatever ends it."""
    swarm = plan.subject.swarm
    results.prepare(plan.folder)
    started_at = datetime.now(UTC)
    trials = Trials(kube, swarm.namespace, plan.usd, plan.keep_seconds)
    outcomes: dict[tuple[int, str], Outcome] = {}
    stopped: str | None = "It was interrupted."
    try:
        with interruptible():
            stopped = await _run_all(plan, trials, outcomes)
    except GodotzError as error:
        if not outcomes:
            raise
        stopped = error.message
    finally:
        measured = Results(
            namespace=swarm.namespace,
            swarm=swarm.name,
            started_at=started_at,
            budget_usd=plan.usd,
            cost_usd=round(trials.spent, 9),
            variants=[each.name for each in plan.variants],
            answers=_answers(plan, outcomes),
            stopped=stopped,
        )
        if outcomes:
            complain(f"To read the answers: omc eval show {results.save(measured, plan.folder)}")
    return measured


async def _run_all(plan: Plan, trials: Trials, outcomes: dict[tuple[int, str], Outcome]) -> str | None:
    """Fills `outcomes`. Returns why it has stopped early."""
    subject = plan.subject
    size = subject.evaluation.max_concurrency
    complain(f"Running {count(len(plan.cases) * len(plan.variants), 'trial')}, for at most {dollars(plan.usd)}.")
    for start in range(0, len(plan.cases), size):
        batch = [(case, variant) for case in plan.cases[start : start + size] for variant in plan.variants]
        share = trials.left / len(batch)
        ended = await trials.together([trial_of(subject.trial(*each), subject.agent) for each in batch])
        outcomes |= {(case, variant.name): each for (case, variant), each in zip(batch, ended, strict=True)}
        done = min(start + size, len(plan.cases))
        complain(f"{done} of {count(len(plan.cases), 'case')}, and {dollars(round(trials.spent, 9))} spent.")
        starved = {case for (case, _), each in zip(batch, ended, strict=True) if each.reason == "BudgetExceeded"}
        if len(starved) == done - start and share < subject.swarm.spec.budget.usd:
            advice = "Raise --budget, or lower evaluation.maxConcurrency."
            return f"The budget has left each trial {dollars(round(share, 6))}, which was not enough. {advice}"
    return None


def _answers(plan: Plan, outcomes: dict[tuple[int, str], Outcome]) -> list[Answer]:
    answers = []
    for number in plan.cases:
        case = plan.subject.evaluation.cases[number]
        about = {"swarm": plan.subject.swarm.name, "case": number, "name": case.name, "held_out": case.held_out}
        for variant in plan.variants:
            answers.append(Answer.of(outcomes.get((number, variant.name), _NOT_RUN), variant=variant.name, **about))
    return answers
