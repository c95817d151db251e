"""Builds the console into the package. With --check, fails if the source has faults or the committed build is stale."""

import argparse
import filecmp
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from godotz.common.binaries import NODE

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "operator/godotz/web/static"


def run(*command: str | Path) -> None:
    path = os.pathsep.join([str(HERE / "node_modules/.bin"), str(NODE.install()), os.environ["PATH"]])
    if subprocess.run(command, cwd=HERE, env=os.environ | {"PATH": path}).returncode:
        sys.exit(f"console: {command[0]} failed. Mend what it names, and run: make console")


def install_packages() -> None:
    lock, installed = HERE / "package-lock.json", HERE / "node_modules/.installed"
    if not installed.exists() or installed.read_bytes() != lock.read_bytes():
        run("npm", "ci", "--no-audit", "--no-fund", "--no-update-notifier")
        shutil.copy(lock, installed)


def generate_types(scratch: Path) -> None:
    from godotz.web.app import create_app  # slow, and only this step needs it

    document = scratch / "openapi.json"
    document.write_text(json.dumps(create_app(None).openapi()))  # no request is made, so it needs no callers
    run("openapi-typescript", document, "--default-non-nullable=false", "--output", "src/api/schema.d.ts")


def is_same(built: Path, committed: Path) -> bool:
    def files(folder: Path) -> set[Path]:
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

    names = files(built)
    return names == files(committed) and all(filecmp.cmp(built / it, committed / it, shallow=False) for it in names)


def build(is_check: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        generate_types(Path(folder))
        run("prettier", "--check" if is_check else "--write", "--log-level=warn", "src", "vite.config.ts")
        run("tsc")
        built = Path(folder, "static") if is_check else BUILD
        run("vite", "build", "--logLevel=warn", "--outDir", built)
        if not is_same(built, BUILD):
            sys.exit("The console's build in operator/godotz/web/static is stale. Run: make console")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--install-only", action="store_true", help="only fetch the packages, as the tests do for axe")
    options = parser.parse_args()
    install_packages()
    if not options.install_only:
        build(options.check)


if __name__ == "__main__":
    main()
