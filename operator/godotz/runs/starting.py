"""Starts and retries runs for a caller who may ask twice, and whose input is checked before a run is made."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator
from http import HTTPStatus
from itertools import islice
from typing import NamedTuple

import rfc8785

from godotz.api import Swarm, SwarmRun
from godotz.api.base import Ref
from godotz.api.findings import FieldPath, Finding
from godotz.api.names import REQUEST_DIGEST
from godotz.api.swarm import SwarmSpec
from godotz.api.values import Json, digest, short_hash
from godotz.clients.kube import Kube, KubeApiError
from godotz.errors import StalledError
from godotz.runs import commands
from godotz.swarm.spec import input_schema
from godotz.swarm.spec.input_schema import InvalidInputError

# etcd takes 1.5 MiB for the whole SwarmRun, with its status.
LARGEST_INPUT = 1_400_000
DEEPEST_INPUT = 64
_MOST_FINDINGS = 20
_TRIES = 3


class Started(NamedTuple):
    run: SwarmRun
    is_new: bool
    """False if an earlier request with the same key has made it."""


class KeyReusedError(InvalidInputError):
    def __init__(self, message: str) -> None:
        super().__init__(message, [Finding(("Idempotency-Key",), "IdempotencyKeyReused", message)])
        self.reason = "IdempotencyKeyReused"


async def start(
    kube: Kube,
    swarm: Ref,
    run_input: Json,
    *,
    key: str | None = None,
    ttl: int | None = None,
    labels: dict[str, str] | None = None,
    annotations: dict[str, str] | None = None,
) -> Started:
    """Raises `InvalidInputError`, which may be a `KeyReusedError`, and `StalledError` as NotFound."""
    await asyncio.to_thread(_check_storable, run_input)
    spec: Json = {"swarm": swarm.name} | ({"input": run_input} if run_input else {})
    spec |= {} if ttl is None else {"ttlSecondsAfterFinished": ttl}

    async def checked() -> Json:
        if declared := await _declared(kube, swarm):
            await asyncio.to_thread(input_schema.completed, declared, run_input)
        manifest = commands.manifest_of(spec, swarm.namespace)
        manifest["metadata"] |= {"labels": labels or {}, "annotations": annotations or {}}
        return manifest

    return await _once(kube, swarm, key, spec, checked)


async def retry(
    kube: Kube, earlier: SwarmRun, budget: Json, *, key: str | None = None, ttl: int | None = None
) -> Started:
    swarm = Ref("Swarm", earlier.namespace, earlier.spec.swarm)
    request = {"retryOf": earlier.name, "budget": budget, "ttl": ttl}
    return await _once(kube, swarm, key, request, lambda: commands.retry_manifest(kube, earlier, budget, ttl))


async def name_for_key(kube: Kube, swarm: Ref, key: str) -> str:
    """Each user has keys of their own, so that two programs that both count from 1 do not meet."""
    scope = [await kube.user_name(), swarm.name, key.encode(errors="backslashreplace").hex()]
    return f"{swarm.name[:46].rstrip('.-')}-{short_hash(scope, 16)}"


def checkable_spec(raw: Json | None) -> SwarmSpec | None:
    """None leaves the check of an input to the operator, which also says what is wrong with the Swarm."""
    try:
        spec = Swarm.parse(raw).spec if raw else None
    except ValueError:
        return None
    return None if spec and any(input_schema.findings(spec)) else spec


async def _once(
    kube: Kube, swarm: Ref, key: str | None, request: Json, prepare: Callable[[], Awaitable[Json]]
) -> Started:
    """The key gives the run's name, and the API server lets only one request create that."""
    if key is None:
        return Started(await commands.start(kube, await prepare()), True)
    ref = Ref("SwarmRun", swarm.namespace, await name_for_key(kube, swarm, key))
    asked = digest(request)
    for _ in range(_TRIES):
        # First, since a repeat must get its run even if the Swarm has changed meanwhile.
        if earlier := await kube.get(ref):
            return Started(_if_same(commands.whole_run(earlier), asked), False)
        manifest = await prepare()
        metadata = manifest["metadata"]
        del metadata["generateName"]
        metadata |= {"name": ref.name, "annotations": metadata.get("annotations", {}) | {REQUEST_DIGEST: asked}}
        try:
            return Started(await commands.start(kube, manifest), True)
        except KubeApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
    raise StalledError("Conflict", f"Somebody keeps creating and deleting {ref}. Try again.")


def _if_same(run: SwarmRun, asked: str) -> SwarmRun:
    if run.metadata.annotations.get(REQUEST_DIGEST) != asked:
        message = f"This idempotency key has started {run.name} with another request. Use a new key for a new run."
        raise KeyReusedError(message)
    return run


async def _declared(kube: Kube, swarm: Ref) -> SwarmSpec | None:
    try:
        raw = await kube.get(swarm)
    except KubeApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return None  # who may start runs need not be allowed to read Swarms
    if raw is None:
        raise StalledError("NotFound", f"There is no {swarm}. Apply it, or check its name and namespace.")
    return await asyncio.to_thread(checkable_spec, raw)


def _check_storable(run_input: Json) -> None:
    if findings := list(islice(_unstorable(run_input, ("input",)), _MOST_FINDINGS)):
        raise InvalidInputError.of(*findings)
    size = len(json.dumps(run_input, ensure_ascii=False).encode())
    if size > LARGEST_INPUT:
        message = f"has {size:,} bytes, and a run can carry {LARGEST_INPUT:,}; shrink it, or put it in the workspace"
        raise InvalidInputError.at(("input",), message)


def _unstorable(value: object, path: FieldPath) -> Iterator[Finding]:
    if len(path) > DEEPEST_INPUT:
        yield Finding(path[:2], "InvalidInput", f"is nested more than {DEEPEST_INPUT} deep; flatten it")
    elif isinstance(value, dict) and not all(map(_is_exact, value)):
        yield Finding(path, "InvalidInput", "has a key that is not valid Unicode")
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unstorable(item, (*path, name))
    elif not _is_exact(value):
        is_text = isinstance(value, str)
        why = "is not valid Unicode" if is_text else "is a number that JSON cannot carry exactly; put it in quotes"
        yield Finding(path, "InvalidInput", why)


def _is_exact(scalar: object) -> bool:
    try:
        rfc8785.dumps(scalar)  # type: ignore[arg-type]
    except rfc8785.CanonicalizationError:
        return False
    return True
