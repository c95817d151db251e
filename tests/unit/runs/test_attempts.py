"""What is stored of an agent's attempts, and who can read it."""

from dataclasses import replace

import pytest

from godotz.api.swarm import Memory
from godotz.memory.recall import Memo
from godotz.memory.vault import Draft
from godotz.swarm.payloads import Adoption, Choice, Task, Turn
from godotz.swarm.run.records import Finished
from godotz.swarm.run.retry_files import RetryFiles
from godotz.swarm.run.run_files import held_notes
from godotz.swarm.run.session_files import SessionState
from godotz.worker.activities.choices import ChoiceActivities
from godotz.worker.held_notes import Notes
from godotz.worker.inputs import given_to, revision_notes
from godotz.worker.run_context import Run

AGENTS = """
- {id: plan}
- {id: writer, deps: [plan], attempts: 2}
- {id: other}
- {id: verifier, deps: [writer, other, plan]}
- {id: critic, deps: [verifier]}
"""
WRITER = Task("writer")
FIRST, SECOND = (replace(WRITER, candidate=number) for number in (1, 2))
CHOICE = Choice(2, [], [])


def review(reviewer, attempt):
    return replace(attempt, agent=reviewer, subject="writer")


def context(run, runs, **grant):
    return Run(run.grant.model_copy(update=grant), run.files, runs.seal, "", runs.store, None)


async def with_attempts(start):
    run = await start(AGENTS)
    for task, text in {
        Task("plan"): "plan",
        Task("other"): "other",
        FIRST: "first",
        SECOND: "a draft",
        replace(SECOND, iteration=1): "second",
        review("verifier", FIRST): "fails",
        review("verifier", SECOND): "passes",
    }.items():
        await run.made(task, text)
    return run


async def adopt(run, runs, *reviews):
    await run.activity(ChoiceActivities(runs).adopt_attempt, Adoption(WRITER, CHOICE, list(reviews), False))


async def test_reviewer_sees_one_attempt_with_its_context_and_its_other_reviews(start, runs):
    run = context(await with_attempts(start), runs)

    given = [await given_to(review(*each), run) for each in (("verifier", FIRST), ("critic", SECOND))]

    assert [[each.text for each in inputs.inputs] for inputs in given] == [["first", "plan"], ["second", "passes"]]


async def test_nobody_else_sees_an_attempt_before_it_is_chosen(start, runs):
    run = await with_attempts(start)
    assert await run.texts("writer") + await run.texts("verifier") == []

    await adopt(run, runs, review("verifier", SECOND))

    assert await run.texts("writer") + await run.texts("verifier") == ["second", "passes"]


async def test_retry_goes_on_from_the_same_choice(start, runs):
    earlier = await with_attempts(start)
    await adopt(earlier, runs)
    run = await start(AGENTS)

    await run.files.take_over(earlier.files, run.grant)

    assert (await run.activity(ChoiceActivities(runs).recall_choice, WRITER)).choice == CHOICE
    await adopt(run, runs)
    assert await run.texts("writer") == ["second"]


async def test_retry_before_the_choice_keeps_the_attempts_that_stand_and_their_reviews(start, runs):
    earlier = await with_attempts(start)
    await earlier.files.put_finished(Finished(task=replace(FIRST, iteration=1), outputs={}, failure="TimedOut: no."))
    run = await start(AGENTS)

    await run.files.take_over(earlier.files, run.grant)

    tasks = (FIRST, review("verifier", FIRST), SECOND, review("verifier", SECOND))
    assert [bool(await run.files.finished_task(task)) for task in tasks] == [False, False, True, True]
    assert not (await run.activity(ChoiceActivities(runs).recall_choice, WRITER)).is_finished


