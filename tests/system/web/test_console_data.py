"""What the console is told of a real cluster, as a team, a viewer and an administrator."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.cluster import manifest
from tests.support.stand_ins.provider import Answer
from tests.support.waiting import eventually
from tests.support.web.browser import button, chromium, confirm, link, omc_ui, region, visiting
from tests.support.web.server import callers, server  # noqa: F401


@pytest.fixture
def read(server, callers):  # noqa: F811
    with server.client() as client:

        def get(path, who="team", status=200, **query):
            headers = {"Authorization": f"Bearer {getattr(callers, who)}", "Cache-Control": "no-cache"}
            response = client.get(f"/api/v1/console/{path}", params=query, headers=headers)
            assert response.status_code == status, response.text
            return response.json()

        yield get


@pytest.fixture
def admins_page(server, callers):  # noqa: F811
    with chromium() as browser, visiting(browser, f"{server.url}/") as page:
        page.get_by_label("Kubernetes token").fill(callers.admin)
        button(page, "Sign in").click()
        expect(page.get_by_label("Namespace", exact=True)).to_have_value("")
        yield page


def state(row):
    return row["health"]["level"], row["health"]["reason"]


def test_failures_and_a_wait_are_not_hidden_by_child_runs(team, cluster, route, sandbox, read):
    def answer(request):
        if request.system.startswith("asker"):
            return Answer("", tool_calls=[("shell", {"command": "rm -r build"})])
        return Answer("no", status=400) if request.system.startswith("refused") else "not JSON"

    route.script = answer
    box = sandbox()
    team.start(route, [{"id": "build", "cmd": "echo compiling; exit 3"}], name="exits", sandbox=box)
    team.start(route, [{"id": "judge", "outputs": ["verdict.json"]}], name="babbles")
    team.start(route, [{"id": "refused"}], name="refused")
    team.start(route, [{"id": "asker", "tools": ["shell"], "needsApproval": ["shell"]}], name="asks", sandbox=box)
    for name in ("exits", "babbles", "refused"):
        team.ended("Failed", f"{name}-1")
    cluster.wait("SwarmRun", "asks-1", "AwaitingApproval")
    cluster.apply(team.swarm(route, [{"id": "leaf"}], name="leaf", input=None))
    fan = {"id": "fan", "forEach": "input.parts", "swarm": "leaf"}
    team.start(route, [fan], name="busy", input={"parts": list(range(16))})
    team.ended(name="busy-1")
    runs = f"namespaces/{team.namespace}/runs"

    eventually(lambda: read(f"{runs}/busy-1")["phase"] == "Succeeded")
    overview = read("overview")
    failures = {each["name"]: each["reason"] for each in overview["failures"]["items"]}
    assert (len(failures), failures["exits-1"], failures["babbles-1"]) == (3, "CommandFailed", "InvalidOutput")
    (waiting,) = overview["waiting"]["items"]
    assert (waiting["run"], waiting["tool"], "rm -r build" in waiting["arguments"]) == ("asks-1", "shell", True)
    assert waiting["approveCommand"] == f"omc swarm approve {waiting['id']} -n {team.namespace}"
    page = read(f"{runs}/asks-1", "viewer")
    assert (state(page), page["agents"][0]["level"], page["waiting"]) == (
        ("waiting", "AwaitingApproval"),
        "waiting",
        [waiting],
    )
    assert read(f"{runs}/asks-1/approvals/{waiting['id']}")["arguments"] == waiting["arguments"]
    assert state(read("objects/Swarm/exits")) == ("failed", "LastRunFailed")
    assert state(read("objects/SwarmRun/exits-1")) == ("failed", "CommandFailed")
    assert read("objects/SwarmRun", swarm="leaf", level="ok")["total"] == 16

    (attempt,) = read(f"{runs}/exits-1/agents/build/items/all", "viewer")["attempts"]
    command = attempt["command"]
    assert (command["command"], command["output"]["text"], command["exitStatus"]) == (
        "echo compiling; exit 3",
        "compiling\n",
        3,
    )
    judged = f"{runs}/babbles-1/agents/judge/items/all"
    assert read(judged)["attempts"][-1]["unusableReply"]["reply"]["text"] == "not JSON"
    transcript = read(f"{judged}/transcript")
    assert "not JSON" in [each["text"] for each in transcript["entries"]]
    assert read(f"{judged}/transcript", after=transcript["cursor"])["entries"] == []
    assert (read(f"{runs}/exits-1/setup"), read(f"{runs}/exits-1/changes")["patch"]) == ([], None)
    children = {each["name"] for each in read(f"{runs}/busy-1/children")["items"]}
    assert {each["childRun"] for each in read(f"{runs}/busy-1/agents/fan/items")["items"]} == children
    assert len(children) == 16

    for path in ("overview", f"{runs}/exits-1", judged, f"{judged}/transcript", "objects/Swarm/exits"):
        read(path, "stranger", 403, namespace=team.namespace)
    assert read("overview", "stranger")["failures"]["total"] == 0
    cluster.apply(manifest("SwarmRun", "again", {"swarm": "refused", "retryOf": "refused-1"}))
    eventually(lambda: "refused-1" not in [each["name"] for each in read("failures")["items"]])
    cluster.delete("SwarmRun", "exits-1")
    eventually(lambda: read("objects/SwarmRun", q="exits")["total"] == 0)
    assert read(f"{runs}/exits-1", status=404)["reason"] == "NotFound"


def test_what_is_in_force_is_shown_to_each_as_far_as_they_may_see(
    team, cluster, route, gate, sandbox, alice, read, admins_page
):
    def key(name, usd, **spec):
        return alice.sign(manifest("VirtualKey", name, {"serial": 1, "budget": {"usd": usd}} | spec, team.namespace))

    quotas = [{"namespace": team.namespace, "budget": {"usd": 0}}]
    gate(signedKinds=["VirtualKey"], quotas=quotas)
    cluster.apply(key("edited", 500), key("off", 1, suspend=True), key("empty", 0))
    box = sandbox()
    cluster.wait("VirtualKey", "edited")
    cluster.patch("VirtualKey", "edited", {"spec": {"budget": {"usd": 5}}})
    for name, reason in {"edited": "BadSignature", "off": "Suspended", "empty": "Issued"}.items():
        cluster.wait("VirtualKey", name, reason)

    shown = {each["name"]: each for each in read("allowances")}
    assert (shown["edited"]["usd"], shown["edited"]["remainingUSD"]) == (500, 0)
    assert (state(shown["off"]), shown["empty"]["health"]["level"]) == (("inactive", "Suspended"), "failed")
    assert state(shown[team.namespace]) == ("failed", "QuotaExhausted")
    edited = read("objects/VirtualKey/edited", "admin", namespace=team.namespace)
    assert (edited["facts"][0]["value"], edited["specInForce"]["budget"]) == ("$500.00", {"usd": 500})
    overview = read("overview")
    assert "omc sign FILE --key KEY" in [row["health"]["command"] for row in overview["problems"]["items"]]
    assert (overview["allowances"][0]["kind"], overview["unreadable"]) == ("quota", ["Fleet", "FleetNode"])
    eventually(lambda: read("objects/Sandbox", q=box)["total"])
    assert read(f"objects/ModelRoute/{route.name}")["source"] == "report"

    page = admins_page
    page.reload()
    page.get_by_label("Namespace", exact=True).select_option(team.namespace)
    button(page, "Refresh").click()
    expect(region(page, "Need attention")).to_contain_text("omc sign FILE --key KEY")
    link(page, "Spend").click()
    rows = region(page, "Budgets and quotas").get_by_role("row")
    expect(rows.filter(has=link(page, "empty")).locator(".status")).to_have_attribute("data-level", "failed")
    expect(rows.filter(has=link(page, "edited"))).to_contain_text("of $500.00")
    link(rows, "edited").click()
    expect(region(page, "Not in force").get_by_role("deletion")).to_contain_text("usd: 500")

    cluster.apply(alice.sign(manifest("Sandbox", box, {"serial": 2, "revoked": True})))
    cluster.wait("Sandbox", box, "Revoked")
    cluster.delete("SecurityGate", "default")
    assert state(read(f"objects/Sandbox/{box}", "admin")) == ("inactive", "Revoked")
    deleted = read("objects/SecurityGate/default", "admin")
    assert (state(deleted), deleted["spec"]["quotas"]) == (("warning", "DeletedButInForce"), quotas)
    page.goto(f"{page.url.partition('#')[0]}#/sandboxes?q={box}")
    button(page, "Refresh").click()
    expect(page.get_by_role("row").locator(".status[data-level=inactive]")).to_have_text("Revoked")


def test_first_routes_of_omc_ui_keep_their_answers_also_behind_a_proxy(team, route, shell):
    team.start(route, [{"id": "only"}])
    team.ended()
    run = f"/api/runs/{team.namespace}/job-1"

    with omc_ui(shell) as (url, _), httpx.Client(base_url=url, headers={"Host": "proxy.example"}, timeout=60) as client:
        overview, page, agent, absent = (
            client.get(it).json() for it in ("/api/overview", run, f"{run}/only", f"{run}0")
        )

    (listed,) = [each for each in overview["SwarmRun"] if each["namespace"] == team.namespace]
    assert (listed["name"], listed["swarm"], listed["phase"]) == ("job-1", "job", "Succeeded")
    assert (page["phase"], page["criticalPath"], page["signOffs"]) == ("Succeeded", ["only"], [])
    assert (agent["tasks"][0]["outputs"], agent["more"]) == ({"output.md": team.output("only")}, 0)
    assert absent["error"].startswith("There is no SwarmRun")


def test_viewer_gets_no_buttons_and_everyone_sees_a_pause(team, route, shell, read, admins_page):
    def rights(who):
        access = read("access", who)
        can = {each["name"]: each["can"] for each in access["namespaces"]}.get(team.namespace)
        return access["allNamespaces"], access["canPause"], can and [name for name in can if can[name]]

    assert rights("admin") == (True, True, ["start", "change", "outputs"])
    assert rights("team") == (False, False, ["start", "change", "outputs"])
    assert rights("viewer") == (False, False, ["outputs"])
    assert rights("stranger") == (False, False, None)

    page = admins_page
    page.get_by_label("Namespace", exact=True).select_option(team.namespace)
    button(page, "Pause the namespace").click()
    page.get_by_label("Reason").fill("audit")
    try:
        button(page.get_by_role("dialog"), "Pause the namespace").click()
        expect(page.get_by_text(f"{team.namespace} is paused", exact=True)).to_be_visible()
        pauses = eventually(lambda: read("overview")["pauses"])
        assert (pauses[0]["namespace"], "audit" in pauses[0]["message"]) == (team.namespace, True)
        assert pauses[0] in read("overview", "admin")["pauses"]
        confirm(page, "Resume")
        expect(button(page, "Pause the namespace")).to_be_visible()
        eventually(lambda: not read("overview")["pauses"])
    finally:
        shell.omc("resume", "-n", team.namespace)
