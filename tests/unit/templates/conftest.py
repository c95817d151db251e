import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.stack import clean_environment


class Checkout:
    """A repository, and the folder of inputs that a command finds beside it."""

    def __init__(self, folder):
        self.root, self.inputs = folder / "workspace", folder / "inputs"
        self.root.mkdir()
        self.inputs.mkdir()
        self.environment = clean_environment(folder) | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    def run(self, command):
        options = {"cwd": self.root, "env": self.environment, "stdin": subprocess.DEVNULL}
        return subprocess.run(command, shell=True, capture_output=True, text=True, **options)

    def write(self, files, folder=None):
        """None deletes a file."""
        for name, text in files.items():
            path = (folder or self.root) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)

    def commit(self, files):
        self.write(files)
        self.run("git init -q && git add -A && git commit -qm Change").check_returncode()

    def edit(self, agent, files):
        """As one round of an agent, whose patch has all of its rounds."""
        start = self.run("git add -A && git write-tree").stdout.strip()
        self.write(files)
        patch = self.run(f"git add -A && git diff --cached {start} && git reset -q").stdout
        earlier = self.inputs / agent / "changes.patch"
        self.write({f"{agent}/changes.patch": (earlier.read_text() if earlier.exists() else "") + patch}, self.inputs)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)