async def test_attempts_keep_their_places_in_a_runs_folder(start, runs):
    run = await with_attempts(start)
    root = f"runs/{run.files.id}/"

    assert sorted(path.removeprefix(root) for path in await runs.store.paths(f"{root}attempts")) == [
        "attempts/verifier/all/0.0c1-writer.json",
        "attempts/verifier/all/0.0c2-writer.json",
        "attempts/writer/all/0.0_1_0c2.json",
        "attempts/writer/all/0.0c1.json",
        "attempts/writer/all/0.0c2.json",
    ]
    assert held_notes(run.files.id, replace(SECOND, retry=1)) == f"{root}held/writer/all/0.0c2"


async def test_retry_resumes_each_attempts_session_but_none_that_had_escalated_before_its_result(start, runs):
    earlier, run = await start(AGENTS), await start(AGENTS)
    before, after = (RetryFiles(runs.store, each.files.id) for each in (earlier, run))
    for task in (FIRST, SECOND, Task("other", retry=1, is_escalated=True)):
        await before.put_state(SessionState(task=task, session_id=task.path))

    await after.take_over_sessions(before, run.grant)

    assert {state.task for state in await after.states()} == {FIRST, SECOND}


async def test_follow_up_continues_no_session_that_had_escalated(start, runs):
    earlier, run = await start(AGENTS), await start(AGENTS)
    before, after = (RetryFiles(runs.store, each.files.id) for each in (earlier, run))
    for task in (Task("plan", round=1), Task("other", round=1, is_escalated=True)):
        await earlier.made(task, "done")
        await before.put_state(SessionState(task=task, session_id=task.path))

    await after.continue_sessions(before, ["plan", "other"])

    assert [bool(await after.continued(agent)) for agent in ("plan", "other")] == [True, False]


async def test_notes_of_an_attempt_and_of_its_child_run_count_only_once_it_is_chosen(start, runs):
    run = await start(AGENTS)
    await run.files.put_grant(run.grant.model_copy(update={"memory": Memory()}), runs.seal)
    await run.made(SECOND, "second")
    child = context(await start(AGENTS), runs, held_notes=held_notes(run.files.id, SECOND))
    writers = {"first": Notes(FIRST, context(run, runs)), "second": Notes(SECOND, context(run, runs))}
    writers["child"] = Notes(Task("plan"), child)
    everybody = Notes(WRITER, context(run, runs))

    async def known(notes):
        keys = {each.memo.key for shelf in notes.readable for each in await shelf.held()}
        return keys, {path.rpartition("-")[2] for path in await notes.vault.notes() if "/" in path}

    for name, notes in writers.items():
        await notes.lasting.remember(Memo(key=name, text="so", importance=1, half_life_seconds=10**6, source=""))
        await notes.write(Draft("project", "topic", name, "so", ""))
    assert (await known(writers["first"]), await known(everybody)) == (({"first"}, set()), (set(), set()))

    await adopt(run, runs)

    assert await known(everybody) == ({"second", "child"}, {"second.md", "child.md"})


@pytest.mark.parametrize(
    ("more", "earlier_route", "is_shown"),
    [
        ({}, "omp/cheap", False),
        ({}, "omp/strong", True),  # its own
        ({"cmd": "./solve"}, "omp/cheap", True),
        ({"tools": ["github"]}, "omp/cheap", True),
    ],
)
async def test_escalated_try_is_not_shown_a_weaker_models_mere_reply(start, runs, more, earlier_route, is_shown):
    run = await start(AGENTS)
    await run.files.put_finished(
        Finished(task=WRITER, outputs={"output.md": await run.files.put_file("a draft")}, route=earlier_route)
    )
    steps = run.grant.steps | {"writer": run.grant.steps["writer"].model_copy(update={"alias": "omp/strong"} | more)}
    turn = Turn(replace(WRITER, round=1, is_escalated=True), 0, 60, feedback=[Task("critic")])

    notes = await revision_notes(turn, context(run, runs, steps=steps))

    assert (("Your earlier output.md", "a draft") in notes) == is_shown
