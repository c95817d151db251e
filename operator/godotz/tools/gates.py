"""The three gates, in order. A gate that cannot decide denies.

Advisories are read before anything is downloaded, and nothing of a Tool runs before the first gate has passed.
"""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from godotz.api import Tool
from godotz.api.sandbox import SandboxSpec
from godotz.api.securitygate import SecurityGateSpec, TrustedTool
from godotz.api.tool import ToolSpec
from godotz.errors import StalledError
from godotz.sandbox.allowlist import Destination
from godotz.sandbox.permissions import Permissions
from godotz.tools import poisoning
from godotz.tools.advisories import AdvisoryDatabase
from godotz.tools.model import GATES, Description, Finding, Gate, Launch, Lock, Package, Source, tool_digest


class Inspector(Protocol):
    async def resolve(self, source: Source, network: list[str]) -> Lock: ...
    async def examine(self, launch: Launch) -> list[Finding]: ...
    async def describe(self, launch: Launch) -> Description: ...


def permissions_of(spec: ToolSpec, sandbox: SandboxSpec) -> Permissions:
    network = spec.network
    if spec.url and network is None:
        # With the private addresses that the Sandbox lists for that port, one of which the name may stand for.
        own = Destination.of_url(spec.url)
        listed = (Destination.parse(entry) for entry in sandbox.network.allow)
        network = [
            str(own),
            *(str(each) for each in listed if each.network and each.port == own.port and not own.network),
        ]
    return Permissions.asking(sandbox, network, spec.secrets, spec.env)


def trusted_entry(gate: SecurityGateSpec, name: str, digest: str | None) -> TrustedTool | None:
    return next((entry for entry in gate.trusted_tools if (entry.name, entry.digest) == (name, digest)), None)


@dataclass
class Assessment:
    """Fills in as far as the Tool gets, so there is something to report however it stops."""

    tool: Tool
    sandbox: SandboxSpec
    gate: SecurityGateSpec
    inspector: Inspector
    advisories: AdvisoryDatabase
    with_secrets: Callable[[Permissions], Awaitable[Permissions]]
    pinned: Callable[[str], str | None] = lambda _: None
    """The digest of the descriptions that a Tool of this digest had when it first passed."""
    is_preview: bool = False
    """For the person about to sign: goes on past a denial of the first gate, but never past malware."""

    at: Gate = "Evaluated"
    passed: list[Gate] = field(default_factory=list)
    digest: str | None = None
    launch: Launch | None = None
    description: Description | None = None
    _findings: list[Finding] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        """In the order of the gates. Those that the signed gate accepts no longer deny."""
        entry = trusted_entry(self.gate, self.tool.name, self.digest)
        accept = entry.accept if entry else []
        judged = [
            finding.model_copy(update={"denies": False}) if finding.is_accepted_by(accept) else finding
            for finding in self._findings
        ]
        return sorted(judged, key=lambda finding: (finding.reason != "Malware", GATES.index(finding.gate)))

    def denials(self, gate: Gate | None = None) -> list[Finding]:
        return [finding for finding in self.findings if finding.denies and gate in (None, finding.gate)]

    async def run(self) -> None:
        """`WaitingError` and `UnavailableError` come through, with `at` naming the gate that is undecided."""
        try:
            await self._walk()
        except StalledError as error:
            self._findings.append(Finding(gate=self.at, reason=error.reason, message=error.message))

    async def _walk(self) -> None:
        spec = self.tool.spec
        permissions = permissions_of(self.tool.spec, self.sandbox)
        self._check_permissions(permissions)
        network = self.sandbox.network.allow if spec.registry else []
        lock = None
        if source := Source.of(spec):
            if not await self._scan([source.package]):
                return
            lock = await self.inspector.resolve(source, network)
        self.digest = tool_digest(spec, lock)
        if lock and not await self._scan([each for each in lock.packages if each != lock.source.package]):
            return

        launch = Launch(name=self.tool.name, spec=spec, lock=lock, permissions=permissions, registry_network=network)
        self._findings += [] if spec.url else await self.inspector.examine(launch)
        self._findings += self._distrust()
        if not self._passes("Evaluated") and not self.is_preview:
            return

        self.at = "Sandboxed"
        self.launch = launch.model_copy(update={"permissions": await self.with_secrets(permissions)})
        self.description = await self.inspector.describe(self.launch)
        self._findings += [*self._changes(self.description), *self._network_audit(self.description)]
        self._findings += poisoning.findings(self.description.functions, self.description.card)
        if self._passes("Scanned"):
            self._passes("Sandboxed")

    def _passes(self, gate: Gate) -> bool:
        self.passed += [] if self.denials(gate) else [gate]
        return gate in self.passed

    async def _scan(self, packages: list[Package]) -> bool:
        """Whether to go on. A package that is known to be bad is fetched only if a signer may have accepted that."""
        self.at = "Scanned"
        self._findings += await self.advisories.findings(self.gate.advisories, packages) if packages else []
        self.at = "Evaluated"
        acceptable = {id_ for entry in self.gate.trusted_tools if entry.name == self.tool.name for id_ in entry.accept}
        return all(finding.is_accepted_by(acceptable) for finding in self.denials("Scanned"))

    def _check_permissions(self, permissions: Permissions) -> None:
        spec = self.tool.spec
        contacted = [str(Destination.of_url(url)) for url in (spec.url, spec.registry) if url]
        if excess := permissions.model_copy(update={"network": [*permissions.network, *contacted]}).beyond(
            self.sandbox
        ):
            raise StalledError(
                "BeyondSandbox", f"Sandbox '{spec.sandbox}' {excess}. Add it there, and sign the Sandbox."
            )

    def _distrust(self) -> Iterator[Finding]:
        if not trusted_entry(self.gate, self.tool.name, self.digest):
            message = (
                f"The SecurityGate does not trust this digest. Check it with `omc tool inspect {self.tool.name}`, add "
                f'{{name: {self.tool.name}, digest: "{self.digest}"}} to trustedTools, and sign the gate.'
            )
            yield Finding(gate="Evaluated", reason="UntrustedDigest", message=message)

    def _changes(self, description: Description) -> Iterator[Finding]:
        entry = trusted_entry(self.gate, self.tool.name, self.digest)
        pinned = (entry.descriptions if entry else None) or self.pinned(self.digest or "")
        if pinned not in (None, description.digest):
            message = (
                f"Its pinned descriptions have changed. Read them with `omc tool inspect {self.tool.name}`. To accept "
                f'them, set descriptions: "{description.digest}" in its trustedTools entry, and sign the gate.'
            )
            yield Finding(gate="Scanned", reason="DescriptionsChanged", message=message)

    def _network_audit(self, description: Description) -> Iterator[Finding]:
        def finding(id_: str, message: str) -> Finding:
            return Finding(gate="Scanned", reason="NetworkAudit", id=id_, message=message)

        assert self.launch
        permissions = self.launch.permissions
        url = self.tool.spec.url
        for destination, why in description.denials.items():
            yield finding(destination, f"it tried to connect as soon as it started. {why}")
        if permissions.secrets and any(Destination.parse(entry).host == "*" for entry in permissions.network):
            yield finding("open-network", "it has secrets and may reach any host. List its hosts in spec.network.")
        if url and url.startswith("http:") and not Destination.of_url(url).network:
            yield finding("plain-http", "its url is not encrypted. Use https.")
