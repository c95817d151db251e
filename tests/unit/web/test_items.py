"""An agent's items and their transcripts, from a run's files."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from godotz.api import SwarmRun
from godotz.clients.object_store import Folder
from godotz.runs.answers import waiting_in
from godotz.swarm.payloads import Choice, Standing, Task
from godotz.swarm.run.records import Call, Finished, Result, ToolCall, ToolCallRecord
from godotz.swarm.run.run_files import child_name
from godotz.swarm.run.session_files import SessionEvent, UnfinishedEdits
from godotz.swarm.run.sign_offs import Question
from godotz.web.console.attempts import changes_of, item_detail, setup_log
from godotz.web.console.items import page_of, work_of
from godotz.web.console.stored import Stored
from godotz.web.console.texts import LONGEST_TEXT
from godotz.web.console.transcripts import transcript_of
from godotz.web.console.waiting import detail_of

NOW = datetime(2026, 1, 1, tzinfo=UTC)
TIMES = {"started_at": NOW, "finished_at": NOW}
TASK = Task("scan")


@pytest.fixture
def stored_with(tmp_path):
    def make(approvals=(), **agent):
        status = {"phase": "Running", "agents": [{"id": "scan", "phase": "Running"} | agent], "approvals": [*approvals]}
        metadata = {"name": "job", "namespace": "team", "uid": tmp_path.name}
        run = SwarmRun.parse({"metadata": metadata, "spec": {"swarm": "job"}, "status": status})
        return Stored(run, Folder(tmp_path.as_uri())), run.status.agents[0]

    return make


async def put_call(stored, task, turn=0, reply="hello", **fields):
    messages = [{"role": "tool" if turn else "user", "content": "Scan it."}]
    digests = {
        "request": await stored.files.put_file(json.dumps(messages)),
        "reply": await stored.files.put_file(reply),
    }
    figures = {"model": "m", "input_tokens": 1, "output_tokens": 1, "cost_usd": 0.5, "was_cut": False}
    fields = {"complaint": None, "tool_calls": []} | fields
    await stored.files.put_call(Call(task=task, turn=turn, **TIMES, **digests, **figures, **fields))


async def put_use(stored, task, name, printed, turn=0, index=0):
    result = await stored.files.put_file(printed)
    fields = {"arguments": "make", "is_error": False, "seconds_at_work": 0, "workspace": None}
    record = ToolCallRecord(task=task, turn=turn, index=index, name=name, result=result, **TIMES, **fields)
    await stored.files.put_tool_call_record(record)


async def test_each_of_60_items_is_on_a_page_and_a_failed_one_comes_first(stored_with):
    stored, agent = stored_with(total=60)
    for item in range(60):
        failure = "ModelError: no" if item == 57 else None
        await stored.files.put_finished(Finished(task=replace(TASK, item=item), outputs={}, failure=failure))
    work = await work_of(stored, agent, [])

    with mock.patch.object(Folder, "get", autospec=True, side_effect=Folder.get) as reads:
        first, second = [await page_of(stored, work, None, slice(start, start + 50)) for start in (0, 50)]

    assert sorted(int(each.key) for each in first.items + second.items) == list(range(60))
    assert (first.items[0].title, first.items[0].failure, reads.call_count) == ("scan[57]", "ModelError: no", 1)
    assert (await page_of(stored, work, "Failed", slice(50))).total == 1


@pytest.mark.parametrize(
    ("ended", "begun", "state"),
    [
        ([], TASK, "Running"),
        ([(TASK, None)], replace(TASK, retry=1), "Succeeded"),
        ([(TASK, None)], replace(TASK, round=1), "Running"),
        ([(TASK, "no")], replace(TASK, retry=1), "Failed"),
        ([(TASK, "no"), (replace(TASK, iteration=2), None)], TASK, "Failed"),
        ([(TASK, "no"), (replace(TASK, round=1), None)], TASK, "Succeeded"),
    ],
)
async def test_items_state_is_that_of_its_last_round(stored_with, ended, begun, state):
    stored, agent = stored_with()
    await put_call(stored, begun)
    for task, failure in ended:
        await stored.files.put_finished(Finished(task=task, outputs={}, failure=failure))

    assert (await work_of(stored, agent, []))["all"].state == state


async def test_item_that_ended_the_run_has_its_cause_and_its_last_unusable_reply(stored_with):
    stored, agent = stored_with(phase="Failed", total=2, reason="InvalidOutput", message="Agent 'scan[1]' failed: bad")
    await put_call(stored, replace(TASK, item=0))
    for turn in range(11):
        await put_call(stored, replace(TASK, item=1), turn, f"reply {turn}", complaint="It is not JSON.")
    work = await work_of(stored, agent, [])

    (attempt,) = (await item_detail(stored, agent, work["1"])).attempts

    assert (work["0"].state, work["1"].state) == ("Unfinished", "Failed")
    assert (attempt.failure, attempt.cost_usd) == ("InvalidOutput: Agent 'scan[1]' failed: bad", 5.5)
    assert (attempt.unusable_reply.reply.text, attempt.unusable_reply.complaint) == ("reply 10", "It is not JSON.")


async def test_items_link_to_their_child_runs_and_not_to_another_agents(stored_with):
    stored, agent = stored_with(total=2)
    tasks = [replace(TASK, item=0), replace(TASK, item=1), replace(TASK, item=1, retry=1), Task("other", item=0)]
    names = [child_name(stored.run.id, task, "sub-swarm") for task in tasks]

    page = await page_of(stored, await work_of(stored, agent, names), None, slice(50))

    assert [each.child_run for each in page.items] == [names[0], names[2]]


async def test_transcript_goes_on_from_its_cursor_and_starts_again_after_a_late_entry(stored_with):
    stored, agent = stored_with()
    await put_call(stored, TASK, reply="", tool_calls=[ToolCall(id="", name="shell", arguments="{}")] * 2)
    await put_use(stored, TASK, "shell", "second", index=1)
    first = await transcript_of(stored, agent, "all", "", 200)
    await put_call(stored, TASK, turn=1, reply="Done.")
    second = await transcript_of(stored, agent, "all", first.cursor, 200)
    await put_use(stored, TASK, "shell", "first")
    third = await transcript_of(stored, agent, "all", second.cursor, 2)

    assert [each.kind for each in first.entries] == ["prompt", "model_call", "tool_call", "tool_call", "tool_result"]
    assert ([each.text for each in second.entries], second.is_reset) == (["", "Done."], False)
    assert (third.is_reset, third.has_more, third.entries[-1].text) == (True, True, "first")


async def test_session_has_only_its_own_events_with_their_cost_and_its_unfinished_edits(stored_with):
    stored, agent = stored_with(harness="codex")
    own = replace(TASK, item=1)
    for second, task in enumerate([own, replace(TASK, item=11), Task("other", item=1), own]):
        at = NOW + timedelta(seconds=second)
        await stored.files.put_event(SessionEvent(task=task, at=at, kind="message", text=str(second), cost_usd=1))
    await stored.files.put_unfinished_edits(UnfinishedEdits(task=own, patch=await stored.files.put_file("+new")))
    await stored.files.put_finished(Finished(task=own, outputs={}, failure="TimedOut"))

    transcript = await transcript_of(stored, agent, "1", "", 200)
    (attempt,) = (await item_detail(stored, agent, (await work_of(stored, agent, [], "1"))["1"])).attempts

    assert [each.text for each in transcript.entries] == ["0", "3"]
    assert (attempt.cost_usd, [(each.name, each.text) for each in attempt.outputs]) == (
        2,
        [("unfinished.patch", "+new")],
    )


async def test_long_setup_log_keeps_its_end_and_the_run_has_its_diff(stored_with):
    stored, _ = stored_with()
    await put_use(stored, Task("(workspace)"), "setup", b"." * LONGEST_TEXT + b"\xff it broke")
    ending = {"phase": "Failed", "reason": "", "message": "", "agents": [], "spec_digest": None}
    await stored.files.put_result(Result(**ending, **TIMES, changes=await stored.files.put_file("+new")))

    (setup,) = await setup_log(stored)

    assert (setup.command, setup.output.is_cut, setup.output.text[-13:]) == ("make", True, "\\xff it broke")
    assert (await changes_of(stored)).patch.text == "+new"


async def test_sign_off_hides_no_character_and_gives_the_command_that_signs(stored_with):
    files = stored_with()[0].files
    inputs, patch = [("plan", await files.put_file("Plan."))], await files.put_file("+a\n+b\u202ec")
    request = await files.put_file(Question(agent="scan", message="Ship?", inputs=inputs, changes=patch).content)
    approval = {"id": "a1", "agent": "scan", "tool": "", "arguments": "", "message": "Ship?", "signed": True}
    stored, _ = stored_with([approval | {"request": request}])

    shown = await detail_of(waiting_in(stored.run)[0], stored.files)

    assert (shown.inputs[0].text, shown.patch.text) == ("Plan.", "+a\n+b\\u202ec")
    assert (shown.needs_signature, shown.approve_command) == (True, "omc swarm approve a1 -n team --key KEY")


async def test_attempts_come_before_the_result_of_the_chosen_one_even_if_they_have_repeated_more(stored_with):
    stored, agent = stored_with(attempts=2)
    first, second = replace(TASK, candidate=1), replace(TASK, candidate=2, is_escalated=True)
    for task in (first, replace(first, iteration=1), second):
        await put_call(stored, task)
    standings = [Standing(1, "Failed", failure="RepeatLimit: it went on."), Standing(2, "Chosen", {"critic": 0.9})]
    await stored.files.put_finished(Finished(task=TASK, outputs={}, choice=Choice(2, standings, [])))

    detail = await item_detail(stored, agent, (await work_of(stored, agent, []))["all"])

    assert detail.state == "Succeeded"
    assert [(it.title, it.standing, it.failure, it.chosen_attempt) for it in detail.attempts] == [
        ("scan, attempt 1", None, None, None),
        ("scan, attempt 1, repeat round 2", "Failed", "RepeatLimit: it went on.", None),
        ("scan, attempt 2, escalated", "Chosen", None, None),
        ("scan", None, None, 2),
    ]


async def test_a_question_is_shown_with_its_hidden_characters_and_the_command_that_answers_it(stored_with):
    asked = {"id": "q1", "agent": "scan", "tool": "ask_user", "arguments": "", "question": "Which\u202e one?"}
    stored, _ = stored_with([asked])

    detail = await detail_of(*waiting_in(stored.run), stored.files)

    assert (detail.kind, detail.tool, "\u202e" in detail.message, "one?" in detail.message) == (
        "question",
        None,
        False,
        True,
    )
    assert detail.approve_command.startswith("omc swarm say job --question q1")
