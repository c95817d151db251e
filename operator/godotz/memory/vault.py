"""A namespace's Markdown notes, laid out as `vault_readme.md` says."""

import re
import unicodedata
from datetime import date
from importlib.resources import files
from typing import NamedTuple

import yaml

from godotz.api.values import Json, short_hash
from godotz.clients.object_store import Store
from godotz.errors import StalledError
from godotz.memory.reading import read_all
from godotz.memory.words import likeness

README = "README.md"
_LONGEST_NOTE = 100_000


class Draft(NamedTuple):
    project: str
    topic: str
    title: str
    text: str
    source: str


class Vault:
    def __init__(self, store: Store, folder: str) -> None:
        """`incarnations` says which folder a namespace has."""
        self._store = store
        self._root = f"memory/{folder}/vault"

    async def write(self, draft: Draft, day: date) -> str:
        """Returns its path. It replaces that day's note of the same title."""
        path = self.path_for(draft, day)
        project = _slug(draft.project)
        topic = _slug(draft.topic)
        fields = {"title": draft.title, "date": day, "project": project, "topic": topic, "source": draft.source}
        front = _front_matter(fields | {"tags": [f"project/{project}", f"topic/{topic}"]})
        await self._put(path, front + draft.text.strip())
        return path

    def path_for(self, draft: Draft, day: date) -> str:
        """Raises `StalledError` if it could not be written."""
        if len(draft.text) + len(draft.title) > _LONGEST_NOTE or not draft.text.strip():
            raise StalledError("InvalidInput", f"A note has 1 to {_LONGEST_NOTE:,} characters.")
        return f"projects/{_slug(draft.project)}/{_slug(draft.topic)}/{day}-{_slug(draft.title)}.md"

    async def recap(self, day: date, id_: str, block: str) -> None:
        """Adds the block to the daily note, once. The caller keeps other writers out."""
        path = f"daily/{day}.md"
        marker = f"<!-- godotz-run:{id_} -->"
        stored = await self._store.get(f"{self._root}/{path}")
        text = (
            stored.decode(errors="replace")
            if stored
            else _front_matter({"title": str(day), "date": day, "tags": ["daily"]})
        )
        if marker not in text:
            await self._put(path, f"{text.rstrip()}\n\n{marker}\n{block}")

    async def notes(self) -> dict[str, str]:
        found = await read_all(self._store, await self._store.ages(self._root))
        return {path.removeprefix(f"{self._root}/"): found[path].decode(errors="replace") for path in sorted(found)}

    async def search(self, query: str, top: int) -> list[tuple[float, str, str]]:
        """The relevance, path and text of the best notes."""
        notes = {path: text for path, text in (await self.notes()).items() if path != README}
        ranked = zip(
            likeness(query, [f"{path} {text}" for path, text in notes.items()]), notes, notes.values(), strict=True
        )
        return sorted((each for each in ranked if each[0]), reverse=True)[:top]

    async def _put(self, path: str, text: str) -> None:
        readme = f"{self._root}/{README}"
        if await self._store.get(readme) is None:
            await self._store.put(readme, files(__package__).joinpath("vault_readme.md").read_bytes())
        await self._store.put(f"{self._root}/{path}", f"{text}\n".encode(errors="replace"))


def _front_matter(fields: Json) -> str:
    return f"---\n{yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, default_flow_style=None)}---\n\n"


def _slug(title: str) -> str:
    """With a hash if it leaves out more than spaces, so that two titles do not meet in one file."""
    letters = "".join(each for each in unicodedata.normalize("NFKD", title.lower()) if not unicodedata.combining(each))
    slug = re.sub("[^a-z0-9]+", "-", letters).strip("-")
    is_whole = slug and re.fullmatch("[-_ a-z0-9]{1,63}", letters)
    return slug if is_whole else f"{slug[:50]}-{short_hash(ascii(title), 8)}".lstrip("-")
