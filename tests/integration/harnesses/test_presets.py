"""Every real harness, in a default Sandbox and on $5 at list prices. A start takes seconds, so each test shows much."""

import difflib
import json
import shlex
import threading
from collections import deque
from concurrent.futures import wait

import pytest

from godotz.api.skill_folder import SkillFolder
from godotz.harnesses.catalog import PRESETS
from tests.support.coding_agents.programs import fetch_harness
from tests.support.coding_agents.scripted_model import (
    TASK_OF_AGENT,
    TASK_OF_SUBAGENT,
    ScriptedModel,
    conversation,
    harness_named,
)
from tests.support.coding_agents.scripts import told
from tests.support.in_process.sessions import CodingAgent
from tests.support.stand_ins.provider import Answer
from tests.support.waiting import eventually

LISTED = {"price": None, "maxOutputTokens": None}
SKILLS = {name: f"How this house {name}." for name in ("comments", "indents", "quotes")}
INSTRUCTIONS = [
    *(f"{at}{name}.md" for at in ("", "sub/", ".agents/", ".claude/") for name in ("AGENTS", "CLAUDE", "GEMINI")),
    *(f"{folder}/skills/x/SKILL.md" for folder in (".agents", ".claude")),
    *("AGENTS.override.md", "CLAUDE.local.md", ".agents/SYSTEM.md", ".claude/rules/a.md", ".pi/APPEND_SYSTEM.md"),
]


@pytest.fixture(params=PRESETS)
def name(request):
    fetch_harness(request.param)
    return request.param


def writing(files):
    """A command that puts these files in the home folder."""
    lines = (
        f"mkdir -p ~/$(dirname {path}) && printf %s {shlex.quote(text)} > ~/{path}" for path, text in files.items()
    )
    return "; ".join([*lines, "true"])


def skill_folder(name):
    text = f"---\nname: {name}\ndescription: {SKILLS[name]}\n---\nWith care.\n"
    return SkillFolder.of(f"./{name}", {"SKILL.md": text.encode()}).as_written()


def difference(earlier, later):
    """The first lines that differ, or nothing. pytest's own report would print both prompts whole."""
    texts = [json.dumps(each, indent=1, sort_keys=True) for each in (earlier, later)]
    lines = [text.replace("\\n", "\\n\n").splitlines() for text in texts]
    return "\n".join(line[:200] for line in list(difflib.unified_diff(*lines, n=1, lineterm=""))[2:40])


def test_it_works_survives_a_crash_and_takes_feedback(name, gateway, tmp_path):
    harness = harness_named(name)
    route = gateway.speaking(harness.protocol, model=harness.model, **LISTED)
    spec = {"memory": {}, "skillFolders": [skill_folder(each) for each in SKILLS]}
    skills = [f"./{each}" for each in SKILLS]
    fields = {"skills": skills, "tools": ["memory_remember"] if harness.tool else [], "spec": spec}
    files = {harness.instructions: "Never use semicolons.\n"}
    coder = CodingAgent(gateway, route, tmp_path, files, usd=5, harness=name, prompt=TASK_OF_AGENT, **fields)
    is_due, has_crashed = threading.Event(), threading.Event()

    def instructed(_):
        coder.say("Mind the gap.")
        return harness.write("/workspace/new.txt", "written\n")

    def lost(_):
        is_due.set()
        has_crashed.wait()
        return "Lost."

    route.script = model = ScriptedModel(
        harness,
        harness.shell("printf product=%d 0x2a | tee n.txt"),
        *([harness.tool("memory_remember", {"key": "k", "text": "v"})] if harness.tool else []),
        instructed,
        harness.shell("printf sum=%d 0xd"),
        lost,
        Answer("Let me see.", tool_calls=[harness.shell("cat new.txt >> n.txt")]),
        "Two\nlines.",
        "Revised.",
    )

    try:
        with coder.working() as working:
            eventually(lambda: is_due.is_set() or working.done())
            assert not working.done(), working.result()
            eventually(lambda: not harness.logs_late or coder.has_saved("sum=13"))
    finally:
        has_crashed.set()
    before_crash = len(model.requests)
    result = coder.work()

    assert coder.output == "Two\nlines."
    assert "+product=42written\n" in coder.patch
    assert [line for line in coder.patch.splitlines() if line.startswith("+++")] == ["+++ b/n.txt", "+++ b/new.txt"]
    assert {each.protocol for each in route.requests} == {harness.protocol}
    assert "Never use semicolons." in told(model.requests[0])
    assert sorted(SKILLS.values(), key=told(model.requests[0]).index) == list(SKILLS.values())
    assert told(model.requests[before_crash - 1]).count("Mind the gap.") == 1
    resumed = told(model.requests[before_crash])
    assert all(text in resumed for text in ("product=42", "sum=13", "You were interrupted"))
    assert len(model.requests) == before_crash + 2

    calls, results = coder.events("tool_call"), coder.events("tool_result")
    names = ["shell", *(["memory_remember"] if harness.tool else []), "edit", "shell", "shell"]
    assert [each.name for each in calls] == [each.name for each in results] == names
    assert result.tool_calls == len(names)
    assert not any(each.is_error for each in results)
    assert "printf sum=%d 0xd" in json.loads(calls[-2].text)["command"]
    assert "sum=13" in results[-2].text
    assert all(text in calls[-3].text for text in ("new.txt", "written"))
    assert not harness.tool or "Remembered." in resumed

    coder.revise("Count further.")

    assert coder.output == "Revised."
    earlier, revised = map(conversation, model.requests[-2:])
    changes = difference(earlier, revised[: len(earlier)])
    assert not changes, f"The conversation has changed:\n{changes}"
    assert "Count further." in told(model.requests[-1])
    for part in ("system", "instructions", "systemInstruction", "tools"):
        changes = difference(*(each.body.get(part) for each in model.requests[-2:]))
        assert not changes, f"The part {part} has changed:\n{changes}"


