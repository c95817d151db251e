"""Fails if the tests that a patch brings also pass without the rest of it. It undoes that rest in the workspace."""

import os
import re
import subprocess
import sys
from pathlib import Path

TEST_FILES = os.environ.get(
    "TEST_FILES",
    r"(^|/)(tests?|spec|__tests__|testdata)/|(^|/)(test_[^/]*|conftest\.py)$|([._](test|spec)|Tests?)\.\w+$",
)


def git(*arguments: str | Path) -> list[str]:
    printed = subprocess.run(["git", "--literal-pathspecs", *arguments], check=True, stdout=subprocess.PIPE).stdout
    return [os.fsdecode(each) for each in printed.split(b"\0") if each]


def patched_files(inputs: Path) -> set[str]:
    """Read in reverse too, which gives a renamed file's old name."""
    patches = [patch for patch in inputs.rglob("changes.patch") if patch.stat().st_size]
    rows = [row for patch in patches for way in ([], ["-R"]) for row in git("apply", "--numstat", "-z", *way, patch)]
    return {row.split("\t", 2)[2] for row in rows}


def main(inputs: Path) -> None:
    files = patched_files(inputs)
    tests = {path for path in files if re.search(TEST_FILES, path)}
    if not tests or tests == files:
        print("The patch does not change both tests and code, so there is nothing to compare.")
        return
    for path in files - tests:
        if git("ls-tree", "-z", "HEAD", "--", path):
            git("checkout", "--quiet", "HEAD", "--", path)
        else:
            Path(path).unlink(missing_ok=True)
    if subprocess.run(os.environ["TEST_COMMAND"], shell=True, capture_output=True).returncode == 0:
        sys.exit(
            f"The tests in {', '.join(sorted(tests))} also pass without your fix. Add one that shows the fault. "
            "If your change alters no behaviour, leave the tests as they were."
        )
    print("Without the fix, the tests fail.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
