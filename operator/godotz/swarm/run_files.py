"""A run's files in the object store.

runs/<namespace>/<name>/<uid>/, where <task> is <agent>/<item>/<round>.<attempt>:
    grant                             sealed
    calls/<task>/<turn>.json  one for each model call
    uses/<task>/<turn>-<n>.json   one for each tool call or command
    permit                            sealed; renewed while the policy still permits the run
    tasks/<task>.json        the outputs of a finished task, by digest
    files/<sha256>
    result.json                       how the run ended
"""

import asyncio
import hashlib
from datetime import datetime
from itertools import groupby
from typing import TypeVar

from godotz.api.swarm import Phase
from godotz.api.swarmrun import AgentProgress
from godotz.errors import Refusal
from godotz.store import Store
from godotz.stored import Data, Stored
from godotz.swarm.grant import Grant
from godotz.swarm.protocol import Task, TurnResult
from godotz.trust.seal import Seal

S = TypeVar("S", bound=Stored)
_PARALLEL_READS = 32


class Timed(Stored):
    task: Task
    turn: int
    started_at: datetime
    finished_at: datetime

    @property
    def seconds(self) -> float:
        return (self.finished_at - self.started_at).total_seconds()


class ToolCall(Data):
    id: str
    name: str
    arguments: str


class Call(Timed):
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
    tool_calls: list[ToolCall]


class Use(Timed):
    index: int
    name: str
    arguments: str
    result: str
    """Digest of what it answered or printed."""
    is_error: bool
    seconds_at_work: float
    workspace: str | None
    """Digest of the task's changes to the workspace afterwards."""


class Permit(Stored):
    """The operator's word that the policy, as it stood at that moment, permits all that the grant holds."""

    issued_at: datetime


class Finished(Stored):
    task: Task
    outputs: dict[str, str]
    list_name: str | None = None
    """The output that is a list of work items."""
    items: int | None = None
    score: float | None = None
    feedback: str | None = None
    workspace: str | None = None

    @property
    def result(self) -> TurnResult:
        score = 1 if self.score is None else self.score
        return TurnResult(is_final=True, seconds=0, items=self.items, score=score, workspace=self.workspace)


class Delivered(Data):
    branch: str
    pull_request: str | None = None


class Result(Stored):
    phase: Phase
    reason: str
    message: str
    agents: list[AgentProgress]
    spec_digest: str | None
    started_at: datetime | None
    finished_at: datetime
    changes: str | None = None
    """Digest of one patch with all of its edits."""
    delivered: Delivered | None = None
    notification: tuple[str, str] | None = None
    """The reason and message of how telling the team went, once that is over."""
    cost_usd: float = 0
    tokens: int = 0
    is_settled: bool = False
    """False while calls that the run left behind may still add to the cost."""


class RunFiles:
    def __init__(self, store: Store, run_id: str) -> None:
        self.id = run_id
        self._store = store
        self._root = f"runs/{run_id}"
        self._purpose = f"grant of {run_id}"

    async def grant(self, seal: Seal) -> Grant | None:
        sealed = await self._store.get(f"{self._root}/grant")
        return Grant.load(seal.open(sealed, self._purpose)) if sealed else None

    async def put_grant(self, grant: Grant, seal: Seal) -> None:
        await self._store.put(f"{self._root}/grant", seal.close(grant.dump(), self._purpose))

    async def permit(self, seal: Seal) -> Permit | None:
        sealed = await self._store.get(f"{self._root}/permit")
        return Permit.load(seal.open(sealed, f"permit for the {self._purpose}")) if sealed else None

    async def put_permit(self, permit: Permit, seal: Seal) -> None:
        await self._store.put(f"{self._root}/permit", seal.close(permit.dump(), f"permit for the {self._purpose}"))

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
        return await self._read(Call, f"calls/{task.path}/{turn}.json")

    async def calls(self) -> list[Call]:
        return sorted(await self._read_all(Call, "calls"), key=lambda call: call.finished_at)

    async def put_call(self, call: Call) -> None:
        await self._write(f"calls/{call.task.path}/{call.turn}.json", call)

    async def use(self, task: Task, turn: int, index: int) -> Use | None:
        return await self._read(Use, f"uses/{task.path}/{turn}-{index}.json")

    async def uses(self) -> list[Use]:
        return await self._read_all(Use, "uses")

    async def put_use(self, use: Use) -> None:
        await self._write(f"uses/{use.task.path}/{use.turn}-{use.index}.json", use)

    async def finished_task(self, task: Task) -> Finished | None:
        return await self._read(Finished, f"tasks/{task.path}.json")

    async def earlier(self, task: Task) -> list[Finished]:
        """What the agent made of the same item in earlier rounds and attempts, oldest first."""
        found = await self._read_all(Finished, f"tasks/{task.path.rpartition('/')[0]}")
        by_time = {(each.task.round, each.task.attempt): each for each in found}
        return [by_time[when] for when in sorted(by_time) if when < (task.round, task.attempt)]

    async def finished(self, agent: str = "") -> list[Finished]:
        """The last word on each item of the last plan."""
        tasks = await self._read_all(Finished, f"tasks/{agent}")
        tasks.sort(key=lambda each: (each.task.agent, each.task.item or 0, each.task.round, each.task.attempt))
        plans = {
            id_: max(each.task.since for each in group) for id_, group in groupby(tasks, lambda each: each.task.agent)
        }
        return list({each.task.folder: each for each in tasks if each.task.since == plans[each.task.agent]}.values())

    async def put_finished(self, finished: Finished) -> None:
        await self._write(f"tasks/{finished.task.path}.json", finished)

    async def result(self) -> Result | None:
        return await self._read(Result, "result.json")

    async def put_result(self, result: Result) -> None:
        await self._write("result.json", result)

    async def take_over(self, earlier: "RunFiles", redo: set[str]) -> None:
        """Copies the records of its finished tasks, which the workers then find and do not repeat."""
        kept = [each.task for each in await earlier._read_all(Finished, "tasks") if each.task.agent not in redo]
        done = tuple(f"{task.path}{end}" for task in kept for end in "/.")
        for path in await self._store.paths(earlier._root):
            folder, _, rest = (relative := path.removeprefix(f"{earlier._root}/")).partition("/")
            if (folder == "files" or rest.startswith(done)) and (content := await self._store.get(path)) is not None:
                await self._store.put(f"{self._root}/{relative}", content)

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
