"""What one task is given: other agents' outputs, its work item, and what was held against its last try."""

import json
from dataclasses import dataclass, field

from godotz.api.values import Json
from godotz.common.parallel import in_parallel
from godotz.common.surrogates import without_halves
from godotz.errors import StalledError
from godotz.swarm.payloads import Task, Turn
from godotz.swarm.planning import specialists
from godotz.swarm.prompting.context_window import Section
from godotz.swarm.prompting.prompts import as_text
from godotz.swarm.run.grant import Step
from godotz.swarm.run.records import Finished
from godotz.swarm.spec import templates
from godotz.swarm.spec.graph import Output, split_reference
from godotz.swarm.spec.value_paths import NoValueError, parts_of, value_at
from godotz.worker.attempt_inputs import work_for_review
from godotz.worker.item_lists import StoredList, list_for
from godotz.worker.run_context import Run


@dataclass(frozen=True)
class Input:
    task: Task
    """That made it."""
    name: str
    content: bytes
    deployment: str | None = None
    is_of_other_item: bool = False
    """Whether it is the result of an item that this one depends on."""

    @property
    def title(self) -> str:
        return f"{self.name} from {self.task}"

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")


@dataclass(frozen=True)
class Given:
    inputs: list[Input]
    item: object = None
    item_list: Output | None = None
    """The orchestrator's output that the item is from."""
    specialists: list[Json] = field(default_factory=list)
    """Those that an orchestrator is shown."""


async def given_to(task: Task, run: Run) -> Given:
    """Who works on one item sees only that item, what others made of it, and the results that it depends on."""
    step = run.grant.steps[task.agent]
    listed = None if task.item is None or not task.source else await list_for(task, run)
    item_list = Output(task.source, listed.name) if task.source and listed and listed.name else None
    item = listed.items[task.item] if listed and task.item is not None else None
    needed = await _needed_by(task, listed, run) if listed else []
    wanted = [(each, name) for each in needed for name in each.outputs]
    of_other_items = len(wanted)
    for agent, name in step.inputs:
        if (agent, name) != item_list:
            wanted += [(each, name) for each in await _work_of(agent, task, listed, run) if name in each.outputs]
    contents = await in_parallel([run.files.file(each.outputs[name]) for each, name in wanted])
    inputs = [
        Input(each.task, name, content, each.deployment, is_of_other_item=place < of_other_items)
        for place, ((each, name), content) in enumerate(zip(wanted, contents, strict=True))
    ]
    return Given(inputs, item, item_list, _specialists(step, inputs, run))


def _specialists(step: Step, inputs: list[Input], run: Run) -> list[Json]:
    if not specialists.specialists_among(step.takers):
        return []
    values = [value for _, value in sorted(run.grant.input.items())]
    sections = [Section.brief("", as_text(value)) for value in values]
    sections += [Section.of_file("", each.content) for each in inputs]
    task = "\n".join(each.text for each in sections if not each.is_image)
    return specialists.shown(step.takers, task, step.prompt or "")


async def _needed_by(task: Task, listed: StoredList, run: Run) -> list[Finished]:
    sharers = run.grant.steps[task.agent].node.sharers
    if task.item is None or not sharers:
        return []
    found = []
    for needed in listed.needs.get(task.item, []):
        maker: str | None = sharers[needed % len(sharers)]
        if listed.assignment:
            maker = listed.assignment.maker_of(needed, task.item, task.agent, sharers)
        found += await run.files.finished_item(maker, needed) if maker else []
    return found


async def _work_of(agent: str, task: Task, listed: StoredList | None, run: Run) -> list[Finished]:
    if task.subject and (found := await work_for_review(agent, task, run)) is not None:
        return found
    step = run.grant.steps[agent]
    follows = run.grant.steps[step.judges[0]] if len(step.judges) == 1 else step
    if not listed or task.item is None or task.source not in follows.node.item_sources:
        return await run.files.finished(agent)
    if listed.assignment and follows.node.id not in listed.assignment.takers_of(task.item):
        return []  # it may have had an item of that number in an earlier plan
    return await run.files.finished_item(agent, task.item)


