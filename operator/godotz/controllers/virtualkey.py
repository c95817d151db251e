"""A VirtualKey becomes a Secret with a token, the token's hash in Redis, and its spend in status."""

import base64
import re
import secrets
from datetime import UTC, datetime

from godotz.api import VirtualKey
from godotz.api.base import Metadata, Ref
from godotz.api.names import API_VERSION, MANAGED_BY, MANAGER
from godotz.api.values import dollars, short_hash, timestamp
from godotz.controllers.securitygate import publish_quotas
from godotz.controllers.world import Controller, Ready, World
from godotz.errors import Refusal
from godotz.gateway.ledger import Limit
from godotz.gateway.periods import period_end
from godotz.gateway.prices import to_usd
from godotz.gateway.registry import Key, hash_token
from godotz.kube import new_object
from godotz.trust.hosts import secret_values

# A reservation that a dead gateway left behind turns into spend without anyone announcing it.
_OPEN_HOLDS_RECHECK_SECONDS = 10


def key_id(metadata: Metadata) -> str:
    return f"{metadata.namespace}/{metadata.name}"


async def reconcile(key: VirtualKey, world: World) -> Ready:
    # The Secret comes first: a crash in between leaves a token that works after the next reconcile.
    token = await _issue_token(key, world)
    registered = Key(
        id=key_id(key.metadata),
        token_hash=hash_token(token),
        limit=Limit.of(key.spec.budget),
        models=key.spec.models,
        suspended=key.spec.suspend,
    )
    await publish_quotas(key.metadata, world)  # no key works before its quota does, even with the gate deleted
    await world.registry.put_key(registered.id, registered)
    await _report_spend(key, registered, world)
    if key.spec.suspend:
        return Ready("Suspended", "The gateway refuses this key. Clear spec.suspend to use it.")
    return Ready("Issued", f"The key is in Secret '{key.name}'.")


async def withdraw(metadata: Metadata, world: World) -> None:
    """The spend stays in the ledger, and the Secret goes with its owner."""
    await world.registry.put_key(key_id(metadata), None)


async def _issue_token(key: VirtualKey, world: World) -> str:
    stored = await world.objects.secret(key.namespace, key.name)
    metadata = stored["metadata"] if stored else {}
    if stored and metadata.get("labels", {}).get(MANAGED_BY) != MANAGER:
        await withdraw(key.metadata, world)
        raise Refusal(
            "SecretExists", f"Secret '{key.name}' exists and is not ours. Rename the VirtualKey, or delete that Secret."
        )

    # The prefix ties a token to its key, so a Secret copied from another key is issued anew.
    prefix = f"sk-godotz-{short_hash(key_id(key.metadata), 8)}-"
    token = secret_values(stored or {}).get("OPENAI_API_KEY", b"").decode(errors="replace")
    owners = [
        {"apiVersion": API_VERSION, "kind": "VirtualKey", "name": key.name, "uid": key.metadata.uid, "controller": True}
    ]
    is_ours = metadata.get("ownerReferences") == owners
    if not (is_ours and re.fullmatch(prefix + "[0-9a-f]{48}", token)):
        token = prefix + secrets.token_hex(24)

    values = {"OPENAI_API_KEY": token, "OPENAI_BASE_URL": f"{world.gateway_url}/v1"}
    data = {name: base64.b64encode(value.encode()).decode() for name, value in values.items()}
    if not (stored and is_ours and stored.get("data") == data):
        secret = stored or new_object(Ref("Secret", key.namespace, key.name))
        secret["data"], secret["metadata"]["ownerReferences"] = data, owners
        await world.objects.written(world.kube.replace(secret) if stored else world.kube.create(secret))
    return token


async def _report_spend(key: VirtualKey, registered: Key, world: World) -> None:
    balance, status, period = await world.ledger.balance(registered.account), key.status, key.spec.budget.period
    status.spent_usd = to_usd(balance.settled)
    status.remaining_usd = to_usd(max(registered.limit.ceiling - balance.settled, 0))
    status.resets_at = None
    if period:
        resets_at = period_end(period, datetime.now(UTC))
        status.resets_at = timestamp(resets_at)
        world.recheck_at(resets_at)
    if balance.held:
        world.recheck_in(_OPEN_HOLDS_RECHECK_SECONDS)
    if status.remaining_usd:
        status.clear_condition("BudgetExhausted")
    else:
        message = f"All of {dollars(key.spec.budget.usd)} is spent. Raise spec.budget.usd to go on."
        status.set_condition("BudgetExhausted", True, "BudgetExhausted", message)


CONTROLLER = Controller(VirtualKey, reconcile, withdraw=withdraw, finalize=withdraw)
