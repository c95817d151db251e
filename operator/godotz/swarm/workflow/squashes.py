"""Gives a task the edits before it as one patch and a few more, however many there are.

Each of N tasks would otherwise carry up to N digests through the history, and apply as many patches.
"""

import asyncio
from collections.abc import Mapping

from temporalio import workflow

from godotz.swarm import payloads
from godotz.swarm.payloads import Merged, Node, Patch, from_ranges, to_ranges
from godotz.swarm.workflow.concurrency import run_activity
from godotz.swarm.workflow.state import Squash

_PATCHES_AT_ONCE = 32


class Squashes:
    def __init__(self, nodes: Mapping[str, Node], made: list[Squash]) -> None:
        self._nodes = nodes
        self._made = made
        self._making = asyncio.Lock()

    async def digests_of(self, patches: list[Patch]) -> list[str]:
        """It takes no step of the checkpoint's, since a squash that is lost is simply made again."""
        count = len(patches) - len(patches) % _PATCHES_AT_ONCE
        if count and workflow.patched("squash-patches"):
            async with self._making:
                if self._find(patches[:count]) is None:
                    self._made.append(await self._make(patches[:count]))
        return self._shortest(patches, count)

    def numbers_in(self, digests: set[str]) -> set[int]:
        """Of the patches that the squashes among those stand for."""
        return {number for each in self._made if each.digest in digests for number in from_ranges(each.numbers)}

    async def _make(self, patches: list[Patch]) -> Squash:
        digests = self._shortest(patches, len(patches) - _PATCHES_AT_ONCE)
        queue = self._nodes[patches[-1].task.agent].sandbox_queue  # the task that asks may need no sandbox
        merged: Merged = await run_activity(payloads.COMBINE, digests, Merged, queue=queue)
        return Squash(None if merged.has_conflict else merged.changes, _numbers_of(patches))

    def _shortest(self, patches: list[Patch], count: int) -> list[str]:
        """With a squash in place of the first `count`, if there is one."""
        squash = self._find(patches[:count])
        if squash and squash.digest:
            return [squash.digest, *(patch.digest for patch in patches[count:])]
        return [patch.digest for patch in patches]

    def _find(self, patches: list[Patch]) -> Squash | None:
        numbers = _numbers_of(patches)
        return next((each for each in self._made if each.numbers == numbers), None)


def _numbers_of(patches: list[Patch]) -> list[list[int]]:
    return to_ranges([patch.number for patch in patches])
