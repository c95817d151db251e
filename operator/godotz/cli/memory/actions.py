"""What the `omc memory` commands do in the object store."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path

import aiohttp

from godotz.api import Swarm
from godotz.api.base import Ref
from godotz.api.swarm import Memory
from godotz.api.values import LABEL, seconds
from godotz.cli.output import Format, complain, say, show, table
from godotz.clients.kube import Kube, KubeApiError
from godotz.clients.object_store import Store, open_store
from godotz.common.settings import Setting
from godotz.errors import StalledError, count
from godotz.files.documents import Problem, Text, Unreadable
from godotz.memory import incarnations
from godotz.memory.recall import Embedding, Match, Memo, Shelf, best
from godotz.memory.vault import Draft, Vault
from godotz.swarm.client.model_client import ModelClient
from godotz.teams.stores import served
from godotz.trust.hosts import secret_values

_SOURCE = "omc"


@dataclass(frozen=True)
class Memories:
    kube: Kube
    namespace: str
    swarm: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(LABEL, self.namespace):
            raise StalledError("NotFound", f"'{self.namespace}' is not a namespace's name.")

    async def remember(self, key: str, text: str, importance: float) -> None:
        settings, embedding = await self._settings(f"{key}: {text}")
        fading = {"importance": importance, "half_life_seconds": seconds(settings.half_life)}
        async with self._opened() as (store, folder):
            memo = Memo(key=key, text=text, source=_SOURCE, embedding=embedding, **fading)
            await Shelf.of_namespace(store, folder).remember(memo)

    async def recall(self, query: str | None, top: int, output: Format) -> None:
        async with self._opened() as (store, folder):
            held = await Shelf.of_namespace(store, folder).held()
        if query:
            matches = best(held, query, (await self._settings(query))[1], top, 0)
        else:
            matches = [Match(each.strength, each) for each in held[:top]]
        found = [
            {"relevance": round(relevance, 3), **each.memo.model_dump(include={"key", "text", "source"})}
            for relevance, each in matches
        ]
        rows = [
            [" ".join(str(each[field]).split()) for field in ("relevance", "key", "source", "text")] for each in found
        ]
        show(output, found, table([("RELEVANCE", "KEY", "SOURCE", "TEXT"), *rows]) if rows else "Nothing matches.")

    async def forget(self, key: str) -> None:
        async with self._opened() as (store, folder):
            if not await Shelf.of_namespace(store, folder).forget(key):
                raise StalledError("NotFound", f"Nothing is remembered as '{key}'. `omc memory recall` lists the keys.")

    async def note(self, file: Path, project: str, topic: str) -> None:
        try:
            text = Text.decode(file.read_bytes()).content.replace("\r\n", "\n")
        except Unreadable as error:
            raise StalledError("InvalidInput", str(Problem(str(file), error.line, error.message))) from None
        async with self._opened() as (store, folder):
            draft = Draft(project, topic, file.stem, text, _SOURCE)
            say(await Vault(store, folder).write(draft, datetime.now(UTC).date()))

    async def search(self, query: str, output: Format) -> None:
        async with self._opened() as (store, folder):
            found = await Vault(store, folder).search(query, 20)
        data = [{"relevance": round(relevance, 3), "path": path, "text": text} for relevance, path, text in found]
        show(output, data, "\n".join(f"{relevance:.2f}  {path}" for relevance, path, _ in found) or "Nothing matches.")

    async def export(self, directory: Path) -> None:
        async with self._opened() as (store, folder):
            notes = await Vault(store, folder).notes()
        for name, text in notes.items():
            path = directory / name
            # A daily note only grows.
            if not path.resolve().is_relative_to(directory.resolve()) or (
                path.exists() and not text.encode().startswith(path.read_bytes())
            ):
                complain(f"{path} differs from the vault's, and is left as it is.")
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        say(
            f"The vault has {count(len(notes), 'file')}. For Knowledge Gardener, set KG_VAULT to {directory.absolute()}"
        )

    async def inherit(self) -> None:
        namespace = await self.kube.get(Ref("Namespace", "", self.namespace))
        if namespace is None:
            raise StalledError("NotFound", f"There is no namespace '{self.namespace}'. Create it first.")
        store = open_store(Setting.STORE_URL.require())
        own = (await incarnations.look_up(store, namespace)).memory_folder
        inherited = (await incarnations.inherit(store, namespace)).memory_folder
        say(f"'{self.namespace}' has the memory and the audit entries of the last namespace of its name.")
        if own != inherited and await store.paths(f"memory/{own}"):
            say(f"What it has remembered by itself is no longer used. It stays in the store, under memory/{own}.")

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[tuple[Store, str]]:
        """With the namespace's folder. The operator finds that by itself."""
        if Setting.STORE_URL.is_set and (found := await self._in_store()):
            yield found
        else:
            async with served(self.namespace, self.kube, Setting.STORE_URL) as operator:
                yield operator, self.namespace

    async def _in_store(self) -> tuple[Store, str] | None:
        """None for a user who may not read the Namespace."""
        store = open_store(Setting.STORE_URL.require())
        try:
            namespace = await self.kube.get(Ref("Namespace", "", self.namespace))
        except KubeApiError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            return None
        if namespace is None:
            complain(f"warning: there is no namespace '{self.namespace}'. A new one starts without this memory.")
        return store, (await incarnations.resolve(self.kube, store, self.namespace)).memory_folder

    async def _settings(self, text: str) -> tuple[Memory, Embedding | None]:
        """With the text's embedding, if they have a model for that."""
        if self.swarm is None:
            return Memory(), None
        ref = Ref("Swarm", self.namespace, self.swarm)
        raw = await self.kube.get(ref)
        spec = Swarm.parse(raw).spec if raw else None
        settings = spec.memory if spec else None
        if not (spec and settings):
            raise StalledError("NotFound", f"There is no {ref} with memory. Leave out --swarm.")
        model = settings.embedding_model
        if not model:
            return settings, None
        key = secret_values(await self.kube.get(Ref("Secret", self.namespace, spec.virtual_key)) or {})
        url = os.environ.get(Setting.GATEWAY_URL) or key.get("OPENAI_BASE_URL", b"").decode().removesuffix("/v1")
        async with aiohttp.ClientSession() as session:
            if vector := await ModelClient(session, url, key.get("OPENAI_API_KEY", b"").decode()).embed(model, text):
                return settings, Embedding(model=model, vector=vector)
        complain(f"warning: {model} gave no embedding, so only words count.")
        return settings, None
