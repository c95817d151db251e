"""A node's place in the tailnet: a single-use key with which it joins, and then its device."""

import base64
import shlex
from datetime import UTC, datetime, timedelta

from godotz.api import Fleet, FleetNode
from godotz.api.base import Ref
from godotz.api.fleet import Tailnet
from godotz.api.names import API_VERSION, MANAGED_BY, MANAGER, SYSTEM_NAMESPACE, auth_key_secret
from godotz.api.values import Json, seconds, timestamp
from godotz.clients.kube import new_object
from godotz.clients.state_configmaps import StateRecord
from godotz.common.versioned import FrozenModel
from godotz.controllers.fleet import node_health
from godotz.controllers.fleet.fleet_access import interval_of, tailscale_of
from godotz.controllers.runtime.context import Context, Ready
from godotz.controllers.shared.expiry import EXPIRY_WARNING
from godotz.errors import StalledError, WaitingError
from godotz.fleet.tailnet_policy import tag_of
from godotz.fleet.tailscale import LONGEST_KEY_SECONDS, Device, Tailscale
from godotz.trust.hosts import secret_values

# One listing serves a burst of new nodes.
_RECENT_SECONDS = 2


class Invitation(FrozenModel):
    key_id: str
    tags: list[str]
    created: datetime
    renew_at: datetime
    namesakes: dict[str, str] | None = None
    """The node key of each device that had the node's name and tags already. None if that was not recorded."""


class Enrolment(StateRecord):
    name_prefix = "enrolment"

    tailnet: Json
    invitation: Invitation | None = None
    device_id: str | None = None


def hostname_of(node: str) -> str:
    return node.replace(".", "-")


async def converge(node: FleetNode, fleet: Fleet, context: Context) -> Ready | None:
    tailnet = fleet.spec.tailnet
    if not tailnet or not node.spec.enrol:
        node.status.device_id = None
        return None
    tailscale = await tailscale_of(tailnet, context)
    tags = sorted(set(map(tag_of, node.spec.roles)))
    known = context.objects.state(Enrolment, node.ref) or Enrolment(about=node.ref, tailnet=tailnet.as_written())
    device = await _device(known, tailscale, interval_of(fleet))
    if device and device.node_id != known.device_id:
        await _withdraw_key(known, tailscale, context)
        known = Enrolment(about=node.ref, tailnet=tailnet.as_written(), device_id=device.node_id)
        await context.objects.put_state(known)
    node.status.device_id = device.node_id if device else None
    is_expiring = _report(node, fleet, device, context)

    if not fleet.spec.suspend and (is_expiring or device is None or sorted(device.tags) != tags):
        if not context.fleet.memory(fleet.name).tags >= set(tags):
            raise WaitingError("DependencyNotReady", f"Its tags are not in the tailnet's policy yet. See {fleet.ref}.")
        if device and sorted(device.tags) != tags:
            await tailscale.set_tags(device.node_id, tags)
        if is_expiring or device is None:
            await _invite(node, known, tailnet, tags, tailscale, context)
    if device and not is_expiring and known.invitation:
        await _withdraw_key(known, tailscale, context)
        await context.objects.put_state(known.model_copy(update={"invitation": None}))
    if device is None:
        return Ready("Invited", f"It is not in the tailnet yet. Run: omc fleet join {node.name}")
    if obstacle := _shut_out(device):
        raise obstacle
    return Ready("Enrolled", f"Its device has the tags {', '.join(tags)}.")


def _shut_out(device: Device) -> StalledError | None:
    """Such a device is listed and connected, and no other can reach it."""
    if not device.authorized:
        message = f"Its device '{device.hostname}' is not approved. Approve it in Tailscale's admin console."
        return StalledError("DeviceNotApproved", message)
    if device.tailnet_lock_error:
        keys = shlex.join(filter(None, [device.node_key, device.tailnet_lock_key]))
        cause = device.tailnet_lock_error[:300]
        message = f"Tailnet Lock shuts it out ({cause}). On a signing node, run: tailscale lock sign {keys}"
        return StalledError("DeviceLockedOut", message)
    return None


async def _device(known: Enrolment, tailscale: Tailscale, max_age: float) -> Device | None:
    devices = await tailscale.devices(max_age)
    if found := next((each for each in devices if each.node_id == known.device_id), None):
        return found
    invitation = known.invitation
    node = known.about.name
    if not (invitation and _joined_with(invitation, node, devices) and await _is_spent(invitation, tailscale)):
        return None
    return _joined_with(invitation, node, await tailscale.devices(max_age=0))  # the key may be spent since that listing


