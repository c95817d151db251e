"""`omc report` against `omc spend`, which sums the gateway's own entries."""

import json

import pytest

from tests.support.coding_agents.programs import fetch_harness
from tests.support.coding_agents.scripted_model import TASK_OF_AGENT, ScriptedModel, harness_named
from tests.support.scripts import review
from tests.support.stand_ins.provider import Answer
from tests.support.waiting import eventually

CALLER = """python3 -c '
import json, os, urllib.request as web
body = json.dumps({"model": "ALIAS", "messages": [{"role": "user", "content": "Hello."}]}).encode()
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
print(web.urlopen(web.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)).status)'"""


def test_each_model_that_answered_has_what_it_was_paid(team, sandbox, shell):
    fetch_harness("codex")
    codex = harness_named("codex")
    for_coder = team.route(model=codex.model, protocols=[codex.protocol])
    for_coder.script = ScriptedModel(codex, codex.shell("echo 1 > n.txt"), "Coded.")
    spare, dear, critic = team.route(model="openai/spare"), team.route(model="openai/dear"), team.claude()
    down, for_command = team.route(model="openai/down", fallbacks=[spare]), team.route(model="openai/called")
    down.script = lambda _: Answer("It is down.", status=503)
    dear.script = lambda _: "A polished text."
    critic.script = lambda request: review(0.9 if "polished" in request.user else 0.5)
    command = {"cmd": CALLER.replace("ALIAS", for_command.alias), "secrets": ["OPENAI_API_KEY"]}
    agents = [
        {"id": "coder", "harness": "codex", "prompt": TASK_OF_AGENT, "model": for_coder.alias},
        {"id": "caller", "model": for_command.alias} | command,
        {"id": "text", "attempts": 2, "escalate": dear.alias},
        {"id": "edit", "deps": ["text"], "role": "critic", "model": critic.alias, "allowSameFamily": True},
    ]

    def omc(*arguments):
        return json.loads(shell.omc(*arguments, "-n", team.namespace, "-o", "json").stdout)

    team.key()
    team.start(down, agents, sandbox=sandbox())

    team.ended()
    eventually(lambda: team.audited("result"))
    rows = omc("report")
    assert {
        (it["harness"], it["route"], it["model"], it["accepted"], it["escalated"]) for it in rows[:2] + rows[3:]
    } == {
        ("cmd", for_command.alias, "openai/called", 1, 0),
        ("codex", for_coder.alias, codex.model, 1, 0),
        ("built-in", down.alias, "openai/spare", 0, 1),
        ("built-in", dear.alias, "openai/dear", 1, 0),
    }
    paid = {it["model"]: it["spentUSD"] for it in omc("spend", "--by", "model")}
    assert {it["model"]: it["spentUSD"] for it in rows} == pytest.approx(paid)
