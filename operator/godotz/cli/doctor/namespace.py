"""The checks of one namespace, which need only a role that is bound in it."""

from datetime import UTC, datetime

from godotz.api import VirtualKey
from godotz.cli.doctor.report import Check
from godotz.clients.kube import Kube
from godotz.errors import StalledError, count
from godotz.pausing import actions as pausing
from godotz.teams.access import report_of
from godotz.teams.quota import describe_quota
from godotz.teams.report import Report
from godotz.trust.root import TrustRoot

_MAX_ROUTES_SHOWN = 10
_QUOTA_WARNINGS = ("QuotaLow", "QuotaExhausted")


async def check_namespace(kube: Kube, namespace: str) -> list[Check]:
    try:
        report = await report_of(kube, namespace)
    except StalledError as error:
        return [Check("namespace", "warning", f"Routes, quota, signers and pause are not checked. {error.message}")]
    keys = list(map(VirtualKey.parse, await kube.list("VirtualKey", namespace)))
    is_low = any(key.status.holds(condition) for key in keys for condition in _QUOTA_WARNINGS)
    is_zero = report.policy.quota is not None and not report.policy.quota.usd
    scope = f"Only '{namespace}' is checked, from the operator's last report. The operator itself is not."
    pauses = await pausing.messages(kube, namespace) or filter(None, [report.policy.paused])
    return [
        Check("namespace", "ok", scope),
        *(Check("pause", "warning", message) for message in pauses),
        _routes(report),
        Check("quota", "warning" if is_low or is_zero else "ok", describe_quota(report.policy.quota, keys)),
        _trust(report),
    ]


def check_trust(root: TrustRoot) -> Check:
    people = root.gate_signers(datetime.now(UTC))
    if len(people) < root.threshold:
        detail = f"{count(len(people), 'signer')} of the {root.threshold} needed. Run: omc trust add NAME PUBKEY"
        return Check("trust", "warning", " ".join([detail, *root.ignored_lines]))
    detail = f"Domain '{root.domain}', signers: {', '.join(root.people(root.signers))}."
    return Check("trust", "warning" if root.ignored_lines else "ok", " ".join([detail, *root.ignored_lines]))


def _trust(report: Report) -> Check:
    try:
        return check_trust(TrustRoot.parse(report.policy.trust_root))
    except StalledError as error:
        return Check("trust", "warning", error.message)


def _routes(report: Report) -> Check:
    served = {route.alias for route in report.routes if route.serving}
    others = [f"{route.alias} ({route.reason})" for route in report.routes if route.alias not in served]
    detail = f"{count(len(served), 'route')} in service."
    stale = [f"{route.alias} ({route.stale_prices_as_of})" for route in report.routes if route.stale_prices_as_of]
    if stale:
        detail += f" Prices cannot be refreshed for {', '.join(stale[:_MAX_ROUTES_SHOWN])}."
    if others:
        detail += (
            f" {len(others)} not: {', '.join(others[:_MAX_ROUTES_SHOWN])}. Run: omc team show -n {report.namespace}"
        )
    return Check("routes", "ok" if served and not (others or stale) else "warning", detail)
