"""What the long-running processes share: logs, signals and a readiness port."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable

_LOG_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"


def configure_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format=_LOG_FORMAT)
    logging.getLogger("godotz").setLevel(logging.INFO)
    logging.getLogger("temporalio.activity").addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """Temporal's SDK logs a traceback for an activity whose run has ended, or whose worker is stopping."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def run(
    serve: Callable[[asyncio.Event, asyncio.Event], Awaitable[None]], ready_address: tuple[str, int] | None
) -> None:
    """Runs `serve(ready, stop)` until it returns. SIGTERM and SIGINT set `stop`."""

    async def main() -> None:
        ready, stop = asyncio.Event(), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)

        async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            await reader.read(4096)
            status = "200 OK" if ready.is_set() else "503 Service Unavailable"
            writer.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
            writer.close()

        if ready_address:
            await asyncio.start_server(answer, *ready_address)
        await serve(ready, stop)

    configure_logging()
    asyncio.run(main())
