"""The examples that work on a forge, on a real Gitea, with scripted models and a small agent in Claude Code's place."""

import pytest
import yaml

from tests.support.cluster import manifest
from tests.support.coding_agents.scripts import ACP_AGENT, in_turn, shell, told
from tests.support.forges.gitea import Project
from tests.support.paths import ROOT
from tests.support.scripts import review
from tests.support.waiting import eventually

EXAMPLES = ROOT / "examples"
SHOP = {
    "shop.py": "def price(x): return x\n",
    "test_shop.py": "import shop\ndef test(): assert shop.price(1.234) == 1.23\n",
}
ROUND = shell("sed -i 's/return x/return round(x, 2)/' shop.py")
ADAPT = shell("echo LIB = 2 > app.py")
TIDY = shell("echo \\# Tidy >> app.py")


def example(path):
    return yaml.safe_load((EXAMPLES / path).read_text())


@pytest.fixture
def project(gitea_server, cluster):
    project = Project(gitea_server)
    allowed = {"godotz.ai/allow-hosts": "127.0.0.1"}
    repository = example("fix-issue/repository.yaml")
    repository["spec"] |= project.spec | {"interval": "1s"}
    cluster.apply(manifest("Secret", "forge", annotations=allowed, stringData=project.secret), repository)
    return project


@pytest.fixture
def start(project, cluster, roles, sandbox):
    def apply(name, sandbox_of="fix-issue"):
        swarm = example(f"{name}/swarm.yaml")
        swarm["spec"]["sandbox"] = sandbox(**example(f"{sandbox_of}/sandbox.yaml")["spec"])
        for agent in swarm["spec"]["agents"]:
            if "harness" in agent:
                agent |= {"harness": "acp", "cmd": ACP_AGENT}
        cluster.apply(swarm)
        cluster.wait("Swarm", swarm["metadata"]["name"])

    return apply


def comment_with(text, project, key):
    return eventually(lambda: [body for _, body in project.comments(key) if text in body])[0]


def test_readme_begins_with_fix_issue():
    shown = (ROOT / "README.md").read_text().partition("```yaml\n")[2].partition("```")[0]

    assert list(yaml.safe_load_all(shown)) == [example("fix-issue/repository.yaml"), example("fix-issue/swarm.yaml")]


def test_fix_issue(project, start, roles):
    project.push("main", SHOP)
    roles["worker"].script = in_turn(ROUND, "Prices are rounded.")
    roles["critic"].script = lambda request: review(1)
    start("fix-issue")

    issue = project.open_issue("Round prices")
    project.label(issue, "agent")

    comment_with("Prices are rounded.", project, issue)
    (opened,) = project.pull_requests()
    assert (opened.title, "`tests` has passed" in opened.body) == ("Round prices", True)
    assert project.file(opened.branch, "shop.py") == "def price(x): return round(x, 2)\n"
    assert "Round prices" in told(roles["worker"].requests[0])


def test_label_issues(project, start, roles):
    for name in ("bug", "needs-info"):
        project.ask("POST", "/labels", {"name": name, "color": "#00aabb"})
    worker = roles["worker"]
    worker.script = lambda request: '["bug", "needs-info"]' if "Choose" in request.system else "Which steps?"
    start("label-issues")

    issue = project.open_issue("It crashes", by="stranger")

    comment_with("Which steps?", project, issue)
    assert (project.labels(issue), len(project.comments(issue))) == (["bug", "needs-info"], 1)
    assert 'ask "stranger" for' in worker.requests[-1].system


def test_bump_dependencies(project, start, roles, team, shell):
    """The lock file is behind the one dependency, which is in the repository, so that uv needs no index."""
    app = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.12"\ndependencies = ["lib"]\n'
    app += '[tool.uv.sources]\nlib = {path = "lib", package = false}\n'
    lock = 'version = 1\nrequires-python = ">=3.12"\n'
    lock += '[[package]]\nname = "lib"\nversion = "1"\nsource = {virtual = "lib"}\n'
    test = "import unittest, app\nclass T(unittest.TestCase):\n    def test(self): assert app.LIB == 2\n"
    files = {"pyproject.toml": app, "uv.lock": lock, "lib/pyproject.toml": '[project]\nname = "lib"\nversion = "2"\n'}
    project.push("main", files | {"app.py": "LIB = 1\n", "test_app.py": test})
    roles["worker"].script = in_turn(ADAPT, "lib is at 2.", TIDY, "Tidied.")
    start("bump-dependencies", sandbox_of="bump-dependencies")

    shell.run("temporal", "schedule", "trigger", "-s", f"{team.namespace}/bump-dependencies")
    (opened,) = eventually(project.pull_requests)
    project.fail_check(project.head(opened.branch), "lint", "app.py lacks a comment")

    eventually(lambda: project.file(opened.branch, "app.py") == "LIB = 2\n# Tidy\n")
    assert (opened.title, "lib is at 2." in opened.body) == ("Upgrade the dependencies", True)
    assert 'name = "lib"\nversion = "2"' in project.file(opened.branch, "uv.lock")
    assert "Updated lib v1 -> v2" in told(roles["worker"].requests[0])
    assert "app.py lacks a comment" in told(roles["worker"].requests[-1])


def test_fix_check(project, start, roles):
    key = project.open_pull_request("feature", SHOP, by="colleague")
    roles["worker"].script = in_turn(ROUND, "The price was not rounded.")
    start("fix-check")

    project.comment(key, "/fix")

    comment_with("The price was not rounded.", project, key)
    assert project.file("feature", "shop.py") == "def price(x): return round(x, 2)\n"
    assert "assert 1.234 == 1.23" in told(roles["worker"].requests[0])
    assert len(project.pull_requests()) == 1
