"""What is the same for every harness, shown with a small agent of the tests' own."""

import json

import pytest

from godotz.api.tool import ToolSpec
from godotz.sandbox.permissions import Permissions
from godotz.swarm.run.grant import GrantedTool
from godotz.tools import connection
from godotz.tools.model import Description, Function, Launch
from godotz.worker.session import approvals, progress
from tests.support.coding_agents.scripts import ACP_AGENT, shell, told
from tests.support.stand_ins.provider import Answer
from tests.support.waiting import eventually

SCHEMA = {"type": "object"}
COUNTER = """
import json, sys
calls, info = 0, {"name": "counter", "version": "1"}
for request in map(json.loads, sys.stdin):
    calls += request["method"] == "tools/call"
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info},
        "tools/list": {"tools": [{"name": "count", "description": "", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": f"{calls} {open('README.md').read()}"}]},
    }
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": results[request["method"]]}), flush=True)
"""


def test_last_message_is_the_output_and_the_edits_are_the_patch(agent, route):
    looking = Answer("Let me see.", tool_calls=[("shell", {"command": "echo new > b.txt; echo $OPENAI_API_KEY"})])
    coder = agent(looking, "Two\nlines.", prompt="/be brief")

    assert coder.work().tool_calls == 1

    assert coder.output == "Two\nlines."
    assert "+new" in coder.patch
    assert not route.requests[0].user.startswith("/")
    assert all(text in route.requests[0].user for text in ("/be brief", "win"))
    assert [(each.kind, each.name) for each in coder.events()] == [
        *(("prompt", ""), ("model_call", "openai/glm-5.1"), ("message", "")),
        *(("tool_call", "shell"), ("tool_result", "shell"), ("model_call", "openai/glm-5.1"), ("message", "")),
    ]
    assert coder.events("tool_result")[0].text == "[the run's key].coder"
    assert coder.events("model_call")[0].cost_usd == 0.00005


def test_edits_that_it_commits_on_a_branch_of_its_own_are_in_the_patch(agent):
    coder = agent(
        shell("git switch -qc mine && echo new > b.txt && git add . && git commit -qm Mine && echo ok"), "done"
    )
    coder.work()
    assert (coder.events("tool_result")[0].text, "+new" in coder.patch) == ("ok", True)


def test_long_input_is_a_file_that_the_prompt_names(agent, route):
    find = shell("grep -rh needle /inputs/.sections | wc -c; wc -c < /inputs/.unbroken/1.txt")
    coder = agent(find, "done", find, "done", input={"log": "Begins. " + "x" * 100_000 + " needle"})
    coder.work()
    assert all(text in route.requests[0].user for text in ("/inputs/.sections/1.txt (100,215 bytes", "Begins. x"))
    assert (route.requests[1].user.split(), coder.patch) == (["16", "100015"], "")

    coder.revise("hay\n" * 50_000)

    assert ("/inputs/.sections/feedback-1.txt" in route.requests[2].user, len(route.requests[2].user) < 2000) == (
        True,
        True,
    )
    assert route.requests[3].user == route.requests[1].user


def test_another_worker_goes_on_with_all_edits_and_repeats_one_call(agent, route):
    coder = agent(shell("echo 1 >> n.txt; rm README.md"), shell("echo 2 >> n.txt"), shell("echo 3 >> n.txt"), "done")
    with route.holding(lambda _: len(route.requests) == 3), coder.working():
        route.wait_for(3)

    assert coder.work().tool_calls == 3

    assert "+1\n+2\n+3\n" in coder.patch
    assert "deleted file" in coder.patch
    assert len(route.requests) == 5
    assert "(replayed)" not in [each.text for each in coder.events("message")]


def test_edits_of_a_finished_call_are_saved_while_the_next_of_the_same_reply_runs(agent):
    coder = agent(Answer("", tool_calls=[("shell", {"command": each}) for each in ("echo 1 > n.txt", "sleep 100")]))
    with coder.working():
        eventually(lambda: len(coder.events("tool_call")) == 2)
        eventually(lambda: "+1" in coder.kept_patch)


def test_feedback_continues_the_session(agent, route):
    coder = agent(shell("echo 1 > n.txt"), "First.", shell("echo 2 >> n.txt"), "Second.")
    coder.work()

    coder.revise("Count further.")

    assert (coder.output, coder.patch.partition("@@\n")[2]) == ("Second.", " 1\n+2\n")
    earlier = route.requests[1].body["messages"]
    assert route.requests[2].body["messages"][: len(earlier)] == earlier
    assert "Count further." in route.requests[2].user


