"""The console in Chromium, on what one night has left behind."""

import itertools
import json
import re
import threading

import httpx
import pytest
from playwright.sync_api import expect

from godotz.api import KINDS
from godotz.common.settings import Setting
from tests.support.cluster import Cluster, manifest, unique
from tests.support.scripts import review
from tests.support.team import Team
from tests.support.tools import calling
from tests.support.waiting import eventually
from tests.support.web import night
from tests.support.web.browser import (
    MARKUP,
    PHONE,
    WIDE,
    button,
    check_page,
    chromium,
    confirm,
    link,
    omc_ui,
    region,
    visiting,
)
from tests.support.web.server import account_token, server  # noqa: F401

HIDE = """state => {
    Object.defineProperty(document, 'visibilityState', {value: state, configurable: true});
    document.dispatchEvent(new Event('visibilitychange', {bubbles: true}));
}"""


@pytest.fixture(scope="module")
def team(stack, provider, tmp_path_factory):
    cluster = Cluster(stack.settings[Setting.KUBECONFIG], unique("team"))
    cluster.apply(manifest("Namespace", cluster.namespace))
    team = Team(cluster, provider, stack)
    try:
        team.model = night.seed(team, stack.shell(tmp_path_factory.mktemp("night")))
        yield team
    finally:
        cluster.clean_up()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def url(team, stack):
    with omc_ui(stack.shell(stack.home.root), "-n", team.namespace) as (url, _):
        yield url


@pytest.fixture
def page(browser, url):
    with visiting(browser, url) as page:
        yield page


def entry(page, section, name):
    return region(page, section).get_by_role("listitem").filter(has=link(page, name))


def node(page, agent):
    return region(page, "Agents").get_by_role("link", name=re.compile(f"^{agent} "))


def go(page, address):
    page.evaluate("address => { location.hash = address }", address)


def is_moving(run):
    return not {"finishedAt", "approvals"} & run["status"].keys()


def test_it_opens_on_what_waits_and_what_failed_and_leads_to_the_cause(page):
    call = entry(page, "Waiting for an answer", "cleanup-1")
    expect(call).to_contain_text("rm -rf build/cache")
    expect(entry(page, "Waiting for an answer", "release-1")).to_contain_text("Ship the fix?")
    expect(entry(page, "Failed runs", "classify-1")).to_contain_text("InvalidOutput")
    check_page(page, "overview")

    link(page, "Open compile").click()
    expect(region(page, "Agent compile")).to_contain_text("exit 3")
    expect(page.get_by_role("figure").filter(has_text="Exit status 3")).to_contain_text("main.c:7: unknown type name")
    check_page(page, "failed-run")

    page.go_back()
    link(page, "classify-1").click()
    expect(page.get_by_role("figure").filter(has_text="could not be used")).to_contain_text("Probably a bug")


def test_a_run_has_its_graph_each_item_its_diff_and_its_children(page, team):
    go(page, f"{team.namespace}/release-1/audit")  # as links were before the console
    expect(node(page, "docs")).to_contain_text("Skipped")
    expect(node(page, "audit")).to_contain_text("1 of 17 failed")
    items = page.get_by_role("navigation", name="Items")
    expect(items.get_by_role("link").first).to_contain_text("Failed")
    expect(region(page, "Agent audit").get_by_role("article")).to_contain_text("ProviderError")
    check_page(page, "items")
    button(items, "Next page").click()
    items.get_by_role("link", name="audit[15]").click()
    page.reload()
    expect(region(page, "Agent audit").get_by_role("article")).to_contain_text("No advisories.")

    node(page, "review").click()
    expect(region(page, "Agent review")).to_contain_text("Accepted 0.9")
    node(page, "fix").press("Enter")
    expect(region(page, "Agent fix").locator("[data-change='+']")).to_have_text("+retries = 3")
    check_page(page, "run")
    page.set_viewport_size(PHONE)
    expect(node(page, "notes")).to_contain_text("after fix")
    page.set_viewport_size(WIDE)
    page.get_by_role("tab", name="Timeline").click()
    expect(region(page, "Agents").get_by_role("row")).to_have_count(8)
    check_page(page, "timeline")

    go(page, f"/runs/{team.namespace}/site-1")
    page.get_by_role("tab", name="Child runs (2)").click()
    page.get_by_role("tabpanel").get_by_role("link").first.click()
    expect(link(page, "site-1")).to_be_visible()
    node(page, "write").click()
    expect(region(page, "Agent write").get_by_role("article").locator("pre")).to_have_text(MARKUP)
    expect(page.get_by_role("main").locator("img, script")).to_have_count(0)


