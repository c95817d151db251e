"""What a task is given of the edits before it, when there are very many."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest
from temporalio import workflow

from godotz.swarm.payloads import Merged, Node, Progress, Task, WorkflowPlan
from godotz.swarm.workflow import merge_queue, squashes
from godotz.swarm.workflow.state import Checkpoint

CODER = Node("coder", [], ["plan"], 0, 1, 8, 600, edits=True, sharers=["coder"])
OTHER = replace(CODER, id="other", sharers=["other", "coder"])
AFTER_OTHER = replace(CODER, id="last", ancestors=["other"])


class Edits:
    """A merge queue with no Temporal. A patch is named for its item."""

    def __init__(self):
        self.contents, self.sent, self.do_not_fit = {}, 0, False
        plan, checkpoint = WorkflowPlan([CODER, OTHER, AFTER_OTHER], 0), Checkpoint()
        self.queue = merge_queue.MergeQueue(plan, checkpoint, SimpleNamespace(progress=Progress()))

    async def merge(self, name, request, *_, **__):
        return Merged(str(request.task.item), "changes")

    async def combine(self, name, digests, *_, **__):
        await asyncio.sleep(0)
        digest = f"squash {len(self.contents)}"
        self.contents[digest] = self.items_in(digests)
        self.sent += len(digests)
        return Merged(None, None, has_conflict=True) if self.do_not_fit else Merged(None, digest)

    def items_in(self, digests):
        return [item for digest in digests for item in self.contents.get(digest) or [int(digest)]]

    async def seen_by(self, node):
        seen = await self.queue.visible_to(node, Task(node.id), builds_on_items=node is not AFTER_OTHER)
        self.sent += len(seen)
        return seen

    async def make(self, node, items):
        for item in items:
            seen = await self.seen_by(node)
            assert self.items_in(seen) == list(range(item))
            await self.queue.merge(node, Task(node.id, "plan", item), "workspace", seen)


@pytest.fixture
def edits(monkeypatch):
    edits = Edits()
    monkeypatch.setattr(merge_queue, "run_activity", edits.merge)
    monkeypatch.setattr(squashes, "run_activity", edits.combine)
    monkeypatch.setattr(workflow, "patched", lambda _: True)
    return edits


async def test_hundreds_of_items_on_one_file_carry_a_few_patches_each(edits):
    await edits.make(CODER, range(320))

    assert edits.sent < 20 * 320


async def test_edits_that_a_patch_was_made_on_come_with_it_although_they_were_squashed(edits):
    await edits.make(CODER, range(40))
    await edits.make(OTHER, [40])

    assert edits.items_in(await edits.seen_by(AFTER_OTHER)) == list(range(41))


async def test_tasks_side_by_side_share_a_squash(edits):
    await edits.make(CODER, range(32))

    assert await asyncio.gather(edits.seen_by(CODER), edits.seen_by(OTHER)) == [["squash 0"]] * 2


async def test_shared_workspace_gets_each_patch_since_it_has_some_already(edits):
    await edits.make(CODER, range(40))

    assert len(await edits.seen_by(replace(OTHER, is_shared=True))) == 40


async def test_patches_that_cannot_be_squashed_are_given_singly_and_not_tried_again(edits):
    edits.do_not_fit = True

    await edits.make(CODER, range(40))

    assert (len(await edits.seen_by(CODER)), len(edits.contents)) == (40, 1)
