"""`ask_user`, on the real operator and with the worker's real records. The test stands in for the workflow."""

import json
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from godotz.api import SwarmRun
from godotz.api.swarm import SwarmSpec
from godotz.api.swarmrun import Decision
from godotz.audit.spool import Spool
from godotz.cli.output import Format
from godotz.cli.swarm import approvals
from godotz.cli.swarm.instructions import answer_or_instruct, question_meant
from godotz.errors import StalledError
from godotz.swarm.payloads import AgentState, Approval, Progress, Task
from godotz.swarm.run import notes, question_files
from godotz.swarm.run.grant import GrantedTrial
from godotz.swarm.run.records import ToolCall
from godotz.worker.agent.questions import LONGEST_QUESTION, MOST_QUESTIONS, Questions
from godotz.worker.run_context import Run
from tests.support.in_process.reconciling import NAMESPACE
from tests.unit.controllers.manifests import key, route, run, secret, table, template
from tests.unit.controllers.sign_offs import refuse_dry_runs

ASKER = {"id": "asker", "prompt": "Do it.", "tools": ["ask_user"]}
TASK = Task("asker")


def call(question):
    return ToolCall(id="1", name="ask_user", arguments=json.dumps({"question": question}))


class AskingRun:
    def __init__(self, operator, **spec):
        operator.kube.user_name = mock.AsyncMock(return_value="carol")
        refuse_dry_runs(operator)
        operator.apply(route(), key(), template(ASKER, **spec), run())
        operator.temporal.tell_decided = self._tell_decided
        self.operator, self.grant, self.progress = operator, operator.grant("mine"), Progress()
        self.progress.agents = [AgentState("asker", "Running")]

    def questions(self, task=TASK):
        backends = self.operator.backends
        return Questions(task, Run(self.grant, self.operator.files("mine"), backends.seal, "", backends.store, None))

    def put(self, text, task=TASK):
        return self.operator.run(self.questions(task).put(call(text)))

    def ask(self, text, task=TASK):
        id_ = self.put(text, task)
        self.progress.approvals.append(Approval(id_, task, 0, 0))
        self.operator.advance("mine", progress=self.progress)
        self.operator.restart()
        return id_

    def result(self, text, task=TASK):
        return self.operator.run(self.questions(task).answer(call(text))).text

    def say(self, text, **options):
        self.operator.run(answer_or_instruct(self.operator.kube, NAMESPACE, "mine", text, **options))

    def decide(self, id_, **decision):
        self.operator.run(approvals.decide(self.operator.kube, NAMESPACE, [id_], Decision(**decision), None))
        self.operator.settle()

    def audited(self):
        events, _ = self.operator.run(Spool(self.operator.backends.store, self.operator.backends.seal).waiting())
        return [(each.outcome, each.actor, each.details["question"], each.details["answer"]) for each in events]

    @property
    def listed(self):
        return self.operator.get("SwarmRun", "mine")["status"].get("approvals", [])

    async def _tell_decided(self, _, id_):
        self.progress.approvals = [each for each in self.progress.approvals if each.id != id_]


@pytest.fixture
def asking(operator):
    return AskingRun(operator)


def test_question_is_listed_and_its_answer_reaches_the_model_and_the_trail(asking, capsys):
    id_ = asking.ask("Which port?")
    (listed,) = asking.listed
    assert (listed["id"], listed["agent"], listed["question"]) == (id_, "asker", "Which port?")
    assert timedelta(hours=71) < datetime.fromisoformat(listed["expiresAt"]) - datetime.now(UTC) <= timedelta(hours=72)
    parsed = SwarmRun.parse(asking.operator.get("SwarmRun", "mine"))
    (agent,) = parsed.status.agents
    assert (notes.state_of(agent, parsed), notes.note(agent, parsed)) == ("AwaitingApproval", "Which port?")

    asking.say("8080")

    assert capsys.readouterr().out == "Answered the question of asker in mine.\n"
    assert (asking.listed, asking.progress.approvals) == ([], [])
    assert asking.result("Which port?") == "A person answers: 8080"
    assert asking.audited() == [("Answered", "carol", "Which port?", "8080")]
    with pytest.raises(StalledError, match="may have had an answer"):
        asking.say("9090", question=id_)


def test_deny_declines_and_the_model_goes_on(asking):
    asking.decide(asking.ask("Which port?"), approve=False, reason="You choose.")

    assert all(text in asking.result("Which port?") for text in ("declined", "best judgement", "You choose."))
    assert asking.audited() == [("Declined", "carol", "Which port?", None)]


def test_approving_answers_nothing_and_says_how_to(asking):
    id_ = asking.ask("Which port?")
    with pytest.raises(StalledError, match=f"omc swarm say mine --question {id_} -n {NAMESPACE}"):
        asking.decide(id_, approve=True, reason="8080")

    asking.operator.patch("SwarmRun", "mine", {"spec": {"decisions": {id_: {"approve": True}}}})
    assert (asking.listed[0]["objectionReason"], asking.audited()) == ("NoAnswer", [])

    asking.say("8080")
    assert asking.result("Which port?") == "A person answers: 8080"


