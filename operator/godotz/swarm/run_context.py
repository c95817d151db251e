"""What every activity starts from: its run's grant and files, a heartbeat, and one way of failing."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from godotz.errors import GodotzError, Refusal, Unavailable
from godotz.sandbox.process import Process
from godotz.store import Store
from godotz.swarm.grant import Grant
from godotz.swarm.graph import CHANGES
from godotz.swarm.outputs import work_items
from godotz.swarm.protocol import Task, Turn
from godotz.swarm.run_files import Finished, RunFiles
from godotz.trust.seal import Seal

log = logging.getLogger(__name__)

_PERMIT_LASTS = timedelta(seconds=60)
_PERMIT_POLL_SECONDS = 0.5
_ATTEMPTS_AFTER_BUG = 3


@dataclass(frozen=True)
class Input:
    task: Task
    """That made it."""
    name: str
    content: bytes


@dataclass(frozen=True)
class Run:
    grant: Grant
    files: RunFiles
    seal: Seal
    gateway_url: str

    async def inputs(self, task: Task) -> tuple[list[Input], object]:
        """Its inputs and its work item. Who works on one item sees only that item, and what others made of it."""
        inputs, item, list_name = [], None, None
        if task.source and task.item is not None:
            (plan,) = await self.files.finished(task.source)
            list_name = plan.list_name
            item = (work_items(await self.files.text(plan.outputs[list_name or ""])) or [])[task.item]
        for agent, name in self.grant.steps[task.agent].inputs:
            for each in await self.files.finished(agent) if (agent, name) != (task.source, list_name) else ():
                is_about_another_item = task.source and each.task.source == task.source and each.task.item != task.item
                if name in each.outputs and not is_about_another_item:
                    inputs.append(Input(each.task, name, await self.files.file(each.outputs[name])))
        return inputs, item

    async def revision_notes(self, turn: Turn) -> list[tuple[str, str]]:
        """Titles and texts for an agent that is asked again: what it made before, and what was held against it."""
        notes, step = [], self.grant.steps[turn.task.agent]
        if (turn.feedback and not step.judges) or turn.task.attempt:
            for last in (await self.files.earlier(turn.task))[-1:]:
                notes += [
                    (f"Your earlier {name}", await self.files.text(digest)) for name, digest in last.outputs.items()
                ]
        for review in turn.feedback:
            if found := await self.files.finished_task(review):
                notes.append((f"Not accepted by {review} (score {found.score:g})", found.feedback or ""))
        if turn.task.attempt:
            notes.append(
                (
                    "Conflict",
                    "Your edits conflicted with another agent's, which are now in the workspace. Make yours again.",
                )
            )
        return notes

    async def finish(self, task: Task, outputs: dict[str, bytes], **fields: Any) -> Finished:
        is_orchestrator = self.grant.steps[task.agent].role == "orchestrator"
        lists = (
            (name, work_items(content.decode(errors="replace"))) for name, content in outputs.items() if is_orchestrator
        )
        list_name, items = next(((name, len(found)) for name, found in lists if found is not None), (None, None))
        digests = await self._earlier_patch(task) | {
            name: await self.files.put_file(content) for name, content in outputs.items()
        }
        await self.files.put_finished(
            finished := Finished(task=task, outputs=digests, list_name=list_name, items=items, **fields)
        )
        return finished

    async def add_patch(self, task: Task, patch: bytes) -> None:
        """An agent's changes.patch is all of its edits to one item, round after round."""
        finished, earlier = await self.files.finished_task(task), (await self._earlier_patch(task)).get(CHANGES)
        assert finished
        digest = await self.files.put_file((await self.files.file(earlier) if earlier else b"") + patch)
        await self.files.put_finished(finished.model_copy(update={"outputs": finished.outputs | {CHANGES: digest}}))

    async def _earlier_patch(self, task: Task) -> dict[str, str]:
        earlier = (
            [each for each in await self.files.earlier(task) if each.task.since == task.since] if task.round else []
        )
        return next(({CHANGES: each.outputs[CHANGES]} for each in reversed(earlier) if CHANGES in each.outputs), {})

    async def save_workspace(self, process: Process) -> str:
        return await self.files.put_file(await asyncio.to_thread(process.disk.snapshot))

    async def is_permitted(self) -> bool:
        """Whether the operator has lately confirmed that the policy permits this run. If in doubt, it has not."""
        try:
            permit = None if await self.files.result() else await self.files.permit(self.seal)
        except GodotzError:
            return False
        return permit is not None and abs(datetime.now(UTC) - permit.issued_at) < _PERMIT_LASTS

    async def until_permitted(self) -> None:
        while not await self.is_permitted():  # noqa: ASYNC110
            await asyncio.sleep(_PERMIT_POLL_SECONDS)

    @asynccontextmanager
    async def guarding(self, process: Process | None) -> AsyncIterator[None]:
        """Keeps the process paused whenever the permit has lapsed."""

        async def guard() -> None:
            while process:
                await asyncio.sleep(_PERMIT_POLL_SECONDS)
                process.watchdog.is_paused = not await self.is_permitted()

        guarding = asyncio.create_task(guard())
        try:
            yield
        finally:
            guarding.cancel()


@dataclass(frozen=True)
class Runs:
    store: Store
    seal: Seal
    gateway_url: str

    @asynccontextmanager
    async def current(self, task: Task | None = None) -> AsyncIterator[Run]:
        """A refusal fails the run, and a store that is down is waited for."""
        who, run_id = f"Agent '{task}'" if task else "The run", activity.info().workflow_id or ""
        try:
            async with heartbeat():
                files = RunFiles(self.store, run_id)
                if (grant := await files.grant(self.seal)) is None:
                    message = "it has no grant. Runs start from a SwarmRun, and workers need the operator's"
                    raise Refusal("NoGrant", f"{message} GODOTZ_STORE_URL.")
                if await files.result():
                    raise Refusal("NoGrant", "its grant ended with its SwarmRun.")
                yield Run(grant, files, self.seal, self.gateway_url)
        except Refusal as refusal:
            log.info("%s: %s failed: %s", run_id, who, refusal)
            benign = ApplicationErrorCategory.BENIGN
            raise ApplicationError(
                f"{who} failed: {refusal}", type=refusal.reason, non_retryable=True, category=benign
            ) from None
        except Unavailable:
            raise
        except Exception as error:
            message = (
                f"{who} failed: the worker met {type(error).__name__}. Its log has the details; please report them."
            )
            is_last = activity.info().attempt >= _ATTEMPTS_AFTER_BUG
            raise ApplicationError(message, type="InternalError", non_retryable=is_last) from error


@asynccontextmanager
async def heartbeat() -> AsyncIterator[None]:
    async def beat() -> None:
        while True:
            await asyncio.sleep(1)
            activity.heartbeat()

    beating = asyncio.create_task(beat())
    try:
        yield
    finally:
        beating.cancel()
