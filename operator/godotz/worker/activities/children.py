"""A worker's part in a child swarm: it works out the child's input, and takes the child's outputs as the agent's."""

import json
from contextlib import suppress

from temporalio import activity

from godotz.api.values import Json
from godotz.common.parallel import in_parallel
from godotz.common.surrogates import without_halves
from godotz.errors import StalledError
from godotz.swarm import payloads
from godotz.swarm.payloads import ChildEnding, Task, Turn, TurnResult
from godotz.swarm.planning.specialists import sections
from godotz.swarm.prompting.context_window import Section
from godotz.swarm.run.grant import Child, Grant
from godotz.swarm.run.records import ChildInput
from godotz.swarm.run.run_files import RunFiles, child_name
from godotz.swarm.spec import templates
from godotz.worker.inputs import Given, given_to, revision_notes, value_of
from godotz.worker.run_context import Run, Runs


class ChildActivities:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    @activity.defn(name=payloads.BRIEF_CHILD)
    async def brief_child(self, turn: Turn) -> TurnResult:
        task = turn.task
        async with self._runs.current(task) as run:
            if finished := await run.files.finished_task(task):
                return finished.result
            child = run.grant.steps[task.agent].child
            assert child
            if run.grant.levels_left < 1:
                message = f"Swarm '{child.swarm}' would run {len(run.grant.parents) + 1} levels down."
                raise StalledError("TooDeep", f"{message} Raise maxDepth, or end the recursion.")
            run_input = _input(child, task, await given_to(task, run), run) | dict(await revision_notes(turn, run))
            await run.files.put_child_input(
                child_name(run.files.id, task, child.swarm), ChildInput(task=task, input=run_input), run.seal
            )
            return TurnResult(is_final=False, seconds=0)

    @activity.defn(name=payloads.COLLECT_CHILD)
    async def collect_child(self, ending: ChildEnding) -> TurnResult:
        async with self._runs.current(ending.task) as run:
            files = RunFiles(self._runs.store, ending.run_id)
            name = ending.run_id.split("/")[1]
            if ending.reason:
                # Where the operator has stopped it, only the result says why.
                cause = await files.result() or ending
                raise StalledError(cause.reason, f"its child run {name} did not succeed. {cause.message}")
            grant = await files.grant(run.seal)
            if grant is None:
                raise StalledError("ChildStopped", f"its child run {name} was deleted.")
            wanted = run.grant.steps[ending.task.agent].outputs
            return (await run.finish_with_files(ending.task, await _outputs(wanted, grant, files))).result


async def _outputs(wanted: list[str], grant: Grant, files: RunFiles) -> dict[str, bytes]:
    """Each by its name, from the last agent that made one. A lone output may also be what the child ends with."""
    workers = [id_ for id_, step in grant.steps.items() if not step.judges]
    made = {id_: await files.finished(id_) for id_ in workers}
    absent = {id_ for id_ in workers if not (made[id_] or grant.steps[id_].node.item_sources)}
    # Neither a sign-off nor an agent that was skipped or has failed is what the child ends with.
    enders = [id_ for id_ in workers if id_ not in absent and not grant.steps[id_].sign_off]
    outputs = {}
    for name in wanted:
        makers = [id_ for id_ in made if name in grant.steps[id_].outputs and name != "output.md"]
        if not (makers or len(wanted) == 1):
            raise StalledError("InvalidOutput", f"no agent of its child swarm makes {name}. Declare it there.")
        if makers and absent.issuperset(makers):
            raise StalledError(
                "InvalidOutput", f"'{makers[0]}' of its child swarm made no {name}: it was skipped or failed."
            )
        last = grant.last_of([id_ for id_ in makers if id_ not in absent] or enders)
        tasks = [(each, [name] if makers else grant.steps[id_].outputs) for id_ in last for each in made[id_]]
        contents = await in_parallel([files.file(each.outputs[file]) for each, names in tasks for file in names])
        is_one = len(contents) == 1 and tasks[0][0].task.item is None
        outputs[name] = contents[0] if is_one else _joined(name, contents)
    return outputs


def _input(child: Child, task: Task, given: Given, run: Run) -> Json:
    def value(reference: str) -> object:
        found = value_of(reference, task, given, run)
        with suppress(ValueError, RecursionError):
            if reference.startswith("outputs.") and isinstance(found, str) and found.lstrip().startswith(("{", "[")):
                return json.loads(without_halves(found.encode()))
        return found

    if child.input_from:
        whole = value(child.input_from)
        return whole if isinstance(whole, dict) else {"input": whole}
    if child.input is not None:
        return {key: templates.filled(template, value) for key, template in child.input.items()}
    files = {each.title: Section.of_file(each.title, each.content).text for each in given.inputs}
    specialists = {each.title: each.text for each in sections(given.specialists)}
    return run.grant.input | files | specialists | ({} if task.item is None else {"item": given.item})


def _joined(name: str, contents: list[bytes]) -> bytes:
    """Several agents or items may have made a file of that name."""
    return b"[" + b", ".join(contents) + b"]" if name.endswith(".json") else b"\n\n".join(contents)
