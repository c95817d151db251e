"""The gate named `default` gives the gateways its quotas, provider tools and prices. `Policy` has the rest."""

from godotz.api import SecurityGate
from godotz.api.base import Ref
from godotz.controllers.runtime.context import Context, Controller, Ready
from godotz.controllers.shared.keys import publish_gate
from godotz.errors import UnavailableError
from godotz.trust.records import GATE

_PRICES_RETRY_SECONDS = 300


async def reconcile(gate: SecurityGate, context: Context) -> Ready:
    signed = f"Serial {gate.status.serial}, signed by {', '.join(gate.status.signers or ())}"
    if gate.ref != GATE:
        return Ready("NotInForce", f"{signed}, but only the gate named '{GATE.name}' is in force.")
    await publish_gate(gate.metadata, context)
    await _withdraw_orphans(context)
    await _refresh_prices(gate, context)
    return Ready("Verified", f"{signed}.")


async def _refresh_prices(gate: SecurityGate, context: Context) -> None:
    before = await context.prices.litellm(gate.spec.prices)
    try:
        if gate.spec.prices:
            context.recheck_at(await context.prices.refresh(gate.spec.prices))
        gate.status.clear_condition("PricesStale")
    except UnavailableError as error:
        gate.status.set_condition("PricesStale", True, error.reason, f"{error.message} The last list stays in use.")
        context.recheck_in(_PRICES_RETRY_SECONDS)
    if await context.prices.litellm(gate.spec.prices) is not before:
        for raw in context.objects.peek_all("ModelRoute"):
            context.wake(Ref.of(raw))


async def _withdraw_orphans(context: Context) -> None:
    """What was orphaned before its kind needed a signature has no reconcile of its own to withdraw it."""
    for name in await _routes_that_need_an_object(context):
        if not context.objects.raw(Ref("ModelRoute", "", name)):
            await context.registry.put_route(name, None)
    for key_id in await context.registry.key_ids() if context.policy.must_be_signed("VirtualKey") else ():
        if not context.objects.raw(Ref("VirtualKey", *key_id.split("/"))):
            await context.registry.put_key(key_id, None)


async def _routes_that_need_an_object(context: Context) -> list[str]:
    """Those with the gateway's identity always do, or the gate could not take it back."""
    if context.policy.must_be_signed("ModelRoute"):
        return await context.registry.route_names()
    return [route.name for route in (await context.registry.catalog()).routes if route.uses_own_identity]


CONTROLLER = Controller(SecurityGate, reconcile, withdraw=publish_gate)