def test_every_kind_has_a_list_that_is_searched_and_paged_by_keyboard(page, team):
    pages = page.get_by_role("navigation", name="Pages").get_by_role("group").get_by_role("link")
    expect(pages).to_have_count(len(KINDS))
    for each in pages.all():
        each.click()
        expect(page.get_by_role("heading", level=1)).to_have_text(each.inner_text())
        expect(page.get_by_role("table").or_(page.get_by_text("There are no"))).to_be_visible()

    link(page, "Swarms").click()
    expect(page.get_by_role("row").filter(has=link(page, "build"))).to_contain_text("Failed")
    check_page(page, "swarms")
    button(page, "Next page").press("Enter")
    expect(link(page, "weekly-23")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("classif")
    expect(page.get_by_role("row")).to_have_count(2)
    expect(page.get_by_role("searchbox")).to_be_focused()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(link(region(page, "Runs"), "classify-1")).to_be_visible()
    expect(page.get_by_role("main")).to_be_focused()
    check_page(page, "swarm")


def test_spend_is_drawn_against_what_is_left(page):
    link(page, "Spend").click()
    rows = region(page, "Budgets and quotas").get_by_role("row")
    expect(rows.filter(has_text="default")).to_contain_text("of $25.00")
    expect(rows.filter(has_text="intern")).to_contain_text("Suspended")
    expect(region(page, "Spend by day")).to_contain_text("release")
    expect(region(page, "Against the limit")).to_contain_text("the budget of $25.00")
    expect(page.locator("canvas")).to_have_count(2)
    check_page(page, "spend")


def test_a_person_answers_and_a_signed_sign_off_shows_the_command(page, team):
    dialog = page.get_by_role("dialog")
    button(entry(page, "Waiting for an answer", "deploy-1"), "Review").click()
    expect(dialog).to_contain_text(re.compile(r"omc swarm approve \S+ .*--key"))
    expect(button(dialog, "Approve")).to_have_count(0)
    page.keyboard.press("Escape")

    button(entry(page, "Waiting for an answer", "cleanup-1"), "Review").click()
    dialog.get_by_label("Reason").fill("Not on a Friday.")
    button(dialog, "Deny").click()
    expect(link(region(page, "Waiting for an answer"), "cleanup-1")).to_have_count(0)
    team.ended(name="cleanup-1")
    assert "Not on a Friday." in team.output("tidy", "cleanup-1")

    link(region(page, "Waiting for an answer"), "release-1").click()
    button(page, "Review").click()
    expect(dialog).to_contain_text("+retries = 3")
    check_page(page, "answer")
    button(dialog, "Approve").click()
    expect(page.get_by_text(team.ended(name="release-1")["status"]["branch"], exact=True)).to_be_visible()
    page.get_by_role("tab", name="Changes").click()
    expect(region(page, "Edits to the workspace")).to_contain_text("settings.toml  +1 −1")  # noqa: RUF001


def test_a_question_is_answered_and_the_attempts_and_results_of_that_run_are_shown(page, team, stack):
    cheap, dear, critic = team.route(), team.route(), team.claude()
    ask, drafts = calling(("ask_user", {"question": f"Which tone? {MARKUP}"})), itertools.count(1)
    cheap.script = lambda request: ask(request) if request.system.startswith("brief") else f"Draft {next(drafts)}."
    dear.script = lambda request: "A polished text."
    critic.script = lambda request: review(0.9 if "polished" in request.user else 0.5, "It is rough.")
    agents = [
        {"id": "brief", "tools": ["ask_user"]},
        {"id": "text", "deps": ["brief"], "attempts": 2, "escalate": dear.alias},
        {"id": "edit", "deps": ["text"], "role": "critic", "model": critic.alias},
    ]
    team.start(cheap, agents, name="essay")

    button(entry(page, "Waiting for an answer", "essay-1"), "Answer").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"Which tone? {MARKUP}")
    dialog.get_by_label("Your answer").fill("A dry one.")
    button(dialog, "Answer").click()
    spent = team.ended(name="essay-1")["status"]["costUSD"]
    assert "A dry one." in team.output("brief", "essay-1")

    go(page, f"/runs/{team.namespace}/essay-1?agent=text")
    tries = region(page, "Agent text").get_by_role("article")
    expect(tries).to_contain_text(["attempt 1", "attempt 2", "from attempt", re.compile(f"escalated.*{dear.alias}")])
    expect(tries.filter(has_text="Chosen")).to_contain_text("edit gave 0.5")

    def report(*by):
        options = [f"--by={each}" for each in by]
        rows = json.loads(stack.shell(stack.home.root).omc("report", "-n", team.namespace, "-ojson", *options).stdout)
        return [row | {"swarm": row["swarm"].partition("/")[2]} for row in rows]

    eventually(lambda: any(each["details"]["swarm"] == "essay" for each in team.audited("result")))
    runs, tasks = {row["swarm"]: row for row in report("swarm")}, report()
    assert [
        (it["route"], it["accepted"], it["results"], it["tries"]) for it in tasks if it["agent"] == "text"
    ] == sorted([(cheap.alias, 0, 1, 2), (dear.alias, 1, 1, 1)])
    assert sum(it["spentUSD"] for it in tasks if it["swarm"] == "essay") == pytest.approx(spent)
    assert (runs["essay"]["accepted"], runs["build"]["failed"], "page" in runs) == (1, 1, False)
    assert [it["spentUSD"] for it in tasks if it["swarm"] in ("site", "page")] == [
        pytest.approx(runs["site"]["spentUSD"])
    ]

    link(page, "Results").click()
    expect(region(page, "Accepted runs").get_by_role("row").filter(has_text="essay")).to_contain_text("1 of 1")
    for name in ("Agent", "Route", "Model"):
        page.get_by_role("checkbox", name=name).click()
    expect(region(page, "Accepted tasks").get_by_role("row").filter(has_text="1 escalated")).to_contain_text(
        "0% to 79%"
    )
    check_page(page, "results")


