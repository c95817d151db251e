"""NATS JetStream: life-cycle events out, as CloudEvents, and triggers in."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from godotz.api.values import Json
from godotz.audit.entries import Entry
from godotz.errors import StalledError, UnavailableError

if TYPE_CHECKING:
    from nats.aio.client import Client, RawCredentials
    from nats.js import JetStreamContext

EVENTS = "godotz.events"
TRIGGERS = "godotz.triggers"
_KEPT_SECONDS = 7 * 86400
_REQUEST_SECONDS = 5
_SIZE_REQUIRED = 10113
_STREAM_BYTES = 128 * 2**20
_NOT_LIFE_CYCLE = ("model", "tool", "message", "result")


def url() -> str | None:
    return os.environ.get("NATS_URL") or None


@asynccontextmanager
async def connected() -> AsyncIterator["Client"]:
    """Whatever NATS refuses meanwhile is raised as `UnavailableError`, in the server's words."""
    import nats

    denial = None

    async def note(error: Exception) -> None:
        """NATS reports a missing permission here, and the request itself only times out."""
        nonlocal denial
        denial = error if "permissions violation" in str(error).lower() else denial

    options: Json = {"allow_reconnect": False, "max_reconnect_attempts": 1, "reconnect_time_wait": 0}
    try:
        async with await nats.connect(url() or "", error_cb=note, user_credentials=_credentials(), **options) as client:
            yield client
    except (nats.errors.Error, OSError) as error:
        raise UnavailableError("NatsUnavailable", explained(denial or error)) from None


def _credentials() -> "RawCredentials | None":
    """Read here, since the client would read on for ever in a file that lacks a part, and takes CR for content."""
    from nats.aio.client import RawCredentials

    path = os.environ.get("NATS_CREDS")
    if not path:
        return None
    try:
        text = Path(path).read_text("utf-8", errors="replace")
    except OSError as error:  # without the value, which may be the credentials themselves
        message = f"NATS_CREDS must be the path of a file, and that cannot be read: {error.strerror}."
        raise StalledError("NotConfigured", message) from None
    if not all(part in text for part in ("BEGIN NATS USER JWT", "BEGIN USER NKEY SEED")):
        message = f"NATS_CREDS: {path} lacks a user's JWT or seed. Use the file that `nsc generate creds` writes."
        raise StalledError("NotConfigured", message)
    return RawCredentials("".join(f"{line.strip()}\n" for line in text.splitlines() if line.strip()))


def explained(error: Exception) -> str:
    from nats.errors import Error, NoRespondersError
    from nats.js.errors import APIError

    if isinstance(error, APIError) and error.description:
        return f"NATS refused: {error.description}."
    if isinstance(error, APIError | NoRespondersError):
        return "NATS has no JetStream that answers. Enable it on the server, and for the account."
    said = str(error).removeprefix("nats: ").strip("'") or type(error).__name__
    if "authorization" in said.lower() or "authentication" in said.lower():
        return f"NATS refused: {said}. Check the credentials in NATS_URL or NATS_CREDS."
    return f"NATS refused: {said}." if type(error) is Error else f"NATS did not answer ({said})."


async def streams_for(client: "Client", prefix: str) -> list[str]:
    """The streams that have subjects below the prefix, such as one for each team. It makes one if there is none."""
    from nats.js.errors import APIError

    names: list[str] = []
    while True:
        # The client's own method gives only the first.
        question = json.dumps({"subject": f"{prefix}.>", "offset": len(names)}).encode()
        answer = json.loads((await client.request("$JS.API.STREAM.NAMES", question, timeout=_REQUEST_SECONDS)).data)
        if "error" in answer:
            APIError.from_error(answer["error"])  # which raises it
        names += answer["streams"] or ()
        if not answer["streams"] or len(names) >= answer["total"]:
            return names or [await _add_stream(client.jetstream(), prefix)]


async def _add_stream(jetstream: "JetStreamContext", prefix: str) -> str:
    from nats.js.errors import APIError

    name = prefix.upper().replace(".", "_")
    # A stream drops a repeated id whatever its subject, so one team's trigger could swallow another's.
    window = 0.1 if prefix == TRIGGERS else 120
    config: Json = {"name": name, "subjects": [f"{prefix}.>"], "max_age": _KEPT_SECONDS, "duplicate_window": window}
    try:
        await jetstream.add_stream(**config)
    except APIError as error:
        if error.err_code != _SIZE_REQUIRED:
            raise
        # Only where it must, since a size is reserved at once, and a full stream drops its oldest messages.
        await jetstream.add_stream(**config, max_bytes=_STREAM_BYTES)
    return name


async def publish(jetstream: "JetStreamContext", entry: Entry) -> None:
    from nats.js.errors import NoStreamResponseError

    event = entry.event
    if event.kind in _NOT_LIFE_CYCLE:
        return
    data = {"namespace": event.namespace, "actor": event.actor, "seconds": event.seconds, **event.details}
    cloud_event = {
        "specversion": "1.0",
        "id": event.id,
        "source": f"/godotz/{event.namespace}".rstrip("/"),
        "type": f"ai.godotz.{event.kind}.{event.outcome}.v1",
        "subject": event.subject,
        "time": event.at.isoformat(),
        "sequence": f"{entry.seq:020}",
        "datacontenttype": "application/json",
        "data": data,
    }
    subject = f"{EVENTS}.{event.namespace or '_cluster'}.{event.kind}.{event.outcome}"
    headers = {"Nats-Msg-Id": event.id, "Content-Type": "application/cloudevents+json"}
    try:
        await jetstream.publish(subject, json.dumps(cloud_event).encode(), headers=headers)
    except NoStreamResponseError:
        message = f"No stream takes {subject}, so later events wait too. Make streams that cover all of {EVENTS}.>"
        raise UnavailableError("NatsUnavailable", message) from None
