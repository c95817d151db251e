"""What the `omc swarm` commands do in the cluster and the object store."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path

from godotz.api import SwarmRun
from godotz.api.base import Ref
from godotz.api.values import Json
from godotz.cli import validate
from godotz.cli.output import Format, complain, say, say_json, show
from godotz.cli.swarm import forge_work, run_view
from godotz.cli.swarm.run_log import RunLog
from godotz.clients.kube import Kube, KubeApiError
from godotz.errors import StalledError, UnavailableError, count, suggest
from godotz.runs import commands as run_commands
from godotz.swarm.run.export import export
from godotz.swarm.run.notes import how_to_retry
from godotz.teams.stores import files_of

_POLL_SECONDS = 0.2
_OUTAGE_SECONDS = 60
# What was applied a moment ago gets this long to become ready, before a run that needs it is given up.
_SETTLE_SECONDS = 3
_TTL = "ttlSecondsAfterFinished"
_FETCH_SECONDS = 300
_PASSING_REASONS = ("LedgerUnavailable", "TemporalUnavailable", "StoreUnavailable", "ClusterUnavailable")


def new_run(target: str, run_input: Json | None, namespace: str, ttl: int | None = None) -> Json:
    spec: Json = {"swarm": target}
    if validate.names_a_file(target):
        swarm, children = validate.only_swarm(Path(target), namespace)
        spec = {"swarm": swarm.name, "inline": swarm.spec.as_written()}
        namespace = swarm.namespace
        spec |= {"inlineSwarms": {name: child.as_written() for name, child in children.items()}} if children else {}
    spec |= {} if ttl is None else {_TTL: ttl}
    return run_commands.manifest_of(spec | ({} if run_input is None else {"input": run_input}), namespace)


async def run(kube: Kube, manifest: Json, directory: Path | None, output: Format) -> bool:
    """Whether it succeeded. Without a directory for its outputs, whether it started."""
    held = await _held_lifetime(kube, manifest)
    created = await run_commands.start(kube, manifest | {"spec": manifest["spec"] | held})
    try:
        started = await _wait_for_start(kube, created)
        if run_commands.has_invalid_input(started):
            raise StalledError("InvalidInput", f"{started.name} failed (InvalidInput). {started.status.summary}")
        if started.status.holds("Paused"):
            complain(f"{started.name} waits for a resume. {started.status.summary}")
        elif directory:
            complain(f"Started {started.name}.")
        if not directory:
            show(output, as_json(started), started.name)
            if held:
                await _restore_lifetime(kube, started, manifest)
            return True
        finished = await _follow(kube, started)
    except asyncio.CancelledError:
        complain(f"\nThe run goes on. To stop it: omc swarm cancel {created.name} -n {created.namespace}")
        raise
    if output is Format.TEXT:
        say(run_view.details(finished))
    await _export(finished, kube, directory, output)
    if held:
        await _restore_lifetime(kube, finished, manifest)
    return finished.status.phase == "Succeeded"


async def start_and_wait(kube: Kube, manifest: Json) -> SwarmRun:
    """Until it has started."""
    held = await _held_lifetime(kube, manifest)
    created = await run_commands.start(kube, manifest | {"spec": manifest["spec"] | held})
    started = await _wait_for_start(kube, created)
    if held:
        await _restore_lifetime(kube, started, manifest)
    return started


async def to_its_end(kube: Kube, run: SwarmRun) -> SwarmRun:
    """Waits without a word, for one that has just been created."""
    run = await _wait_for_start(kube, run)
    while not run.is_finished:
        run = await _refreshed(kube, run)
    return run


async def retry(
    kube: Kube, namespace: str, name: str | None, budget: Json, ttl: int | None, directory: Path | None, output: Format
) -> bool:
    earlier = await find(kube, namespace, name)
    return await run(kube, await run_commands.retry_manifest(kube, earlier, budget, ttl), directory, output)


async def _held_lifetime(kube: Kube, manifest: Json) -> Json:
    """A longer one for its spec, if the run might be gone before the command has seen its start or its outputs."""
    spec = manifest["spec"]
    declared = spec.get("inline")
    if declared is None and _TTL not in spec:
        with suppress(KubeApiError):  # a user may be allowed to start runs, and not to read Swarms
            swarm = await kube.get(Ref("Swarm", manifest["metadata"]["namespace"], spec["swarm"]))
            declared = swarm["spec"] if swarm else None
    ttl: int | None = spec.get(_TTL, (declared or {}).get(_TTL))
    return {_TTL: _FETCH_SECONDS} if ttl is not None and ttl < _FETCH_SECONDS else {}


async def _restore_lifetime(kube: Kube, run: SwarmRun, manifest: Json) -> None:
    await kube.merge(run.ref, {"spec": {_TTL: manifest["spec"].get(_TTL)}})


async def _wait_for_start(kube: Kube, run: SwarmRun) -> SwarmRun:
    """A run that cannot start is deleted, or it would start by surprise on the day that its cause is mended.

    One that waits for a resume is kept, as all others are during a pause.
    """
    loop = asyncio.get_running_loop()
    began = loop.time()
    while run.status.phase in (None, "Pending") and not run.status.holds("Paused"):
        ready = run.status.condition("Ready")
        if ready and ready.reason == "Fetching":  # a clone has a time limit of its own
            began = loop.time()
        waited = loop.time() - began
        timeout = _SETTLE_SECONDS if ready and ready.reason not in _PASSING_REASONS else _OUTAGE_SECONDS
        if run.status.holds("Stalled") or waited > timeout:
            await kube.delete(run.ref)
            reason = ready.reason if ready else "NoOperator"
            raise StalledError(reason, f"The run did not start ({reason}). {run.status.summary}")
        run = await _refreshed(kube, run)
    return run


async def _follow(kube: Kube, run: SwarmRun) -> SwarmRun:
    with run_view.live_progress() as update:
        while True:
            update(run)
            if run.is_finished:
                return run
            run = await _refreshed(kube, run)


async def _refreshed(kube: Kube, run: SwarmRun) -> SwarmRun:
    """After a pause. It sits out a restart of the API server, as the run does."""
    deadline = asyncio.get_running_loop().time() + _OUTAGE_SECONDS
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        try:
            raw = await kube.get(run.ref)
        except UnavailableError:
            if asyncio.get_running_loop().time() > deadline:
                raise
            continue
        if raw is None or raw["metadata"]["uid"] != run.metadata.uid:
            raise StalledError("Deleted", f"{run.ref} was deleted.")
        return SwarmRun.without_input(raw)


async def candidates(kube: Kube, namespace: str, name: str | None) -> list[SwarmRun]:
    """Oldest first: the run of that name, or else the runs of the Swarm of that name, or else all."""
    if name and (raw := await kube.get(Ref("SwarmRun", namespace, name))):
        return [SwarmRun.without_input(raw)]
    runs = sorted(map(SwarmRun.without_input, await kube.list("SwarmRun", namespace)), key=lambda run: run.order)
    matching = [run for run in runs if name in (None, run.spec.swarm)]
    if name and not matching and await kube.get(Ref("Swarm", namespace, name)):
        raise StalledError(
            "NotFound", f"The Swarm '{name}' has no run yet. `kubectl describe swarm` says what it waits for."
        )
    if name and not matching:
        known = [known for run in runs for known in (run.name, run.spec.swarm)]
        hint = suggest(name, known, "`omc swarm status` lists them.")
        raise StalledError(
            "NotFound", f"The namespace '{namespace}' has no run '{name}', and none of such a Swarm; {hint}"
        )
    return matching


def roots(runs: list[SwarmRun]) -> list[SwarmRun]:
    """Without child runs and trials, unless they are all that there is."""
    return [run for run in runs if not (run.spec.parent or run.spec.trial)] or runs


def under_way(runs: list[SwarmRun]) -> SwarmRun | None:
    """The only one, since a command that changes a run must not guess."""
    active = roots([run for run in runs if not run.is_finished])
    if len(active) > 1:
        raise StalledError(
            "Ambiguous", f"Several runs are under way. Name one: {', '.join(run.name for run in active)}"
        )
    return next(iter(active), None)


async def find(kube: Kube, namespace: str, name: str | None) -> SwarmRun:
    runs = roots(await candidates(kube, namespace, name))
    if not runs:
        raise StalledError("NotFound", f"The namespace '{namespace}' has no runs. Start one with `omc swarm run`.")
    return runs[-1]


async def find_whole(kube: Kube, namespace: str, name: str | None) -> SwarmRun:
    """With all of its spec, which a listing leaves out."""
    found = await find(kube, namespace, name)
    raw = await kube.get(found.ref)
    return run_commands.whole_run(raw) if raw else found


def as_json(run: SwarmRun) -> Json:
    return {"name": run.name, "namespace": run.namespace, "swarm": run.spec.swarm, **run.status.as_written()}


async def status(kube: Kube, namespace: str, name: str | None, watch: bool, output: Format) -> bool:
    """False if a run that was watched to its end did not succeed."""
    if name is None and not watch:
        runs = await candidates(kube, namespace, None)
        show(output, [as_json(run) for run in runs], run_view.listing(runs))
        return True
    found = await find(kube, namespace, name)
    found = await _follow(kube, found) if watch else found
    work = await forge_work.of_run(kube, found)
    show(output, as_json(found) | work, "\n".join([run_view.details(found), *forge_work.lines(work)]))
    if output is Format.TEXT:
        _advise(found)
    return not watch or found.status.phase == "Succeeded"


async def outputs(kube: Kube, namespace: str, name: str | None, directory: Path, output: Format) -> None:
    await _export(await find(kube, namespace, name), kube, directory, output)


async def _export(run: SwarmRun, kube: Kube, directory: Path, output: Format) -> None:
    async with files_of(run, kube) as run_files:
        summary = await export(run, run_files, directory / run.name)
    for agent, figures in summary["agents"].items():
        if figures["condensingCalls"]:
            complain(f"note: the input of '{agent}' was too long for its model, and was condensed.")
        if figures["cutReplies"]:
            complain(f"warning: a reply of '{agent}' was cut at its route's maxOutputTokens.")
        if figures["tolerated"]:
            complain(f"warning: the run went on without what '{agent}' failed to make. {figures['message']}")
    if output is Format.JSON:
        say_json(summary | {"directory": str(directory / run.name)})
    else:
        number = sum(len(figures["outputs"]) for figures in summary["agents"].values())
        so_far = "" if run.is_finished else " so far"
        written = [count(number, "output") + so_far]
        for field, noun in (("transcripts", "transcript"), ("unfinishedPatches", "unfinished patch file")):
            if number := sum(len(figures[field]) for figures in summary["agents"].values()):
                written.append(count(number, noun))
        say(f"Wrote {', '.join(written)} and the summary to {directory / run.name}/")
        _advise(run)


async def logs(
    kube: Kube, namespace: str, name: str | None, follow: bool, agent: str | None, prompts: bool, output: Format
) -> None:
    """As JSON, one object to a line."""
    found = await find(kube, namespace, name)
    agents = [each.id for each in found.status.agents or ()]
    if agent and agents and agent not in agents:
        raise StalledError("NotFound", f"{found.ref} has no agent '{agent}'; {suggest(agent, agents)}")
    async with files_of(found, kube) as run_files:
        log = RunLog(run_files, agent, with_prompts=prompts)
        while True:
            async for text, entry in log.news(found):
                say(json.dumps(entry) if output is Format.JSON else text)
            if found.is_finished or not follow:
                break
            found = await _refreshed(kube, found)
    if output is Format.TEXT:
        say(f"{run_view.headline(found)}. {found.status.summary}")
        _advise(found)


def _advise(run: SwarmRun) -> None:
    if advice := how_to_retry(run):
        say(advice)


async def cancel(kube: Kube, namespace: str, name: str | None) -> None:
    runs = await candidates(kube, namespace, name)
    active = under_way(runs)
    if active is None:
        say(f"{runs[-1].name} has already ended: {runs[-1].status.phase}." if name else "No run is under way.")
        return
    say(run_view.headline(await stopped(kube, await run_commands.cancel(kube, active))))


async def stopped(kube: Kube, cancelled: SwarmRun) -> SwarmRun:
    try:
        async with asyncio.timeout(_OUTAGE_SECONDS):
            while not cancelled.is_finished:
                cancelled = await _refreshed(kube, cancelled)
    except TimeoutError:
        raise UnavailableError(
            "NoOperator", f"{cancelled.name} is marked, but has not stopped yet. Run `omc doctor`."
        ) from None
    return cancelled