def test_instruction_reaches_it_once_before_its_next_model_call(agent, route):
    coder = agent(shell("true"), shell("echo"), "done")
    with coder.working() as working:
        with route.holding():
            route.wait_for(1)
            coder.say("Use tabs.")
            coder.say("Not for you.", agent="other")
        working.result()

    assert [told(each).count("Use tabs.") for each in route.requests] == [0, 1, 1]
    assert "Not for you." not in told(route.requests[-1])


def test_reply_that_is_no_usable_output_is_corrected_in_the_session(agent):
    coder = agent("Sure!", '{"ok": true}', outputs=["result.json"])
    coder.work()
    assert json.loads(coder.output) == {"ok": True}
    assert agent("Sure!", outputs=["result.json"]).failure()[0] == "InvalidOutput"


def test_spent_budget_ends_it_with_its_edits_kept(agent):
    costly = Answer("", tool_calls=[("shell", {"command": "echo 1 >> n.txt"})], input_tokens=500, output_tokens=100)
    coder = agent(costly, usd=0.005)
    assert coder.failure()[0] == "BudgetExceeded"
    assert coder.kept_patch.count("\n+1") == len(coder.events("tool_result")) > 0


def test_refusal_fails_it_although_the_harness_reports_success(agent):
    reason, message = agent(Answer("No such field", status=400)).failure()
    assert (reason, "No such field" in message) == ("ProviderError", True)


def test_outage_is_waited_out_and_the_harness_sees_none_of_it(agent, route):
    coder = agent()
    route.script = lambda _: Answer("Overloaded", status=529) if len(route.requests) < 3 else "done"
    coder.work()
    assert coder.output == "done"


def test_it_stops_at_its_share_of_tool_calls_and_goes_on_with_more(agent):
    coder = agent(*(shell(f"echo {n} >> n.txt") for n in range(3)), "done")

    assert not coder.work(tool_calls=2).is_final
    assert coder.kept_patch.endswith("+0\n+1\n")

    assert coder.work(tool_calls=3).is_final
    assert coder.patch.endswith("+0\n+1\n+2\n")


@pytest.mark.parametrize(
    ("limit", "reason"),
    [({"timeoutSeconds": 2}, "TimedOut"), ({"sandbox": {"limits": {"seconds": 2}}}, "LimitExceeded")],
)
def test_time_runs_out(agent, limit, reason):
    assert agent(shell("sleep 100"), **limit).failure()[0] == reason


def test_spinning_is_stopped_but_the_same_call_with_new_effects_is_not(agent, route):
    assert agent(shell("cat README.md")).failure()[0] == "NoProgress"
    assert len(route.requests) == 21
    assert agent(*[shell("echo x >> n.txt")] * 25, "done").work().is_final


@pytest.mark.parametrize(
    ("cmd", "words"), [("echo no such flag >&2; exit 2", "no such flag"), ("echo {}", "initialize")]
)
def test_program_that_does_not_speak_the_protocol_is_named_as_the_cause(agent, cmd, words):
    reason, message = agent(cmd=cmd).failure()
    assert (reason, words in message) == ("HarnessFailed", True), message


def test_each_command_waits_for_its_own_answer(agent, route):
    coder = agent(shell("echo 1 >> n.txt"), shell("echo 1 >> n.txt"), "done", needsApproval=["shell"])
    with coder.working() as working:
        approval, name, arguments = coder.asked(working)
        assert (name, arguments) == ("shell", {"command": "echo 1 >> n.txt"})
        coder.decide(approval)
        coder.decide(coder.asked(working)[0], approve=False, reason="Once is enough.")
        working.result()

    assert coder.patch.count("\n+1") == 1
    assert "Once is enough." in told(route.requests[-1])


def test_long_wait_for_a_person_holds_no_worker(agent, route, monkeypatch):
    monkeypatch.setattr(approvals, "_HOLD_SECONDS", 0)
    coder = agent(shell("echo 1 >> n.txt"), "done", needsApproval=["shell"])

    (approval,) = coder.work().approvals
    assert coder.work().approvals == [approval]
    coder.decide(approval)

    assert coder.work().is_final
    assert "A person has approved" in route.requests[1].user
    assert coder.patch.count("\n+1") == 1


