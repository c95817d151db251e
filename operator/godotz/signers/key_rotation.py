"""Asks the operator for a VirtualKey's next token.

The request is an annotation, which is not signed and which a GitSource leaves alone. The Secret has the answer.
"""

import asyncio
import secrets

from godotz.api import VirtualKey
from godotz.api.base import Ref
from godotz.api.names import OVERLAP_ENDS, ROTATE
from godotz.api.values import is_duration
from godotz.audit import marks
from godotz.clients.kube import Kube
from godotz.errors import StalledError, UnavailableError, suggest

_POLL_SECONDS = 0.1
_ANSWER_SECONDS = 30


async def rotate(kube: Kube, namespace: str, name: str, overlap: str | None = None) -> str:
    """Returns the time until which the old token works, once the gateways follow that."""
    overlap = "0s" if overlap == "0" else overlap
    if overlap is not None and not is_duration(overlap):
        raise StalledError("InvalidInput", f"The overlap {overlap!r} is not a duration. Write one such as 10m, or 0.")
    key = await _key(kube, Ref("VirtualKey", namespace, name))
    ref = Ref("Secret", namespace, name)
    secret = await kube.get(ref)
    owners = secret["metadata"].get("ownerReferences", ()) if secret else ()
    if not any(owner["uid"] == key.metadata.uid for owner in owners):
        raise StalledError("NotIssued", f"{key.ref} has no token to rotate yet. {key.status.summary}")
    request = f"{overlap or key.spec.rotation_overlap} {secrets.token_hex(8)}"
    await marks.merge(kube, key.ref, {"metadata": {"annotations": {ROTATE: request}}})
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            while secret := await kube.get(ref):
                annotations = secret["metadata"].get("annotations", {})
                if annotations.get(ROTATE) == request and OVERLAP_ENDS in annotations:
                    return str(annotations[OVERLAP_ENDS])
                if (await _key(kube, key.ref)).metadata.annotations.get(ROTATE) != request:
                    raise StalledError("Conflict", f"Someone else is rotating {key.ref} too. Run this again.")
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        raise UnavailableError(
            "NoOperator",
            f"The operator has not confirmed the rotation of {key.ref}, so the old token may still work. The request "
            f"stays, and is carried out when the operator can. See: kubectl -n {namespace} get virtualkey {name}",
        ) from None
    raise StalledError("NotFound", f"{ref} was deleted meanwhile. If its key still exists, that gets a new token.")


async def _key(kube: Kube, ref: Ref) -> VirtualKey:
    if raw := await kube.get(ref):
        return VirtualKey.parse(raw)
    names = [Ref.of(each).name for each in await kube.list(ref.kind, ref.namespace)]
    hint = suggest(ref.name, names, "`kubectl get virtualkeys` lists them.")
    raise StalledError("NotFound", f"There is no {ref}; {hint}")
