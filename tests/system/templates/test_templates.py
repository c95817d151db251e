"""What `omc init --template` writes, on the whole stack and a real Gitea. The six run side by side."""

import json
import shlex

import pytest

from godotz.starter.catalogue import TEMPLATES
from tests.support.cluster import condition, manifest
from tests.support.coding_agents.programs import fetch_harness
from tests.support.coding_agents.scripted_model import ScriptedModel, harness_named
from tests.support.coding_agents.scripts import in_turn, told
from tests.support.coding_agents.scripts import shell as command
from tests.support.forges.gitea import Project
from tests.support.stand_ins.provider import Answer
from tests.support.waiting import eventually
from tests.unit.templates.answers import answers_to, finding, new_tests

pytestmark = pytest.mark.timeout(600)

SHOP = {
    "shop.py": "def price(x):\n    return x\n\ndef total(text):\n    return eval(text)\n",
    "test_shop.py": "import shop\ndef test(): assert shop.price(1) == 1\n",
}
PROVIDERS = ("--provider=zai", "--provider=anthropic")


def writing(files):
    return "; ".join(f"printf %s {shlex.quote(text)} > {name}" for name, text in files.items())


def edit(path, text):
    return Answer("", tool_calls=[("edit", {"path": path, "new": text})])


def task(id_, agent, requirement, *files):
    return {"id": id_, "agent": agent, "task": f"Build {id_}.", "requirements": [requirement], "files": files}


def area(path):
    return [{"area": "handlers", "paths": [path], "threats": "Strangers.", "priority": 1}]


def answer(text, source, quote):
    return {"answered": True, "answer": text, "claims": [{"claim": text, "source": source, "quote": quote}], "gaps": ""}


def corrected(first, second):
    """The second once a verifier has sent the first back."""
    return lambda request: json.dumps(second if "Not accepted by" in told(request) else first)


def ended(cluster, swarm):
    def probe():
        runs = [run for run in cluster.list("SwarmRun") if run["spec"]["swarm"] == swarm]
        return next((run for run in runs if run.get("status", {}).get("phase") in ("Succeeded", "Failed")), None)

    run = eventually(probe, timeout=300)
    assert run["status"]["phase"] == "Succeeded", (swarm, condition(run, "Succeeded")["message"])
    return run


def script_the_shop(models, site):
    claude = harness_named("claude-code")
    fix = {"test_cents.py": "import shop\ndef test(): assert shop.price(1.234) == 1.23\n"}
    rounding = claude.shell(f"sed -i 's/return x/return round(x, 2)/' shop.py; {writing(fix)}")
    models.says(
        "fix-issue", "coder", ScriptedModel(claude, ("Skill", {"skill": "regression-tests"}), rounding, "Rounded.")
    )

    remark = {"path": "run.py", "line": 2, "code": "eval(text)", "body": "This runs any input."}
    models.says("review-pull-request", "reviewer", {"body": "One fault.", "comments": [remark]})

    tasks = [task("tax", "coder", "R1", "tax.py"), task("manual", "writer", "R2", "TAX.md")]
    models.says("spec-to-pull-request", "analyst", "R1. RATE is 20.\nR2. TAX.md says so.")
    models.says("spec-to-pull-request", "planner", corrected(tasks[:1], tasks))
    models.says("spec-to-pull-request", "coder", command('echo RATE = 20 > tax.py; sh -c "$TEST_COMMAND"'), "Built.")
    models.says("spec-to-pull-request", "writer", edit("TAX.md", "It is 20.\n"), "Written.")
    models.says("spec-to-pull-request", "summary", "Add the tax rate\n\nIt is 20 now.")

    misplaced, found = ({"summary": "Read.", "findings": [finding("shop.py", line, "eval(text)")]} for line in (2, 5))
    models.says("security-audit", "planner", area("shop.py"))
    models.says("security-audit", "auditor", corrected(misplaced, found))
    models.says("security-audit", "triage", found)

    more = {"test_total.py": "import shop\ndef test(): assert shop.total('3') == 3\n"}
    models.says("raise-coverage", "tester", command(writing(more)), "The total is tested.")

    site.pages |= {"/": b'<a href="/tides">Tides</a>', "/tides": b"<p>The moon <i>pulls</i> the sea twice a day.</p>"}
    looking = command(f"python3 /opt/agent/skills/cited-research/scripts/sources.py read {site.url}/")
    models.says("research", "scout", in_turn(looking, json.dumps([f"{site.url}/tides"])))
    made_up, quoted = (answer("The moon.", 1, f"The moon {verb} the sea") for verb in ("pushes", "pulls"))
    models.says("research", "researcher", corrected(made_up, quoted))


