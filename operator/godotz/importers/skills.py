"""A folder of skills in the Agent Skills format, as Skills."""

import itertools
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from godotz.api.names import API_VERSION
from godotz.api.skill_folder import INSTRUCTIONS, MOST_BYTES, MOST_FILES, as_fields
from godotz.api.values import Json
from godotz.errors import count
from godotz.files import skills
from godotz.files.documents import Unreadable
from godotz.files.skill_checks import Examined
from godotz.files.tree import Disk
from godotz.importers.imported import Imported
from godotz.importers.skills_search import Origin, skill_folders

_TOO_LARGE = f"it has more than 512 KiB or {MOST_FILES} files, so a Skill can only have it from git"
# Which leaves room for what tells two of one name apart.
_LONGEST_STEM = 58


def convert(directory: Path, prefix: str = "", *, as_git: bool = False) -> Imported:
    importer = _Importer(directory, prefix, as_git)
    notes = importer.imported.notes
    left_out = 0
    for folder in skill_folders(directory, notes):
        try:
            importer.add(folder)
        except Unreadable as error:
            notes.append(f"{folder}: left out: {error.message}")
            left_out += 1
    notes.append(f"Converted {count(len(importer.imported.manifests), 'skill')}, and left out {left_out}.")
    return importer.imported


class _Importer:
    def __init__(self, directory: Path, prefix: str, as_git: bool) -> None:
        self.imported = Imported()
        self._directory = directory
        self._prefix = prefix
        self._as_git = as_git
        self._by_name: dict[str, Path] = {}
        self._by_content: dict[str, Path] = {}

    @cached_property
    def _origin(self) -> Origin:
        return Origin.of(self._directory)

    def add(self, folder: Path) -> None:
        """Raises `Unreadable`."""
        tree = Disk.within(self._directory, folder)
        contents = skills.read_folder(tree, str(folder), skills.IN_GIT, [str(self._directory.resolve())])
        skill = skills.skill_of(contents, folder.resolve().name)
        examined = Examined.of(skill)
        if same := self._by_content.get(examined.digest):
            self._note(folder, f"is the same as {same}, and is converted once")
            return
        spec = self._spec(folder, tree, contents)
        name = next(each for each in self._names(folder, skill.name) if each not in self._by_name)
        self._by_name[name] = self._by_content[examined.digest] = folder
        manifest = {"apiVersion": API_VERSION, "kind": "Skill", "metadata": {"name": name}, "spec": spec}
        self.imported.manifests.append(manifest)

        wanted = skills.name_of(f"{self._prefix} {skill.name}")
        written = skills.front_matter(contents[INSTRUCTIONS].decode())[0].get("name")
        if name != wanted:
            self._note(folder, f"is named '{name}', since {self._by_name[wanted]} is named '{wanted}'")
        elif written != skill.name:
            self._note(
                folder,
                f"is named '{name}', since " + (f"{written!r} is no object's name" if written else "it has no name"),
            )
        if hidden := list(_hidden_in(folder)):
            self._note(folder, f"left out, as hidden or generated: {', '.join(hidden)}")
        for finding in examined.findings:
            self._note(folder, f"will be held back until the gate accepts this: {finding}")

    def _spec(self, folder: Path, tree: Disk, contents: dict[str, bytes]) -> Json:
        fits = len(contents) <= MOST_FILES and sum(map(len, contents.values())) <= MOST_BYTES
        if fits and not self._as_git:
            return as_fields(contents)
        try:
            spec = self._origin.spec_of(folder)
            skills.read_folder(tree, str(folder), skills.IN_GIT)  # as the operator will, which is stricter with links
        except Unreadable as error:
            if not fits:
                raise Unreadable(0, f"{_TOO_LARGE}, and {error.message}") from None
            self._note(folder, f"its files are copied, since {error.message}")
            return as_fields(contents)
        if not self._as_git:
            self._note(folder, f"{_TOO_LARGE}, and points at {self._origin.url}")
        return spec

    def _names(self, folder: Path, own: str) -> Iterator[str]:
        """Then with the name of its plugin or category, and at last with a number."""
        yield (first := skills.name_of(f"{self._prefix} {own}"))
        for parent in reversed(folder.relative_to(self._directory).parts[:-1]):
            if parent != "skills":
                yield skills.name_of(f"{self._prefix} {parent} {own}")
        yield from (f"{first[:_LONGEST_STEM].rstrip('-')}-{number}" for number in itertools.count(2))

    def _note(self, folder: Path, text: str) -> None:
        self.imported.notes.append(f"{folder}: {text}")


def _hidden_in(folder: Path) -> Iterator[str]:
    """After `read_folder`, which has refused links in a circle."""
    for parent, subfolders, files in os.walk(folder, followlinks=True):
        left_out = sorted(filter(skills.is_left_out, [*subfolders, *files]))
        subfolders[:] = sorted(set(subfolders) - set(left_out))
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in left_out if name != ".git")
