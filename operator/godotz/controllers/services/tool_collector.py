"""Removes what the Tools, the SecurityGate and the runs in flight no longer need: entries of `tools/`, and verdicts."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from godotz.api import SwarmRun, Tool
from godotz.api.names import SYSTEM_NAMESPACE
from godotz.controllers.runtime.context import Context
from godotz.errors import GodotzError, StalledError
from godotz.swarm.run.run_files import RunFiles
from godotz.tools import collection
from godotz.tools.jobs import Request
from godotz.tools.model import Source
from godotz.tools.verdicts import Verdict

log = logging.getLogger(__name__)

_FIRST_SECONDS = 600
_EVERY_SECONDS = 3600


async def keep_collected(context: Context) -> None:
    await asyncio.sleep(_FIRST_SECONDS)
    while True:
        try:
            await collect(context, datetime.now(UTC))
        except Exception as error:  # nothing waits for it, so it must not take the operator down
            log.warning("Old entries under tools/ stay for now: %s", error, exc_info=not isinstance(error, GodotzError))
        await asyncio.sleep(_EVERY_SECONDS)


async def collect(context: Context, now: datetime) -> None:
    await collection.collect(context.store, partial(_needs, context), partial(_jobs_of_runs, context), now)
    await _remove_verdicts_of_deleted_tools(context)


async def _remove_verdicts_of_deleted_tools(context: Context) -> None:
    """A Tool that comes back is judged anew. Its pins stay, or deleting it would let changed descriptions pass."""
    objects = context.objects
    for location in objects.refs("ConfigMap"):
        if location.namespace == SYSTEM_NAMESPACE and location.name.startswith(f"{Verdict.name_prefix}-tool-"):
            with suppress(StalledError):  # one that cannot be read stays
                verdict = Verdict.read(objects.raw(location))
                if verdict and not objects.raw(verdict.about):
                    await objects.delete_state(Verdict, verdict.about)


def _needs(context: Context) -> collection.Needs:
    needs = collection.Needs(trusted={entry.digest for entry in context.policy.gate().trusted_tools})
    for ref in context.objects.refs("Tool"):
        if verdict := context.objects.state(Verdict, ref):
            needs.jobs.update(verdict.jobs, filter(None, [verdict.described_by]))
            for job in verdict.jobs:
                if verdict.digest and job.startswith("tools/resolve-"):
                    needs.locks[job].add(verdict.digest)
        # Also by its spec, since its gates may not have got that far yet.
        with suppress(StalledError):
            tool = context.objects.get(Tool, ref)
            if tool and (source := Source.of(tool.spec)):
                needs.jobs.add(Request(step="resolve", source=source).id)
    return needs


async def _jobs_of_runs(context: Context) -> set[str]:
    """A worker reports changed descriptions to the job that its run was granted."""
    jobs: set[str] = set()
    for raw in context.objects.peek_all("SwarmRun"):
        await asyncio.sleep(0)  # there may be thousands
        run = SwarmRun.without_input(raw)
        if not run.is_finished and (grant := await RunFiles(context.store, run.id).grant(context.seal)):
            jobs.update(tool.described_by for tool in grant.tools.values())
    return jobs
