"""A ModelRoute becomes a route in Redis, with its providers' keys and prices, which the gateway confirms."""

import json
from typing import cast

import aiohttp

from godotz.api import ModelRoute
from godotz.api.base import Metadata, Ref, SecretKeyRef
from godotz.api.modelroute import Deployment
from godotz.api.names import FINALIZER, SYSTEM_NAMESPACE
from godotz.common.settings import Setting
from godotz.controllers.runtime.context import Context, Controller, Ready
from godotz.controllers.runtime.objects import parse
from godotz.controllers.shared import openrouter
from godotz.controllers.shared.routes import applied_route
from godotz.errors import StalledError, UnavailableError, WaitingError, suggest
from godotz.routing.catalog import Catalog
from godotz.routing.cloud_credentials import check_account, check_identity, credentials_in
from godotz.routing.deployments import host_of, route_of, upstream_of
from godotz.routing.families import family_of
from godotz.routing.openrouter.entry import PricePending
from godotz.routing.price_list import PriceList
from godotz.routing.routes import Route, Upstream, WithdrawnRoute
from godotz.trust.hosts import release_text, release_value
from godotz.trust.records import Verified


async def reconcile(route: ModelRoute, context: Context) -> Ready:
    route.status.alias = route.alias
    route.status.families = sorted({family_of(deployment) or "unknown" for deployment in route.spec.deployments})
    if route.spec.suspend:
        await _take_out(route, "is suspended. An administrator can clear its spec.suspend.", context)
        return Ready("Suspended", f"{route.alias} is out of service. Clear spec.suspend to serve it.")
    try:
        _check_alias(route, context)
        served = await _served(route, context)
        await context.registry.put_route(route.name, served)
        await _displace_orphan(route.alias, context)
        has_cache = await _confirm(served, context)
    except (StalledError, WaitingError) as error:
        # Or a key whose Secret was deleted, or a price that git no longer has, would stay in use.
        # Callers get only the reason, since the message may name the platform's Secrets and hosts.
        remedy = f"An administrator can see why with: kubectl describe modelroute {route.name}"
        await _take_out(route, f"is not ready ({error.reason}). {remedy}", context)
        raise
    route.status.cache_hit_rate = await context.ledger.hit_rate(route.ref) if served.cache_seconds else None
    if served.cache_seconds and not has_cache:
        message = f"cacheTTL has no effect until the gateways have {Setting.CACHE_REDIS_URL}."
        route.status.set_condition("CacheMissing", True, "NotConfigured", message)
    else:
        route.status.clear_condition("CacheMissing")
    caveats = await _halts(route, served, context) + _lost_fallbacks(route, context) + openrouter.expiries(route)
    return Ready("Serving", f"The gateway serves {route.alias} with {', '.join(route.models)}.{caveats}")


async def withdraw(metadata: Metadata, context: Context) -> None:
    """No spec of it is in force."""
    ref = Ref("ModelRoute", "", metadata.name)
    raw = context.objects.raw(ref)
    # Without a finalizer, nothing would take the explanation away when the route is deleted.
    if raw is None or metadata.deletion_timestamp or FINALIZER not in metadata.finalizers:
        await remove(metadata, context)
        return
    verified = context.objects.state(Verified, ref)
    if declared := context.policy.declared(ref):
        spec = declared["spec"]
        cause = "is revoked. Use another route."
    elif verified and verified.uid == metadata.uid:
        spec = verified.spec
        cause = "has lost its signature, which the trust root no longer accepts. It must be signed again."
    else:
        spec = raw["spec"]
        cause = "lacks the signatures that the SecurityGate asks for. It must be signed with `omc sign`."
    try:
        route = cast(ModelRoute, parse(raw | {"spec": spec}))
    except StalledError:
        await remove(metadata, context)
    else:
        await _take_out(route, cause, context)


async def _take_out(route: ModelRoute, cause: str, context: Context) -> None:
    openrouter.clear(route)
    message = f"{route.ref} {cause}"
    withdrawn = WithdrawnRoute(alias=route.alias, models=route.models, seniority=route.seniority, message=message)
    await context.registry.put_route(route.name, withdrawn)


async def remove(metadata: Metadata, context: Context) -> None:
    await context.registry.put_route(metadata.name, None)


async def orphan(metadata: Metadata, context: Context) -> None:
    """The gate could not take the gateway's identity back from a route that nothing reconciles."""
    routes = (await context.registry.catalog()).routes
    if not any(route.name == metadata.name and not route.uses_own_identity for route in routes):
        await remove(metadata, context)


async def _served(route: ModelRoute, context: Context) -> Route:
    prices = await context.prices.litellm(context.policy.gate().prices)
    prices = await openrouter.with_catalog(route, prices, context)
    upstreams = [await _upstream(index, each, prices, context) for index, each in enumerate(route.spec.deployments)]
    openrouter.show(route, upstreams, prices)
    return route_of(route, upstreams)


def _check_alias(route: ModelRoute, context: Context) -> None:
    holder = Catalog([route, *context.policy.all_in_force(ModelRoute, group=route.alias)]).by_alias[route.alias]
    if holder.name != route.name:
        raise StalledError(
            "AliasTaken", f"alias: the older {holder.ref} has {route.alias}. Choose another, or delete that route."
        )


