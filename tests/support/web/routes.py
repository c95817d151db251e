"""Every route of `omc serve`, found in the application itself."""

import re

from fastapi.routing import iter_route_contexts

from godotz.web.app import create_app
from tests.support.paths import ROOT

_STATIC = ROOT / "operator/godotz/web/static"
_SIGN_IN = ("session", "token", "login", "callback", "refresh", "logout")
_OPEN = {"/", "/api/v1/openapi.json", "/health/liveness", "/health/readiness", *(f"/auth/{it}" for it in _SIGN_IN)}


def guarded_routes():
    """The method and path of each that must ask for a token. The others are listed here, apart from the source."""
    routes = iter_route_contexts(create_app(None, with_protocols=True).routes)
    return sorted(
        (method, route.path)
        for route in routes
        for method in route.methods or ("GET", "POST")
        if route.path not in _OPEN and not (_STATIC / route.path.lstrip("/")).is_file()
    )


def filled(path, **values):
    return re.sub(r"\{(\w+)[^}]*\}", lambda found: values.get(found[1], "0"), path)
