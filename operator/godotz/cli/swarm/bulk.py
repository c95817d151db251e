"""`omc swarm status`, `cancel` and `retry` for many runs. One that fails does not stop the others."""

from collections.abc import Awaitable, Callable

from godotz.api import SwarmRun
from godotz.api.values import Json
from godotz.cli.output import Format, complain, say, say_json, show
from godotz.cli.swarm import run_view, runs
from godotz.clients.kube import Kube
from godotz.common.parallel import in_parallel
from godotz.errors import GodotzError, count
from godotz.runs import commands as run_commands

_AT_ONCE = 16


async def status(kube: Kube, namespace: str, selector: str, output: Format) -> None:
    found = await run_commands.selected(kube, namespace, selector)
    show(output, list(map(runs.as_json, found)), run_view.listing(found, with_namespaces=not namespace))


async def cancel(kube: Kube, namespace: str, selector: str) -> bool:
    """All are marked before any is waited for, so that none goes on spending meanwhile."""
    active = [run for run in await run_commands.selected(kube, namespace, selector) if not run.is_finished]
    if not active:
        say("No run is under way.")
        return True
    # A child ends with its parent, which would take the child's cancellation for a failure of its own.
    names = {(run.namespace, run.name) for run in active}
    active = [run for run in active if (run.namespace, run.spec.parent) not in names]

    async def wait(run: SwarmRun) -> SwarmRun:
        ended = await runs.stopped(kube, run)
        say(f"{run.namespace}/{run_view.headline(ended)}")
        return ended

    marked = await _each(active, lambda run: run_commands.cancel(kube, run), _AT_ONCE)
    waited_for = [it for it in marked if isinstance(it, SwarmRun)]
    ended = await _each(waited_for, wait, 4 * _AT_ONCE)
    return _tell_total(len(active), ended, "cancelled")


async def retry(kube: Kube, namespace: str, selector: str, budget: Json, ttl: int | None, output: Format) -> bool:
    """Whether each has started. It does not wait for their ends."""

    async def start(earlier: SwarmRun) -> SwarmRun:
        started = await runs.start_and_wait(kube, await run_commands.retry_manifest(kube, earlier, budget, ttl))
        if output is Format.TEXT:
            say(f"{earlier.namespace}/{earlier.name}: retried as {started.name}")
        return started

    failed = await run_commands.to_retry(kube, namespace, selector)
    results = await _each(failed, start, _AT_ONCE)
    if output is Format.JSON:
        say_json([_retry_as_json(*each) for each in zip(failed, results, strict=True)])
    elif not failed:
        say("No run is left to retry.")
    return _tell_total(len(failed), results, "retried")


def _retry_as_json(earlier: SwarmRun, result: SwarmRun | GodotzError) -> Json:
    outcome = (
        {"name": result.name} if isinstance(result, SwarmRun) else {"reason": result.reason, "message": result.message}
    )
    return {"namespace": earlier.namespace, "retryOf": earlier.name} | outcome


async def _each(
    found: list[SwarmRun], action: Callable[[SwarmRun], Awaitable[SwarmRun]], at_once: int
) -> list[SwarmRun | GodotzError]:
    async def attempt(run: SwarmRun) -> SwarmRun | GodotzError:
        try:
            return await action(run)
        except GodotzError as error:
            complain(f"error: {run.namespace}/{run.name}: {error.message}")
            return error

    return await in_parallel(list(map(attempt, found)), at_once)


def _tell_total(wanted: int, results: list[SwarmRun | GodotzError], verb: str) -> bool:
    missing = wanted - sum(isinstance(each, SwarmRun) for each in results)
    if missing:
        complain(f"{missing:,} of {count(wanted, 'run')} could not be {verb}.")
    return not missing
