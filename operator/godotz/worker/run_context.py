"""What every activity starts from: its run's grant and files, and one way of failing."""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cachetools import LRUCache
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from godotz.audit.events import Event
from godotz.audit.spool import Spool
from godotz.clients.object_store import Store
from godotz.errors import StalledError, UnavailableError
from godotz.sandbox.process import Process
from godotz.swarm.payloads import PAUSED, Task
from godotz.swarm.planning.plans import plan_in
from godotz.swarm.prompting.outputs import InvalidReply, to_output, to_review
from godotz.swarm.run.grant import Grant
from godotz.swarm.run.records import Finished, ToolCallRecord
from godotz.swarm.run.run_files import RunFiles
from godotz.swarm.spec.graph import CHANGES
from godotz.trust.seal import Seal
from godotz.worker.pause_watch import PausedError, PauseWatch, RunPause, first_of
from godotz.worker.policy_lease import LeaseWatch
from godotz.worker.slots import lent_during

log = logging.getLogger(__name__)

_ATTEMPTS_AFTER_BUG = 3
# Temporal's own count of attempts includes lost workers and outages. This one is each worker's own.
_bugs_met: LRUCache[tuple[str | None, str], int] = LRUCache(10_000)


@dataclass(frozen=True)
class Run:
    grant: Grant
    files: RunFiles
    seal: Seal
    gateway_url: str
    store: Store
    pause: RunPause

    @property
    def namespace(self) -> str:
        return self.files.id.partition("/")[0]

    async def report_tool_call(self, record: ToolCallRecord, result: str) -> None:
        """To the audit trail first, so that a crash can leave a call reported twice, and never not at all."""
        texts = {"arguments": self.grant.redact(record.arguments), "result": self.grant.redact(result)}
        event = Event(
            id=uuid.uuid4().hex,
            kind="tool",
            outcome="Failed" if record.is_error else "Succeeded",
            at=record.finished_at,
            seconds=record.seconds,
            namespace=self.namespace,
            subject=record.name[:200],
            actor=record.task.agent,
            lineage=self.grant.lineage(self.files.id, record.task.agent),
            details=texts | {"item": record.task.item, "sandbox": self.grant.sandbox, "sandboxId": record.sandbox_id},
        )
        await Spool(self.store, self.seal).put(event)

    def gateway(self, task: Task) -> tuple[str, str]:
        """Its URL, and the run's key with the agent's name, marked if the agent must not get its own earlier answer."""
        return self.gateway_url, f"{self.grant.token}.{task.agent}" + ".again" * task.is_uncached

    async def finish(self, task: Task, outputs: dict[str, bytes], **fields: Any) -> Finished:
        """Raises `InvalidReply` for a list of work items that cannot be carried out."""
        step = self.grant.steps[task.agent]
        for name, content in outputs.items() if step.plans_items else ():
            if plan := await asyncio.to_thread(plan_in, content, step.takers):
                fields |= {"list_name": name, "items": len(plan.items), "needs": plan.needs}
                fields["assignment"] = plan.assignment
                break
        digests = {name: await self.files.put_file(content) for name, content in outputs.items()}
        route = self.grant.step_for(task).alias
        finished = Finished(task=task, outputs=await self._earlier_patch(task) | digests, route=route, **fields)
        await self.files.put_finished(finished)
        return finished

    async def finish_with_files(self, task: Task, outputs: dict[str, bytes], **fields: Any) -> Finished:
        """For a command or a child swarm, which cannot be asked for a correction."""
        step = self.grant.steps[task.agent]
        checked = dict(outputs)
        try:
            for name in [name for name in outputs if name.endswith(".json")]:
                checked[name] = to_output(outputs[name].decode(errors="replace"), name, step.output_schema).encode()
            if step.judges:
                name = f"{step.outputs[0]} (a {step.role}'s output is JSON with a score and feedback)"
                fields["score"], fields["feedback"] = to_review(outputs[step.outputs[0]].decode(errors="replace"))
            name = "its list of work items"
            return await self.finish(task, checked, **fields)
        except InvalidReply as error:
            raise StalledError("InvalidOutput", f"{name}: {error}") from None

    async def add_patch(self, task: Task, patch: bytes) -> None:
        """An agent's changes.patch is all of its edits to one item, round after round."""
        finished = await self.files.finished_task(task)
        earlier = (await self._earlier_patch(task)).get(CHANGES)
        assert finished
        digest = await self.files.put_file((await self.files.file(earlier) if earlier else b"") + patch)
        await self.files.put_finished(finished.model_copy(update={"outputs": finished.outputs | {CHANGES: digest}}))

    async def _earlier_patch(self, task: Task) -> dict[str, str]:
        found = await self.files.earlier(task) if task.round or task.iteration else []
        earlier = [each for each in found if each.task.since == task.since]
        return next(({CHANGES: each.outputs[CHANGES]} for each in reversed(earlier) if CHANGES in each.outputs), {})

    async def until_permitted(self) -> None:
        """Until the run has a policy lease, and no pause."""
        lease = LeaseWatch(self.files, self.seal)

        async def has_lease() -> bool:
            await lease.until_valid()
            return True

        while True:
            await self.pause.until_over()
            if await first_of(has_lease(), self.pause.until_begun()) and not await self.pause.holds():
                return

    @asynccontextmanager
    async def guarding(self, process: Process | None) -> AsyncIterator[None]:
        """Keeps the process frozen whenever the run is paused, or the policy lease has lapsed."""

        async def guard() -> None:
            lease = LeaseWatch(self.files, self.seal)
            while process:
                await first_of(lease.until_lapsed(), self.pause.until_begun())
                process.watchdog.is_paused = True
                await self.until_permitted()
                process.watchdog.is_paused = False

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

    @cached_property
    def _pauses(self) -> PauseWatch:
        return PauseWatch(self.store)

    @asynccontextmanager
    async def current(self, task: Task | None = None) -> AsyncIterator[Run]:
        """A `StalledError` fails the run, and a store that is down is waited for."""
        who = f"Agent '{task}'" if task else "The run"
        run_id = activity.info().workflow_id or ""
        try:
            files = RunFiles(self.store, run_id)
            grant = await files.grant(self.seal)
            if grant is None:
                message = "it has no grant. Runs start from a SwarmRun, and workers need the operator's"
                raise StalledError("NoGrant", f"{message} GODOTZ_STORE_URL.")
            if await files.result():
                raise StalledError("NoGrant", "its grant ended with its SwarmRun.")
            pause = RunPause(self._pauses, run_id, grant)
            if not activity.info().is_local:
                await pause.refuse()
            async with lent_during(pause):
                yield Run(grant, files, self.seal, self.gateway_url, self.store, pause)
        except PausedError:
            benign = ApplicationErrorCategory.BENIGN
            raise ApplicationError(f"{who} is paused.", type=PAUSED, non_retryable=True, category=benign) from None
        except StalledError as error:
            log.info("%s: %s failed: %s", run_id, who, error)
            benign = ApplicationErrorCategory.BENIGN
            raise ApplicationError(
                f"{who} failed: {error}", type=error.reason, non_retryable=True, category=benign
            ) from None
        except UnavailableError as error:
            log.warning("%s: %s waits: %s", run_id, who, error)
            raise ApplicationError(error.message, type=error.reason, category=ApplicationErrorCategory.BENIGN) from None
        except Exception as error:
            message = (
                f"{who} failed: the worker met {type(error).__name__}. Its log has the details; please report them."
            )
            key = (activity.info().workflow_run_id, activity.info().activity_id)
            _bugs_met[key] = _bugs_met.get(key, 0) + 1
            is_last = _bugs_met[key] >= _ATTEMPTS_AFTER_BUG
            raise ApplicationError(message, type="InternalError", non_retryable=is_last) from error
