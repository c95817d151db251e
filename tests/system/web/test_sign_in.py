"""Signing in at a real issuer, whose ID tokens a real API server accepts. The server's own kubeconfig is an admin's."""

import json
import re
import ssl
from contextlib import ExitStack, closing
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.charts import api_server
from tests.support.cluster import Cluster
from tests.support.servers import quiet_port, write_certificate
from tests.support.stack import clean_environment
from tests.support.waiting import at_once
from tests.support.web.browser import button, chromium, confirm, link, visiting
from tests.support.web.issuer import answer_its_pages, issuer
from tests.support.web.server import running_server

SECRET = "a secret: with + and %"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("sign-in"), (quiet_port(), quiet_port())
    certificate = write_certificate(folder / "test.pem")
    client = {"client_id": "godotz", "client_secret": SECRET}
    client["redirect_uris"] = [f"http://127.0.0.1:{port}/auth/callback" for port in ports]
    with ExitStack() as servers:
        url = servers.enter_context(issuer(certificate, [client]))
        own = [f"--oidc-issuer-url={url}", "--oidc-client-id=godotz", f"--oidc-ca-file={certificate}"]
        own += ["--oidc-username-claim=email", "--oidc-groups-claim=groups", f"--client-ca-file={certificate}"]
        kubeconfig = servers.enter_context(api_server(folder, *own))
        cluster = Cluster(str(kubeconfig))
        servers.enter_context(closing(cluster.http))
        config = json.loads(kubeconfig.read_text())
        config["users"][0]["user"] |= {"client-certificate": str(certificate), "client-key": str(certificate)}
        kubeconfig.write_text(json.dumps(config))
        environment = clean_environment(folder / "no-home") | {"KUBECONFIG": str(kubeconfig)}
        environment |= {"SSL_CERT_FILE": str(certificate), "GODOTZ_OIDC_CLIENT_SECRET": SECRET}
        flags = [f"--oidc-issuer={url}", "--oidc-client-id=godotz", "--oidc-scopes=email groups offline_access"]
        replicas = [
            running_server(environment, folder / f"{at}.log", f"--listen=127.0.0.1:{at}", *flags) for at in ports
        ]
        first, second = at_once(2, lambda index: servers.enter_context(replicas[index]))
        yield SimpleNamespace(first=first.url, second=second.url, issuer=url, certificate=certificate, cluster=cluster)


@pytest.fixture
def browser(site):
    with httpx.Client(verify=ssl.create_default_context(cafile=site.certificate), trust_env=False, timeout=60) as it:
        yield it


def callback_for(browser, site, name, page=""):
    return answer_its_pages(
        browser, browser.get(f"{site.first}/auth/login", params={"next": page}).headers["location"], name
    )


def user(browser, url):
    return browser.get(f"{url}/auth/session").json()["user"]


def own_cookies(browser):
    return {each.name: each.value for each in browser.cookies.jar if each.name.startswith("godotz")}


def test_session_begins_at_one_replica_and_is_refreshed_and_ended_at_the_other(site, browser):
    assert browser.get(f"{site.first}/auth/session").json()["methods"] == ["oidc", "token"]
    assert user(browser, site.first) is None

    back = browser.get(callback_for(browser, site, "alice", "#/runs/team-a/job-1"))

    assert str(back.next_request.url) == f"{site.first}/#/runs/team-a/job-1"
    assert all("HttpOnly" in each and "SameSite=lax" in each for each in back.headers.get_list("set-cookie"))
    assert user(browser, site.first) == user(browser, site.second) == "alice@example.com"

    browser.cookies.delete("godotz-token-0")
    assert browser.post(f"{site.second}/auth/refresh").json()["user"] == "alice@example.com"
    assert user(browser, site.first) == "alice@example.com"

    copied = own_cookies(browser)
    assert browser.post(f"{site.second}/auth/logout").status_code == 204
    assert (own_cookies(browser), user(browser, site.first)) == ({}, None)
    browser.cookies.update(copied)
    assert browser.post(f"{site.first}/auth/refresh").status_code == 401


