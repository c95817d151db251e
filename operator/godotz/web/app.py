"""Puts the routes, the console's files and the guards together."""

from importlib import metadata
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.staticfiles import StaticFiles

from godotz.errors import GodotzError
from godotz.web import errors
from godotz.web.auth import routes as sign_in
from godotz.web.auth.callers import Callers
from godotz.web.auth.oidc import Issuer
from godotz.web.caller import CurrentCaller
from godotz.web.console import first_routes
from godotz.web.console import routes as console
from godotz.web.guards.admission import HEALTH_PATHS, Admission
from godotz.web.guards.headers import SecurityHeaders
from godotz.web.guards.origins import Hosts
from godotz.web.guards.rates import Limits
from godotz.web.rest import routes as rest

ROUTERS: list[APIRouter] = [
    rest.router,
    console.router,
    first_routes.router,
]
OPENAPI_PATH = "/api/v1/openapi.json"
_STATIC = Path(__file__).with_name("static")


def _protocol_routers() -> list[APIRouter]:
    """Import them in here: they need the extra `serve`, which `omc ui` does without."""
    from godotz.web.protocols import a2a_agent, ag_ui_agent, mcp_http

    return [mcp_http.router, a2a_agent.router, ag_ui_agent.router]


def create_app(
    callers: Callers,
    *,
    with_protocols: bool = False,
    url: str = "",
    hosts: Hosts | None = None,
    issuer: Issuer | None = None,
    limits: Limits | None = None,
) -> FastAPI:
    app = _Application(
        title="godotz",
        version=_version(),
        openapi_url=OPENAPI_PATH,
        docs_url=None,  # both pages load scripts from another host
        redoc_url=None,
        redirect_slashes=False,  # behind an ingress, the redirect would be to plain HTTP
        responses={"4XX": {"model": errors.ErrorBody, "description": "Refused. `fields` names what is wrong."}},
    )
    app.state.callers, app.state.url, app.state.issuer = callers, url, issuer
    for kind in (GodotzError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, errors.handle)

    for path in HEALTH_PATHS:
        app.add_route(path, _healthy)
    app.include_router(sign_in.router)
    for router in [*ROUTERS, *(_protocol_routers() if with_protocols else [])]:
        app.include_router(router, dependencies=[Depends(_check_namespace)])
    files, file_paths = GZipMiddleware(StaticFiles(directory=_STATIC, html=True), compresslevel=1), _file_paths()
    for path in file_paths:
        app.router.add_route(path, files, methods=["GET"], include_in_schema=False)  # type: ignore[arg-type]

    open_paths = {OPENAPI_PATH, *sign_in.PATHS, *file_paths}
    app.add_middleware(Admission, callers, hosts or Hosts(), limits or Limits(), open_paths)
    app.add_middleware(SecurityHeaders)
    return app


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI does not see that `Admission` asks for a token."""
        document = super().openapi()
        scheme = {"type": "http", "scheme": "bearer", "description": "A token that the Kubernetes API server accepts."}
        document.setdefault("components", {})["securitySchemes"] = {"kubernetes": scheme}
        document["security"] = [{"kubernetes": []}]
        for path in sign_in.PATHS:
            for operation in document["paths"].get(path, {}).values():
                operation["security"] = []
        return document


async def _healthy(_: Request) -> Response:
    """Whatever the API server's state: without it, a replica still has an error to give."""
    return Response()


async def _check_namespace(request: Request, caller: CurrentCaller) -> None:
    asked = request.path_params.get("namespace")
    if asked and caller.namespace not in ("", asked):
        raise errors.RequestError(404, "NotFound", f"This console shows only the namespace '{caller.namespace}'.")


def _file_paths() -> list[str]:
    return ["/", *(f"/{file.relative_to(_STATIC).as_posix()}" for file in _STATIC.rglob("*") if file.is_file())]


def _version() -> str:
    try:
        return metadata.version("godotz")
    except metadata.PackageNotFoundError:  # the flake runs the bare source
        return "0"
