"""A run's records, found by the names of their files, so that a page reads only those that it shows."""

import re
from dataclasses import replace
from typing import NamedTuple, TypeVar

from godotz.api import SwarmRun
from godotz.clients.object_store import Store
from godotz.common.parallel import in_parallel
from godotz.common.versioned import Versioned
from godotz.swarm.payloads import Task
from godotz.swarm.run.session_files import SessionFiles

S = TypeVar("S", bound=Versioned)

_OF_TASK = re.compile(r"\w+/([^/]+)/(all|\d+)/(\d+)\.(\d+)(?:_(\d+)_(\d+))?(?:c(\d+)(?:-([-\w]+))?)?[./]")


class Named(NamedTuple):
    path: str
    """In the run's folder."""
    task: Task
    """As far as the path tells."""


class Stored:
    def __init__(self, run: SwarmRun, store: Store) -> None:
        self.run = run
        self.files = SessionFiles(store, run.id)
        self._store = store
        self._root = f"runs/{run.id}/"

    async def paths(self, folder: str) -> list[str]:
        return sorted(path.removeprefix(self._root) for path in await self._store.paths(self._root + folder))

    async def named(self, folder: str) -> list[Named]:
        found = (_OF_TASK.match(path) for path in await self.paths(folder))
        return [Named(each.string, _task(*each.groups())) for each in found if each]

    async def events(self, agent: str, key: str) -> list[str]:
        """Oldest first."""
        return [path for path in await self.paths("events") if path.split(".")[1:3] == [agent, key]]

    async def read(self, kind: type[S], paths: list[str]) -> dict[str, S]:
        contents = await in_parallel([self._store.get(self._root + path) for path in paths])
        return {path: kind.load(content) for path, content in zip(paths, contents, strict=True) if content is not None}

    async def all(self, kind: type[S], folder: str) -> list[S]:
        return list((await self.read(kind, await self.paths(folder))).values())


def key_of(task: Task) -> str:
    return "all" if task.item is None else str(task.item)


def in_order(task: Task) -> tuple[int | str, ...]:
    """A round's attempts come before what goes on from the chosen one."""
    return task.round, not task.candidate, task.subject or "", task.candidate, *task.order, task.retry


def _task(agent: str, key: str, *parts: str | None) -> Task:
    round_, attempt, iteration, retry, candidate = (int(each or 0) for each in parts[:-1])
    task = Task(agent, item=None if key == "all" else int(key), round=round_, attempt=attempt, iteration=iteration)
    return replace(task, retry=retry, candidate=candidate, subject=parts[-1])
