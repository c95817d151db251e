"""What a case's name, workspace and other harnesses come to in the grant of its trial."""

import io
import subprocess
import tarfile

import pytest

from godotz.api.swarm import SwarmSpec
from godotz.errors import StalledError
from godotz.evolution.other_harnesses import with_harnesses
from godotz.swarm.payloads import Task
from godotz.swarm.run.records import ChildInput
from godotz.swarm.spec import evaluation
from tests.support.cluster import condition
from tests.support.in_process.reconciling import signed
from tests.unit.controllers.manifests import gate, key, route, run, sandbox, secret, table, template

CODER = {"id": "coder", "tools": ["edit", "shell"]}
ON_A_FORGE = {
    "workspace": {"repository": "app", "setup": "npm ci", "services": [{"name": "db", "cmd": "db"}]},
    "trigger": {"events": [{"type": "PullRequestOpened"}]},
    "deliver": {"pullRequest": True},
    "env": {"TEST": "npm test", "KEPT": "yes"},
}
PULL_REQUEST = {"event": {"isPullRequest": True, "base": "release"}}


def case(**fields):
    return {"input": {}, "expect": {"contains": "done"}} | fields


def git(directory, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-C", directory, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def granted(operator, directory, *, swarm, more=()):
    """The grant of a trial of its first case, whose workspace is unpacked into the directory."""
    policy = signed(sandbox(secrets=["TOKEN"]))
    operator.apply(route(), key(), policy, *more, swarm, run(trial={"case": 0}))
    operator.until(lambda: condition(operator.get("SwarmRun", "mine"))["reason"] != "Fetching")
    operator.expect("SwarmRun", "mine", "Running")
    grant = operator.grant("mine")
    archive = operator.run(operator.files("mine").file(grant.workspace.archive))
    with tarfile.open(fileobj=io.BytesIO(archive)) as packed:
        packed.extractall(directory, filter="tar")
    return grant


@table(
    ("cases", "words"),
    {
        "same name": ([case(name="a"), case(), case(name="a")], "case 0 has the same name"),
        "commit without a repository": ([case(workspace={"commit": "a" * 40})], "the Swarm has no repository"),
        "set-up without a Sandbox": ([case(workspace={"files": {}, "setup": "true"})], "signed Sandbox"),
        "file and folder": ([case(workspace={"files": {"a": "", "a/b": ""}})], "cannot be a folder too"),
        **{
            repr(path[:20]): ([case(workspace={"files": {path: ""}})], "not a file's path inside")
            for path in ("../a", "/a", "a/", "", "a/.GIT/config", "a\0", "\ud800", "a" * 256, "a/" * 600 + "a")
        },
    },
)
def test_case_that_cannot_work_is_refused(cases, words):
    spec = SwarmSpec.parse({"agents": [{"id": "writer"}], "evaluation": {"cases": cases}})

    (finding,) = evaluation.findings(spec)

    assert words in finding.message


def test_files_stand_for_a_repository_that_is_not_there_with_its_set_up_and_services(operator, tmp_path):
    workspace = {"files": {"src/a.py": "old\n", "test.sh": "#!/bin/sh\n"}, "changes": {"src/a.py": "new\n"}}
    own = case(input=PULL_REQUEST, workspace=workspace, env={"TEST": "./test.sh"})

    grant = granted(
        operator, tree := tmp_path / "tree", swarm=template(CODER, evaluation={"cases": [own]}, **ON_A_FORGE)
    )

    assert git(tree, "diff", "origin/release...HEAD").endswith("-old\n+new")
    assert (git(tree, "status", "--porcelain"), git(tree, "rev-parse", "HEAD")) == ("", grant.workspace.commit)
    assert git(tree, "ls-files", "--stage", "test.sh").startswith("100755")
    assert (grant.workspace.setup, grant.workspace.services, grant.deliver) == (None, [], None)
    assert grant.steps["coder"].permissions.env == {"TEST": "./test.sh", "KEPT": "yes"}
    assert grant.steps["coder"].node.edits
    assert grant.event.head


def test_swarm_without_a_repository_gets_plain_files(operator, tmp_path):
    own = case(workspace={"files": {"notes.md": "Read me."}, "setup": "true"})
    swarm = template(CODER, sandbox="default", evaluation={"cases": [own]})

    grant = granted(operator, tree := tmp_path / "tree", swarm=swarm)

    assert [each.name for each in tree.iterdir()] == ["notes.md"]
    assert (grant.repository, grant.workspace.setup, grant.version) == (None, "true", 2)


def test_pinned_pull_request_keeps_its_commits(operator, tmp_path):
    origin = tmp_path / "origin"
    git(tmp_path, "init", "--initial-branch=release", "origin")
    commits = []
    for text in ("base", "head", "later"):
        (origin / "a.txt").write_text(text)
        git(origin, "add", ".")
        git(origin, "commit", "-m", text)
        commits.append(git(origin, "rev-parse", "HEAD"))
    own = case(input=PULL_REQUEST, workspace={"commit": commits[1], "baseCommit": commits[0]})
    workspace = {"git": {"url": str(origin), "ref": "release"}, "setup": "npm ci"}
    swarm = template(CODER, sandbox="default", workspace=workspace, evaluation={"cases": [own]})

    grant = granted(operator, tree := tmp_path / "tree", swarm=swarm)

    assert git(tree, "rev-parse", "origin/release", "HEAD").split() == commits[:2]
    assert grant.workspace.setup == "npm ci"
    assert commits[1] in grant.workspace.setup_scope


@pytest.mark.parametrize(
    ("spec", "is_fork", "secrets"),
    [
        (ON_A_FORGE, False, ["TOKEN"]),
        (ON_A_FORGE, True, []),
        ({"workspace": {"git": {"url": "https://example.com/app.git"}}, "sandbox": "default"}, True, []),
    ],
)
def test_set_up_of_a_forks_case_gets_no_secret(operator, tmp_path, spec, is_fork, secrets):
    event = {"event": PULL_REQUEST["event"] | {"isFork": is_fork}}
    own = case(input=event, workspace={"files": {}, "setup": "npm ci"})
    swarm = template(CODER, evaluation={"cases": [own]}, secrets=["TOKEN"], **spec)

    grant = granted(operator, tmp_path / "tree", swarm=swarm, more=[secret("token", "*", TOKEN="hunter2")])

    assert list(grant.workspace.permissions.secrets) == secrets


@table(
    ("spec", "reason", "words"),
    {
        "another case": ({"trial": {"case": 0, "caseName": "b"}}, "InvalidSpec", "is not 'b'"),
        "harness": ({"trial": {"case": 0, "harnesses": {"only": "codex"}}}, "Blocked", "covers each harness"),
        "inline": ({"trial": {"case": 0}, "inline": template()["spec"]}, "Blocked", "wants Swarms signed"),
    },
)
def test_trial_cannot_leave_what_is_signed(operator, spec, reason, words):
    swarm = template(serial=1, evaluation={"cases": [case(name="a")]})
    operator.apply(route(), key(), signed(gate(signedKinds=["Swarm"])), signed(swarm))

    operator.apply(run(**spec))

    operator.expect("SwarmRun", "mine", reason, words)


def test_judge_without_a_route_is_named(operator):
    operator.apply(route(), key(), template(evaluation={"cases": [case(expect={"judge": "Is it right?"})]}))

    operator.apply(run(trial={"case": 0}))

    operator.expect("SwarmRun", "mine", "RouteNotFound", "evaluation.judgeModel: no route serves 'omp/critic'")


def test_child_swarm_on_the_same_repository_gets_the_cases_files(operator, tmp_path):
    own = case(workspace={"files": {"a.txt": "a"}}, env={"TEST": "true"})
    swarm = template({"id": "part", "swarm": "child"}, sandbox="default", evaluation={"cases": [own]}, **ON_A_FORGE)
    child = template(CODER, name="child", workspace={"repository": "app"})
    grant = granted(operator, tmp_path / "tree", swarm=swarm, more=[child])
    given = ChildInput(task=Task("part"), input={})
    operator.run(operator.files("mine").put_child_input("below", given, operator.backends.seal))

    operator.apply(run("below", swarm="child", parent="mine"))

    below = operator.until(lambda: operator.grant("below"), 15)
    assert (below.workspace.commit, below.steps["coder"].permissions.env) == (grant.workspace.commit, {"TEST": "true"})


@table(
    ("agent", "harness", "tools"),
    {
        "a model without tools gets no shell": ({}, "codex", ["read", "search"]),
        "nor does one that edits": ({"tools": ["edit"]}, "codex", ["edit", "read", "search"]),
        "the loop gets what a harness has": ({"harness": "pi"}, "none", ["read", "search", "edit", "shell"]),
        "a program gives way": ({"harness": "acp", "cmd": "x", "tools": ["read"]}, "pi", ["read", "search"]),
    },
)
def test_other_harness_may_do_what_the_agent_could(agent, harness, tools):
    (tried,) = with_harnesses(SwarmSpec.parse({"agents": [{"id": "a"} | agent]}), {"a": harness}).agents

    assert (tried.harness or "none", tried.cmd, tried.tools) == (harness, None, tools)


@pytest.mark.parametrize(
    ("harnesses", "words"),
    [({"b": "pi"}, "no agent 'b'"), ({"a": "codx"}, "codex"), ({"a": "acp"}, "needs a cmd"), ({"c": "pi"}, "command")],
)
def test_harness_that_cannot_be_tried_is_refused(harnesses, words):
    with pytest.raises(StalledError, match=words):
        with_harnesses(SwarmSpec.parse({"agents": [{"id": "a"}, {"id": "c", "cmd": "true"}]}), harnesses)
