"""Which of a run's outputs a caller gets at once, and how it reads the others piece by piece."""

import codecs
import mimetypes
import os
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import quote

from godotz.api import SwarmRun
from godotz.api.values import Json
from godotz.errors import StalledError, suggest
from godotz.runs.outputs import listed
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.spec.graph import CHANGES

_MOST_READ = 20
_MOST_LISTED = 100
_SNIFFED_BYTES = 8192
_TEXT_TYPES = {".md": "text/markdown", ".json": "application/json"}


@dataclass(frozen=True)
class Piece:
    path: str
    size: int
    """Of the whole output."""
    start: int
    content: bytes
    is_text: bool

    @property
    def end(self) -> int:
        return self.start + len(self.content)

    @property
    def is_whole(self) -> bool:
        return len(self.content) == self.size

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    @property
    def media_type(self) -> str:
        if self.is_text:
            return _TEXT_TYPES.get(PurePosixPath(self.path).suffix, "text/plain")
        guessed = mimetypes.guess_type(f"/{self.path}")[0]
        return guessed if guessed and not guessed.startswith("text/") else "application/octet-stream"

    @property
    def listing(self) -> Json:
        return {"path": self.path, "size": self.size, "mediaType": self.media_type}


@dataclass(frozen=True)
class Results:
    final: list[Piece]
    """The beginnings of what the last agents made."""
    others: list[str]
    unlisted: int
    url: str
    """Of the REST API's list of all."""

    def url_of(self, path: str) -> str:
        return f"{self.url}/{quote(path)}"


async def results(run: SwarmRun, files: RunFiles, most_bytes: int, url: str) -> Results:
    digests = await _digests(files)
    last = _last_agents(run)
    paths = [path for path in digests if path.partition("/")[0] in last or path == CHANGES][:_MOST_READ]
    final = []
    for path in paths:
        final.append(await _piece(files, path, digests[path], 0, most_bytes, most_bytes))
        if final[-1].is_text or final[-1].is_whole:
            most_bytes -= len(final[-1].content)
    others = [path for path in digests if path not in paths]
    return Results(final, others[:_MOST_LISTED], len(others[_MOST_LISTED:]), url)


async def read(files: RunFiles, path: str, offset: int, text_bytes: int, binary_bytes: int) -> Piece:
    digests = await _digests(files)
    if path not in digests:
        hint = suggest(path, digests, "its result lists those that it has.")
        raise StalledError("NotFound", f"The run has no output '{path}'; {hint}")
    return await _piece(files, path, digests[path], offset, text_bytes, binary_bytes)


def _last_agents(run: SwarmRun) -> set[str]:
    """A sign-off only passes its deps' work on, and an agent that made nothing hides nothing."""
    agents = [agent for agent in run.status.agents or () if agent.done and not agent.sign_off]
    return {agent.id for agent in agents} - {dep for agent in agents for dep in agent.deps or ()}


async def _digests(files: RunFiles) -> dict[str, str]:
    return {each.path: each.digest for each in await listed(files)}


async def _piece(files: RunFiles, path: str, digest: str, offset: int, text_bytes: int, binary_bytes: int) -> Piece:
    with await files.spooled(digest) as spool:
        size = spool.seek(0, os.SEEK_END)
        if offset > size:
            raise StalledError("InvalidInput", f"offset: {path} has only {size:,} bytes.")
        spool.seek(0)
        is_text = _as_text(spool.read(_SNIFFED_BYTES), size <= _SNIFFED_BYTES) is not None
        spool.seek(offset)
        content = spool.read(text_bytes)
        if is_text and (text := _as_text(content, offset + len(content) == size)) is not None:
            return Piece(path, size, offset, text, is_text=True)
        spool.seek(offset)
        return Piece(path, size, offset, spool.read(binary_bytes), is_text=False)


def _as_text(content: bytes, is_last: bool) -> bytes | None:
    """Without a character that the cut has split. None if it is no UTF-8 text."""
    try:
        return None if b"\0" in content else codecs.getincrementaldecoder("utf-8")().decode(content, is_last).encode()
    except UnicodeDecodeError:
        return None
