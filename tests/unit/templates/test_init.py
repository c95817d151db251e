"""`omc init --template`."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from godotz.api.delivery import CI_DEFINITIONS
from godotz.cli.init import commands
from godotz.files.loader import load
from godotz.files.tree import Disk
from godotz.routing.catalog import Catalog
from godotz.starter.catalogue import TEMPLATES
from godotz.starter.providers import PROVIDERS
from godotz.swarm.spec import family_rule

ALL = [f"--template={name}" for name in TEMPLATES]
APP = "https://github.com/team/app.git"


@pytest.fixture(autouse=True)
def _new_user(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for provider in PROVIDERS.values():
        monkeypatch.delenv(provider.variable, raising=False)


def init(*options):
    result = CliRunner().invoke(commands, ["agents", *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def refusal(*options):
    before = files()
    result = CliRunner().invoke(commands, ["agents", *options], standalone_mode=False)
    assert files() == before
    return result.exception.message


def files():
    return {path: path.read_bytes() for path in Path("agents").rglob("*") if path.is_file()}


def written(kind):
    return {each.ref.name: each.resource for each in load(Disk(), ["agents"]).valid() if each.ref.kind == kind}


def checkout_with(origin):
    subprocess.run(["git", "init", "-q", "--initial-branch=trunk", "my: app"], check=True)
    subprocess.run(["git", "-C", "my: app", "remote", "add", "origin", origin], check=True)
    return Path("my: app").resolve()


@pytest.mark.parametrize(
    ("earlier", "options", "has_one_family"),
    [
        (None, [], False),
        (None, ["--provider=zai", "--harness=opencode", "--gitops=argocd"], True),
        (None, ["--provider=anthropic", "--provider=gemini", "--harness=claude-code", "--gitops=flux"], False),
        (["--provider=openai"], ["--harness=codex"], True),
        (["--gitops=flux", "--provider=gemini", "--provider=zai"], [], False),
    ],
)
def test_templates_are_valid_and_start_nothing(earlier, options, has_one_family):
    if earlier:
        init(*earlier)
    before = files()

    init(*ALL, *options)

    manifests = load(Disk(), ["agents"]).valid()
    by_name = {(each.ref.kind, each.ref.name): each.resource for each in manifests}
    routes = Catalog(each.resource for each in manifests if each.ref.kind == "ModelRoute")
    harness = next((each.removeprefix("--harness=") for each in options if "harness" in each), None)
    for name in TEMPLATES:
        spec = by_name["Swarm", name].spec
        models = {model for agent in spec.agents for model in (spec.model_of(agent), agent.escalate) if model}
        skills = {skill for agent in spec.agents for skill in agent.skills}
        assert (spec.input, spec.schedule, ("Sandbox", spec.sandbox) in by_name) == (None, None, True)
        assert all(map(routes.resolve, models))
        assert all(spec.skill_folder(skill) or ("Skill", skill) in by_name for skill in skills)
        assert list(family_rule.findings(spec, routes, {})) == []
        assert spec.allow_same_family == (has_one_family and any(each.id == "critic" for each in spec.agents))
        assert {agent.harness for agent in spec.agents} == {None, harness}
        prompts = {agent.prompt for agent in spec.agents if not (agent.cmd or agent.approval)}
        assert prompts == set(TEMPLATES[name].files_in("prompts").values())  # where `omc evolve` finds them
        assert not (spec.deliver and spec.deliver.pushes) or set(spec.deliver.protected_paths) > set(CI_DEFINITIONS)
    assert (("Swarm", "debate") in by_name) == bool(earlier)
    assert {path.name for path, content in before.items() if path.read_bytes() != content} <= {"kustomization.yaml"}


def test_templates_are_listed_with_what_they_do():
    listed = CliRunner().invoke(commands, ["--list-templates"]).output.splitlines()

    assert [line.split()[0] for line in listed] == list(TEMPLATES)
    assert listed[0].endswith("   Fixes an issue, with a test that fails without the fix.")
    assert {each.name for each in TEMPLATES["research"].folder.parent.iterdir()} == {*TEMPLATES, "scripts"}


def test_next_steps_name_what_must_be_filled_in():
    printed = init("--template=fix-issue")

    places = re.findall(r"(?m)^  (\S+):(\d+): ", printed)
    lines = [Path("agents", file).read_text().split("\n")[int(line)] for file, line in places]
    assert [line.partition(":")[0].strip() for line in lines] == ["url", "TEST_COMMAND", "# setup", "network"]
    assert f"one run may spend up to ${written('Swarm')['fix-issue'].spec.budget.usd:.0f}\n" in printed
    assert "kubectl annotate secret forge godotz.ai/allow-hosts=github.com\n" in printed
    assert "omc swarm run fix-issue --input goal=" in printed


@pytest.mark.parametrize(
    ("origin", "options", "url"),
    [
        ("git@github.com:team/app.git", [], APP),
        ("ssh://git@git.example:2222/a/b/app.git", ["--forge=gitlab"], "https://git.example/a/b/app.git"),
        (APP, ["--repository=.", "--gitops=flux"], APP),
        (APP, ["--repository=http://127.0.0.1:3000/a/app", "--forge=gitea"], "http://127.0.0.1:3000/a/app"),
    ],
)
def test_repository_is_the_checkouts_origin_unless_one_is_given(monkeypatch, origin, options, url):
    monkeypatch.chdir(checkout_with(origin))

    init("--template=security-audit", *options)

    assert written("Repository")["app"].spec.url == url


def test_path_is_worked_on_without_a_forge():
    path = checkout_with(APP)

    printed = init(*ALL, f"--repository={path}")

    swarms = [swarm.spec for name, swarm in written("Swarm").items() if name != "research"]
    found = {(spec.repository.url, spec.repository.ref, spec.trigger, spec.deliver) for spec in swarms}
    assert (found, len(swarms)) == ({(str(path), "trunk", None, None)}, 5)
    assert ("FORGE_TOKEN" in printed, "label" in printed) == (False, False)


def test_further_templates_share_a_repository_or_get_another():
    init("--template=fix-issue", "--provider=anthropic", f"--repository={APP}")

    same = init("--template=raise-coverage", "--provider=anthropic")
    other = init("--template=security-audit", "--repository=https://gitlab.com/team/lib.git")
    init("--template=review-pull-request", "--repository=git@github.com:team/app")

    assert [swarm.spec.repository_name for swarm in written("Swarm").values()] == ["app", "app", "app", "app-2"]
    assert ("secret" in same, "omc sign policies/raise-coverage.yaml --key" in same) == (False, True)
    assert "secret forge-2 godotz.ai/allow-hosts=gitlab.com" in other
    assert "Give --repository with one of" in refusal("--template=spec-to-pull-request")


def test_new_routes_follow_the_folders_own_worker():
    init("--provider=anthropic", "--provider=openai")
    routes = Path("agents/routes.yaml")
    routes.write_text(routes.read_text().replace("name: openai", "name: our-key"))

    init("--template=research")

    (strong,) = written("ModelRoute")["strong"].spec.deployments
    assert (strong.model, strong.api_key_secret_ref.name) == (f"openai/{PROVIDERS['openai'].strong}", "our-key")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--template=fix-isue"], "did you mean 'fix-issue'?"),
        (["--template=../templates"], "choose from: fix-issue, "),
        (["--template=research", "--provider=small-model"], "cannot call a template's tools"),
        (["--template=research", f"--repository={APP}"], "works on no repository"),
        (["--template=fix-issue", "--repository=https://git.example/app.git"], "add --forge"),
        (["--template=fix-issue", "--repository=https://me:hunter2@git.example/app.git"], "holds credentials"),
        (["--forge=gitea"], "add --template"),
    ],
)
def test_wrong_option_is_refused_before_anything_is_written(options, words):
    assert words in refusal(*options)


@pytest.mark.parametrize(
    ("changed", "options", "words"),
    [
        ({}, ["--template=research"], "already has Swarm"),
        ({}, ["--provider=zai"], "do not use zai"),
        ({"policies/fix-issue.yaml": "mine"}, [], "already has policies/fix-issue.yaml"),
        ({"routes.yaml": "a: [\n"}, [], "routes.yaml:2"),
        ({"kustomization.yaml": "resources: [\n"}, [], "kustomization.yaml"),
        ({"kustomization.yaml": "resources: 3\n"}, [], "kustomization.yaml"),
        ({"kustomization.yaml": ""}, [], "kustomization.yaml"),
    ],
)
def test_filled_folder_is_left_as_it_is_after_a_refusal(changed, options, words):
    init("--template=research")
    for path, text in changed.items():
        Path("agents", path).write_text(text)

    assert words in refusal("--template=fix-issue", *options).replace("Sandbox", "Swarm")
