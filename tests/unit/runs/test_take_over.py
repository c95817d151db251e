"""What `omc swarm retry` keeps of the run before it."""

from godotz.swarm.payloads import Task
from godotz.swarm.run.records import ItemList
from godotz.swarm.run.retry_files import RetryFiles
from godotz.swarm.run.session_files import SessionState

AGENTS = """
- {id: scan, forEach: input.repos, continueOnError: true, retries: 1}
- {id: digest, deps: [scan], forEach: outputs.scan}
- {id: other, outputs: [state.json], repeat: {until: outputs.other.done}}
- {id: ship, deps: [other], approval: {}}
"""


def scan(item, **fields):
    return Task("scan", "scan", item, **fields)


async def retried(start, earlier):
    run = await start(AGENTS)
    await run.files.take_over(earlier.files, run.grant)
    return run


async def test_failed_item_is_done_afresh_and_so_is_what_went_on_without_it(start):
    earlier = await start(AGENTS)
    await earlier.made(scan(0), "good")
    await earlier.made(scan(1), "its first round")
    await earlier.failed(scan(1, round=1))
    await earlier.made(Task("digest", "digest", 0), "half of it")
    for agent in ("scan", "digest"):
        await earlier.files.put_item_list(agent, 0, ItemList(digest=await earlier.files.put_file("[1, 2]")))

    run = await retried(start, earlier)

    assert [each.task for each in await run.files.all_finished("")] == [scan(0)]
    assert [bool(await run.files.item_list(agent, 0)) for agent in ("scan", "digest")] == [True, False]


async def test_task_that_needed_a_retry_is_found_at_its_first_try(start):
    earlier = await start(AGENTS)
    await earlier.made(scan(0, retry=1), "at last")

    run = await retried(start, earlier)

    assert ((await run.files.finished_task(scan(0))).task, await run.texts()) == (scan(0), ["at last"])


async def test_every_round_of_a_loop_is_kept_and_no_answer_to_a_sign_off(start):
    earlier = await start(AGENTS)
    for iteration in range(11):
        await earlier.made(Task("other", iteration=iteration), f"round {iteration + 1}")
    await earlier.made(Task("ship"), "approved")

    run = await retried(start, earlier)

    assert (len(await run.files.all_finished("")), await run.texts()) == (11, ["round 11"])


async def test_loop_that_reached_its_limit_starts_again(start):
    earlier = await start(AGENTS)
    await earlier.made(Task("other"), "round 1")
    await earlier.failed(Task("other"))

    assert await (await retried(start, earlier)).files.all_finished("") == []


async def paths_kept_of_reviewed_edits(start, made, failed=()):
    agents = "[{id: coder, forEach: input.files, cmd: edit}, {id: critic, deps: [coder]}, {id: notes, deps: [coder]}]"
    spec = {"sandbox": "default", "workspace": {"git": {"url": "https://git.example/project.git"}}}
    earlier, run = await start(agents, **spec), await start(agents, **spec)
    for task in made:
        await earlier.made(task, "text")
    for task in failed:
        await earlier.failed(task)
    await run.files.take_over(earlier.files, run.grant)
    return {each.task.path for each in await run.files.all_finished("")}


async def test_review_that_led_to_a_revision_is_kept_and_no_last_verdict_on_edits(start):
    made = [
        Task(id_, "coder", item, round_) for id_ in ("coder", "critic") for item, round_ in [(0, 0), (1, 0), (1, 1)]
    ]

    assert await paths_kept_of_reviewed_edits(start, made) == {
        *("coder/0/0.0", "coder/1/0.0", "coder/1/1.0"),
        "critic/1/0.0",
    }


async def test_work_that_was_revised_after_a_failed_review_is_done_again(start):
    made = [Task(id_, "coder", 0, round_) for id_, round_ in [("coder", 0), ("critic", 1), ("coder", 2), ("critic", 2)]]

    assert await paths_kept_of_reviewed_edits(start, [*made, Task("notes")], [Task("critic", "coder", 0)]) == set()


async def test_work_that_was_done_again_after_a_conflict_does_not_hide_its_first_attempt(start):
    made = [Task("coder", "coder", 0, attempt=attempt) for attempt in (0, 1)]

    assert await paths_kept_of_reviewed_edits(start, made) == {"coder/0/0.0"}


async def test_unfinished_sessions_go_on_in_one_retry_after_another(start, runs):
    agents = "[{id: coder, forEach: input.files, harness: codex}]"
    revision, without_draft = Task("coder", "coder", 0, round=1), Task("coder", "coder", 1, round=1)
    of_a_new_plan = Task("coder", "coder", 2, round=1, since=1)
    run = await start(agents, sandbox="default")
    await run.made(Task("coder", "coder", 0), "a draft")
    files = RetryFiles(runs.store, run.files.id)
    for task in (revision, without_draft, of_a_new_plan):
        await files.put_state(SessionState(task=task))

    for _ in range(2):
        run = await start(agents, sandbox="default")
        earlier, files = files, RetryFiles(runs.store, run.files.id)
        await files.take_over(earlier, run.grant)
        await files.take_over_sessions(earlier, run.grant)

    assert {each.task for each in await files.states()} == {revision, of_a_new_plan}
