"""How each agent of a Swarm has done lately, for a planner that chooses among them."""

import asyncio
import logging

from godotz.audit.results import agent_records
from godotz.controllers.runtime.context import Context
from godotz.errors import GodotzError
from godotz.memory import incarnations

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 1


async def records_of(namespace: str, swarm: str, context: Context) -> dict[str, tuple[int, int]]:
    """Each agent's accepted and tried tasks. No run waits or fails for want of them, so there may be none."""
    trail = context.audit.trail
    if trail is None:
        return {}
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            since = (await incarnations.resolve(context.kube, context.store, namespace)).audit_since
            return await asyncio.to_thread(agent_records, trail.engine, namespace, swarm, since)
    except (GodotzError, TimeoutError) as error:
        log.info("A run of %s/%s starts without its agents' records: %r", namespace, swarm, error)
        return {}
