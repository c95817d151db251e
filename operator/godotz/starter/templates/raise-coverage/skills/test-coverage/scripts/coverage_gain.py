"""`measure` records which lines the tests run. `check` fails unless a patch only adds tests, which run more."""

import json
import os
import re
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path

TEST_FILES = os.environ.get(
    "TEST_FILES",
    r"(^|/)(tests?|spec|__tests__|testdata)/|(^|/)(test_[^/]*|conftest\.py)$|([._](test|spec)|Tests?)\.\w+$",
)
FILES_SHOWN = 50

Coverage = dict[str, dict[str, bool]]
"""Whether each line was run, by file and line number."""


def git(*arguments: str | Path) -> list[str]:
    printed = subprocess.run(["git", *arguments], check=True, stdout=subprocess.PIPE).stdout
    return [os.fsdecode(each) for each in printed.split(b"\0") if each]


def untracked() -> set[str]:
    return set(git("ls-files", "-z", "--others", "--exclude-standard"))


def run_tests() -> Coverage:
    sources = {path for path in git("ls-tree", "-rz", "--name-only", "HEAD") if not re.search(TEST_FILES, path)}
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "lcov.info")
        command = os.environ["COVERAGE_COMMAND"]
        if subprocess.run(command, shell=True, env=os.environ | {"LCOV": str(report)}, stdout=sys.stderr).returncode:
            sys.exit(f"The tests fail: {command}")
        lines = report.read_text(errors="replace").splitlines() if report.exists() else []
    coverage: Coverage = {}
    path = ""
    for line in lines:
        if line.startswith("SF:"):
            path = os.path.relpath(line.removeprefix("SF:") or ".")
        elif path in sources and (counted := re.match(r"DA:(\d+),(\d+)", line)):
            of_file = coverage.setdefault(path, {})
            of_file[counted[1]] = of_file.get(counted[1], False) or int(counted[2]) > 0
    if not coverage:
        sys.exit("COVERAGE_COMMAND wrote no LCOV to $LCOV that names a source file by its path in the repository.")
    return coverage


def ranges(numbers: list[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def measure() -> None:
    there_before = untracked()
    coverage = run_tests()
    for path in untracked() - there_before:  # or they would be delivered
        if Path(path).is_file():
            Path(path).unlink()
    missed = {path: sorted(int(n) for n, is_run in lines.items() if not is_run) for path, lines in coverage.items()}
    worst = sorted((path for path in missed if missed[path]), key=lambda path: -len(missed[path]))
    rows = [f"{path}: {ranges(missed[path])}\n" for path in worst[:FILES_SHOWN]]
    Path("uncovered.txt").write_text("".join(rows))
    Path("coverage-before.json").write_text(json.dumps(coverage))


def removed_lines(inputs: Path) -> dict[str, int]:
    """Of each file that the patch leaves changed. Read in reverse too, a patch gives a renamed file's old name."""
    patches = [patch for patch in inputs.rglob("changes.patch") if patch.stat().st_size]
    rows = [row for patch in patches for way in ([], ["-R"]) for row in git("apply", "--numstat", "-z", *way, patch)]
    patched = {row.split("\t", 2)[2] for row in rows}
    removed = dict.fromkeys(untracked(), 0)
    for row in git("diff", "--numstat", "--no-renames", "-z", "HEAD"):
        _, count, path = row.split("\t", 2)
        removed[path] = int(count) if count.isdigit() else 1
    return {path: count for path, count in removed.items() if path in patched}


def lines_run(coverage: Coverage) -> int:
    return sum(sum(lines.values()) for lines in coverage.values())


def check(inputs: Path) -> None:
    changed = removed_lines(inputs)
    if sources := sorted(path for path in changed if not re.search(TEST_FILES, path)):
        sys.exit(f"Only test files may change. Undo your changes to {', '.join(sources)}.")
    if shortened := sorted(path for path, count in changed.items() if count):
        sys.exit(f"Lines of {', '.join(shortened)} were changed or removed. Restore them, and only add lines.")
    before = json.loads(next(inputs.rglob("coverage-before.json")).read_bytes())
    total = sum(map(len, before.values()))
    needed = max(1, min(int(os.environ["MIN_NEW_LINES"]), (total - lines_run(before)) // 2))
    after = lines_run(run_tests())
    figures = f"The tests ran {lines_run(before)} lines of source before, and run {after} now."
    if after - lines_run(before) < needed:
        sys.exit(f"{figures} They must run at least {needed} more than before.")
    print(figures)


if __name__ == "__main__":
    if sys.argv[1] == "measure":
        measure()
    else:
        check(Path(sys.argv[2]))