def test_a_run_is_started_followed_paused_cancelled_and_retried(page, team):
    go(page, f"/swarms/{team.namespace}/report")
    button(page, "Start a run").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("topic").fill("x")
    button(dialog, "Start a run").click()
    expect(dialog.get_by_label("topic")).to_have_attribute("aria-invalid", "true")
    check_page(page, "start")
    dialog.get_by_label("topic").fill("bees")
    dialog.get_by_label("tone").select_option("formal")
    dialog.get_by_label("sources").fill('["a", "b"]')

    gates, script = {turn: threading.Event() for turn in (1, 2)}, team.model.script

    def step_by_step(request):
        if gate := gates.get(sum(message["role"] == "tool" for message in request.body["messages"])):
            gate.wait()
        return script(request)

    team.model.script = step_by_step
    try:
        button(dialog, "Start a run").click()
        node(page, "research").click()
        name, log = page.get_by_role("heading", level=1).inner_text(), page.get_by_role("log")
        given = team.cluster.get("SwarmRun", name)["spec"]["input"]
        assert given == {"topic": "bees", "tone": "formal", "sources": ["a", "b"]}
        expect(log).to_contain_text("seq 200")
        page.set_viewport_size({"width": 1000, "height": 400})
        log.focus()
        log.evaluate("log => { log.scrollTop = 0; getSelection().selectAllChildren(log.querySelector('pre')) }")
        place = "log => [scrollY, log.scrollTop, getSelection().toString(), document.activeElement === log]"
        before = log.evaluate(place)
        gates[1].set()
        expect(log).to_contain_text("the second step")
        assert (log.evaluate(place), before[0] > 0, bool(before[2])) == (before, True, True)
        check_page(page, "live-run")

        confirm(page, "Pause")
        eventually(lambda: team.cluster.get("SwarmRun", name)["spec"].get("suspend"))
        confirm(page, "Resume")
        confirm(page, "Cancel the run")
        team.ended("Cancelled", name)
    finally:
        for gate in gates.values():
            gate.set()

    confirm(page, "Retry")
    expect(page.locator("h1 + .status")).to_have_text("Succeeded")
    link(page, name).click()
    expect(page.locator("h1 + .status")).to_have_text("Cancelled")
    link(page, "Overview").click()
    team.cluster.delete("SwarmRun", name)
    page.go_back()
    expect(page.get_by_role("alert")).to_contain_text("Not found")
    expect(region(page, "Agents")).to_have_count(0)


