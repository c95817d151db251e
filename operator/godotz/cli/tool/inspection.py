"""Takes Tools through the gates on this machine, under the policy of the files or else of the cluster."""

import asyncio
import logging
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

from godotz.api import Sandbox, SecurityGate, Tool
from godotz.api.base import Ref
from godotz.api.findings import refuse
from godotz.api.sandbox import Network, SandboxSpec
from godotz.api.securitygate import SecurityGateSpec
from godotz.api.values import Json
from godotz.cli import validate
from godotz.cli.connection import glance, with_cluster
from godotz.cli.output import Format, complain, show
from godotz.clients.kube import Kube
from godotz.clients.object_store import open_store
from godotz.common.extras import Extra
from godotz.common.settings import Setting
from godotz.errors import StalledError, suggest
from godotz.files.writer import to_yaml
from godotz.local import cached_extras
from godotz.sandbox.allowlist import Allowlist, Destination
from godotz.sandbox.permissions import Permissions
from godotz.sandbox.runner import SandboxRunner
from godotz.teams.access import first_report, if_permitted
from godotz.tools import checks
from godotz.tools.advisories import AdvisoryDatabase
from godotz.tools.gates import Assessment, permissions_of
from godotz.tools.inspector import LocalInspector
from godotz.tools.jobs import Jobs, Request
from godotz.tools.model import Description, Finding, Launch, Lock, Source
from godotz.tools.verdicts import Verdict
from godotz.trust.records import GATE, Verified


@dataclass
class _Policy:
    gate: SecurityGateSpec = field(default_factory=SecurityGateSpec)
    sandboxes: dict[str, SandboxSpec] = field(default_factory=dict)
    changed: dict[str, Description] = field(default_factory=dict)
    """What a blocked Tool told the cluster, by its digest. It might tell this machine something else."""


class _Preview(LocalInspector):
    def __init__(self, runner: SandboxRunner, changed: dict[str, Description]) -> None:
        super().__init__(runner)
        self._changed = changed

    async def resolve(self, source: Source, network: list[str]) -> Lock:
        """The operator's tree if it has one, since that is what the digest must match."""
        if Setting.STORE_URL.is_set:
            stored = await Jobs(open_store(Setting.STORE_URL.require())).result(
                Request(step="resolve", source=source).id
            )
            if stored and stored.lock:
                return stored.lock
        return await super().resolve(source, network)

    async def describe(self, launch: Launch) -> Description:
        """Code that nobody has trusted yet gets no network. What it would have been allowed is no finding."""
        if launch.digest in self._changed:
            return self._changed[launch.digest]
        permissions = launch.permissions
        offline = (
            launch
            if launch.spec.url
            else launch.model_copy(update={"permissions": permissions.model_copy(update={"network": []})})
        )
        description = await super().describe(offline)
        denials = {
            where: why for where, why in description.denials.items() if Allowlist(permissions.network).missing([where])
        }
        return description.model_copy(update={"denials": denials})


def inspect_tools(target: str, namespace: str, advisories: str | None, output: Format) -> bool:
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    resources = []
    if Path(target).is_dir() or validate.names_a_file(target):
        resources = [manifest.resource for manifest in validate.read([Path(target)], namespace).valid()]
        tools = [resource for resource in resources if isinstance(resource, Tool)]
        if not tools:
            raise StalledError("NotFound", f"{target} has no Tool.")
    else:
        tools = [with_cluster(lambda kube: _applied(kube, Ref("Tool", namespace, target)))]
    if any(tool.spec.is_agent for tool in tools):
        cached_extras.adopt(Extra.SERVE)
    policy = glance(lambda kube: _in_force(kube, tools)) or _Policy()
    policy.sandboxes |= {each.name: each.spec for each in resources if isinstance(each, Sandbox)}
    policy.gate = next(
        (each.spec for each in resources if isinstance(each, SecurityGate) and each.ref == GATE), policy.gate
    )
    if advisories:
        policy.gate.advisories.source = advisories if "://" in advisories else Path(advisories).resolve().as_uri()

    reports = [_report(assessment) for assessment in asyncio.run(_assess(tools, policy))]
    show(output, reports, "\n\n".join(map(_text, reports)))
    return all(report["wouldPass"] for report in reports)


async def _applied(kube: Kube, ref: Ref) -> Tool:
    if raw := await kube.get(ref):
        return Tool.parse(raw)
    names = [each["metadata"]["name"] for each in await kube.list("Tool", ref.namespace)]
    raise StalledError("NotFound", f"There is no {ref}; {suggest(ref.name, names, 'give a file.')}")


