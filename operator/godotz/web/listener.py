"""Runs the application on uvicorn, inside the command's own event loop."""

import asyncio
import os
import resource
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from godotz.common.process import Address
from godotz.errors import StalledError
from godotz.web.guards.streams import Streams

MOST_HEADER_BYTES = 128 * 2**10
_DRAIN_SECONDS = 10
# Longer than a load balancer keeps an idle connection, or it would send a request into one that is closing.
_IDLE_SECONDS = 620
_OPEN_FILES = 65_536


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.listens = asyncio.Event()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The command handles them."""
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.listens.set()


@asynccontextmanager
async def listening(app: ASGIApp, address: Address) -> AsyncIterator[int]:
    """Yields the port. Afterwards it ends the streams, and lets other requests finish."""
    _allow_many_connections()
    streams = Streams(app)
    config = uvicorn.Config(
        streams,
        http="h11",  # httptools has no limit on headers
        h11_max_incomplete_event_size=MOST_HEADER_BYTES,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,  # a path may be the secret one, and a query may hold an authorization code
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    server = _Server(config)
    with _bound(address) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        serving.add_done_callback(lambda _: server.listens.set())
        try:
            await server.listens.wait()
            if not server.started:
                raise StalledError("StartFailed", "The server did not start. The cause is above.")
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            streams.end_all()
            await serving


def _bound(address: Address) -> socket.socket:
    host, port = address
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise StalledError("CannotListen", f"Cannot listen on {host}:{port}: {why}. Choose another address.") from None
    # Connections inherit it. Without it, a small answer waits 40 ms for the client's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _allow_many_connections() -> None:
    """A shell's usual 1,024 files are fewer than the streams that one caller may have."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
