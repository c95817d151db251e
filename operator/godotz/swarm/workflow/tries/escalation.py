"""Which tries run on an agent's `escalate` route."""

from dataclasses import replace

from godotz.swarm.payloads import Node, Task, WorkflowPlan
from godotz.swarm.workflow.progress import ProgressTracker
from godotz.swarm.workflow.state import Checkpoint


def may_escalate(node: Node, task: Task) -> bool:
    return bool(node.flow and node.flow.escalates and not task.is_escalated)


class Escalations:
    def __init__(self, plan: WorkflowPlan, checkpoint: Checkpoint, tracker: ProgressTracker) -> None:
        self._checkpoint = checkpoint
        self._tracker = tracker
        self._reviewers = {member for group in plan.panels for member in group.members}
        self._folders = set(checkpoint.escalated)
        for folder in checkpoint.escalated:
            self._count(folder.partition("/")[0])

    def at_start(self, node: Node, task: Task) -> Task:
        """Only a rejection gives an agent a further round. A reviewer's rounds are no fault of its own."""
        is_due = task.folder in self._folders if node.id in self._reviewers else task.round > 0
        return self.escalate(task) if is_due and may_escalate(node, task) else task

    def escalate(self, task: Task) -> Task:
        if task.folder not in self._folders:
            self._folders.add(task.folder)
            self._checkpoint.escalated.append(task.folder)
            self._count(task.agent)
        return replace(task, is_escalated=True)

    def _count(self, agent: str) -> None:
        state = self._tracker.states[agent]
        state.escalated = (state.escalated or 0) + 1
