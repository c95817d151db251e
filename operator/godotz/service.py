"""What the long-running processes share: logs, signals, metrics and a readiness port."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiohttp import web

Address = tuple[str, int]

_LOG_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"


def configure_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format=_LOG_FORMAT)
    logging.getLogger("godotz").setLevel(logging.INFO)
    logging.getLogger("temporalio.activity").addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """Temporal's SDK logs a traceback for an activity whose run has ended, or whose worker is stopping."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def serve_metrics(address: Address | None) -> None:
    import prometheus_client

    if address:
        prometheus_client.start_http_server(address[1], address[0])


@asynccontextmanager
async def listening(app: "web.Application", address: Address) -> AsyncIterator[int]:
    """Yields the port."""
    from aiohttp import web

    await (runner := web.AppRunner(app, access_log=None, shutdown_timeout=1)).setup()
    try:
        await web.TCPSite(runner, *address).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def run(serve: Callable[[asyncio.Event, asyncio.Event], Awaitable[None]], ready_address: Address | None) -> None:
    """Runs `serve(ready, stop)` until it returns. SIGTERM and SIGINT set `stop`."""

    async def main() -> None:
        ready, stop = asyncio.Event(), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)

        async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            asks_liveness = b" /health/liveness" in await reader.read(4096)
            status = "200 OK" if ready.is_set() or asks_liveness else "503 Service Unavailable"
            writer.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
            writer.close()

        if ready_address:
            await asyncio.start_server(answer, *ready_address)
        await serve(ready, stop)

    configure_logging()
    asyncio.run(main())
