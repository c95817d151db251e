"""A coding agent's session in the log, the outputs, the page and the trace."""

import json
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from godotz.api import SwarmRun
from godotz.audit import bus, traces
from godotz.audit.entries import Entry
from godotz.audit.events import Event
from godotz.cli.swarm.call_view import laid_out
from godotz.cli.swarm.run_log import RunLog
from godotz.clients.object_store import Folder
from godotz.controllers.services import span_details
from godotz.swarm.payloads import Task
from godotz.swarm.run import notes
from godotz.swarm.run.export import export
from godotz.swarm.run.records import Finished
from godotz.swarm.run.session_files import SessionEvent, SessionFiles, UnfinishedEdits
from godotz.web.console.first_views import Views
from tests.unit.controllers.manifests import run, table

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
CODER = Task("coder")
SHELL = {"name": "shell", "call_id": "1"}
TURN = [
    ("prompt", "Fix it.", {}),
    ("model_call", "", {"name": "m", "input_tokens": 1200, "output_tokens": 5, "cost_usd": 0.5, "seconds": 1}),
    ("message", "Let me\nsee.", {}),
    ("tool_call", '{"command": "ls"}', SHELL),
    ("tool_result", "a.txt", SHELL | {"seconds": 2}),
]


class CountingFolder(Folder):
    touched = 0
    """Files read and names listed."""

    async def get(self, path):
        self.touched += 1
        return await super().get(path)

    async def ages(self, prefix, after=""):
        found = await super().ages(prefix, after)
        self.touched += len(found)
        return found


@pytest.fixture
def store(tmp_path):
    return CountingFolder((tmp_path / "store").as_uri())


@pytest.fixture
def files(store):
    return SessionFiles(store, "team/mine/uid")


def status(phase="Running", **fields):
    agents = [{"id": "coder", "phase": phase, "harness": "codex"}]
    return run() | {"status": {"phase": phase, "agents": agents} | fields}


RUNNING = SwarmRun.parse(status())


async def put(files, events, second=1, task=CODER):
    for number, (kind, text, fields) in enumerate(events, second):
        await files.put_event(
            SessionEvent(task=task, at=NOON + timedelta(seconds=number), kind=kind, text=text, **fields)
        )


async def news(log, run=RUNNING):
    return [each async for each in log.news(run)]


async def test_log_tells_a_call_when_it_starts_and_no_text_can_imitate_a_line(files):
    other = {"name": "Fetch\n12:00 coder said", "call_id": "2"}
    await put(
        files,
        [*TURN, ("tool_call", "{}", other), ("message", "a\rb", {}), ("tool_result", "", other | {"is_error": True})],
    )
    await put(files, [("message", "Not mine.", {})], task=Task("coder2"))

    texts, entries = zip(*await news(RunLog(files, "coder", with_prompts=False)), strict=True)

    assert "\n".join(texts).replace("2026-01-01T12:00:", "").splitlines() == [
        "02Z coder on m: 1,200 in, 5 out, $0.50, 1.0 s",
        *("03Z coder said", "  | Let me", "  | see."),
        *("04Z coder runs shell", '  > {"command": "ls"}'),
        *("05Z coder ran shell: 2.0 s", "  | a.txt"),
        *("06Z coder runs Fetch 12:00 coder said", "  > {}"),
        *("07Z coder said", "  | a", "  | b"),
        *("08Z coder ran Fetch 12:00 coder said: 0.0 s, failed", "  > {}"),
    ]
    result = {"agent": "coder", "tool": "shell", "arguments": '{"command": "ls"}', "result": "a.txt", "isError": False}
    assert entries[3].items() >= result.items()
    assert (await news(RunLog(files, "coder", with_prompts=True)))[0][0].endswith("  user> Fix it.")


async def test_following_leaves_earlier_events_alone_and_misses_no_late_one(files, store):
    await put(files, TURN * 40)
    log = RunLog(files, None, with_prompts=True)
    assert len(await news(log)) == 200

    store.touched = 0
    for text, second in (("new", 201), ("slow clock", 195), ("after an outage", 5)):
        await put(files, [("message", text, {})], second, Task("coder", item=1))

    assert [entry["text"] for _, entry in await news(log)] == ["slow clock", "new"]
    assert store.touched < 20
    assert [entry["text"] for _, entry in await news(log, SwarmRun.parse(status("Succeeded")))] == ["after an outage"]


