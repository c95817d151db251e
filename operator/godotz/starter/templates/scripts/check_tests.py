"""Checks of a repository's tests. The workspace has the patches that are in INPUTS.

check_tests.py before INPUTS        fails if the tests fail already, so that no model is paid in vain
check_tests.py kept INPUTS          fails if a patch removes or skips a test, or changes which tests are run
check_tests.py without-fix INPUTS   fails if a patch's tests also pass without the rest of it, which it undoes
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

TEST_FILES = os.environ.get(
    "TEST_FILES",
    r"(^|/)(tests?|spec|__tests__|testdata)/|(^|/)(test_[^/]*|conftest\.py)$|([._](test|spec)|Tests?)\.\w+$",
)
# Each has a test's name as its only group.
TESTS = (
    r"(?m)^[ \t]*(?:async )?def (test\w*)",
    r"(?m)^func (Test\w*)",
    r"""(?m)^[ \t]*(?:it|test)[ (]\s{0,40}["'`](.+?)["'`][,) ]""",
    r"(?:@Test\b|#\[test\])[^{]{0,300}?\b(?:void|fun|fn) (\w+)",
)
SKIPS = (
    r"\b(?:pytest|mark|unittest|self|it|test|describe|t)\."
    r"(?:skip(?:[iI]f|Unless|Test)?|Skip(?:f|Now)?|xfail|expectedFailure|only)\b"
    r"|@(?:skip\w*|Disabled|Ignore)\b|\bSkipTest\b|\bx(?:it|describe)\(|#\[ignore|__test__ *= *False"
)
# By a file's path, the parts of it that decide which tests are run and what counts as a pass.
SETTINGS = {
    r"(^|/)(\.?pytest\.(ini|toml)|(jest|vitest)\.config\.\w+|\.mocharc\.\w+|\.rspec|sitecustomize\.py)$": r"(?s).+",
    r"^(pytest|unittest|coverage)(\.py|/__main__\.py)$": r"(?s).+",  # `python -m` would run these instead
    r"(^|/)(pyproject\.toml|setup\.cfg|tox\.ini)$": r"(?m)^\[(?:tool[.:])?pytest.*(?:\n(?!\[).*)*",
    r"(^|/)package\.json$": r'"(?:(?:pre|post)?test(?::[\w:-]+)?|test[A-Z]\w+)"\s*:\s*(?:\[[^\]]*|".*")',
    r"(^|/)Makefile$": r"(?m)^(?:test|check)[\w-]*:.*(?:\n\t.*)*",
    r"(^|/)conftest\.py$": r"collect_ignore.*|def pytest_(?:collect|ignore|runtest|pyfunc|sessionfinish)\w*|_exit\(",
}
NO_TESTS_YET = 5  # the status of pytest and unittest
# A test for an endless loop never ends without its fix.
SECONDS_WITHOUT_FIX = 1800


def git(*arguments: str | Path) -> bytes:
    return subprocess.run(["git", "--literal-pathspecs", *arguments], check=True, stdout=subprocess.PIPE).stdout


def listed(*arguments: str | Path) -> set[str]:
    return {os.fsdecode(each) for each in git(*arguments).split(b"\0") if each}


def patched_files(inputs: Path) -> set[str]:
    """Read in reverse too, which gives a renamed file's old name."""
    patches = [patch for patch in inputs.rglob("changes.patch") if patch.stat().st_size]
    rows = [row for patch in patches for way in ([], ["-R"]) for row in listed("apply", "--numstat", "-z", *way, patch)]
    return {row.split("\t", 2)[2] for row in rows}


def changed_files() -> set[str]:
    return listed("ls-files", "-z", "--modified", "--others", "--exclude-standard")


def committed_files() -> set[str]:
    return listed("ls-tree", "-rz", "--name-only", "HEAD")


def undo(paths: set[str]) -> None:
    committed = committed_files()
    for path in sorted(paths - committed):
        if not Path(path).is_dir():
            Path(path).unlink(missing_ok=True)
    for path in sorted(paths & committed):
        git("checkout", "--quiet", "HEAD", "--", path)


def before(inputs: Path) -> None:
    is_follow_up = json.loads((inputs / "input.json").read_bytes()).get("event", {}).get("isPullRequest")
    if is_follow_up or os.environ.get("TESTS_MAY_FAIL_BEFORE") == "true":
        print("The tests have not been run yet.")
        return
    changed_by_setup = changed_files()
    status = subprocess.run(os.environ["TEST_COMMAND"], shell=True, stdout=sys.stderr).returncode
    undo(changed_files() - changed_by_setup)  # or it would be delivered
    if status not in (0, NO_TESTS_YET):
        sys.exit(
            "The tests fail before any change, so no model was called. Check the Swarm's TEST_COMMAND and "
            'workspace.setup. To have failing tests mended, add TESTS_MAY_FAIL_BEFORE: "true" to its env.'
        )
    print("No test fails before the change.")


def versions(paths: set[str]) -> Iterator[tuple[str, str, str]]:
    """Each file's path, its committed text and its present one."""
    committed = committed_files()
    for path in sorted(paths):
        old = git("show", f"HEAD:{path}") if path in committed else b""
        new = Path(path).read_bytes() if Path(path).is_file() else b""
        yield path, old.decode(errors="replace").replace("\r", ""), new.decode(errors="replace").replace("\r", "")


def tests_in(text: str) -> list[str]:
    return [name for pattern in TESTS for name in re.findall(pattern, text)]


def settings_in(path: str, text: str) -> list[str]:
    patterns = [pattern for paths, pattern in SETTINGS.items() if re.search(paths, path)]
    is_the_command = path in (word.removeprefix("./") for word in os.environ.get("TEST_COMMAND", "").split())
    if is_the_command and not re.search(TEST_FILES, path):
        return [text]
    return [found.strip() for pattern in patterns for found in re.findall(pattern, text)]


def approved(inputs: Path) -> set[str]:
    """The tests and files that a person has signed off on."""
    texts = [file.read_text() for file in inputs.rglob("requirements.md")]
    lines = [line for text in texts for line in re.findall("May remove or change:(.*)", text)]
    return {name for line in lines for name in re.findall("`([^`]+)`", line)}


def kept(inputs: Path) -> None:
    exempt = approved(inputs)
    faults = []
    lost: Counter[str] = Counter()  # over all files, since a test may move
    for path, old, new in versions(patched_files(inputs) - exempt):
        if settings_in(path, old) != settings_in(path, new):
            faults.append(f"{path} changes which tests are run, or how. Undo that part.")
        if re.search(TEST_FILES, path):
            lost.update(tests_in(old))
            lost.subtract(tests_in(new))
            if len(re.findall(SKIPS, new)) > len(re.findall(SKIPS, old)):
                faults.append(f"{path} skips more tests than before. Take the new skips out.")
    if gone := sorted(set(+lost) - exempt):
        faults.append(f"These tests are gone: {', '.join(gone)}. Put them back, under the same names.")
    if faults:
        sys.exit("\n".join(faults))
    print("No test is removed or skipped.")


def tests_pass_in_time() -> bool:
    try:
        ran = subprocess.run(os.environ["TEST_COMMAND"], shell=True, capture_output=True, timeout=SECONDS_WITHOUT_FIX)
    except subprocess.TimeoutExpired:
        return False
    return ran.returncode == 0


def without_fix(inputs: Path) -> None:
    files = patched_files(inputs)
    tests = {path for path in files if re.search(TEST_FILES, path)}
    if not tests or tests == files:
        print("The patch does not change both tests and code, so there is nothing to compare.")
        return
    undo(files - tests)
    if tests_pass_in_time():
        sys.exit(
            f"The tests in {', '.join(sorted(tests))} also pass without your fix. Add one that shows the fault. "
            "If your change alters no behaviour, leave the tests as they were."
        )
    print("Without the fix, the tests fail.")


if __name__ == "__main__":
    {"before": before, "kept": kept, "without-fix": without_fix}[sys.argv[1]](Path(sys.argv[2]))
