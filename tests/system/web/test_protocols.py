"""Other agents call a Swarm, with the clients that their makers publish."""

# ruff: noqa: F811

import base64
import json
import re
import sys

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult

from godotz.common.settings import Setting
from tests.support.stand_ins.provider import Answer
from tests.support.waiting import eventually
from tests.support.web.clients import converse
from tests.support.web.clients.claude_code import run_with_omc_mcp
from tests.support.web.server import callers, server, serving  # noqa: F401

SCHEMA = {"type": "object", "required": ["topic"], "properties": {"topic": {"type": "string"}}}
ESSAY = "Owls hunt at night."


@pytest.fixture
def expose(team, route):
    """Applies the Swarm `job`. By default it writes an essay and then waits for a sign-off."""

    def apply(agents=None, name="job", signed=False, **spec):
        ship = {"id": "ship", "prompt": None, "deps": ["write"]}
        ship["approval"] = {"message": "Ship {{input.topic}}?", "signed": signed}
        spec = {"input": None, "expose": True, "description": "Writes essays.", "inputSchema": SCHEMA} | spec
        team.start(route, agents or [{"id": "write"}, ship], name=name, **spec)
        team.cluster.wait("Swarm", name)

    route.script = lambda _: Answer(ESSAY)
    return apply


def runs_by_topic(cluster):
    runs = cluster.list("SwarmRun")
    by_topic = {run["spec"]["input"]["topic"]: run for run in runs}
    assert len(by_topic) == len(runs), "a run was started twice"
    return by_topic


def answers_in(run):
    return [(each["approve"], each["by"].rpartition(":")[2]) for each in run["spec"].get("decisions", {}).values()]


def over_http(url, token, **options):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=240, trust_env=False)
    return Client(streamable_http_client(url, http_client=http), **options)


def test_typescript_mcp_client_runs_answers_and_cancels_across_two_replicas(expose, server, callers, cluster, stack):
    expose()
    expose(name="hidden", expose=False)

    with serving(stack) as other:
        replicas = [server.url, other.url]
        seen = converse("mcp.js", replicas=replicas, path=f"/mcp/{cluster.namespace}", token=callers.team)

    assert [tool["name"] for tool in seen["tools"]] == ["job", "run_status", "run_result", "run_cancel"]
    assert (seen["tools"][0]["description"], seen["tools"][0]["inputSchema"]) == ("Writes essays.", SCHEMA)
    assert (seen["hidden"]["isError"], seen["invalid"]["isError"]) == (True, True)
    assert "input.topic" in seen["invalid"]["content"][0]["text"]
    runs = runs_by_topic(cluster)
    names = {each["structuredContent"]["run"] for each in [*seen["started"], seen["waiting"], seen["result"]]}
    assert names == {runs["owls"]["metadata"]["name"]}
    assert "omc swarm approve" in seen["waiting"]["content"][0]["text"]
    (form,) = seen["forms"]
    assert ("> Ship owls?" in form["message"], f"> {ESSAY}" in form["message"]) == (True, True)
    assert answers_in(runs["owls"]) == [(True, "team")]
    assert ESSAY in seen["result"]["content"][0]["text"]
    assert [each["progress"] for each in seen["progress"]][:2] == [1, 2]
    assert seen["status"]["structuredContent"]["phase"] == "Succeeded"
    assert answers_in(cluster.wait("SwarmRun", runs["bats"]["metadata"]["name"], "Cancelled")) == []


async def test_stateless_mcp_asks_for_a_childs_tool_call_and_reports_a_denied_sign_off(
    expose, server, callers, cluster, route, sandbox
):
    call = Answer("", tool_calls=[("shell", {"command": "echo hoot"})])
    route.script = lambda request: Answer(ESSAY) if request.body["messages"][-1]["role"] == "tool" else call
    name = sandbox()
    expose([{"id": "look", "tools": ["shell"], "needsApproval": ["shell"]}], name="child", expose=False, sandbox=name)
    ship = {"id": "ship", "prompt": None, "deps": ["write"], "approval": {}}
    expose([{"id": "write", "swarm": "child"}, ship], sandbox=name)
    forms = []
    replies = [None, {"approve": True}, {"approve": False, "reason": "Too short."}]

    async def person(_, params):
        forms.append(params.message)
        reply = replies.pop(0)
        return ElicitResult(action="accept" if reply else "decline", content=reply)

    url = f"{server.url}/mcp/{cluster.namespace}?wait=200"
    async with over_http(url, callers.team, mode="2026-07-28", elicitation_callback=person) as client:
        declined = (await client.call_tool("job", {"topic": "owls"})).structured_content
        result = await client.call_tool("run_result", {"run": declined["run"]})

    assert [each["tool"] for each in declined["approvals"]] == ["shell"]
    assert ("would call shell" in forms[0], "echo hoot" in forms[0], len(forms)) == (True, True, 3)
    assert (result.is_error, result.structured_content["reason"]) == (True, "Denied")
    assert "Too short." in result.content[0].text
    assert sorted(each for run in cluster.list("SwarmRun") for each in answers_in(run)) == [
        (False, "team"),
        (True, "team"),
    ]


