"""A VirtualKey's token, of which its Secret is the only copy. Any step can be repeated after a crash."""

import base64
import re
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from godotz.api import VirtualKey
from godotz.api.base import Ref
from godotz.api.names import API_VERSION, ISSUED_AT, MANAGED_BY, MANAGER, OVERLAP, OVERLAP_ENDS, ROTATE, ROTATED
from godotz.api.values import Json, is_duration, seconds, short_hash, timestamp
from godotz.clients.kube import new_object
from godotz.controllers.runtime import audit_events
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.keys import key_id
from godotz.errors import StalledError
from godotz.trust.hosts import secret_values

# A longer duration may end past the last date that there is.
_LONGEST_OVERLAP = timedelta(days=36_500)


@dataclass(frozen=True)
class Issued:
    token: str = field(repr=False)
    at: datetime
    is_rotation: bool
    """Then the token before it goes on working for a while."""
    request: str | None = None
    """The last one of `omc key rotate` that has been answered."""
    overlap: str | None = None
    """In place of the key's own, if a person has asked for this rotation."""
    is_confirmed: bool = False
    """Whether the Secret says that the gateways follow it."""


def overlap_ends(key: VirtualKey, issued: Issued) -> datetime | None:
    overlap = timedelta(seconds=seconds(issued.overlap or key.spec.rotation_overlap))
    return issued.at + min(overlap, _LONGEST_OVERLAP) if issued.is_rotation else None


def rotates_at(key: VirtualKey, issued: Issued) -> datetime | None:
    return issued.at + timedelta(seconds=max(seconds(key.spec.rotate_every), 1)) if key.spec.rotate_every else None


async def issue(key: VirtualKey, context: Context) -> Issued:
    # If the cache is behind, the creation below fails, and is tried again.
    is_there = context.objects.raw(Ref("Secret", key.namespace, key.name))
    stored = await context.objects.secret(key.namespace, key.name) if is_there else None
    if stored and stored["metadata"].get("labels", {}).get(MANAGED_BY) != MANAGER:
        message = f"Secret '{key.name}' exists and is not ours. Rename the VirtualKey, or delete that Secret."
        raise StalledError("SecretExists", message)
    issued = _found_in(stored, key) if stored else None
    # Spend is reported only once there is a token, and stays in the status while the key is not ready.
    is_lost = issued is None and (key.status.holds("Ready") or key.status.spent_usd is not None)
    now = datetime.now(UTC)
    request = key.metadata.annotations.get(ROTATE)
    is_asked = bool(issued and request and request != issued.request)
    if issued is None or is_asked or ((due := rotates_at(key, issued)) and due <= now):
        if issued:
            await audit_events.key_rotated(key, issued.at, is_asked, context)
        overlap = _duration_in(request) if is_asked else None
        issued = Issued(_prefix(key) + secrets.token_hex(24), now, issued is not None, request, overlap)
        await context.registry.offer(issued.token, key_id(key.metadata))  # it works before anybody can read it

    values = {"OPENAI_API_KEY": issued.token, "OPENAI_BASE_URL": f"{context.gateway_url}/v1"}
    values |= {"ANTHROPIC_API_KEY": issued.token, "ANTHROPIC_BASE_URL": context.gateway_url}
    data = {name: base64.b64encode(value.encode()).decode() for name, value in values.items()}
    if not stored or stored.get("data") != data:
        secret: Json = (stored or new_object(Ref("Secret", key.namespace, key.name))) | {"data": data}
        own = {ISSUED_AT: issued.at.isoformat(), ROTATED: str(issued.is_rotation).lower()}
        # The request is noted in the write that answers it, so no crash can make two rotations of it.
        annotations = secret["metadata"].get("annotations", {}) | own
        annotations |= {ROTATE: issued.request, OVERLAP: issued.overlap, OVERLAP_ENDS: None}
        secret["metadata"] |= {
            "ownerReferences": _owners(key),
            "annotations": {name: value for name, value in annotations.items() if value is not None},
        }
        await context.objects.written(context.kube.replace(secret) if stored else context.kube.create(secret))
    if is_lost:  # only the write has shown that the cache was not behind
        await audit_events.token_replaced(key, issued.at, context)
    return issued


async def confirm(key: VirtualKey, issued: Issued, context: Context) -> None:
    """`omc key rotate` waits for this, so that a token with no overlap is refused by the time that it returns."""
    if issued.request and not issued.is_confirmed:
        ends = overlap_ends(key, issued) or issued.at
        patch = {"metadata": {"annotations": {OVERLAP_ENDS: timestamp(ends)}}}
        await context.objects.written(context.kube.merge(Ref("Secret", key.namespace, key.name), patch))


def _prefix(key: VirtualKey) -> str:
    """It ties a token to its key, so a Secret that is copied from another key is issued anew."""
    return f"sk-godotz-{short_hash(key_id(key.metadata), 8)}-"


def _owners(key: VirtualKey) -> list[Json]:
    return [
        {"apiVersion": API_VERSION, "kind": "VirtualKey", "name": key.name, "uid": key.metadata.uid, "controller": True}
    ]


def _found_in(secret: Json, key: VirtualKey) -> Issued | None:
    metadata = secret["metadata"]
    token = secret_values(secret).get("OPENAI_API_KEY", b"").decode(errors="replace")
    if metadata.get("ownerReferences") != _owners(key) or not re.fullmatch(_prefix(key) + "[0-9a-f]{48}", token):
        return None
    annotations = metadata.get("annotations", {})
    try:
        at = datetime.fromisoformat(annotations[ISSUED_AT]).astimezone(UTC)
    except (KeyError, ValueError, OverflowError):
        at = datetime.max.replace(tzinfo=UTC)
    if at > datetime.now(UTC) + timedelta(minutes=5):
        at = datetime.fromisoformat(metadata["creationTimestamp"])
    asked = annotations.get(ROTATE), _duration_in(annotations.get(OVERLAP))
    return Issued(token, at, annotations.get(ROTATED) == "true", *asked, is_confirmed=OVERLAP_ENDS in annotations)


def _duration_in(text: str | None) -> str | None:
    first_word = (text or "").partition(" ")[0]
    return first_word if is_duration(first_word) else None
