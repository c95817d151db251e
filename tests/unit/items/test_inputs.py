"""What the tasks of specialists are given, and what `omc tasks` says of them."""

import asyncio
from dataclasses import replace

from godotz.api import SwarmRun
from godotz.swarm.payloads import Task
from godotz.swarm.run.retry_files import RetryFiles
from godotz.tasks.items import assigned_lists, items_of
from godotz.worker.inputs import given_to, value_of
from tests.unit.items.teams import BACK, FRONT, PLAIN, spec_of

ITEMS = [{"agent": "front", "dependsOn": ["api"]}, {"id": "api", "agent": "back"}]


def texts(job, task):
    return [each.text for each in asyncio.run(given_to(task, job.run)).inputs]


def test_item_gets_the_result_of_another_specialist_and_a_placeholder_does_not(stored):
    job = stored(spec_of({"id": "notes"}, BACK, FRONT | {"deps": ["plan", "notes"]}))
    job.made("plan", ITEMS)
    job.made("notes", "the notes")
    job.made(Task("back", "plan", 1), "the api")
    task = Task("front", "plan", 0)

    assert texts(job, task) == ["the api", "the notes"]
    assert value_of("outputs.output.md", task, asyncio.run(given_to(task, job.run)), job.run) == "the notes"


def test_later_stage_gets_nothing_that_a_specialist_made_for_an_earlier_plan(stored):
    job = stored(spec_of(BACK, FRONT, PLAIN | {"deps": ["plan", "back", "front"]}))
    job.made("plan", [{"agent": "back"}])
    job.made(Task("back", "plan", 0), "old")
    job.made(Task("plan", round=1, since=1), [{"agent": "front"}])
    job.made(Task("front", "plan", 0, 1, 1), "new")

    assert texts(job, Task("plain", "plan", 0)) == ["new"]


def test_retry_of_a_run_keeps_the_assignment_and_what_other_specialists_have_made(stored):
    job = stored(spec_of(BACK, FRONT))
    plan = job.made("plan", ITEMS)
    job.made(Task("back", "plan", 1), "the api")
    earlier, job.files = job.files, RetryFiles(job.run.store, "team/job-2/uid")
    job.run = replace(job.run, files=job.files)

    asyncio.run(job.files.take_over(earlier, job.run.grant))

    assert asyncio.run(job.files.finished_task(Task("plan"))).result.assignment == plan.assignment
    assert texts(job, Task("front", "plan", 0)) == ["the api"]


def test_list_is_read_once_for_all_tasks_of_an_agent(stored, tmp_path):
    job = stored(spec_of(BACK))
    plan = job.made("plan", ["a", "b"])
    asyncio.run(given_to(Task("back", "plan", 0), job.run))
    next(tmp_path.rglob(plan.outputs["tasks.json"])).unlink()

    assert asyncio.run(given_to(Task("back", "plan", 1), job.run)).item == "b"


def test_what_an_orchestrator_reads_counts_as_its_task(stored):
    trades = [BACK | {"id": f"s{place}", "description": "Fortran" if place < 8 else "Postgres"} for place in range(9)]
    spec = spec_of({"id": "spec"}, *trades)
    spec.agents[0].deps = ["spec"]
    job = stored(spec)
    job.made("spec", "Move to Postgres.")

    assert asyncio.run(given_to(Task("plan"), job.run)).specialists[-1]["agent"] == "s8"


def test_tasks_are_listed_with_their_agents_in_the_order_of_the_last_plan(stored):
    job = stored(spec_of(BACK, FRONT))
    job.made("plan", [{"agent": "front"}])
    job.made(Task("front", "plan", 0), "old")
    first = {"agent": "front", "priority": 3, "files": ["src/"]}
    job.made(Task("plan", round=1, since=1), [ITEMS[0] | {"priority": 9}, ITEMS[1] | {"files": ["src/a.py"]}, first])
    job.made(Task("front", "plan", 2, 1, 1), "new")
    agents = [{"id": "plan", "phase": "Succeeded", "done": 1, "finishedAt": "2"}]
    agents += [{"id": id_, "phase": "Running", "deps": ["plan"], "startedAt": "1"} for id_ in ("back", "front")]
    run = SwarmRun.parse({"metadata": {"name": "job-1"}, "spec": {"swarm": "job"}, "status": {"agents": agents}})

    (listed,) = asyncio.run(assigned_lists(run, job.files))

    fields = ("task", "state", "priority", "dependsOn", "sharesFilesWith")
    assert [tuple(each[field] for field in fields) for each in asyncio.run(items_of(listed, run, job.files))] == [
        ("front[2]", "Succeeded", 3, [], []),
        ("back[1]", "Unfinished", 0, [], [2]),
        ("front[0]", "Unfinished", 9, [1], []),
    ]
