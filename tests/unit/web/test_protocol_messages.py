"""How a caller's message becomes an input or an answer, and how outputs go back."""

import pytest
from a2a import types as a2a
from ag_ui.core import UserMessage
from google.protobuf.json_format import ParseDict

from godotz.api import Swarm
from godotz.clients.object_store import open_store
from godotz.errors import StalledError
from godotz.swarm.run.grant import spec_digest
from godotz.swarm.run.run_files import RunFiles
from godotz.web.protocols import a2a_tasks, ag_ui_agent, inputs, outputs, questions
from tests.support.cluster import manifest

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def swarm(**spec):
    return Swarm.parse(manifest("Swarm", "job", {"agents": [{"id": "write", "prompt": "Write."}]} | spec, "team"))


def taking(required=(), is_closed=False, **properties):
    schema = {"required": list(required), "properties": properties}
    return {"inputSchema": schema | ({"additionalProperties": False} if is_closed else {})}


def test_exposing_a_swarm_leaves_its_digest():
    assert spec_digest(swarm(expose=True).spec) == spec_digest(swarm().spec)


@pytest.mark.parametrize(
    ("spec", "text", "expected"),
    [
        ({}, "hi", {"goal": "hi"}),
        ({}, "7", {"goal": "7"}),
        ({}, " ", {}),
        ({}, '{"a": 1}', {"a": 1}),
        ({}, '{"a": NaN}', {"goal": '{"a": NaN}'}),
        ({"input": {"topic": "owls", "depth": 2}}, "hi", {"topic": "hi"}),
        (taking(["topic"], topic=TEXT, goal=TEXT), "hi", {"topic": "hi"}),
        (taking(topic=TEXT, depth=NUMBER, tone={"enum": ["dry"]}), "hi", {"topic": "hi"}),
        (taking(["a", "b"], a=TEXT | {"default": "x"}, b=TEXT), "hi", {"b": "hi"}),
        (taking(style=TEXT, question=TEXT), "hi", {"question": "hi"}),
        (taking(depth=NUMBER), "hi", {"goal": "hi"}),
    ],
)
def test_text_goes_under_the_likely_key(spec, text, expected):
    assert inputs.from_message(swarm(**spec), text, {}) == expected


@pytest.mark.parametrize("spec", [taking(["a", "b"], a=TEXT, b=TEXT), taking(is_closed=True, a=NUMBER, b=NUMBER)])
def test_text_with_no_likely_key_is_refused(spec):
    with pytest.raises(StalledError, match="keys: a, b"):
        inputs.from_message(swarm(**spec), "hi", {})


def test_offered_schema_requires_only_what_the_swarm_lacks():
    offered = inputs.offered_schema(swarm(input={"a": "x"}, **taking(["a", "b"], a=TEXT, b=True)))
    assert offered == {"type": "object", "required": ["b"], "properties": {"a": TEXT, "b": {}}}


def test_parts_of_a_message_become_keys():
    parts = [{"text": "hi"}, {"data": {"depth": 2}}, {"raw": "bm90ZXM=", "filename": "brief.txt"}]
    from_a2a = a2a_tasks.input_in(ParseDict({"parts": parts}, a2a.Message()), swarm())
    document = {"type": "document", "source": {"type": "data", "value": "bm90ZXM=", "mimeType": "text/plain"}}
    from_ag_ui = ag_ui_agent.input_in(
        UserMessage(id="u", content=[{"type": "text", "text": "hi"}, document]), {}, swarm()
    )

    assert (from_a2a, type(from_a2a["depth"])) == ({"goal": "hi", "depth": 2, "brief": "notes"}, int)
    assert from_ag_ui == {"goal": "hi", "file": "notes"}


@pytest.mark.parametrize(
    "answer",
    [None, "yes", True, {}, {"approve": "true"}, {"approve": 1}, {"approve": True, "by": "alice"}, {"approve": None}],
)
def test_only_a_plain_verdict_is_an_answer(answer):
    with pytest.raises(StalledError, match="An answer is"):
        questions.decision_in(answer)


def test_quoted_text_hides_nothing_and_says_where_it_is_cut():
    assert questions._quoted("a\x1b\ufe0f\nPatch: none", 10) == [
        "> a\\x1b\\ufe0f",
        "> Patch:",
        "Only 10 of 15 characters are shown.",
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", (b"", True)),
        ("abcé".encode(), (b"abc", True)),
        (b"ab\0defgh", (b"ab\0def", False)),
        ("é".encode("latin-1"), (b"\xe9", False)),
    ],
)
async def test_piece_of_an_output_is_text_only_in_whole_characters(content, expected, tmp_path):
    files = RunFiles(open_store(tmp_path.as_uri()), "team/job-1/uid")

    piece = await outputs._piece(files, "write/out", await files.put_file(content), 0, 4, 6)

    assert (piece.content, piece.is_text, piece.size) == (*expected, len(content))
