"""What could refuse one object of a commit and not its neighbour. Plain data, computed with no I/O."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from kubernetes.utils import parse_quantity

from godotz.api.base import Ref
from godotz.api.names import ORIGIN
from godotz.api.values import Json
from godotz.audit import marks
from godotz.clients.kube import endpoint
from godotz.errors import StalledError
from godotz.git.plan import APPLIED_KINDS


def kinds_under_admission(policies: list[Json], bindings: list[Json], configurations: list[Json]) -> set[str]:
    """Those that a policy or a webhook may refuse. Selectors and conditions are taken to match."""
    denying = {each["spec"]["policyName"] for each in bindings if "Deny" in each["spec"]["validationActions"]}
    denying.discard(marks.POLICY)  # it judges only field managers, of which a source has its own
    constraints = [each["spec"]["matchConstraints"] for each in policies if each["metadata"]["name"] in denying]
    rules = [rule for each in constraints for rule in each.get("resourceRules", ())]
    webhooks = [webhook for each in configurations for webhook in each.get("webhooks", ())]
    rules += [rule for webhook in webhooks for rule in webhook.get("rules", ())]
    return {kind for kind in APPLIED_KINDS if any(_matches(rule, kind) for rule in rules)}


def check_quotas(new: Iterable[Json], quotas: list[Json]) -> None:
    """A dry run uses up nothing, so each object would pass by itself."""
    wanted: dict[tuple[str, str], list[Json]] = defaultdict(list)
    for manifest in new:
        wanted[manifest["metadata"].get("namespace", ""), manifest["kind"]].append(manifest)
    for quota in quotas:
        for kind in APPLIED_KINDS:
            if manifests := wanted.get((quota["metadata"]["namespace"], kind)):
                _check_quota(quota, kind, manifests)


def _check_quota(quota: Json, kind: str, manifests: list[Json]) -> None:
    status: Mapping[str, Json] = quota.get("status", {})  # which is what the API server enforces
    group, plural = _resource(kind)
    for name in [f"count/{plural}.{group}"] if group else [f"count/{plural}", plural]:
        if name not in status.get("hard", {}):
            continue
        room = max(int(parse_quantity(status["hard"][name]) - parse_quantity(status.get("used", {}).get(name, 0))), 0)
        if len(manifests) > room:
            origin = manifests[room]["metadata"]["annotations"][ORIGIN]
            raise StalledError(
                "InvalidManifest",
                f"{origin}: {Ref.of(quota)} has room for {room:,} more of {name}, and the commit adds "
                f"{len(manifests):,}. Raise the quota, or remove objects in a commit of their own.",
            )


def _resource(kind: str) -> tuple[str, str]:
    api_version, plural = endpoint(kind)
    return api_version.rpartition("/")[0], plural


def _matches(rule: Json, kind: str) -> bool:
    group, plural = _resource(kind)
    wanted = {"apiGroups": {group}, "resources": {plural, f"{plural}/*", "*/*"}, "operations": {"CREATE", "UPDATE"}}
    return all((values | {"*"}) & set(rule.get(field, ())) for field, values in wanted.items())
