"""Limits on a request's body, applied before anything parses it."""

import asyncio
from itertools import accumulate

from starlette.requests import Request
from starlette.types import Message, Receive

from godotz.web.errors import RequestError

MOST_BYTES = 4 * 2**20
MOST_BYTES_BEFORE_SIGN_IN = 64 * 2**10
MOST_DEPTH = 100
_SECONDS = 60
_STEPS = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_ALL_BUT_BRACKETS = bytes(set(range(256)) - _STEPS.keys())


async def checked_body(request: Request, most_bytes: int) -> Receive:
    """Reads it, and returns what gives it to the application."""
    too_large = RequestError(413, "TooLarge", f"The request's body is over {most_bytes:,} bytes. Send less.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most_bytes:
                    raise too_large
    except TimeoutError:
        raise RequestError(408, "Timeout", f"The request's body did not arrive within {_SECONDS} seconds.") from None
    if _is_too_deep(body):
        why = f"It nests more than {MOST_DEPTH} levels deep. Flatten it."
        raise RequestError(400, "TooDeep", f"body: {why}", {"body": why})
    pending = [{"type": "http.request", "body": bytes(body), "more_body": False}]

    async def receive() -> Message:
        return pending.pop() if pending else await request.receive()

    return receive


def _is_too_deep(json_text: bytearray) -> bool:
    without_escapes = json_text.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside_strings = b"".join(bytes(without_escapes).split(b'"')[::2])
    brackets = outside_strings.translate(None, _ALL_BUT_BRACKETS)
    return max(accumulate(map(_STEPS.__getitem__, brackets)), default=0) > MOST_DEPTH
