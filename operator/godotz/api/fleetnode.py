from typing import Annotated, Literal

from pydantic import Field

from godotz.api.base import Column, Model, Resource, SecretKeyRef, Spec, Status
from godotz.api.fleet import Port
from godotz.api.values import NodeRole, ObjectName, System, matching, published

# None of these can start with '-', or hold a space, a quote or a '%', so none can become an option of ssh or nix.
_ADDRESS = r"[A-Za-z0-9][-A-Za-z0-9._]*|[0-9A-Fa-f:]*:[0-9A-Fa-f:.]*"
_USER = r"[A-Za-z_][-A-Za-z0-9._]*"
_HOST_KEY = r"(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(256|384|521)) [A-Za-z0-9+/]+=*( [ -~]*)?"
_ATTRIBUTE = r"[A-Za-z_][-A-Za-z0-9_]*(\.[A-Za-z0-9_][-A-Za-z0-9_]*)*"
_PERIPHERY = r"wss?://[-A-Za-z0-9._:\[\]]+"

Address = Annotated[str, published(_ADDRESS, 253), matching(_ADDRESS, "a host's name or address")]
User = Annotated[str, published(_USER, 32), matching(_USER, "a user's name")]
HostKey = Annotated[str, published(_HOST_KEY, 4096), matching(_HOST_KEY, "a line of /etc/ssh/ssh_host_ed25519_key.pub")]
Attribute = Annotated[
    str,
    published(_ATTRIBUTE, 255),
    matching(_ATTRIBUTE, "an output of the flake, such as packages.x86_64-linux.default"),
]
Periphery = Annotated[str, published(_PERIPHERY, 300), matching(_PERIPHERY, "an address such as wss://node-1:8120")]
Health = Literal["Healthy", "Unhealthy", "Offline"]

WORKER_ROLE = "worker"


class Ssh(Model):
    address: Address
    """As the operator reaches it."""
    port: Port = 22
    """Of its sshd."""
    user: User
    """One that the node's Nix trusts. For NixOS, root or one with sudo and no password."""
    key_secret_ref: SecretKeyRef
    """A private key without a passphrase, in godotz-system."""
    host_key: HostKey
    """The node's public key. No other is accepted."""


class FleetNodeSpec(Spec):
    fleet: ObjectName = "default"
    """The Fleet that it belongs to."""
    system: System = "x86_64-linux"
    """Its platform."""
    roles: list[NodeRole] = Field([WORKER_ROLE], min_length=1, max_length=16)
    """Each becomes a tag, and is a role for placement. Only a node with the role worker gets credentials."""
    ssh: Ssh | None = None
    """Needed if the Fleet has a flake."""
    attribute: Attribute | None = None
    """A package of the flake, or nixosConfigurations.<name>. Absent: packages.<system>.default."""
    slots: int = Field(18, ge=1, le=10_000)
    """How many model calls its worker has under way at once."""
    standby: bool = False
    """It is kept deployed, and takes work only in place of a node that is offline or unhealthy."""
    enrol: bool = True
    """False for a machine that is in the tailnet already, whose device is then left alone."""
    periphery: Periphery | None = None
    """Where Komodo reaches its agent. Absent: the agent dials in."""
    suspend: bool = False
    """It gets no deployment and no work."""

    @property
    def output(self) -> str:
        return self.attribute or f"packages.{self.system}.default"

    @property
    def is_nixos(self) -> bool:
        return self.output.startswith("nixosConfigurations.")


class FleetNodeStatus(Status):
    revision: str | None = None
    """The commit that the node says it runs."""
    store_path: str | None = None
    """The store path that it says it runs."""
    health: Health | None = None
    """The condition Healthy has the cause."""
    last_contact: str | None = None
    """When it last answered. While nothing changes, this moves every ten minutes."""
    busy_slots: int | None = None
    """Calls and commands that its worker has under way."""
    takes_work: bool | None = None
    """False while it is on standby, draining, suspended or not healthy."""
    stands_in_for: str | None = None
    """The node whose place it has taken."""
    device_id: str | None = None
    """Its device in the tailnet."""


class FleetNode(Resource):
    """One machine of a Fleet. Signed by default."""

    namespaced = False
    max_name_length = 63
    columns = (
        Column("Health", ".status.health"),
        Column("Revision", ".status.revision"),
        Column("Busy", ".status.busySlots", "integer"),
        Column("Last contact", ".status.lastContact", "date"),
    )

    spec: FleetNodeSpec
    """How to reach it, and what it is for."""
    status: FleetNodeStatus = Field(default_factory=FleetNodeStatus)
    """What it has reported."""
