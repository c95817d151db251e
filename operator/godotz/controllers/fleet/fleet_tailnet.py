"""Keeps a Fleet's entries in its tailnet's policy."""

from datetime import UTC, datetime

from godotz.api import Fleet, FleetNode
from godotz.api.base import Metadata, Ref
from godotz.api.fleet import Tailnet
from godotz.api.values import Json, timestamp
from godotz.clients.state_configmaps import StateRecord
from godotz.controllers.fleet.fleet_access import interval_of, tailscale_of
from godotz.controllers.runtime.context import Context
from godotz.controllers.shared.expiry import EXPIRY_WARNING
from godotz.errors import StalledError, WaitingError
from godotz.fleet.tailnet_policy import NOTHING, Entries, allows_everything, merged, missing_from
from godotz.fleet.tailscale import Tailscale

_ENTRIES_SHOWN = 15


class Joined(StateRecord):
    """The tailnet in which a Fleet may have entries, so that they can be removed when its spec no longer says."""

    name_prefix = "joined"

    tailnet: Json


async def converge(fleet: Fleet, nodes: list[FleetNode], context: Context) -> None:
    tailnet = fleet.spec.tailnet
    joined = context.objects.state(Joined, fleet.ref)
    if fleet.spec.suspend:
        return
    if joined and not (tailnet and _is_same(Tailnet.parse(joined.tailnet), tailnet)):
        await withdraw(fleet.metadata, context)
    if tailnet is None:
        for type_ in ("AllowAll", "KeyExpiring", "PolicyManagedElsewhere"):
            fleet.status.clear_condition(type_)
        return
    memory = context.fleet.memory(fleet.name)
    tailscale = await tailscale_of(tailnet, context)
    record = Joined(about=fleet.ref, tailnet=tailnet.as_written())
    if context.objects.state(Joined, fleet.ref) != record:
        await tailscale.edit_policy(lambda text: text)  # a mistyped tailnet could never be left
        await context.objects.put_state(record)

    entries = Entries.of(fleet.spec, (role for node in nodes for role in node.spec.roles))
    if pause := memory.policy.seconds_until_due((entries, tailscale, tailnet.policy), interval_of(fleet)):
        context.recheck_in(pause)
        if memory.policy.is_behind:
            verb = "written" if tailnet.policy == "Write" else "checked"
            raise WaitingError("Progressing", f"The tailnet's policy is about to be {verb}.")
    else:
        missing = await _write_or_check(fleet, tailnet, entries, tailscale)
        memory.policy.note_done()
        memory.missing = missing.to_paste()
        tags = entries.tag_owners.keys() - missing.tag_owners.keys()
        if memory.tags != tags:
            memory.tags = tags
            for node in nodes:
                context.wake(node.ref)
    if memory.missing:
        raise _incomplete(memory.missing)


async def _write_or_check(fleet: Fleet, tailnet: Tailnet, entries: Entries, tailscale: Tailscale) -> Entries:
    """Returns what the policy still lacks."""
    writes = tailnet.policy == "Write"
    policy = await tailscale.edit_policy(lambda text: merged(text, fleet.name, entries) if writes else text)
    _warn(fleet, bool(entries.grants) and allows_everything(policy), await tailscale.own_expiry())
    if writes and await tailscale.is_policy_managed_elsewhere():
        message = (
            "The tailnet's policy is marked as managed elsewhere, and each apply from there removes this Fleet's "
            "entries. Put them in that source, and set tailnet.policy to Check."
        )
        fleet.status.set_condition("PolicyManagedElsewhere", True, "PolicyManagedElsewhere", message)
    else:
        fleet.status.clear_condition("PolicyManagedElsewhere")
    return NOTHING if writes else missing_from(policy, entries)


def _incomplete(missing: list[str]) -> StalledError:
    lines = ["The tailnet's policy lacks these entries. Add each to the section that is named before it."]
    lines += missing[:_ENTRIES_SHOWN]
    if rest := missing[_ENTRIES_SHOWN:]:
        lines.append(f"Once they are there, the other {len(rest)} are shown.")
    return StalledError("PolicyIncomplete", "\n".join(lines))


def _is_same(one: Tailnet, other: Tailnet) -> bool:
    return (one.api_base, one.name) == (other.api_base, other.name)


def _warn(fleet: Fleet, is_moot: bool, expiry: datetime | None) -> None:
    if is_moot:
        message = "A rule of the tailnet's policy allows everything, so access restricts nothing. Remove that rule."
        fleet.status.set_condition("AllowAll", True, "AllowAll", message)
    else:
        fleet.status.clear_condition("AllowAll")
    if expiry and expiry - datetime.now(UTC) < EXPIRY_WARNING:
        message = f"Tailscale's API key expires at {timestamp(expiry)}. Renew it, or use an OAuth client."
        fleet.status.set_condition("KeyExpiring", True, "KeyExpiring", message)
    else:
        fleet.status.clear_condition("KeyExpiring")


async def withdraw(metadata: Metadata, context: Context) -> None:
    ref = Ref("Fleet", "", metadata.name)
    if joined := context.objects.state(Joined, ref):
        tailnet = Tailnet.parse(joined.tailnet)
        if tailnet.policy == "Write":
            tailscale = await tailscale_of(tailnet, context)
            await tailscale.edit_policy(lambda text: merged(text, metadata.name, NOTHING))
        await context.objects.delete_state(Joined, ref)
        context.fleet.forget(metadata.name)
