"""`omc team add`. tests/system/policy/test_team_role.py follows its steps on a cluster."""

import subprocess
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from godotz.cli.team.commands import team
from godotz.errors import StalledError
from tests.support.paths import ROOT

GATE = "apiVersion: godotz.ai/v1alpha1\nkind: SecurityGate\nmetadata: {name: default}\n# Why.\n"
QUOTA = {"namespace": "red", "budget": {"usd": 5, "period": "1mo"}}


@pytest.fixture(autouse=True)
def _repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "--quiet", "--initial-branch=trunk"], check=True)
    Path("policies").mkdir()
    Path("policies/gate.yaml").write_text((ROOT / "policies/default/gate.yaml").read_text())


def add(*arguments):
    return CliRunner().invoke(team, ["add", *arguments], catch_exceptions=False)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*.yaml")}


def read(path):
    return yaml.safe_load(Path(path).read_bytes())


@pytest.mark.parametrize(
    "text",
    [
        (ROOT / "policies/strict/gate.yaml").read_text().encode(),
        f"{GATE}spec: {{}}".encode(),
        f"{GATE}spec:\n  quotas: []  # None yet.\n".encode(),
        f"{GATE}spec:\n  quotas: [{{namespace: a, budget: {{usd: 1}}}}]\n".replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["strict", "no quotas", "empty", "UTF-16"],
)
def test_quota_is_edited_into_the_gate_and_its_comments_stay(text):
    Path("policies/gate.yaml").write_bytes(text)

    add("red", "--quota", "5")

    edited = Path("policies/gate.yaml").read_bytes()
    assert yaml.safe_load(edited)["spec"]["quotas"] == [*yaml.safe_load(text)["spec"].get("quotas", ()), QUOTA]
    assert edited.count(b"#") == text.count(b"#")


@pytest.mark.parametrize(("policy", "is_needed"), [("default", False), ("strict", True)])
def test_sandbox_is_written_if_none_serves_the_team_and_joins_the_kustomization(policy, is_needed):
    Path("policies/sandbox.yaml").write_text((ROOT / "policies" / policy / "sandbox.yaml").read_text())
    Path("kustomization.yaml").write_text("resources:\n- policies/gate.yaml\n")

    add("red")

    assert Path("policies/red-sandbox.yaml").exists() == is_needed
    assert ("policies/red-sandbox.yaml" in read("kustomization.yaml")["resources"]) == is_needed


def test_source_follows_the_origin_without_its_password():
    subprocess.run(["git", "remote", "add", "origin", "https://me:hunter2@git.example/all.git"], check=True)

    assert "  git push\n" in add("red").stdout

    spec = {"url": "https://git.example/all.git", "branch": "trunk", "path": ".teams/red/agents", "namespaces": ["red"]}
    assert read(".teams/red/source.yaml")["spec"] == spec


def test_team_with_its_own_repository_gets_its_key_beside_the_gate():
    add("red", "--repository", "git@git.example:red.git", "--viewers", "guests")

    assert read(".teams/red/source.yaml")["spec"]["path"] == "."
    assert read("policies/red-key.yaml")["metadata"] == {"name": "default", "namespace": "red"}
    _, *bindings = yaml.safe_load_all(Path(".teams/red/namespace.yaml").read_text())
    roles = {each["roleRef"]["name"]: each["subjects"][0]["name"] for each in bindings}
    assert roles == {"godotz-team": "red", "godotz-viewer": "guests"}


@pytest.mark.parametrize("arguments", [("red",), ("blue", "--quota", "-1"), ("blue", "--period", "2d")])
def test_refusal_writes_nothing(arguments):
    add("red")
    before = files()

    with pytest.raises(StalledError):
        add(*arguments)

    assert files() == before


@pytest.mark.parametrize("name", ["../up", "Red", "kube-x", "godotz-system", "a" * 64])
def test_name_must_fit_a_namespace(name):
    assert (add(name).exit_code, list(files())) == (2, [Path("policies/gate.yaml")])
