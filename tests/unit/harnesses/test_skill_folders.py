"""From a folder beside the YAML to the skill that a harness gets."""

import codecs

import pytest
import yaml

from godotz.api.base import Ref
from godotz.api.skill_folder import MOST_BYTES, MOST_FILES
from godotz.evolution.edits import Edit
from godotz.evolution.write_back import edited_files
from godotz.files.documents import Unreadable
from godotz.files.loader import load
from godotz.files.skills import skill_of
from godotz.files.tree import Disk
from godotz.files.writer import to_yaml
from godotz.swarm.run.skills import unpacked
from tests.unit.controllers.manifests import table

SKILL = "---\nname: style\ndescription: How we indent.\n---\nWith tabs.\n"
LOGO = b"\x89PNG\r\n\x1a\n\x00"
SWARM = "sandbox: s\nagents:\n  - {{id: coder, harness: codex, skills: [{}]}}\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    (tmp_path / "repo/.git").mkdir(parents=True)
    (tmp_path / "SKILL.md").write_text(SKILL)
    monkeypatch.chdir(tmp_path / "repo")

    def read(files, skills="skills/style"):
        """A file whose text begins with -> is a link."""
        for name, content in ({"job.yaml": SWARM.format(skills), "skills/style/SKILL.md": SKILL} | files).items():
            path = tmp_path / "repo" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str) and content.startswith("->"):
                path.symlink_to(content[2:])
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(Disk(), ["."])

    return read


def test_folder_travels_in_the_spec_and_arrives_whole(read, tmp_path):
    files = {"check": b"#!/bin/sh\r\ntrue\r\n", "scripts/a.js": b"1", "assets/logo.png": LOGO, "a b.csv": b"1\r\n"}
    litter = {".env": "KEY=1", "scripts/__pycache__/a.pyc": LOGO, "README.md": "->SKILL.md"}
    (manifest,) = read({f"skills/style/{name}": content for name, content in (files | litter).items()}).valid()
    (tmp_path / "rendered.yaml").write_text(to_yaml([manifest.data]))

    (rendered,) = load(Disk(), [str(tmp_path / "rendered.yaml")]).valid()

    assert rendered.data == manifest.data
    (folder,) = rendered.resource.spec.skill_folders
    assert list(unpacked(skill_of(folder.contents, folder.path).archive)) == [
        ("README.md", SKILL.encode(), 0o644),
        ("SKILL.md", SKILL.encode(), 0o644),
        ("a b.csv", b"1\r\n", 0o644),
        ("assets/logo.png", LOGO, 0o644),
        ("check", b"#!/bin/sh\ntrue\n", 0o755),
        ("scripts/a.js", b"1", 0o755),
    ]


@pytest.mark.parametrize("written", ["./skills/style", "skills/style/", "skills/style/SKILL.md", "./linked"])
def test_ways_to_name_a_folder_whose_yaml_is_no_manifest(read, written):
    assets = {"skills/style/chart.yaml": "{{ if", "skills/style/map.yaml": "agents: [{id: example}]"}

    (manifest,) = read(assets | {"linked": "->skills/style"}, written).valid()

    assert manifest.resource.spec.skill_folder(written).files["chart.yaml"] == "{{ if"


def test_spec_without_a_path_gains_no_field(read):
    assert "skillFolders" not in read({}, "style").valid()[0].data["spec"]