async def test_outputs_of_a_failed_run_have_the_transcript_and_the_patch_so_far(files, tmp_path):
    ending = {
        "type": "Succeeded",
        "status": "False",
        "reason": "BudgetExceeded",
        "message": "",
        "lastTransitionTime": "",
    }
    failed = SwarmRun.parse(status("Failed", startedAt=NOON.isoformat(), conditions=[ending]))
    await put(files, TURN)
    for task, patch in ((replace(CODER, retry=1), "+last"), (CODER, "+first")):
        await files.put_unfinished_edits(UnfinishedEdits(task=task, patch=await files.put_file(patch)))

    coder = (await export(failed, files, tmp_path))["agents"]["coder"]

    assert (coder["transcripts"], coder["unfinishedPatches"]) == (
        ["coder/transcript.jsonl"],
        ["coder/unfinished.patch"],
    )
    transcript = (tmp_path / "coder/transcript.jsonl").read_text().splitlines()
    assert [json.loads(line)["kind"] for line in transcript] == [kind for kind, *_ in TURN]
    assert (tmp_path / "coder/unfinished.patch").read_text() == "+last"
    assert (coder["models"], coder["toolCalls"], coder["seconds"]) == (["m"], 1, 3)
    assert (coder["startedAt"], coder["finishedAt"]) == ("2026-01-01T12:00:01Z", "2026-01-01T12:00:05Z")
    assert notes.how_to_retry(failed).endswith("--budget can raise. Run: omc swarm retry mine -n team")
    assert not notes.how_to_retry(RUNNING)


async def test_transcript_does_not_replace_an_output_of_its_name(files, tmp_path):
    await put(files, TURN)
    await files.put_finished(Finished(task=CODER, outputs={"transcript.jsonl": await files.put_file("mine")}))

    coder = (await export(RUNNING, files, tmp_path))["agents"]["coder"]

    assert ((tmp_path / "coder/transcript.jsonl").read_text(), coder["transcripts"]) == (
        "mine",
        ["coder/.transcript.jsonl"],
    )


async def test_page_has_the_first_prompt_and_the_newest_entries(files):
    views = Views(mock.Mock(get=mock.AsyncMock(return_value=status())), "", lambda _: nullcontext(files))
    await put(files, TURN * 61)
    await views.agent(RUNNING.ref, "coder")
    await put(files, [("message", "Done.", {})], 400)

    (task,) = (await views.agent(RUNNING.ref, "coder"))["tasks"]

    assert (task["prompt"], task["costUSD"]) == ([{"role": "user", "text": "Fix it."}], 30.5)
    assert (task["earlierEntries"], task["transcript"][-1]) == (5, {"title": "said", "text": "Done."})


@pytest.mark.parametrize("captures", [True, False])
async def test_trace_has_a_sessions_text_only_if_content_is_captured(captures, store, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", str(captures))
    details = {"harness": "codex", "text": "private", "arguments": "private", "result": "private"}
    common = {"id": "1", "outcome": "Succeeded", "actor": "coder", "lineage": [("team/mine/uid", "coder")]}
    for kind, subject in (("message", "prompt"), ("message", "message"), ("tool", "shell"), ("tool", "Fetch private")):
        event = Event(kind=kind, subject=subject, details=details, **common)

        (span,) = traces.spans_of(event, await span_details.content_of(event, store, seal=None))

        assert ("private" in str(span)) == captures


async def test_transcript_is_not_published_on_nats():
    jetstream = mock.AsyncMock()
    for kind in ("model", "tool", "message", "run"):
        event = Event(id="1", kind=kind, outcome="Succeeded", subject="s", namespace="team")
        await bus.publish(jetstream, Entry(1, "", event))

    assert [call.args[0] for call in jetstream.publish.call_args_list] == ["godotz.events.team.run.Succeeded"]


@table(
    ("arguments", "lines"),
    {
        "one line": ({"command": "ls"}, None),
        "script": ({"command": "a\nb", "cwd": "/"}, ["command:", "| a", "| b", 'cwd: "/"']),
        "replacement": (
            {"file_path": "a.py", "old_string": "x\ny", "new_string": "x\nz", "replace_all": True},
            [
                'file_path: "a.py"',
                "replace_all: true",
                "old_string -> new_string:",
                "| @@ -1,2 +1,2 @@",
                "|  x",
                "| -y",
                "| +z",
            ],
        ),
        "new file": (
            {"diffs": [{"path": "a", "oldText": None, "newText": "x"}]},
            ['diffs[0].path: "a"', "diffs[0].oldText -> newText:", "| @@ -0,0 +1 @@", "| +x"],
        ),
        "patch": ({"changes": {"a": {"unified_diff": "-x\n+y\n"}}}, ["changes.a.unified_diff:", "| -x", "| +y"]),
    },
)
def test_call_that_waits_is_laid_out_with_every_argument(arguments, lines):
    found = laid_out(json.dumps(arguments))

    assert (found and [line if kind == "name" else f"| {line}" for kind, line in found]) == lines