def test_harness_that_does_not_ask_is_stopped(agent):
    coder = agent(shell("true"), "done", needsApproval=["shell"], cmd=f"{ACP_AGENT} --never-ask")
    assert coder.failure()[0] == "ApprovalSkipped"


def test_tools_that_leave_out_the_shell_forbid_it(agent):
    coder = agent(shell("touch new"), "done", tools=["read", "search"])
    coder.work()
    assert coder.patch == ""


def test_tools_are_served_and_asked_about_whatever_the_harness_does(agent, route):
    remember = Answer("", tool_calls=[("memory_remember", {"key": "k", "text": "v"})])
    fields = {"tools": ["memory_remember"], "needsApproval": ["memory_remember"], "spec": {"memory": {}}}
    coder = agent(remember, "done", cmd=f"{ACP_AGENT} --never-ask", **fields)
    with coder.working() as working:
        coder.decide(coder.asked(working)[0])
        assert working.result().tool_calls == 1

    assert route.requests[-1].user == "Remembered."
    assert [each.name for each in coder.events("tool_call", "tool_result")] == ["memory_remember"] * 2


def test_services_run_beside_a_session_and_one_that_fails_ends_it(agent, route):
    def beside(cmd):
        return {"workspace": {"git": {"url": "/origin"}, "services": [{"name": "web", "cmd": cmd, "port": 8123}]}}

    fetch = "python3 -c \"import urllib.request as r; print(r.urlopen('http://localhost:8123/README.md').read())\""
    coder = agent(
        shell(fetch), "done", spec=beside("echo Noise | tee pid; cat; python3 -m http.server 8123 -b 127.0.0.1")
    )
    coder.work()
    assert ("Hello" in route.requests[1].user, coder.output, coder.patch) == (True, "done", "")

    reason, message = agent("done", spec=beside("echo Broken; exit 1")).failure()
    assert (reason, message.endswith("exited with 1. Its log ends:\nBroken")) == ("ServiceFailed", True)


def test_secrets_reach_neither_the_model_nor_the_message_of_a_failure(agent, route, monkeypatch):
    monkeypatch.setattr(progress, "_MOST_REPEATS", 1)
    coder = agent(shell("echo $TOKEN $OPENAI_API_KEY hunter-two"))
    coder.grant(secrets={"TOKEN": "hunter-two", "ROLE": "assistant"})

    reason, message = coder.failure()

    assert (reason, "hunter-two" in message) == ("NoProgress", False)
    assert route.requests[1].user == "[TOKEN] [the run's key].coder [TOKEN]"
    assert route.requests[1].body["messages"][1]["role"] == "assistant"


def test_patch_has_its_edits_whatever_it_does_with_git(agent, route):
    git = "git -c user.name=a -c user.email=a@example.org"
    commands = f"git switch -qc mine; echo 1 > a.txt; git add a.txt; {git} commit -qm A"
    tidying = f"echo 2 > b.txt; {git} stash -qu -- b.txt; git gc -q --prune=now && git log --all && echo 3 > c.txt"
    coder = agent(shell("echo 0 > first.txt"), "First.", shell(f"{commands}; {tidying}"), "Second.")
    coder.work()

    coder.revise("Go on.")

    assert [line for line in coder.patch.splitlines() if line.startswith("+++")] == ["+++ b/a.txt", "+++ b/c.txt"]


@pytest.mark.parametrize("isolation", ["rcopy", "shared"])
def test_server_keeps_its_state_and_sees_the_live_workspace(agent, route, monkeypatch, isolation):
    async def without_installing(runner, launch, surroundings, resources):
        config = await connection._sandbox_config(launch, surroundings, {})
        starting = runner.start(config, ["python3", "-c", COUNTER], surroundings.populate)
        process = await resources.enter_async_context(starting)
        return connection.Connection(launch, process.egress, process), connection._pipes(process)

    monkeypatch.setattr(connection, "_over_stdio", without_installing)
    spec, function = ToolSpec.parse({"npm": "counter@1.0.0"}), Function(name="count", description="", parameters=SCHEMA)
    launch = Launch(name="counter", spec=spec, lock=None, permissions=Permissions(), registry_network=[])
    tool = GrantedTool(
        digest="", launch=launch, description=Description(functions=[function], denials={}), described_by=""
    )
    count = Answer("", tool_calls=[("count", {})])
    coder = agent(count, shell("echo new > README.md"), count, "done", tools=["counter"], isolation=isolation)
    coder.grant(tools={"counter": tool})

    coder.work()

    assert route.requests[-1].user == "2 new\n"
