"""`omc team show`."""

import textwrap
from collections.abc import Iterator, Sequence

from godotz.api import VirtualKey
from godotz.api.values import dollars
from godotz.cli.connection import with_cluster
from godotz.cli.output import Format, show, table
from godotz.clients.kube import Kube
from godotz.errors import StalledError
from godotz.teams.access import if_permitted, report_of
from godotz.teams.quota import describe_quota
from godotz.teams.report import Governance, Report, RouteReport, SandboxReport
from godotz.trust.root import TrustRoot

_ROUTE_COLUMNS = ("ALIAS", "SERVES", "MODEL", "IN/MTOK", "OUT/MTOK", "CONTEXT", "OUTPUT", "LIMITS", "FALLS BACK TO")


def show_report(namespace: str | None, output: Format) -> None:
    report, keys = with_cluster(lambda kube: _read(kube, namespace))
    policy = report.policy
    sections = {
        "Routes": table([_ROUTE_COLUMNS, *(row for route in report.routes for row in _route(route))]),
        "Sandboxes": "\n".join(line for sandbox in policy.sandboxes for line in _sandbox(sandbox)),
        "Signatures": _signing(policy),
        "Sources": "\n".join(f"{source.name}, from the folder {source.path}" for source in policy.sources),
    }
    if not report.routes:
        sections["Routes"] = ""
    lines = [f"Namespace: {report.namespace}", f"Paused: {policy.paused or 'no'}"]
    lines.append(f"Quota: {describe_quota(policy.quota, keys)}")
    lines += [f"\n{title}:\n{textwrap.indent(text or 'none', '  ')}" for title, text in sections.items()]
    show(output, report.model_dump(mode="json", exclude_none=True), "\n".join(lines))


async def _read(kube: Kube, namespace: str | None) -> tuple[Report, list[VirtualKey]]:
    report = await report_of(kube, namespace or await kube.own_namespace())
    return report, list(map(VirtualKey.parse, await if_permitted(kube.list("VirtualKey", report.namespace)) or ()))


def _route(route: RouteReport) -> Iterator[tuple[str, ...]]:
    serves = "yes" if route.serving else f"no ({route.reason})"
    if not route.models:
        yield (route.alias, serves, *["-"] * (len(_ROUTE_COLUMNS) - 2))
    for each in route.models:
        limits = {"at once": each.max_concurrency, "rpm": each.rpm, "tpm": each.tpm}
        fees = {"call": each.request_fee_usd, "image": each.image_fee_usd}
        yield (
            route.alias,
            serves,
            each.model,
            (dollars(each.price.input_per_mtok) if each.price else "-")
            + "".join(f" + {dollars(fee)}/{unit}" for unit, fee in fees.items() if fee),
            dollars(each.price.output_per_mtok) if each.price else "-",
            *(f"{it:,}" if it else "-" for it in (each.context_tokens, each.max_output_tokens)),
            ", ".join(f"{limit:,} {unit}" for unit, limit in limits.items() if limit) or "-",
            ", ".join(route.fallbacks) or "-",
        )


def _sandbox(sandbox: SandboxReport) -> Iterator[str]:
    spec = sandbox.spec
    yield f"{sandbox.name}:"
    yield f"  limits: {', '.join(f'{name} {value}' for name, value in spec.limits)}"
    lists: dict[str, Sequence[str]] = {
        "isolation": spec.isolation,
        "network": spec.network.allow,
        "network in setup": spec.network.setup,
        "secrets": spec.secrets,
        "toolchain": spec.toolchain,
    }
    for title, values in lists.items():
        yield f"  {title}: {', '.join(values) or 'none'}"


def _signing(policy: Governance) -> str:
    needed = f"Needed for: {', '.join(['SecurityGate', 'Sandbox', *policy.signed_kinds])}"
    try:
        root = TrustRoot.parse(policy.trust_root)
    except StalledError as error:
        return f"{needed}\n{error.message}"
    people = ", ".join(root.people(root.signers)) or "nobody"
    alone = ", ".join(root.people(signer for signer in root.signers if signer.signs_alone))
    signers = f"{root.threshold} of {people}" + (f", or alone {alone}" if alone else "")
    return f"{needed}\nSigners: {signers}, for the domain '{root.domain}'"
