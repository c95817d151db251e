"""Checks a webhook's signature, in the forms of GitHub, Gitea, Forgejo, GitLab, Flux and Standard Webhooks."""

import base64
import hashlib
import hmac
import time
from collections.abc import Mapping

_PREFIXES = {
    "X-Hub-Signature-256": "sha256=",
    "X-Signature": "sha256=",
    "X-Gitea-Signature": "",
    "X-Forgejo-Signature": "",
}
_FRESH_SECONDS = 300


def message_id(headers: Mapping[str, str], body: bytes, token: bytes) -> str | None:
    """None unless it is signed. An id that the signature does not cover would let a replay pass for news."""
    if not token:
        return None
    if _is_standard(headers, body, token):
        return headers["webhook-id"]
    expected = {
        name: (prefix + hmac.digest(token, body, "sha256").hex()).encode() for name, prefix in _PREFIXES.items()
    }
    if any(_equals(headers.get(name, ""), value) for name, value in (expected | {"X-Gitlab-Token": token}).items()):
        return hashlib.sha256(body).hexdigest()
    return None


def _is_standard(headers: Mapping[str, str], body: bytes, token: bytes) -> bool:
    try:
        key = base64.b64decode(token.removeprefix(b"whsec_")) if token.startswith(b"whsec_") else token
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        is_fresh = abs(time.time() - int(headers["webhook-timestamp"])) <= _FRESH_SECONDS
        expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
        return bool(key) and is_fresh and any(_equals(each, expected) for each in headers["webhook-signature"].split())
    except (KeyError, ValueError, OverflowError):
        return False


def _equals(given: str, expected: bytes) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected)
