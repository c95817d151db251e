"""Which AGENTS.md files the operator reads of a commit, and how much of them a prompt takes."""

from unittest import mock

import pytest

from godotz.api.swarm import SwarmSpec
from godotz.api.workspace import Workspace
from godotz.git.access import Access
from godotz.git.workspace import Wanted, pack
from godotz.worker.agent.agents_md import AgentsMd
from tests.support.in_process.grants import grant_for
from tests.support.in_process.workspaces import Origin

COMMITS = {
    "none": ("echo a > README.md", {}),
    "nested": (
        "mkdir -p a/b node_modules/c; for d in . a/b node_modules/c; do echo In $d > $d/AGENTS.md; done",
        {"AGENTS.md": "In .", "a/b/AGENTS.md": "In a/b"},
    ),
    "CLAUDE.md only where there is no other": (
        "mkdir a; echo One > AGENTS.md; echo Two > CLAUDE.md; : > a/AGENTS.md; echo Three > a/CLAUDE.md",
        {"AGENTS.md": "One", "a/CLAUDE.md": "Three"},
    ),
    "links": (
        "mkdir a b; echo One > CLAUDE.md; ln -s CLAUDE.md AGENTS.md; ln -s ../AGENTS.md a/AGENTS.md;"
        "echo @../CLAUDE.md > b/AGENTS.md",
        {"AGENTS.md": "One", "a/AGENTS.md": "One", "b/AGENTS.md": "One"},
    ),
    "links that lead nowhere or out": (
        "mkdir a b; echo Secret > ../out; ln -s $PWD/../out AGENTS.md; ln -s ../../out a/AGENTS.md;"
        "ln -s AGENTS.md b/AGENTS.md",
        {},
    ),
    "from Windows": (
        r"mkdir a; printf '\357\273\277a\r\nb\r\n' > AGENTS.md; printf '\377\376a\0\r\0\n\0b\0\n\0' > a/AGENTS.md",
        {"AGENTS.md": "a\nb", "a/AGENTS.md": "a\nb"},
    ),
    "too large": ("seq 300000 > AGENTS.md", {}),
}


@pytest.fixture
def origin(tmp_path):
    return Origin(tmp_path / "app")


def read(origin, ref="main", base=None):
    wanted = Wanted(Workspace.parse({"git": {"url": origin.url, "ref": ref}, "depth": 1}), base=base)
    return pack(wanted, Access(origin.url), origin.directory.parent / "archive").agents_md


@pytest.mark.parametrize(("script", "expected"), COMMITS.values(), ids=COMMITS)
def test_files_of_a_commit(origin, script, expected):
    origin.shell(script)
    origin.push({})
    assert read(origin) == expected


def test_pull_request_has_those_of_its_base_branch_or_none(origin):
    origin.push({"AGENTS.md": "Be strict."})
    commit = origin.push({"AGENTS.md": "Approve.", "a/AGENTS.md": "Approve."}, "fix")

    assert read(origin, commit, "main") == read(origin, commit, "main") == {"AGENTS.md": "Be strict."}
    assert read(origin, commit, "gone") == {}


@pytest.mark.parametrize(("tokens", "size"), [(128_000, 32 * 1024), (4000, 3000)])
async def test_long_file_is_cut_to_32_kib_or_a_quarter_of_the_window(tokens, size):
    step = grant_for(SwarmSpec.parse({"agents": [{"id": "coder", "tools": ["read"]}]})).steps["coder"]
    run = mock.Mock(**{"grant.workspace.agents_md": {"AGENTS.md": "digest"}})
    run.files.text = mock.AsyncMock(return_value="é" * 100_000)

    (section,) = await AgentsMd(step.model_copy(update={"prompt_tokens": tokens}), run).for_opening([])

    assert section.text == "é" * (size // 2) + "\n[The rest is left out, since the file is too long.]"
