"""What the ledger must know before a key may spend: the key's id, the pauses, and what the gate allows it."""

from godotz.api.base import Metadata
from godotz.controllers.runtime.context import Context
from godotz.ledger.ledger import Limit


def key_id(metadata: Metadata) -> str:
    return f"{metadata.namespace}/{metadata.name}"


async def publish_gate(_: Metadata, context: Context) -> None:
    await context.pauses.restore_for_gateways()
    gate = context.policy.gate()
    quotas = {quota.namespace: Limit.of(quota.budget) for quota in gate.quotas}
    await context.registry.put_quotas(quotas, Limit.of(gate.default_quota) if gate.default_quota else None)
    await context.registry.put_provider_tools(gate.provider_tools)