def test_console_returns_from_the_issuer_to_its_address_and_keeps_a_teams_namespace(site):
    address, fonts = f"{site.first}/#/runs/team-a/job-1?agent=fix", "https://fonts.googleapis.com/"
    with chromium() as it, visiting(it, address, site.issuer, fonts, ignore_https_errors=True) as page:
        page.route(f"{fonts}**", lambda route: route.abort())  # the issuer's pages ask for one
        link(page, "Sign in with single sign-on").click()
        page.locator("[name=login]").fill("alice")
        page.locator("[name=password]").fill("any")
        button(page, "Sign-in").click()
        button(page, "Continue").click()
        expect(page.get_by_role("banner")).to_contain_text("alice@example.com")
        expect(page).to_have_url(address)

        picker = page.get_by_label("Namespace", exact=True)
        expect(picker).to_have_value("team-a")
        link(page, "Overview").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
        picker.select_option(label="Another…")
        picker.fill("team-b")
        page.keyboard.press("Enter")
        page.reload()
        expect(picker).to_have_value("team-b")

        confirm(page, "Sign out")
        expect(link(page, "Sign in with single sign-on")).to_be_visible()
        assert [each for each in page.context.cookies() if each["name"].startswith("godotz")] == []


def test_token_with_many_groups_is_split_over_cookies_that_a_browser_keeps(site, browser):
    browser.get(callback_for(browser, site, "many-groups"))

    sizes = [len(name + value) for name, value in own_cookies(browser).items()]
    assert (sum(sizes) > 12_000, max(sizes) < 4000) == (True, True)
    assert user(browser, site.second) == "many-groups@example.com"

    browser.post(f"{site.first}/auth/token", json={"token": admin_token(site)})
    assert (list(own_cookies(browser)), user(browser, site.first)) == (["godotz-token-0"], "admin")


@pytest.mark.parametrize("page", ["https://elsewhere.example", "//elsewhere.example", "/\\elsewhere.example"])
def test_sign_in_leads_back_only_to_the_console(site, browser, page):
    assert str(browser.get(callback_for(browser, site, "alice", page)).next_request.url) == f"{site.first}/"


@pytest.mark.parametrize("takes_state", [False, True])
def test_answer_to_another_browsers_sign_in_is_refused(site, browser, takes_state):
    callback = callback_for(browser, site, "mallory")
    browser.cookies.clear()
    own = httpx.URL(browser.get(f"{site.first}/auth/login").headers["location"]).params["state"]

    back = browser.get(re.sub("state=[^&]+", f"state={own}", callback) if takes_state else callback)

    wanted = "The issuer refused" if takes_state else "did not begin in this browser"
    assert wanted in back.next_request.url.params["signInError"]
    assert user(browser, site.first) is None


def admin_token(site):
    return site.cluster.http.headers["authorization"].split()[1]


def test_servers_own_certificate_and_token_are_lent_to_nobody(site, browser):
    browser.get(callback_for(browser, site, "bob"))
    claims = {"Impersonate-User": "admin", "Impersonate-Group": "system:masters", "X-Remote-User": "admin"}
    with_certificate = ssl.create_default_context(cafile=site.certificate.with_name("apiserver.crt"))
    with_certificate.load_cert_chain(site.certificate)
    version = site.cluster.http.base_url.join("/apis")

    assert httpx.get(version, verify=with_certificate, trust_env=False).is_success, "the certificate is a credential"
    assert browser.get(f"{site.first}/auth/session", headers=claims).json()["user"] == "bob@example.com"
    as_admin = {"Authorization": f"Bearer {admin_token(site)}", "Impersonate-User": "carol"}
    assert browser.get(f"{site.first}/auth/session", headers=as_admin).json()["user"] == "admin"
    for token in ("made-up", "two words", "", "é"):
        assert browser.post(f"{site.first}/auth/token", json={"token": token}).status_code == 401
