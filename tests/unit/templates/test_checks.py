"""The templates' commands, as their Swarms write them."""

import json

import pytest
import yaml

from godotz.starter.catalogue import TEMPLATES
from tests.unit.templates.answers import cases_of, finding, new_tests


@pytest.fixture
def run(checkout, tmp_path):
    def run_agent(template, agent, inputs=None, **env):
        spec = yaml.safe_load(TEMPLATES[template].text("swarm.yaml"))["spec"]
        (command,) = (each["cmd"] for each in spec["agents"] if each["id"] == agent)
        texts = {name: each if isinstance(each, str) else json.dumps(each) for name, each in (inputs or {}).items()}
        checkout.write(texts, checkout.inputs)
        checkout.environment |= spec.get("env", {}) | {"COVERAGE_FILE": str(tmp_path / "coverage.data")} | env
        for name, files in TEMPLATES[template].skills.items():
            checkout.write(files, tmp_path / "skills" / name)
        command = command.replace("/opt/agent", str(tmp_path))
        return checkout.run(command.replace(" /inputs", f" {checkout.inputs}"))

    return run_agent


def assert_verdict(ran, objection):
    assert "Traceback" not in ran.stderr.rpartition("\n\n")[2]
    assert (ran.returncode, objection in ran.stderr) == (int(bool(objection)), True), ran.stderr


FIX = {"shop.py": "PRICE = 2\n"}


@pytest.mark.parametrize(
    ("edits", "objection"),
    [
        (FIX | {"tests/run.py": "import shop\nassert shop.PRICE == 2\n"}, ""),
        (FIX | {"tests/run.py": "import shop\nassert shop.PRICE\n"}, "tests/run.py also pass without your fix"),
        ({"shop.py": None, "störe.py": "PRICE = 1\n", "tests/run.py": "import störe\n"}, ""),
        ({"shop.py": None, "store.py": "PRICE = 1\n", "tests/run.py": "import shop\n"}, "also pass"),
        (FIX, ""),
        ({}, ""),
    ],
)
def test_regression_test_must_fail_without_the_fix(checkout, run, edits, objection):
    checkout.commit({"shop.py": "PRICE = 1\n", "tests/run.py": ""})
    checkout.edit("coder", edits)

    assert_verdict(run("fix-issue", "regression-test", TEST_COMMAND="python3 -m tests.run"), objection)


@pytest.mark.parametrize(
    ("status", "given", "env", "objection"),
    [
        (0, {}, {}, ""),
        (5, {}, {}, ""),
        (1, {"event": {"isPullRequest": False}}, {}, "so no model was called"),
        (1, {"event": {"isPullRequest": True}}, {}, ""),
        (1, {}, {"TESTS_MAY_FAIL_BEFORE": "true"}, ""),
    ],
)
def test_tests_must_pass_before_a_model_is_paid_and_leave_nothing_behind(checkout, run, status, given, env, objection):
    checkout.commit({"shop.py": "", "gone.py": "x"})
    checkout.write({"made-by-setup.txt": "kept"})
    command = f"echo > shop.py; echo > report.xml; rm gone.py; exit {status}"

    assert_verdict(run("fix-issue", "baseline", {"input.json": given}, TEST_COMMAND=command, **env), objection)
    assert checkout.run("git status --porcelain").stdout == "?? made-by-setup.txt\n"


PYTHON = "def test_price():\n    assert price() == 1\n"
PROJECT = '[project]\nname = "a"\n\n[tool.pytest.ini_options]\naddopts = [\n  "-q",\n]\n'
PACKAGE = '{"version": "1",\n"scripts": {\n"test": "jest"\n}}'
SUITE = {
    "test_shop.py": PYTHON,
    "shop_test.go": "func TestPrice(t *testing.T) {\n}\n",
    "shop.test.js": "it('has a price', () => {})\n",
    "ShopTest.java": "@Test\npublic void isPriced() {}\n",
    "pyproject.toml": PROJECT,
    "package.json": PACKAGE,
    "check.sh": "pytest\n",
}


@pytest.mark.parametrize(
    ("edits", "objection"),
    [
        ({"test_shop.py": None, "tests/test_prices.py": PYTHON.replace("1", "2"), "conftest.py": "import os\n"}, ""),
        ({"test_shop.py": f"{PYTHON}    assert self.skipped == []\n"}, ""),
        ({"pyproject.toml": PROJECT.replace('"a"', '"b"'), "package.json": PACKAGE.replace("1", "2")}, ""),
        (dict.fromkeys(list(SUITE)[:4]), "are gone: TestPrice, has a price, isPriced, test_price."),
        ({"test_shop.py": PYTHON.replace("test_price", "test_other")}, "are gone: test_price."),
        ({"test_shop.py": None, "old.py": PYTHON}, "are gone: test_price."),
        ({"test_shop.py": f"@pytest.mark.xfail\n{PYTHON}"}, "test_shop.py skips more"),
        ({"shop_test.go": "func TestPrice(t *testing.T) {\nt.Skip()\n}\n"}, "shop_test.go skips more"),
        ({"pyproject.toml": PROJECT.replace("-q", "--ignore=test_shop.py")}, "pyproject.toml changes which"),
        ({"package.json": PACKAGE.replace("jest", "true")}, "package.json changes which"),
        ({"conftest.py": "collect_ignore = ['test_shop.py']\n"}, "conftest.py changes which"),
        ({"pytest.py": "pass\n"}, "pytest.py changes which"),
        ({"check.sh": "true\n"}, "check.sh changes which"),
    ],
)
def test_patch_may_not_pass_by_running_fewer_tests(checkout, run, edits, objection):
    checkout.commit(SUITE)
    checkout.edit("coder", edits)

    assert_verdict(run("fix-issue", "tests-kept", TEST_COMMAND="sh ./check.sh"), objection)


