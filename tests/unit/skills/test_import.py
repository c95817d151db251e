"""`omc import skills`, and `omc validate` on what it prints."""

from pathlib import Path

import pytest

from godotz.api.skill import SkillSpec
from godotz.files.loader import load
from godotz.files.review import review
from godotz.files.skills import skill_of
from godotz.files.tree import Disk
from godotz.files.writer import to_yaml
from godotz.importers.skills import convert
from tests.support.repository import Repository
from tests.unit.controllers.manifests import gate, table
from tests.unit.skills.manifests import from_git, instructions, skill

LARGE = {"big/SKILL.md": instructions("big"), "big/data.txt": "x" * 2**19}


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def imported(files, **options):
        """A `Path` is a link's target. Returns the specs by name, and the notes."""
        for name, content in files.items():
            (path := Path("top", name)).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        result = convert(Path("top"), **options)
        loaded = validated(*result.manifests)
        assert loaded.problems == []
        return {each.ref.name: each.resource.spec for each in loaded.manifests}, "\n".join(result.notes)

    return imported


def validated(*manifests):
    Path("skills.yaml").write_text(to_yaml(manifests))
    loaded = load(Disk(), ["skills.yaml"])
    review(loaded)
    return loaded


def test_files_arrive_byte_for_byte_and_what_is_hidden_is_named(imported):
    files = {
        "SKILL.md": instructions().encode(),
        "a/logo.png": bytes(range(256)),
        "a/t.csv": "é;\u2028 \r\n\n".encode(),
    }
    linked = {"shared/rules.md": "Be plain.", "style/rules.md": Path("../shared/rules.md"), "style/a/.env": "K=1"}

    specs, notes = imported({f"style/{name}": content for name, content in files.items()} | linked)

    assert specs["style"].contents == files | {"rules.md": b"Be plain."}
    assert notes == "top/style: left out, as hidden or generated: a/.env\nConverted 1 skill, and left out 0."


@table(
    ("files", "names", "words"),
    {
        "the folder itself": ({"SKILL.md": instructions()}, ["style"], "Converted 1 skill"),
        "hidden and nested": (
            {".claude/skills/a/SKILL.md": instructions("a"), ".claude/skills/a/b/SKILL.md": instructions("b")}
            | {"node_modules/c/SKILL.md": instructions("c")},
            *(["a", "b"], "Converted 2 skills"),
        ),
        "plugins with one name": (
            {f"plugins/{each}/skills/style/SKILL.md": instructions(body=each) for each in ("go", "web")}
            | {"plugins/web/.claude-plugin/plugin.json": "{}", "plugins/web/commands/a.md": "a"},
            *(["style", "web-style"], "no skills: the plugin's commands"),
        ),
        "neighbours with one name": (
            {f"{each}/SKILL.md": instructions(body=each) for each in "ab"},
            *(["style", "style-2"], "top/b: is named 'style-2', since top/a is named 'style'"),
        ),
        "a copy and links": (
            {"a/SKILL.md": instructions(), "b/SKILL.md": instructions(), "0": Path("a"), "again": Path()},
            *(["style"], "top/b: is the same as top/a"),
        ),
        "no object's name": ({"a/SKILL.md": instructions("PDF & Forms_2")}, ["pdf-forms-2"], "is no object's name"),
        "no front matter": ({"My Notes/SKILL.md": "# Notes\nWrite."}, ["my-notes"], "since it has no name"),
        "no Latin letter": ({"文档/SKILL.md": instructions("文档")}, ["skill"], "'文档' is no object's name"),
        "a link to a skill elsewhere": ({"../out/SKILL.md": instructions(), "a": Path("../out")}, ["style"], ""),
        "a link to many": ({"../out/a/SKILL.md": instructions(), "a": Path("../out")}, [], "out by itself"),
        "a link to a private file": (
            {"../key": "secret", "a/SKILL.md": instructions(), "a/key": Path("../../key")},
            *([], "top/a: left out: key: leads out"),
        ),
        "broken beside sound": (
            {"a/SKILL.md": "---\nname: a", "b/SKILL.md": instructions(), "c": Path("gone")},
            *(["style"], "top/a: left out: SKILL.md: its front matter has no end"),
        ),
        "lower case": ({"a/skill.md": instructions()}, [], "rename skill.md"),
        "packed": ({"a.skill": b"PK"}, [], "unzip it first"),
        "too large": (LARGE, [], "only have it from git, and it is not in a git checkout"),
        "poisoned": ({"a/SKILL.md": instructions(body="<!-- a -->")}, ["style"], "held back until the gate accepts"),
    },
)
def test_layout(imported, files, names, words):
    specs, notes = imported(files)
    assert list(specs) == names
    assert words in notes


def test_skill_points_at_the_origin_if_it_is_too_large_or_if_asked(imported, offline):
    repository = Repository(offline, None)
    commit = repository.push(LARGE | {f"{name}/SKILL.md": instructions(name) for name in ("edited", "small")})
    repository.git("remote", "add", "origin", "https://me:token@forge.example/team/skills.git")
    repository.directory.rename("top")

    def pointer(path):
        return SkillSpec.parse({"git": {"url": "https://forge.example/team/skills.git", "ref": commit, "path": path}})

    specs, _ = imported({"edited/new.md": "New."})
    assert (specs["big"], specs["small"].git) == (pointer("big"), None)
    specs, notes = imported({}, as_git=True, prefix="Team")
    assert (specs["team-small"], specs["team-edited"].files["new.md"]) == (pointer("small"), "New.")
    assert "top/edited: its files are copied, since it has changes that are not committed" in notes


def test_no_program_of_the_folders_git_settings_is_run(imported, offline, tmp_path):
    repository = Repository(offline, None)
    repository.push({"style/SKILL.md": instructions(), ".gitattributes": "*.md filter=mark"})
    repository.git("remote", "add", "origin", "https://forge.example/team/skills.git")
    repository.git("config", "filter.mark.clean", f"tee {tmp_path}/ran")
    repository.directory.rename("top")

    specs, notes = imported({"style/SKILL.md": instructions(body="With taps.")}, as_git=True)

    assert (specs["style"].git, (tmp_path / "ran").exists()) == (None, False)
    assert "top/style: its files are copied, since its checkout's own git settings name a filter program" in notes


def test_long_description_is_shortened_in_the_prompt_and_kept_in_the_text():
    long = "word " * 300 + "last."
    folder = skill_of({"SKILL.md": instructions(description=long).encode()}, "style")

    assert (len(folder.description), folder.description[-1]) == (1024, "…")
    assert folder.files["SKILL.md"].decode().endswith(f"---\n{long}\n\nWith tabs.\n")
    assert skill_of(folder.files, "style") == folder


@table(
    ("manifests", "problem", "warning"),
    {
        "broken": ([skill(text="---\nname: a")], "has no end", ""),
        "poisoned": ([skill(text="<!-- a -->")], "", "accept: [hidden-markup]"),
        "moving ref": ([from_git("/a", ref="v3"), gate(signedKinds=["Swarm"])], "'v3' could move", "is not signed"),
    },
)
def test_validate_says_what_the_operator_would(tmp_path, monkeypatch, manifests, problem, warning):
    monkeypatch.chdir(tmp_path)
    loaded = validated(*manifests)

    assert (problem in str(loaded.problems), bool(loaded.problems)) == (True, bool(problem))
    assert warning in "".join(each.message for each in loaded.warnings)
