"""What a retry takes over from the files of the run that it resumes."""

import tempfile
from dataclasses import replace

from godotz.swarm.payloads import Task
from godotz.swarm.run.grant import Grant
from godotz.swarm.run.records import Call, Finished, ToolCallRecord
from godotz.swarm.run.revisions import Revisions, revised_after_failed_review
from godotz.swarm.run.run_files import RunFiles, last_words
from godotz.swarm.run.session_files import SessionFiles
from godotz.swarm.spec.graph import ancestry

_IN_MEMORY_BYTES = 2**24


class RetryFiles(SessionFiles):
    async def take_over(self, earlier: RunFiles, grant: Grant) -> None:
        """Copies the records of its finished tasks, which the workers then find and do not repeat."""
        records = await earlier.all_finished("")
        failed = [each.task for each in last_words(records) if each.failure is not None]
        # A first try may merge this time. What was made again after its conflict must then not stand for it.
        good = [each for each in records if each.failure is None and not each.task.attempt]
        redo = _agents_to_redo({task.agent for task in failed}, records, grant)
        afresh = {task.folder for task in failed}
        kept = [each for each in good if each.task.agent not in redo and each.task.folder not in afresh]
        # Without the reviews that led to a revision, the new run could stop at a draft and lose the later edits.
        has_revision = Revisions(kept, grant).follow
        kept += [each for each in good if each.task.agent in redo and has_revision(each.task)]
        attempts = await earlier._read_all(Finished, "attempts")
        broken = {_attempt_of(each.task) for each in attempts if each.failure is not None and not each.task.subject}
        for each in attempts:  # the reviews of an attempt stand or fall with it
            work = _attempt_of(each.task)
            if each.failure is None and not (work.agent in redo or work.folder in afresh or work in broken):
                kept.append(each)
        retried = [each for each in kept if each.task.retry]
        tasks = {each.task.path for each in kept if not each.task.retry}

        def is_kept(path: str) -> bool:
            folder, *rest = path.split("/")
            if folder == "items":
                return rest[0] not in redo
            return folder == "files" or "/".join(rest[:3]).removesuffix(".json") in tasks

        for path in await self._store.paths(earlier._root):
            relative = path.removeprefix(f"{earlier._root}/")
            if is_kept(relative):
                with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as copy:
                    if await self._store.download(path, copy):
                        await self._store.upload(f"{self._root}/{relative}", copy)
        for finished in retried:
            await self._take_over_as_first_try(earlier, finished)

    async def _take_over_as_first_try(self, earlier: RunFiles, finished: Finished) -> None:
        """The new run starts each task at its first try, and must find there the one that succeeded."""
        first = {"task": finished.task.first_try}
        for call in await earlier._read_all(Call, f"calls/{finished.task.path}"):
            await self.put_call(call.model_copy(update=first))
        for record in await earlier._read_all(ToolCallRecord, f"uses/{finished.task.path}"):
            await self.put_tool_call_record(record.model_copy(update=first))
        await self.put_finished(finished.model_copy(update=first))

    async def take_over_sessions(self, earlier: SessionFiles, grant: Grant) -> None:
        """After `take_over`. A finished session may get a further round, and an unfinished one goes on."""
        states = await earlier.states()
        records = await earlier.all_finished("")
        failed = {each.task.agent for each in records if each.failure is not None}
        redo = _agents_to_redo(failed, records, grant)
        last_tries = {state.task.first_try: state for state in sorted(states, key=lambda state: state.task.retry)}
        kept: dict[Task, Task] = {}
        for task, state in last_tries.items():
            if (task.subject or task.agent) in redo or not await self._stands(task, earlier):
                continue
            if task.is_escalated and not (task.round or await earlier.finished_task(task)):
                continue  # the new run begins on the first route, whose model cannot take that session over
            fresh = {"task": task, "asked": [], "told": [], "seconds": 0, "tool_calls": 0}
            await self.put_state(state.model_copy(update=fresh))
            kept[state.task] = task
        for event in await earlier.events():
            if event.task in kept:
                await self.put_event(event.model_copy(update={"task": kept[event.task]}))

    async def _stands(self, task: Task, earlier: SessionFiles) -> bool:
        """Whether this run has all that the session was built on."""
        if await earlier.finished_task(task):
            return await self.finished_task(task) is not None
        failed = await earlier.failed_task(task)
        if failed and (failed.failure or "").startswith(("NoProgress", "InvalidOutput")):  # it would do the same again
            return False
        is_first_of_its_plan = task.order == (task.since, 0, 0)
        return is_first_of_its_plan or bool(await self.earlier(task))


def _agents_to_redo(failed: set[str], records: list[Finished], grant: Grant) -> set[str]:
    """Those whose finished work a retry cannot take over. `failed` are those with tasks that have failed."""
    unusable = revised_after_failed_review(records, grant)
    before_each = ancestry({id_: step.node.deps for id_, step in grant.steps.items()})
    # The shared workspace cannot be taken back to the moment of one task.
    shared = {id_ for id_, step in grant.steps.items() if step.node.is_shared}
    # Whoever went on without a failed task's outputs may now get them.
    after = {id_ for id_, before in before_each.items() if before & (shared | failed | unusable)}
    # An answer is for one run.
    sign_offs = {id_ for id_, step in grant.steps.items() if step.sign_off}
    # Edits may merge in another order this time, so no verdict on them stands.
    has_edits = any(step.node.edits for step in grant.steps.values())
    reviewers = {member for group in grant.panels for member in group.members if has_edits}
    return shared | unusable | after | sign_offs | reviewers


def _attempt_of(task: Task) -> Task:
    """That it is a try or a review of."""
    return replace(task, agent=task.subject or task.agent, subject=None, iteration=0, retry=0)
