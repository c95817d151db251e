"""Keeps a folder of generated files up to date, or says that it is not."""

import argparse
import sys
from pathlib import Path


def main(files: dict[str, str], pattern: str) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("directory", type=Path)
    parser.add_argument("--check", action="store_true", help="fail if the files are stale, and write nothing")
    arguments = parser.parse_args()
    wanted = {arguments.directory / name: text for name, text in files.items()}
    found = {path: path.read_text() for path in arguments.directory.glob(pattern)}
    stale = sorted(path for path in wanted.keys() | found.keys() if wanted.get(path) != found.get(path))
    if stale and arguments.check:
        sys.exit(f"Stale: {', '.join(map(str, stale))}. Run: make crds")
    arguments.directory.mkdir(parents=True, exist_ok=True)
    for path in stale:
        if path in wanted:
            path.write_text(wanted[path])
        else:
            path.unlink()
