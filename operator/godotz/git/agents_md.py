"""Reads a commit's AGENTS.md files from git's objects, so that no link leads out of the repository."""

import json
import os
import posixpath

from godotz.git.remote import Remote

# In each folder, the first of these that has text.
_NAMES = ("AGENTS.md", "CLAUDE.md")
_MOST_FOLDERS = 100
_LARGEST_BYTES = 2**20
_MOST_LINKS = 8
_VENDORED = {"node_modules", "vendor", "third_party"}
_LINK_MODE = "120000"


def agents_md_in(commit: str, remote: Remote) -> dict[str, str]:
    """Their texts by their paths, from the root down."""
    listed = (entry.partition("\t") for entry in remote.git("ls-tree", "-rz", commit).split("\0"))
    blobs = {path: fields for fields, _, path in listed if " blob " in fields}
    folders = {posixpath.dirname(path) for path in blobs if posixpath.basename(path) in _NAMES}
    own = [each for each in folders if each.isprintable() and not _VENDORED & set(each.split("/"))]
    texts = {}
    for folder in sorted(own, key=lambda each: (each.count("/"), each))[:_MOST_FOLDERS]:
        for path in (posixpath.join(folder, name) for name in _NAMES):
            if text := _text_at(path, blobs, remote):
                texts[path] = text
                break
    return texts


def _text_at(path: str, blobs: dict[str, str], remote: Remote) -> str:
    """A file that only names another is a link too. Windows checks one out so, and Claude Code writes `@path`."""
    for _ in range(_MOST_LINKS):
        if path not in blobs:
            break
        mode, _, id_ = blobs[path].split()
        if int(remote.git("cat-file", "-s", id_)) > _LARGEST_BYTES:
            break
        content = os.fsencode(remote.git("cat-file", "blob", id_))
        text = content.decode(json.detect_encoding(content), errors="replace").replace("\r\n", "\n").strip()
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), text.removeprefix("@")))
        if mode != _LINK_MODE and path not in blobs:
            return text
    return ""
