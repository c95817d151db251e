"""Images, and inputs that do not fit the model's context."""

import base64
import json
import re

import pytest

from tests.support.images import data_url, png
from tests.support.in_process.workspaces import Origin
from tests.support.scripts import asked, review, scripted
from tests.support.stand_ins.provider import Answer
from tests.support.tools import calling

FACTS = [f"FACT-{number}" for number in range(40)]
DOCUMENT = "".join(f"{fact} {'filler ' * 400}\n" for fact in FACTS)
READER = [{"id": "source"}, {"id": "reader", "deps": ["source"]}]


def size(request):
    return sum(len(message.get("content") or "") for message in request.body["messages"])


def keeps_the_facts(request):
    return " ".join(re.findall(r"FACT-\d+", request.user)) + " padding" * 100


def test_input_is_condensed_level_by_level_with_no_part_unread(team, route, shell):
    small = team.route(contextTokens=3000)
    route.script, small.script = lambda request: DOCUMENT, keeps_the_facts

    team.start(route, [READER[0], READER[1] | {"model": small.alias}])

    team.ended()
    assert re.findall(r"FACT-\d+", team.output("reader")) == FACTS
    assert max(map(size, small.requests)) < 9000
    assert all("win" in request.user for request in small.requests)
    assert sum("Notes on part" in request.user for request in small.requests) > 1
    result = shell.omc("swarm", "outputs", "-n", team.namespace, "-o", "json")
    assert "'reader' was too long for its model" in result.stderr
    figures = json.loads(result.stdout)["agents"]["reader"]
    assert figures["condensingCalls"] + 1 == figures["calls"] == len(small.requests)


def test_context_that_is_smaller_than_declared_is_found_from_the_providers_refusal(team, route):
    refusal = Answer("This model's maximum context length is 8192 tokens.", status=400)
    scripted(route, source=[DOCUMENT], reader=lambda r: refusal if size(r) > 30_000 else keeps_the_facts(r))

    team.start(route, READER)

    team.ended()
    assert re.findall(r"FACT-\d+", team.output("reader")) == FACTS


def test_notes_that_are_no_shorter_fail_the_run(team, route):
    small = team.route(contextTokens=10_000)
    route.script, small.script = lambda request: DOCUMENT, lambda request: request.user

    team.start(route, [READER[0], READER[1] | {"model": small.alias}])

    assert team.failure()[0] == "InputTooLarge"


def test_conversation_that_outgrows_the_context_goes_on_from_notes(team, route, sandbox):
    small, steps = team.route(contextTokens=4000), iter(range(4))

    def script(request):
        if "tools" not in request.body:
            return " ".join(dict.fromkeys(re.findall(r"FACT-\d+", request.user))) or "nothing"
        if (step := next(steps, None)) is None:
            return json.dumps(request.body["messages"])
        return Answer("", tool_calls=[("shell", {"command": f"echo FACT-$(({step})); seq 1200"})])

    small.script = script
    team.start(small, [{"id": "only", "tools": ["shell"]}], sandbox=sandbox())

    team.ended()
    assert set(re.findall(r"FACT-\d+", team.output("only"))) == set(FACTS[:4])
    assert max(map(size, small.requests)) < 12_000


def test_images_from_the_input_and_from_a_command_reach_the_model_as_images(team, route, sandbox, shell, tmp_path):
    (tmp_path / "sketch").write_bytes(sketch := png(8, 8))
    plot = {
        "id": "plot",
        "cmd": f"echo {base64.b64encode(png(9, 9)).decode()} | base64 -d > p.png",
        "outputs": ["p.png"],
    }
    team.start(route, [plot, {"id": "viewer", "deps": ["plot"]}], sandbox=sandbox(), input=None)

    shell.omc("swarm", "run", "job", "--file", "sketch=sketch", "-n", team.namespace)

    (request,) = route.requests
    assert request.images == [data_url(sketch), data_url(png(9, 9))]
    assert "p.png from plot" in request.user
    assert "[image]" in shell.omc("swarm", "logs", "--prompts", "-n", team.namespace).stdout


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:1/a.png", data_url(b"no image"), data_url(png(10_000, 10_000))], ids=len
)
def test_image_that_is_huge_or_of_unknown_size_needs_a_budget_for_the_worst_case(team, route, url):
    def status(image):
        messages = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": image}}]}]
        return team.chat(token, route.alias, messages=messages).status_code

    token = team.key(usd=0.05)

    assert (status(url), route.requests) == (429, [])
    assert status(data_url(png(8, 8))) == 200


def test_agent_with_file_tools_finds_a_needle_in_one_enormous_line_and_pays_for_no_notes(
    team, route, sandbox, tmp_path
):
    origin, small = Origin(tmp_path / "app"), team.route(contextTokens=6000)
    origin.push({"README.md": "Hello"})
    haystack = json.dumps([{"id": number, "state": "needle" if number == 7777 else "fine"} for number in range(10_000)])
    scripted(route, source=[haystack], critic=[review(0.5), review(1)])
    small.script = calling(
        ("read", {"path": "/inputs/.sections/2.txt"}),
        ("read", {"path": "/inputs/.sections/2.txt", "first_line": 2, "last_line": 2}),
        ("edit", {"path": "found.txt", "new": "Found."}),
        ("search", {"pattern": "needle", "path": "/inputs/.sections"}),
    )
    finder = {"id": "finder", "deps": ["source"], "model": small.alias, "tools": ["read", "search", "edit"]}
    agents = [READER[0], finder, {"id": "critic", "deps": ["finder"]}]

    team.start(route, agents, sandbox=sandbox(), workspace={"git": {"url": origin.url}}, allowSameFamily=True)

    team.ended()
    assert all(text in small.requests[0].user for text in ("win", "/inputs/.sections/2.txt (", haystack[:100]))
    assert ('{"id": 7777, "state": "needle"}' in team.output("finder"), len(team.output("finder")) < 600) == (
        True,
        True,
    )
    assert f"}},{small.requests[2].user.rstrip()}" in haystack[250:1000]
    assert ["tools" in request.body for request in small.requests] == [True] * 10  # five turns in each of two rounds
    assert re.findall(r"^\+\+\+ (.*)", asked(route, "critic")[-1], re.MULTILINE) == ["b/found.txt"]


def test_file_is_still_named_when_the_turns_have_become_notes(team, route, sandbox):
    small = team.route(contextTokens=4000)
    commands = iter(["seq 4000", "grep -o FACT-39 /inputs/.sections/2.txt"])

    def script(request):
        if "tools" not in request.body:
            return "Notes."
        command = next(commands, None)
        return Answer("", tool_calls=[("shell", {"command": command})]) if command else json.dumps(request.body)

    route.script, small.script = lambda request: DOCUMENT, script
    team.start(route, [READER[0], READER[1] | {"model": small.alias, "tools": ["shell"]}], sandbox=sandbox())

    team.ended()
    _, opening, _, result = json.loads(team.output("reader"))["messages"]
    assert all(text in opening["content"] for text in ("Notes.", "/inputs/.sections/2.txt"))
    assert result["content"] == "FACT-39\n"
