"""`show` prints a change with the numbers of its new lines. `check` fails unless each comment is on such a line."""

import json
import re
import subprocess
import sys
from pathlib import Path

HEADING = "=== "


def git(*arguments: str, given: str = "") -> str:
    ran = subprocess.run(["git", "--literal-pathspecs", *arguments], input=given.encode(), capture_output=True)
    if ran.returncode:
        sys.exit(f"git {arguments[0]} failed: {ran.stderr.decode(errors='replace')}")
    return ran.stdout.decode(errors="replace")


def show(inputs: Path) -> None:
    given = json.loads((inputs / "input.json").read_bytes())
    if "patch" in given:
        git("update-index", "-q", "--refresh")
        git("apply", "--index", given=given["patch"].removesuffix("\n") + "\n")
        diff = ["diff", "--cached", "HEAD"]
    else:
        diff = ["diff", f"origin/{given['event']['base']}...HEAD"]
    fields = iter(git(*diff, "--name-status", "--find-renames", "-z").split("\0")[:-1])
    for status in fields:
        paths = [next(fields) for _ in range(2 if status.startswith("R") else 1)]
        print(f"{HEADING}{paths[-1]}")
        show_file(git(*diff, "--find-renames", "--no-ext-diff", "--", *paths))


def show_file(diff: str) -> None:
    number = None
    for line in diff.replace("\r", "").split("\n")[1:-1]:
        if hunk := re.match(r"@@ \S+ \+(\d+)", line):
            number = int(hunk[1])
        if number is not None and line.startswith(("+", " ")):
            print(f"{number:>6} {line}")
            number += 1
        elif number is not None or not line.startswith(("index ", "--- ", "+++ ")):
            print(f"{'':>6} {line}")


def numbered_lines(shown: str) -> dict[tuple[str, int], str]:
    lines = {}
    path = ""
    for line in shown.split("\n"):
        if line.startswith(HEADING):
            path = line.removeprefix(HEADING)
        elif numbered := re.fullmatch(r" {0,5}(\d+) [+ ](.*)", line):
            lines[path, int(numbered[1])] = " ".join(numbered[2].split())
    return lines


def check(inputs: Path) -> None:
    lines = numbered_lines(next(inputs.rglob("numbered.diff")).read_text())
    comments = json.loads(next(inputs.rglob("review.json")).read_bytes())["comments"]
    faults = []
    for comment in comments:
        place = f"{comment['path']}:{comment['line']}"
        text = lines.get((comment["path"], comment["line"]))
        code = " ".join(comment["code"].split())
        if text is None:
            faults.append(f"{place} is no numbered line of the diff. Move the comment to one, or drop it.")
        elif code not in text or (text and not code):
            faults.append(f"{place} reads `{text}`, and not `{code}`. Correct the line or the code.")
    if faults:
        sys.exit("\n".join(faults))
    print("Each comment is on a line of the diff.")


if __name__ == "__main__":
    {"show": show, "check": check}[sys.argv[1]](Path(sys.argv[2]))