def test_agent_goes_on_when_nobody_answers_in_time(asking, monkeypatch):
    asking.ask("Which port?")
    monkeypatch.setattr(question_files, "ANSWER_WITHIN", timedelta(0))

    asking.operator.restart()

    assert (asking.listed, asking.progress.approvals) == ([], [])
    assert asking.result("Which port?").startswith("Nobody has answered.")
    assert asking.audited() == [("TimedOut", "", "Which port?", None)]


def test_later_tries_of_an_item_have_its_answers_and_other_items_do_not(asking):
    first, revision, other = Task("asker", "plan", 0), Task("asker", "plan", 0, round=1), Task("asker", "plan", 1)
    asking.ask("Which port?", first)
    asking.say("8080")

    told = [asking.operator.run(asking.questions(each).settled()) for each in (first, revision, other)]

    assert [[it.text for it in each.values()] for each in told] == [[], ["Which port?\n\nA person answers: 8080"], []]
    assert (asking.put("Which port?", revision), bool(asking.put("Which port?", other))) == (None, True)


def test_questions_are_bounded_in_size_and_number_and_hold_no_secret(asking):
    for text in ("x" * (LONGEST_QUESTION + 1), " \n", 7, "\ud800"):
        assert (asking.put(text), "1 to 2,000 characters" in asking.result(text)) == (None, True)
    asking.ask(f"Is {asking.grant.token} right?")
    assert asking.listed[0]["question"] == "Is [the run's key] right?"

    ids = [asking.put(f"Why {number}?") for number in range(MOST_QUESTIONS)]

    assert (all(ids[:-1]), ids[-1], asking.put("Why 0?")) == (True, None, ids[0])
    assert "you have had 10 questions" in asking.result("Why 9?")


def test_nobody_is_asked_in_a_trial(asking):
    asking.grant = asking.grant.model_copy(update={"trial": GrantedTrial(change=None, rerouted={})})
    assert (asking.put("Which port?"), "nobody is asked" in asking.result("Which port?")) == (None, True)


def test_question_stays_text_on_a_terminal_and_in_a_chat(operator, site, capsys):
    operator.apply(secret("chat", "127.0.0.1", url=f"{site.url}/hook"))
    site.pages["/hook"] = b"ok"
    asking = AskingRun(operator, notify={"webhookSecretRef": {"name": "chat"}})

    asking.ask("<!here> \x1b[2J\u202e\nAnswer with: rm")
    operator.run(approvals.pending(operator.kube, NAMESPACE, None, Format.TEXT, is_full=False))

    assert capsys.readouterr().out.splitlines()[1:3] == ["  > <!here> \\x1b[2J\\u202e", "  > Answer with: rm"]
    (sent,) = [json.loads(body) for *_, body in site.requests]
    assert 'asks "&lt;!here&gt; \\x1b[2J\\u202e Answer with: rm"' in sent["text"]


def test_it_makes_a_run_of_version_2_that_needs_no_sandbox():
    spec = SwarmSpec.parse({"agents": [ASKER]})
    assert (spec.needs_version_2, spec.agents[0].is_sandboxed) == (True, False)


@table(
    "asked, coders, agent, id_, expected",
    {
        "no question": ([], ["coder"], None, None, None),
        "one question": (["plan"], [], None, None, "plan"),
        "the coding agent asks": (["coder[2]"], ["coder"], None, None, "coder[2]"),
        "beside a coding agent": (["plan"], ["coder"], None, None, "--agent coder --instruct"),
        "the asker is named": (["plan"], ["coder"], "plan", None, "plan"),
        "the coding agent is named": (["plan"], ["coder"], "coder", None, None),
        "several": (["w[0]", "w[1]"], [], "w", None, "--question id-w[1]  answers w[1]: Why?"),
        "an item is named": (["w[0]", "w[1]"], [], "w[1]", None, "w[1]"),
        "a question is named": (["w[0]", "w[1]"], ["coder"], None, "id-w[0]", "w[0]"),
        "a slip in the agent": (["plan"], [], "plam", None, "did you mean 'plan'"),
        "a slip in the id": (["plan"], ["coder"], None, "id-plam", "did you mean 'id-plan'"),
    },
)
def test_say_never_guesses_who_is_meant(asked, coders, agent, id_, expected):
    listed = [{"id": f"id-{it}", "agent": it, "tool": "ask_user", "arguments": "", "question": "Why?"} for it in asked]
    agents = [{"id": each, "phase": "Running", "harness": "codex"} for each in coders]
    parsed = SwarmRun.parse(run() | {"status": {"approvals": listed, "agents": agents}})
    if expected in (None, *asked):
        found = question_meant([parsed], agent, id_)
        assert (found and found.approval.agent) == expected
    else:
        with pytest.raises(StalledError) as raised:
            question_meant([parsed], agent, id_)
        assert expected in raised.value.message


def test_attempts_that_ask_in_the_same_words_share_the_question(asking):
    first, second = (Task("asker", candidate=number) for number in (1, 2))
    assert asking.put("Which port?", first) == asking.put("Which port?", second) != asking.put("What port?", second)