@table(
    ("written", "files", "words"),
    {
        "missing": ("skills/stlye", {}, "skills/stlye: no such file or folder"),
        "folder of skills": ("./skills", {}, "has no SKILL.md; add one, or name the folder of a single skill"),
        "lower case": ("./other", {"other/skill.md": SKILL}, "has no SKILL.md; rename skill.md"),
        "file": ("./job.yaml", {}, "is a file; name a folder"),
        "absolute": ("/skills/style", {}, "a folder's relative path"),
        "outside": ("../", {}, "leads out of the repository"),
        "linked from outside": ("./out", {"out": "->.."}, "leads out of the repository"),
        "link to a secret": ("skills/style", {".env": "KEY=1", "skills/style/a": "->../../.env"}, "a: is a link that"),
        "dangling link": ("skills/style", {"skills/style/a": "->b"}, "a: no such file"),
        "circle": ("skills/style", {"skills/style/a": "->."}, "a link in a circle"),
        "own folder": ("./", {"SKILL.md": SKILL}, "holds the Swarm's own file"),
        "large": ("skills/style", {"skills/style/a": "x" * MOST_BYTES}, "a: a Swarm's skill folders may hold 512 KiB"),
        "large together": (
            "skills/style, ./b",
            {"skills/style/a": "x" * (MOST_BYTES // 2), "b/SKILL.md": "Be.\n" * (MOST_BYTES // 8)},
            "512 KiB together",
        ),
        "many": ("skills/style", {f"skills/style/{n}": "" for n in range(MOST_FILES)}, "more than 256 files"),
        "LFS": ("skills/style", {"skills/style/a.png": "version https://git-lfs.github.com/spec/v1\n"}, "Git LFS"),
        "one name twice": ("skills/style, ./copy", {"copy/SKILL.md": SKILL}, "two are named 'style'"),
    },
)
def test_folder_that_cannot_be_used_is_refused(read, written, files, words):
    (problem,) = read(files, written).problems
    assert words in problem.message


@table(
    ("saved", "name", "description"),
    {
        "BOM and CRLF": (codecs.BOM_UTF8 + SKILL.replace("\n", "\r\n").encode(), "style", "How we indent."),
        "UTF-16": (SKILL.encode("utf-16"), "style", "How we indent."),
        "blank line and spaces": ("\n" + SKILL.replace("---", "--- "), "style", "How we indent."),
        "colon": (SKILL.replace("How we", 'Use when: "we"\n '), "style", 'Use when: "we" indent.'),
        "folded": (SKILL.replace("How we", ">\n  How\n  we"), "style", "How we indent."),
        "title as its name": (SKILL.replace("style", "House Style"), "house-style", "How we indent."),
        "path as its name": (SKILL.replace("style", "../../.ssh"), "ssh", "How we indent."),
        "number as its name": (SKILL.replace("style", "007"), "007", "How we indent."),
        "no name": (SKILL.replace("name: style\n", ""), "my-skill", "How we indent."),
        "no front matter": ("With tabs.\n", "my-skill", "With tabs."),
    },
)
def test_front_matter_as_people_save_it_reaches_a_harness_as_the_format_wants_it(saved, name, description):
    skill = skill_of({"SKILL.md": saved if isinstance(saved, bytes) else saved.encode()}, "skills/my_skill/")

    before, front, body = skill.files["SKILL.md"].decode().split("---\n")
    fields = yaml.safe_load(front)
    assert (skill.name, skill.description) == (fields["name"], fields["description"].strip()) == (name, description)
    assert (before, body) == ("", "With tabs.\n")


@table(
    ("files", "words"),
    {
        "empty": ({"SKILL.md": "\n"}, "is empty"),
        "UTF-16 with no mark": ({"SKILL.md": SKILL.encode("utf-16-le").decode()}, "save the file as UTF-8"),
        "no end": ({"SKILL.md": "---\nname: a\nText."}, "close it with a line of ---"),
        "no YAML": ({"SKILL.md": SKILL.replace("name", "tags: a: b\nname")}, "SKILL.md:2: its front matter is not"),
        "slip": ({"SKILL.md": SKILL.replace("description", "Description")}, "did you mean 'description'?"),
        "way out": ({"SKILL.md": SKILL, "../../.profile": ""}, "not a path inside the folder"),
        "file and folder": ({"SKILL.md": SKILL, "a": "", "a/b": ""}, "a is both a file and a folder"),
    },
)
def test_skill_that_no_harness_could_read_is_refused(files, words):
    with pytest.raises(Unreadable) as refusal:
        skill_of({name: text.encode() for name, text in files.items()}, "style")
    assert words in refusal.value.message


def test_mutation_that_drops_a_folder_is_written_back(read):
    read({})
    edit = Edit(path=("agents", "coder", "skills"), before=["skills/style"], after=["other"])

    (written,) = edited_files(Disk(), ".", Ref("Swarm", "default", "job"), [edit]).values()

    assert yaml.safe_load(written) == yaml.safe_load(SWARM.format("other"))
