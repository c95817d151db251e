"""One run with a skipped branch, a tolerated failure, rounds and a sign-off, in every view."""

import json

import httpx
from playwright.sync_api import expect

from tests.support import servers
from tests.support.stand_ins.provider import Answer
from tests.support.waiting import eventually
from tests.support.web.browser import MARKUP, chromium, omc_ui, visiting

AGENTS = [
    {"id": "triage", "outputs": ["verdict.json"]},
    {"id": "fix", "deps": ["triage"], "when": "outputs.triage.kind == 'bug'"},
    {"id": "scan", "forEach": "input.repos", "continueOnError": True, "retries": 1},
    {"id": "polish", "deps": ["triage"], "outputs": ["state.json"], "repeat": {"until": "outputs.polish.done"}},
    {"id": "ship", "prompt": None, "deps": ["fix", "scan", "polish"], "approval": {"message": f"Ship? {MARKUP}"}},
]
SCHEMA = {"properties": {"repos": {"type": "array"}}}


def test_every_view_shows_the_flow(team, cluster, route, shell, tmp_path):
    def omc(*arguments):
        return shell.omc(*arguments, "-n", team.namespace)

    def answer(request):
        if request.system.startswith("scan"):
            return Answer("no", status=400) if request.user.count("broken") > 1 else "clean"
        return states.pop(0) if request.system.startswith("polish") else '{"kind": "question"}'

    states = ['{"done": false}', '{"done": true}']
    route.script = answer
    team.start(route, AGENTS, input={"repos": ["app", "broken"]}, inputSchema=SCHEMA, description="Ships fixes.")
    eventually(lambda: cluster.get("SwarmRun", "job-1"))
    (approval,) = cluster.wait("SwarmRun", "job-1", "AwaitingApproval")["status"]["approvals"]

    for view in (omc("swarm", "status", "job").stdout, tasks := omc("tasks", "job").stdout):
        lines = {line.split()[0]: line for line in view.splitlines()}
        assert "Its when is false: outputs.triage.kind == 'bug'" in lines["fix"]
        assert "tolerated, 1 failed, 1 retry; ProviderError" in lines["scan"]
        assert "round 2 of 3" in lines["polish"]
        assert "AwaitingApproval" in lines["ship"]
    assert "it waits for a person" in tasks

    with omc_ui(shell, "-n", team.namespace) as (url, _), chromium() as browser, visiting(browser, url) as page:
        waiting = page.get_by_role("region", name="Waiting for an answer")
        expect(waiting.locator("blockquote")).to_have_text(f"Ship? {MARKUP}")
        expect(waiting).to_contain_text(approval["id"])
        waiting.get_by_role("link", name="job-1").click()
        graph = page.get_by_role("region", name="Agents")
        expect(graph.get_by_role("link", name="fix")).to_contain_text("Skipped")
        expect(graph.get_by_role("link", name="polish")).to_contain_text("round 2 of 3")
        graph.get_by_role("link", name="scan").click()
        expect(page.get_by_role("article").first).to_contain_text("ProviderError")

    with servers.taskdog(tmp_path) as url:
        omc("swarm", "approve", approval["id"], "--reason", "Fine.")
        omc("tasks", "job", "--taskdog", url, "--watch")
        synced = {each["name"].split()[-1]: each["status"] for each in httpx.get(f"{url}/api/v1/tasks").json()["tasks"]}
    assert [synced[id_] for id_ in ("fix", "scan", "ship")] == ["CANCELED", "CANCELED", "COMPLETED"]

    logs = omc("swarm", "logs", "job").stdout
    for words in ("polish, repeat round 2 on", "fix was skipped", "scan[1], retry 1 failed:", "ship was approved by"):
        assert words in logs
    exported = omc("swarm", "outputs", "job", "-o", "json")
    summary = json.loads(exported.stdout)["agents"]
    assert summary["scan"]["outputs"] == ["scan/0/output.md"]
    assert [each["item"] for each in summary["scan"]["failures"]] == [1]
    assert (summary["fix"]["reason"], summary["polish"]["rounds"]) == ("WhenFalse", 2)
    assert "the run went on without what 'scan' failed to make" in exported.stderr
