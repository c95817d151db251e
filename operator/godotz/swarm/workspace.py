"""What a task's sandbox starts with: the run's repository, the task's inputs, and its changes so far."""

import asyncio
import io
import json
import tarfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from godotz.sandbox import folders
from godotz.sandbox.disk import WORKSPACE, Disk
from godotz.swarm.protocol import Task
from godotz.swarm.run_context import Input, Run

_KEEP_DAYS = 31


@dataclass(frozen=True)
class Furnishings:
    base: Path | None
    inputs: list[Input]
    item: object
    fixed: dict[str, bytes]
    changes: bytes | None

    @classmethod
    async def of(cls, task: Task, run: Run, changes: str | None = None) -> Self:
        inputs, item = await run.inputs(task)
        fixed = {"input.json": json.dumps(run.grant.input, ensure_ascii=False).encode()}
        if task.item is not None:
            fixed["item.json"] = json.dumps(item).encode()
        if prompt := run.grant.steps[task.agent].prompt:
            fixed["prompt.md"] = prompt.encode()
        return cls(await _base(run), inputs, item, fixed, await run.files.file(changes) if changes else None)

    def __call__(self, disk: Disk) -> None:
        for name, content in self.fixed.items():
            disk.write(f"inputs/{name}", content)
        for each in self.inputs:
            disk.write(f"inputs/{each.task.folder}/{each.name}", each.content)
        if self.changes:
            disk.restore(self.changes)
            return
        # Also under their own names, where those say which is meant.
        uses = Counter(each.name for each in self.inputs)
        for each in self.inputs:
            if uses[each.name] == 1:
                disk.write(f"{WORKSPACE}/{each.name}", each.content, modified=0)


async def _base(run: Run) -> Path | None:
    if (digest := run.grant.workspace) is None:
        return None

    async def unpack(target: Path) -> None:
        with tarfile.open(fileobj=io.BytesIO(await run.files.file(digest))) as archive:
            await asyncio.to_thread(archive.extractall, target, filter="tar")
        target.chmod(0o755)

    return await folders.cached("workspaces", digest, unpack, _KEEP_DAYS)
