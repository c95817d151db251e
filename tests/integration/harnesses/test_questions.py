"""A coding agent asks a person with `ask_user`."""

import asyncio

import pytest

from godotz.swarm.run.records import ApprovalDecision
from godotz.trust.seal import Seal
from godotz.worker.session import approvals
from tests.support.coding_agents.programs import fetch_harness
from tests.support.coding_agents.scripted_model import TASK_OF_AGENT, ScriptedModel, harness_named
from tests.support.coding_agents.scripts import told
from tests.support.in_process.sessions import TASK, CodingAgent
from tests.support.stand_ins.provider import Answer
from tests.support.waiting import eventually

ASK = ("ask_user", {"question": "Which port?"})


def answer(coder, approval):
    decision = ApprovalDecision(approve=True, reason="", answer="8080")
    asyncio.run(coder.files.put_decision(approval.id, decision, Seal(b"k" * 32)))


def test_answer_that_comes_at_once_is_the_calls_result(agent, route, monkeypatch):
    monkeypatch.setattr(approvals, "_QUESTION_HOLD_SECONDS", 600)
    coder = agent(Answer("", tool_calls=[ASK]), "done", tools=["ask_user"])
    with coder.working() as working:
        (approval,) = eventually(lambda: (state := asyncio.run(coder.files.state(TASK))) and state.asked)
        answer(coder, approval)
        assert working.result().is_final

    assert "ask no questions" not in route.requests[0].user
    assert route.requests[1].user == "A person answers: 8080"


@pytest.mark.parametrize(("name", "function"), [("codex", "ask_user"), ("gemini", "godotz_ask_user")])
def test_session_gives_up_its_worker_and_is_told_the_answer_when_it_goes_on(
    name, function, gateway, tmp_path, monkeypatch
):
    monkeypatch.setattr(approvals, "_QUESTION_HOLD_SECONDS", 0)
    fetch_harness(name)
    harness = harness_named(name)
    route = gateway.speaking(harness.protocol, model=harness.model, price=None, maxOutputTokens=None)
    route.script = model = ScriptedModel(
        harness, harness.shell("echo kept > n.txt"), harness.tool(function, ASK[1]), "done"
    )
    coder = CodingAgent(gateway, route, tmp_path, harness=name, prompt=TASK_OF_AGENT, tools=["ask_user"])

    (approval,) = coder.work().approvals
    assert coder.work().approvals == [approval]
    answer(coder, approval)

    assert coder.work().is_final
    assert (len(model.requests), "+kept" in coder.patch) == (3, True)
    assert "Which port?\\n\\nA person answers: 8080" in told(model.requests[-1])
