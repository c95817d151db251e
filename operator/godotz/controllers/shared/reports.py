"""Works out what each namespace is told of the routes and the policy. No I/O."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from godotz.api import KINDS, GitSource, ModelRoute, Sandbox
from godotz.api.base import Ref, Status
from godotz.api.modelroute import Deployment
from godotz.api.names import REPORT, SYSTEM_NAMESPACE, is_reserved_namespace
from godotz.controllers.runtime.cache import group_of
from godotz.controllers.runtime.objects import Objects
from godotz.controllers.runtime.policy import Policy
from godotz.controllers.shared.runs import Trigger
from godotz.errors import StalledError
from godotz.evolution.overlay import Overlay
from godotz.git.plan import owner_of
from godotz.pausing.records import CLUSTER, Pause, scope_of
from godotz.routing.deployments import upstream_of
from godotz.routing.families import family_of
from godotz.routing.price_list import PriceList
from godotz.routing.prices import to_usd
from godotz.routing.reporting import short_prompt_price
from godotz.teams.access import is_serving, reason_of
from godotz.teams.report import Governance, ModelReport, RouteReport, Routes, SandboxReport, SourceReport
from godotz.trust.root import OBJECT_NAMESPACES, TRUST_ROOT, Signer, split_line

_NAMESPACED_KINDS = [name for name, kind in KINDS.items() if kind.namespaced]
_GATED_KINDS = ("Tool", "Skill")
_TRUST_SETTINGS = ("domain", "threshold", "requireTouch")


def routes(objects: Objects, prices: PriceList) -> Routes:
    policy = Policy(objects)
    reports = []
    for ref in objects.refs("ModelRoute", facet="readiness"):
        raw = objects.raw(ref)
        assert raw
        status = Status.parse(raw.get("status", {}))
        route = policy.in_force(ModelRoute, ref)
        report = RouteReport(
            name=ref.name,
            alias=route.alias if route else group_of(raw) or "",
            serving=route is not None and is_serving(route.spec.suspend, status),
            reason=reason_of(status),
            created_at=route.metadata.created_at if route else "",
        )
        if status.holds("PricesStale"):
            report.stale_prices_as_of = raw["status"].get("pricesAsOf")
        if route:
            report.models = [_model(deployment, prices) for deployment in route.spec.deployments]
            report.fallbacks = route.fallbacks
            report.vision_fallback = route.vision_fallback
        reports.append(report)
    return Routes(routes=reports)


def _model(deployment: Deployment, prices: PriceList) -> ModelReport:
    report = ModelReport(
        model=_without_account(deployment.model),
        base_model=deployment.base_model and _without_account(deployment.base_model),
        family=family_of(deployment),
        max_concurrency=deployment.max_concurrency,
        rpm=deployment.rpm,
        tpm=deployment.tpm,
    )
    with suppress(StalledError):  # the route's reason says so
        upstream = upstream_of(deployment, prices)
        report.price = short_prompt_price(upstream)
        report.request_fee_usd = to_usd(upstream.tariff.request) or None
        report.image_fee_usd = to_usd(upstream.tariff.image) or None
        report.max_output_tokens = upstream.output_cap
        report.default_output_tokens = upstream.max_output_tokens
        report.max_reasoning_tokens = upstream.max_reasoning_tokens or None
        report.context_tokens = deployment.context_tokens or upstream.window
        report.vision = upstream.has_vision
    return report


def _without_account(model: str) -> str:
    """An ARN is an address, with a region and an account."""
    prefix, arn, rest = model.partition("arn:")
    return prefix + rest.split(":", 4)[-1].rpartition("/")[2] if arn else model


class Governed:
    """The cluster's policy, read once for all namespaces."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        policy = Policy(objects)
        self._gate = policy.gate()
        self._sandboxes = policy.all_in_force(Sandbox)
        self._sources = [source for source in policy.all_in_force(GitSource) if source.spec.apply]
        self._owners: dict[str, set[str]] = defaultdict(set)
        self._tools: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._started: dict[str, dict[str, str]] = defaultdict(dict)
        self._promoted: dict[str, list[str]] = defaultdict(list)
        self._with_report: set[str] = set()
        self._read_objects()
        self._read_config_maps()

    def namespaces(self) -> list[str]:
        """Those that use godotz, that the policy names, or that have asked. Other tenants are told nothing."""
        lists = [each.spec.namespaces for each in self._sandboxes] + [each.spec.namespaces for each in self._sources]
        named = {name for names in lists for name in names or ()}
        wanted = named | {quota.namespace for quota in self._gate.quotas} | self._owners.keys() | self._with_report
        existing = (self._objects.metadata(ref) for ref in self._objects.refs("Namespace") if ref.name in wanted)
        alive = (metadata["name"] for metadata in existing if metadata and not metadata.get("deletionTimestamp"))
        return [name for name in alive if not is_reserved_namespace(name)]

    def of(self, namespace: str) -> Governance:
        gate = self._gate
        return Governance(
            paused=self._pause(namespace),
            quota=gate.quota_of(namespace),
            sandboxes=[
                SandboxReport(name=each.name, spec=each.spec.model_copy(update={"namespaces": None}))
                for each in self._sandboxes
                if each.spec.namespaces is None or namespace in each.spec.namespaces
            ],
            signed_kinds=sorted(gate.kinds_to_sign),
            trust_root=self._trust_root(namespace),
            trusted_tools=[each for each in gate.trusted_tools if (each.name, each.digest) in self._tools[namespace]],
            provider_tools=gate.provider_tools,
            advisories=gate.advisories,
            mutations=gate.mutations,
            sources=list(self._sources_of(namespace)),
            started_specs=self._started[namespace],
            promoted=self._promoted[namespace],
        )

    def _read_objects(self) -> None:
        for kind in _NAMESPACED_KINDS:
            for raw in self._objects.all_of(kind, "status" if kind in _GATED_KINDS else "declared"):
                metadata = raw["metadata"]
                self._owners[metadata["namespace"]].add(owner_of(raw))
                if kind in _GATED_KINDS:
                    self._tools[metadata["namespace"]].add((metadata["name"], raw.get("status", {}).get("digest")))

    def _read_config_maps(self) -> None:
        for ref in self._objects.refs("ConfigMap"):
            if ref.name == REPORT:
                self._with_report.add(ref.namespace)
            elif ref.namespace == SYSTEM_NAMESPACE:
                with suppress(StalledError):  # a damaged record shows in its own object's status
                    self._read_record(ref)

    def _read_record(self, ref: Ref) -> None:
        if ref.name.startswith(f"{Trigger.name_prefix}-swarm-") and (trigger := Trigger.read(self._objects.raw(ref))):
            self._started[trigger.about.namespace][trigger.about.name] = trigger.spec_digest
        elif ref.name.startswith(f"{Overlay.name_prefix}-"):
            overlay = Overlay.read(self._objects.raw(ref))
            if overlay and overlay.promotions:
                self._promoted[overlay.about.namespace].append(f"{overlay.about.kind}/{overlay.about.name}")

    def _pause(self, namespace: str) -> str | None:
        scopes = (CLUSTER, scope_of(namespace))
        pauses = (Pause.of_config_map(scope, self._objects.raw(Pause.location(scope))) for scope in scopes)
        return " ".join(pause.message for pause in pauses if pause and pause.is_paused) or None

    def _sources_of(self, namespace: str) -> Iterator[SourceReport]:
        for source in self._sources:
            spec = source.spec
            # A team can put any source's label on its objects, so the label counts only for one that reaches them all.
            has_objects_here = source.name in self._owners.get(namespace, ())
            if has_objects_here if spec.namespaces is None else namespace in spec.namespaces:
                yield SourceReport(
                    name=source.name,
                    path=spec.path,
                    prune=spec.prune,
                    confined=spec.namespaces is not None,
                    shared=spec.namespaces != [namespace],
                )

    def _trust_root(self, namespace: str) -> dict[str, str] | None:
        config_map = self._objects.raw(TRUST_ROOT)
        if config_map is None:
            return None
        data = config_map.get("data", {})
        settings = {key: data[key] for key in _TRUST_SETTINGS if key in data}
        return settings | {"allowed_signers": "".join(_signers(data.get("allowed_signers", ""), namespace))}


def _signers(text: str, namespace: str) -> Iterator[str]:
    """Those who count here, without comments and without the other namespaces of a team's lead."""
    for line in text.splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            signer = Signer.parse(line)
        except ValueError:
            continue
        principals, options, _ = split_line(line)
        if signer.object_namespaces:
            if namespace not in signer.object_namespaces:
                continue
            options[OBJECT_NAMESPACES] = f'{OBJECT_NAMESPACES}="{namespace}"'
        yield " ".join(filter(None, [principals, ",".join(options.values()), str(signer.key)])) + "\n"
