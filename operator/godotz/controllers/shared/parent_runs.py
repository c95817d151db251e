"""A child run's tie to its parent. Only an input that the parent's worker has sealed makes one."""

from dataclasses import dataclass

from godotz.api import SwarmRun
from godotz.api.base import Ref
from godotz.controllers.runtime.context import Context
from godotz.errors import StalledError
from godotz.ledger.shares import Share
from godotz.swarm.run.grant import Child, Grant
from godotz.swarm.run.records import ChildInput
from godotz.swarm.run.run_files import RunFiles, child_name, held_notes

_FIELDS_OF_A_CHILD = {"swarm", "parent", "suspend", "decisions", "instructions"}


@dataclass(frozen=True)
class Parent:
    id: str
    grant: Grant
    child_input: ChildInput
    child: Child

    @property
    def shares(self) -> list[Share]:
        """The budgets that the child spends from, beside its own."""
        own = Share(
            run=self.id, agent=self.child_input.task.agent, nano_usd=self.grant.nano_usd, tokens=self.grant.tokens
        )
        return [own, *self.grant.parents]

    @property
    def held_notes(self) -> str | None:
        task = self.child_input.task
        return held_notes(self.id, task) if task.candidate else self.grant.held_notes

    @property
    def earlier_child(self) -> str | None:
        """Its counterpart in the run that the parent resumes."""
        return self.grant.retry_of and child_name(self.grant.retry_of, self.child_input.task, self.child.swarm)


def _files(run: SwarmRun, context: Context) -> RunFiles | None:
    parent = context.objects.get(SwarmRun, Ref("SwarmRun", run.namespace, run.spec.parent or ""))
    return RunFiles(context.store, parent.id) if parent else None


def is_trial(run: SwarmRun, context: Context) -> bool:
    """Or a child of one."""
    spec = run.spec.as_written() if run.spec.trial or run.spec.parent else {}
    seen = set()
    while (parent := spec.get("parent")) and parent not in seen:
        seen.add(parent)
        spec = (context.objects.raw(Ref("SwarmRun", run.namespace, parent)) or {}).get("spec", {})
    return "trial" in spec


async def is_orphan(run: SwarmRun, context: Context) -> bool:
    if not run.spec.parent:
        return False
    files = _files(run, context)
    return files is None or await files.result() is not None


async def parent_of(run: SwarmRun, context: Context) -> Parent | None:
    if not run.spec.parent:
        return None
    files = _files(run, context)
    child_input = await files.child_input(run.name, context.seal) if files else None
    grant = await files.grant(context.seal) if files and child_input else None
    if files and child_input and grant:
        child = grant.steps[child_input.task.agent].child
        if child and run.spec.as_written().keys() <= _FIELDS_OF_A_CHILD and child.swarm == run.spec.swarm:
            return Parent(files.id, grant, child_input, child)
    raise StalledError(
        "InvalidSpec", f"parent: no agent of '{run.spec.parent}' has asked for this run. Remove the field."
    )
