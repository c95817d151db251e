"""`omc worker`: runs workflows and activities. It holds no Kubernetes, Redis or provider credentials."""

import asyncio
import logging
from datetime import timedelta

import aiohttp
from temporalio.client import Client
from temporalio.worker import Worker

from godotz.errors import Unavailable
from godotz.settings import Setting, temporal_namespace
from godotz.swarm import protocol
from godotz.swarm.activities import Activities
from godotz.swarm.store import Store
from godotz.swarm.workflow import SwarmWorkflow
from godotz.trust.seal import Seal


def _is_news(record: logging.LogRecord) -> bool:
    """The SDK logs a traceback for an activity whose run has ended, or whose worker is stopping."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


async def serve(slots: int, ready: asyncio.Event, stop: asyncio.Event) -> None:
    logging.getLogger("temporalio.activity").addFilter(_is_news)
    store, seal = Store(Setting.STORE_URL.require()), Seal.from_file(Setting.SEAL_KEY_FILE.require())
    gateway_url, address = Setting.GATEWAY_URL.require(), Setting.TEMPORAL_ADDRESS.require()
    try:
        client = await Client.connect(address, namespace=temporal_namespace())
    except RuntimeError:
        raise Unavailable("TemporalUnavailable", f"Temporal at {address} did not answer.") from None
    unlimited = aiohttp.ClientTimeout(sock_connect=5)
    async with aiohttp.ClientSession(timeout=unlimited, connector=aiohttp.TCPConnector(limit=0)) as session:
        activities = Activities(store, seal, session, gateway_url)
        async with Worker(
            client,
            task_queue=protocol.TASK_QUEUE,
            workflows=[SwarmWorkflow],
            activities=[activities.read_outline, activities.call_model],
            max_concurrent_activities=slots,
            # A dead worker's runs wait this long before another takes them.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
            # A cancellation arrives with the answer to a heartbeat.
            max_heartbeat_throttle_interval=timedelta(seconds=1),
        ):
            ready.set()
            await stop.wait()
