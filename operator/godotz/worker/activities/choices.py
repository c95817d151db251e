"""Makes the chosen one of a task's attempts its result, so that nothing else has to know of the others."""

from dataclasses import replace

from temporalio import activity

from godotz.swarm import payloads
from godotz.swarm.payloads import Adoption, EarlierChoice, Task, TurnResult
from godotz.swarm.run.records import Finished
from godotz.swarm.run.session_files import SessionFiles
from godotz.swarm.spec.graph import CHANGES
from godotz.worker.held_notes import release_notes
from godotz.worker.run_context import Run, Runs


class ChoiceActivities:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    @activity.defn(name=payloads.RECALL_CHOICE)
    async def recall_choice(self, task: Task) -> EarlierChoice:
        async with self._runs.current(task) as run:
            finished = await run.files.finished_task(task)
            return EarlierChoice(is_finished=True, choice=finished.choice) if finished else EarlierChoice()

    @activity.defn(name=payloads.ADOPT_ATTEMPT)
    async def adopt_attempt(self, adoption: Adoption) -> TurnResult:
        async with self._runs.current(adoption.task) as run:
            for review in adoption.reviews:
                await run.files.put_finished(await _adopted(review, run))
            chosen = await _adopted(replace(adoption.task, candidate=adoption.choice.candidate), run)
            outputs = dict(chosen.outputs)
            if adoption.has_conflict:  # it makes its edits again
                outputs.pop(CHANGES, None)
            finished = chosen.model_copy(update={"outputs": outputs, "choice": adoption.choice})
            await run.files.put_finished(finished)
            return finished.result


async def _adopted(attempt: Task, run: Run) -> Finished:
    """Its record as that of the task itself, which also gets its notes, and its session for a revision."""
    finished = await run.files.finished_attempt(attempt)
    task = replace(attempt, candidate=0, subject=None, is_escalated=finished.task.is_escalated)
    files = SessionFiles(run.store, run.files.id)
    if run.grant.steps[task.agent].harness:
        # A retry of the run has moved a retried session to its first try.
        state = await files.state(finished.task) or await files.state(finished.task.first_try)
        if state:
            await files.put_state(state.model_copy(update={"task": task}))
    await release_notes(attempt, run)
    return finished.model_copy(update={"task": task})