async def revision_notes(turn: Turn, run: Run) -> list[tuple[str, str]]:
    """Titles and texts for an agent that is asked again: what it made before, and what was held against it."""
    notes = []
    step = run.grant.steps[turn.task.agent]
    if (turn.feedback and not step.judges) or turn.task.attempt or turn.task.iteration:
        for last in (await run.files.earlier(turn.task))[-1:]:
            if _starts_afresh(turn, last, run):
                notes.append(("Second try", "Another model's result was not accepted. Do the work afresh."))
                continue
            notes += [(f"Your earlier {name}", await run.files.text(digest)) for name, digest in last.outputs.items()]
    return notes + await objections(turn, run)


def _starts_afresh(turn: Turn, last: Finished, run: Run) -> bool:
    """A model that is shown a weaker one's answer tends to copy it. Work that has left more than a reply goes on."""
    step = run.grant.step_for(turn.task)
    has_just_escalated = turn.task.is_escalated and last.route != step.alias
    return has_just_escalated and not (step.cmd or step.tools or step.node.edits or turn.task.iteration)


async def objections(turn: Turn, run: Run) -> list[tuple[str, str]]:
    notes = []
    step = run.grant.steps[turn.task.agent]
    for review in turn.feedback:
        if found := await run.files.finished_task(review):
            notes.append((f"Not accepted by {review} (score {found.score:g})", found.feedback or ""))
    if turn.task.iteration:
        notes.append(
            (f"Round {turn.task.iteration + 1}", f"Go on from there. You are done when this holds: {step.until}")
        )
    if turn.task.attempt:
        advice = "Your edits conflicted with another agent's, which are now in the workspace. Make yours again."
        notes.append(("Conflict", advice))
    return notes


def is_foreign(reference: str, given: Given) -> bool:
    """`{{item.name}}` is another tool's placeholder, such as Ansible's, unless the work item has parts."""
    return templates.is_part_of_item(reference) and not isinstance(given.item, dict | list)


def value_of(reference: str, task: Task, given: Given, run: Run) -> object:
    """What `{{reference}}` stands for."""
    kind, *parts = parts_of(reference)
    if kind == "run":
        return run.files.id.split("/")[1]
    if is_foreign(reference, given):
        return f"{{{{{reference}}}}}"
    if kind == "item" and task.item is None:
        raise StalledError("InvalidInput", "it has {{item}}, and got no work items from forEach or an orchestrator.")
    try:
        if kind == "outputs":
            return _of_outputs(reference.removeprefix("outputs."), task, given, run)
        return value_at(given.item if kind == "item" else run.grant.input, (kind,), parts)
    except NoValueError as error:
        raise StalledError("InvalidInput", f"{{{{{reference}}}}} has no value: {error}") from None


def _of_outputs(reference: str, task: Task, given: Given, run: Run) -> object:
    step = run.grant.steps[task.agent]
    name, parts = split_reference(reference, step.inputs)
    others = (each for each in given.inputs if not each.is_of_other_item)
    inputs = [each for each in others if Output(each.task.agent, each.name).answers_to(name)]
    # For an agent that runs once per item, the list is that item.
    if not inputs and given.item_list is not None and given.item_list.answers_to(name):
        return value_at(given.item, ("item",), parts)
    if not parts:
        return "\n".join(each.text for each in inputs)
    if not inputs:
        raise NoValueError(f"no agent has made {name}, since it was skipped or has failed.")
    try:
        values = [json.loads(without_halves(each.content)) for each in inputs]
    except (ValueError, RecursionError):
        raise NoValueError(f"{name} is not JSON.") from None
    # As in an expression, the outputs of work items are a list to whoever works on none of them.
    is_one = len(inputs) == 1 and inputs[0].task.item in (None, task.item)
    return value_at(values[0] if is_one else values, (f"outputs.{name}",), parts)
