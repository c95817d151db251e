"""Takes a task through its rounds of `repeat` and its retries, to a result or to a failure that a run may outlive."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from temporalio.exceptions import ApplicationError

from godotz.swarm.payloads import Failure, Flow, Node, Task, TurnResult
from godotz.swarm.workflow.checkpoint import Checkpointer
from godotz.swarm.workflow.expressions import Expressions
from godotz.swarm.workflow.outcomes import is_tolerable
from godotz.swarm.workflow.progress import ProgressTracker
from godotz.swarm.workflow.state import Tries
from godotz.swarm.workflow.tries.conflicts import Conflicts
from godotz.swarm.workflow.tries.escalation import Escalations, may_escalate

# A person's no stands, also in a child swarm. Work that conflicts has been done again already.
_NOT_RETRIED = ("Denied", "Conflict")


class TryLoop:
    def __init__(
        self, checkpointer: Checkpointer, tracker: ProgressTracker, conflicts: Conflicts, escalations: Escalations
    ) -> None:
        self._checkpoint = checkpointer.checkpoint
        self._tracker = tracker
        self._conflicts = conflicts
        self._escalations = escalations
        self._expressions = Expressions(checkpointer, tracker)

    async def run(
        self, node: Node, task: Task, try_once: Callable[[Task], Awaitable[TurnResult]]
    ) -> TurnResult | Failure:
        """The caller takes the task out of the checkpoint's `tries` once it has put the outcome there."""
        assert node.flow
        tries = self._checkpoint.tries.setdefault(task.path, Tries(is_escalated=task.is_escalated))
        while tries.failure is None:
            current = replace(task, iteration=tries.iteration, retry=tries.retry, is_escalated=tries.is_escalated)
            self._tracker.count_round(node, current)
            try:
                if tries.result is None:
                    tries.result = await try_once(current)
                if not node.flow.max_iterations or await self._is_finished(node, current):
                    return tries.result
                _repeat(tries, node.flow, current)
            except ApplicationError as error:
                self._after_error(error, tries, node, current)
        return tries.failure

    async def _is_finished(self, node: Node, task: Task) -> bool:
        """By the try whose edits were merged."""
        is_finished = await self._expressions.is_finished(node, self._conflicts.latest(task))
        self._conflicts.forget(task)
        return is_finished

    def _after_error(self, error: ApplicationError, tries: Tries, node: Node, task: Task) -> None:
        assert node.flow
        if not is_tolerable(error.type):
            raise error
        self._conflicts.forget(task)
        escalates = error.type == "InvalidOutput" and may_escalate(node, task)
        # One of several attempts gets no try for that, since another may stand.
        is_free = escalates and not (task.candidate and node.flow.attempts > 1)
        has_retry = tries.retry - tries.free_retries < node.flow.retries and error.type not in _NOT_RETRIED
        if tries.result is not None or not (is_free or has_retry):
            tries.failure = Failure(task, error.type or "", error.message)
            return
        tries.retry += 1
        tries.free_retries += is_free
        if escalates:
            tries.is_escalated = self._escalations.escalate(task).is_escalated
        self._tracker.count_retry(task.agent)


def _repeat(tries: Tries, flow: Flow, task: Task) -> None:
    if tries.iteration + 1 == flow.max_iterations:
        message = f"Agent '{task}' failed: repeat.until is still false after round {flow.max_iterations}."
        raise ApplicationError(f"{message} Raise repeat.max, or see `omc swarm logs`.", type="RepeatLimit")
    tries.iteration += 1
    tries.retry = tries.free_retries = 0
    tries.result = None