def test_an_idle_page_asks_nothing_a_hidden_one_hangs_up_and_a_lost_server_shows(browser, team, stack):
    with omc_ui(stack.shell(stack.home.root), "-n", team.namespace) as (url, process), visiting(browser, url) as page:
        eventually(lambda: not any(map(is_moving, team.cluster.list("SwarmRun"))))
        page.clock.install()
        page.goto(f"{url}#/runs/{team.namespace}/site-1")
        page.reload()
        connection, state = page.get_by_role("banner").get_by_role("status"), page.locator("h1 + .status")
        expect(connection).to_have_text("Live")
        green = state.evaluate("state => getComputedStyle(state).color")
        page.clock.run_for(7000)  # one last read follows each change
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.clock.run_for(15_000)
        assert len([each for each in requests if "/runs/" in each]) <= 1, "that last read may be reported late"

        with page.expect_event("requestfailed", lambda request: "/changes" in request.url):
            page.evaluate(HIDE, "hidden")
        page.evaluate(HIDE, "visible")
        expect(state).to_have_css("color", green)

        assert httpx.get(httpx.URL(url).join("/api/overview")).status_code == 404
        process.kill()
        expect(page.get_by_role("banner").get_by_role("alert")).to_contain_text("connection to the server is lost")
        expect(state).not_to_have_css("color", green)
        check_page(page, "offline")


def test_a_viewer_signs_in_with_a_token_keeps_the_address_and_cannot_act(browser, team, server):  # noqa: F811
    token = account_token(team.cluster, "viewer", "godotz-viewer")
    with visiting(browser, f"{server.url}/#/runs/{team.namespace}/build-1") as page:
        page.get_by_label("Kubernetes token").fill("wrong")
        button(page, "Sign in").click()
        expect(page.get_by_role("alert")).to_contain_text("You are not signed in")
        check_page(page, "sign-in")
        page.get_by_label("Kubernetes token").fill(token)
        button(page, "Sign in").click()
        expect(page.locator("h1 + .status")).to_contain_text("Failed")
        expect(page.get_by_role("banner").get_by_role("status")).to_have_text("Live")
        expect(button(page, "Retry")).to_have_count(0)
        assert token not in page.evaluate("JSON.stringify([document.cookie, localStorage, sessionStorage])")

        page.set_viewport_size(PHONE)
        button(page, "Menu").click()
        link(page.get_by_role("dialog"), "Overview").click()
        expect(entry(page, "Failed runs", "build-1")).to_be_visible()
        check_page(page, "viewer")
        confirm(page, "Sign out")
        expect(page.get_by_label("Kubernetes token")).to_be_visible()
