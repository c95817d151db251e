"""Whether a task or a run was accepted, from its records, by the rules that the review loop follows."""

from collections import defaultdict

from godotz.audit.result_lines import Outcome, Work
from godotz.ledger.responses import names_a_shared_budget
from godotz.results.task_logs import Ending, TaskKey, TaskLog
from godotz.swarm.payloads import ACCEPT_FROM, ReviewGroup, Task
from godotz.swarm.run.grant import Grant
from godotz.swarm.run.records import Result

_REJECTIONS = frozenset({"Rejected", "Denied"})
# Any other reason, such as a cancel, an outage or the policy, says nothing about the work.
_FAULTS_OF_A_TASK = frozenset(
    {
        *("InvalidOutput", "InputTooLarge", "ContentFiltered", "TimedOut", "RepeatLimit", "Conflict"),
        *("CommandFailed", "LimitExceeded", "HarnessFailed", "NoProgress", "ApprovalSkipped"),
    }
)
_FAULTS_OF_A_SWARM = frozenset(
    {"ExpressionFailed", "InvalidInput", "NoWorkItems", "AmbiguousItems", "DependencyCycle", "TooDeep", "TooMuchWork"}
)


def outcome_of_failure(reason: str | None) -> Outcome:
    if reason in _REJECTIONS:
        return "rejected"
    return "failed" if reason in _FAULTS_OF_A_TASK else "stopped"


def outcome_of_run(result: Result) -> Outcome:
    if result.phase == "Succeeded":
        is_denied = any(agent.sign_off and agent.reason == "Denied" for agent in result.agents)
        return "rejected" if is_denied else "accepted"
    is_over_own_budget = result.reason == "BudgetExceeded" and not names_a_shared_budget(result.message)
    if is_over_own_budget or result.reason in _FAULTS_OF_A_SWARM:
        return "failed"
    return outcome_of_failure(result.reason)


class Verdicts:
    def __init__(self, grant: Grant, logs: dict[TaskKey, TaskLog]) -> None:
        self._steps = grant.steps
        self._groups = {id_: group for group in grant.panels for id_ in group.subjects}
        self._reviews: defaultdict[tuple[str, int | None], list[Ending]] = defaultdict(list)
        self._plans: defaultdict[str, int] = defaultdict(int)
        """The round of each agent's last plan."""
        for key, log in logs.items():
            self._plans[key.agent] = max(self._plans[key.agent], key.plan)
            if key.review and log.ending and not log.ending.task.candidate:
                self._reviews[key.agent, key.item].append(log.ending)

    def of(self, key: TaskKey, log: TaskLog) -> tuple[Work, Outcome]:
        group = self._groups.get(key.agent)
        work: Work = "reviewing" if key.review else "reviewed" if group else "unreviewed"
        ending = log.ending
        if ending and ending.reason is not None:
            return work, outcome_of_failure(ending.reason)
        if group is None:
            return work, "accepted" if ending else "stopped"
        if key.item is not None and key.plan < max(self._plans[id_] for id_ in group.subjects):
            return work, "rejected"  # with its plan
        scores = self._scores(group, ending.task) if ending else {}
        # A reviewer with a `when` may have been skipped, and then has no vote.
        awaited = {id_ for id_ in (*group.verifiers, *group.critics) if not self._may_be_skipped(id_, group)}
        if ending and not scores and not awaited:
            return "unreviewed", "accepted"
        is_accepted = _is_accepted(group, scores, awaited - scores.keys()) if ending else None
        if is_accepted is None:
            return work, "rejected" if _was_sent_back(log) else "stopped"
        return work, "accepted" if is_accepted else "rejected"

    def _scores(self, group: ReviewGroup, task: Task) -> dict[str, float]:
        """Each reviewer's last word on this very try, or on all the work with this try in it."""
        scores = {}
        for reviewer in group.members:
            reviews = [each for item in {task.item, None} for each in self._reviews.get((reviewer, item), ())]
            later = [each for each in reviews if each.task.round >= task.round]
            last = max(later, key=lambda each: each.order, default=None)
            if last and last.reason is None:
                scores[reviewer] = 1 if last.score is None else last.score
        return scores

    def _may_be_skipped(self, reviewer: str, group: ReviewGroup) -> bool:
        step = self._steps[reviewer]
        deps = step.node.flow.deps if step.node.flow else []
        follows = bool(deps) and all(dep in group.members and self._may_be_skipped(dep, group) for dep in deps)
        return bool(step.when) or follows


def _is_accepted(group: ReviewGroup, scores: dict[str, float], silent: set[str]) -> bool | None:
    """None if that depends on a reviewer that has not answered."""
    passed = {reviewer for reviewer, score in scores.items() if score >= ACCEPT_FROM}
    if any(id_ in scores and id_ not in passed for id_ in group.verifiers):
        return False
    if silent & set(group.verifiers):
        return None
    votes = len(passed.intersection(group.critics))
    quorum = min(group.quorum, sum(id_ in scores or id_ in silent for id_ in group.critics))
    if votes >= quorum:
        return True
    if group.arbiter in scores:
        return group.arbiter in passed
    return None if votes + len(silent) >= quorum else False


def _was_sent_back(log: TaskLog) -> bool:
    """On the route that has it now. Leaving such tasks out would keep only those that are accepted quickly."""
    last_round = max(log.latest[0], *(each.task.round for each in log.endings), 0)
    return any(each.task.round < last_round and each.task.is_escalated == log.is_escalated for each in log.endings)
