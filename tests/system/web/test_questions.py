"""An agent asks a person with `ask_user`, who answers from wherever they are."""

# ruff: noqa: F811

import json

from mcp_types import ElicitResult

from tests.support.tools import calling
from tests.support.waiting import eventually
from tests.support.web.server import callers, server  # noqa: F401
from tests.system.web.test_protocols import over_http

ASKER = {"id": "asker", "tools": ["ask_user"]}


def asking(*questions):
    return calling(*(("ask_user", {"question": each}) for each in questions))


def asked(cluster, text):
    """The run that lists the question, and the question's id."""

    def found():
        listed = (
            (run, each) for run in cluster.list("SwarmRun") for each in run.get("status", {}).get("approvals", ())
        )
        return next(((run["metadata"]["name"], each["id"]) for run, each in listed if each["question"] == text), None)

    return eventually(found)


def test_childs_question_outlasts_the_worker_and_the_operator_and_say_answers_it(team, cluster, route, stack, shell):
    route.script = asking("Which port?")
    team.start(route, [ASKER], name="child", input=None)
    team.start(route, [{"id": "caller", "swarm": "child"}])
    asked(cluster, "Which port?")
    stack.kill("worker")
    stack.kill("operator")

    assert "  > Which port?" in shell.omc("swarm", "approvals", "job", "-n", team.namespace).stdout
    shell.omc("swarm", "say", "job", "8080", "-n", team.namespace)

    team.ended()
    assert (team.output("caller"), len(route.requests)) == ("A person answers: 8080", 2)
    (event,) = eventually(lambda: team.audited("approval"))
    me = shell.kubectl("auth", "whoami", "-o", "jsonpath={.status.userInfo.username}").stdout
    assert (event["outcome"], event["actor"], event["details"]["answer"]) == ("Answered", me, "8080")


async def test_each_protocol_shows_a_question_and_takes_its_answer(team, cluster, route, server, callers):
    route.script = asking("A2A?", "REST?", "AG-UI?", "MCP?")
    team.start(route, [ASKER], input=None, expose=True)
    cluster.wait("Swarm", "job")
    client, namespace = server.client(callers.team), cluster.namespace

    def a2a(text, message_id, **ids):
        message = {"messageId": message_id, "role": "ROLE_USER", "parts": [{"text": text}]} | ids
        body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
        answer = client.post(f"{server.url}/a2a/{namespace}/job", json=body, headers={"A2A-Version": "1.0"})
        return answer.json()["result"]["task"]["status"]

    def ag_ui(**fields):
        body = {"threadId": "t", "runId": "r", "messages": [], "tools": [], "context": [], "forwardedProps": {}}
        lines = client.post(f"{server.url}/ag-ui/{namespace}/job", json=body | fields).text.splitlines()
        return [json.loads(line[5:]) for line in lines if line.startswith("data:")][-1]["outcome"]["interrupts"][0]

    a2a("Begin.", "m1")
    run, _ = asked(cluster, "A2A?")
    a2a("one", "m2", taskId=run)
    _, id_ = asked(cluster, "REST?")
    repeated = a2a("one", "m2", taskId=run)
    assert (repeated["state"], "> REST?" in repeated["message"]["parts"][0]["text"]) == (
        "TASK_STATE_INPUT_REQUIRED",
        True,
    )

    url = f"{server.url}/api/v1/namespaces/{namespace}/runs/{run}/approvals/{id_}"
    assert [client.get(url).json()[field] for field in ("kind", "question")] == ["Question", "REST?"]
    bare = client.post(url, json={"approve": True})
    assert (bare.is_client_error, "in words" in bare.text) == (True, True)
    client.post(url, json={"answer": "two"}).raise_for_status()

    _, id_ = asked(cluster, "AG-UI?")
    resume = [{"interruptId": f"{run}/{id_}", "status": "resolved"}]
    interrupt = ag_ui(resume=resume)
    assert (interrupt["reason"], interrupt["responseSchema"]["required"]) == ("input_required", ["answer"])
    ag_ui(resume=[resume[0] | {"payload": {"answer": "three"}}])

    async def person(_, params):
        assert ("> MCP?" in params.message, params.requested_schema["required"]) == (True, ["answer"])
        return ElicitResult(action="accept", content={"answer": "four"})

    asked(cluster, "MCP?")
    url = f"{server.url}/mcp/{namespace}?wait=200"
    async with over_http(url, callers.team, mode="2026-07-28", elicitation_callback=person) as mcp:
        assert (await mcp.call_tool("run_result", {"run": run})).structured_content["phase"] == "Succeeded"
    results = [each["content"] for each in route.requests[-1].body["messages"] if each["role"] == "tool"]
    assert results == [f"A person answers: {each}" for each in ("one", "two", "three", "four")]