async def _displace_orphan(alias: str, context: Context) -> None:
    for claimant in (await context.registry.catalog()).routes:
        name = claimant.name
        if claimant.alias == alias and not context.objects.raw(Ref("ModelRoute", "", name)):
            await context.registry.put_route(name, None)


async def _upstream(index: int, deployment: Deployment, prices: PriceList, context: Context) -> Upstream:
    try:
        upstream = upstream_of(deployment, prices)
        if deployment.cloud_identity:
            check_identity(upstream, context.policy.gate().cloud_identity)
        if reference := deployment.api_key_secret_ref:
            return await _with_key(upstream, reference, host_of(deployment), context)
        if reference := deployment.credentials_secret_ref:
            return await _with_credentials(upstream, reference, host_of(deployment), context)
    except PricePending as error:
        raise WaitingError(error.reason, f"deployments[{index}]: {error.message}") from None
    except StalledError as error:
        raise StalledError(error.reason, f"deployments[{index}]: {error.message}") from None
    return upstream


async def _with_key(upstream: Upstream, reference: SecretKeyRef, host: str, context: Context) -> Upstream:
    secret = await context.objects.required_secret(SYSTEM_NAMESPACE, reference.name)
    api_key = release_text(secret, reference.key, host)
    if api_key.startswith(("os.environ/", "oidc/")):  # LiteLLM would look these up on the gateway
        raise StalledError("InvalidSecret", f"'{reference.key}' holds a reference to a key. Put the key itself there.")
    check_account(secret, upstream)
    return upstream.model_copy(update={"api_key": api_key})


async def _with_credentials(upstream: Upstream, reference: SecretKeyRef, host: str, context: Context) -> Upstream:
    secret = await context.objects.required_secret(SYSTEM_NAMESPACE, reference.name)
    credentials = credentials_in(secret, reference.key, release_value(secret, reference.key, host), upstream)
    check_account(secret, upstream, credentials.get("project_id"))
    cloud = upstream.cloud.model_copy(update={"credentials": json.dumps(credentials)})
    return upstream.model_copy(update={"cloud": cloud})


async def _confirm(route: Route, context: Context) -> bool:
    """Whether the gateway has a cache."""
    try:
        async with context.http.get(f"{context.gateway_url}/godotz/routes/{route.digest}") as response:
            if response.ok:
                return bool((await response.json())["hasCache"])
            detail = (await response.json())["error"]["message"]
    except (aiohttp.ClientError, TimeoutError, ValueError, KeyError):
        raise UnavailableError("GatewayUnavailable", f"The gateway at {context.gateway_url} did not answer.") from None
    raise (
        StalledError("RouteRefused", detail)
        if response.status == 422
        else UnavailableError("GatewayUnavailable", detail)
    )


async def _halts(route: ModelRoute, served: Route, context: Context) -> str:
    """The route stays Ready, since its other deployments and its fallbacks go on serving."""
    revisions = [upstream.revision for upstream in served.upstreams]
    halts = await context.registry.keep_halts(route.name, revisions)
    halted = {f"deployments[{index}]": halts[each] for index, each in enumerate(revisions) if each in halts}
    if not halted:
        route.status.clear_condition("Overcharged")
        return ""
    causes = " ".join(f"{field} is out of service: {cause}" for field, cause in halted.items())
    remedy = (
        "Compare the provider's bill with the deployment's price, maxOutputTokens, maxReasoningTokens and inertFields. "
        "Any edit of the deployment puts it back in service. If it is right as it is, raise spec.serial."
    )
    route.status.set_condition("Overcharged", True, "Overcharged", f"{causes} {remedy}")
    return f" Out of service after an overcharge: {', '.join(halted)}."


def _lost_fallbacks(route: ModelRoute, context: Context) -> str:
    """A missing fallback takes no route out of service, but nobody should learn of it in an outage."""
    names = [*route.fallbacks, *filter(None, [route.vision_fallback])]
    catalog = Catalog(context.policy.all_in_force(ModelRoute) if names else ())
    for name in names:
        fallback = catalog.resolve(name)
        if fallback is None and (applied := applied_route(name, context.objects)):
            reason = "DependencyNotReady"
            message = f"The fallback '{name}' is not in force; see {applied}."
        elif fallback is None:
            hint = suggest(name, set(catalog.by_alias) - {route.alias}, "apply a ModelRoute for it.")
            reason = "RouteNotFound"
            message = f"No route serves the fallback '{name}'; {hint}"
        elif fallback.spec.suspend or not _is_served(fallback, context):
            reason = "DependencyNotReady"
            message = f"The fallback '{name}' is out of service; see {fallback.ref}."
        else:
            continue
        route.status.set_condition("FallbackMissing", True, reason, message)
        return f" {message}"
    route.status.clear_condition("FallbackMissing")
    return ""


def _is_served(route: ModelRoute, context: Context) -> bool:
    applied = context.objects.get(ModelRoute, route.ref, "readiness")
    return applied is not None and (applied.status.holds("Ready") or applied.spec != route.spec)


CONTROLLER = Controller(ModelRoute, reconcile, withdraw=withdraw, finalize=remove, orphan=orphan)