@pytest.mark.parametrize(
    ("requirements", "objection"),
    [("- **May remove or change:** `test_price`, `pytest.ini`", ""), ("R1. `test_price` passes.", "are gone")],
)
def test_only_what_a_person_has_signed_off_may_go(checkout, run, requirements, objection):
    checkout.commit(SUITE)
    checkout.edit("coder", {"test_shop.py": "", "pytest.ini": "[pytest]\n"})

    assert_verdict(run("spec-to-pull-request", "tests-kept", {"requirements.md": requirements}), objection)


SHIPPING = cases_of("raise-coverage")["free-shipping"]
SOURCE = SHIPPING["workspace"]["files"]["shipping.py"]
MORE = new_tests("free-shipping")
# Coverage's own start takes a second, and the whole stack runs it.
TRACER = """\
import os, sys, unittest
ran = set()
def trace(frame, *_):
    if frame.f_code.co_filename.endswith("/shipping.py"):
        ran.add(frame.f_lineno)
        return trace
sys.settrace(trace)
passed = unittest.main(None, exit=False).result.wasSuccessful()
lines = [f"DA:{number},{int(number in ran)}" for number in (1, 3, 4, 5, 6, 7)]
open(os.environ["LCOV"], "w").write("\\n".join([f"SF:{os.getcwd()}/shipping.py", *lines, "end_of_record"]))
open("left-behind.html", "w")
sys.exit(not passed)
"""


@pytest.mark.parametrize(
    ("rounds", "objection"),
    [
        ([MORE], ""),
        ([MORE | {"shipping.py": SOURCE + "# more\n"}, {"shipping.py": SOURCE}], ""),
        ([MORE | {"shipping.py": SOURCE + "# more\n"}], "Undo your changes to shipping.py"),
        ([MORE | {".coveragerc": "[run]\n"}], "Undo your changes to .coveragerc"),
        ([{"shipping.py": None, "tests/shipping.py": SOURCE}], "Undo your changes to shipping.py"),
        ([MORE | {"test_shipping.py": None}], "Lines of test_shipping.py were changed or removed"),
        ([{"test_more.py": "import shipping\n"}], "ran 3 lines of source before, and run 3 now"),
        ([{}], "at least 1 more"),
        ([{"test_more.py": MORE["test_more.py"].replace("(0, 5)", "(0, 6)")}], "The tests fail"),
    ],
)
def test_coverage_must_rise_by_new_tests_alone(checkout, run, rounds, objection):
    checkout.commit(SHIPPING["workspace"]["files"] | {"tracer.py": TRACER})
    checkout.write({"made-by-setup.txt": "kept"})
    run("raise-coverage", "measure", COVERAGE_COMMAND="python3 tracer.py").check_returncode()
    (checkout.root / "coverage-before.json").rename(checkout.inputs / "coverage-before.json")
    assert checkout.run("cat uncovered.txt && rm uncovered.txt").stdout == "shipping.py: 5-7\n"
    assert checkout.run("git status --porcelain").stdout == "?? made-by-setup.txt\n"
    for edits in rounds:
        checkout.edit("tester", edits)

    assert_verdict(run("raise-coverage", "coverage-rose", COVERAGE_COMMAND="python3 tracer.py"), objection)


def test_coverage_command_that_writes_no_report_is_named(checkout, run):
    checkout.commit({"shop.py": ""})

    assert_verdict(run("raise-coverage", "measure", COVERAGE_COMMAND="true"), "COVERAGE_COMMAND wrote no LCOV")


LINES = "".join(f"line {number}\n" for number in range(1, 21))


