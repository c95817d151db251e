"""The parts of a prompt, and how they are made to fit a model's context with nothing dropped unread."""

import base64
import re
from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple, Self

from godotz.errors import StalledError

# Prose has four or more. A text with fewer gets a second try, after the provider has refused it.
BYTES_PER_TOKEN = 3
IMAGE_BYTES = 1600 * BYTES_PER_TOKEN
_SIGNATURES = {"png": rb"\x89PNG\r\n", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8[79]a", "webp": rb"RIFF....WEBP"}
_DATA_URL = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/]+=*")
_FENCE_BYTES = 20
_LEAST_ROOM = 600


def image_url(content: bytes) -> str | None:
    kind = next((kind for kind, start in _SIGNATURES.items() if re.match(start, content, re.DOTALL)), None)
    return kind and f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


class Section(NamedTuple):
    title: str
    text: str
    is_image: bool = False
    """Then the text is a data: URL."""
    is_brief: bool = False
    """It says what is wanted, so it is kept whole if it can be."""

    @classmethod
    def of_file(cls, title: str, content: bytes) -> Self:
        url = image_url(content)
        return cls(title, url, is_image=True) if url else cls(title, content.decode(errors="replace"))

    @classmethod
    def brief(cls, title: str, text: str) -> Self:
        return cls(title, text, is_image=bool(_DATA_URL.fullmatch(text)), is_brief=True)

    @property
    def size(self) -> int:
        return size_of(self.title) + _FENCE_BYTES + (IMAGE_BYTES if self.is_image else size_of(self.text))


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def beginning_of(text: str, size: int) -> str:
    """At most so many bytes of it."""
    return text[:size].encode(errors="replace")[:size].decode(errors="ignore")


Condense = Callable[[list[Section], list[list[Section]], int], Awaitable[list[str]]]
"""From the brief, batches of material and a size in bytes, to notes of about that size on each batch."""


async def fit(sections: list[Section], room: int, condense: Condense) -> list[Section]:
    """Level by level, the material is replaced by notes on it."""
    kept = []
    material = []
    spare = room // 4
    for section in sections:
        if section.is_image or (section.is_brief and section.size <= spare):
            kept.append(section)
            spare -= 0 if section.is_image else section.size
        else:
            material.append(section)
    room -= _total(kept)
    if room < _LEAST_ROOM:
        raise _too_large("its prompt, tools and images alone fill the model's context")
    while (before := _total(material)) > room:
        batches = list(_batches(material, room))
        brief = [section for section in kept if not section.is_image]
        notes = await condense(brief, batches, room // (min(len(batches), 4) + 1))
        material = [
            Section(f"Notes on part {number} of {len(notes)} of material that was too long to show", text)
            for number, text in enumerate(notes, 1)
        ]
        if _total(material) > max(0.8 * before, room):
            raise _too_large("its input is too large for the model's context, and the model's notes are no shorter")
    return kept + material


def _total(sections: list[Section]) -> int:
    return sum(section.size for section in sections)


def _batches(sections: list[Section], room: int) -> Iterator[list[Section]]:
    batch: list[Section] = []
    left = room
    for piece in (piece for section in sections for piece in _pieces(section, room)):
        if batch and piece.size > left:
            yield batch
            batch = []
            left = room
        batch.append(piece)
        left -= piece.size
    yield batch


def _pieces(section: Section, room: int) -> Iterator[Section]:
    """Cut at the end of a line where there is one, and never within a character."""
    content = section.text.encode(errors="replace")
    title = section.title[:80]
    start = 0
    longest = max(room - size_of(title) - 2 * _FENCE_BYTES, _LEAST_ROOM // 2)
    while len(content) - start > longest:
        end = content.rfind(b"\n", start + longest // 2, start + longest) + 1 or start + longest
        while content[end] & 0xC0 == 0x80:
            end -= 1
        yield Section(f"{title}, in part", content[start:end].decode())
        start = end
    yield Section(f"{title}, in part", content[start:].decode()) if start else section


def _too_large(cause: str) -> StalledError:
    return StalledError("InputTooLarge", f"{cause}. Give it less, or a route with a larger contextTokens.")
