"""A VirtualKey becomes a Secret with a token, the token's hash in Redis, and its spend in status."""

from datetime import UTC, datetime

from godotz.api import VirtualKey
from godotz.api.base import Metadata, Ref
from godotz.api.values import dollars, timestamp
from godotz.api.virtualkey import QuotaStatus, SpendLine
from godotz.controllers.runtime.context import Context, Controller, Ready
from godotz.controllers.shared.budgets import LOW_PERCENT, use_of_key, use_of_quota
from godotz.controllers.shared.keys import key_id, publish_gate
from godotz.controllers.shared.runs import offer_outputs
from godotz.controllers.virtualkey import key_tokens
from godotz.errors import StalledError, WaitingError
from godotz.ledger.callers import Key
from godotz.ledger.checkpoints import LEDGER, Checkpoint
from godotz.routing.prices import to_usd
from godotz.trust.records import GATE

# A reservation that a dead gateway left behind turns into spend some time before anyone announces it.
_OPEN_RESERVATIONS_RECHECK_SECONDS = 10
# Nobody announces that the note of a removed tool has expired.
_REMOVED_TOOLS_RECHECK_SECONDS = 3600
_MOST_LINES = 100


async def reconcile(key: VirtualKey, context: Context) -> Ready:
    await publish_gate(key.metadata, context)  # no key works before its quota does, even with the gate deleted
    namespace = context.objects.raw(Ref("Namespace", "", key.namespace))
    # Kubernetes takes its time to empty a deleted namespace, and the key's runs would go on spending.
    if namespace and namespace["metadata"].get("deletionTimestamp"):
        await withdraw(key.metadata, context)
        return Ready("Suspended", f"The gateway refuses this key, since namespace '{key.namespace}' is being deleted.")
    try:
        issued = await key_tokens.issue(key, context)
    except StalledError:
        await withdraw(key.metadata, context)
        raise
    registered = Key.of(key_id(key.metadata), key.spec, issued.token)
    await context.registry.put_key(registered.id, registered, key_tokens.overlap_ends(key, issued))
    await key_tokens.confirm(key, issued, context)
    if rotates_at := key_tokens.rotates_at(key, issued):
        context.recheck_at(rotates_at)
    key.status.rotates_at = timestamp(rotates_at) if rotates_at else None
    await _require_open_ledger(context)
    await _report_spend(key, registered, context)
    await _report_removed_tools(key, context)
    await offer_outputs(key.namespace, context, check_address=False)  # for `omc spend --since`, also with no run
    if key.spec.suspend:
        return Ready("Suspended", "The gateway refuses this key. Clear spec.suspend to use it.")
    return Ready("Issued", f"The key is in Secret '{key.name}'.")


async def withdraw(metadata: Metadata, context: Context) -> None:
    """The spend stays in the ledger, and the Secret goes with its owner."""
    await context.registry.put_key(key_id(metadata), None)


async def _require_open_ledger(context: Context) -> None:
    if await context.ledger_state.serial() is not None:
        return
    checkpoint = context.objects.state(Checkpoint, LEDGER)
    if checkpoint is None or checkpoint.is_accepted:
        raise WaitingError("LedgerUnavailable", "The ledger is being opened.")
    raise StalledError(
        "LedgerLost",
        f"Redis has lost the ledger, so all keys are closed. To go on from the checkpoint of "
        f"{timestamp(checkpoint.taken_at)}, an administrator runs: omc ledger accept",
    )


async def _report_spend(key: VirtualKey, registered: Key, context: Context) -> None:
    status = key.status
    use = await use_of_key(registered.id, key.spec.budget, context.ledger)
    status.budget = key.spec.budget
    status.spent_usd = use.spent_usd
    status.remaining_usd = status.budget_remaining_usd = use.remaining_usd
    status.resets_at = use.resets_at
    await _report_quota(key, context)
    status.cache_hit_rate = await context.ledger.hit_rate(key.ref)
    status.spend = await _spend_lines(registered, datetime.now(UTC), context) if use.spent_usd else None
    if use.ends:
        context.recheck_at(use.ends)
    if use.balance.held:
        context.recheck_in(_OPEN_RESERVATIONS_RECHECK_SECONDS)

    budget = dollars(key.spec.budget.usd)
    _warn(key, "BudgetLow", use.has_reached(LOW_PERCENT), f"{LOW_PERCENT}% of {budget} is spent.")
    message = f"Too little of {budget} is left for a request. Raise spec.budget.usd."
    _warn(key, "BudgetExhausted", use.is_exhausted, message)


async def _report_quota(key: VirtualKey, context: Context) -> None:
    status = key.status
    gate = context.policy.gate()
    quota = gate.quota_of(key.namespace)
    if quota is None:
        status.quota = None
        status.clear_condition("QuotaLow")
        status.clear_condition("QuotaExhausted")
        return
    use = await use_of_quota(key.namespace, quota, context.ledger)
    status.quota = QuotaStatus(
        usd=quota.usd,
        period=quota.period,
        is_default=all(each.namespace != key.namespace for each in gate.quotas),
        spent_usd=use.spent_usd,
        remaining_usd=use.remaining_usd,
        resets_at=use.resets_at,
    )
    status.remaining_usd = min(status.budget_remaining_usd or 0, use.remaining_usd)
    if use.ends:
        context.recheck_at(use.ends)

    whose = f"the {dollars(quota.usd)} quota of namespace '{key.namespace}'"
    remedy = f"An administrator can raise it in spec.quotas of {GATE}."
    _warn(key, "QuotaLow", use.has_reached(LOW_PERCENT), f"{LOW_PERCENT}% of {whose} is spent. {remedy}")
    _warn(key, "QuotaExhausted", use.is_exhausted, f"Too little of {whose} is left for a request. {remedy}")


def _warn(key: VirtualKey, type_: str, holds: bool, message: str) -> None:
    if holds:
        key.status.set_condition(type_, True, type_, message)
    else:
        key.status.clear_condition(type_)


async def _report_removed_tools(key: VirtualKey, context: Context) -> None:
    names = await context.registry.removed_tools(key_id(key.metadata))
    if not names:
        key.status.clear_condition("ToolRemoved")
        return
    context.recheck_in(_REMOVED_TOOLS_RECHECK_SECONDS)
    permitted = context.policy.gate().provider_tools
    message = f"The gateway takes these provider's tools out of this key's requests: {', '.join(names)}."
    if forbidden := [name for name in names if name not in permitted]:
        message += f" To permit {', '.join(forbidden)}, list it in spec.providerTools of {GATE} and sign that."
    if unbounded := [name for name in names if name in permitted]:
        message += f" The gate permits {', '.join(unbounded)}, but its cost has no known bound on the route's model."
    key.status.set_condition("ToolRemoved", True, "ToolRemoved", f"{message} Or turn the tool off in the client.")


async def _spend_lines(registered: Key, now: datetime, context: Context) -> list[SpendLine]:
    breakdown = await context.ledger.breakdown(registered.breakdown(now).name)
    dearest = sorted(breakdown.items(), key=lambda line: (-line[1].nano_usd, line[0]))[:_MOST_LINES]
    return [
        SpendLine(
            swarm=name.partition("|")[0] or None,
            model=name.partition("|")[2],
            spent_usd=to_usd(tally.nano_usd),
            calls=tally.calls,
            input_tokens=tally.input_tokens,
            output_tokens=tally.output_tokens,
        )
        for name, tally in dearest
    ]


CONTROLLER = Controller(VirtualKey, reconcile, withdraw=withdraw, finalize=withdraw)
