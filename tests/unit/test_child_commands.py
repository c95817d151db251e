import pytest

from godotz.files.loader import load
from godotz.files.tree import Disk


def loaded(folder, command):
    (folder / "sub").mkdir()
    (folder / "sub" / "Child_Swarm.yaml").write_text("name: helpers\nagents: [{id: a}]")
    (folder / "parent.yaml").write_text(
        f"agents:\n  - {{id: plan}}\n  - id: a\n    deps: [plan]\n    cmd: |\n      {command}"
    )
    return load(Disk(), [str(folder / "parent.yaml")])


@pytest.mark.parametrize(
    ("command", "compiled"),
    [
        ("omc swarm run other", {"swarm": "other"}),
        (
            "omc swarm run sub/Child_Swarm.yaml --input {{ outputs.plan }}",
            {"swarm": "helpers", "inputFrom": "outputs.plan"},
        ),
        ("""omc swarm run --input='{"a": "b {{run}}"}' other""", {"swarm": "other", "input": {"a": "b {{run}}"}}),
    ],
)
def test_command_compiles_to_a_child_swarm(tmp_path, command, compiled):
    parent, *others = loaded(tmp_path, command).valid()

    assert parent.data["spec"]["agents"][1] == {"id": "a", "deps": ["plan"], **compiled}
    assert [each.ref.name for each in others] == ["helpers"] * (".yaml" in command)


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("omc swarm run other | tee log", "omc is not in the sandbox"),
        ("omc swarm run other --input '[1]'", "a JSON object"),
        ("omc swarm run other --input '", "quotation"),
        ("omc swarm run other --input {{secrets.A}}", "item, input.KEY or outputs.NAME"),
        ("omc swarm run other --input {{outputs.pln}}", "no earlier agent's output"),
        ("omc swarm run missing.yaml", "missing.yaml: no such file"),
    ],
)
def test_command_that_cannot_be_one_is_refused_at_its_line(tmp_path, command, complaint):
    (problem,) = loaded(tmp_path, command).problems
    assert (problem.line, complaint in problem.message) == (5, True), problem
