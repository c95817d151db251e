"""The gate named `default` gives the ledger its quotas. Other controllers read the rest through `Policy`."""

from godotz.api import SecurityGate
from godotz.api.base import Metadata, Ref
from godotz.controllers.world import Controller, Ready, World
from godotz.gateway.ledger import Limit
from godotz.trust.records import GATE


async def reconcile(gate: SecurityGate, world: World) -> Ready:
    signed = f"Serial {gate.status.serial}, signed by {', '.join(gate.status.signers or ())}"
    if gate.ref != GATE:
        return Ready("NotInForce", f"{signed}, but only the gate named '{GATE.name}' is in force.")
    await publish_quotas(gate.metadata, world)
    await _withdraw_orphans(world)
    return Ready("Verified", f"{signed}.")


async def publish_quotas(_: Metadata, world: World) -> None:
    await world.registry.put_quotas({quota.namespace: Limit.of(quota.budget) for quota in world.policy.gate().quotas})


async def _withdraw_orphans(world: World) -> None:
    """What was orphaned before its kind needed a signature has no reconcile of its own to withdraw it."""
    for name in await world.registry.route_names() if world.policy.must_be_signed("ModelRoute") else ():
        if not world.objects.raw(Ref("ModelRoute", "", name)):
            await world.registry.put_route(name, None)
    for key_id in await world.registry.key_ids() if world.policy.must_be_signed("VirtualKey") else ():
        if not world.objects.raw(Ref("VirtualKey", *key_id.split("/"))):
            await world.registry.put_key(key_id, None)


CONTROLLER = Controller(SecurityGate, reconcile, withdraw=publish_quotas)