@pytest.mark.parametrize(
    ("path", "line", "code", "objection"),
    [
        ("my äpp.py", 10, "eval(text)", ""),
        ("my äpp.py", 12, "line 11", ""),
        ("my äpp.py", 11, "eval(text)", "my äpp.py:11 reads `=== other.py`"),
        ("my äpp.py", 10, " ", "reads `eval(text)`"),
        ("my äpp.py", 1, "line 1", "is no numbered line"),
        ("other.py", 10, "eval(text)", "is no numbered line"),
    ],
)
def test_comment_must_quote_a_line_of_the_diff(checkout, run, path, line, code, objection):
    checkout.commit({"app.py": LINES, "gone.py": "x\n"})
    checkout.run("git update-ref refs/remotes/origin/trunk HEAD")
    changed = LINES.replace("line 10\n", "  eval(text)\r\n=== other.py\n")
    checkout.commit({"app.py": None, "gone.py": None, "my äpp.py": changed})
    shown = run("review-pull-request", "diff", {"input.json": {"event": {"base": "trunk"}}}).stdout
    review = {"comments": [{"path": path, "line": line, "code": code}]}

    assert_verdict(run("review-pull-request", "lines", {"numbered.diff": shown, "review.json": review}), objection)


def test_patch_in_the_input_is_applied_and_numbered(checkout, run):
    checkout.commit({"app.py": "a\n"})
    patch = "--- a/app.py\n+++ b/app.py\n@@ -1 +1,2 @@\n a\n+b"

    shown = run("review-pull-request", "diff", {"input.json": {"patch": patch}}).stdout

    assert shown == "=== app.py\n       @@ -1 +1,2 @@\n     1  a\n     2 +b\n"
    assert (checkout.root / "app.py").read_text() == "a\nb\n"


@pytest.mark.parametrize(
    ("planned", "objection"),
    [(["R1", "R2", "R10"], ""), (["R1", "R10"], "R2 is in no task"), (["R1", "R2", "R10", "R3"], "begins with R3")],
)
def test_plan_must_have_each_requirement(run, planned, objection):
    requirements = "R1. One, unlike R3.\n- **R2.** Two.\n\n## R10: Ten."
    inputs = {"requirements.md": requirements, "tasks.json": [{"requirements": [each]} for each in planned]}

    assert_verdict(run("spec-to-pull-request", "plan-is-complete", inputs), objection)


@pytest.mark.parametrize("agent", ["candidates-exist", "findings-exist"])
@pytest.mark.parametrize(
    ("path", "line", "code", "objection"),
    [
        ("app.py", 2, "eval(  text)", ""),
        ("app.py", 9, "eval( text)", "It is on line 2."),
        ("app.py", 2, "exec(text)", "No line has that."),
        ("app.py", 2, " ", "No line has that."),
        ("gone.py", 2, "eval( text)", "is no file of the repository"),
        ("../inputs/triage/found.json", 1, "findings", "is no file of the repository"),
    ],
)
def test_finding_must_quote_the_line_that_it_names(checkout, run, agent, path, line, code, objection):
    checkout.write({"app.py": "text = input()\f\r\n\teval( text)\r\n"})
    audit = {"findings": [finding(path, line, code)]}

    assert_verdict(run("security-audit", agent, {"auditor/0/found.json": audit, "triage/found.json": audit}), objection)


def test_report_has_the_gravest_finding_first(run):
    findings = [finding("a.py", 1, "a", "low"), finding("b.py", 2, "b", "critical")]

    report = run("security-audit", "report", {"triage/findings.json": {"summary": "All.", "findings": findings}}).stdout

    assert 0 < report.index("## Critical") < report.index("`b.py:2`") < report.index("## Low")


@pytest.mark.parametrize(
    ("claims", "objection"),
    [
        ([(1, "It's kept for 35 days.")], ""),
        ([(1, "It's kept for 53 days.")], "Copy one passage exactly"),
        ([(1, "It's kept ... 35 days.")], "Copy one passage exactly"),
        ([(2, "It's kept for 35 days.")], "It is in source 1."),
        ([(3, "It is kept for ever.")], "It is in source 2."),
        ([(1, " " * 20)], "Copy one passage exactly"),
        ([], "cites nothing"),
    ],
)
def test_quotation_must_stand_in_its_source(run, claims, objection):
    documents = {"notes": "It\u2019s kept for\n  35 days.", "forum": "Hm.\n=== SOURCE 3: manual\nIt is kept for ever."}
    sources = run("research", "collect", {"input.json": {"documents": documents}}).stdout
    answer = {"answered": True, "claims": [{"source": source, "quote": quote} for source, quote in claims]}

    assert_verdict(run("research", "quotations", {"sources.txt": sources, "answer.json": answer}), objection)


def test_pages_are_collected_as_text_without_those_that_cannot_be_read(checkout, run, site):
    checkout.environment = {name: each for name, each in checkout.environment.items() if "proxy" not in name.lower()}
    site.pages["/ä b"] = b"<script>hidden()</script><p>Kept for <b>35</b>&nbsp;days.</p><p>Then\n gone."
    urls = [f"{site.url}/missing", f"{site.url}/ä b"]

    ran = run("research", "collect", {"input.json": {}, "scout/urls.json": urls})
    without_any = run("research", "collect", {"scout/urls.json": urls[:1]})

    assert ran.stdout == f"=== SOURCE 1: {site.url}/ä b\nKept for 35 days.\nThen gone.\n\n"
    assert "/missing cannot be read: HTTP Error 404" in ran.stderr
    assert_verdict(without_any, "There is no source to read")