def _joined_with(invitation: Invitation, node: str, devices: list[Device]) -> Device | None:
    """Tailscale does not say which key a device came with. Ours has the key's tags and name, and is younger than it.

    A machine that was logged in before may keep its device, which then gets those and a new node key.
    """
    namesakes = _namesakes(node, invitation.tags, devices)
    candidates = [each for each in namesakes if each.created and each.created >= invitation.created]
    if not candidates and invitation.namesakes is not None:
        candidates = [each for each in namesakes if invitation.namesakes.get(each.node_id) != each.node_key]
    return candidates[0] if len(candidates) == 1 else None


def _namesakes(node: str, tags: list[str], devices: list[Device]) -> list[Device]:
    wanted = (hostname_of(node), tags)
    return [each for each in devices if (each.hostname, sorted(each.tags)) == wanted and not each.is_external]


async def _is_spent(invitation: Invitation, tailscale: Tailscale) -> bool:
    key = await tailscale.key(invitation.key_id)
    return key is None or key.invalid


def _report(node: FleetNode, fleet: Fleet, device: Device | None, context: Context) -> bool:
    """Whether the device's own key is about to expire."""
    if not fleet.spec.flake:
        cause = "" if device and device.connected_to_control else "It is not connected to the tailnet."
        if device and (obstacle := _shut_out(device)):
            cause = obstacle.message
        node_health.observe(node, "Offline" if cause else "Healthy", cause, context)
    expires = device.expires if device and not device.key_expiry_disabled else None
    if expires and expires - datetime.now(UTC) < EXPIRY_WARNING:
        message = f"Its device's key expires at {timestamp(expires)}. A new one is ready: omc fleet join {node.name}"
        node.status.set_condition("KeyExpiring", True, "KeyExpiring", message)
        return True
    node.status.clear_condition("KeyExpiring")
    return False


async def _invite(
    node: FleetNode, known: Enrolment, tailnet: Tailnet, tags: list[str], tailscale: Tailscale, context: Context
) -> None:
    ref = Ref("Secret", SYSTEM_NAMESPACE, auth_key_secret(node.name))
    invitation = known.invitation
    now = datetime.now(UTC)
    stored = await context.objects.secret(ref.namespace, ref.name)
    if stored and stored["metadata"].get("labels", {}).get(MANAGED_BY) != MANAGER:
        raise StalledError(
            "SecretExists", f"{ref} exists and is not ours. Rename the FleetNode, or delete that Secret."
        )
    is_held = invitation and stored and secret_values(stored).get("keyId") == invitation.key_id.encode()
    if (
        invitation
        and is_held
        and invitation.tags == tags
        and now < invitation.renew_at
        and not await _is_spent(invitation, tailscale)
    ):
        context.recheck_at(invitation.renew_at)
        return
    # The key may have been used a moment ago. Then its device must be found first, or it would pass for a stranger's.
    if invitation and (device := await _device(known, tailscale, max_age=0)) and device.node_id != known.device_id:
        context.recheck_in(0.1)
        return
    if invitation:
        await tailscale.revoke_key(invitation.key_id)

    lifetime = min(max(int(seconds(tailnet.auth_key_lifetime)), 1), LONGEST_KEY_SECONDS)
    namesakes = _namesakes(node.name, tags, await tailscale.devices(_RECENT_SECONDS))
    key = await tailscale.create_key(node.name, tags, lifetime)
    invitation = Invitation(
        key_id=key.id,
        tags=tags,
        created=key.created or now,
        renew_at=now + timedelta(seconds=lifetime * 0.75),
        namesakes={each.node_id: each.node_key for each in namesakes},
    )
    await context.objects.put_state(
        known.model_copy(update={"tailnet": tailnet.as_written(), "invitation": invitation})
    )
    values = {"authKey": key.key, "keyId": key.id, "hostname": hostname_of(node.name)}
    secret: Json = (stored or new_object(ref)) | {
        "data": {k: base64.b64encode(v.encode()).decode() for k, v in values.items()}
    }
    secret["metadata"]["ownerReferences"] = [
        {"apiVersion": API_VERSION, "kind": "FleetNode", "name": node.name, "uid": node.metadata.uid}
    ]
    await context.objects.written(context.kube.replace(secret) if stored else context.kube.create(secret))
    context.recheck_at(invitation.renew_at)


async def _withdraw_key(known: Enrolment, tailscale: Tailscale, context: Context) -> None:
    if known.invitation:
        await tailscale.revoke_key(known.invitation.key_id)
        ref = Ref("Secret", SYSTEM_NAMESPACE, auth_key_secret(known.about.name))
        stored = await context.kube.get(ref)
        if stored and stored["metadata"].get("labels", {}).get(MANAGED_BY) == MANAGER:
            await context.kube.delete(ref)


async def remove(node: Ref, context: Context) -> None:
    if known := context.objects.state(Enrolment, node):
        tailscale = await tailscale_of(Tailnet.parse(known.tailnet), context)
        if device := await _device(known, tailscale, max_age=0):
            await tailscale.delete_device(device.node_id)
        await _withdraw_key(known, tailscale, context)
        await context.objects.delete_state(Enrolment, node)
