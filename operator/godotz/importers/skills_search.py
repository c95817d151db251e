"""Finds the skills in a folder as people publish them, and the repository that they came from."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from godotz.api.skill import SkillRepository
from godotz.api.skill_folder import INSTRUCTIONS
from godotz.api.values import Json
from godotz.files.documents import Unreadable

# Other hidden folders are searched, since `.claude/skills` and `.agents/skills` are the usual places.
_NOT_SEARCHED = {".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__"}
_MOST_DEPTH = 16
_PLUGIN_PARTS = ("agents", "commands", "hooks", ".mcp.json")


def skill_folders(top: Path, notes: list[str]) -> Iterator[Path]:
    """Each once, under its shortest path without a link if it has one. `notes` gets what is passed over."""
    real_top = top.resolve()
    folders, links = [top], list[Path]()
    seen: set[Path] = set()
    while folders or links:
        folder = (folders or links).pop(0)
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            notes.append(f"{folder}: left out: it cannot be read: {error.strerror}")
            continue
        names = [entry.name for entry in entries]
        if INSTRUCTIONS in names:
            yield folder
        elif not real.is_relative_to(real_top):
            notes.append(f"{folder}: not searched: it is a link that leads out of {top}; import {real} by itself")
            continue
        notes += _passed_over(folder, names)
        for path in (Path(entry.path) for entry in entries if entry.name not in _NOT_SEARCHED):
            if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises where it may not look
                notes.append(f"{path}: left out: it is a link that leads nowhere")
            elif path.is_dir() and len(path.relative_to(top).parts) > _MOST_DEPTH:
                notes.append(f"{path}: not searched: it is over {_MOST_DEPTH} folders deep; import it by itself")
            elif path.is_dir():
                (links if path.is_symlink() else folders).append(path)


def _passed_over(folder: Path, names: list[str]) -> Iterator[str]:
    for name in names:
        if INSTRUCTIONS not in names and name.upper() in ("SKILL.MD", "SKILL.MD.TXT", "SKILLS.MD"):
            yield f"{folder}: left out: it has no {INSTRUCTIONS}; if it is a skill, rename {name}"
        elif name.endswith(".skill") and (folder / name).is_file():
            yield f"{folder / name}: left out: it is a packed skill; unzip it first"
    if ".claude-plugin" in names and (parts := [part for part in _PLUGIN_PARTS if part in names]):
        hint = "; `omc import mcp` converts .mcp.json" if ".mcp.json" in parts else ""
        yield f"{folder}: left out, since they are no skills: the plugin's {', '.join(parts)}{hint}"


@dataclass(frozen=True)
class Origin:
    """Of the checkout that a folder is in."""

    root: Path
    url: str
    commit: str

    @classmethod
    def of(cls, folder: Path) -> "Origin":
        """Raises `Unreadable`."""
        root, commit = _git(folder, "it is not in a git checkout", "rev-parse", "--show-toplevel", "HEAD").split("\n")
        url = _git(folder, "its checkout has no remote named origin", "config", "--get", "remote.origin.url")
        # `git status` would run it, and a downloaded folder brings its own settings.
        settings = _git(folder, "its checkout's settings cannot be read", "config", "--list", "--show-scope")
        if re.search(r"(?m)^(local|worktree)\tfilter\.", settings):
            raise Unreadable(0, "its checkout's own git settings name a filter program")
        return cls(Path(root).resolve(), re.sub(r"^(https?://)[^/]*@", r"\1", url), commit)

    def spec_of(self, folder: Path) -> Json:
        """Raises `Unreadable` unless the commit has that folder as it is here."""
        if not folder.resolve().is_relative_to(self.root):
            raise Unreadable(0, "it is outside the checkout")
        path = folder.resolve().relative_to(self.root).as_posix()
        _git(self.root, "it is not committed", "cat-file", "-e", f"{self.commit}:./{path}/{INSTRUCTIONS}")
        if _git(self.root, "git status failed", "status", "--porcelain", "--ignore-submodules", "--", path):
            raise Unreadable(0, "it has changes that are not committed")
        try:
            return {"git": SkillRepository.parse({"url": self.url, "ref": self.commit, "path": path}).as_written()}
        except ValidationError:
            raise Unreadable(0, "its origin's URL is neither HTTPS, SSH nor an absolute path") from None


def _git(folder: Path, otherwise: str, *arguments: str) -> str:
    # A downloaded folder's own settings could name a program for git to run.
    command = ["git", "--literal-pathspecs", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        return os.fsdecode(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout).strip()
    except (OSError, subprocess.CalledProcessError):
        raise Unreadable(0, otherwise) from None
