"""Runs trials under one budget, for `omc eval` and `omc evolve`.

Runs that go on at once share what is left, and the gateway holds each to its share, so the budget is a ceiling.
"""

import asyncio
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import typer

from godotz.api import SwarmRun
from godotz.api.values import Json
from godotz.cli.output import complain
from godotz.cli.swarm import runs
from godotz.clients.kube import Kube
from godotz.errors import GodotzError, StalledError, UnavailableError
from godotz.evolution.answers import Outcome, outcome_of
from godotz.evolution.trial_plan import RETRIES, WORTH_A_RETRY
from godotz.runs import commands as run_commands
from godotz.teams.stores import files_of

INTERRUPTED = 130
# A command that is killed deletes nothing, so the operator does it this long after a run's end.
_LEFT_BEHIND_SECONDS = 3600
_POLL_SECONDS = 0.1
_SETTLING_SECONDS = 900
# These keep one case or one candidate from starting. Any other cause would keep the rest from it too.
_OWN_FAULTS = ("InvalidPatch", "BranchNotFound")


class Job(NamedTuple):
    spec_for: Callable[[float], Json]
    """The SwarmRun's spec, given its share in US dollars."""
    agent: str
    """Whose output is wanted."""


def trial_of(spec: Json, agent: str) -> Job:
    """`spec` is a SwarmRun's, with a trial."""
    return Job(lambda usd: spec | {"trial": spec["trial"] | {"usd": usd}}, agent)


class Trials:
    def __init__(self, kube: Kube, namespace: str, usd: float, keep_seconds: int | None = None) -> None:
        self._kube = kube
        self._namespace = namespace
        self._usd = usd
        self._keep_seconds = keep_seconds
        self._tidying: list[asyncio.Task[None]] = []
        self.spent = 0.0

    @property
    def left(self) -> float:
        return max(self._usd - self.spent, 0)

    async def together(self, jobs: Sequence[Job]) -> list[Outcome]:
        """If one raises, or this is cancelled, the others' runs are deleted first."""
        share = self.left / len(jobs)
        tasks = [asyncio.create_task(self._with_retries(job, share)) for job in jobs]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await asyncio.gather(*self._tidying)
            self._tidying.clear()
        errors = [task.exception() for task in tasks if not task.cancelled()]
        if error := next(filter(None, errors), None):
            raise error
        return [task.result() for task in tasks]

    async def _with_retries(self, job: Job, usd: float) -> Outcome:
        """After a provider's failure it runs again, on what is left of its share."""
        spent = 0.0
        for _ in range(RETRIES + 1):
            outcome = await self._once(job, max(usd - spent, 0))
            spent += outcome.cost_usd
            self.spent += outcome.cost_usd
            if outcome.score is not None or outcome.reason not in WORTH_A_RETRY:
                break
        return outcome

    async def _once(self, job: Job, usd: float) -> Outcome:
        lifetime = {"ttlSecondsAfterFinished": max(self._keep_seconds or 0, _LEFT_BEHIND_SECONDS)}
        manifest = run_commands.manifest_of(job.spec_for(usd) | lifetime, self._namespace)
        # The API server may create it although the request is given up, and then nobody would know its name.
        creating = asyncio.create_task(run_commands.start(self._kube, manifest))
        is_kept = False
        try:
            run = await runs.to_its_end(self._kube, await asyncio.shield(creating))
            outcome = await self._settled(run, job.agent)
            is_kept = bool(self._keep_seconds)
        except StalledError as error:
            if error.reason not in _OWN_FAULTS:
                raise
            outcome = Outcome(reason=error.reason, message=error.message)
        finally:
            self._tidying.append(asyncio.create_task(self._let_go(creating, is_kept)))
        return outcome

    async def _let_go(self, creating: asyncio.Task[SwarmRun], is_kept: bool) -> None:
        await asyncio.wait([creating])
        if creating.cancelled() or creating.exception():
            return
        ref = creating.result().ref
        try:
            if is_kept:
                await self._kube.merge(ref, {"spec": {"ttlSecondsAfterFinished": self._keep_seconds}})
            else:
                await self._kube.delete(ref)
        except GodotzError as error:
            complain(f"warning: {ref} is left behind. {error.message}")

    async def _settled(self, run: SwarmRun, agent: str) -> Outcome:
        """A call that it has left behind can still add to its cost, which must be known before more is shared out."""
        async with files_of(run, self._kube) as files:
            for _ in range(int(_SETTLING_SECONDS / _POLL_SECONDS)):
                result = await files.result()
                if result is None:
                    raise StalledError("Deleted", f"The object store has no result of {run.ref}. Was it deleted?")
                if result.is_settled:
                    return await outcome_of(result, files, agent)
                await asyncio.sleep(_POLL_SECONDS)
        raise UnavailableError("NoOperator", f"The cost of {run.ref} has not been settled. Run: omc doctor")


@contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C and the SIGTERM of a cancelled CI job cancel the present task, which can then delete its runs."""
    loop = asyncio.get_running_loop()
    task = asyncio.current_task()
    assert task

    def interrupt() -> None:
        if task.cancelling():
            raise KeyboardInterrupt
        complain("\nStopping its runs.")
        task.cancel()

    for each in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(each, interrupt)
    try:
        yield
    except asyncio.CancelledError:
        raise typer.Exit(INTERRUPTED) from None
    finally:
        for each in (signal.SIGINT, signal.SIGTERM):
            loop.remove_signal_handler(each)