async def test_omc_mcp_asks_an_older_client_and_gives_large_and_binary_outputs_in_pieces(
    expose, cluster, shell, sandbox
):
    cmd = "seq 20000 > long.txt; printf '\\211PNG\\0' > plot.png"
    write = {"id": "write", "cmd": cmd, "outputs": ["long.txt", "plot.png"]}
    expose([write, {"id": "ship", "prompt": None, "deps": ["write"], "approval": {}}], sandbox=sandbox())
    arguments = ["-m", "godotz", "mcp", "-n", cluster.namespace, "--wait", "200"]
    environment = {str(name): value for name, value in shell.environment.items() if name != Setting.STORE_URL}
    program = StdioServerParameters(command=sys.executable, args=arguments, env=environment)

    impatience = anyio.CancelScope()

    async def person(_, params):
        if "bats" in params.message:
            impatience.cancel()
            return ElicitResult(action="cancel")
        return ElicitResult(action="accept", content={"approve": True})

    async with Client(program, mode="legacy", elicitation_callback=person) as client:
        result = (await client.call_tool("job", {"topic": "owls"})).structured_content
        piece = next(each for each in result["outputs"] if each["path"] == "write/long.txt")
        text = piece["text"]
        while "nextOffset" in piece:
            wanted = {"run": result["run"], "output": piece["path"], "offset": piece["nextOffset"]}
            piece = (await client.call_tool("run_result", wanted)).structured_content
            text += piece["text"]
        plot = await client.call_tool("run_result", {"run": result["run"], "output": "write/plot.png"})
        with impatience:
            await client.call_tool("job", {"topic": "bats"})
        await anyio.to_thread.run_sync(eventually, lambda: runs_by_topic(cluster)["bats"]["spec"].get("cancel"))

    assert text.split() == [str(number) for number in range(1, 20001)]
    assert (plot.content[1].mime_type, base64.b64decode(plot.content[1].data)) == ("image/png", b"\x89PNG\0")


def test_claude_code_runs_a_swarm_and_reads_its_result(expose, cluster, provider, shell):
    expose([{"id": "write"}], ttlSecondsAfterFinished=0)
    model = provider.endpoint()

    def script(request):
        conversation = json.dumps(request.body["messages"])
        if ESSAY in conversation:
            return Answer(f"The swarm says: {ESSAY}")
        if "mcp__godotz__job" not in json.dumps(request.body.get("tools", [])):
            return Answer("I have no such tool.")
        if started := re.search(r"job-[0-9a-f]{16}", conversation):
            call = ("mcp__godotz__run_result", {"run": started[0]})
        else:
            call = ("mcp__godotz__job", {"topic": "owls"})
        return Answer("", tool_calls=[call], id_infix=str(len(conversation)))

    model.script = script

    printed = run_with_omc_mcp(model.root, "Get an essay on owls.", ["-n", cluster.namespace], shell.environment)

    assert f"The swarm says: {ESSAY}" in printed
    assert runs_by_topic(cluster)["owls"]["status"]["phase"] == "Succeeded"


def test_typescript_a2a_client_runs_answers_and_cancels(expose, server, callers, cluster):
    expose()

    seen = converse("a2a.js", url=f"{server.url}/a2a/{cluster.namespace}/job", token=callers.team)

    runs = runs_by_topic(cluster)
    name = runs["owls"]["metadata"]["name"]
    assert (seen["card"]["name"], seen["card"]["description"]) == ("job", "Writes essays.")
    assert (seen["asked"][0]["task"]["id"], seen["repeated"]["id"], seen["listed"]) == (name, name, [name])
    (asked,) = seen["asked"][-1].values()
    assert "Ship owls?" in asked["status"]["message"]["parts"][0]["text"]
    waiting = [each["status"]["state"] for each in (asked, seen["repeated"], seen["afterWords"])]
    assert waiting == ["TASK_STATE_INPUT_REQUIRED"] * 3
    (ended,) = seen["answered"][-1].values()
    done = [each["status"]["state"] for each in (ended, seen["answeredAgain"], seen["task"])]
    assert done == ["TASK_STATE_COMPLETED"] * 3
    assert ESSAY in json.dumps(seen["answered"])
    assert answers_in(runs["owls"]) == [(True, "team")]
    essay, approval = (each["parts"][0] for each in seen["task"]["artifacts"])
    assert (essay["text"], seen["task"]["contextId"]) == (ESSAY, "talk")
    assert server.client(callers.team).get(approval["url"]).json()["approved"] is True
    assert ("NotCancelable" in seen["tooLate"], "NotFound" in seen["unknown"]) == (True, True)
    assert "input.topic" in seen["invalid"]
    assert (seen["cancelled"]["status"]["state"], runs["bats"]["spec"]["cancel"]) == ("TASK_STATE_CANCELED", True)


