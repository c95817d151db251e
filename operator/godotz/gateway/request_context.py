"""One request on its way through the gateway."""

import time
from dataclasses import dataclass, field

from godotz.errors import suggest
from godotz.gateway.account_defaults import AccountDefaults
from godotz.gateway.client_request import ClientRequest
from godotz.gateway.downstream import Downstream
from godotz.gateway.plan import Plan, plan_for
from godotz.gateway.protocols.survey import cannot_meter
from godotz.ledger.callers import Caller
from godotz.ledger.ledger import UNLIMITED, Usage
from godotz.ledger.registry import Lookup, Registry
from godotz.ledger.responses import GatewayError
from godotz.routing.catalog import Catalog
from godotz.routing.routes import Route, Upstream

# As long as the calls that it waits for may take.
WAIT_TIMEOUT_SECONDS = 600
# A call counts at its bound until it ends, so an output limit that the gateway chooses must leave room for others.
_CALLS_PER_TPM = 10
PAUSED = "paused"
_RETRY_AFTER_PAUSE_SECONDS = 10

Stage = tuple[Route, list[Upstream]]


@dataclass(slots=True)
class RequestContext:
    registry: Registry
    account_defaults: AccountDefaults
    lookup: Lookup
    request: ClientRequest
    downstream: Downstream = field(default_factory=Downstream)
    makers: dict[str, str] = field(default_factory=dict)
    """For each id in the request that belongs to the key, the upstream that made it."""
    began: float = field(default_factory=time.monotonic)
    is_charged: bool = False
    """Whether any attempt has taken from a budget, or may have."""
    _plans: dict[str, Plan] = field(default_factory=dict)
    _planned_for: dict[str, Upstream] = field(default_factory=dict)

    @property
    def caller(self) -> Caller:
        return self.lookup.caller

    @property
    def wants_fresh(self) -> bool:
        run = self.caller.run
        return self.request.says_no_cache or self.caller.bearer.is_revising or bool(run and run.is_uncached)

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() - self.began > WAIT_TIMEOUT_SECONDS

    @property
    def seconds_left(self) -> float:
        """Until the client gives up, if it has said when."""
        return self.request.timeout - (time.monotonic() - self.began)

    async def look_again(self) -> None:
        """After any wait, since the key may have been revoked, the routes changed or the caller be gone."""
        if self.downstream.left.is_set() and not self.request.idempotency_key:  # with a key, it will be back
            raise GatewayError(499, "caller_left", "The caller has left.")
        provider_tools = self.lookup.provider_tools
        self.lookup = await self.registry.look_up(self.caller.bearer)
        if self.lookup.provider_tools != provider_tools:
            self._planned_for.clear()
        self.refuse_if_paused()

    def refuse_if_paused(self) -> None:
        if self.lookup.pause:
            raise GatewayError(503, PAUSED, self.lookup.pause, retry=True, retry_after=_RETRY_AFTER_PAUSE_SECONDS)

    def route(self) -> Route:
        return self._route_in(self._catalog())

    def stages(self) -> list[Stage]:
        """The route that was asked for and its fallbacks, each with the deployments that suit."""
        catalog = self._catalog()
        route = self._route_in(catalog)
        if not self.request.survey.images:
            return [(each, each.upstreams) for each in catalog.with_fallbacks(route)]
        if seeing := route.vision_fallback and catalog.resolve(route.vision_fallback):
            rest = [(each, _with_vision(each) or each.upstreams) for each in catalog.with_fallbacks(seeing)]
            return [(route, _with_vision(route)), *rest] if _with_vision(route) else rest
        return [(each, _with_vision(each) or each.upstreams) for each in catalog.with_fallbacks(route)]

    def plan(self, upstream: Upstream) -> Plan:
        """Raises a `GatewayError` if the request cannot go there."""
        planned_for = self._planned_for.get(upstream.id)
        if planned_for is not upstream and planned_for != upstream:
            plan = plan_for(self.request, upstream, self.lookup.provider_tools, self.account_defaults.of(upstream))
            self._check_references(plan)
            for throttle in (self.caller.key.throttle, self.registry.throttle_of(upstream)):
                if throttle.tpm:
                    plan = plan.within(Usage(UNLIMITED, throttle.tpm // _CALLS_PER_TPM)) or plan
            self._planned_for[upstream.id] = upstream
            self.replan(plan)
        return self._plans[upstream.id]

    def replan(self, plan: Plan) -> None:
        self._plans[plan.upstream.id] = plan

    def _check_references(self, plan: Plan) -> None:
        for id_ in plan.survey.ids:
            if id_ not in self.makers:
                message = (
                    f"VirtualKey '{self.caller.key.id}' has got no reply or item '{id_[:100]}' in the last 30 days. "
                    "Use the key that made it, or send the conversation whole."
                )
                raise GatewayError(400, "previous_response_not_found", message)
        if plan.survey.has_url and self.caller.run and "web_fetch" not in self.lookup.provider_tools:
            remedy = "Send its content, or list web_fetch in the signed SecurityGate's providerTools."
            raise cannot_meter("A URL", "the provider would fetch it around the run's Sandbox", remedy)

    def _catalog(self) -> Catalog[Route]:
        catalog = self.lookup.catalog
        rerouted = self.caller.run and self.caller.run.rerouted
        if not rerouted:
            return catalog
        return Catalog(route.model_copy(update=rerouted.get(route.alias)) for route in catalog.routes)

    def _route_in(self, catalog: Catalog[Route]) -> Route:
        caller = self.caller
        model = self.request.model[:500]
        route = catalog.resolve(model)
        if route is None:
            if (withdrawn := self.registry.withdrawn(model)) and caller.may_use(withdrawn.alias):
                raise GatewayError(404, "model_not_found", f"No route serves '{model}': {withdrawn.message}")
            permitted = list(filter(caller.may_use, catalog.by_alias))
            hint = suggest(model, permitted) if permitted else "see `kubectl get modelroutes`, or apply one."
            raise GatewayError(404, "model_not_found", f"No route serves '{model}'; {hint}")
        if not caller.may_use(route.alias):
            holder = "This run's key" if caller.run else f"VirtualKey '{caller.key.id}'"
            message = f"{holder} may not use '{route.alias}'. Add it to the key's models."
            raise GatewayError(403, "model_not_allowed", message)
        return route


def _with_vision(route: Route) -> list[Upstream]:
    return [upstream for upstream in route.upstreams if upstream.has_vision]
