"""Keeps a ModelRoute's entries of OpenRouter's catalogue fresh, and shows them in its status."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from godotz.api import ModelRoute
from godotz.api.modelroute import CatalogEntry
from godotz.api.securitygate import OpenRouter
from godotz.api.values import timestamp
from godotz.controllers.runtime.context import Context
from godotz.controllers.runtime.slow_work import UnderWay
from godotz.errors import StalledError
from godotz.routing.openrouter.names import catalog_name, id_of
from godotz.routing.price_list import PriceList
from godotz.routing.prices import to_usd
from godotz.routing.reporting import short_prompt_price
from godotz.routing.routes import Upstream


async def with_catalog(route: ModelRoute, prices: PriceList, context: Context) -> PriceList:
    """A slow fetch goes on beside the reconciles, which meanwhile use the last entries."""
    ids = _ids_of(route)
    if not ids:
        return prices
    settings = context.policy.gate().open_router or OpenRouter()
    feed = context.prices.open_router
    with suppress(UnderWay):  # its end wakes the route
        if await feed.due_at(settings, ids) <= datetime.now(UTC):
            meanwhile = UnderWay("PricePending", "The operator is fetching OpenRouter's catalogue.")
            await context.slow_work.outcome(route.ref, (settings, ids), lambda: feed.refresh(settings, ids), meanwhile)
        context.recheck_at(await feed.due_at(settings, ids))
    entries = await feed.entries(settings)
    return replace(prices, open_router={id_: entries[id_] for id_ in ids if id_ in entries})


def _ids_of(route: ModelRoute) -> list[str]:
    ids = set()
    for name in filter(None, map(catalog_name, route.spec.deployments)):
        with suppress(StalledError):  # the deployment is refused with that
            ids.add(id_of(name))
    return sorted(ids)


def show(route: ModelRoute, upstreams: list[Upstream], prices: PriceList) -> None:
    shown = []
    dates = []
    failures = set()
    for index, (deployment, upstream) in enumerate(zip(route.spec.deployments, upstreams, strict=True)):
        name = catalog_name(deployment)
        entry = prices.open_router.get(id_of(name)) if name else None
        failures.add(entry.failure if entry else "")
        if not (entry and entry.listing and entry.listed_at):
            dates += [] if deployment.price else [prices.as_of]
            continue
        dates.append(entry.listed_at)
        shown.append(
            CatalogEntry(
                deployment=index,
                model=deployment.model,
                providers=entry.listing.providers,
                price=short_prompt_price(upstream),
                request_fee_usd=to_usd(upstream.tariff.request) or None,
                image_fee_usd=to_usd(upstream.tariff.image) or None,
                context_tokens=deployment.context_tokens or upstream.window,
                max_output_tokens=upstream.output_cap,
                default_output_tokens=upstream.max_output_tokens,
                max_reasoning_tokens=upstream.max_reasoning_tokens or None,
                vision=upstream.has_vision,
                tools=entry.listing.has_tools,
                expires_on=entry.listing.expires_on.isoformat() if entry.listing.expires_on else None,
            )
        )
    route.status.open_router = shown or None
    route.status.prices_as_of = timestamp(min(dates)) if dates else None
    if causes := " ".join(sorted(filter(None, failures))):
        route.status.set_condition("PricesStale", True, "PricesUnavailable", f"{causes} The last price stays in use.")
    else:
        route.status.clear_condition("PricesStale")


def clear(route: ModelRoute) -> None:
    """For a route that is out of service."""
    route.status.open_router = None
    route.status.clear_condition("PricesStale")


def expiries(route: ModelRoute) -> str:
    """Such a model is served for as long as OpenRouter does."""
    ending = (each for each in route.status.open_router or () if each.expires_on)
    return "".join(f" OpenRouter may remove {each.model} after {each.expires_on}." for each in ending)
