"""A run's files in the object store. The operator, the workers and `omc` share them.

runs/<namespace>/<name>/<uid>/
    grant                             sealed
    calls/<agent>/<item>/<turn>.json  one for each model call
    tasks/<agent>/<item>.json         the outputs of a finished task, by digest
    files/<sha256>
    result.json                       how the run ended
"""

import asyncio
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

import obstore
from obstore.exceptions import BaseError
from obstore.store import from_url

from godotz.api.swarm import Phase
from godotz.api.swarmrun import AgentProgress
from godotz.errors import Refusal, Unavailable
from godotz.stored import Stored
from godotz.swarm.grant import Grant
from godotz.swarm.protocol import Task
from godotz.trust.seal import Seal

S = TypeVar("S", bound=Stored)
_PARALLEL_READS = 32


class Call(Stored):
    task: Task
    turn: int
    started_at: datetime
    finished_at: datetime
    request: str
    """Digest of the messages that this turn added."""
    reply: str
    """Digest of the reply's text."""
    model: str
    input_tokens: int
    output_tokens: int
    cost_usd: float
    was_cut: bool
    """Whether the reply ran into its token limit."""
    complaint: str | None
    """Why the reply could not become the output."""

    @property
    def seconds(self) -> float:
        return (self.finished_at - self.started_at).total_seconds()


class Finished(Stored):
    task: Task
    outputs: dict[str, str]


class Result(Stored):
    phase: Phase
    reason: str
    message: str
    agents: list[AgentProgress]
    spec_digest: str | None
    started_at: datetime | None
    finished_at: datetime
    cost_usd: float = 0
    tokens: int = 0
    is_settled: bool = False
    """False while calls that the run left behind may still add to the cost."""


class Store:
    def __init__(self, url: str) -> None:
        options: dict[str, Any] = {"mkdir": True, "automatic_cleanup": True} if url.startswith("file:") else {}
        try:
            self._objects = from_url(url, **options)
        except (BaseError, ValueError, OSError) as error:
            raise Refusal("NotConfigured", f"The object store {url} cannot be opened: {_first_line(error)}") from None

    def run(self, run_id: str) -> "RunFiles":
        return RunFiles(self, run_id)

    async def get(self, path: str) -> bytes | None:
        with _reaching_store():
            try:
                return bytes(await (await obstore.get_async(self._objects, path)).bytes_async())
            except FileNotFoundError:
                return None

    async def put(self, path: str, content: bytes) -> None:
        with _reaching_store():
            await obstore.put_async(self._objects, path, content)

    async def paths(self, prefix: str) -> list[str]:
        with _reaching_store():
            return [entry["path"] for entry in await obstore.list(self._objects, prefix).collect_async()]

    async def delete(self, prefix: str) -> None:
        if paths := await self.paths(prefix):
            with _reaching_store():
                await obstore.delete_async(self._objects, paths)


@contextmanager
def _reaching_store() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise Unavailable("StoreUnavailable", f"The object store failed: {_first_line(error)}") from None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


class RunFiles:
    def __init__(self, store: Store, run_id: str) -> None:
        self._store = store
        self._root = f"runs/{run_id}"
        self._purpose = f"grant of {run_id}"

    async def grant(self, seal: Seal) -> Grant | None:
        sealed = await self._store.get(f"{self._root}/grant")
        return Grant.load(seal.open(sealed, self._purpose)) if sealed else None

    async def put_grant(self, grant: Grant, seal: Seal) -> None:
        await self._store.put(f"{self._root}/grant", seal.close(grant.dump(), self._purpose))

    async def file(self, digest: str) -> bytes:
        content = await self._store.get(f"{self._root}/files/{digest}")
        if content is None or hashlib.sha256(content).hexdigest() != digest:
            raise Refusal("DamagedState", f"{self._root}/files/{digest} is missing from the object store, or damaged.")
        return content

    async def text(self, digest: str) -> str:
        return (await self.file(digest)).decode(errors="replace")

    async def put_file(self, content: str | bytes) -> str:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        digest = hashlib.sha256(data).hexdigest()
        await self._store.put(f"{self._root}/files/{digest}", data)
        return digest

    async def call(self, task: Task, turn: int) -> Call | None:
        return await self._read(Call, f"calls/{_folder(task)}/{turn}.json")

    async def calls(self) -> list[Call]:
        return sorted(await self._read_all(Call, "calls"), key=lambda call: call.finished_at)

    async def put_call(self, call: Call) -> None:
        await self._write(f"calls/{_folder(call.task)}/{call.turn}.json", call)

    async def finished(self, agent: str = "") -> list[Finished]:
        tasks = await self._read_all(Finished, f"tasks/{agent}")
        return sorted(tasks, key=lambda finished: (finished.task.agent, finished.task.item or 0))

    async def put_finished(self, finished: Finished) -> None:
        await self._write(f"tasks/{_folder(finished.task)}.json", finished)

    async def result(self) -> Result | None:
        return await self._read(Result, "result.json")

    async def put_result(self, result: Result) -> None:
        await self._write("result.json", result)

    async def delete(self) -> None:
        await self._store.delete(self._root)

    async def _read(self, kind: type[S], path: str) -> S | None:
        content = await self._store.get(f"{self._root}/{path}")
        return None if content is None else kind.load(content)

    async def _read_all(self, kind: type[S], folder: str) -> list[S]:
        paths = await self._store.paths(f"{self._root}/{folder}")
        contents = []
        for start in range(0, len(paths), _PARALLEL_READS):
            contents += await asyncio.gather(*map(self._store.get, paths[start : start + _PARALLEL_READS]))
        return [kind.load(content) for content in contents if content is not None]

    async def _write(self, path: str, record: Stored) -> None:
        await self._store.put(f"{self._root}/{path}", record.dump().encode())


def _folder(task: Task) -> str:
    return f"{task.agent}/{'all' if task.item is None else task.item}"