def test_each_template_does_its_job(gitea_server, cluster, team, shell, site, models, install):
    fetch_harness("claude-code")
    project = Project(gitea_server)
    project.push("main", SHOP)
    cluster.apply(
        manifest("Secret", "forge", annotations={"godotz.ai/allow-hosts": "127.0.0.1"}, stringData=project.secret)
    )
    script_the_shop(models, site)
    others = [f"--template={name}" for name in TEMPLATES if name != "fix-issue"]
    shell.omc("init", "agents", *others, *PROVIDERS, "--repository", project.url, "--forge=gitea")
    shell.omc("init", "agents", "--template=fix-issue", "--harness=claude-code")
    install()
    for name in TEMPLATES:
        cluster.wait("Swarm", name)
    change = project.open_pull_request("feature", {"run.py": "text = input()\neval(text)\n"})
    bug, wish = project.open_issue("Round prices"), project.open_issue("Tax", "The rate is 20.")
    assert cluster.names("SwarmRun") == []

    project.label(bug, "agent")
    project.label(wish, "spec")
    project.comment(change, "/review")
    for name in ("security-audit", "raise-coverage"):
        cluster.apply(manifest("SwarmRun", name, {"swarm": name}))
    question = {"question": "What makes tides?", "sites": [site.url]}
    cluster.apply(manifest("SwarmRun", "research", {"swarm": "research", "input": question}))
    (waiting,) = eventually(lambda: [run for run in cluster.list("SwarmRun") if run.get("status", {}).get("approvals")])
    assert models.asked("orchestrator", "spec-to-pull-request", "planner") == []
    shell.omc("swarm", "approve", waiting["status"]["approvals"][0]["id"], "-n", team.namespace)
    runs = {name: ended(cluster, name) for name in TEMPLATES}

    opened = {each.branch: each for each in project.pull_requests()}
    fix, built, tested = (
        opened[runs[name]["status"]["branch"]] for name in ("fix-issue", "spec-to-pull-request", "raise-coverage")
    )
    assert "round(x, 2)" in project.file(fix.branch, "shop.py")
    assert ("`regression-test` has passed" in fix.body, "Rounded." in str(project.comments(bug))) == (True, True)
    assert "A value copied from the code" in models.asked("standard", "fix-issue", "coder")[-1]

    ((_, _, [(path, line, text)]),) = project.reviews(change)
    assert (path, line, text.endswith("This runs any input.")) == ("run.py", 2, True)
    assert "2 +eval(text)" in models.asked("strong", "review-pull-request", "reviewer")[0]

    assert built.title == "Add the tax rate"
    assert [project.file(built.branch, name) for name in ("tax.py", "TAX.md")] == ["RATE = 20\n", "It is 20.\n"]
    assert "R2 is in no task" in models.asked("orchestrator", "spec-to-pull-request", "planner")[-1]
    (_, last_of_coder) = models.asked("standard", "spec-to-pull-request", "coder")
    assert ("1 passed" in last_of_coder, "Build manual." in last_of_coder) == (True, False)

    assert "`shop.py:5`" in team.output("report/security-audit.md", "security-audit")
    assert "It is on line 5." in models.asked("strong", "security-audit", "auditor")[0]

    files = [each["filename"] for each in project.ask("GET", f"/pulls/{tested.key.number}/files")]
    assert (files, "The total is tested." in tested.body) == (["test_total.py"], True)
    assert ["shop.py: 5" in each for each in models.asked("standard", "raise-coverage", "tester")] == [True] * 4

    report = team.output("report/report.md", "research")
    assert ("> The moon pulls the sea" in report, f"1. {site.url}/tides" in report) == (True, True)
    assert (site.hits, len(models.asked("strong", "research", "researcher"))) == (["/", "/tides"], 1)


def script_the_first_cases(models):
    fix = answers_to("fix-issue")["last-page"]["right"]
    test = "import pages\nassert pages.page_count(25, 10) == 3\n"
    models.says("fix-issue", "coder", command(writing(fix | {"test_more.py": test})), "Fixed.")

    remark = {"path": "client.py", "line": 6, "code": "timeout=TIMEOUT_SECONDS", "body": "It takes milliseconds."}
    models.says("review-pull-request", "reviewer", {"body": "One fault.", "comments": [remark]})

    work = answers_to("spec-to-pull-request")["slugs"]["right"]
    work = work | {"test_slugs.py": "import unittest\nclass T(unittest.TestCase):\n    def test(self): import pages\n"}
    models.says("spec-to-pull-request", "analyst", "R1. Pages have slugs.")
    models.says("spec-to-pull-request", "planner", [task("slugs", "coder", "R1", *work)])
    models.says("spec-to-pull-request", "coder", command(writing(work)), "Built.")
    models.says("spec-to-pull-request", "summary", "Add slugs")

    found = {"summary": "Read.", "findings": [finding("products.py", 9, "LIKE '%{word}%'")]}
    models.says("security-audit", "planner", area("products.py"))
    models.says("security-audit", "auditor", found)
    models.says("security-audit", "triage", found)

    models.says("raise-coverage", "tester", command(writing(new_tests("free-shipping"))), "Tested.")

    models.says("research", "researcher", answer("For 35 days.", 2, "keeps each backup for 35 days"))


def test_first_case_of_each_suite_is_scored_without_a_forge(cluster, shell, site, models, install):
    """As Flux would apply them, and with a Repository that has no Secret."""
    script_the_first_cases(models)
    templates = [f"--template={name}" for name in TEMPLATES]
    shell.omc("init", "agents", *templates, "--gitops=flux", f"--repository={site.url}/team/app.git", "--forge=gitea")
    install()

    for name in TEMPLATES:
        cluster.apply(manifest("SwarmRun", name, {"swarm": name, "trial": {"case": 0}}))

    assert {name: ended(cluster, name)["status"]["score"] for name in TEMPLATES} == dict.fromkeys(TEMPLATES, 1)
    assert site.hits == []
