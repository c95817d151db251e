"""What a route's prices look like to those who only read them: teams, `kubectl` and a dry run."""

from collections.abc import Iterable

from godotz.api.modelroute import ModelRoute, Price
from godotz.errors import StalledError
from godotz.routing.deployments import ReportedDeployment, upstream_of
from godotz.routing.openrouter.names import catalog_name
from godotz.routing.prices import to_usd
from godotz.routing.routes import Upstream


def as_reported(route: ModelRoute) -> ModelRoute:
    """With the prices and limits that its status has from OpenRouter's catalogue."""
    deployments = list(route.spec.deployments)
    for entry in route.status.open_router or ():
        written = deployments[entry.deployment] if entry.deployment < len(deployments) else None
        if written and written.model == entry.model and catalog_name(written):
            deployments[entry.deployment] = ReportedDeployment.model_construct(**dict(written) | dict(entry))
    return route.model_copy(update={"spec": route.spec.model_copy(update={"deployments": deployments})})


def short_prompt_price(upstream: Upstream) -> Price:
    shortest = min(rate.above for rate in upstream.tariff.rates)
    rates = [rate for rate in upstream.tariff.rates if rate.above == shortest]

    def highest(name: str) -> float | None:
        return max((to_usd(price) for rate in rates if (price := getattr(rate, name)) is not None), default=None)

    return Price(
        input_per_mtok=highest("input") or 0,
        output_per_mtok=highest("output") or 0,
        cache_read_per_mtok=highest("cache_read"),
        cache_write_per_mtok=highest("cache_write"),
    )


def is_free(routes: Iterable[ModelRoute]) -> bool:
    """Whether a call to any of them is known to cost nothing."""
    tariffs = []
    for route in routes:
        try:
            tariffs += [upstream_of(deployment).tariff for deployment in route.spec.deployments]
        except StalledError:  # such a route serves nothing, until the operator has fetched its price
            if not route.spec.suspend and any(map(catalog_name, route.spec.deployments)):
                return False
    return bool(tariffs) and all(tariff.is_free for tariff in tariffs)
