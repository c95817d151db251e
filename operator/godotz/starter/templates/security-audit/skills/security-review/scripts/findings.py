"""`check` fails unless each finding quotes the line that it names. `report` prints the findings as Markdown."""

import json
import sys
from pathlib import Path
from typing import Any

SEVERITIES = ["critical", "high", "medium", "low"]


def fault_of(finding: dict[str, Any]) -> str | None:
    path = Path(finding["path"])
    if path.is_absolute() or not (path.is_file() and path.resolve().is_relative_to(Path.cwd())):
        return f"{path} is no file of the repository. Give its path from the root."
    lines = [" ".join(line.split()) for line in path.read_bytes().decode(errors="replace").split("\n")]
    code = " ".join(finding["code"].split())
    found = [number for number, line in enumerate(lines, 1) if code and code in line]
    if finding["line"] in found:
        return None
    hint = f"It is on line {found[0]}." if found else "No line has that. Quote one line, or drop the finding."
    return f"{path}:{finding['line']} does not have `{code}`. {hint}"


def check(audits: list[Any]) -> None:
    faults = [fault for audit in audits for finding in audit["findings"] if (fault := fault_of(finding))]
    if faults:
        sys.exit("\n".join(faults))
    print("Each finding quotes the line that it names.")


def report(audits: list[Any]) -> None:
    (audit,) = audits
    print(f"# Security audit\n\n{audit['summary']}")
    if not audit["findings"]:
        print("\nNothing was found.")
    for finding in sorted(audit["findings"], key=lambda each: SEVERITIES.index(each["severity"])):
        print(f"\n## {finding['severity'].capitalize()}: {finding['title']}\n")
        print(f"`{finding['path']}:{finding['line']}`\n\n    {' '.join(finding['code'].split())}\n")
        print(f"**Attack.** {finding['attack']}\n\n**Fix.** {finding['fix']}")


if __name__ == "__main__":
    files = sorted(Path(sys.argv[2]).rglob("*.json"))
    if not files:
        sys.exit(f"{sys.argv[2]} has no findings to read.")
    {"check": check, "report": report}[sys.argv[1]]([json.loads(file.read_bytes()) for file in files])
