"""Fails unless the plan's tasks name all of the approved requirements, and no others."""

import json
import re
import sys
from pathlib import Path


def main(inputs: Path) -> None:
    text = next(inputs.rglob("requirements.md")).read_text()
    approved = set(re.findall(r"^[^\w\n]*(R\d+)\b", text, re.MULTILINE))
    tasks = json.loads(next(inputs.rglob("tasks.json")).read_bytes())
    planned = {name for task in tasks for name in task["requirements"]}
    faults = [f"{name} is in no task. Add it to the task that meets it." for name in sorted(approved - planned)]
    faults += [f"No line of requirements.md begins with {name}. Remove it." for name in sorted(planned - approved)]
    if faults:
        sys.exit("\n".join(faults))
    print("Each requirement is in a task.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
