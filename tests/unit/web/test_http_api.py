"""What the HTTP API refuses before it writes, and how a stream resumes."""

import json
from unittest import mock

import httpx
import pytest

from godotz.runs.transcript import Item, Skip
from godotz.web.app import create_app
from godotz.web.caller import Caller
from godotz.web.live.watches import Watches
from godotz.web.rest.event_ids import Progress
from tests.unit.web.stored_runs import ScriptedKube, stored

SCHEMA = {"type": "object", "required": ["goal"], "properties": {"goal": {"type": "string"}, "tags": {"type": "array"}}}
SCHEMA["properties"]["tags"]["items"] = {"type": "string"}
SWARM = {"metadata": {"name": "job"}, "spec": {"agents": [{"id": "a", "prompt": "Go."}], "inputSchema": SCHEMA}}
START = "swarms/job/runs"


@pytest.fixture(scope="module")
def app():
    return create_app(mock.Mock())


@pytest.fixture
def kube():
    async def get(ref):
        return {"job": SWARM, "mine": stored("mine", phase="Failed")}.get(ref.name)

    kube = mock.AsyncMock(get=get)
    kube.user_name.return_value = "carol"
    kube.merge.return_value = kube.create.return_value = stored("mine")
    return kube


@pytest.fixture
async def http(app, kube):
    async def with_state(scope, receive, send):
        await app(scope | {"state": {"watches": Watches()}}, receive, send)

    app.state.callers.of = mock.AsyncMock(return_value=Caller(kube, "carol", "key", mock.Mock()))
    transport = httpx.ASGITransport(with_state)
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1/api/v1/namespaces/a") as client:
        yield client


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        (START, "{", "body"),
        (START, "[]", "body"),
        (START, {"input": "win"}, "input"),
        (START, {"inputs": {}}, "inputs"),
        (START, {}, "input.goal"),
        (START, {"input": {"goal": "win", "tags": ["a", 1]}}, "input.tags[1]"),
        (START, {"input": {"goal": "\ud800"}}, "input.goal"),
        (START, {"input": {"\ud800": 1}}, "input"),
        (START, {"input": {"n": [2**64]}}, "input.n[0]"),
        (START, '{"input": {"n": NaN}}', "input.n"),
        (START, '{"input": {"n": ' + "[" * 70 + "]" * 70 + "}}", "input.n"),
        pytest.param(START, {"input": {"goal": "x" * 1_500_000}}, "input", id="large"),
        (START, {"ttlSecondsAfterFinished": -1}, "ttlSecondsAfterFinished"),
        ("swarms/Job/runs", {}, "name"),
        ("runs/mine/retry", {"budget": {"usd": "much"}}, "budget.usd"),
        ("runs/mine/approvals/x", {"approve": "false"}, "approve"),
        ("runs/mine/approvals/x", {"approve": True, "by": "alice"}, "by"),
        ("runs/mine/instructions", {"text": " "}, "text"),
        ("runs/mine/instructions", {"text": "\ud800"}, "text"),
        ("runs/mine/pause", {"reason": "x" * 501}, "reason"),
        ("runs?limit=0", None, "limit"),
        ("runs?cursor=x", None, "cursor"),
        ("runs?phase=Done", None, "phase.0"),
        ("runs?status=Failed", None, "status"),
        ("runs?since=2026", None, "since"),
    ],
)
async def test_bad_input_is_refused_with_its_field_before_any_write(http, kube, path, body, field):
    content = json.dumps(body) if isinstance(body, dict) else body
    answer = await http.request("GET" if body is None else "POST", path, content=content)

    assert (answer.status_code, [each["field"] for each in answer.json()["fields"]]) == (422, [field])
    assert not kube.create.called
    assert all(call.kwargs["dry_run"] for call in kube.merge.call_args_list)


@pytest.mark.parametrize(("headers", "status"), [({}, 201), ({"Origin": "http://127.0.0.1"}, 422)])
async def test_body_is_json_whatever_curl_calls_it_but_not_in_a_browsers_form(http, headers, status):
    headers = headers | {"Content-Type": "application/x-www-form-urlencoded"}
    assert (await http.post(START, content='{"input": {"goal": "win"}}', headers=headers)).status_code == status


async def test_instruction_goes_to_the_coding_agent_in_the_callers_name(http, kube):
    run = stored("mine")
    run["status"]["agents"] = [{"id": "coder", "harness": "codex", "phase": "Running"}]

    async def merge(ref, patch, dry_run=False):
        run["spec"] |= patch.get("spec", {})
        run["status"]["instructions"] = [{"id": key, "accepted": True} for key in run["spec"].get("instructions", ())]
        return run

    scripted = ScriptedKube(run, may_list=[])
    kube.merge, kube.get, kube.pages = merge, scripted.get, scripted.pages

    told = (await http.post("runs/mine/instructions", json={"text": "Hurry."})).json()

    assert told["accepted"]
    assert run["spec"]["instructions"] == {told["id"]: {"agent": "coder", "text": "Hurry.", "by": "carol"}}


async def test_missing_swarm_makes_no_run(http, kube):
    assert ((await http.post("swarms/gone/runs")).status_code, kube.create.called) == (404, False)


async def test_idempotency_keys_of_two_users_do_not_meet(http, kube):
    for user in ("carol", "dave", "carol"):
        kube.user_name.return_value = user
        await http.post(START, json={"input": {"goal": "win"}}, headers={"Idempotency-Key": "1"})

    first, second, third = (call.args[0]["metadata"]["name"] for call in kube.create.call_args_list)
    assert first == third != second


@pytest.mark.parametrize(
    ("sent", "stored_now", "sent_next"),
    [
        ("", "1 2", "1 2"),
        ("1 2", "1 2 3 a", "3 a"),
        ("2 1 b", "1 2 3 b", "3"),
        ("1 3 b", "1 2 3 b", "1 2 3"),
        ("1 b", "1 a b", "a b"),
    ],
)
def test_resumed_transcript_loses_no_entry_that_was_stored_late(sent, stored_now, sent_next):
    def items(ids):
        return [Item(each, Skip("agent", "why") if each.isalpha() else None) for each in ids.split()]

    progress = Progress.of("")
    for item in items(sent):
        progress.add(item)

    assert Progress.of(str(progress)).resume(items(stored_now)) == items(sent_next)