def test_typescript_ag_ui_client_is_interrupted_and_resumes(expose, server, callers, cluster):
    expose()

    seen = converse("ag_ui.js", url=f"{server.url}/ag-ui/{cluster.namespace}/job", token=callers.team)

    runs = runs_by_topic(cluster)
    assert "Ship owls?" in seen["approved"]["asked"][-1]["outcome"]["interrupts"][0]["message"]
    assert [each["content"] for each in seen["messages"]] == ["owls", ESSAY]
    assert seen["repeated"][-1]["result"]["run"] == runs["owls"]["metadata"]["name"]
    assert seen["approved"]["state"]["godotz"]["phase"] == "Succeeded"
    error = seen["denied"]["resumed"][-1]
    assert (error["type"], error["code"], "Too dark." in error["message"]) == ("RUN_ERROR", "Denied", True)
    assert seen["abandoned"]["resumed"][-1]["outcome"] == {"type": "cancelled"}
    assert [answers_in(runs[topic]) for topic in ("owls", "bats", "cats")] == [[(True, "team")], [(False, "team")], []]


async def test_callers_have_only_their_own_rights_and_no_key_for_a_signed_sign_off(expose, server, callers, cluster):
    expose(signed=True)
    expose(name="hidden", expose=False)
    mcp, a2a, ag_ui = (f"/{protocol}/{cluster.namespace}" for protocol in ("mcp", "a2a", "ag-ui"))
    chat = {"threadId": "t", "runId": "r", "messages": [{"id": "u", "role": "user", "content": "owls"}]}

    def rpc(token, method, version="1.0", **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return server.client(token).post(f"{a2a}/job", json=body, headers={"A2A-Version": version})

    def send(token, part, **message):
        return rpc(token, "SendMessage", message={"messageId": "m", "role": "ROLE_USER", "parts": [part]} | message)

    async def unexpected(*_):
        raise AssertionError("a form cannot sign")

    for token, status in ((None, 401), (callers.stranger, 403), (callers.viewer, 403)):
        assert send(token, {"text": "owls"}).status_code == status
        assert server.client(token).post(f"{ag_ui}/job", json=chat).status_code == status
    assert server.client().post(mcp, json={}).status_code == 401
    assert server.client(callers.team).get(f"{a2a}/hidden/.well-known/agent-card.json").status_code == 404
    assert cluster.list("SwarmRun") == []

    with server.client(callers.team).stream("POST", f"{ag_ui}/job", json=chat) as dropped:
        assert "RUN_STARTED" in next(dropped.iter_lines())
    name = runs_by_topic(cluster)["owls"]["metadata"]["name"]
    (approval,) = cluster.wait("SwarmRun", name, "AwaitingApproval")["status"]["approvals"]

    refusal = send(callers.team, {"data": {"id": approval["id"], "approve": True}}, taskId=name).json()["error"]
    assert "--key KEY" in refusal["message"]
    assert rpc(callers.viewer, "tasks/get", "0.3", id=name).json()["result"]["status"]["state"] == "input-required"
    assert rpc(callers.viewer, "CancelTask", id=name).status_code == 403
    for token in (callers.viewer, callers.stranger):
        async with over_http(f"{server.url}{mcp}", token, mode="2026-07-28") as client:
            assert (await client.call_tool("run_cancel", {"run": name})).structured_content["reason"] == "Forbidden"
    url = f"{server.url}{mcp}?wait=0"
    async with over_http(url, callers.team, mode="2026-07-28", elicitation_callback=unexpected) as client:
        assert "--key KEY" in (await client.call_tool("run_result", {"run": name})).content[0].text
        assert not {"cancel", "decisions"} & cluster.get("SwarmRun", name)["spec"].keys()
        await client.call_tool("run_cancel", {"run": name})
    eventually(lambda: cluster.get("SwarmRun", name)["status"]["phase"] == "Cancelled")
    assert (
        '"cancelled"'
        in server.client(callers.team).post(f"{ag_ui}/job", json=chat | {"forwardedProps": {"cancel": True}}).text
    )