async def _in_force(kube: Kube, tools: list[Tool]) -> _Policy:
    return await if_permitted(_recorded(kube, tools)) or await _reported(kube, tools)


async def _reported(kube: Kube, tools: list[Tool]) -> _Policy:
    policy = (await first_report(kube, (tool.namespace for tool in tools))).policy
    complain("note: you see only the gate's entries for the Tools that are applied in your namespace.")
    return _Policy(policy.gate, {each.name: each.spec for each in policy.sandboxes})


async def _recorded(kube: Kube, tools: list[Tool]) -> _Policy:
    refs = {GATE, *(Ref("Sandbox", "", tool.spec.sandbox) for tool in tools)}
    records = {ref: Verified.read(await kube.get(Verified.location(ref))) for ref in refs}
    gate = records.pop(GATE)
    sandboxes = {ref.name: SandboxSpec.parse(record.spec) for ref, record in records.items() if record}
    changed: dict[str, Description] = {}
    for tool in tools if Setting.STORE_URL.is_set else ():
        verdict = Verdict.read(await kube.get(Verdict.location(tool.ref)))
        if verdict and verdict.state == "denied" and verdict.digest and verdict.described_by:
            result = await Jobs(open_store(Setting.STORE_URL.require())).result(verdict.described_by)
            changed |= {verdict.digest: result.description} if result and result.description else {}
    return _Policy(SecurityGateSpec.parse(gate.spec if gate else {}), sandboxes, changed)


async def _assess(tools: list[Tool], policy: _Policy) -> list[Assessment]:
    async def with_placeholders(permissions: Permissions) -> Permissions:
        return permissions.model_copy(update={"secrets": dict.fromkeys(permissions.secrets, "placeholder")})

    inspector = _Preview(await SandboxRunner.probe(), policy.changed)
    advisories = AdvisoryDatabase()
    assessments = []
    for tool in tools:
        refuse(checks.findings(tool.spec))
        sandbox = policy.sandboxes.get(tool.spec.sandbox)
        if sandbox is None:
            complain(
                f"Sandbox '{tool.spec.sandbox}' is not at hand, so the permissions of '{tool.name}' are not checked."
            )
            hosts = [str(Destination.of_url(url)) for url in (tool.spec.url, tool.spec.registry) if url]
            sandbox = SandboxSpec(
                network=Network(allow=[*hosts, *(tool.spec.network or ())]), secrets=tool.spec.secrets
            )
        assessments.append(
            Assessment(tool, sandbox, policy.gate, inspector, advisories, with_placeholders, is_preview=True)
        )
        await assessments[-1].run()
    return assessments


def _report(assessment: Assessment) -> Json:
    description = assessment.description
    launch = assessment.launch
    permissions = permissions_of(assessment.tool.spec, assessment.sandbox)
    findings = [finding for finding in assessment.findings if finding.reason != "UntrustedDigest"]
    return {
        "name": assessment.tool.name,
        "digest": assessment.digest,
        "descriptions": description.digest if description else None,
        "isTrusted": assessment.digest is not None and len(findings) == len(assessment.findings),
        "wouldPass": not any(finding.denies for finding in findings),
        "spec": assessment.tool.spec.as_written(),
        "network": permissions.network,
        "packages": list(map(str, launch.lock.packages)) if launch and launch.lock else [],
        "functions": [function.model_dump() for function in description.functions] if description else [],
        "findings": [finding.model_dump() for finding in findings],
    } | ({"card": description.card} if description and description.card else {})


def _text(report: Json) -> str:
    def section(title: str, lines: list[str]) -> list[str]:
        return [f"{title}:", textwrap.indent("\n".join(lines) or "none", "  ")]

    lines = section(f"Tool '{report['name']}'", to_yaml([report["spec"]]).splitlines())
    lines += section("May reach", report["network"])
    lines += section("Packages", textwrap.wrap(" ".join(report["packages"]), 110, break_on_hyphens=False))
    lines += section("Functions", [f"{each['name']}: {each['description']}" for each in report["functions"]])
    lines += section("Card", to_yaml([report["card"]]).splitlines()) if "card" in report else []
    lines += section(
        "Findings",
        [f"{'DENIES' if f['denies'] else 'note'} {f['reason']}: {Finding(**f)}" for f in report["findings"]],
    )
    if not report["wouldPass"]:
        return "\n".join([*lines, f"It would be denied. Digest: {report['digest'] or 'not reached'}"])
    entry = {key: report[key] for key in ("name", "digest", "descriptions")}
    title = "The gate trusts it" if report["isTrusted"] else "To trust it, add this to the SecurityGate and sign that"
    return "\n".join([*lines, *section(title, to_yaml([{"trustedTools": [entry]}]).splitlines())])
