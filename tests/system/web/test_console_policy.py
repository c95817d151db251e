"""What signed policies do, in the console. It changes the gate, so it has a namespace of its own."""

from playwright.sync_api import expect

from tests.support.lab import REWRITTEN
from tests.support.stand_ins.provider import Answer
from tests.support.waiting import eventually
from tests.support.web.browser import MARKUP, check_page, chromium, omc_ui, visiting


def test_it_shows_a_mutation_to_sign_a_spent_quota_and_a_gate_that_was_deleted(lab, team, cluster, gate, shell):
    lab.start(2)
    lab.outcome(mutation := lab.propose(f"{REWRITTEN} {MARKUP}"), "AwaitingApproval")
    lab.route.script, token = lambda request: Answer(output_tokens=100), cluster.secret("default")["OPENAI_API_KEY"]
    gate(mutations={"confidence": 0.7}, quotas=[{"namespace": team.namespace, "budget": {"usd": 0.0005}}])
    eventually(lambda: team.chat(token, lab.route.alias, {"Cache-Control": "no-cache"}).status_code == 429)
    eventually(lambda: cluster.get("VirtualKey", "default")["status"]["quota"]["spentUSD"])
    cluster.delete("SecurityGate", "default")

    with omc_ui(shell, "-n", team.namespace) as (url, _), chromium() as browser, visiting(browser, url) as page:
        expect(page.get_by_role("region", name="Need attention")).to_contain_text(f"omc mutation approve {mutation}")
        page.get_by_role("link", name=mutation).click()
        expect(page.get_by_role("region", name="Changes").locator("pre")).to_contain_text("<img")
        page.get_by_role("region", name="Cases").get_by_role("link").first.click()
        answers = page.get_by_role("region", name="Answers to").get_by_role("article")
        expect(answers).to_contain_text(["Without the change", "With the change"])
        expect(answers.last).to_contain_text("Score 1")
        check_page(page, "mutation")

        page.get_by_role("link", name="Spend", exact=True).click()
        expect(page.get_by_role("row").filter(has_text=f"Quota of {team.namespace}").last).to_contain_text("of $0.0005")
        page.get_by_role("link", name="Security gates").click()
        expect(page.get_by_role("link", name="default", exact=True)).to_be_visible()
