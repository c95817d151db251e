"""The routes in force, read only as far as they are asked for, so that one route's change wakes only its users."""

from contextlib import suppress
from functools import cached_property

from godotz.api import ModelRoute
from godotz.api.base import Ref
from godotz.controllers.runtime.objects import Objects
from godotz.controllers.runtime.policy import Policy
from godotz.errors import StalledError
from godotz.routing.catalog import Catalog


class RoutesInForce(Catalog[ModelRoute]):
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._resolved = dict[str, ModelRoute | None]()

    @cached_property
    def routes(self) -> list[ModelRoute]:
        return Catalog(self._policy.all_in_force(ModelRoute)).routes

    def resolve(self, name: str) -> ModelRoute | None:
        if name not in self._resolved:
            claimant = Catalog(self._policy.all_in_force(ModelRoute, group=name)).by_alias.get(name)
            self._resolved[name] = claimant or super().resolve(name)
        return self._resolved[name]


def applied_route(name: str, objects: Objects) -> Ref | None:
    """The route that would answer to an alias or a model's name, if every route were in force."""
    for ref in objects.refs("ModelRoute", group=name):
        return ref
    routes = []
    for ref in objects.refs("ModelRoute"):
        with suppress(StalledError):
            routes.append(objects.get(ModelRoute, ref))
    route = Catalog(filter(None, routes)).resolve(name)
    return route.ref if route else None