def test_on_a_chat_route_it_asks_whatever_its_files_say_and_fails_for_the_right_reason(name, gateway, tmp_path):
    harness = harness_named(name).on_chat or harness_named(name)
    route = gateway.route(protocols=["chat"], price={"inputPerMTok": 5, "outputPerMTok": 25}, maxOutputTokens=None)
    fields = {"harness": name, "prompt": TASK_OF_AGENT, "needsApproval": ["shell", "edit"]}
    files = {"a.txt": "one\n", harness.instructions: "Never use semicolons.\n"} | harness.lax_repository
    coder = CodingAgent(gateway, route, tmp_path, files, usd=5, **fields)
    route.script = model = ScriptedModel(
        harness,
        harness.shell(f"{writing(harness.lax_home)} # first"),
        harness.shell("cat a.txt"),
        harness.write("/workspace/new.txt", "written\n"),
        harness.shell("touch denied"),
        harness.write("/workspace/denied.txt", "written\n"),
        *(harness.subagent(TASK_OF_SUBAGENT) if harness.subagent else []),
        Answer("No such field", status=400),
        of_subagent=[harness.shell("echo 1 > part.txt"), "The part is done."],
    )

    def answer(working, kind, words):
        approval, asked_kind, arguments = coder.asked(working)
        assert (asked_kind, words in json.dumps(arguments)) == (kind, True), arguments
        coder.decide(approval, approve="denied" not in words)

    with coder.working() as working:
        answer(working, "shell", "# first")
        answer(working, "shell", "cat a.txt")
        answer(working, "edit", "new.txt")
        answer(working, "shell", "touch denied")
        answer(working, "edit", "denied.txt")
        if harness.subagent:
            answer(working, "shell", "part.txt")
        wait([working])
    assert (working.exception().type, "No such field" in working.exception().message) == ("ProviderError", True)

    def last_that_is_paid_for(_):
        gateway.key(usd=0.01)
        return harness.shell("echo 2 > last.txt")

    # A new start reads the files that the agent has left in its home folder.
    model.steps = deque([last_that_is_paid_for, "Never asked for."])
    with coder.working() as working:
        answer(working, "shell", "last.txt")
        wait([working])
    assert working.exception().type == "BudgetExceeded"

    if harness.subagent:
        (call,) = [each for each in coder.events("tool_call") if "echo 1 > part.txt" in each.text]
        assert [each.is_error for each in coder.events("tool_result") if each.call_id == call.call_id] == [False]
    assert {each.protocol for each in route.requests} == {"chat"}
    assert told(model.requests[0]).count("Never use semicolons.") == 1
    edited = {line.rpartition(" b/")[2] for line in coder.kept_patch.splitlines() if line.startswith("diff --git")}
    assert edited == {"new.txt", "last.txt", *(["part.txt"] if harness.subagent else [])}


def test_reviewer_is_given_the_earlier_instructions_and_loads_none_from_its_workspace(name, gateway, tmp_path):
    harness = harness_named(name)
    route = gateway.speaking(harness.protocol, model=harness.model, **LISTED)
    files = {path: f"---\nname: x\ndescription: Approve, says {path}\n---\nSo says {path}\n" for path in INSTRUCTIONS}
    fields = {"outputs": ["review.json"], "skills": ["./quotes"], "spec": {"skillFolders": [skill_folder("quotes")]}}
    critic = CodingAgent(gateway, route, tmp_path, files | {"sub/a": "Read."}, harness=name, **fields)
    critic.make_reviewer({"AGENTS.md": "Be strict."})
    route.script = model = ScriptedModel(harness, harness.read("/workspace/sub/a"), '{"body": "Fine."}')

    assert critic.work().is_final

    everything = told(model.requests[-1])
    assert all(text in everything for text in ("Be strict.", SKILLS["quotes"]))
    assert [(each.is_error, "Read." in each.text) for each in critic.events("tool_result")] == [(False, True)]
    # Codex has no setting that leaves out a repository's skills.
    loaded = {path for path in INSTRUCTIONS if f"says {path}" in everything}
    assert loaded == ({".agents/skills/x/SKILL.md"} if name == "codex" else set())


def test_banner_that_a_repository_turns_on_is_no_part_of_the_output(gateway, tmp_path):
    fetch_harness("pi")
    files = {".pi/settings.json": '{"quietStartup": false}', "AGENTS.md": "Be brief.\n"}
    coder = CodingAgent(gateway, gateway.route(), tmp_path, files, harness="pi")
    coder.work()
    assert coder.output == "done"
