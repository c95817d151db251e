"""Skills in a session's home folder."""

import pytest

from godotz.api.skill_folder import SkillFolder
from godotz.files.skills import skill_of
from tests.support.coding_agents.programs import fetch_harness
from tests.support.coding_agents.scripted_model import TASK_OF_AGENT, ScriptedModel, harness_named
from tests.support.coding_agents.scripts import ACP_AGENT, in_turn, shell, told
from tests.support.in_process.sessions import CodingAgent

FILES = {
    "SKILL.md": b"---\r\nname: style\r\ndescription: How we indent.\r\n---\r\nWith tabs.\r\n",
    "scripts/show": b'#!/bin/sh\r\nod -An -tx1 "$(dirname "$0")/../assets/logo.png"\r\n',
    "assets/logo.png": b"\x89\r\n\x00",
}
FOLDER = "/home/agent/.agents/skills/style"


def test_prompt_names_a_skill_whose_script_runs_in_every_round(gateway, tmp_path):
    route = gateway.route()
    spoiling = f"{FOLDER}/scripts/show; echo > {FOLDER}/scripts/show; rm {FOLDER}/SKILL.md; mkdir {FOLDER}/SKILL.md"
    route.script = in_turn(shell(spoiling), "First.", shell(f"{FOLDER}/scripts/show"), "Second.")
    spec = {"skillFolders": [SkillFolder.of("./a", FILES).as_written()]}
    coder = CodingAgent(gateway, route, tmp_path, spec=spec, harness="acp", cmd=ACP_AGENT, skills=["./a"])

    coder.work()
    coder.revise("Again.")

    assert f"- style ({FOLDER}/SKILL.md): How we indent." in route.requests[0].user
    assert "With tabs" not in told(route.requests[0])
    assert [each.text.strip() for each in coder.events("tool_result")] == ["89 0d 0a 00"] * 2
    assert coder.patch == ""


@pytest.mark.parametrize(("program", "home"), [("claude-code", ".claude"), ("codex", ".agents")])
def test_five_hundred_skills_cost_a_harness_only_their_names_and_descriptions(gateway, tmp_path, program, home):
    """The two that by themselves would describe only a few."""
    fetch_harness(program)
    harness = harness_named(program)
    route = gateway.speaking(harness.protocol, model=harness.model, price=None, maxOutputTokens=None)
    described = {f"s{number:03}": "Use it for this. " * 12 + f"Job {number}." for number in range(500)}
    folders = [
        skill_of({"SKILL.md": f"---\nname: {name}\ndescription: {text}\n---\nBody of {name}.".encode()}, name)
        for name, text in described.items()
    ]
    coder = CodingAgent(gateway, route, tmp_path, usd=5, folders=folders, harness=program, prompt=TASK_OF_AGENT)
    route.script = model = ScriptedModel(harness, harness.shell(f"cat ~/{home}/skills/s499/SKILL.md"), "Done.")

    coder.work()

    first, last = told(model.requests[0]), told(model.requests[-1])
    assert [name for name, text in described.items() if text not in first] == []
    assert (first.count("Body of"), last.count("Body of s499."), last.count("Body of")) == (0, 1, 1)
