"""The gate named `default` gives the ledger its quotas. Other controllers read the rest through `Policy`."""

from godotz.api import SecurityGate
from godotz.api.base import Metadata
from godotz.controllers.world import Controller, Ready, World
from godotz.gateway.ledger import Limit
from godotz.trust.records import GATE


async def reconcile(gate: SecurityGate, world: World) -> Ready:
    signed = f"Serial {gate.status.serial}, signed by {', '.join(gate.status.signers or ())}"
    if gate.ref != GATE:
        return Ready("NotInForce", f"{signed}, but only the gate named '{GATE.name}' is in force.")
    await publish_quotas(gate.metadata, world)
    return Ready("Verified", f"{signed}.")


async def publish_quotas(_: Metadata, world: World) -> None:
    await world.registry.put_quotas({quota.namespace: Limit.of(quota.budget) for quota in world.policy.gate().quotas})


CONTROLLER = Controller(SecurityGate, reconcile, withdraw=publish_quotas)
