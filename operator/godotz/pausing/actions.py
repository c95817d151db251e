"""Pauses and resumes through the API server, and waits until the operator has passed that on."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple

from godotz.api import SwarmRun
from godotz.api.base import Ref, Status
from godotz.api.names import PAUSE_NOTE, SYSTEM_NAMESPACE
from godotz.api.swarmrun import FINAL_PHASES
from godotz.api.values import Json
from godotz.audit import marks
from godotz.clients.kube import Kube, KubeApiError, new_object
from godotz.errors import StalledError, UnavailableError, suggest
from godotz.pausing.records import CLUSTER, LONGEST_REASON, Pause, PausesInForce, scope_of, subject_of

# Longer than a standby operator takes to lead.
PATIENCE_SECONDS = 15
_LEASE = Ref("Lease", SYSTEM_NAMESPACE, "godotz-operator")
_LOOK_SECONDS = 0.05
_TRIES = 5


class Paused(NamedTuple):
    pause: Pause
    is_new: bool
    waiting: list[Ref]
    """The runs under way whose clocks have stopped."""
    behind: list[Ref]
    """Those whose work has stopped, and whose clocks the operator has not stopped yet."""


async def pause(kube: Kube, namespace: str | None, reason: str = "", seconds: float = PATIENCE_SECONDS) -> Paused:
    """None stands for the cluster. Raises `UnavailableError` if the pause is stored, and not in force yet."""
    scope = scope_of(namespace)
    with _as_administrator():
        if namespace is not None and not (namespace and await kube.get(scope)):
            names = [raw["metadata"]["name"] for raw in await kube.list("Namespace")]
            raise StalledError("NamespaceNotFound", f"There is no namespace '{namespace}'; {suggest(namespace, names)}")
        record, is_new = await _store(kube, await _new_record(kube, scope, True, reason))
    await _until_in_force(kube, record, seconds)
    waiting: list[Ref] = []
    behind: list[Ref] = []

    async def have_stopped() -> bool:
        runs = [raw for raw in await kube.list("SwarmRun", namespace or "") if _phase(raw) == "Running"]
        waiting[:] = [Ref.of(raw) for raw in runs if _has_stopped(raw)]
        behind[:] = [Ref.of(raw) for raw in runs if not _has_stopped(raw)]
        return not behind

    await _until(have_stopped, seconds)
    return Paused(record, is_new, waiting, behind)


async def resume(kube: Kube, namespace: str | None, seconds: float = PATIENCE_SECONDS) -> bool:
    """False if it had no pause of its own."""
    scope = scope_of(namespace)
    with _as_administrator():
        if not await kube.get(Pause.location(scope)):
            return False
        record, is_new = await _store(kube, await _new_record(kube, scope, False, ""))
        if scope == CLUSTER or await kube.get(scope):  # the operator looks only at namespaces that exist
            await _until_in_force(kube, record, seconds)
    return is_new


async def pause_run(kube: Kube, ref: Ref, reason: str = "", seconds: float = PATIENCE_SECONDS) -> SwarmRun:
    """With its child runs. Returns it once it is paused, or has ended."""
    raw = await _existing(kube, ref)
    if not (raw["spec"].get("suspend") or _phase(raw) in FINAL_PHASES):
        note = await _new_record(kube, ref, True, reason)
        patch = {"metadata": {"annotations": {PAUSE_NOTE: note.dump()}}, "spec": {"suspend": True}}
        await marks.merge(kube, ref, patch)
    return await _until_run(kube, ref, _has_stopped, "pause", seconds)


async def resume_run(kube: Kube, ref: Ref, seconds: float = PATIENCE_SECONDS) -> SwarmRun:
    """It keeps the condition Paused if its parent, its namespace or the cluster is paused."""
    if (await _existing(kube, ref))["spec"].get("suspend"):
        await marks.merge(kube, ref, {"metadata": {"annotations": {PAUSE_NOTE: None}}, "spec": {"suspend": None}})
    return await _until_run(kube, ref, lambda _: True, "resume", seconds)


async def messages(kube: Kube, namespace: str | None = None) -> list[str]:
    """A sentence for each pause that holds in the namespace, or anywhere. A team learns it from its own objects."""
    kinds = ["SwarmRun"]
    try:
        found = await _of_records(kube, namespace)
    except KubeApiError:
        found = []
        kinds = ["VirtualKey", "Swarm", *kinds]
    for kind in kinds:
        for raw in await kube.list(kind, namespace or ""):
            condition = Status.parse(raw.get("status", {})).condition("Paused")
            own = Pause.of_run(raw) if kind == "SwarmRun" and _phase(raw) not in FINAL_PHASES else None
            found += [own.message] if own else []
            found += [condition.message] if condition and len(kinds) > 1 else []
    return list(dict.fromkeys(found))


async def _of_records(kube: Kube, namespace: str | None) -> list[str]:
    names = [raw["metadata"]["name"] for raw in await kube.list("Namespace")] if namespace is None else [namespace]
    scopes = [CLUSTER, *map(scope_of, names)]
    stored = await asyncio.gather(*(kube.get(Pause.location(scope)) for scope in scopes))
    pauses = [each for each in map(Pause.of_config_map, scopes, stored) if each and each.is_paused]
    return [
        each.message if await _is_in_force(kube, each) else f"{each.message}. The operator has not put it in force."
        for each in pauses
    ]


async def _new_record(kube: Kube, scope: Ref, is_paused: bool, reason: str) -> Pause:
    if len(reason) > LONGEST_REASON:
        raise StalledError("InvalidInput", f"A reason may have {LONGEST_REASON} characters at most. Shorten it.")
    plain = "".join(each if each.isprintable() else " " for each in reason).strip()
    by = (await kube.user_name() or "")[:512]
    return Pause(about=scope, is_paused=is_paused, at=datetime.now(UTC), by=by, reason=plain)


async def _store(kube: Kube, wanted: Pause) -> tuple[Pause, bool]:
    """The record that stands, and whether it is the new one. A resume keeps the ConfigMap, which names its actor."""
    location = Pause.location(wanted.about)
    for _ in range(_TRIES):
        stored = await kube.get(location)
        present = Pause.of_config_map(wanted.about, stored)
        if present and present.is_paused == wanted.is_paused:
            return present, False
        try:
            if stored:
                await marks.replace(kube, stored, stored | {"data": wanted.config_map_data()})
            else:
                await marks.create(kube, new_object(location, data=wanted.config_map_data()))
        except KubeApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
        else:
            return wanted, True
    raise UnavailableError("Conflict", f"Others keep changing {location}. Try again.")


async def _is_in_force(kube: Kube, record: Pause) -> bool:
    with suppress(StalledError):
        answer = PausesInForce.read(await kube.get(PausesInForce.location(CLUSTER)))
        return answer is not None and (Pause.location(record.about).name, record.at) in answer.seen.items()
    return False


async def _until_in_force(kube: Kube, record: Pause, seconds: float) -> None:
    renewed = await _lease_renewed(kube)
    if await _until(lambda: _is_in_force(kube, record), seconds):
        return
    is_down = renewed == await _lease_renewed(kube)
    cause = "the operator is not running" if is_down else "the operator cannot reach Redis or the object store"
    act, state = ("pause", "may still be spending") if record.is_paused else ("resume", "is still paused")
    message = f"The {act} is stored, but not in force, because {cause}. {subject_of(record.about)} {state}."
    raise UnavailableError("NotInForce", f"{message} It takes hold once that is mended. Run: omc doctor")


async def _lease_renewed(kube: Kube) -> object:
    with suppress(KubeApiError):
        return (await kube.get(_LEASE) or {}).get("spec", {}).get("renewTime")
    return None


async def _until_run(kube: Kube, ref: Ref, holds: Callable[[Json], bool], act: str, seconds: float) -> SwarmRun:
    raw: Json = {}

    async def is_done() -> bool:
        nonlocal raw
        raw = await _existing(kube, ref)
        return _phase(raw) in FINAL_PHASES or (SwarmRun.without_input(raw).is_current and holds(raw))

    is_in_force = await _until(is_done, seconds)
    run = SwarmRun.without_input(raw)
    if not is_in_force:
        cause = run.status.summary if run.is_current else "The operator has not answered, and may be down."
        raise UnavailableError("NotInForce", f"The {act} of {ref} is stored, but not in force. {cause}")
    return run


async def _existing(kube: Kube, ref: Ref) -> Json:
    if raw := ref.name and await kube.get(ref):
        return raw
    raise StalledError("NotFound", f"There is no {ref}. Run: omc swarm status -n {ref.namespace}")


def _phase(raw: Json) -> str | None:
    phase: str | None = raw.get("status", {}).get("phase")
    return phase


def _has_stopped(raw: Json) -> bool:
    status = Status.parse(raw.get("status", {}))
    ready = status.condition("Ready")
    return status.holds("Paused") and ready is not None and ready.reason == "Paused"


async def _until(holds: Callable[[], Awaitable[bool]], seconds: float) -> bool:
    began = time.monotonic()
    while not await holds():
        if (waited := time.monotonic() - began) > seconds:
            return False
        await asyncio.sleep(max(_LOOK_SECONDS, waited / 10))
    return True


@contextmanager
def _as_administrator() -> Iterator[None]:
    try:
        yield
    except KubeApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        message = f"Only an administrator, who may write ConfigMaps in {SYSTEM_NAMESPACE}, can pause or resume this."
        raise StalledError(
            "Forbidden", f"{message} For one run, use `omc swarm pause` or `omc swarm resume`."
        ) from None
