"""What one of several attempts writes to memory is its own, until it is chosen. Those of the others are never read."""

from datetime import UTC, datetime

from godotz.api.values import short_hash
from godotz.common.versioned import Versioned
from godotz.memory.reading import read_all
from godotz.memory.recall import Shelf
from godotz.memory.vault import Draft, Vault
from godotz.swarm.payloads import Task
from godotz.swarm.run.run_files import held_notes
from godotz.worker.run_context import Run


class HeldDraft(Versioned):
    draft: Draft


class Notes:
    """Where a task's notes go, and which it can recall."""

    def __init__(self, task: Task, run: Run) -> None:
        self._store = store = run.store
        folder = run.grant.memory_folder or run.namespace
        self.vault = Vault(store, folder)
        self.lasting = Shelf.of_namespace(store, folder)
        self.of_run = Shelf.of_run(store, run.files.id)
        self.readable = [self.lasting, self.of_run]
        """A later one's note takes the place of an earlier one's with the same key."""
        self._held = run.grant.held_notes
        if self._held:
            self.lasting = Shelf(store, f"{self._held}/lasting")
            self.readable.insert(1, self.lasting)
        if task.candidate:
            self._held = held_notes(run.files.id, task)
            self.lasting = Shelf(store, f"{self._held}/lasting")
            self.of_run = Shelf(store, f"{self._held}/run")
            self.readable += [self.lasting, self.of_run]

    async def write(self, draft: Draft) -> str:
        """Returns its path in the vault."""
        today = datetime.now(UTC).date()
        if not self._held:
            return await self.vault.write(draft, today)
        path = self.vault.path_for(draft, today)
        await self._store.put(f"{self._held}/vault/{short_hash(path, 16)}.json", HeldDraft(draft=draft).dump().encode())
        return path


async def release_notes(attempt: Task, run: Run) -> None:
    if not (run.grant.memory or run.grant.steps[attempt.agent].child):
        return
    root = held_notes(run.files.id, attempt)
    held = Notes(attempt, run)
    released = Notes(Task(attempt.agent), run)
    for source, target in ((held.lasting, released.lasting), (held.of_run, released.of_run)):
        for each in await source.held():
            await target.remember(each.memo)
    for content in (await read_all(run.store, await run.store.ages(f"{root}/vault"))).values():
        await released.write(HeldDraft.load(content).draft)
    await run.store.delete(root)
