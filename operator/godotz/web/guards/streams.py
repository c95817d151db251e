"""Ends event streams when the server stops, so that their clients reconnect to another replica."""

import anyio
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Streams:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._open: set[anyio.CancelScope] = set()
        self._is_ending = False

    def end_all(self) -> None:
        """Other requests are left to finish."""
        self._is_ending = True
        for stream in self._open:
            stream.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = anyio.CancelScope()

        async def noting_streams(message: Message) -> None:
            await send(message)
            if message["type"] == "http.response.start" and _is_stream(message):
                self._open.add(request)
                if self._is_ending:
                    request.cancel()
            elif not message.get("more_body"):
                self._open.discard(request)

        try:
            with request:
                await self._app(scope, receive, noting_streams)
            if request in self._open:
                await send({"type": "http.response.body"})
        finally:
            self._open.discard(request)


def _is_stream(start: Message) -> bool:
    return Headers(raw=list(start.get("headers", []))).get("content-type", "").startswith("text/event-stream")
