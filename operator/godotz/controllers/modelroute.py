"""A ModelRoute becomes a route in Redis, with its providers' keys and prices, which the gateway confirms."""

import aiohttp

from godotz.api import ModelRoute
from godotz.api.base import Metadata, Ref
from godotz.api.modelroute import Deployment
from godotz.api.names import SYSTEM_NAMESPACE
from godotz.controllers.world import Controller, Ready, World
from godotz.errors import Refusal, Unavailable, Waiting, suggest
from godotz.gateway.catalog import Catalog
from godotz.gateway.families import family_of
from godotz.gateway.routes import Route, Upstream, host_of, upstream_of
from godotz.trust.hosts import release_text


async def reconcile(route: ModelRoute, world: World) -> Ready:
    route.status.alias = route.alias
    route.status.families = sorted({family_of(deployment) or "unknown" for deployment in route.spec.deployments})
    if route.spec.suspend:
        await withdraw(route.metadata, world)
        return Ready("Suspended", f"{route.alias} is out of service. Clear spec.suspend to serve it.")
    try:
        _check_alias(route, world)
        upstreams = [await _upstream(index, each, world) for index, each in enumerate(route.spec.deployments)]
        served = Route(alias=route.alias, upstreams=upstreams, fallbacks=route.fallbacks, seniority=route.seniority)
        await world.registry.put_route(route.name, served)
        await _displace_orphan(route.alias, world)
        await _confirm(served, world)
    except (Refusal, Waiting):
        # Or a key whose Secret was deleted, or a price that git no longer has, would stay in use.
        await withdraw(route.metadata, world)
        raise
    return Ready(
        "Serving", f"The gateway serves {route.alias} with {', '.join(route.models)}.{_lost_fallbacks(route, world)}"
    )


async def withdraw(metadata: Metadata, world: World) -> None:
    await world.registry.put_route(metadata.name, None)


def _check_alias(route: ModelRoute, world: World) -> None:
    holder = Catalog([route, *world.policy.all_in_force(ModelRoute, group=route.alias)]).by_alias[route.alias]
    if holder.name != route.name:
        raise Refusal(
            "AliasTaken", f"alias: the older {holder.ref} has {route.alias}. Choose another, or delete that route."
        )


async def _displace_orphan(alias: str, world: World) -> None:
    for claimant in (await world.registry.catalog()).routes:
        _, name = claimant.seniority
        if claimant.alias == alias and not world.objects.raw(Ref("ModelRoute", "", name)):
            await world.registry.put_route(name, None)


async def _upstream(index: int, deployment: Deployment, world: World) -> Upstream:
    try:
        upstream = upstream_of(deployment)
        if not (reference := deployment.api_key_secret_ref):
            return upstream
        secret = await world.objects.required_secret(SYSTEM_NAMESPACE, reference.name)
        api_key = release_text(secret, reference.key, host_of(deployment))
        if api_key.startswith(("os.environ/", "oidc/")):  # LiteLLM would look these up on the gateway
            raise Refusal("InvalidSecret", f"'{reference.key}' holds a reference to a key. Put the key itself there.")
    except Refusal as refusal:
        raise Refusal(refusal.reason, f"deployments[{index}]: {refusal.message}") from None
    return upstream.model_copy(update={"api_key": api_key})


async def _confirm(route: Route, world: World) -> None:
    try:
        async with world.http.get(f"{world.gateway_url}/godotz/routes/{route.digest}") as response:
            if response.ok:
                return
            detail = (await response.json())["error"]["message"]
    except (aiohttp.ClientError, TimeoutError, ValueError, KeyError):
        raise Unavailable("GatewayUnavailable", f"The gateway at {world.gateway_url} did not answer.") from None
    raise Refusal("RouteRefused", detail) if response.status == 422 else Unavailable("GatewayUnavailable", detail)


def _lost_fallbacks(route: ModelRoute, world: World) -> str:
    """A missing fallback takes no route out of service, but nobody should learn of it in an outage."""
    catalog = Catalog(world.policy.all_in_force(ModelRoute) if route.fallbacks else ())
    for name in route.fallbacks:
        if (fallback := catalog.resolve(name)) is None:
            hint = suggest(name, set(catalog.by_alias) - {route.alias}, "apply a ModelRoute for it.")
            reason, message = "RouteNotFound", f"No route serves the fallback '{name}'; {hint}"
        elif fallback.spec.suspend or not _is_served(fallback, world):
            reason, message = "DependencyNotReady", f"The fallback '{name}' is out of service; see {fallback.ref}."
        else:
            continue
        route.status.set_condition("FallbackMissing", True, reason, message)
        return f" {message}"
    route.status.clear_condition("FallbackMissing")
    return ""


def _is_served(route: ModelRoute, world: World) -> bool:
    applied = world.objects.get(ModelRoute, route.ref, "readiness")
    return applied is not None and (applied.status.holds("Ready") or applied.spec != route.spec)


CONTROLLER = Controller(ModelRoute, reconcile, withdraw=withdraw, finalize=withdraw)
