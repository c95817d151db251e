"""The built-in loop's function for reading a skill."""

import pytest

from godotz.api.swarm import SwarmSpec
from godotz.clients.object_store import Folder
from godotz.files.skills import skill_of
from godotz.swarm.run.run_files import RunFiles
from godotz.worker.agent import skill_files
from tests.support.in_process.grants import grant_for
from tests.unit.controllers.manifests import table
from tests.unit.skills.manifests import instructions

FILES = {
    "SKILL.md": instructions().encode(),
    "assets/logo.png": b"\x89PNG\0",
    "references/empty.md": b"",
    "references/long.md": b"a" * 40_000 + b"The end.",
}
OTHERS = "assets/logo.png\nreferences/empty.md\nreferences/long.md"


@pytest.fixture
def read(tmp_path):
    async def read(**arguments):
        folder, files = skill_of(FILES, "style"), RunFiles(Folder(tmp_path.as_uri()), "team/job/uid")
        await files.put_file(folder.archive)
        step = grant_for(SwarmSpec.parse({"agents": [{"id": "only"}]})).steps["only"]
        return await skill_files.read(
            {"name": "style"} | arguments, step.model_copy(update={"skills": [folder.granted]}), files
        )

    return read


@table(
    ("arguments", "text"),
    {
        "instructions": ({}, f"{instructions()}\n\n[The skill's other files:]\n{OTHERS}"),
        "empty file": ({"path": "./references/empty.md"}, ""),
        "folder": ({"path": "assets/"}, "assets/logo.png"),
        "first page": (
            {"path": "references/long.md"},
            "a" * 40_000 + "\n\n[This is page 1 of 2. Ask for page 2 to read on.]",
        ),
        "as the shell has it": ({"path": "/opt/agent/skills/style/references/long.md", "page": 2}, "The end."),
    },
)
async def test_model_gets_what_it_asks_for(read, arguments, text):
    answer = await read(**arguments)
    assert (answer.text, answer.is_error) == (text, False)


@table(
    ("arguments", "words"),
    {
        "misspelt": ({"name": "styles"}, "did you mean 'style'?"),
        "way out": ({"path": "../../grant"}, f"It has:\nSKILL.md\n{OTHERS}"),
        "binary": ({"path": "assets/logo.png"}, "is not text"),
        "past the end": ({"page": 2}, "pages 1 to 1"),
    },
)
async def test_models_mistake_goes_back_to_it(read, arguments, words):
    answer = await read(**arguments)
    assert (words in answer.text, answer.is_error) == (True, True)
