"""Chromium, and the checks that every page of the console must pass."""

import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.servers import program

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>[link](javascript:alert(1))'
WIDE, PHONE = {"width": 1360, "height": 860}, {"width": 375, "height": 740}
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
_PATIENCE_MS = 30_000
_CONSOLE = Path(__file__).parents[3] / "console"


@contextmanager
def chromium():
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program("chromium"), args=_QUIET)


@contextmanager
def visiting(browser, url, *others, **options):
    """A new person's page. It must throw nothing, keep to its Content-Security-Policy, and ask only these addresses."""
    with browser.new_context(viewport=WIDE, reduced_motion="reduce", **options) as context:
        page, asked, faults = context.new_page(), [], []
        page.faults = faults
        page.set_default_timeout(_PATIENCE_MS)
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", faults.append)
        page.expose_function("reportViolation", lambda what: faults.append(what))
        page.add_init_script("addEventListener('securitypolicyviolation', e => reportViolation(e.violatedDirective))")
        page.goto(url)
        try:
            yield page
        finally:
            assert not faults, "\n".join(map(str, faults))
        assert [each for each in asked if not each.startswith((url.partition("#")[0], *others))] == []


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def confirm(page, name):
    button(page, name).click()
    button(page.get_by_role("dialog"), name).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


@contextmanager
def omc_ui(shell, *flags):
    """Its address, and its process."""
    with shell.start("omc", "ui", *flags) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.kill()


@cache
def _axe():
    subprocess.run([sys.executable, _CONSOLE / "build.py", "--install-only"], check=True)
    return (_CONSOLE / "node_modules/axe-core/axe.min.js").read_text()


def check_page(page, name):
    """Runs axe, wide in the light theme and on a phone in the dark one. What it finds fails the visit at its end."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe())
    for scheme, size in (("dark", PHONE), ("light", WIDE)):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("html")).to_have_attribute("data-mantine-color-scheme", scheme)
        expect(page.get_by_label("Loading")).to_have_count(0)
        violations = page.evaluate("axe.run({resultTypes: ['violations']}).then(result => result.violations)")
        if folder := os.environ.get("SCREENSHOTS"):
            page.evaluate("scrollTo(0, 0)")
            page.screenshot(path=Path(folder, f"{name}-{scheme}.png"), full_page=True)
        for rule in violations:
            page.faults += [(name, scheme, node["html"], node["failureSummary"]) for node in rule["nodes"]]
        if page.evaluate("document.documentElement.scrollWidth") > size["width"]:
            page.faults.append((name, scheme, "It is wider than the window."))
    assert page.locator("img[src=x], body script, a[href^=javascript]").count() == 0
