"""Which parts of a prompt become files, and what is in those."""

import json
from unittest import mock

import pytest

from godotz.swarm.payloads import Task, Turn
from godotz.swarm.prompting.context_window import Section
from godotz.swarm.prompting.input_files import as_files
from godotz.worker.agent.conversations import Conversations

GOAL = Section.brief("goal", "win")


def test_long_text_is_a_file_and_the_prompt_has_its_place_size_and_beginning():
    log = "".join(f"line {number}\n" for number in range(10_000))

    (goal, pointer), files = as_files([GOAL, Section("log from tests", log)], 8000)

    assert (goal, files) == (GOAL, {".sections/2.txt": log.encode()})
    assert all(
        text in pointer.title for text in ("log from tests", "/inputs/.sections/2.txt (98,890 bytes, 10,000 lines)")
    )
    assert pointer.text == log[:400]


@pytest.mark.parametrize(
    ("line", "whole"),
    [
        (json.dumps([{"id": number, "name": "a b"} for number in range(5000)]), '{"id": 2500, "name": "a b"}'),
        (json.dumps({"log": "".join(f"entry {number} is fine\n" for number in range(5000))}), "entry 2500 is fine"),
        (" ".join(f"Fact {number} is so." for number in range(5000)), "Fact 2500 is so."),
        ("é猫" * 50_000, "é猫"),
    ],
    ids=["JSON", "lines within JSON", "prose", "no spaces"],
)
def test_enormous_line_is_broken_where_it_parts_no_phrase_and_is_kept_whole_too(line, whole):
    _, files = as_files([Section("data", line)], 8000)

    lines = files[".sections/1.txt"].decode().split("\n")
    assert (max(map(len, lines)) <= 500, "".join(lines), files[".unbroken/1.txt"].decode()) == (True, line, line)
    assert all(whole.replace("2500", str(number)).encode() in files[".sections/1.txt"] for number in range(2400, 2600))


@pytest.mark.parametrize("size", [100, 5000])
def test_many_inputs_share_one_file_and_none_is_lost(size):
    outputs = [
        Section(f"output.md from worker[{number}]", f"<{number}>\n" + "x\n" * (size // 2)) for number in range(300)
    ]

    shown, files = as_files([*outputs, GOAL], 8000)

    assert (GOAL in shown, sum(each.size for each in shown) <= 8000) == (True, True)
    assert "/inputs/.sections/more.txt" in shown[-1].title
    everything = "".join(each.text for each in shown) + b"".join(files.values()).decode()
    assert all(f"<{number}>" in everything for number in range(300))


async def test_files_outlast_a_call_that_an_older_worker_has_recorded_without_them():
    fields = {"request": "digest", "starts_afresh": False, "complaint": None, "seconds_waited": 0, "tool_calls": []}
    calls = [mock.Mock(input_files=each, **fields) for each in ({".sections/2.txt": "digest"}, {})]
    files = mock.Mock(call=mock.AsyncMock(side_effect=calls), file=mock.AsyncMock(return_value=b"[]"))

    conversation = await Conversations().before(Turn(Task("reader"), 2, 60), files)

    assert conversation.input_files == {".sections/2.txt": "digest"}
