"""A child swarm or a coding agent counts its own tool calls, so it gets a share, and gives back what it leaves."""

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from godotz.swarm.payloads import Node, Task, WorkflowPlan
from godotz.swarm.workflow.progress import ProgressTracker
from godotz.swarm.workflow.state import Checkpoint


class ToolCallShares:
    def __init__(self, plan: WorkflowPlan, checkpoint: Checkpoint, tracker: ProgressTracker) -> None:
        self._plan = plan
        self._checkpoint = checkpoint
        self._tracker = tracker
        self.of_sessions: dict[Task, int] = {}
        """Held only within a step, so no checkpoint needs them."""

    @property
    def free(self) -> int:
        return self._plan.tool_calls - self._checkpoint.tool_calls

    @property
    def set_aside(self) -> int:
        return sum(child.tool_calls for child in self._checkpoint.children.values()) + sum(self.of_sessions.values())

    def share_for(self, node: Node) -> int:
        """What is left of the tool calls, divided among all that may run at the same time."""
        state = self._tracker.states[node.id]
        left = max(state.total - state.done - (state.failed or 0), 1) * (node.flow.attempts if node.flow else 1)
        # The reviews of attempts are not among a reviewer's own count.
        own_tasks = node.max_concurrency if node.flow and node.flow.chooses else min(node.max_concurrency, left)
        at_once = own_tasks + self._plan.rivals[node.id]
        return min(-(-(self.free + self.set_aside) // at_once), self.free)


def no_tool_calls_left(task: Task) -> ApplicationError:
    shared = " here and in its parent, whose children share theirs" if workflow.info().parent else ""
    message = f"Agent '{task}' failed: the run has no tool calls left. Raise budget.toolCalls{shared}."
    return ApplicationError(message, type="BudgetExceeded")
